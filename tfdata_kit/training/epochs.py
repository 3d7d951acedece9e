"""The input of `fit`: an iterator that we own, fed to Keras an epoch at a time."""

from collections.abc import Mapping
from typing import Any

import tensorflow as tf

from tfdata_kit.errors import UsageError, check_int
from tfdata_kit.pipeline.runtime.private_tf import WrappedDataset, graph_function, restart_iterator

_ENDLESS = 2**62


class _Feed(WrappedDataset):
    def cardinality(self) -> tf.Tensor:
        """Keras would take an unknown length from the first epoch, and cut later ones to it."""
        return tf.constant(_ENDLESS, tf.int64)


class Epochs:
    """Keras makes iterators as it likes, so it gets a dataset that pulls from ours on demand.

    Attributes:
        length: The steps of an epoch, if that is known. The data may still end sooner.
        step: The batches that this epoch has taken.
    """

    def __init__(self, dataset: tf.data.Dataset, steps_per_epoch: int | None) -> None:
        if steps_per_epoch is not None:
            check_int("steps_per_epoch", steps_per_epoch, 1)
        self._spans_epochs, self._cardinality = bool(steps_per_epoch), int(dataset.cardinality())
        self.length = steps_per_epoch or (self._cardinality if self._cardinality >= 0 else None)
        self.iterator = iter(dataset)
        with tf.device("CPU"):
            self.variables = [tf.Variable(0, dtype=tf.int64) for _ in range(2)]
            self._has_begun = tf.Variable(False)
        self.step, self._earlier = self.variables

    def begin(self) -> None:
        self._has_begun.assign(True)

    def feed(self, class_weight: Mapping[int, float] | None, needs_sample: bool) -> tf.data.Dataset:
        """Each pass gives the batches that the current epoch has left, and never reads ahead.

        Args:
            needs_sample: Under a strategy, Keras takes a batch for its shapes and throws it away.
                So until `begin`, a pass is one made-up batch.
        """
        sample = (
            tf.nest.map_structure(_made_up, self.iterator.element_spec) if needs_sample else None
        )
        has_begun = self._has_begun
        iterator, step, length = self.iterator, self.step, self.length or _ENDLESS
        may_end_unseen = self._spans_epochs and self._cardinality == tf.data.UNKNOWN_CARDINALITY

        def first_of_next_pass() -> tf.experimental.Optional:
            restart_iterator(iterator)
            return iterator.get_next_as_optional()

        @graph_function
        def pull(_: tf.Tensor) -> tf.experimental.Optional:
            batch = iterator.get_next_as_optional()
            if may_end_unseen:  # The last epoch may have taken exactly the last batch.
                batch = tf.cond(batch.has_value() | (step > 0), lambda: batch, first_of_next_pass)
            step.assign_add(tf.cast(batch.has_value(), tf.int64))
            return batch

        turns = tf.data.Dataset.range(_ENDLESS).take_while(
            graph_function(lambda _: has_begun & (step < length))
        )
        batches = turns.map(pull).take_while(graph_function(lambda batch: batch.has_value()))
        batches = batches.map(graph_function(lambda batch: batch.get_value()))
        if sample is not None:
            # Only one: TensorFlow can crash if Keras drops an iterator that is still prefetching.
            once = tf.data.Dataset.range(1).filter(graph_function(lambda _: ~has_begun))
            batches = once.map(graph_function(lambda _: sample)).concatenate(batches)
        if class_weight:  # Keras would prefetch after applying them.
            batches = batches.map(graph_function(lambda *batch: _weighted(batch, class_weight)))
        options = tf.data.Options()
        options.autotune.enabled = False
        options.experimental_optimization.apply_default_optimizations = False
        options.experimental_optimization.inject_prefetch = False
        return _Feed(batches.with_options(options))

    def advance(self) -> None:
        """Goes on to the next epoch."""
        steps = int(self.step)
        in_this_pass = int(self._earlier) + steps
        goes_on = self._spans_epochs and steps == self.length and in_this_pass != self._cardinality
        self.step.assign(0)
        self._earlier.assign(in_this_pass if goes_on else 0)
        if not goes_on:
            restart_iterator(self.iterator)


def _made_up(spec: Any) -> Any:
    zeros = tf.zeros(
        [size or 64 for size in spec.shape[:1]] + [size or 1 for size in spec.shape[1:]], spec.dtype
    )
    return tf.RaggedTensor.from_tensor(zeros) if isinstance(spec, tf.RaggedTensorSpec) else zeros


def _weighted(batch: tuple[Any, ...], class_weight: Mapping[int, float]) -> tuple[Any, ...]:
    if len(batch) != 2 or not isinstance(batch[1], tf.Tensor):
        raise UsageError("class_weight needs batches of (x, y), with one label and no weights.")
    x, y = batch
    if y.shape.rank > 1 and y.shape[-1] != 1:
        classes = tf.argmax(y, -1)
    else:
        classes = tf.cast(
            tf.round(tf.cast(y[..., 0] if y.shape.rank > 1 else y, tf.float64)), tf.int64
        )
    weights = tf.ones_like(classes, tf.float32)
    for label, weight in class_weight.items():
        weights = tf.where(classes == int(label), float(weight), weights)
    return x, y, weights
