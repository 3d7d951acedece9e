"""Loads the core library and calls into it. Calls release the GIL."""

import ctypes
import functools
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

Buffer = bytes | bytearray | memoryview | np.ndarray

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


@functools.cache
def _function(name: str) -> Any:
    function = ctypes.CDLL(library_path("core"))[f"tdk_{name}"]
    function.restype = ctypes.c_int64
    return function


def address(buffer: Buffer | None) -> int:
    """Where `buffer` starts in memory. The caller keeps it alive."""
    if buffer is None:
        return 0
    array = buffer if isinstance(buffer, np.ndarray) else np.frombuffer(buffer, np.uint8)
    return array.ctypes.data


def as_words(arguments: Iterable[int | Buffer | None]) -> list[ctypes.c_int64]:
    return [ctypes.c_int64(a if isinstance(a, int) else address(a)) for a in arguments]


def checked(name: str, result: int) -> int:
    if result == _OUT_OF_MEMORY:
        raise MemoryError(f"tdk_{name} ran out of memory.")
    return result


def call(name: str, *arguments: int | Buffer | None) -> int:
    """Calls `tdk_<name>`. Every core function takes and returns 64-bit integers or pointers."""
    return checked(name, _function(name)(*as_words(arguments)))
