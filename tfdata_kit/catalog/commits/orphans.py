"""Finds what killed runs have left in a store. On a disk, each run tidies after the one before."""

import time

from tfdata_kit.catalog import naming
from tfdata_kit.catalog.commits import bucket
from tfdata_kit.catalog.manifest import Manifest
from tfdata_kit.catalog.manifest.part_index import contents_of
from tfdata_kit.io import filesystem


def orphans(manifest: Manifest) -> list[str]:
    """In a store nothing tells whether a run is alive, so only its age does."""
    if not filesystem.is_remote(manifest.directory):
        return []
    every, inner = filesystem.all_files(manifest.directory), f"/{naming.MANIFEST}"
    other_datasets = tuple(n.removesuffix(naming.MANIFEST) for n in every if n.endswith(inner))
    every = [name for name in every if not name.startswith(other_datasets)]
    listed = [name for split in manifest.splits.values() for name in split.side_files]
    if history := manifest.history:
        listed += [history.seen or "", *(name for entry in history.dropped for name in entry.files)]
    needed = {part.run for split in manifest.splits.values() for part in split.parts}
    needed.update(naming.run_of(name) or "" for name in listed)
    runs = {name: _run_of(name) for name in every}
    found = [name for name, run in runs.items() if run and run not in needed and _is_old(run)]
    if bucket.CLAIM in runs:
        run = filesystem.read_all(f"{manifest.directory}/{bucket.CLAIM}").decode(errors="replace")
        if naming.RUN.fullmatch(run) and _is_old(run):
            plain = set(filter(bucket.is_plain, every)) - {*listed} - _of_format_1(manifest)
            found += [*sorted(plain), bucket.CLAIM]
    return found


def _run_of(name: str) -> str | None:
    if name.startswith(f"{naming.STAGING}/") and (match := naming.RUN.search(name)):
        return match[0]
    return naming.run_of(name) if naming.is_dataset_file(name) else None


def _is_old(run: str) -> bool:
    return time.time() - naming.started_at(run) > bucket.ORPHAN_SECONDS


def _of_format_1(manifest: Manifest) -> set[str]:
    """The files of the parts from before version 1."""
    names = set()
    for name, split in manifest.splits.items():
        for own in contents_of(manifest.directory, name, [p for p in split.parts if not p.added]):
            names |= {shard.name for shard in own.shards} | {own.counts.file if own.counts else ""}
    return names
