"""Cuts blocks into batches, and `BatchDataset`, which holds them."""

from __future__ import annotations

import dataclasses
from typing import Any, NamedTuple

import tensorflow as tf

from tfdata_kit.errors import warn_data
from tfdata_kit.formats.record_types import PbType
from tfdata_kit.pipeline.batches.layout import BatchLayout
from tfdata_kit.pipeline.blocks import Blocks, with_length
from tfdata_kit.pipeline.info import RecordInfo
from tfdata_kit.pipeline.randomness import repeated
from tfdata_kit.pipeline.runtime.private_tf import graph_function
from tfdata_kit.pipeline.scheduling import without_autotuning
from tfdata_kit.pipeline.tracked import TrackedDataset, ignoring_errors

_BATCHES_AHEAD = 8


class BatchDataset(TrackedDataset):
    """Batches of records, or whatever else was made of them.

    A stream's batches are never made ahead of time, whatever `map` and `prefetch` ask for.
    """

    def __init__(self, batches: tf.data.Dataset, info: RecordInfo) -> None:
        self._info = info
        super().__init__(batches, info.counters, info.schedule, info.has_stock_steps)

    def map(
        self, map_func: Any, num_parallel_calls: Any = None, *args: Any, **kwargs: Any
    ) -> BatchDataset:
        parallel = self._info.schedule.parallel_calls(num_parallel_calls)
        mapped = super().map(map_func, parallel, *args, **kwargs)
        return BatchDataset(mapped, dataclasses.replace(self._info, has_stock_steps=True))

    def prefetch(self, buffer_size: Any, name: str | None = None) -> BatchDataset:
        return BatchDataset(self._info.schedule.prefetch(self, buffer_size, name), self._info)

    def repeat(self, count: Any = None, name: str | None = None) -> BatchDataset:
        return BatchDataset(repeated(self, count, name), self._info)

    def ignore_errors(self, *args: Any, **kwargs: Any) -> tf.data.Dataset:
        batches = ignoring_errors(self, *args, **kwargs)
        warn_data(
            "With ignore_errors, one bad record can take many batches or a whole shuffle window "
            "with it, uncounted. on_corrupt='skip' loses less, and counts it."
        )
        return batches

    def take(self, count: Any, name: str | None = None) -> BatchDataset:
        return BatchDataset(super().take(count, name), self._info)


class Cut(NamedTuple):
    """How to cut some number of `records` into batches. -1 is infinite, and None unknown."""

    size: int
    drop_remainder: bool
    records: int | None

    def counted(self, batches: tf.data.Dataset) -> tf.data.Dataset:
        length = self.records
        if length is not None and length >= 0:
            length = length // self.size if self.drop_remainder else -(-length // self.size)
        return with_length(batches, length)


def takes_bundles(layout: BatchLayout, info: RecordInfo) -> bool:
    return info.record_type is not PbType.EXAMPLEBATCH and not layout.has_ragged


def parsed_batches(
    source: Blocks, layout: BatchLayout, info: RecordInfo, cut: Cut
) -> tf.data.Dataset:
    is_cut = source.are_batches and not cut.drop_remainder
    are_rows = info.record_type is not PbType.EXAMPLEBATCH
    blocks = info.schedule.before_cutting(source.strings, cut.size if are_rows else 0)
    # Parsing many records and cutting the tensors is the faster way round, unless they are
    # ragged: tf.data takes those apart row by row.
    if layout.has_ragged and are_rows:
        blocks, is_cut = blocks.rebatch(cut.size, cut.drop_remainder), True
    parse = graph_function(lambda block: layout.parse(block, source.are_bundles, info.checked))
    batches = info.schedule.map(blocks, parse)
    if not is_cut:
        batches = batches.rebatch(cut.size, cut.drop_remainder)
    if are_rows:
        batches = cut.counted(batches)
    return without_autotuning(info.schedule.prefetch(batches, _BATCHES_AHEAD))
