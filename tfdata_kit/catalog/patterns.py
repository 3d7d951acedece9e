"""File patterns for ranges of dates and hours, and the files that patterns match."""

import datetime
import logging
import os
import re
from collections.abc import Iterable
from typing import Any

from tfdata_kit.catalog import naming
from tfdata_kit.catalog.manifest import has_manifest
from tfdata_kit.catalog.snapshot import Snapshot
from tfdata_kit.errors import DataError, UsageError, check_int, listing, warn_data
from tfdata_kit.formats.side_files import without_side_files
from tfdata_kit.io import filesystem, globbing, uris


def date_patterns(
    input_path: filesystem.PathLike,
    start_date: Any,
    start_hour: Any,
    end_date: Any,
    end_hour: Any,
    is_hourly: bool,
    wildcard: str,
) -> list[str]:
    """One pattern for each day or hour from the start up to, but without, the end."""
    start, end = (
        _date("start_date", start_date),
        _date("end_date", end_date or datetime.date.today()),
    )
    start_hour, end_hour = _hour("start_hour", start_hour), _hour("end_hour", end_hour)
    step = datetime.timedelta(hours=1 if is_hourly else 24)
    if is_hourly:
        start, end = start + start_hour * step, end + end_hour * step
    elif start_hour or end_hour:
        logging.getLogger("tfdata_kit").warning("Hours are ignored, since the patterns are daily.")
    root = uris.with_options_first(os.fsdecode(input_path))
    moments = (start + i * step for i in range((end - start) // step))
    form = "{0.year:04d}{0:%m%d}/{0:%H}" if is_hourly else "{0.year:04d}{0:%m%d}/"
    return [os.path.join(root, form.format(moment) + wildcard) for moment in moments]


def _date(name: str, value: Any) -> datetime.datetime:
    if isinstance(value, datetime.date):
        return datetime.datetime(value.year, value.month, value.day)
    match = re.fullmatch(r"([0-9]{4})(-?)([0-9]{2})\2([0-9]{2})", str(value))
    try:
        if match:
            return datetime.datetime(int(match[1]), int(match[3]), int(match[4]))
    except ValueError as error:
        raise UsageError(f"{name} {value!r} is not a date: {error}.") from None
    raise UsageError(f"{name} must be a date written as YYYYMMDD, not {value!r}.")


def _hour(name: str, value: Any) -> int:
    is_digits = isinstance(value, str) and value.isdecimal()
    return check_int(name, int(value) if is_digits else value or 0, 0, 23)


def match_files(pattern: str) -> list[str]:
    snapshot = Snapshot()
    return list(filter(snapshot.is_current, _match_files(snapshot, pattern)))


def _match_files(snapshot: Snapshot, pattern: str) -> list[str]:
    """The files that match, in name order.

    Directories do not, but for those of a converted dataset, which stand for their shards. That
    lets the hourly pattern `YYYYMMDD/HH*` read `YYYYMMDD/HH/`.
    """
    files, paths = [], globbing.glob(pattern)
    kinds = filesystem.each(filesystem.is_directory, paths, pattern)
    for path, is_directory in zip(paths, kinds, strict=True):
        if not is_directory:
            files.append(path)
        elif snapshot.root_of(path) is not None:
            files += [p for p in globbing.walk(path) if naming.split_of_shard(os.path.basename(p))]
    return list(dict.fromkeys(files))  # `**` matches a directory and also what is in it.


def expand_patterns(
    patterns: Iterable[str], split: str | None = None, snapshot: Snapshot | None = None
) -> list[str]:
    """The files of each pattern in turn.

    A directory named outright stands for all files below it, or if it is a converted dataset, for
    one split.
    """
    files, unmatched, snapshot = [], [], snapshot or Snapshot()
    for pattern in patterns:
        is_directory = filesystem.is_directory(pattern)
        if is_directory and has_manifest(pattern):
            manifest = snapshot.manifest(pattern)
            shards = manifest.splits[manifest.choose_split(split)].shards
            matches = [manifest.path_of(shard.name) for shard in shards]
        else:
            find = _files_below if is_directory else _match_files
            matches = find(snapshot, pattern)
            if matches != [pattern]:
                # Files come before the commit that lists them, so look again after reading that.
                matches = find(snapshot, pattern) if snapshot.opens_any(matches) else matches
                matches = without_side_files(list(filter(snapshot.is_current, matches)))
        files += matches
        unmatched += [] if matches else [pattern]
    if files and unmatched:
        warn_data(f"No file matches {listing(unmatched, 10)}.")
    return files


def _files_below(snapshot: Snapshot, directory: str) -> list[str]:
    paths = list(globbing.walk(directory))
    if filesystem.exists(os.path.join(directory, naming.STAGING)) or (
        filesystem.is_remote(directory)
        and any(naming.run_of(path) and not snapshot.place(path) for path in paths)
    ):
        raise DataError(f"The conversion into {directory} has not finished. Wait, or run it again.")
    return paths
