"""One input of JSON lines. Its first lines show its columns, unless a later one has more."""

import contextlib
import functools
import json
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tfdata_kit.catalog.schema import Tensor
from tfdata_kit.errors import DataError
from tfdata_kit.io import filesystem
from tfdata_kit.native import arrays
from tfdata_kit.native.csv import Dialect
from tfdata_kit.options.declarations import Options, spell
from tfdata_kit.tables.arrow.chunk import ArrowChunk
from tfdata_kit.tables.arrow.structs import struct_names
from tfdata_kit.tables.arrow.values import is_list, stored_type
from tfdata_kit.tables.batch import Notice
from tfdata_kit.tables.csv.text import LineText
from tfdata_kit.tables.json.parsing import parse_lines
from tfdata_kit.tables.names import fold, unique_names
from tfdata_kit.tables.paths import InputStream, is_replayable
from tfdata_kit.tables.source import MoreColumns, Source, Table

CHUNK_BYTES = 4 << 20
_HEAD_BYTES, _PIPE_HEAD_BYTES = 1 << 18, 16 << 20
_LINES = Dialect(",", None)


@dataclass(frozen=True)
class JsonLayout:
    """What all chunks of one input share.

    Attributes:
        keys: For each column to be read, its key.
        kinds: For each key that is known, whether it has lists; None if it has had no value.
        texts: The keys that have had text.
        is_open: Whether other keys are passed over.
    """

    name: str
    keys: Mapping[str, str]
    kinds: Mapping[str, bool | None]
    tensors: Mapping[str, Tensor] = field(default_factory=dict)
    texts: frozenset[str] = frozenset()
    hint: pa.Schema | None = None
    is_open: bool = False


@dataclass
class JsonChunk:
    data: bytes
    first_line: int
    layout: JsonLayout
    input_bytes: int = 0
    notices: Sequence[Notice] = ()

    def _check_columns(self, found: dict[str, pa.Array], lines: np.ndarray) -> None:
        layout = self.layout
        plain = {key for name, key in layout.keys.items() if name not in layout.tensors}
        for key, column in found.items():
            place = f"{layout.name}, line {lines[arrays.presence(column).argmax()]}"
            is_new = key not in layout.kinds and not layout.is_open
            if is_new or (is_list(column.type) and layout.kinds.get(key, True) is None):
                raise MoreColumns(f"{place}: {key!r} has its first value")
            if key not in layout.kinds and (outer := struct_names([key]) & plain):
                raise DataError(f"{place}: column {min(outer)!r} has an object. Flatten it.")
            if key in plain and is_list(column.type) and is_list(column.type.value_type):
                raise DataError(
                    f"{place}: column {key!r} has a list of lists, which a tf.train.Example cannot "
                    f"hold. Flatten it, or leave it out with {spell('columns')}."
                )

    def table(self) -> Table:
        layout, first = self.layout, self.first_line
        scalars = [key for key, has_lists in layout.kinds.items() if has_lists is False]
        batch, lines, _, bad_rows, mixed, blank_lines = parse_lines(self.data, layout.hint, scalars)
        found = {
            f.name: own
            for f, own in zip(batch.schema, batch.columns, strict=True)
            if own.null_count < len(own)
        }
        _spread_empty_lists(found, layout.kinds)
        self._check_columns(found, lines + first)
        columns = [found.get(key, pa.nulls(len(batch))) for key in layout.keys.values()]
        own = pa.RecordBatch.from_arrays(columns, list(layout.keys))
        table = ArrowChunk(
            layout.name, own, 0, self.input_bytes, tensors=layout.tensors, is_exact=True
        ).table()
        table.tally.blank_rows = blank_lines
        table.tally.notices += self.notices
        for name, key in layout.keys.items():
            is_text = stored_type(found[key].type) == "string" if key in found else None
            if key in mixed or (
                layout.kinds.get(key) is False and is_text == (key not in layout.texts)
            ):
                table.tally.doubts[name] = (
                    f"{layout.name}: column {name!r} mixes text and other values, which get "
                    "one type."
                )
        text, numbers = functools.cache(self.data.splitlines), lines[table.lines]
        misfits = [
            row._replace(line=int(lines[row.line]), row=text()[lines[row.line]].decode())
            for row in table.bad_rows
        ]
        return replace(
            table,
            lines=numbers + first,
            row_text=functools.partial(_line, text, numbers),
            unit="line",
            bad_rows=[
                r._replace(file=layout.name, line=r.line + first, unit="line")
                for r in bad_rows + misfits
            ],
        )


