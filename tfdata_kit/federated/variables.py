"""A model's variables as NumPy arrays."""

import functools
from collections.abc import Callable
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfdata_kit.federated.aggregators import Arrays
from tfdata_kit.training import backends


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
