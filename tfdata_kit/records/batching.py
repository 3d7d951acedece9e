"""Cuts blocks into batches, and `BatchDataset`, which holds them."""

from __future__ import annotations

from typing import Any

import tensorflow as tf

from tfdata_kit.records.info import RecordInfo
from tfdata_kit.records.interrupts import interruptible
from tfdata_kit.records.private_tf import graph_function
from tfdata_kit.records.randomness import repeated
from tfdata_kit.records.stages import CountedDataset


class BatchDataset(CountedDataset):
    """Batches of records, or whatever else was made of them.

    A stream's batches are never made ahead of time, whatever `map` and `prefetch` ask for: a
    thread that waits for a batch to fill would hold up a checkpoint. Its source reads ahead.
    """

    def __init__(self, batches: tf.data.Dataset, info: RecordInfo) -> None:
        self._info = info
        super().__init__(batches, info.stages, not info.replayable)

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

    def take(self, count: Any, name: str | None = None) -> BatchDataset:
        return BatchDataset(super().take(count, name), self._info)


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
    whole = interruptible(marked.scan(nothing, step))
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
