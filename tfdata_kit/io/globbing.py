"""Lists the files below a directory, or that match a pattern, in any store."""

import fnmatch
import os
import re
from collections.abc import Iterator

from tfdata_kit.io import uris
from tfdata_kit.io.object_store import ObjectStore
from tfdata_kit.io.stores import store_of

_WILDCARD = re.compile(r"[*?[]")


def _is_hidden(name: str) -> bool:
    return name.startswith(("_", "."))


def walk(directory: str) -> Iterator[str]:
    """Every file below `directory` in name order, except those hidden by a `_` or `.`."""
    store = store_of(directory)
    if isinstance(store, ObjectStore):  # One listing, instead of a request for each name.
        every = sorted(name.split("/") for name in store.files(directory))
        yield from (os.path.join(directory, *n) for n in every if not any(map(_is_hidden, n)))
        return
    for name in sorted(store.names(directory)):
        if not _is_hidden(name):
            path = os.path.join(directory, name)
            yield from walk(path) if store.is_directory(path) else [path]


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
    store, literal = store_of(directory), os.path.join(directory, part)
    wildcard = _WILDCARD.search(part)
    if store.exists(literal):
        yield literal
    elif wildcard and store.is_directory(directory):
        if part == "**":
            yield directory
        for name in store.names(directory):
            path = os.path.join(directory, name)
            if _is_hidden(name) and not _is_hidden(part):
                continue
            if part == "**":
                yield from _children(path, part) if store.is_directory(path) else ()
            elif fnmatch.fnmatchcase(name, part):
                yield path
