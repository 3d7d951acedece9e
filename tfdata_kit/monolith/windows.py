"""`CacheOneDataset` and `merged_window`, which look at neighbouring elements of any dataset."""

from typing import Any

import tensorflow as tf

from tfdata_kit.errors import UsageError, check_bool, check_int
from tfdata_kit.pipeline.runtime.private_tf import graph_function
from tfdata_kit.pipeline.scheduling import Schedule
from tfdata_kit.pipeline.tracked import TrackedDataset

_ALL_ROWS = 2**31 - 1


class CacheOneDataset(TrackedDataset):
    """Reads one element ahead, and yields `(element, is_last)`.

    Args:
        input_dataset: Any `tf.data.Dataset`.

    Example:
        >>> [(int(n), bool(is_last)) for n, is_last in tk.CacheOneDataset(tf.data.Dataset.range(3))]
        [(0, False), (1, False), (2, True)]
    """

    def __init__(self, input_dataset: tf.data.Dataset) -> None:
        if not isinstance(input_dataset, tf.data.Dataset):
            raise UsageError(f"CacheOneDataset takes a dataset, not {input_dataset!r}.")
        spec = input_dataset.element_spec
        leaves = tf.nest.flatten(spec, expand_composites=True)

        # Raw optionals, since `scan` takes no `Optional` as its state.
        @graph_function
        def packed(*parts: Any) -> tf.Tensor:
            own = tf.nest.flatten(parts, expand_composites=True)
            return tf.raw_ops.OptionalFromValue(components=[t for t in own if t is not None])

        @graph_function
        def unpacked(held: tf.Tensor, ahead: tf.Tensor) -> tuple[Any, tf.Tensor]:
            own = tf.raw_ops.OptionalGetValue(
                optional=held,
                output_types=[leaf.dtype for leaf in leaves],
                output_shapes=[leaf.shape for leaf in leaves],
            )
            element = tf.nest.pack_sequence_as(spec, own, expand_composites=True)
            return element, ~tf.raw_ops.OptionalHasValue(optional=ahead)

        # Unlike a window, a scan keeps its element when the next one fails.
        end = tf.data.Dataset.range(1).map(graph_function(lambda _: tf.raw_ops.OptionalNone()))
        ended = tf.data.Dataset.map(input_dataset, packed).concatenate(end)
        shifted = graph_function(lambda held, ahead: (ahead, (held, ahead)))
        pairs = ended.scan(tf.raw_ops.OptionalNone(), shifted).skip(1).map(unpacked)
        is_tracked = isinstance(input_dataset, TrackedDataset)
        schedule = input_dataset.schedule if is_tracked else Schedule()
        super().__init__(pairs, getattr(input_dataset, "counters", ()), schedule)


def merged_window(dataset: tf.data.Dataset, size: int = 2, drop_remainder: bool = True) -> Any:
    """Joins every few batches of a dataset into one, along their first axis.

    `dataset.merged_window(...)` does the same.

    Args:
        dataset: A dataset of batches, which may be dense or ragged.
        size: How many batches to join.
        drop_remainder: Whether a last group of fewer elements is left out.

    Returns:
        A dataset of the larger batches.

    Example:
        >>> from tfdata_kit.monolith.datasets import merged_window
        >>> pairs = tf.data.Dataset.range(10).batch(2)
        >>> [batch.numpy().tolist() for batch in merged_window(pairs, size=2)]
        [[0, 1, 2, 3], [4, 5, 6, 7]]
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
