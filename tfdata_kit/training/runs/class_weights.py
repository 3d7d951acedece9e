"""`class_weight=`. Keras's own would read ahead after applying them."""

from collections.abc import Callable, Mapping
from typing import Any

import tensorflow as tf

from tfdata_kit.errors import UsageError


def weighing(spec: Any, class_weight: Mapping[int, float] | None) -> Callable[[Any], Any]:
    """A function that adds its weights to a batch, in eager mode or in a graph."""
    if not class_weight:
        return lambda batch: batch
    if not (isinstance(spec, tuple) and len(spec) == 2 and isinstance(spec[1], tf.TensorSpec)):
        raise UsageError("class_weight needs batches of (x, y), with one label and no weights.")

    def weights_of(y: tf.Tensor) -> tf.Tensor:
        if y.shape.rank > 1 and y.shape[-1] != 1:
            classes = tf.argmax(y, -1)
        else:
            labels = y[..., 0] if y.shape.rank > 1 else y
            classes = tf.cast(tf.round(tf.cast(labels, tf.float64)), tf.int64)
        weights = tf.ones_like(classes, tf.float32)
        for label, weight in class_weight.items():
            weights = tf.where(classes == int(label), float(weight), weights)
        return weights

    traced = tf.function(weights_of, autograph=False).get_concrete_function(spec[1])
    return lambda batch: (*batch, traced(batch[1]))
