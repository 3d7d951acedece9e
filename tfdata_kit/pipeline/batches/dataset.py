"""Cuts blocks into batches, and `BatchDataset`, which holds them."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import tensorflow as tf

from tfdata_kit.errors import warn_data
from tfdata_kit.formats.record_types import PbType
from tfdata_kit.pipeline.batches.layout import BatchLayout
from tfdata_kit.pipeline.counters import CountedDataset, ignoring_errors
from tfdata_kit.pipeline.info import RecordInfo
from tfdata_kit.pipeline.randomness import repeated
from tfdata_kit.pipeline.runtime.interrupts import interruptible
from tfdata_kit.pipeline.runtime.private_tf import graph_function, scan

_BATCHES_AHEAD = 8


class BatchDataset(CountedDataset):
    """Batches of records, or whatever else was made of them.

    A stream's batches are never made ahead of time, whatever `map` and `prefetch` ask for: a
    thread that waits for a batch to fill would hold up a checkpoint. Its source reads ahead.
    """

    def __init__(self, batches: tf.data.Dataset, info: RecordInfo) -> None:
        self._info = info
        super().__init__(batches, info.counters, not info.replayable)

    def map(
        self, map_func: Any, num_parallel_calls: Any = None, *args: Any, **kwargs: Any
    ) -> BatchDataset:
        parallel = num_parallel_calls if self._info.replayable else None
        return BatchDataset(super().map(map_func, parallel, *args, **kwargs), self._info)

    def prefetch(self, buffer_size: Any, name: str | None = None) -> BatchDataset:
        if not self._info.replayable:
            return self
        return BatchDataset(super().prefetch(buffer_size, name), self._info)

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


class Bundles(NamedTuple):
    """Strings that each hold many records, as `cc/ops/bundle.h` lays them out."""

    strings: tf.data.Dataset
    are_batches: bool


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
    source: Bundles | tf.data.Dataset, layout: BatchLayout, info: RecordInfo, cut: Cut
) -> tf.data.Dataset:
    """From bundles, or blocks of records."""
    is_bundled = isinstance(source, Bundles)
    blocks, is_cut = source if isinstance(source, Bundles) else (source, False)
    is_cut &= not cut.drop_remainder
    are_rows = info.record_type is not PbType.EXAMPLEBATCH
    if not info.replayable:
        blocks = whole_batches(blocks, cut.size) if are_rows else interruptible(blocks)
    # Parsing many records and cutting the tensors is the faster way round, unless they are
    # ragged: tf.data takes those apart row by row.
    if layout.has_ragged and are_rows:
        blocks, is_cut = blocks.rebatch(cut.size, cut.drop_remainder), True
    parse = graph_function(lambda block: layout.parse(block, is_bundled, info.checked))
    batches = parallel_map(blocks, parse, info)
    if not is_cut:
        batches = batches.rebatch(cut.size, cut.drop_remainder)
    if are_rows:
        batches = cut.counted(batches)
    return without_autotuning(batches.prefetch(_BATCHES_AHEAD) if info.replayable else batches)


def parallel_map(
    blocks: tf.data.Dataset, function: Callable[..., Any], info: RecordInfo
) -> tf.data.Dataset:
    """On all cores, in order. A stream is read only on demand, so that its position is known."""
    if not info.replayable:
        return blocks.map(function)
    return blocks.map(function, tf.data.AUTOTUNE, deterministic=True)


def whole_batches(blocks: tf.data.Dataset, size: int) -> tf.data.Dataset:
    """Blocks of a multiple of `size` records, but for the last.

    For streams: `rebatch` alone would lose a part-filled batch when Ctrl-C or an error passes.
    """

    @graph_function
    def step(left: tf.Tensor, pair: tuple[tf.Tensor, tf.Tensor]) -> Any:
        block, is_last = pair
        joined = tf.concat([left, block], 0)
        count = tf.where(is_last, tf.size(joined), tf.size(joined) // size * size)
        return joined[count:], joined[:count]

    nothing = tf.zeros([0], tf.string)
    ending = tf.data.Dataset.from_tensors((nothing, True))
    marked = blocks.map(graph_function(lambda block: (block, False))).concatenate(ending)
    whole = interruptible(scan(marked, nothing, step))
    return whole.filter(graph_function(lambda block: tf.size(block) > 0))


def without_autotuning(dataset: tf.data.Dataset) -> tf.data.Dataset:
    """`AUTOTUNE` then means one thread a core, and nothing is prefetched unasked.

    The tuner walks every string at every stage to weigh it, which is a third of the work for
    records with many text features. A later `with_options` can turn it back on.
    """
    options = tf.data.Options()
    options.autotune.enabled = False
    return dataset.with_options(options)


def with_length(dataset: tf.data.Dataset, length: int | None) -> tf.data.Dataset:
    """A length of -1 is infinite."""
    if length is None:
        return dataset
    return dataset.apply(tf.data.experimental.assert_cardinality(length))
