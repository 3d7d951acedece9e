"""Makes a source of whatever table a program holds."""

import contextlib
import fnmatch
import io
import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from tfdata_kit.errors import DataError, UsageError
from tfdata_kit.options.declarations import Options
from tfdata_kit.tables.arrow.frame_source import FrameSource, Spooled
from tfdata_kit.tables.frames import arrow_table, frame_columns
from tfdata_kit.tables.names import fold

_FIRST_ROWS, _MOST_ROWS, _BATCH_BYTES = 16, 8192, 4 << 20
MayBeText = Callable[[str], bool]


def memory_source(data: Any, options: Options) -> FrameSource:
    name, may_be_text = f"<{type(data).__name__}>", _text_rule(options)
    if (table := _whole_table(data, may_be_text)) is not None:
        source = FrameSource(name, table.schema, lambda _: table.to_batches())
    elif hasattr(data, "scanner") and hasattr(data, "to_batches"):  # Arrow's datasets.
        ahead = {"batch_readahead": 1, "fragment_readahead": 1}
        source = FrameSource(
            name, data.schema, lambda names: data.to_batches(columns=names, **ahead)
        )
    elif reader := _stream(data):
        source = FrameSource(name, reader.schema, Spooled(name, reader, reader.schema))
    elif isinstance(data, Iterable) and not (isinstance(data, io.IOBase) or hasattr(data, "dtype")):
        spooled = Spooled(name, _batches(iter(data), may_be_text), None, may_be_text)
        source = FrameSource(name, spooled.schema or pa.schema([]), spooled)
    else:
        raise UsageError(
            "write takes a DataFrame, an Arrow table or stream, a dict of arrays such as "
            f"{{'x': array}}, an iterable of dicts, or paths; not {type(data).__name__}."
            + " Call its collect() first."
            * hasattr(data, "collect")
        )
    source.is_portable = False
    return source


def _text_rule(options: Options) -> MayBeText:
    """Mixed values need no type of their own in a column that is declared, or is left out."""
    declared = set(map(fold, options.types))
    wanted = [*map(fold, itertools.chain(options.columns or "*", *options.pack.values()))]

    def may_be_text(name: str) -> bool:
        is_wanted = any(own == fold(name) or fnmatch.fnmatchcase(fold(name), own) for own in wanted)
        return not is_wanted or bool({"*", fold(name)} & declared)

    return may_be_text


def _stream(data: Any) -> pa.RecordBatchReader | None:
    if isinstance(data, pa.RecordBatchReader):
        return data
    with contextlib.suppress(pa.ArrowInvalid):  # A single column is a stream too.
        return (
            pa.RecordBatchReader.from_stream(data) if hasattr(data, "__arrow_c_stream__") else None
        )
    return None


def _whole_table(data: Any, may_be_text: MayBeText, first_row: int = 1) -> pa.Table | None:
    if isinstance(data, pa.Table | pa.RecordBatch):
        return pa.table(data)
    if hasattr(data, "reset_index") and hasattr(data, "columns"):
        pairs = [*_index_levels(data), *data.items()]
    elif isinstance(data, np.ndarray) and data.dtype.names:
        pairs = [(name, data[name]) for name in data.dtype.names]
    elif isinstance(data, Mapping):
        pairs = list(data.items())
    elif hasattr(data, "get_columns"):  # polars
        pairs = list(frame_columns(data).items())
    else:
        return None
    columns = {}
    for label, values in pairs:
        name = ".".join(filter(None, map(str, label))) if isinstance(label, tuple) else str(label)
        if name in columns:
            raise DataError(f"The frame has two columns named {name!r}. Rename one of them.")
        columns[name] = values
    return arrow_table(columns, first_row, may_be_text)


def _index_levels(frame: Any) -> Iterator[tuple[Any, Any]]:
    """Those that have a name, unless a column is just the same."""
    for number, name in enumerate(frame.index.names):
        level = frame.index.get_level_values(number)
        if name is not None and not (name in frame and level.equals(frame.set_index(name).index)):
            yield name, level


def _batches(items: Iterator[Any], may_be_text: MayBeText) -> Iterator[pa.RecordBatch]:
    """Of dicts, or of frames that are parts of one table."""
    count, first_row = _FIRST_ROWS, 1
    for first in items:
        table = None if isinstance(first, Mapping) else _whole_table(first, may_be_text, first_row)
        if table is None:
            rows = [first, *itertools.islice(items, count - 1)]
            table = arrow_table(_row_columns(rows, first_row), first_row, may_be_text)
            count = min(max(count * _BATCH_BYTES // (table.nbytes + 1), 1), _MOST_ROWS)
        yield from table.to_batches()
        first_row += len(table)


def _row_columns(rows: list[Any], first_row: int) -> dict[str, Any]:
    for number, row in enumerate(rows, first_row):
        if not isinstance(row, Mapping):
            raise DataError(f"Row {number} is a {type(row).__name__}, and each must be a dict.")
    if not (columns := frame_columns(rows)):
        raise DataError(f"Row {first_row} and those after it have no column.")
    return columns
