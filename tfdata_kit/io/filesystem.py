"""Reads and writes local paths and URIs alike."""

import contextlib
import os
import re
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import BinaryIO, TypeVar
from urllib.parse import unquote

from isal import isal_zlib

from tfdata_kit.io import requests, uris
from tfdata_kit.io.atomic import AtomicFile, atomic_directory
from tfdata_kit.io.globbing import glob as glob
from tfdata_kit.io.globbing import walk as walk
from tfdata_kit.io.object_store import ObjectStore, Upload
from tfdata_kit.io.stores import bucket_of, store_of
from tfdata_kit.io.stores import not_found as not_found
from tfdata_kit.io.uris import StorageOptions as StorageOptions

PathLike = str | os.PathLike[str]
Item = TypeVar("Item")
Result = TypeVar("Result")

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


def normalize(path: PathLike, storage_options: StorageOptions = None) -> str:
    """A path as text, with `file://` and `~` resolved. `uris` explains the form of a URI."""
    text = os.fsdecode(path)
    if text.startswith("file://"):
        return text[7:] if os.path.exists(text[7:]) else unquote(re.sub("^[^/]*", "", text[7:]))
    if is_remote(text):
        return uris.tagged(uris.normalized(text), storage_options)
    return text if os.path.exists(text) else os.path.expanduser(text)


def absolute(path: str, directory: str | None = None) -> str:
    """A path that still holds after a change of directory, or in another process."""
    return path if is_remote(path) else os.path.join(directory or os.getcwd(), path)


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
    """Of one state of the file, even if it is being replaced."""
    if isinstance(store := store_of(path), ObjectStore):
        return store.read_with_tag(path)[0]
    with open_input(path) as file:
        return b"".join(iter(lambda: file.read(_CACHED_READ), b""))


def read_range(path: str, offset: int, size: int) -> bytes:
    """Fewer bytes only at the end of the file."""
    if isinstance(store := store_of(path), ObjectStore):
        return store.read_range(path, offset, size)
    with open_input(path) as file:
        file.seek(offset)
        return read_exactly(file, size)


def each(ask: Callable[[Item], Result], items: Sequence[Item], near: str) -> Iterator[Result]:
    """`map`, for a function that makes one request. At once, if the path `near` is remote."""
    return requests.pool().map(ask, items) if is_remote(near) and items[1:] else map(ask, items)


def new_file(path: str, *, is_only_writer: bool = False) -> AtomicFile:
    """Its directory is made as needed."""
    if is_remote(path):
        return Upload(bucket_of(path), path)
    os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
    return AtomicFile(path, is_only_writer=is_only_writer)


def writing(
    path: str, *, is_only_writer: bool = False
) -> contextlib.AbstractContextManager[BinaryIO]:
    """A file that appears whole, unless the block fails."""
    return new_file(path, is_only_writer=is_only_writer).committing()


@contextlib.contextmanager
def writing_directory(path: str, last: str) -> Iterator[str]:
    """Gives a local directory, whose files take the place of those in `path`.

    A store cannot swap directories. There the file `last` is absent until all others are whole.
    """
    if not is_remote(path):
        with atomic_directory(path) as staging:
            yield staging
        return
    bucket = bucket_of(path)
    with tempfile.TemporaryDirectory() as staging:
        yield staging
        names, earlier = all_files(staging), bucket.files(path)
        bucket.remove(path, [last])
        for name in sorted(names, key=lambda name: name == last):
            with open(os.path.join(staging, name), "rb") as file:
                bucket.upload(os.path.join(path, name), file)
        bucket.remove(path, set(earlier) - set(names))


def all_files(directory: str) -> list[str]:
    """Their names from `directory` on, hidden ones too."""
    if is_remote(directory):
        return bucket_of(directory).files(directory)
    found = ((os.path.relpath(place, directory), names) for place, _, names in os.walk(directory))
    return [os.path.normpath(f"{place}/{name}") for place, names in found for name in names]


def remove(directory: str, names: Iterable[str]) -> None:
    """Those of the files that exist, and any folder below `directory` that this empties."""
    if is_remote(directory):
        return bucket_of(directory).remove(directory, names)
    for name in names:
        with contextlib.suppress(FileNotFoundError):
            os.remove(os.path.join(directory, name))
        with contextlib.suppress(OSError):
            while name := os.path.dirname(name):
                os.rmdir(os.path.join(directory, name))
    return None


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
