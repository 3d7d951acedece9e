"""The input of `fit`: an iterator that we own, fed to Keras an epoch at a time."""

import tensorflow as tf

from tfdata_kit.records.private_tf import graph_function


class Epochs:
    """Keras makes iterators as it likes, so it gets a dataset that pulls from ours on demand.

    Attributes:
        length: The steps of an epoch, if that is known. The data may still end sooner.
        step: The batches that this epoch has taken.
    """

    def __init__(self, dataset: tf.data.Dataset, steps_per_epoch: int | None) -> None:
        self._dataset, self._spans_epochs = dataset, bool(steps_per_epoch)
        self._cardinality = int(dataset.cardinality())
        self.length = steps_per_epoch or (self._cardinality if self._cardinality >= 0 else None)
        self.iterator = iter(dataset)
        with tf.device("CPU"):
            self.step, self._earlier = (
                tf.Variable(0, dtype=tf.int64),
                tf.Variable(0, dtype=tf.int64),
            )
        self.variables = [self.step, self._earlier]

    def rest(self) -> tf.data.Dataset:
        """The batches that this epoch has left."""
        iterator = self.iterator

        @graph_function
        def pull(_: tf.Tensor) -> tf.experimental.Optional:
            batch = iterator.get_next_as_optional()
            self.step.assign_add(tf.cast(batch.has_value(), tf.int64))
            return batch

        pulls = tf.data.Dataset.range(self.step, self.length or 2**62).map(pull)
        batches = pulls.take_while(graph_function(lambda batch: batch.has_value()))
        options = tf.data.Options()
        options.autotune.enabled = False
        options.experimental_optimization.apply_default_optimizations = False
        options.experimental_optimization.inject_prefetch = False
        return batches.map(graph_function(lambda batch: batch.get_value())).with_options(options)

    def advance(self) -> None:
        """Goes on to the next epoch."""
        steps = int(self.step)
        in_this_pass = int(self._earlier) + steps
        goes_on = self._spans_epochs and steps == self.length and in_this_pass != self._cardinality
        self.step.assign(0)
        self._earlier.assign(in_this_pass if goes_on else 0)
        if not goes_on:
            self.iterator = iter(self._dataset)
