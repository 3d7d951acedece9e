"""Recognises files as the shards of a converted dataset."""

import functools
import os
from collections.abc import Sequence
from typing import NamedTuple

from tfdata_kit.catalog import naming
from tfdata_kit.catalog.description import Description
from tfdata_kit.catalog.manifest import Block, Manifest, Shard, parse_manifest, read_manifest
from tfdata_kit.catalog.patterns import dataset_root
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


def files_of_split(manifest: Manifest, name: str | None) -> IndexedFiles:
    name = manifest.choose_split(name)
    split = manifest.splits[name]
    files = [IndexedFile(manifest.path_of(s.name), split.compression, s) for s in split.shards]
    return IndexedFiles(files, Description.of_manifest(manifest, name), [name])


def listed_shards(paths: Sequence[str]) -> list[tuple[Manifest, str, IndexedFile]]:
    """Each path's manifest, split and entry; nothing unless all are shards of datasets."""
    root_of = functools.cache(dataset_root)

    @functools.cache
    def dataset(root: str) -> tuple[Manifest, dict[str, Shard]]:
        manifest = read_manifest(root)
        return manifest, {s.name: s for entry in manifest.splits.values() for s in entry.shards}

    listed = []
    for path in paths:
        split = naming.split_of_shard(os.path.basename(path))
        root = root_of(os.path.dirname(path)) if split else None
        if split is None or root is None:
            return []
        manifest, shards = dataset(root)
        name = path[len(root) :].lstrip("/")
        if name not in shards:
            raise DataError(
                f"{path} is not in its dataset's manifest. Check with `tfdata-kit verify`."
            )
        file = IndexedFile(path, manifest.splits[split].compression, shards[name])
        listed.append((manifest, split, file))
    return listed


def check_still_listed(path: str, block: Block) -> None:
    """Tells a shard that was replaced on purpose from a damaged one."""
    path = naming.unstaged(path)
    if (root := dataset_root(os.path.dirname(path))) is None:
        return
    manifest = _parsed(filesystem.read_all(os.path.join(root, naming.MANIFEST)), root)
    shards = (shard for split in manifest.splits.values() for shard in split.shards)
    if not any(path.endswith(shard.name) and block in shard.blocks for shard in shards):
        raise DataError(
            f"{root} has been converted again since it was opened, which replaced {path}. Load the "
            "dataset again."
        )


def find_index(paths: Sequence[str]) -> IndexedFiles | None:
    """The index of `paths`, if all are shards of converted datasets."""
    if not (listed := listed_shards(paths)):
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
