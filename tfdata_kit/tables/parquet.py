"""One Parquet input."""

import contextlib
import functools
import itertools
import math
from collections.abc import Generator, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from tfdata_kit.errors import DataError
from tfdata_kit.io import filesystem
from tfdata_kit.native.numbers import Values
from tfdata_kit.native.text import Text
from tfdata_kit.options.declarations import spell
from tfdata_kit.tables.arrow.chunk import ArrowChunk, flat
from tfdata_kit.tables.arrow.source import ArrowSource, rows_per_chunk
from tfdata_kit.tables.arrow.values import TEXT_DICTIONARIES, is_list, ticks_of, values_of
from tfdata_kit.tables.batch import OVERSIZE_REMEDY
from tfdata_kit.tables.paths import input_name
from tfdata_kit.tables.types.list_cells import MAX_ITEMS, TOO_MANY_ITEMS

# Each range reads the footer again.
_LEAST_RANGE_BYTES = 8 << 20
_SMALL_FILE_BYTES = 1 << 20
_MOST_DECODED_BYTES = 64 << 20


class Leaf(NamedTuple):
    """A column as it is stored."""

    path: str
    physical_type: str


class _Border(NamedTuple):
    group: int
    rows: int  # Before it.


@dataclass
class ParquetChunk(ArrowChunk):
    """`nanoseconds` has the INT96 columns once more, as `batch` has them in microseconds."""

    nanoseconds: dict[str, pa.Array]

    def _values(self, name: str, rows: np.ndarray) -> Values:
        if name not in self.nanoseconds:
            return super()._values(name, rows)
        both = self.batch.column(name), self.nanoseconds[name]
        return values_of(_int96_text(*(flat(array, rows) for array in both)))


def _int96_text(microseconds: pa.Array, nanoseconds: pa.Array) -> pa.Array:
    """Nanoseconds wrap around outside 1677 to 2262, but their difference from these does not."""
    rest = pa.array(ticks_of(nanoseconds) - ticks_of(microseconds) * 1000).cast(pa.string())
    text = microseconds.cast(pa.string())
    parts = pc.extract_regex(text, r"^(?P<time>.*\.\d{6})(?P<zone>.*)$")
    digits = pc.ascii_lpad(rest, 3, "0")
    joined = pc.binary_join_element_wise(parts.field(0), digits, parts.field(1), "")
    return pc.if_else(parts.is_valid(), joined, text)


def _in_small_dictionaries(file: pq.ParquetFile) -> list[str]:
    """The text columns that are quicker to read as they are stored, and to decode on all cores.

    Past about a megabyte, writers give a dictionary up. Arrow would then hash each value.
    """
    texts = {f.name for f in file.schema_arrow if f.type in (pa.string(), pa.large_string())}
    groups = [file.metadata.row_group(number) for number in range(file.num_row_groups)]
    return [
        leaf.path
        for number, leaf in enumerate(file.schema)
        if leaf.path in texts and leaf.path == leaf.name
        if all(
            own.has_dictionary_page and own.total_uncompressed_size < 2**20 + 3 * own.num_values
            for own in (group.column(number) for group in groups)
        )
    ]