def _spread_empty_lists(found: dict[str, pa.Array], keys: Collection[str]) -> None:
    """An empty list of structs is an empty list of each of their fields, and no column itself."""
    for key in ((struct_names(keys) | {""}) & found.keys()) - set(keys):
        if is_list(found[key].type) and stored_type(found[key].type) is None:
            if is_list((empty := found.pop(key)).type.value_type):
                continue
            for inner in (own for own in keys if own.startswith(f"{key}.")):
                own = found.get(inner, empty)
                found[inner] = pc.coalesce(own, empty.cast(own.type)) if is_list(own.type) else own


def _line(lines: Callable[[], list[bytes]], numbers: Sequence[int], row: int) -> str:
    return lines()[numbers[row]].decode()


def is_json_lines(path: str, text: LineText) -> bool:
    text.fill(_HEAD_BYTES)
    if re.search(r"(?i)\.(jsonl|ndjson)(\.\w+)?$", path):
        return True
    if not text.buffer.lstrip().startswith(b"{"):
        return False
    head = text.buffer[: text.whole_rows(_HEAD_BYTES, _LINES)].lstrip()
    try:
        first = json.loads(head.splitlines()[0])
    except (ValueError, RecursionError):
        return False
    # One object of whole columns, as pandas writes by default, is no row.
    is_alone = text.at_end and len(text.buffer.strip().splitlines()) == 1
    return not (is_alone and any(isinstance(value, dict | list) for value in first.values()))


class JsonSource(Source):
    """Args:
    surveys: Finds the columns in all lines, which takes a pass of its own.
    """

    format, is_sparse = "JSON", True

    def __init__(self, path: str, text: LineText, options: Options, surveys: bool) -> None:
        replayable = is_replayable(path)
        super().__init__(
            text.stream.name, filesystem.size(path) if replayable else None, replayable
        )
        self.detected |= {"format": "jsonl", "compression": text.stream.compression}
        self._path, self._options = filesystem.absolute(path), options
        self._open_text = None if replayable else text
        self._kinds: dict[str, bool | None] = {}
        self._types: dict[str, str] = {}
        size = text.whole_rows(_HEAD_BYTES if replayable else _PIPE_HEAD_BYTES, _LINES)
        self._hint = self._learn(text.buffer[:size])
        named = set(map(fold, options.named_columns - {"*"}))
        if replayable and (surveys or not self._kinds or named - set(map(fold, self._kinds))):
            for data, *_ in self._pieces():
                self._learn(data)
        # A struct has been seen without fields where it was null, or an empty list.
        hollow = (struct_names(self._kinds) | {""}) - self._types.keys()
        self._keys = [key for key in self._kinds if key not in hollow]
        self.columns = unique_names(self._keys)[0]
        for column, key in zip(self.columns, self._keys, strict=True):
            self.types |= {column: self._types[key]} if key in self._types else {}
            self.list_columns |= {column} if self._kinds[key] else set()

    def _learn(self, data: bytes) -> pa.Schema | None:
        scalars = [key for key, has_lists in self._kinds.items() if has_lists is False]
        parsed = parse_lines(data, None, scalars)
        if (
            not self._kinds
            and not len(parsed.batch)
            and parsed.bad_rows
            and self._options.on_bad_row == "error"
        ):
            raise DataError(
                parsed.bad_rows[0]
                ._replace(file=self.name, line=parsed.bad_rows[0].line + 1)
                .message()
            )
        for key, kind in zip(parsed.batch.schema.names, parsed.batch.schema.types, strict=True):
            if self._kinds.get(key) is None:
                self._kinds[key] = None if pa.types.is_null(kind) else is_list(kind)
            if own := stored_type(kind):
                self._types.setdefault(key, own)
        return parsed.hint

    def _pieces(self) -> Iterator[tuple[bytes, int, int, list[Notice]]]:
        """Each with its first line, the input's bytes that it stands for, and any new notices."""
        text = self._open_text or LineText(
            InputStream(self._path, self.name), self._options.encoding
        )
        position = 0
        with contextlib.closing(text.stream):
            while size := text.whole_rows(CHUNK_BYTES, _LINES):
                line, data = text.line, text.take(size).tobytes()
                notices, text.decoded.notices = text.decoded.notices, []
                yield data, line, text.stream.position - position, notices
                position = text.stream.position

    def chunks(self, positions: Mapping[str, int]) -> Iterator[JsonChunk]:
        own = {name: self.columns[position] for name, position in positions.items()}
        layout = JsonLayout(
            self.name,
            {name: self._keys[position] for name, position in positions.items()},
            {key: self._kinds[key] for key in self._keys},
            {name: self.tensors[own[name]] for name in own if own[name] in self.tensors},
            frozenset(key for key, kind in self._types.items() if kind == "string"),
            self._hint,
            bool(self._options.columns),
        )
        return (
            JsonChunk(data, line, layout, size, said) for data, line, size, said in self._pieces()
        )
