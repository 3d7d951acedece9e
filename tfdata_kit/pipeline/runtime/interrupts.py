"""Lets a signal end a wait for a stream. Python cannot run its handlers inside `next()`."""

import contextlib
import functools
import time
from collections.abc import Callable, Iterator
from typing import Any

import tensorflow as tf

from tfdata_kit.native.ops.functions import python_interrupts
from tfdata_kit.native.ops.python_callback import PythonCallback, Reply, Request
from tfdata_kit.native.records import Records
from tfdata_kit.pipeline.runtime.private_tf import graph_function

# Waiting streams send an empty block more often than this. After a longer gap, Python has run.
_SAME_WAIT_SECONDS = 0.5
_last_look = (0, 0.0)
# Besides Ctrl-C, a wait ends once any of these is true.
other_reasons: list[Callable[[], bool]] = []


def _look(request: Request) -> Reply:
    global _last_look
    (before, then), _last_look = _last_look, (python_interrupts(), time.monotonic())
    is_ctrl_c = _last_look[0] != before and _last_look[1] - then < _SAME_WAIT_SECONDS
    if is_ctrl_c or any(reason() for reason in other_reasons):
        raise InterruptedError("Interrupted while waiting for records.")
    return Reply(Records.join([]))


_LOOK = PythonCallback("look_for_interrupt", _look)


def interruptible(blocks: tf.data.Dataset) -> tf.data.Dataset:
    """The error takes the place of an empty block, so no record is lost to it."""

    @graph_function
    def look(block: tf.Tensor) -> tf.Tensor:
        size = tf.size(block, tf.int64)
        return tf.cond(size > 0, lambda: block, lambda: _LOOK({}, block, size[None])[0])

    return blocks.map(look)


@contextlib.contextmanager
def keyboard_interrupts() -> Iterator[None]:
    """Before Python 3.12, pybind11 hides a `KeyboardInterrupt` that meets TensorFlow's error."""
    try:
        yield
    except RuntimeError as error:
        if "REPLACED BY KeyboardInterrupt" in str(error):
            raise KeyboardInterrupt from None
        raise


@functools.cache
def _with_interrupts(iterator_type: Any) -> type:
    class StreamIterator(iterator_type):
        def __next__(self) -> Any:
            with keyboard_interrupts():
                return super().__next__()

    return StreamIterator


def stream_iterator(iterator: Any) -> Any:
    """The same iterator, whose `next` raises `KeyboardInterrupt` on Ctrl-C."""
    if tf.executing_eagerly():
        iterator.__class__ = _with_interrupts(iterator.__class__)
    return iterator
