"""Packs an op's settings for `cc/common/config.h`, which finds them by name and checks types."""

import struct
from collections.abc import Mapping
from typing import Any, NamedTuple

Config = Mapping[str, Any]
_NAMED = b"\0named\0\xff"


class Exact(NamedTuple):
    """A float, or a whole number of 64 bits, that is to be compared without rounding."""

    value: float


def pack(**fields: Any) -> bytes:
    """A field is an int, a float, a string, an `Exact`, a `Config`, or a list of one of those."""
    packed = [(name.encode(), *_typed(value)) for name, value in fields.items()]
    return _NAMED + b"".join(_sized(piece) for field in packed for piece in field)


def _typed(value: Any) -> tuple[bytes, bytes]:
    if isinstance(value, int):
        return b"int", struct.pack("<q" if value < 0 else "<Q", value)
    if isinstance(value, float):
        return b"float", struct.pack("<d", value)
    if isinstance(value, str | bytes):
        return b"string", _sized(value.encode() if isinstance(value, str) else value)
    if isinstance(value, Exact):
        high = float(value.value)
        rest = value.value - int(high) if isinstance(value.value, int) else 0
        return b"exact", struct.pack("<dd", high, rest)
    if isinstance(value, Mapping):
        return b"group", _sized(pack(**value))
    items = list(map(_typed, value))
    kinds = b"|".join(sorted({kind for kind, _ in items}))
    return b"[" + kinds, struct.pack("<q", len(items)) + b"".join(data for _, data in items)


def _sized(data: bytes) -> bytes:
    return struct.pack("<q", len(data)) + data
