"""The two snappy containers. Their lengths are unsigned 32-bit and big-endian.

Hadoop's     = block*
TensorFlow's = chunk*
block        = uncompressed size, then chunks until they have yielded that much
chunk        = compressed size, then raw snappy
"""

from collections.abc import Iterator
from typing import BinaryIO

import pyarrow as pa

from tfdata_kit.errors import DataError
from tfdata_kit.io import filesystem

BLOCK_BYTES = 256 << 10
_LARGEST_CHUNK = 1 << 29
# The first word of a file of frames can pass for the size of a larger one.
_LARGEST_BARE_CHUNK = 1 << 24
# Snappy's densest element turns 3 bytes into 64.
_MOST_EXPANSION = 22


def compress(data: bytes) -> bytes:
    parts = []
    for start in range(0, len(data), BLOCK_BYTES):
        raw = data[start : start + BLOCK_BYTES]
        chunk = pa.compress(raw, "snappy", asbytes=True)
        parts += [len(raw).to_bytes(4, "big"), len(chunk).to_bytes(4, "big"), chunk]
    return b"".join(parts)


def chunks(head: bytes, source: BinaryIO) -> Iterator[bytes]:
    """Decompresses `source`, which starts with `head`."""
    has_blocks = _has_blocks(head) or not _starts_with_chunk(head, _LARGEST_CHUNK)

    def exactly(size: int) -> bytes:
        if len(data := filesystem.read_exactly(source, size)) < size:
            raise DataError("it ends inside a block")
        return data

    def chunk(size: int, most: int) -> bytes:
        if size > _LARGEST_CHUNK:
            raise DataError(f"a chunk claims {size:,} bytes")
        data = exactly(size)
        raw_size = _stated_size(data)
        if raw_size is None or raw_size > min(most, _MOST_EXPANSION * size):
            raise DataError("a chunk does not fit its block")
        return pa.decompress(data, raw_size, "snappy", asbytes=True)

    while word := source.read(4):
        size = int.from_bytes(word + exactly(4 - len(word)), "big")
        if not has_blocks:
            yield chunk(size, _LARGEST_CHUNK)
        while has_blocks and size:
            piece = chunk(int.from_bytes(exactly(4), "big"), size)
            size -= len(piece)
            yield piece


def looks_like_snappy(head: bytes) -> bool:
    """Neither container has a magic number, but its first sizes must agree."""
    return _has_blocks(head) or _starts_with_chunk(head, _LARGEST_BARE_CHUNK)


def _has_blocks(head: bytes) -> bool:
    block = int.from_bytes(head[:4], "big")
    return head == bytes(4) or (block <= _LARGEST_CHUNK and _starts_with_chunk(head[4:], block))


def _starts_with_chunk(head: bytes, most: int) -> bool:
    size, raw = int.from_bytes(head[:4], "big"), _stated_size(head[4:9])
    if not raw or raw > most or not raw / _MOST_EXPANSION <= size <= 32 + raw * 7 / 6:
        return False
    try:
        return 4 + size > len(head) or bool(pa.decompress(head[4 : 4 + size], raw, "snappy"))
    except (OSError, pa.ArrowException):
        return False


def _stated_size(chunk: bytes) -> int | None:
    size = 0
    for index, byte in enumerate(chunk[:5]):
        size |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            return size
    return None
