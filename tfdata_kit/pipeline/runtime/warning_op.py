"""Issues warnings from inside a graph."""

from collections.abc import Mapping
from typing import Any

import tensorflow as tf

from tfdata_kit.errors import warn_data
from tfdata_kit.native.ops.python_callback import PythonCallback, Reply, Request
from tfdata_kit.native.records import Records


def _warn_where(request: Request) -> Reply:
    for text, is_due in zip(request.settings["texts"], request.numbers, strict=True):
        if is_due:
            warn_data(text)
    return Reply(Records.join([]))


_WARN_WHERE = PythonCallback("warn_where", _warn_where)


def with_warnings(values: Any, conditions: Mapping[str, tf.Tensor]) -> Any:
    """The same dense or ragged values. Making them issues each text whose scalar is true."""
    if not conditions:
        return values
    return with_warnings_where(values, list(conditions), tf.stack(list(conditions.values())))


def with_warnings_where(values: Any, texts: list[str], due: tf.Tensor) -> Any:
    """Likewise, for a vector that says of each text whether it is due."""
    nothing, settings = tf.zeros([0], tf.string), {"texts": texts}
    reply = tf.cond(
        tf.reduce_any(due),
        lambda: _WARN_WHERE(settings, nothing, tf.cast(due, tf.int64))[0],
        lambda: nothing,
    )

    def same(flat: tf.Tensor) -> tf.Tensor:
        # An op runs only if its output is used. The reply is empty.
        result = tf.reshape(flat, tf.shape(flat) + tf.size(reply))
        result.set_shape(flat.shape)
        return result

    return tf.ragged.map_flat_values(same, values)
