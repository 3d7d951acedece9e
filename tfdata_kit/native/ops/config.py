"""Packs settings for `cc/common/config.h`, which reads them back in the same order."""

import struct
from typing import Any


def pack(*values: Any) -> bytes:
    """A tuple is its members in a row; a list is preceded by its length."""
    return b"".join(map(_pack_one, values))


def _pack_one(value: Any) -> bytes:
    if isinstance(value, int):
        return struct.pack("<q" if value < 0 else "<Q", value)
    if isinstance(value, float):
        return struct.pack("<d", value)
    if isinstance(value, str):
        value = value.encode()
    if isinstance(value, bytes):
        return pack(len(value)) + value
    return pack(*value) if isinstance(value, tuple) else pack(len(value), *value)
