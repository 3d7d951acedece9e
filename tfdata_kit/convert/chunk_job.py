"""All the work on one chunk, from text to compressed records. Runs on any thread or machine.

It writes nothing, so a task that is run twice duplicates nothing.
"""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa

from tfdata_kit.catalog.schema import FLOAT_TYPES, Feature
from tfdata_kit.catalog.statistics import FeatureStatistics, Statistics
from tfdata_kit.convert.report import Tally
from tfdata_kit.convert.routing import Router
from tfdata_kit.convert.spool import block_borders
from tfdata_kit.convert.value_counter import count_values
from tfdata_kit.errors import DataError, UsageError
from tfdata_kit.formats.block_codec import DEFAULT_LEVEL, BlockCodec, PackedBlock
from tfdata_kit.native.columns import Column, ExampleEncoder
from tfdata_kit.native.framing import MAX_RECORD_BYTES, TFRECORD_OVERHEAD
from tfdata_kit.native.numbers import Leniency
from tfdata_kit.native.text import Text
from tfdata_kit.options.declarations import Options, spell
from tfdata_kit.tables.batch import OVERSIZE_REMEDY, BadRow, Chunk, Table
from tfdata_kit.tables.types.casting import TypedTable
from tfdata_kit.tables.types.inference import TypePlan
from tfdata_kit.tables.types.requests import Projection


class WrongGuess(Exception):
    """A cell shows that the plan, made from the first rows only, is wrong."""


@dataclass
class EncodedRows:
    """What one chunk adds to one split."""

    statistics: FeatureStatistics
    value_counts: dict[str, pa.Table]
    blocks: list[tuple[PackedBlock, Any]] = field(default_factory=list)


@dataclass
class ChunkResult:
    tally: Tally
    parts: list[EncodedRows]
    bad_rows: list[BadRow]
    # When rows still have to be reordered: each one's split, partition and frame, not blocks.
    unsorted: tuple[np.ndarray, np.ndarray, pa.Array] | None = None


class ChunkJob:
    """Converts chunks under one plan.

    Args:
        changes_plan: For a provisional plan, tells whether a table with misfits would change it.
        compared: Features to count, even if their counts are not to be stored.
    """

    def __init__(
        self,
        projection: Projection,
        plan: TypePlan,
        options: Options,
        changes_plan: Callable[[Table], bool] | None,
        compared: Collection[str],
    ) -> None:
        self._projection, self._plan, self._options = projection, plan, options
        self._changes_plan = changes_plan
        self._na = options.na_tokens
        self.schema = plan.schema(projection)
        self.vocabulary = list(dict.fromkeys(projection.vocabulary))
        comparable = [
            n for n in compared if n in projection.plain and self.schema[n].type not in FLOAT_TYPES
        ]
        self.counted = list(dict.fromkeys([*self.vocabulary, *comparable]))
        self.router = Router(projection, options)
        self.codec = BlockCodec(options.compression, options.level or DEFAULT_LEVEL)
        self.reorders = bool(options.shuffle or projection.partition)

    def __call__(self, chunk: Chunk) -> ChunkResult:
        table = self._projection.table(chunk)
        typed = TypedTable(table, self._plan)
        typed.read(self._na, Leniency.GUESSED if self._changes_plan else Leniency.INHERITED)
        if typed.misfits and self._changes_plan and self._changes_plan(table):
            raise WrongGuess
        features = typed.features(self._projection)
        encoder = ExampleEncoder(features, len(table))
        rows, bad_rows = self._good_rows(typed, encoder)

        splits = self.router.splits(typed)[rows]
        parts = []
        for index in range(len(self._options.split_names)):
            own = rows[splits == index]
            statistics = {
                n: _statistics(self.schema[n], c, own, len(table)) for n, c in features.items()
            }
            counts = {name: _value_counts(name, features[name], own) for name in self.counted}
            parts.append(
                EncodedRows(statistics, counts, [] if self.reorders else self._blocks(encoder, own))
            )

        tally = Tally(
            len(rows), chunk.input_bytes, table.blank_rows, table.repeated_headers, len(bad_rows)
        )
        tally.padded_rows, tally.doubts = table.padded_rows, table.doubts
        tally.narrowed, tally.grouped, tally.notices = (
            typed.narrowed,
            typed.grouped,
            table.notices + chunk.notices,
        )
        result = ChunkResult(tally, parts, bad_rows)
        if self.reorders:
            offsets = np.append(0, np.cumsum(encoder.frame_sizes[rows]))
            buffers = [None, pa.py_buffer(offsets), pa.py_buffer(encoder.encode(rows))]
            frames = pa.Array.from_buffers(pa.large_binary(), len(rows), buffers)
            result.unsorted = (splits, self.router.partitions(typed)[rows], frames)
        return result

    def _good_rows(
        self, typed: TypedTable, encoder: ExampleEncoder
    ) -> tuple[np.ndarray, list[BadRow]]:
        table, stops = typed.table, self._options.on_bad_row == "error"
        bad = typed.bad_rows(1 if stops else None)
        for row in np.flatnonzero(
            encoder.frame_sizes > MAX_RECORD_BYTES + TFRECORD_OVERHEAD
        ).tolist():
            problem = "makes a record above the limit of 256 MiB"
            bad[row] = table.bad_row(row, None, None, problem, OVERSIZE_REMEDY)
        bad_rows = sorted([*table.bad_rows, *bad.values()], key=lambda row: row.line)
        if bad_rows and stops:
            raise DataError(bad_rows[0].message())
        return np.delete(np.arange(len(table)), list(bad)) if bad else np.arange(
            len(table)
        ), bad_rows

    def _blocks(self, encoder: ExampleEncoder, rows: np.ndarray) -> list[tuple[PackedBlock, Any]]:
        return [
            self.codec.pack(encoder.encode(rows[start:end]), end - start)
            for start, end in block_borders(encoder.frame_sizes[rows])
        ]


def _statistics(
    feature: Feature, column: Column, rows: np.ndarray, all_rows: int
) -> list[Statistics]:
    chosen = slice(None) if len(rows) == all_rows else rows
    if feature.columns:
        matrix = np.asarray(column.values).reshape(-1, feature.width)[chosen]
        return [Statistics.of(position) for position in np.ascontiguousarray(matrix.T)]
    present = column.presence()[chosen]
    missing = len(rows) - int(np.count_nonzero(present))
    if column.splits is None:
        if isinstance(column.values, Text):
            return [Statistics(len(rows) - missing, missing)]
        values = column.values[chosen]
        return [Statistics.of(values[present] if missing else values, missing)]
    indices = column.value_indices(rows)
    shape = Statistics(
        missing=missing, max_length=int(np.diff(column.splits)[chosen].max(initial=0))
    )
    items = (
        Statistics(len(indices))
        if isinstance(column.values, Text)
        else Statistics.of(column.values[indices])
    )
    return [shape.merge(items)]


def _value_counts(name: str, column: Column, rows: np.ndarray) -> pa.Table:
    values = column.values.take(column.value_indices(rows))
    if not isinstance(values, Text) and values.dtype != np.int64:
        values = values[~np.isnan(values)]
        # Larger ids may have been rounded: by float32, or by a spreadsheet to 1.23457E+11.
        exact = 2**24 if values.dtype == np.float32 else 10**11
        if ((np.floor(values) != values) | (np.abs(values) > exact)).any():
            raise UsageError(
                f"{spell('vocab', name)}: the column holds floats. Pass "
                f"{spell('types', name, 'string')}."
            )
        values = values.astype(np.int64)
    return count_values(values)
