"""What `expire` and `compact` share: their checks, their clean-up and their report."""

import datetime
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from tfdata_kit.catalog import naming
from tfdata_kit.catalog.commits.bucket import ORPHAN_SECONDS
from tfdata_kit.catalog.commits.revision import capped
from tfdata_kit.catalog.manifest import Manifest, Part
from tfdata_kit.errors import check_number
from tfdata_kit.io import filesystem, uris


@dataclass(frozen=True)
class Upkeep:
    """The result of `expire` or `compact`, and what their `--json` prints.

    Attributes:
        version: The dataset's, afterwards.
        partitions: The days or hours that were removed or joined. `rows`, `shards` and `bytes`
            are what they held.
        new_shards: Those that have taken their place.
        kept_until: When the dropped files may be deleted, in UTC.
        deleted_files: Those whose time was up, and those that killed runs had left.
    """

    output: str
    version: int
    dry_run: bool
    partitions: list[str]
    rows: int
    shards: int
    bytes: int
    new_shards: int = 0
    kept_until: str | None = None
    deleted_files: int = 0


def checked_keep_days(value: Any) -> float | None:
    return None if value is None else check_number("keep_days", value, 0, 36_500)


def has_due_files(manifest: Manifest, keep_days: float | None) -> bool:
    dropped = manifest.history.dropped if manifest.history else ()
    return any(capped(entry, keep_days).until <= time.time() for entry in dropped)


def upkeep(
    manifest: Manifest, parts: Sequence[Part], *, dry_run: bool, is_new: bool, new_shards: int = 0
) -> Upkeep:
    """Also removes what killed runs have left. `is_new` says that this run has made `manifest`."""
    deleted = 0 if dry_run else _remove_orphans(manifest) + len(manifest.obsolete) * is_new
    return Upkeep(
        uris.untagged(manifest.directory),
        manifest.version,
        dry_run,
        [naming.readable_partition(name) for name in sorted({p.partition for p in parts} - {""})],
        sum(part.records for part in parts),
        sum(part.shard_count for part in parts),
        sum(part.bytes for part in parts),
        new_shards,
        kept_until(manifest) if is_new else None,
        deleted,
    )


def kept_until(manifest: Manifest) -> str | None:
    """Of the shards that this very version has dropped."""
    for entry in manifest.history.dropped if manifest.history else ():
        if entry.version == manifest.version and entry.parts:
            moment = datetime.datetime.fromtimestamp(entry.until, datetime.timezone.utc)
            return f"{moment:%Y-%m-%dT%H:%M:%SZ}"
    return None


def _remove_orphans(manifest: Manifest) -> int:
    """On a disk, each run tidies after the one before. In a store, none can tell that it died."""
    if not filesystem.is_remote(manifest.directory):
        return 0
    needed: set[str | None] = {p.run for split in manifest.splits.values() for p in split.parts}
    files = [name for split in manifest.splits.values() for name in split.side_files]
    if history := manifest.history:
        files += [history.seen or "", *(name for entry in history.dropped for name in entry.files)]
    needed |= set(map(naming.run_of, files))

    def is_orphan(name: str) -> bool:
        run = naming.run_of(name) if naming.is_dataset_file(name) else None
        if name.startswith(f"{naming.STAGING}/") and (match := naming.RUN.search(name)):
            run = match[0]
        return bool(
            run and run not in needed and time.time() - naming.started_at(run) > ORPHAN_SECONDS
        )

    orphans = list(filter(is_orphan, filesystem.all_files(manifest.directory)))
    filesystem.remove(manifest.directory, orphans)
    return len(orphans)
