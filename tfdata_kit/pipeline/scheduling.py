"""When a pipeline's steps run: ahead of their reader, or for a stream only on demand."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from tfdata_kit.pipeline.runtime.interrupts import interruptible, stream_iterator
from tfdata_kit.pipeline.runtime.private_tf import graph_function, scan

# For records that a stock method has taken out of their blocks.
RECORDS_PER_BLOCK = 1024


class Schedule:
    """For records that can be read again: threads work ahead, on all cores."""

    records_per_block = RECORDS_PER_BLOCK

    def parallel_calls(self, wanted: Any) -> Any:
        return wanted

    def map(self, blocks: tf.data.Dataset, function: Callable[..., Any]) -> tf.data.Dataset:
        return blocks.map(function, tf.data.AUTOTUNE, deterministic=True)

    def prefetch(self, dataset: tf.data.Dataset, size: Any, name: Any = None) -> tf.data.Dataset:
        return tf.data.Dataset.prefetch(dataset, size, name)

    def with_options(self, blocks: tf.data.Dataset) -> tf.data.Dataset:
        return blocks

    def before_cutting(self, blocks: tf.data.Dataset, batch_size: int = 0) -> tf.data.Dataset:
        """The blocks, ready to be cut into batches of that size, or else taken apart."""
        return blocks

    def iterator(self, iterator: Any) -> Any:
        return iterator


class StreamSchedule(Schedule):
    """Nothing is made ahead of time, so the source's position is always the iterator's, and no
    thread that waits for a record holds up a checkpoint. The source itself reads ahead."""

    records_per_block = 1  # A record must not wait for its block to fill.

    def parallel_calls(self, wanted: Any) -> None:
        return None

    def map(self, blocks: tf.data.Dataset, function: Callable[..., Any]) -> tf.data.Dataset:
        return blocks.map(function)

    def prefetch(self, dataset: tf.data.Dataset, size: Any, name: Any = None) -> tf.data.Dataset:
        return dataset

    def with_options(self, blocks: tf.data.Dataset) -> tf.data.Dataset:
        return without_autotuning(blocks)  # The tuner would add a prefetch.

    def before_cutting(self, blocks: tf.data.Dataset, batch_size: int = 0) -> tf.data.Dataset:
        return _whole_batches(blocks, batch_size) if batch_size else interruptible(blocks)

    def iterator(self, iterator: Any) -> Any:
        return stream_iterator(iterator)


def without_autotuning(dataset: tf.data.Dataset) -> tf.data.Dataset:
    """`AUTOTUNE` then means one thread a core, and nothing is prefetched unasked.

    The tuner walks every string at every stage to weigh it, which is a third of the work for
    records with many text features. A later `with_options` can turn it back on.
    """
    options = tf.data.Options()
    options.autotune.enabled = False
    return dataset.with_options(options)


def _whole_batches(blocks: tf.data.Dataset, size: int) -> tf.data.Dataset:
    """Blocks of a multiple of `size` records, but for the last.

    `rebatch` alone would lose a part-filled batch when Ctrl-C or an error passes.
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
