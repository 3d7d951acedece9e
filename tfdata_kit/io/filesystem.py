"""Reads local paths and URIs alike.

A URI goes to Arrow (`s3://`, `gs://`, `hdfs://`, ...). A scheme that Arrow does not know goes to
`tf.io.gfile`, which is the only case in which this module loads TensorFlow.
"""

import errno
import fnmatch
import functools
import importlib.util
import io
import os
import re
from collections.abc import Iterator
from typing import Any, BinaryIO
from urllib.parse import unquote

from tfdata_kit.errors import UsageError
from tfdata_kit.io import atomic, uris

PathLike = str | os.PathLike[str]
sync_directory, writing = atomic.sync_directory, atomic.explaining_full_disk

# Sizes come from files, and `read` allocates before it finds out how much there is.
_LARGEST_READ = 16 << 20
_WILDCARD = re.compile(r"[*?[]")


class _Local:
    def open(self, path: str) -> Any:
        return open(path, "rb", buffering=0)

    def size(self, path: str) -> int:
        return os.path.getsize(path)

    def is_directory(self, path: str) -> bool:
        return os.path.isdir(path or ".")

    def exists(self, path: str) -> bool:
        return os.path.exists(path)

    def names(self, path: str) -> list[str]:
        return os.listdir(path or ".")


class _Arrow:
    def __init__(self, root: str) -> None:
        self._module = importlib.import_module("pyarrow.fs")
        store, mark, options = root.partition("?")
        self._filesystem, self._base = self._module.FileSystem.from_uri(f"{store}/{mark}{options}")

    def _inner(self, path: str) -> str:
        return self._base.partition("?")[0].rstrip("/") + (uris.split(path) or ("", ""))[1]

    def _info(self, path: str) -> Any:
        return self._filesystem.get_file_info(self._inner(path).rstrip("/") or "/")

    def open(self, path: str) -> Any:
        return self._filesystem.open_input_file(self._inner(path))

    def size(self, path: str) -> int:
        if not self.exists(path):
            raise not_found(path)
        return self._info(path).size

    def is_directory(self, path: str) -> bool:
        return self._info(path).type == self._module.FileType.Directory

    def exists(self, path: str) -> bool:
        return self._info(path).type != self._module.FileType.NotFound

    def names(self, path: str) -> list[str]:
        selector = self._module.FileSelector(self._inner(path))
        return [info.base_name for info in self._filesystem.get_file_info(selector)]


class _GFileReader(io.RawIOBase):
    def __init__(self, file: Any) -> None:
        self._file = file

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._file.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def seek(self, offset: int, whence: int = 0) -> int:
        self._file.seek(offset, whence)
        return self._file.tell()


class _GFile:
    def __init__(self, root: str) -> None:
        scheme = root.partition("://")[0]
        refusal = UsageError(
            f"Neither Arrow nor TensorFlow opens {scheme}:// here. Fetch the files first."
        )
        if not importlib.util.find_spec("tensorflow"):
            raise refusal
        self._gfile = importlib.import_module("tensorflow").io.gfile
        if scheme not in self._gfile.get_registered_schemes():
            raise refusal

    def open(self, path: str) -> Any:
        self.size(path)
        return _GFileReader(self._gfile.GFile(path, "rb"))

    def size(self, path: str) -> int:
        if not self.exists(path):
            raise not_found(path)
        return self._gfile.stat(path).length

    def is_directory(self, path: str) -> bool:
        return self._gfile.isdir(path)

    def exists(self, path: str) -> bool:
        return self._gfile.exists(path)

    def names(self, path: str) -> list[str]:
        return [name.rstrip("/") for name in self._gfile.listdir(path)]


@functools.cache
def _remote(root: str) -> _Arrow | _GFile:
    try:
        return _Arrow(root)
    except (ValueError, NotImplementedError) as error:
        shown = uris.normalized(root)
        if "?" in root or shown != root:  # TensorFlow would take these for a part of the name.
            reason = re.sub(r"\S*://\S*", "", str(error))
            raise UsageError(f"Arrow cannot open {shown}, with its options: {reason}") from None
        return _GFile(root)


def _system(path: str) -> _Local | _Arrow | _GFile:
    parts = uris.split(uris.with_secrets(path))
    return _remote(parts[0]) if parts else _Local()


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


def not_found(path: str, what: str = "No such file or directory") -> FileNotFoundError:
    return FileNotFoundError(errno.ENOENT, what, path)


def open_input(path: str) -> BinaryIO:
    return _system(path).open(path)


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


def size(path: str) -> int:
    return _system(path).size(path)


def exists(path: str) -> bool:
    return _system(path).exists(path)


def is_directory(path: str) -> bool:
    return _system(path).is_directory(path)


def is_hidden(name: str) -> bool:
    return name.startswith(("_", "."))


def walk(directory: str) -> Iterator[str]:
    """Every file below `directory` in name order, except those hidden by a `_` or `.`."""
    for name in sorted(_system(directory).names(directory)):
        if not is_hidden(name):
            path = os.path.join(directory, name)
            yield from walk(path) if is_directory(path) else [path]


def glob(pattern: str) -> list[str]:
    """The files and directories that match, in name order.

    A part that exists as it is written, such as `data [old]`, is not a pattern. Wildcards do not
    match hidden names, and `**` matches any depth of directories.
    """
    parts = uris.split(pattern)
    root, rest = (parts[0] + "/", parts[1]) if parts else ("/" * pattern.startswith("/"), pattern)
    paths = [root]
    for part in filter(None, rest.split("/")):
        paths = [child for path in paths for child in _children(path, part)]
    return sorted(set(paths))


def _children(directory: str, part: str) -> Iterator[str]:
    literal = os.path.join(directory, part)
    wildcard = _WILDCARD.search(part)
    if exists(literal):
        yield literal
    elif wildcard and is_directory(directory):
        if part == "**":
            yield directory
        for name in _system(directory).names(directory):
            path = os.path.join(directory, name)
            if is_hidden(name) and not is_hidden(part):
                continue
            if part == "**":
                yield from _children(path, part) if is_directory(path) else ()
            elif fnmatch.fnmatchcase(name, part):
                yield path
