"""The server's side of a round: the shared weights, and the mean of the clients' updates."""

from typing import Any

import keras
import tensorflow as tf


class Server:
    """The model's own variables serve as each client's copy in turn.

    Trainable weights move by `optimizer`, to which the mean update is a negative gradient. The
    others, such as batch normalisation's statistics, always take the mean.
    """

    def __init__(self, model: keras.Model, optimizer: keras.Optimizer | None) -> None:
        self._model, self._optimizer = model, optimizer
        self._trainable = model.trainable_weights if optimizer else []
        others = model.non_trainable_weights if optimizer else model.weights
        self._weights = [
            *self._trainable,
            *(w for w in others if w.dtype not in ("string", "bool")),
        ]
        self._shared = [tf.Variable(tf.convert_to_tensor(w)) for w in self._weights]
        self._sums = [tf.Variable(tf.zeros(w.shape, _sum_type(w))) for w in self._weights]
        self._metrics = [(v, tf.Variable(tf.convert_to_tensor(v))) for v in model.metrics_variables]
        if optimizer and not optimizer.built:
            optimizer.build(self._trainable)
        number = [tf.TensorSpec([], tf.float64)]
        self.begin = tf.function(self._begin)
        self.collect = tf.function(self._collect, number)
        self.finish = tf.function(self._finish, number)

    def _begin(self) -> None:
        self._model.reset_metrics()
        for weight, shared, total in zip(self._weights, self._shared, self._sums, strict=True):
            shared.assign(weight)
            total.assign(tf.zeros_like(total))
        for metric, accepted in self._metrics:
            accepted.assign(metric)

    def _collect(self, share: tf.Tensor) -> tf.Tensor:
        """Takes the update if it is finite, says whether it was, and resets the model."""
        updates = [
            tf.cast(weight, total.dtype) - tf.cast(shared, total.dtype)
            for weight, shared, total in zip(self._weights, self._shared, self._sums, strict=True)
        ]
        is_finite = tf.reduce_all([tf.reduce_all(tf.math.is_finite(u)) for u in updates])
        if is_finite:
            for total, update in zip(self._sums, updates, strict=True):
                total.assign_add(tf.cast(share, total.dtype) * update)
            for metric, accepted in self._metrics:
                accepted.assign(metric)
        else:
            for metric, accepted in self._metrics:
                metric.assign(accepted)
        self.reset_model()
        return is_finite

    def reset_model(self) -> None:
        for weight, shared in zip(self._weights, self._shared, strict=True):
            weight.assign(shared)

    def _finish(self, shares: tf.Tensor) -> None:
        means = [total / tf.cast(shares, total.dtype) for total in self._sums]
        count = len(self._trainable)
        if self._optimizer:
            pairs = zip(means, self._trainable, strict=False)
            self._optimizer.apply([tf.cast(-mean, w.dtype) for mean, w in pairs], self._trainable)
        for weight, mean in zip(self._weights[count:], means[count:], strict=True):
            step = mean if tf.as_dtype(weight.dtype).is_floating else tf.round(mean)
            weight.assign_add(tf.cast(step, weight.dtype))


def _sum_type(weight: Any) -> tf.DType:
    return tf.float32 if weight.dtype in ("float32", "float16", "bfloat16") else tf.float64
