"""Lets a graph call a Python function, by name, for each block of records."""

from __future__ import annotations

import atexit
import ctypes
import functools
import json
import os
import random
import traceback
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from tfdata_kit.errors import DataError, DataWarning, UsageError
from tfdata_kit.native import ops
from tfdata_kit.native.config import pack
from tfdata_kit.native.library import function_address
from tfdata_kit.native.ops import functions
from tfdata_kit.native.records import Records


class _Request(ctypes.Structure):
    _fields_ = (
        ("handler", ctypes.c_char_p),
        ("settings", ctypes.c_char_p),
        ("strings", ctypes.c_void_p),
        ("string_count", ctypes.c_int64),
        ("numbers", ctypes.c_void_p),
        ("number_count", ctypes.c_int64),
    )


class Request:
    """The arguments of one call. Valid only until the handler returns."""

    def __init__(self, raw: _Request) -> None:
        self._raw = raw
        self.settings: dict[str, Any] = _decode_settings(raw.settings)
        self.numbers = np.frombuffer(ctypes.string_at(raw.numbers, 8 * raw.number_count), np.int64)
        self.path_count: int = raw.string_count

    def path(self, index: int) -> str:
        if not 0 <= index < self.path_count:
            raise IndexError(index)
        data = np.empty(1, np.int64)
        size = functions.python_string(ctypes.addressof(self._raw), index, data)
        return os.fsdecode(ctypes.string_at(int(data[0]), size))


class Reply(NamedTuple):
    """If there is a `state`, its first number is a token from `new_token`."""

    records: Records
    state: Sequence[int] = ()
    bundle_size: int = 0  # If not 0, the output holds bundles of this many records.


Handler = Callable[[Request], Reply]
_handlers: dict[str, Handler] = {}


class PythonCallback:
    """A Python function that graphs can call. `name` is stored in graphs and checkpoints."""

    def __init__(self, name: str, handler: Handler) -> None:
        self._name = name
        _handlers[name] = handler

    def __call__(
        self, settings: dict[str, Any], paths: tf.Tensor, numbers: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Adds a call to the graph, and returns the tensors of its `Reply`."""
        return self._call(ops.wrappers.tdk_host_call, settings, paths, numbers)

    def with_state(
        self, settings: dict[str, Any], paths: tf.Tensor, numbers: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """For a function whose reply depends on more than its arguments. A stock checkpoint then
        refuses the dataset."""
        return self._call(ops.wrappers.tdk_host_call_with_state, settings, paths, numbers)

    def _call(self, op: Any, settings: dict[str, Any], *inputs: tf.Tensor) -> Any:
        records, state = op(*inputs, config=pack(handler=self._name, settings=json.dumps(settings)))
        records.set_shape([None])
        return records, state


_on_drop: dict[int, Callable[[], object]] = {}
_tokens = random.Random()  # Asking the system for each would let go of the GIL.
os.register_at_fork(after_in_child=_tokens.seed)


def new_token(on_drop: Callable[[], object]) -> int:
    """For a `Reply`. Once TensorFlow has let go of that, `release_dropped` calls `on_drop`."""
    token = _tokens.getrandbits(62) + 1
    _on_drop[token] = on_drop
    return token


def release_dropped() -> None:
    for token in iter(functions.python_dropped_token, 0):
        if on_drop := _on_drop.pop(token, None):
            on_drop()


_decode_settings = functools.lru_cache(maxsize=256)(json.loads)

_ERROR_CODES = (
    (FileNotFoundError, tf.errors.NOT_FOUND),
    (PermissionError, tf.errors.PERMISSION_DENIED),
    (UsageError, tf.errors.INVALID_ARGUMENT),
    ((DataError, DataWarning), tf.errors.DATA_LOSS),
    (ConnectionError, tf.errors.DEADLINE_EXCEEDED),
    (InterruptedError, tf.errors.CANCELLED),
    (OSError, tf.errors.UNKNOWN),
    (MemoryError, tf.errors.RESOURCE_EXHAUSTED),
)


@ctypes.CFUNCTYPE(None, ctypes.c_void_p)
def _serve(pointer: int) -> None:
    try:
        raw = _Request.from_address(pointer)
        records, state, bundle_size = _handlers[raw.handler.decode()](Request(raw))
        numbers = np.array(state, np.int64)
        spans = (*records.arguments(), len(records))
        functions.python_reply(pointer, *spans, bundle_size, numbers, len(numbers))
    except BaseException as error:  # ctypes would print it, and the op would return nothing.
        code = next((code for kind, code in _ERROR_CODES if isinstance(error, kind)), None)
        message = traceback.format_exc() if code is None else str(error)
        if isinstance(error, tf.errors.OpError):
            code, message = error.error_code, error.message
        text = message.encode(errors="backslashreplace") + b"\0"
        functions.python_fail(pointer, code or tf.errors.INTERNAL, text)


functions.python_open(function_address(_serve))
# Prefetching threads are still calling in when the interpreter starts to shut down.
atexit.register(functions.python_close)
