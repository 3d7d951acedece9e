"""Compresses blocks so that each can be read alone, and a run of them is an ordinary file.

    gzip:  member | member | ...
    zlib:  header | raw deflate, fully flushed | ... | final empty block | Adler-32 of it all
    none:  frames | frames | ...

TensorFlow reads on past the end of a gzip member but not of a zlib stream, hence the difference.
"""

import struct
import zlib
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from isal import igzip_lib, isal_zlib

from tfdata_kit.errors import DataError
from tfdata_kit.native import core
from tfdata_kit.native.library import Buffer

# About how many bytes of records are compressed, read and passed on together.
BLOCK_BYTES = 1 << 20
DEFAULT_LEVEL = 1
_LAST_ISAL_LEVEL = 3
_SAMPLE_BYTES = 1 << 15
_GZIP_HEADER = b"\x1f\x8b\x08" + bytes(6) + b"\xff"
_LAST_DEFLATE_BLOCK = b"\x03\x00"


class PackedBlock(NamedTuple):
    size: int
    raw_size: int
    records: int
    crc32: int
    adler32: int  # Of the raw bytes. Only zlib needs it.


class BlockCodec(NamedTuple):
    """Levels 1-3 are ISA-L's, which are about ten times as fast as zlib's 4-9.

    For ids and floats, level 1 searches for whole features instead, in half of ISA-L's time.
    """

    compression: str
    level: int = DEFAULT_LEVEL

    def pack(self, frames: Buffer, records: int) -> tuple[PackedBlock, Any]:
        return next(self.pack_all([(frames, records)]))

    def pack_all(self, blocks: Iterable[tuple[Any, int]]) -> Iterator[tuple[PackedBlock, Any]]:
        """Takes frames and their number. One trial holds until a block turns out unlike it."""
        ratio = None
        for frames, records in blocks:
            data = frames
            if self.compression != "none":
                data, ratio = self._deflate(memoryview(frames), ratio)
            crc32 = isal_zlib.crc32(data)
            adler32 = isal_zlib.adler32(frames) if self.compression == "zlib" else 0
            yield PackedBlock(len(data), len(frames), records, crc32, adler32), data

    def _deflate(self, frames: memoryview, ratio: float | None) -> tuple[Any, float | None]:
        if ratio := ratio or self._trial(frames):
            data = self._deflate_examples(frames)
            if 0.75 < len(data) / len(frames) / ratio < 1.1:
                return data, ratio
        return self._deflate_anything(frames), None

    def _trial(self, frames: memoryview) -> float | None:
        """How far the search for features shrinks a sample. None if it does not suit these."""
        if self.level != 1 or len(frames) <= 4 * _SAMPLE_BYTES:
            return None
        sample = frames[:_SAMPLE_BYTES]
        general = len(self._deflate_anything(sample))
        if general < 0.2 * len(sample):  # Where so much repeats, ISA-L is as fast.
            return None
        # Within long text or sparse vectors, only a general search finds what repeats.
        own = len(self._deflate_examples(sample))
        return own / len(sample) if own <= 1.1 * general else None

    def _deflate_examples(self, frames: memoryview) -> np.ndarray:
        head = tail = b""
        if self.compression == "gzip":
            head = _GZIP_HEADER
            tail = _LAST_DEFLATE_BLOCK + struct.pack("<II", isal_zlib.crc32(frames), len(frames))
        room = np.empty(2 * len(frames) + 512, np.uint8)
        body = room[: core.deflate_examples(frames, len(frames), room)]
        return np.concatenate([np.frombuffer(part, np.uint8) for part in (head, body, tail)])

    def _deflate_anything(self, frames: memoryview) -> bytes:
        engine: Any = isal_zlib if self.level <= _LAST_ISAL_LEVEL else zlib
        is_gzip = self.compression == "gzip"
        deflater = engine.compressobj(self.level, wbits=31 if is_gzip else -15)
        # At a stream's start, ISA-L's fast loop can choose matches by where the stream is in
        # memory. A first byte on its own keeps that loop from seeing the start.
        head = deflater.compress(frames[:1]) + deflater.flush(engine.Z_SYNC_FLUSH)
        body = deflater.compress(frames[1:])
        return b"".join(
            [head, body, deflater.flush(engine.Z_FINISH if is_gzip else engine.Z_FULL_FLUSH)]
        )

    def unpack(self, data: bytes, raw_size: int) -> bytes:
        if self.compression != "none":
            flag = igzip_lib.DECOMP_GZIP if self.compression == "gzip" else igzip_lib.DECOMP_DEFLATE
            try:
                data = igzip_lib.IgzipDecompressor(flag).decompress(data, raw_size + 1)
            except igzip_lib.IsalError as error:  # type: ignore[misc]
                raise DataError(f"a block does not inflate ({error})") from None
        if len(data) != raw_size:
            raise DataError(f"a block holds {len(data):,} bytes instead of {raw_size:,}")
        return data

    def header(self) -> bytes:
        return b"\x78\x01" if self.compression == "zlib" else b""

    def trailer(self, blocks: Iterable[PackedBlock]) -> bytes:
        blocks = list(blocks)
        if self.compression == "zlib":
            return _LAST_DEFLATE_BLOCK + _joined_adler32(blocks).to_bytes(4, "big")
        # An empty file is not valid gzip.
        return self.pack(b"", 0)[1] if self.compression == "gzip" and not blocks else b""


def _joined_adler32(blocks: Iterable[PackedBlock]) -> int:
    low, high = 1, 0
    for block in blocks:
        high = (high + (block.adler32 >> 16) + block.raw_size * (low - 1)) % 65521
        low = (low + (block.adler32 & 0xFFFF) - 1) % 65521
    return high << 16 | low
