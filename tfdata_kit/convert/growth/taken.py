"""Recognises input that a dataset has taken before.

A file's fingerprint is of its records, in any order, so it holds under another name, encoding or
compression, and for a pipe. Its stamp is of its place and time, and saves reading it at all.
"""

import os
import stat
from collections.abc import Collection

import numpy as np

from tfdata_kit.catalog.manifest import Manifest
from tfdata_kit.convert.routing import mix
from tfdata_kit.io import filesystem, uris
from tfdata_kit.io.json_values import digest
from tfdata_kit.io.object_store import ObjectStore
from tfdata_kit.io.stores import store_of
from tfdata_kit.tables.paths import STDIN_ARGUMENT


class AlreadyTaken(Exception):
    """Its argument has the names of those inputs."""


def record_crcs(frames: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Each frame ends in one."""
    words = np.ndarray(max(len(frames) - 3, 0), "<u4", frames, strides=1)
    return words[np.cumsum(sizes) - 4]


def row_prints(crcs: np.ndarray, sizes: np.ndarray, hours: np.ndarray | int = 0) -> np.ndarray:
    """Their sum is a file's fingerprint. Datasets store that, so they must never change."""
    rows = mix(crcs.astype(np.uint64) | sizes.astype(np.uint64) << np.uint64(32))
    return mix(rows + np.asarray(hours, np.uint64))


def stamp(path: str) -> str | None:
    """None for a pipe, or where nothing tells a changed file."""
    if isinstance(store := store_of(path), ObjectStore):
        e_tag = store.e_tag(path)
        return e_tag and digest([uris.untagged(path), e_tag])
    if path == STDIN_ARGUMENT or filesystem.is_remote(path):
        return None
    found = os.stat(path)
    # Not the real path: a link's directories may give its rows other columns.
    facts = [
        os.path.abspath(path),
        found.st_ino,
        found.st_size,
        found.st_mtime_ns,
        found.st_ctime_ns,
    ]
    return digest(facts) if stat.S_ISREG(found.st_mode) else None


def taken_by(manifest: Manifest | None, splits: Collection[str]) -> set[str]:
    """Also by the splits that a rule deals rows among with these."""
    entries = manifest.splits if manifest else {}
    rules = [_rule(entries[name].recipe) for name in splits if name in entries]
    names = {
        *splits,
        *(n for n, e in entries.items() if any(_rule(e.recipe)) and _rule(e.recipe) in rules),
    }
    return {mark for name in names if name in entries for mark in entries[name].taken}


def _rule(recipe: dict | None) -> tuple[object, object]:
    return (recipe or {}).get("split"), (recipe or {}).get("split_at")
