"""Finds the files that patterns stand for, and any manifest that indexes them."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from tfdata_kit.catalog import naming
from tfdata_kit.catalog.indexed_files import (
    IndexedFiles,
    files_of_split,
    find_index,
    warn_of_absent_shards,
    warn_of_mixed_splits,
)
from tfdata_kit.catalog.manifest import has_manifest, read_manifest
from tfdata_kit.catalog.patterns import expand_patterns
from tfdata_kit.errors import unknown_name, warn_data

Keep = Callable[[list[str]], list[str]]


@dataclass(frozen=True)
class Found:
    paths: list[str]
    index: IndexedFiles | None = None
    patterns: Sequence[str] = ()


def find_files(patterns: Sequence[str], split: str | None, keep: Keep = list) -> Found | None:
    """The files that `patterns` stand for and `keep` keeps, or None if nothing matches."""
    if len(patterns) == 1 and has_manifest(patterns[0]):
        index = files_of_split(read_manifest(patterns[0]), split)
        kept = set(keep([file.path for file in index.files]))
        index = index._replace(files=[file for file in index.files if file.path in kept])
        return Found([file.path for file in index.files], index)
    loose = expand_patterns(patterns, split)
    if not loose:
        return None
    found = find_index(loose)
    if found and split is not None:
        if split not in found.splits:
            raise unknown_name("split", split, found.splits)
        loose = [p for p in loose if naming.split_of_shard(os.path.basename(p)) == split]
    elif found:
        warn_of_mixed_splits(found.splits)
    kept_paths = keep(loose)
    if not kept_paths:
        warn_data("exclude_fn keeps no file. Despite its name, True keeps one.")
    if found and kept_paths != [file.path for file in found.files]:
        found = find_index(kept_paths) or found._replace(files=[])
    if found:
        warn_of_absent_shards(found)
    return Found(kept_paths, found, patterns)
