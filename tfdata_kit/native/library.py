"""Loads a native library, and binds its functions by the types that they are declared with."""

import ctypes
import functools
import inspect
import os
import typing
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, NamedTuple, TypeVar

import numpy as np

Buffer = bytes | bytearray | memoryview | np.ndarray
Function = TypeVar("Function", bound=Callable[..., int])
_OUT_OF_MEMORY = -(2**63)


def available_cores() -> int:
    affinity = getattr(os, "sched_getaffinity", None)
    return len(affinity(0)) if affinity else os.cpu_count() or 1


def library_path(name: str) -> str:
    path = Path(__file__).with_name(f"libtdk_{name}.so")
    if not path.exists():
        raise ImportError(
            f"{path} has not been built. In the project's folder, run `make` or `pip install .`"
        )
    return str(path)


def address(buffer: Buffer | None) -> int:
    """Where `buffer` starts in memory. The caller keeps it alive."""
    if buffer is None:
        return 0
    array = buffer if isinstance(buffer, np.ndarray) else np.frombuffer(buffer, np.uint8)
    return array.ctypes.data


def function_address(function: Any) -> int:
    return ctypes.c_void_p.from_buffer(function).value or 0


class Pointer(NamedTuple):
    """For ctypes. Unlike NumPy's `ndpointer`, it takes any buffer, and None for null."""

    dtype: Any = None  # None for any.

    def from_param(self, buffer: Buffer | None) -> ctypes.c_void_p:
        if buffer is not None:
            array = buffer if isinstance(buffer, np.ndarray) else np.frombuffer(buffer, np.uint8)
            if not array.flags.c_contiguous or (self.dtype and array.dtype != self.dtype):
                raise TypeError(f"this takes contiguous {np.dtype(self.dtype)}, not {array.dtype}")
            return ctypes.c_void_p(array.ctypes.data)
        return ctypes.c_void_p()


Bytes = Annotated[Buffer | None, Pointer(np.uint8)]
Bools = Annotated[np.ndarray | None, Pointer(np.bool_)]
Uint16s = Annotated[np.ndarray, Pointer(np.uint16)]
Int32s = Annotated[np.ndarray | None, Pointer(np.int32)]
Int64s = Annotated[np.ndarray | None, Pointer(np.int64)]  # Also addresses, and structs of those.
Uint64s = Annotated[np.ndarray, Pointer(np.uint64)]
AnyArray = Annotated[np.ndarray, Pointer()]
Handle = Annotated[int, ctypes.c_void_p]
_SCALARS = {int: ctypes.c_int64, float: ctypes.c_double}


def argument_types(declared: Callable[..., int]) -> list[Any]:
    hints = typing.get_type_hints(declared, include_extras=True)
    kinds = (hints[name] for name in inspect.signature(declared).parameters)
    return [_SCALARS.get(kind) or kind.__metadata__[0] for kind in kinds]


def exported_by(library: str) -> Callable[[Function], Function]:
    """Makes a declaration `f` call the library's `tdk_f`, without the GIL."""

    def bind(declared: Function) -> Any:
        name = f"tdk_{declared.__name__}"

        @functools.cache
        def function() -> Any:
            found = ctypes.CDLL(library_path(library))[name]
            found.argtypes, found.restype = argument_types(declared), ctypes.c_int64
            return found

        @functools.wraps(declared)
        def call(*arguments: Any) -> int:
            if (result := function()(*arguments)) == _OUT_OF_MEMORY:
                raise MemoryError(f"{name} ran out of memory.")
            return result

        return call

    return bind
