"""Makes Arrow of JSON lines: with Arrow's reader, and line by line if that is not sure to do."""

import contextlib
import json
from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from tfdata_kit.native.csv import count_line_ends
from tfdata_kit.tables.arrow.structs import flattened
from tfdata_kit.tables.arrow.values import is_list
from tfdata_kit.tables.batch import BadRow

_MEND = "Write one JSON object on each line"
# Arrow's reader overflows the stack on very deep values, and Python's walks of types sooner.
_DEEPEST = 100
_NO_MARKS = bytes(set(range(256)) - set(b'"[]{}'))


class Parsed(NamedTuple):
    """Attributes:
    batch: With its structs flattened.
    lines: Each row's, counted from 0; so too in `bad_rows`, which have no file yet.
    hint: The types as Arrow's reader takes them.
    mixed: The columns in which numbers and text have all become text.
    """

    batch: pa.RecordBatch
    lines: np.ndarray
    hint: pa.Schema | None
    bad_rows: list[BadRow]
    mixed: list[str]
    blank_lines: int


def parse_lines(data: bytes, hint: pa.Schema | None, scalars: Collection[str]) -> Parsed:
    """`scalars` are the columns in which a list is a bad value."""
    count = count_line_ends(data) + (data[-1:] not in b"\r\n")
    # Arrow would take objects that run over a line's end, and a bare null can even crash it.
    borders = data.count(b"}\r\n{" if data.endswith(b"\r\n") else b"}\n{")
    is_regular = borders + 1 == count and data[:1] + data[-8:].rstrip()[-1:] == b"{}"
    for schema in dict.fromkeys([hint, None]) if is_regular and not _is_too_deep(data) else ():
        with contextlib.suppress(pa.ArrowException, UnicodeDecodeError):  # Of a key.
            table = _read(data, schema)
            if (textual := _without_times(table.schema)) != table.schema:
                table = _read(data, textual)
            (batch,) = map(flattened, table.combine_chunks().to_batches()) if len(table) else [None]
            if batch and len(batch) == count and _is_sound(batch, scalars):
                return Parsed(batch, np.arange(count), textual, [], [], 0)
    return _line_by_line(data, scalars)


def _is_too_deep(data: bytes) -> bool:
    codes = np.frombuffer(data, np.uint8)
    openers = np.flatnonzero(codes | 0x20 == ord("{"))  # And "[".
    before = np.searchsorted(openers, np.flatnonzero(codes == ord("\n")))
    if np.diff(before, prepend=0, append=len(openers)).max() <= _DEEPEST:  # In any one line.
        return False
    unescaped = data.replace(b"\\\\", b"").replace(b'\\"', b"")
    marks = np.frombuffer(unescaped.translate(None, _NO_MARKS), np.uint8) | 0x20
    is_quote = marks == ord('"')
    brackets = marks[~(is_quote | np.logical_xor.accumulate(is_quote))]
    return np.cumsum(np.where(brackets == ord("{"), 1, -1)).max(initial=0) > _DEEPEST


def _read(data: bytes, schema: pa.Schema | None) -> pa.Table:
    reading = pyarrow.json.ReadOptions(use_threads=False, block_size=len(data) + 1)
    return pyarrow.json.read_json(pa.BufferReader(data), reading, pyarrow.json.ParseOptions(schema))


def _without_times(schema: pa.Schema) -> pa.Schema:
    """Arrow takes text for a time if it looks like one, and would so respell it."""

    def textual(kind: pa.DataType) -> pa.DataType:
        if pa.types.is_struct(kind):
            return pa.struct([field.with_type(textual(field.type)) for field in kind])
        if is_list(kind):
            return pa.list_(textual(kind.value_type))
        return pa.string() if pa.types.is_timestamp(kind) else kind

    return pa.schema([field.with_type(textual(field.type)) for field in schema])


def _is_sound(batch: pa.RecordBatch, scalars: Collection[str]) -> bool:
    batch.validate(full=True)  # Arrow passes invalid UTF-8 on.
    for name, column in zip(batch.schema.names, batch.columns, strict=True):
        if is_list(column.type) and name in scalars:
            return False
        while is_list(column.type):
            column = column.flatten()
        # Arrow rounds a long integer to a double.
        if pa.types.is_float64(column.type) and (pc.max(pc.abs(column)).as_py() or 0) >= 2**53:
            return False
    return len(set(batch.schema.names)) == batch.num_columns


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(found := dict(pairs)) < len(pairs):
        raise ValueError("a key comes twice")
    return found


def _cells(value: Any, name: str) -> Iterator[tuple[str, Any]]:
    """As `flattened` would have them."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _cells(item, f"{name}.{key}" if name else key)
    elif isinstance(value, list) and any(isinstance(item, dict) for item in value):
        items = [{} if item is None else dict(_cells(item, name)) for item in value]
        for key in dict.fromkeys(key for item in items for key in item):
            yield key, [item.get(key) for item in items]
    else:
        yield name, value


def _line_by_line(data: bytes, scalars: Collection[str]) -> Parsed:
    rows, lines, bad_rows, are_lists = [], [], [], dict.fromkeys(scalars, False)
    for number, line in enumerate(every := data.splitlines()):
        if not line.strip():
            continue
        column, value, text = None, None, line.decode(errors="backslashreplace")
        try:
            if line.count(b"[") + line.count(b"{") > _DEEPEST and _is_too_deep(line):
                raise ValueError(f"it is nested over {_DEEPEST} deep")
            if not isinstance(found := json.loads(line.decode(), object_pairs_hook=_object), dict):
                raise ValueError("it is another kind of value")
            row = _object(list(_cells(found, "")))
            json.dumps(row, ensure_ascii=False).encode()  # Refuses lone surrogates.
        except (ValueError, RecursionError) as error:
            problem, remedy = f"is no JSON object ({getattr(error, 'msg', error)})", _MEND
        else:
            given = ((name, own) for name, own in row.items() if own is not None)
            odd = (
                n
                for n, own in given
                if are_lists.setdefault(n, isinstance(own, list)) != isinstance(own, list)
            )
            if (column := next(odd, None)) is None:
                rows.append(row)
                lines.append(number)
                continue
            value, remedy = json.dumps(row[column]), "Give each row's value one form"
            problem = "is no list, unlike" if are_lists[column] else "is a list, unlike"
            problem += " earlier values"
        bad_rows.append(BadRow("", number, column, value, problem, remedy, text))
    names = list(dict.fromkeys(name for row in rows for name in row))
    columns = [_column([row.get(name) for row in rows]) for name in names]
    batch = pa.RecordBatch.from_arrays(
        [own for own, _ in columns] or [pa.nulls(len(rows))], names or [""]
    )
    mixed = [name for name, (_, is_mixed) in zip(names, columns, strict=True) if is_mixed]
    blank_lines = len(every) - len(rows) - len(bad_rows)
    return Parsed(batch, np.array(lines, np.int64), None, bad_rows, mixed, blank_lines)


def _column(values: list[Any]) -> tuple[pa.Array, bool]:
    """As text if no other type keeps all values, and then the rules of a CSV's cells hold."""
    with contextlib.suppress(pa.ArrowException, OverflowError):
        array = pa.array(values)
        if not any(isinstance(value, bool) for value in values) or pa.types.is_boolean(array.type):
            return array, False

    def text(value: Any, is_item: bool = False) -> Any:
        if isinstance(value, list) and not is_item:
            return [text(item, True) for item in value]
        return value if isinstance(value, str | None) else json.dumps(value)

    return pa.array(list(map(text, values))), any(isinstance(value, str) for value in values)
