"""All the work on one chunk, from typed Arrow to compressed records, on any thread or machine.

It writes nothing, so a task that is run twice duplicates nothing.
"""

import itertools
from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa

from tfdata_kit.catalog.measuring import Measured, tensor_statistics
from tfdata_kit.catalog.schema import FLOAT_TYPES
from tfdata_kit.catalog.statistics import Statistics
from tfdata_kit.catalog.vocabulary.counter import count_values
from tfdata_kit.convert.growth.taken import record_crcs, row_prints
from tfdata_kit.convert.routing import Router
from tfdata_kit.convert.spool import block_borders
from tfdata_kit.errors import DataError, UsageError
from tfdata_kit.formats.block_codec import DEFAULT_LEVEL, BlockCodec, PackedBlock
from tfdata_kit.native import arrays
from tfdata_kit.native.columns import ExampleEncoder
from tfdata_kit.native.framing import MAX_RECORD_BYTES, TFRECORD_OVERHEAD
from tfdata_kit.options.declarations import Options, spell
from tfdata_kit.tables.batch import OVERSIZE_REMEDY, BadRow, Batch, Files, Tally
from tfdata_kit.tables.reader import TypedTable


@dataclass
class ChunkResult:
    """`measured` and `blocks` have an entry for each split.

    `files` has each input's name, its good rows, and their share of its fingerprint.
    """

    tally: Tally
    bad_rows: list[BadRow]
    measured: list[Measured] = field(default_factory=list)
    files: list[tuple[str, int, int]] = field(default_factory=list)
    blocks: list[list[tuple[PackedBlock, Any]]] = field(default_factory=list)
    # When rows still have to be reordered: each one's split, partition and frame, not blocks.
    unsorted: tuple[np.ndarray, np.ndarray, pa.Array] | None = None


class ChunkJob:
    """Converts the chunks of one table.

    Args:
        compared: Features to count, even if their counts are not to be stored.
    """

    def __init__(self, table: TypedTable, options: Options, compared: Collection[str]) -> None:
        self.options, self.vocabulary = options, table.counted
        schema = self.schema = table.schema
        comparable = [n for n in compared if n in schema and schema[n].type not in FLOAT_TYPES]
        self.counted = list(dict.fromkeys([*self.vocabulary, *comparable]))
        self.router = Router(table.cuts, options)
        self.codec = BlockCodec(options.compression, options.level or DEFAULT_LEVEL)
        self.reorders = options.shuffle or options.partition_by_time is not None

    def __call__(self, chunk: Callable[[], Batch]) -> ChunkResult:
        batch = chunk()
        features = dict(zip(batch.features.schema.names, batch.features.columns, strict=True))
        encoder = ExampleEncoder(batch.features)
        rows, bad_rows = self._good_rows(batch, encoder)

        tally = replace(batch.tally, rows=len(rows), rejected_rows=len(bad_rows))
        result, splits = ChunkResult(tally, bad_rows), self.router.splits(batch)[rows]
        prints = np.zeros(len(batch.features), np.uint64)
        for index in range(len(self.options.split_names)):
            own = rows[splits == index]
            statistics = {
                name: self._statistics(name, column, own) for name, column in features.items()
            }
            counts = {name: _value_counts(name, features[name], own) for name in self.counted}
            result.measured.append(Measured(statistics, counts))
            result.blocks.append([] if self.reorders else self._blocks(encoder, own, prints))
        if self.reorders:
            sizes, hours = encoder.frame_sizes[rows], self.router.partitions(batch)[rows]
            buffers = np.append(0, np.cumsum(sizes)), encoder.encode(rows)
            frames = arrays.from_buffers(pa.large_binary(), len(rows), None, *buffers)
            result.unsorted = (splits, hours, frames)
            prints[rows] = row_prints(record_crcs(buffers[1], sizes), sizes, hours)
        result.files = _by_file(batch.files.take(rows), prints[rows])
        return result

    def _statistics(self, name: str, column: pa.Array, rows: np.ndarray) -> list[Statistics]:
        if not self.schema[name].tensor:
            return _statistics(column, rows)
        own = arrays.take(column, rows)
        return [Statistics(missing=own.null_count).merge(tensor_statistics(self.schema[name], own))]

    def _good_rows(self, batch: Batch, encoder: ExampleEncoder) -> tuple[np.ndarray, list[BadRow]]:
        fits = encoder.frame_sizes <= MAX_RECORD_BYTES + TFRECORD_OVERHEAD
        problem = "makes a record above the limit of 256 MiB"
        oversize = [
            batch.reject(row, problem, OVERSIZE_REMEDY) for row in np.flatnonzero(~fits).tolist()
        ]
        order = {name: number for number, name in enumerate(batch.files.names)}
        bad_rows = sorted(batch.bad_rows + oversize, key=lambda row: (order[row.file], row.line))
        if bad_rows and self.options.on_bad_row == "error":
            raise DataError(bad_rows[0].message())
        return np.flatnonzero(fits), bad_rows

    def _blocks(
        self, encoder: ExampleEncoder, rows: np.ndarray, prints: np.ndarray
    ) -> list[tuple[PackedBlock, Any]]:
        sizes, crcs = encoder.frame_sizes[rows], np.empty(len(rows), np.uint32)

        def encoded(start: int, end: int) -> tuple[np.ndarray, int]:
            frames = encoder.encode(rows[start:end])
            crcs[start:end] = record_crcs(frames, sizes[start:end])
            return frames, end - start

        blocks = list(self.codec.pack_all(itertools.starmap(encoded, block_borders(sizes))))
        prints[rows] = row_prints(crcs, sizes)
        return blocks


