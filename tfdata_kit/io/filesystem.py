"""Reads local paths and URIs alike."""

import os
import re
from typing import BinaryIO
from urllib.parse import unquote

from isal import isal_zlib

from tfdata_kit.io import uris
from tfdata_kit.io.globbing import glob as glob
from tfdata_kit.io.globbing import walk as walk
from tfdata_kit.io.stores import not_found as not_found
from tfdata_kit.io.stores import store_of

PathLike = str | os.PathLike[str]

# Sizes come from files, and `read` allocates before it finds out how much there is.
_LARGEST_READ = 16 << 20
_CACHED_READ = 1 << 20


def is_remote(path: str) -> bool:
    return bool(uris.split(path))


def is_replayable(path: str) -> bool:
    """False for pipes, which can be read only once."""
    return is_remote(path) or os.path.isfile(path)


def is_pipe(path: str) -> bool:
    return not is_replayable(path) and os.path.exists(path) and not os.path.isdir(path)


def normalize(path: PathLike) -> str:
    """A path as text, with `file://` and `~` resolved. `uris` explains the form of a URI."""
    text = os.fsdecode(path)
    if text.startswith("file://"):
        return text[7:] if os.path.exists(text[7:]) else unquote(re.sub("^[^/]*", "", text[7:]))
    if is_remote(text):
        return uris.normalized(text)
    return text if os.path.exists(text) else os.path.expanduser(text)


def absolute(path: str, directory: str | None = None) -> str:
    """A path that still holds after a change of directory, or in another process."""
    if is_remote(path):
        return uris.with_secrets(path)
    return os.path.join(directory or os.getcwd(), path)


def open_input(path: str) -> BinaryIO:
    return store_of(path).open(path)


def read_exactly(file: BinaryIO, size: int) -> bytes:
    """Reads `size` bytes, or fewer only at the end of the file."""
    parts = []
    while size > 0 and (part := file.read(min(size, _LARGEST_READ))):
        parts.append(part)
        size -= len(part)
    return b"".join(parts)


def read_all(path: str) -> bytes:
    with open_input(path) as file:
        return read_exactly(file, size(path))


def checksum(path: str) -> tuple[int, int]:
    with open_input(path) as file:
        return crc32_of(file, size(path))


def crc32_of(file: BinaryIO, most: int) -> tuple[int, int]:
    """Of the next bytes, with how many there were."""
    crc = count = 0
    while count < most and (part := file.read(min(most - count, _CACHED_READ))):
        crc, count = isal_zlib.crc32(part, crc), count + len(part)
    return crc, count


def size(path: str) -> int:
    return store_of(path).size(path)


def exists(path: str) -> bool:
    return store_of(path).exists(path)


def is_directory(path: str) -> bool:
    return store_of(path).is_directory(path)
