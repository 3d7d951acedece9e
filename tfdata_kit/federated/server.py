"""The server's side of a round: the shared weights, and the mean of the clients' updates."""

import functools
from collections.abc import Callable
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfdata_kit.training import backends

Arrays = list[np.ndarray]


class Variables:
    """Reads and writes many as NumPy arrays; on TensorFlow in one call, which is much quicker."""

    def __init__(self, variables: list[Any]) -> None:
        self._variables = variables
        self._read = self._values
        self._write = self._assign
        if backends.IS_TENSORFLOW:
            specs = [tf.TensorSpec(variable.shape, variable.dtype) for variable in variables]
            self._read = tf.function(self._values, autograph=False).get_concrete_function()
            self._write = tf.function(self._assign, autograph=False).get_concrete_function(specs)

    def _values(self) -> list[Any]:
        return [keras.ops.convert_to_tensor(variable) for variable in self._variables]

    def _assign(self, values: list[Any]) -> None:
        for variable, value in zip(self._variables, values, strict=True):
            variable.assign(value)

    def read(self) -> Arrays:
        return [np.array(keras.ops.convert_to_numpy(value)) for value in self._read()]

    def write(self, arrays: Arrays) -> None:
        self.writer(arrays)()

    def writer(self, arrays: Arrays) -> Callable[[], None]:
        """For values that are written many times."""
        if backends.IS_TENSORFLOW:
            return functools.partial(self._write, list(map(tf.constant, arrays)))
        return functools.partial(self._write, arrays)


class Server:
    """The model's own variables serve as each client's copy in turn.

    Trainable weights move by `optimizer`, to which the mean update is a negative gradient. The
    others, such as batch normalisation's statistics, always take the mean.
    """

    def __init__(self, model: keras.Model, optimizer: keras.Optimizer | None) -> None:
        self._model, self._optimizer = model, optimizer
        self._trainable = model.trainable_weights if optimizer else []
        others = model.non_trainable_weights if optimizer else model.weights
        weights = [*self._trainable, *(w for w in others if w.dtype not in ("string", "bool"))]
        self._state, self._count = Variables([*weights, *model.metrics_variables]), len(weights)
        self._weights, self._metrics = Variables(weights), Variables(model.metrics_variables)
        self._others = Variables(weights[len(self._trainable) :])
        if optimizer and not optimizer.built:
            optimizer.build(self._trainable)

    def begin(self) -> None:
        self._model.reset_metrics()
        self._accepted = self._state.read()
        self._shared = [_widened(weight) for weight in self._accepted[: self._count]]
        self.reset_model = self._weights.writer(self._accepted[: self._count])
        self._sums = [np.zeros_like(weight) for weight in self._shared]

    def collect(self, share: float) -> bool:
        """Takes the update if it is finite, says whether it was, and resets the model."""
        state = self._state.read()
        with np.errstate(all="ignore"):
            updates = [_widened(w) - shared for w, shared in zip(state, self._shared, strict=False)]
        if is_finite := all(np.isfinite(update).all() for update in updates):
            for total, update in zip(self._sums, updates, strict=True):
                total += total.dtype.type(share) * update
            self._accepted[self._count :] = state[self._count :]  # The metrics.
        else:
            self._metrics.write(self._accepted[self._count :])
        self.reset_model()
        return is_finite

    def finish(self, shares: float) -> None:
        means = [total / total.dtype.type(shares) for total in self._sums]
        count = len(self._trainable)
        if self._optimizer:
            pairs = zip(means, self._trainable, strict=False)
            gradients = [keras.ops.convert_to_tensor(-mean, w.dtype) for mean, w in pairs]
            self._optimizer.apply(gradients, self._trainable)
        others = zip(self._accepted[count : self._count], means[count:], strict=True)
        self._others.write([_moved(weight, mean) for weight, mean in others])


def _widened(weight: np.ndarray) -> np.ndarray:
    is_narrow = weight.dtype.name in ("float32", "float16", "bfloat16")
    return weight.astype(np.float32 if is_narrow else np.float64, copy=False)


def _moved(weight: np.ndarray, step: np.ndarray) -> np.ndarray:
    whole = np.rint(step) if weight.dtype.kind in "iu" else step
    return np.asarray(weight + whole.astype(weight.dtype))