def _by_file(files: Files, prints: np.ndarray) -> list[tuple[str, int, int]]:
    parts = np.split(prints, files.starts[1:])
    return [(n, len(own), int(own.sum())) for n, own in zip(files.names, parts, strict=True)]


def _statistics(column: pa.Array, rows: np.ndarray) -> list[Statistics]:
    chosen = slice(None) if len(rows) == len(column) else rows
    if pa.types.is_fixed_size_list(column.type):
        matrix = arrays.numbers(column.values).reshape(-1, column.type.list_size)[chosen]
        return [Statistics.of(position) for position in np.ascontiguousarray(matrix.T)]
    missing = column.null_count
    if missing and len(rows) < len(column):
        missing = len(rows) - int(np.count_nonzero(arrays.presence(column)[rows]))
    if pa.types.is_binary(column.type):
        return [Statistics(len(rows) - missing, missing)]
    if pa.types.is_large_list(column.type):
        lists = arrays.take(column, rows)
        longest = int(arrays.lengths_of(lists).max(initial=0))
        is_text = pa.types.is_binary((own := lists.values).type)
        items = Statistics(len(own)) if is_text else Statistics.of(arrays.numbers(own))
        return [Statistics(missing=missing, max_length=longest).merge(items)]
    values = arrays.numbers(column)[chosen]
    return [
        Statistics.of(
            values.compress(arrays.presence(column)[chosen]) if missing else values, missing
        )
    ]


def _value_counts(name: str, column: pa.Array, rows: np.ndarray) -> pa.Table:
    values = arrays.items(arrays.take(column, rows))[0]
    if pa.types.is_floating(values.type):
        floats = arrays.stated_floats(values)
        # Larger ids may have been rounded: by float32, or by a spreadsheet to 1.23457E+11.
        exact = 2**24 if floats.dtype == np.float32 else 10**11
        if ((np.floor(floats) != floats) | (np.abs(floats) > exact)).any():
            raise UsageError(
                f"{spell('vocab', name)}: the column holds floats. Pass "
                f"{spell('types', name, 'string')}."
            )
    return count_values(values)
