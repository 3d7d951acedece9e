"""Recognises the compression around a file, and undoes it, to the true end of the data."""

import bz2
import io
import lzma
import os
import re
import sys
import zipfile
import zlib
from collections.abc import Callable, Iterator
from typing import Any

import pyarrow as pa
from isal import igzip_lib

from tfdata_kit.errors import DataError, counted, listing
from tfdata_kit.io import snappy

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

SUFFIXES = {".gz": "gzip", ".zlib": "zlib", ".zst": "zstd", ".snappy": "snappy"}
PIECE_BYTES = 1 << 20
ERRORS: tuple[Any, ...] = (
    DataError,
    EOFError,
    OSError,
    RuntimeError,  # An encrypted zip.
    igzip_lib.IsalError,
    lzma.LZMAError,
    pa.ArrowException,
    zipfile.BadZipFile,
    zlib.error,
    zstd.ZstdError,
)
_MAGIC = {
    "bzip2": rb"BZh[1-9](1AY&SY|\x17rE8P\x90)",
    "xz": rb"\xfd7zXZ\0",
    "zstd": rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18",  # Or a frame to skip, as pzstd writes.
    "lz4": rb"\x04\x22\x4d\x18",
    "zip": rb"PK(\x03\x04|\x05\x06)",
}
# `zstd --long=31` needs the largest window, of which only as much is touched as the data fills.
_ANY_WINDOW = {zstd.DecompressionParameter.window_log_max: 31}
_DECOMPRESSORS: dict[str, Callable[[], Any]] = {
    "gzip": lambda: igzip_lib.IgzipDecompressor(igzip_lib.DECOMP_GZIP),
    "zlib": lambda: igzip_lib.IgzipDecompressor(igzip_lib.DECOMP_ZLIB),
    "bzip2": bz2.BZ2Decompressor,
    "xz": lzma.LZMADecompressor,
    "zstd": lambda: zstd.ZstdDecompressor(options=_ANY_WINDOW),  # type: ignore[arg-type]
}


def detect(name: str, head: bytes, *, is_text: bool) -> str | None:
    """The codec of a file that starts with `head`, and holds text or else records."""
    for codec, magic in _MAGIC.items():
        if re.match(magic, head):
            return codec
    by_name = SUFFIXES.get(os.path.splitext(name)[1].lower())
    # A record's length can start like gzip or zlib, and so can text such as "x^2".
    if head.startswith(b"\x1f\x8b") and (is_text or _inflates("gzip", head, by_name)):
        return "gzip"
    is_zlib = len(head) > 2 and head[0] & 0x8F == 8 and int.from_bytes(head[:2], "big") % 31 == 0
    may_be_plain = is_text and head[:2] not in (b"x\x01", b"x\x9c", b"x\xda")
    may_be_plain &= b"\0" not in head and not name.lower().endswith((".zlib", ".zz", ".deflate"))
    if is_zlib and not may_be_plain and _inflates("zlib", head, by_name):
        return "zlib"
    if snappy.looks_like_snappy(head) or (by_name == "snappy" and head and not is_text):
        return "snappy"
    return None


def _inflates(codec: str, head: bytes, by_name: str | None) -> bool:
    """Where the name agrees, the data is taken for damaged rather than for plain."""
    inflater = _DECOMPRESSORS[codec]()
    try:
        return by_name == codec or bool(inflater.decompress(head, 4096) or inflater.eof)
    except ERRORS:
        return False


def decompressed(codec: str, head: bytes, stored: Iterator[bytes]) -> Iterator[bytes]:
    """`stored` starts with `head`. An empty piece in it means a pause, and is passed on."""
    if codec == "snappy":
        return snappy.chunks(head, io.BufferedReader(_Joined(stored)))
    if codec == "lz4":
        file = pa.PythonFile(io.BufferedReader(_Joined(stored)), mode="r")
        return pieces_of(pa.CompressedInputStream(file, codec))
    return _streams(_DECOMPRESSORS[codec], stored)


def pieces_of(file: Any, size: int = PIECE_BYTES) -> Iterator[bytes]:
    return iter(lambda: file.read(size), b"")


def _streams(new_decompressor: Callable[[], Any], stored: Iterator[bytes]) -> Iterator[bytes]:
    """Any number of streams, end to end, and the zeros with which xz, tar and dd pad them.

    Python's own file classes take whatever follows a sound stream for junk, and drop it.
    """
    decompressor, is_between = new_decompressor(), False
    for data in stored:
        if not data:
            yield data
        while data := data.lstrip(b"\0") if is_between else data:
            decompressor = new_decompressor() if is_between else decompressor
            while not decompressor.eof and (piece := decompressor.decompress(data, PIECE_BYTES)):
                data = b""
                yield piece
            is_between = decompressor.eof
            data = decompressor.unused_data if is_between else b""
    if not is_between:
        raise DataError("it ends inside the stream")


class _Joined(io.RawIOBase):
    """Pieces as a file, whose reads wait through any pause."""

    def __init__(self, pieces: Iterator[bytes]) -> None:
        self._pieces, self._left = filter(None, pieces), memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        left = self._left or memoryview(next(self._pieces, b""))
        size = min(len(buffer), len(left))
        buffer[:size], self._left = left[:size], left[size:]
        return size


def only_member(name: str, archive: zipfile.ZipFile) -> str:
    names = [
        member
        for member in archive.namelist()
        if not member.endswith("/")
        and not member.startswith("__MACOSX/")
        and not os.path.basename(member).startswith(".")
    ]
    if len(names) == 1:
        return names[0]
    if "[Content_Types].xml" in names or "mimetype" in names:
        raise DataError(f"{name} is a spreadsheet workbook. Save the sheet as CSV.")
    raise DataError(
        f"{name} holds {counted(len(names), 'file')} ({listing(names, 5)}), and only an archive of "
        "one file can be read. Unzip it and name the files."
    )
