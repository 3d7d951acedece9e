"""Picks records out of blocks by their numbers."""

from typing import Any

import tensorflow as tf

from tfdata_kit.pipeline.runtime.private_tf import graph_function, scan


def sliced(blocks: tf.data.Dataset, wanted: slice) -> tf.data.Dataset:
    """The blocks with only the records whose numbers are in `wanted`."""
    start, stop, step = wanted.indices(2**62)

    @graph_function
    def cut(first: tf.Tensor, block: tf.Tensor) -> Any:
        low = tf.where(first < start, start - first, (start - first) % step)
        kept = block[low : tf.maximum(stop - first, 0) : step]
        return first + tf.size(block, tf.int64), kept

    return scan(blocks, tf.constant(0, tf.int64), cut)


def without_first(blocks: tf.data.Dataset, count: int) -> tf.data.Dataset:
    if not count:
        return blocks
    rest = sliced(blocks, slice(count, None))
    return rest.filter(graph_function(lambda block: tf.size(block) > 0))
