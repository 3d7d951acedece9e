"""Recognises files as the shards of a converted dataset."""

import functools
import os
from collections.abc import Sequence
from typing import NamedTuple

from tfdata_kit.catalog import naming
from tfdata_kit.catalog.description import Description
from tfdata_kit.catalog.manifest import Block, Manifest, Shard, parse_manifest
from tfdata_kit.catalog.manifest.part_index import contents_of
from tfdata_kit.catalog.selection import SplitNames
from tfdata_kit.catalog.snapshot import Snapshot, dataset_root
from tfdata_kit.catalog.statistics import merge_features
from tfdata_kit.errors import DataError, counted, listing, warn_data
from tfdata_kit.io import filesystem
from tfdata_kit.spelling import both_ways, for_python

# Damaged blocks come in runs. Only its content tells for certain that a manifest is the same.
_parsed = functools.lru_cache(maxsize=1)(parse_manifest)


class IndexedFile(NamedTuple):
    path: str
    compression: str
    shard: Shard


class IndexedFiles(NamedTuple):
    files: list[IndexedFile]
    description: Description
    splits: list[str]


def files_of_split(manifest: Manifest, split: SplitNames) -> IndexedFiles:
    names = manifest.choose_splits(split)
    files = [
        IndexedFile(manifest.path_of(shard.name), manifest.splits[name].compression, shard)
        for name in names
        for shard in manifest.splits[name].shards
    ]
    description = Description.of_manifest(manifest, names[0])
    return IndexedFiles(files, description.joining(names) if names[1:] else description, names)


def listed_shards(
    paths: Sequence[str], snapshot: Snapshot | None = None
) -> list[tuple[Manifest, str, IndexedFile]]:
    """Each path's manifest, split and entry; nothing unless all are shards of datasets."""
    listed, snapshot = [], snapshot or Snapshot()
    for path in paths:
        if not (place := snapshot.place(path)):
            return []
        manifest, split = snapshot.manifest(place[0]), naming.split_of_shard(place[1]) or ""
        if not (shard := snapshot.shard(*place)):
            raise DataError(
                f"{path} is not in its dataset's manifest. Check with `tfdata-kit verify`."
            )
        file = IndexedFile(path, manifest.splits[split].compression, shard)
        listed.append((manifest, split, file))
    return listed


def check_still_listed(path: str, block: Block) -> None:
    """Tells a shard that was replaced on purpose from a damaged one."""
    path = naming.unstaged(path)
    if (root := dataset_root(os.path.dirname(path))) is None:
        return
    manifest = _parsed(filesystem.read_all(os.path.join(root, naming.MANIFEST)), root)
    name = path[len(root) :].lstrip("/")
    split, partition = naming.split_of_shard(name) or "", naming.partition_of(name)
    parts = manifest.splits[split].parts if split in manifest.splits else ()
    every = contents_of(root, split, [part for part in parts if part.partition == partition])
    if any(s.name == name and block in s.blocks for own in every for s in own.shards):
        return
    if manifest.history and not any(name in entry.files for entry in manifest.history.dropped):
        raise DataError(
            f"{path} was dropped after its dataset was opened, and has now been cleaned up. Load "
            "the dataset again. To keep such files for longer, pass --keep-days."
        )
    if not manifest.history:
        raise DataError(
            f"{root} has been converted again since it was opened, which replaced {path}. Load the "
            "dataset again."
        )


def find_index(paths: Sequence[str], snapshot: Snapshot | None = None) -> IndexedFiles | None:
    """The index of `paths`, if all are shards of converted datasets."""
    if not (listed := listed_shards(paths, snapshot)):
        return None
    datasets = list({id(manifest): manifest for manifest, _, _ in listed}.values())
    statistics: dict = {}
    for dataset in datasets:
        _check_same_schema(datasets[0], dataset)
        for name, entry in dataset.splits.items():
            statistics[name] = merge_features(statistics.get(name, {}), entry.statistics)
    splits = list(dict.fromkeys(split for _, split, _ in listed))
    split, marks = None if splits[1:] else splits[0], tuple(datasets[0].inputs.na)
    description = Description(datasets[0].schema, statistics, split, marks=marks)
    return IndexedFiles([file for _, _, file in listed], description, splits)


def _check_same_schema(first: Manifest, other: Manifest) -> None:
    for name in first.schema | other.schema:
        if first.schema.get(name) != other.schema.get(name):
            one, two = (
                m.schema[name].describe() if name in m.schema else "absent" for m in (first, other)
            )
            two = "made of other columns or cells" if two == one else two
            raise DataError(
                f"{name!r} is {one} in {first.directory}, but {two} in "
                f"{other.directory}. Convert one with {for_python(both_ways('schema'))} naming the "
                "other, or read each by itself and join them with merge_flow."
            )


def warn_of_absent_shards(index: IndexedFiles) -> None:
    """A pattern cannot match a shard that was deleted, but the others' names count it."""
    paths = {file.path for file in index.files}
    others = naming.whole_sets(paths) - paths
    if absent := sorted(path for path in others if not filesystem.exists(path)):
        warn_data(
            f"{counted(len(absent), 'shard')} cannot be found, and will not be read: "
            f"{listing(absent, 3)}. Check with `tfdata-kit verify`."
        )


def warn_of_mixed_splits(splits: Sequence[str]) -> None:
    if len(splits) > 1:
        warn_data(f"These files mix the splits {listing(splits)}. Choose one with split=.")
