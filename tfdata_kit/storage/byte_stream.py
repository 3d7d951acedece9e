"""The decompressed bytes of a record file, or of stdin."""

import io
import os
import select
import sys
import threading
from collections.abc import Iterator
from typing import Any

import pyarrow as pa
from isal import igzip_lib

from tfdata_kit.errors import DataError, UsageError
from tfdata_kit.native.framing import scan_tfrecords
from tfdata_kit.storage import filesystem, snappy
from tfdata_kit.storage.record_types import CompressionType

STDIN = ""
SUFFIXES = {
    ".gz": CompressionType.GZIP,
    ".zlib": CompressionType.ZLIB,
    ".zst": CompressionType.ZSTD,
    ".snappy": CompressionType.SNAPPY,
}

_HEAD_BYTES = 1 << 16
_STORED_BYTES = 1 << 18
_PIECE_BYTES = 1 << 20
# A reader that waits must come back now and then, or Ctrl-C and exit would wait with it.
_STDIN_WAIT_SECONDS = 0.2
_CODEC_ERRORS: tuple[Any, ...] = (DataError, igzip_lib.IsalError, pa.ArrowException, OSError)


def is_tfrecord(head: bytes) -> bool:
    scan = scan_tfrecords(head[:12], 1, check_crcs=True)
    return len(head) >= 12 and scan.stop.name != "BAD_LENGTH_CRC"


def detect_compression(path: str, head: bytes) -> CompressionType:
    """By content. A plain file can start like any codec, so the start must also decompress."""
    if is_tfrecord(head):
        return CompressionType.NO
    by_name = SUFFIXES.get(os.path.splitext(path)[1].lower())
    if head.startswith(b"\x28\xb5\x2f\xfd"):
        return CompressionType.ZSTD
    is_gzip = head.startswith(b"\x1f\x8b\x08")
    if is_gzip or (
        len(head) > 2 and head[0] & 0x8F == 8 and int.from_bytes(head[:2], "big") % 31 == 0
    ):
        codec = CompressionType.GZIP if is_gzip else CompressionType.ZLIB
        try:
            inflater = _inflater(codec)
            if inflater.decompress(head, 4096) or inflater.eof or by_name is codec:
                return codec
        except _CODEC_ERRORS:
            if by_name is codec:
                return codec
    if snappy.looks_like_snappy(head) or (by_name is CompressionType.SNAPPY and head):
        return CompressionType.SNAPPY
    return CompressionType.NO


def _inflater(codec: CompressionType) -> Any:
    flag = igzip_lib.DECOMP_GZIP if codec is CompressionType.GZIP else igzip_lib.DECOMP_ZLIB
    return igzip_lib.IgzipDecompressor(flag)


class FileStream:
    """Reads a file piece by piece.

    Args:
        compression: UNKNOW to detect it.
        allow_snappy: False if a file that looks like snappy is to be read as it is.
    """

    def __init__(self, path: str, compression: CompressionType, allow_snappy: bool) -> None:
        self.name = path
        self._file = filesystem.open_input(path)
        self._raw = filesystem.Peeked(filesystem.read_exactly(self._file, _HEAD_BYTES), self._file)
        self.detected = detect_compression(path, self._raw.head)
        self.compression = compression or self.detected
        if self.compression is CompressionType.SNAPPY and not allow_snappy:
            self.compression = CompressionType.NO
        self._pieces = self._decompress()

    def close(self) -> None:
        self._file.close()

    def read(self) -> bytes | None:
        """The next piece; None at the end."""
        try:
            return next(self._pieces, None)
        except _CODEC_ERRORS as error:
            if self.compression is CompressionType.NO or getattr(error, "errno", None):
                raise
            codec = self.compression.name.lower()
            raise DataError(
                f"the {codec} data is damaged or cut off "
                f"before byte {self._raw.count} of the file ({error})"
            ) from None

    def _decompress(self) -> Iterator[bytes]:
        # No reference to `self`, so that dropping the stream closes the file at once.
        raw = self._raw
        if self.compression is CompressionType.NO or not raw.head:
            return iter(lambda: raw.read(_PIECE_BYTES), b"")
        if self.compression is CompressionType.SNAPPY:
            return snappy.chunks(raw.read)
        if self.compression is CompressionType.ZSTD:
            stream = pa.CompressedInputStream(pa.PythonFile(raw, mode="r"), "zstd")
            return iter(lambda: stream.read(_PIECE_BYTES), b"")
        return _inflate(raw, self.compression)


def _inflate(raw: io.RawIOBase, codec: CompressionType) -> Iterator[bytes]:
    """Reads any number of gzip members or zlib streams, end to end."""
    data = b""
    while data := data or raw.read(_STORED_BYTES) or b"":
        inflater = _inflater(codec)
        while not inflater.eof:
            piece = inflater.decompress(data, _PIECE_BYTES)
            data = b""
            if piece:
                yield piece
            elif not inflater.eof and not (data := raw.read(_STORED_BYTES) or b""):
                raise DataError("it ends inside the stream")
        data = inflater.unused_data


class StdinStream:
    """Never decompressed. It can be read once; before that, a `peek` leaves what it read."""

    name = "<stdin>"
    compression = detected = CompressionType.NO
    _lock = threading.Lock()
    _peeked: list[bytes] = []
    _taken = False

    def __init__(self, peek: bool) -> None:
        self._peek = peek
        with self._lock:
            if StdinStream._taken:
                raise UsageError("stdin can be read only once. For several epochs, add .cache().")
            StdinStream._taken = not peek
            self._unread = list(self._peeked)

    def close(self) -> None:
        pass

    def read(self) -> bytes | None:
        """The next piece, which is empty if nothing came for a moment; None at the end."""
        if self._unread:
            return self._unread.pop(0)
        descriptor = sys.stdin.fileno()
        if not select.select([descriptor], [], [], _STDIN_WAIT_SECONDS)[0]:
            return b""
        piece = os.read(descriptor, _PIECE_BYTES)
        if self._peek:
            self._peeked.append(piece)
        return piece or None
