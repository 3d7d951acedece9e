"""A cache's file: rows of one size, then a JSON trailer. `docs/formats.md` describes it."""

import contextlib
import glob
import json
import logging
import os
import struct
from collections.abc import Callable, Generator
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from isal import isal_zlib

from tfdata_kit.errors import warn_data
from tfdata_kit.io import filesystem
from tfdata_kit.io.atomic import AtomicFile
from tfdata_kit.io.locking import locked

FORMAT_VERSION = 1
_END = struct.Struct("<QQI")  # The sizes of the rows and of the trailer, and the CRC-32 of both.
_log = logging.getLogger("tfdata_kit")

Trailer = dict[str, Any]
Pieces = Generator[np.ndarray, None, None]
# Gives the rows, as arrays, and what makes the trailer after the last of them.
Build = Callable[[], tuple[Pieces, Callable[[], Trailer]]]


class CacheKey(NamedTuple):
    """Digests of where the input is, of what is there, and of what is done with it."""

    origin: str
    content: str
    recipe: str

    @property
    def file_name(self) -> str:
        return f"{'-'.join(self)}.v{FORMAT_VERSION}.rows"


class CacheFile(NamedTuple):
    """An open file stays whole, whatever other processes do with its name."""

    file: BinaryIO
    rows_size: int
    trailer: Trailer


def open_cache(directory: str, key: CacheKey, build: Build) -> CacheFile:
    """Of several processes that find none, one builds it while the others wait."""
    path = os.path.join(directory, key.file_name)
    if found := _open_whole(path, key):
        return found
    lock = os.path.join(directory, f".{key.origin}.lock")
    with locked(lock, lambda: _log.warning("Waiting for another process to write %s.", path)):
        if found := _open_whole(path, key):
            return found
        if os.path.exists(path):
            warn_data(f"The cache {path} is damaged, so it is written again.")
        _remove_stale(directory, key)
        _write(path, key, build)
        if found := _open_whole(path, key):
            return found
    raise OSError(f"{path} does not read back as it was written. Give cache= another disk.")


def _open_whole(path: str, key: CacheKey) -> CacheFile | None:
    with contextlib.ExitStack() as stack, contextlib.suppress(FileNotFoundError):
        file = stack.enter_context(open(path, "rb"))
        if (size := os.fstat(file.fileno()).st_size - _END.size) < 0:
            return None
        rows_size, trailer_size, crc = _END.unpack(os.pread(file.fileno(), _END.size, size))
        if rows_size + trailer_size == size and filesystem.crc32_of(file, size) == (crc, size):
            text = os.pread(file.fileno(), trailer_size, rows_size)
            if trailer := _valid_trailer(text, key, rows_size):
                stack.pop_all()
                return CacheFile(file, rows_size, trailer)
    return None


def _valid_trailer(text: bytes, key: CacheKey, rows_size: int) -> Trailer | None:
    """The checksum is not enough: a file of 20 zeros passes it."""
    with contextlib.suppress(ValueError, LookupError, TypeError, RecursionError):
        trailer = json.loads(text)
        rows, texts, stats = trailer["rows"], trailer["warnings"], trailer["stats"]
        if (
            trailer["key"] == list(key)
            and (type(rows), type(texts), type(stats)) == (int, list, list)
            and 0 <= 4 * rows <= rows_size
            and all(isinstance(own, str) for own in texts)
            and all(isinstance(own, dict) for own in stats)
        ):
            return trailer
    return None


def _remove_stale(directory: str, key: CacheKey) -> None:
    """Those of input that has since changed, and what killed writers have left."""
    for pattern in (f"{key.origin}-*.rows", f".{key.origin}-*.partial"):
        for name in glob.glob(pattern, root_dir=directory):
            if not name.startswith(f"{key.origin}-{key.content}-"):
                with contextlib.suppress(FileNotFoundError):
                    os.remove(os.path.join(directory, name))


def _write(path: str, key: CacheKey, build: Build) -> None:
    pieces, finish = build()
    with contextlib.closing(pieces), AtomicFile(path, is_only_writer=True).committing() as file:
        crc = 0
        for piece in pieces:
            file.write(piece.data)
            crc = isal_zlib.crc32(piece.data, crc)
        rows_size = file.tell()
        trailer = json.dumps({"format_version": FORMAT_VERSION, "key": key} | finish()).encode()
        file.write(trailer + _END.pack(rows_size, len(trailer), isal_zlib.crc32(trailer, crc)))
