"""Checks whole datasets and files, and reports every damaged file rather than the first."""

import functools
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

from tfdata_kit.catalog import naming
from tfdata_kit.catalog.file_scan import iter_blocks
from tfdata_kit.catalog.indexed_files import IndexedFile, listed_shards
from tfdata_kit.catalog.manifest import Manifest, Part
from tfdata_kit.catalog.manifest.part_index import contents_of, read_spans
from tfdata_kit.catalog.shards import verify_shard
from tfdata_kit.errors import DamagedData
from tfdata_kit.formats.record_file import FileFormat
from tfdata_kit.io import filesystem, globbing
from tfdata_kit.native.library import available_cores

_AT_ONCE_IN_A_STORE = 8


class Verification(NamedTuple):
    files: int
    records: int  # In the files that are whole.
    problems: list[DamagedData]


def verify_dataset(manifest: Manifest, split: str | None = None) -> Verification:
    names = list(manifest.splits) if split is None else [manifest.choose_split(split)]
    checks = [
        functools.partial(_check_part, manifest, n, p)
        for n in names
        for p in manifest.splits[n].parts
    ]
    found = _attempts(checks, manifest.directory)
    files = [file for own in found if isinstance(own, list) for file in own]
    result = _run([functools.partial(_check_shard, file) for file in files], manifest.directory)
    problems = {str(own): own for own in found if isinstance(own, DamagedData)}
    side_files = [file for name in names for file in manifest.splits[name].side_files]
    if manifest.history and manifest.history.seen:
        from tfdata_kit.catalog.vocabulary.seen import read_seen  # Arrow is slow to import.

        found = _attempts([functools.partial(read_seen, manifest)], manifest.directory)
        problems |= {str(own): own for own in found if isinstance(own, DamagedData)}
    for path in map(manifest.path_of, side_files):
        if not filesystem.exists(path) and not any(p.path == path for p in problems.values()):
            problems[path] = DamagedData(path, None, "the file is missing")
    result.problems.extend(problems.values())
    # Once a dataset grows, dropped shards stay for a time, and other runs may be writing.
    if split is None and not manifest.history:
        result.problems.extend(_strays(manifest))
    return result


def _check_part(manifest: Manifest, split: str, part: Part) -> list[IndexedFile]:
    """Checks its index and its value counts, and returns its shards."""
    [(shards, _, counts)] = contents_of(manifest.directory, split, [part])
    if counts and counts.spans:
        read_spans([(manifest.path_of(counts.file), span) for span in counts.spans.values()])
    elif counts and manifest.history and not filesystem.exists(manifest.path_of(counts.file)):
        raise DamagedData(manifest.path_of(counts.file), None, "the file is missing")
    compression = manifest.splits[split].compression
    return [IndexedFile(manifest.path_of(shard.name), compression, shard) for shard in shards]


def verify_files(paths: Sequence[str], file_format: FileFormat) -> Verification:
    if listed := listed_shards(paths):
        return _run([functools.partial(_check_shard, file) for _, _, file in listed], paths[0])
    return _run([functools.partial(_count_records, path, file_format) for path in paths], paths[0])


def _check_shard(file: IndexedFile) -> int:
    verify_shard(*file)
    return file.shard.records


def _count_records(path: str, file_format: FileFormat) -> int:
    return sum(map(len, iter_blocks(path, file_format)))


def _attempts(checks: Sequence[Callable[[], Any]], near: str) -> list[Any]:
    def attempt(check: Callable[[], Any]) -> Any:
        try:
            return check()
        except DamagedData as damage:
            return damage

    threads = max(available_cores(), _AT_ONCE_IN_A_STORE * filesystem.is_remote(near))
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(attempt, checks))


def _run(checks: Sequence[Callable[[], int]], near: str) -> Verification:
    results = _attempts(checks, near)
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
        if not naming.run_of(path)  # Else an append is about to commit it, or was killed.
    ]
