"""Makes arrays of the strings in which tensors are stored, in stock ops."""

from typing import Any

import numpy as np
import tensorflow as tf

from tfdata_kit.catalog.schema import Tensor

_READ_AS = {"uint32": "int32", "uint64": "int64"}  # decode_raw has no kernel for these.


def decoded_tensors(strings: tf.Tensor, tensor: Tensor) -> tf.Tensor:
    values = tf.io.decode_raw(strings, _READ_AS.get(tensor.dtype, tensor.dtype))
    values = tf.reshape(values, [tf.shape(strings)[0], *tensor.shape])
    return tf.bitcast(values, tensor.dtype) if tensor.dtype in _READ_AS else values


def filled_tensor(tensor: Tensor, number: Any) -> bytes | None:
    """As it would be stored. None if its integers cannot hold the number."""
    with np.errstate(invalid="ignore", over="ignore"):
        value = np.array(number).astype(tensor.dtype)
    return value.tobytes() * tensor.size if value.dtype.kind == "f" or value == number else None
