"""Recognises files as the shards of a converted dataset."""

import functools
import os
from collections.abc import Sequence
from typing import NamedTuple

from tfdata_kit.errors import DataError
from tfdata_kit.storage import naming
from tfdata_kit.storage.description import Description
from tfdata_kit.storage.manifest import Manifest, Shard, read_manifest
from tfdata_kit.storage.patterns import dataset_root
from tfdata_kit.storage.statistics import merge_features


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


def find_index(paths: Sequence[str]) -> IndexedFiles | None:
    """The index of `paths`, if all are shards of datasets with one schema."""
    root_of = functools.cache(dataset_root)
    manifests: dict[str, tuple[Manifest, dict[str, Shard]]] = {}
    files = []
    splits: dict[str, None] = {}
    for path in paths:
        split = naming.split_of_shard(os.path.basename(path))
        root = root_of(os.path.dirname(path)) if split else None
        if split is None or root is None:
            return None
        if root not in manifests:
            manifest = read_manifest(root)
            manifests[root] = (
                manifest,
                {s.name: s for entry in manifest.splits.values() for s in entry.shards},
            )
        manifest, shards = manifests[root]
        name = path[len(root) :].lstrip("/")
        if name not in shards:
            raise DataError(
                f"{path} is not in its dataset's manifest. Check with `tfdata-kit verify`."
            )
        files.append(IndexedFile(path, manifest.splits[split].compression, shards[name]))
        splits[split] = None
    datasets = [manifest for manifest, _ in manifests.values()]
    if not datasets or any(other.schema != datasets[0].schema for other in datasets):
        return None
    statistics: dict = {}
    for dataset in datasets:
        for name, entry in dataset.splits.items():
            statistics[name] = merge_features(statistics.get(name, {}), entry.statistics)
    own = next(iter(splits)) if len(splits) == 1 else None
    return IndexedFiles(files, Description(datasets[0].schema, statistics, own), list(splits))
