"""Hadoop's snappy container. Its lengths are unsigned 32-bit and big-endian.

file  = block*
block = uncompressed size, then chunks until they have yielded that much
chunk = compressed size, then raw snappy
"""

from collections.abc import Callable, Iterator

import pyarrow as pa

from tfdata_kit.errors import DataError

BLOCK_BYTES = 256 << 10
_LARGEST_CHUNK = 1 << 29
# Snappy's densest element turns 3 bytes into 64.
_MOST_EXPANSION = 22


def compress(data: bytes) -> bytes:
    parts = []
    for start in range(0, len(data), BLOCK_BYTES):
        raw = data[start : start + BLOCK_BYTES]
        chunk = pa.compress(raw, "snappy", asbytes=True)
        parts += [len(raw).to_bytes(4, "big"), len(chunk).to_bytes(4, "big"), chunk]
    return b"".join(parts)


def chunks(read: Callable[[int], bytes]) -> Iterator[bytes]:
    """Decompresses what `read` gives, which is fewer bytes than asked only at the end."""

    def exactly(size: int) -> bytes:
        if len(data := read(size)) < size:
            raise DataError("it ends inside a block")
        return data

    while word := read(4):
        left = int.from_bytes(word + exactly(4 - len(word)), "big")
        while left:
            size = int.from_bytes(exactly(4), "big")
            if size > _LARGEST_CHUNK:
                raise DataError(f"a chunk claims {size:,} bytes")
            chunk = exactly(size)
            raw_size = _stated_size(chunk)
            if raw_size is None or raw_size > min(left, _MOST_EXPANSION * size):
                raise DataError("a chunk does not fit its block")
            left -= raw_size
            yield pa.decompress(chunk, raw_size, "snappy", asbytes=True)


def looks_like_snappy(head: bytes) -> bool:
    """The container has no magic number, but its first three sizes must agree."""
    block, chunk = (int.from_bytes(head[i : i + 4], "big") for i in (0, 4))
    raw = _stated_size(head[8:13])
    if (
        not raw
        or not raw <= block <= _LARGEST_CHUNK
        or not raw / _MOST_EXPANSION <= chunk <= 32 + raw * 7 / 6
    ):
        return head == bytes(4)
    try:
        return 8 + chunk > len(head) or bool(pa.decompress(head[8 : 8 + chunk], raw, "snappy"))
    except (OSError, pa.ArrowException):
        return False


def _stated_size(chunk: bytes) -> int | None:
    size = 0
    for index, byte in enumerate(chunk[:5]):
        size |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            return size
    return None
