"""Checks a whole dataset, and reports every damaged file rather than the first."""

import os
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from tfdata_kit.native.library import available_cores
from tfdata_kit.storage import filesystem, naming
from tfdata_kit.storage.manifest import Manifest, Shard
from tfdata_kit.storage.shards import DamagedShard, verify_shard


class Problem(NamedTuple):
    file: str
    offset: int | None
    problem: str

    def describe(self) -> str:
        return (
            f"{self.file}{'' if self.offset is None else f', byte {self.offset}'}: {self.problem}"
        )


class Verification(NamedTuple):
    files: int
    records: int
    problems: list[Problem]


def verify_dataset(manifest: Manifest, split: str | None = None) -> Verification:
    names = list(manifest.splits) if split is None else [manifest.choose_split(split)]
    splits = [manifest.splits[name] for name in names]
    shards = [(shard, entry.compression) for entry in splits for shard in entry.shards]

    def check(job: tuple[Shard, str]) -> Problem | None:
        shard, compression = job
        try:
            verify_shard(manifest.path_of(shard.name), compression, shard)
        except DamagedShard as damage:
            return Problem(damage.path, damage.offset, damage.problem)
        return None

    with ThreadPoolExecutor(available_cores()) as pool:
        problems = list(filter(None, pool.map(check, shards)))
    for path in (manifest.path_of(name) for entry in splits for name in entry.side_files):
        if not filesystem.exists(path):
            problems.append(Problem(path, None, "the file is missing"))
    if split is None:
        problems += _strays(manifest)
    return Verification(len(shards), sum(entry.records for entry in splits), problems)


def _strays(manifest: Manifest) -> list[Problem]:
    """Shards that `load` ignores, but that a program which globs the directory would read."""
    listed = {
        name for split in manifest.splits.values() for name in split.files
    } | manifest.obsolete
    start = len(os.path.join(manifest.directory, ""))
    return [
        Problem(path, None, "the manifest does not list this shard")
        for path in filesystem.walk(manifest.directory)
        if naming.split_of_shard(path[start:]) and path[start:] not in listed
    ]