class ParquetSource(ArrowSource):
    """Attributes:
    own_schema: With its structs as they are.
    """

    format = "Parquet"

    def __init__(self, path: str, skips_bad_rows: bool) -> None:
        self.name, self._path = input_name(path), filesystem.absolute(path)
        self._skips_bad_rows, size = skips_bad_rows, filesystem.size(path)
        with self._open() as file:
            super().__init__(self.name, file.schema_arrow, size)
            self._rows = max(file.metadata.num_rows, 1)
            self.leaves = [Leaf(leaf.path, leaf.physical_type) for leaf in file.schema]
            self.own_schema = file.schema_arrow
            self._encoded = _in_small_dictionaries(file) if size > _SMALL_FILE_BYTES else []
            paths = [leaf.path for leaf in self.leaves if leaf.physical_type == "INT96"]
        self._int96 = {
            f.name
            for f in self.schema
            if f.name in self._owners
            if any(p.startswith(f"{f.name}.") if is_list(f.type) else p == f.name for p in paths)
        }

    @contextlib.contextmanager
    def _open(
        self, int96_unit: str = "us", encoded: list[str] | None = None
    ) -> Iterator[pq.ParquetFile]:
        with filesystem.open_input(self._path) as file:
            try:
                yield pq.ParquetFile(
                    file,
                    # For each column. Each read of a remote file is a request.
                    buffer_size=1 << (20 if filesystem.is_remote(self.name) else 16),
                    pre_buffer=False,
                    read_dictionary=encoded,
                    coerce_int96_timestamp_unit=int96_unit,
                    page_checksum_verification=True,
                )
            except (pa.ArrowException, OSError) as error:
                raise DataError(
                    f"{self.name} is not a readable Parquet file: {error}. If it is damaged, "
                    "fetch or write it again."
                ) from None

    def batches(
        self, names: list[str], groups: slice = slice(None), encoded: list[str] | None = None
    ) -> Iterator[pa.RecordBatch]:
        """The columns in `encoded` come as dictionaries."""
        with self._open(encoded=encoded) as file:
            rows = self._rows_per_chunk(file.metadata, names)
            numbers = list(range(file.num_row_groups)[groups])
            items = [
                f.type.value_type for f in file.schema_arrow if f.name in names and is_list(f.type)
            ]
            # Arrow cannot make one batch from two groups' dictionaries.
            is_apart = any(map(pa.types.is_dictionary, items)) or set(names) & set(encoded or ())
            for own in filter(None, [[number] for number in numbers] if is_apart else [numbers]):
                yield from file.iter_batches(rows, own, names, use_threads=False)

    def borders(self, size: int) -> list[_Border]:
        with self._open() as file:
            counts = [file.metadata.row_group(i).num_rows for i in range(file.num_row_groups)]
        borders, step = (
            [_Border(0, 0)],
            max(size, _LEAST_RANGE_BYTES) * self._rows // (self.size or 1),
        )
        for group, rows in enumerate(itertools.accumulate(counts[:-1]), 1):
            if rows - borders[-1].rows > step and not self._int96:
                borders.append(_Border(group, rows))
        return borders[1:]

    def _parts(self, batch: pa.RecordBatch) -> Iterable[pa.RecordBatch]:
        """It was read at a chunk's size as stored, which a dictionary's long values multiply."""
        texts = (c.dictionary for c in batch.columns if c.type in TEXT_DICTIONARIES)
        longest = sum(int((t.ends - t.starts).max(initial=0)) for t in map(Text.from_arrow, texts))
        step = max(_MOST_DECODED_BYTES // (longest + 1), 1)
        return [batch.slice(start, step) for start in range(0, len(batch), step)]

    def chunks(self, positions: Mapping[str, int]) -> Iterator[ParquetChunk]:
        return self.chunks_between(positions, None, None)

    def chunks_between(
        self, positions: Mapping[str, int], start: _Border | None, end: _Border | None
    ) -> Iterator[ParquetChunk]:
        groups = slice(start.group if start else 0, end.group if end else None)
        batches = functools.partial(self.batches, groups=groups, encoded=self._encoded)
        names = {new: self.schema.field(position).name for new, position in positions.items()}
        int96, size = {new: own for new, own in names.items() if own in self._int96}, self.size or 0
        with contextlib.closing(self._nanoseconds(int96)) as finer:
            next(finer)
            for chunk in self._chunks(positions, batches, start.rows + 1 if start else 1):
                done, rows = chunk.first_row - 1, len(chunk.batch)
                share = size * (done + rows) // self._rows - size * done // self._rows
                yield ParquetChunk(
                    self.name, chunk.batch, done + 1, share, finer.send(rows), tensors=chunk.tensors
                )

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
        prefixes = tuple(f"{f.name}." for f in self.schema if f.name in wanted and is_list(f.type))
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
        most = rows_per_chunk(len(wanted), rows, max(stored, items))
        # Where a batch ends with its group, a few rows must not be left over.
        in_group = max(metadata.row_group(0).num_rows, most) if rows else most
        return math.ceil(in_group / math.ceil(in_group / most))
