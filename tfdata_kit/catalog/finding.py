"""Finds the files that patterns stand for, and any manifest that indexes them."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from tfdata_kit.catalog import naming
from tfdata_kit.catalog.indexed_files import (
    IndexedFiles,
    files_of_split,
    find_index,
    warn_of_absent_shards,
    warn_of_mixed_splits,
)
from tfdata_kit.catalog.manifest import Manifest, has_manifest
from tfdata_kit.catalog.patterns import expand_patterns
from tfdata_kit.catalog.selection import WHOLE, Selection, SplitNames
from tfdata_kit.catalog.snapshot import Snapshot
from tfdata_kit.errors import UsageError, unknown_name, warn_data
from tfdata_kit.io import filesystem

Keep = Callable[[list[str]], list[str]]


@dataclass(frozen=True)
class Found:
    """Attributes:
    version: Of the datasets, as `version=` takes it.
    manifest: Of just what was selected, if the one pattern is a dataset's directory.
    """

    paths: list[str]
    index: IndexedFiles | None = None
    patterns: Sequence[str] = ()
    version: int | Mapping[str, int] | None = None
    manifest: Manifest | None = None


def check_selectable(patterns: Sequence[str], selection: Selection) -> None:
    for pattern in patterns if selection.is_window else ():
        if not has_manifest(pattern) and filesystem.glob(pattern):
            raise UsageError(
                f"start= and end= need the directory of a converted dataset, unlike {pattern}. For "
                "other files in folders by date, use PBDataset.gen_patterns."
            )


def one_split(split: SplitNames) -> str | None:
    if not isinstance(split, str | None):
        raise UsageError("Several splits can be read only from the directory of one dataset.")
    return split


def find_files(
    patterns: Sequence[str], split: SplitNames, keep: Keep = list, selection: Selection = WHOLE
) -> Found | None:
    """The files that `patterns` stand for and `keep` keeps, or None if nothing matches."""
    snapshot = Snapshot(selection, split)
    if len(patterns) == 1 and has_manifest(patterns[0]):
        index = files_of_split(manifest := snapshot.manifest(patterns[0]), split)
        kept = set(keep([file.path for file in index.files]))
        description = replace(index.description, is_window=selection.is_window)
        index = IndexedFiles([f for f in index.files if f.path in kept], description, index.splits)
        return Found([file.path for file in index.files], index, (), manifest.version, manifest)
    split = one_split(split)
    check_selectable(patterns, selection)
    loose = expand_patterns(patterns, split, snapshot)
    if not loose:
        return None
    found = find_index(loose, snapshot)
    if not found and selection.version is not None:
        raise UsageError("version= is for converted datasets, and these files have no manifest.")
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
        found = find_index(kept_paths, snapshot) or found._replace(files=[])
    if found:
        warn_of_absent_shards(found)
    return Found(kept_paths, found, patterns, snapshot.version)
