"""One Parquet input. Its values are turned into text, so that they follow the rules of a CSV's."""

import contextlib
import json
from collections.abc import Generator, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from tfdata_kit.errors import DataError, excerpt
from tfdata_kit.io import filesystem
from tfdata_kit.options.declarations import spell
from tfdata_kit.tables.arrow.text import (
    as_text,
    is_list,
    item_type,
    stored_type,
    unprintable_time,
)
from tfdata_kit.tables.batch import OVERSIZE_REMEDY, BadRow, Tally
from tfdata_kit.tables.names import RESET_INDEX_NAMES, index_columns, unique_names
from tfdata_kit.tables.source import Cells, Source, Table
from tfdata_kit.tables.types.list_cells import MAX_ITEMS, TOO_MANY_ITEMS

_CELLS_PER_CHUNK = 1 << 18
_BYTES_PER_CHUNK = 4 << 20


@dataclass
class ParquetChunk:
    """`nanoseconds` has the INT96 columns once more, as `batch` has them in microseconds."""

    name: str
    batch: pa.RecordBatch
    nanoseconds: dict[str, pa.Array]
    first_row: int
    input_bytes: int

    def table(self) -> Table:
        lines = np.arange(self.batch.num_rows) + self.first_row
        lists = [array for array in self.batch.columns if is_list(array.type)]
        fits = sum(map(_lengths, lists), np.zeros_like(lines)) <= MAX_ITEMS
        rows = np.flatnonzero(fits)
        table = Table(
            self.name,
            {},
            lines[rows],
            lambda row: self._row_text(rows[row]),
            Tally(input_bytes=self.input_bytes),
            "row",
        )
        table.bad_rows = [_too_long(self.name, line) for line in lines[~fits].tolist()]
        table.stored = {f.name for f in self.batch.schema if stored_type(f.type) != "string"}
        for name in self.batch.schema.names:
            arrays = [self.batch.column(name)]
            if name in self.nanoseconds:
                arrays.append(self.nanoseconds[name])
            arrays = arrays if fits.all() else [array.take(rows) for array in arrays]
            cells = table.cells[name] = self._cells(name, *arrays)
            if remark := unprintable_time(arrays[0], cells.text):
                table.tally.doubts[name] = (
                    f"{self.name}: column {name!r} has times that are no date, stored as "
                    f"{excerpt(remark)}. Mend them, or leave it out with {spell('columns')}."
                )
        return table

    def _row_text(self, row: int) -> str:
        cells = {name: _plain(self.batch.column(name)[row]) for name in self.batch.schema.names}
        return json.dumps(cells, default=str)

    def _cells(self, name: str, array: pa.Array, *nanoseconds: pa.Array) -> Cells:
        present = array.is_valid().to_numpy(zero_copy_only=False)
        try:
            if not is_list(array.type):
                return Cells(as_text(array, *nanoseconds), present)
            splits = np.concatenate([[0], np.cumsum(_lengths(array), dtype=np.int64)])
            return Cells(as_text(*(a.flatten() for a in (array, *nanoseconds))), present, splits)
        except (pa.ArrowNotImplementedError, pa.ArrowInvalid):
            raise DataError(
                f"{self.name}: column {name!r} has the type {array.type}, which a tf.train.Example "
                f"cannot hold. Flatten it, or leave it out with {spell('columns')}."
            ) from None


def _plain(value: pa.Scalar) -> Any:
    try:
        return value.as_py()
    except (OverflowError, ValueError):  # A time that Python's types cannot hold.
        return getattr(value, "value", None)


def _lengths(array: pa.Array) -> np.ndarray:
    return pc.list_value_length(array).fill_null(0).to_numpy()


def _too_long(name: str, row: int) -> BadRow:
    return BadRow(name, row, None, None, TOO_MANY_ITEMS, OVERSIZE_REMEDY, "...", "row")


