"""Where a path's bytes are: on a disk, or in the store that its URI names.

A bucket goes to obstore if it is written, or if keys or options are given for it. Other URIs go to
Arrow, which also knows `hdfs://`, profiles and public buckets. A scheme that Arrow does not know
goes to `tf.io.gfile`, which is the only case in which `io` loads TensorFlow.
"""

import errno
import functools
import importlib.util
import io
import os
import re
from typing import Any, Protocol

from tfdata_kit.errors import UsageError
from tfdata_kit.io import object_store, uris
from tfdata_kit.io.object_store import ObjectStore
from tfdata_kit.io.store_settings import settings_of

_buckets: dict[tuple[int, str, str], ObjectStore] = {}


# Not Arrow's own interface: its local files cannot be pipes or have names that are not UTF-8, and
# a handler for `tf.io.gfile` would need three times these methods. fsspec is slow to import.
class Store(Protocol):
    """Methods take whole paths, as `filesystem.normalize` gives them."""

    def open(self, path: str) -> Any: ...
    def size(self, path: str) -> int: ...
    def is_directory(self, path: str) -> bool: ...
    def exists(self, path: str) -> bool: ...
    def names(self, path: str) -> list[str]: ...


def store_of(path: str) -> Store:
    if not (parts := uris.split(uris.with_secrets(path))):
        return _Local()
    root = uris.untagged(parts[0])
    has_keys = object_store.is_s3(root) and "AWS_ACCESS_KEY_ID" in os.environ
    if uris.options_of(path) or (has_keys and _is_bucket(root) and _has_obstore()):
        return bucket_of(path)
    return _remote(root)


def bucket_of(path: str) -> ObjectStore:
    root = uris.untagged((uris.split(path) or (path,))[0])
    if not _is_bucket(root):
        raise UsageError(
            f"{uris.untagged(path)} can only be read, and takes no storage_options=. Use a local "
            "or mounted path, or a plain s3://, gs:// or az:// URI, with no keys or options in it."
        )
    settings = settings_of(object_store.is_s3(root), uris.options_of(path))
    key = (os.getpid(), root, repr(settings))
    if key not in _buckets:
        _buckets[key] = ObjectStore(root, settings)
    return _buckets[key]


def _is_bucket(root: str) -> bool:
    return root.partition("://")[0] in object_store.SCHEMES and not re.search("[?@]", root)


@functools.cache
def _has_obstore() -> bool:
    return bool(importlib.util.find_spec("obstore"))


@functools.cache
def _remote(root: str) -> Store:
    try:
        return _Arrow(root)
    except (ValueError, NotImplementedError) as error:
        shown = uris.normalized(root)
        if "?" in root or shown != root:  # TensorFlow would take these for a part of the name.
            reason = re.sub(r"\S*://\S*", "", str(error))
            raise UsageError(f"Arrow cannot open {shown}, with its options: {reason}") from None
        return _GFile(root)


def not_found(path: str, what: str = "No such file or directory") -> FileNotFoundError:
    return FileNotFoundError(errno.ENOENT, what, path)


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
        if (info := self._info(path)).type == self._module.FileType.NotFound:
            raise not_found(path)
        return info.size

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
