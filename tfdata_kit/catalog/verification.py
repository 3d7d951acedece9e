"""Checks whole datasets and files, and reports every damaged file rather than the first."""

import functools
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from tfdata_kit.catalog import naming
from tfdata_kit.catalog.file_scan import iter_blocks
from tfdata_kit.catalog.indexed_files import IndexedFile, files_of_split, listed_shards
from tfdata_kit.catalog.manifest import Manifest
from tfdata_kit.catalog.shards import verify_shard
from tfdata_kit.errors import DamagedData
from tfdata_kit.formats.record_file import FileFormat
from tfdata_kit.io import filesystem, globbing
from tfdata_kit.native.library import available_cores


class Verification(NamedTuple):
    files: int
    records: int  # In the files that are whole.
    problems: list[DamagedData]


def verify_dataset(manifest: Manifest, split: str | None = None) -> Verification:
    names = list(manifest.splits) if split is None else [manifest.choose_split(split)]
    files = [file for name in names for file in files_of_split(manifest, name).files]
    result = _run([functools.partial(_check_shard, file) for file in files])
    for path in (
        manifest.path_of(file) for name in names for file in manifest.splits[name].side_files
    ):
        if not filesystem.exists(path):
            result.problems.append(DamagedData(path, None, "the file is missing"))
    if split is None:
        result.problems.extend(_strays(manifest))
    return result


def verify_files(paths: Sequence[str], file_format: FileFormat) -> Verification:
    if listed := listed_shards(paths):
        return _run([functools.partial(_check_shard, file) for _, _, file in listed])
    return _run([functools.partial(_count_records, path, file_format) for path in paths])


def _check_shard(file: IndexedFile) -> int:
    verify_shard(*file)
    return file.shard.records


def _count_records(path: str, file_format: FileFormat) -> int:
    return sum(map(len, iter_blocks(path, file_format)))


def _run(checks: list[Callable[[], int]]) -> Verification:
    def attempt(check: Callable[[], int]) -> int | DamagedData:
        try:
            return check()
        except DamagedData as damage:
            return damage

    with ThreadPoolExecutor(available_cores()) as pool:
        results = list(pool.map(attempt, checks))
    problems = [result for result in results if isinstance(result, DamagedData)]
    return Verification(len(checks), sum(r for r in results if isinstance(r, int)), problems)


def _strays(manifest: Manifest) -> list[DamagedData]:
    """Shards that `load` ignores, but that a program which globs the directory would read."""
    listed = {
        name for split in manifest.splits.values() for name in split.files
    } | manifest.obsolete
    start = len(manifest.directory.rstrip("/")) + 1
    return [
        DamagedData(path, None, "the manifest does not list this shard")
        for path in globbing.walk(manifest.directory.rstrip("/"))
        if naming.split_of_shard(path[start:]) and path[start:] not in listed
    ]
