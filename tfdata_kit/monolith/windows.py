"""`CacheOneDataset` and `merged_window`, which look at neighbouring elements of any dataset."""

from typing import Any

import tensorflow as tf

from tfdata_kit.errors import UsageError, check_bool, check_int
from tfdata_kit.pipeline.runtime.private_tf import graph_function
from tfdata_kit.pipeline.scheduling import Schedule
from tfdata_kit.pipeline.tracked import TrackedDataset

_ALL_ROWS = 2**31 - 1


class CacheOneDataset(TrackedDataset):
    """Reads one element ahead, and yields `(element, is_last)`."""

    def __init__(self, input_dataset: tf.data.Dataset) -> None:
        if not isinstance(input_dataset, tf.data.Dataset):
            raise UsageError(f"CacheOneDataset takes a dataset, not {input_dataset!r}.")
        is_tuple = type(input_dataset.element_spec) is tuple

        @graph_function
        def first(*parts: Any) -> Any:
            window = parts if is_tuple else parts[0]
            element = tf.nest.map_structure(lambda own: own.take(1).get_single_element(), window)
            return element, tf.equal(tf.nest.flatten(window)[0].cardinality(), 1)

        pairs = tf.data.Dataset.window(input_dataset, 2, shift=1).map(first)
        is_tracked = isinstance(input_dataset, TrackedDataset)
        schedule = input_dataset.schedule if is_tracked else Schedule()
        super().__init__(pairs, getattr(input_dataset, "counters", ()), schedule)


def merged_window(dataset: tf.data.Dataset, size: int = 2, drop_remainder: bool = True) -> Any:
    """Joins every `size` elements along their first axis. They may be dense or ragged.

    Args:
        drop_remainder: Whether a last group of fewer elements is left out.
    """
    size, spec = check_int("size", size, 1), dataset.element_spec
    is_whole = check_bool("drop_remainder", drop_remainder)
    for leaf in tf.nest.flatten(spec):
        if not isinstance(leaf, tf.TensorSpec | tf.RaggedTensorSpec) or leaf.shape.rank == 0:
            raise UsageError(f"merged_window joins dense or ragged batches, not {leaf}.")

    def joined(parts: tf.data.Dataset) -> Any:
        # If there are no rows, there is no batch, and then the first part stands for all.
        whole = parts.rebatch(_ALL_ROWS).concatenate(parts).take(1).get_single_element()
        own = parts.element_spec
        if is_whole and isinstance(own, tf.TensorSpec) and own.shape[:1].is_fully_defined():
            whole.set_shape([size * own.shape[0], *own.shape[1:]])
        return whole

    @graph_function
    def merged(*windows: Any) -> Any:
        return tf.nest.map_structure(joined, windows if type(spec) is tuple else windows[0])

    return dataset.window(size, drop_remainder=is_whole).map(merged)
