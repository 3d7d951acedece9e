"""Puts this package's own words first in TensorFlow's errors."""

import contextlib
import re
from collections.abc import Iterator

import tensorflow as tf

# TensorFlow names the failed op after its message, and each function and dataset step before.
_OWN_MESSAGE = re.compile(
    r"^(?:\{\{function_node \S+\}\} |Error in user-defined function .*? iterator: \S+: )*"
    r"(.+)\n\s*\[\[\{\{node (?:\S*/)?Tdk",
    re.MULTILINE,
)


@contextlib.contextmanager
def own_message_first() -> Iterator[None]:
    try:
        yield
    except tf.errors.OpError as error:
        match = _OWN_MESSAGE.search(error.message)
        if not match or isinstance(error, tf.errors.InternalError):  # Which has a traceback.
            raise
        raise type(error)(None, None, match[1]).with_traceback(error.__traceback__) from None
