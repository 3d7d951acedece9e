"""One Parquet input. Its values are turned into text, so that they follow the rules of a CSV's."""

import contextlib
import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from tfdata_kit.convert.names import index_columns, unique_names
from tfdata_kit.convert.table import Notice, Table
from tfdata_kit.errors import DataError
from tfdata_kit.native.columns import Column
from tfdata_kit.native.text import Text
from tfdata_kit.spelling import flag
from tfdata_kit.storage import filesystem

_CELLS_PER_CHUNK = 1 << 18
_BYTES_PER_CHUNK = 4 << 20


@dataclass
class ParquetChunk:
    name: str
    batch: pa.RecordBatch
    first_row: int
    input_bytes: int
    notices: list[Notice] = field(default_factory=list)

    def table(self) -> Table:
        cells = {name: self._cells(name) for name in self.batch.schema.names}
        lines = np.arange(self.batch.num_rows) + self.first_row
        printed = {f.name for f in self.batch.schema if _least_type(f.type) != "string"}
        return Table(self.name, cells, lines, self._row_text, unit="row", printed=printed)

    def _row_text(self, row: int) -> str:
        return json.dumps(self.batch.slice(row, 1).to_pylist()[0], default=str)

    def _cells(self, name: str) -> Column:
        array = self.batch.column(name)
        present = array.is_valid().to_numpy(zero_copy_only=False)
        try:
            if not _is_list(array.type):
                return Column(_as_text(array), present)
            lengths = pc.list_value_length(array).fill_null(0).to_numpy()
            splits = np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])
            return Column(_as_text(array.flatten()), present, splits)
        except (pa.ArrowNotImplementedError, pa.ArrowInvalid):
            raise DataError(
                f"{self.name}: column {name!r} has the type {array.type}, which a tf.train.Example "
                f"cannot hold. Flatten it, or leave it out with {flag('--columns')}."
            ) from None


def _is_list(kind: pa.DataType) -> bool:
    return (
        pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind)
    )


def _is_bytes(kind: pa.DataType) -> bool:
    return any(word in str(kind) for word in ("string", "binary")) and not pa.types.is_nested(kind)


def _as_text(array: pa.Array) -> Text:
    if pa.types.is_dictionary(array.type):
        array = array.dictionary_decode()
    if pa.types.is_float16(array.type):
        array = array.cast(pa.float32())
    if not _is_bytes(array.type):
        array = array.cast(pa.string())
    return Text.from_arrow(array.cast(pa.binary()).fill_null(b""))


def _least_type(kind: pa.DataType) -> str | None:
    if _is_list(kind) or pa.types.is_dictionary(kind):
        return _least_type(kind.value_type)
    if pa.types.is_float64(kind) or pa.types.is_decimal(kind):
        return "float"
    if pa.types.is_floating(kind):
        return "float32"
    if pa.types.is_integer(kind) or pa.types.is_duration(kind):
        return "int64"
    return "bool" if pa.types.is_boolean(kind) else None if pa.types.is_null(kind) else "string"


class ParquetSource:
    """A `Source`."""

    replayable = True

    def __init__(self, path: str) -> None:
        self.name = path
        self.size: int | None = filesystem.size(path)
        self.notices: list[Notice] = []
        self.detected: dict[str, Any] = {"format": "parquet"}
        with self._open() as file:
            self._fields = list(file.schema_arrow)
        self.columns = unique_names([field.name for field in self._fields])[0]
        self.index_columns = index_columns(self.columns, any(not f.name for f in self._fields[:1]))
        pairs = list(zip(self.columns, self._fields, strict=True))
        self.types = {name: kind for name, field in pairs if (kind := _least_type(field.type))}
        self.list_columns = {name for name, field in pairs if _is_list(field.type)}

    @contextlib.contextmanager
    def _open(self) -> Iterator[pq.ParquetFile]:
        with filesystem.open_input(self.name) as file:
            try:
                yield pq.ParquetFile(file, buffer_size=1 << 16, pre_buffer=False)
            except (pa.ArrowException, OSError) as error:
                raise DataError(f"{self.name} is not a readable Parquet file: {error}") from None

    def chunks(self, positions: Mapping[str, int]) -> Iterator[ParquetChunk]:
        wanted = [self._fields[position].name for position in positions.values()]
        if len(set(wanted)) < len(wanted):
            raise DataError(f"{self.name} has two columns of one name. Rename one of them.")
        with self._open() as file:
            metadata = file.metadata
            total = max(metadata.num_rows, 1)
            stored = sum(
                metadata.row_group(i).total_byte_size for i in range(metadata.num_row_groups)
            )
            rows = min(
                _CELLS_PER_CHUNK // max(len(wanted), 1), _BYTES_PER_CHUNK * total // (stored + 1)
            )
            done, size = 0, self.size or 0
            for batch in file.iter_batches(max(rows, 1), columns=wanted, use_threads=False):
                renamed = pa.RecordBatch.from_arrays(
                    [batch.column(n) for n in wanted], list(positions)
                )
                end = done + batch.num_rows
                yield ParquetChunk(
                    self.name, renamed, done + 1, size * end // total - size * done // total
                )
                done = end