class ParquetSource(Source):
    format = "Parquet"

    def __init__(self, path: str, skips_bad_rows: bool) -> None:
        super().__init__(path, filesystem.size(path), replayable=True)
        self._skips_bad_rows = skips_bad_rows
        with self._open() as file:
            self._fields = list(file.schema_arrow)
            paths = [leaf.path for leaf in file.schema if leaf.physical_type == "INT96"]
        self._int96 = {
            f.name
            for f in self._fields
            if any(p.startswith(f"{f.name}.") if is_list(f.type) else p == f.name for p in paths)
        }
        self.columns = unique_names([field.name for field in self._fields])[0]
        starts_with_index = any(
            not f.name or (f.name in RESET_INDEX_NAMES and pa.types.is_integer(f.type))
            for f in self._fields[:1]
        )
        self.index_columns = index_columns(self.columns, starts_with_index)
        kinds = {name: field.type for name, field in zip(self.columns, self._fields, strict=True)}
        self.types = {name: least for name, kind in kinds.items() if (least := stored_type(kind))}
        self.list_columns = {name for name, kind in kinds.items() if is_list(kind)}
        self.duration_units = {
            name: item_type(kind).unit
            for name, kind in kinds.items()
            if pa.types.is_duration(item_type(kind))
        }

    @contextlib.contextmanager
    def _open(self, int96_unit: str = "us") -> Iterator[pq.ParquetFile]:
        with filesystem.open_input(self.name) as file:
            try:
                yield pq.ParquetFile(
                    file,
                    # For each column. Each read of a remote file is a request.
                    buffer_size=1 << (20 if filesystem.is_remote(self.name) else 16),
                    pre_buffer=False,
                    coerce_int96_timestamp_unit=int96_unit,
                    page_checksum_verification=True,
                )
            except (pa.ArrowException, OSError) as error:
                raise DataError(
                    f"{self.name} is not a readable Parquet file: {error}. If it is damaged, "
                    "fetch or write it again."
                ) from None

    def chunks(self, positions: Mapping[str, int]) -> Iterator[ParquetChunk]:
        wanted = [self._fields[position].name for position in positions.values()]
        if len(set(wanted)) < len(wanted):
            raise DataError(f"{self.name} has two columns of one name. Rename one of them.")
        int96 = {new: own for new, own in zip(positions, wanted, strict=True) if own in self._int96}
        with self._open() as file, contextlib.closing(self._nanoseconds(int96)) as finer:
            next(finer)
            rows = self._rows_per_chunk(file.metadata, wanted)
            done, size, total = 0, self.size or 0, max(file.metadata.num_rows, 1)
            for batch in file.iter_batches(rows, columns=wanted, use_threads=False):
                renamed = pa.RecordBatch.from_arrays(
                    [batch.column(n) for n in wanted], list(positions)
                )
                end = done + batch.num_rows
                share = size * end // total - size * done // total
                yield ParquetChunk(self.name, renamed, finer.send(batch.num_rows), done + 1, share)
                done = end

    def _nanoseconds(self, names: dict[str, str]) -> Generator[dict[str, pa.Array], int, None]:
        """Yields as many rows as it is sent. Two readers' batches need not end together."""
        count = yield {}
        while not names:
            yield {}
        with self._open("ns") as file:
            batches = file.iter_batches(columns=list(names.values()), use_threads=False)
            held = pa.Table.from_batches([next(batches)])
            while True:
                while len(held) < count:
                    held = pa.concat_tables([held, pa.Table.from_batches([next(batches)])])
                head, held = held.slice(0, count), held.slice(count)
                count = yield {new: head[own].combine_chunks() for new, own in names.items()}

    def _rows_per_chunk(self, metadata: pq.FileMetaData, wanted: list[str]) -> int:
        """Also refuses lists that are too long, before Arrow spends memory on them."""
        prefixes = tuple(f"{f.name}." for f in self._fields if f.name in wanted and is_list(f.type))
        leaves = [
            i
            for i in range(metadata.num_columns)
            if metadata.schema.column(i).path.startswith(prefixes)
        ]
        stored = items = rows = 0
        for group in map(metadata.row_group, range(metadata.num_row_groups)):
            own = sum(group.column(i).num_values for i in leaves)
            if own > (MAX_ITEMS + len(leaves)) * group.num_rows and not self._skips_bad_rows:
                place = f"{self.name}: one of the rows {rows + 1} to {rows + group.num_rows}"
                raise DataError(
                    f"{place} {TOO_MANY_ITEMS}. {OVERSIZE_REMEDY}, or "
                    f"set such rows aside with {spell('on_bad_row', 'skip')}."
                )
            stored, items, rows = stored + group.total_byte_size, items + own, rows + group.num_rows
        by_cells = _CELLS_PER_CHUNK // max(len(wanted), 1)
        by_size = _BYTES_PER_CHUNK * rows // (max(stored, items) + 1)
        return max(min(by_cells, by_size), 1)
