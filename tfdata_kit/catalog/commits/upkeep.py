"""What `expire` and `compact` share: their checks, their clean-up and their report."""

import datetime
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from tfdata_kit.catalog import naming
from tfdata_kit.catalog.commits.orphans import orphans
from tfdata_kit.catalog.commits.revision import capped
from tfdata_kit.catalog.manifest import Manifest, Part
from tfdata_kit.errors import check_days
from tfdata_kit.io import filesystem, uris


@dataclass(frozen=True)
class Upkeep:
    """What `expire` or `compact` did, which their commands print with `--json`.

    Attributes:
        output: The dataset's directory.
        version: The dataset's version afterwards.
        dry_run: Whether this only tells what would happen.
        partitions: The days or hours that were removed or joined.
        rows, shards, bytes: How much was removed or joined.
        new_shards: How many shards have taken the place of those.
        kept_until: When the dropped files may be deleted, in UTC.
        deleted_files: How many files were deleted: those whose time was up, and those that killed
            runs had left. A dry run counts, of the files that it would itself drop and delete, only
            the shards.

    Example:
        >>> report = tk.write({"day": ["2024-01-01", "2024-01-02"]}, "log", partition_by_time="day")
        >>> result = tk.expire("log", "2024-01-02", dry_run=True)
        >>> result.partitions, result.rows
        (['2024-01-01'], 1)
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
    return check_days("keep_days", value)


def due_files(manifest: Manifest, keep_days: float | None) -> list[str]:
    dropped = manifest.history.dropped if manifest.history else ()
    return [
        f for entry in dropped if capped(entry, keep_days).until <= time.time() for f in entry.files
    ]


def upkeep(
    manifest: Manifest, parts: Sequence[Part], *, is_new: bool, new_shards: int = 0
) -> Upkeep:
    """Also removes what killed runs have left. `is_new` says that this run has made `manifest`."""
    filesystem.remove(manifest.directory, left := orphans(manifest))
    deleted = len(left) + len(manifest.obsolete) * is_new
    return _result(
        manifest, parts, False, new_shards, kept_until(manifest) if is_new else None, deleted
    )


def preview(
    manifest: Manifest, parts: Sequence[Part], keep_days: float | None, new_shards: int = 0
) -> Upkeep:
    deleted = len(orphans(manifest)) + len(due_files(manifest, keep_days))
    deleted += sum(part.shard_count for part in parts) * (keep_days == 0)
    return _result(manifest, parts, True, new_shards, None, deleted)


def _result(manifest: Manifest, parts: Sequence[Part], dry_run: bool, *rest: Any) -> Upkeep:
    return Upkeep(
        uris.untagged(manifest.directory),
        manifest.version,
        dry_run,
        [naming.readable_partition(name) for name in sorted({p.partition for p in parts} - {""})],
        sum(part.records for part in parts),
        sum(part.shard_count for part in parts),
        sum(part.bytes for part in parts),
        *rest,
    )


def kept_until(manifest: Manifest) -> str | None:
    """Of the shards that this very version has dropped."""
    for entry in manifest.history.dropped if manifest.history else ():
        if entry.version == manifest.version and entry.parts:
            moment = datetime.datetime.fromtimestamp(entry.until, datetime.timezone.utc)
            return f"{moment:%Y-%m-%dT%H:%M:%SZ}"
    return None
