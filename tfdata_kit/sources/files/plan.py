"""Plans which files, and which of their records, a worker reads."""

import bisect
import contextlib
import dataclasses
import functools
import itertools
import os
from collections.abc import Callable, Collection, Sequence
from typing import Any

from tfdata_kit.catalog import shards
from tfdata_kit.catalog.description import Description
from tfdata_kit.catalog.file_scan import iter_blocks, scan_files
from tfdata_kit.catalog.finding import Found
from tfdata_kit.errors import DataError, UsageError
from tfdata_kit.formats.interleave import Cycle
from tfdata_kit.formats.record_file import open_records
from tfdata_kit.formats.record_types import PbType
from tfdata_kit.io import filesystem
from tfdata_kit.io.byte_stream import STDIN
from tfdata_kit.io.json_values import digest
from tfdata_kit.sources.options import ReadOptions
from tfdata_kit.sources.plan import SourcePlan

SAMPLE_BYTES = 256 << 20
_FIRST_BYTES = 4 << 20


@dataclasses.dataclass(frozen=True, kw_only=True)
class FilePlan(SourcePlan):
    """Files that are each read from the start, and interleaved as `cycle` says.

    Attributes:
        paths: None if they are known only when the graph runs.
        wanted: The numbers of the records to keep, if not all.
        patterns: That the paths were found by, and tomorrow's will be.
    """

    paths: Sequence[str] | None
    cycle: Cycle = Cycle()
    wanted: slice | None = None
    patterns: Sequence[str] = ()

    @functools.cached_property
    def facts(self) -> dict[str, Any]:
        facts: dict[str, Any] = {
            "output_pb_type": self.options.record_type.name,
            "cycle_length": self.cycle.length,
            "block_length": self.cycle.block_length,
        }
        facts |= self.options.format.table or {}
        if self.paths is None:
            return facts
        stored = filter(filesystem.is_replayable, self.paths)
        files = [(os.path.basename(path), filesystem.size(path)) for path in stored]
        return facts | {"file_count": len(self.paths), "file_names_and_sizes": digest(files)}

    def stored_input(self) -> tuple[Any, Any]:
        if self.paths is None:
            raise UsageError("cache= needs file names that are known beforehand.")
        share, patterns = self.options.share, self.patterns or self.paths
        place = [list(map(filesystem.absolute, patterns)), share.number, share.workers]
        return place, [list(map(filesystem.checksum, self.paths)), repr(self.wanted)]


def plan_files(found: Found, options: ReadOptions, cycle: Cycle) -> FilePlan:
    paths, index = found.paths, found.index
    options = options.for_index() if index else options.for_files(paths)
    whole = FilePlan(
        options=options, paths=paths, cycle=cycle, patterns=found.patterns, version=found.version
    )
    if index:
        if index.files and not options.format.skip_damage:
            list(
                filesystem.each(lambda f: shards.check_size(f.path, f.shard), index.files, paths[0])
            )
        own = _share_of(whole, paths, [file.shard.records for file in index.files])
        length = None if options.format.skip_damage else own.length
        return dataclasses.replace(
            own, length=length, has_manifest=True, describe=lambda: index.description
        )
    if options.format.table and paths:  # Its columns are checked as it is opened.
        open_records(paths[0], options.format).close()
    scan = scan_files(paths, options.format) if options.guesses and STDIN not in paths else None
    return dataclasses.replace(
        _share_of(whole, paths, scan.counts if scan else None),
        replayable=not any(path == STDIN or filesystem.is_pipe(path) for path in paths),
        describe=functools.cache(
            lambda: scan.description if scan else sampled_description(paths, options)
        ),
        first_features=first_features_of(paths, options),
    )


def plan_unknown_file(options: ReadOptions) -> FilePlan:
    """For one name that is a tensor."""
    options, share = options.for_files([]), options.share
    if share.is_even:
        raise UsageError("remainder= needs a file name that is known beforehand.")
    return FilePlan(options=options, paths=None, wanted=share.turns if share.workers > 1 else None)


def _share_of(whole: FilePlan, paths: list[str], counts: list[int] | None) -> FilePlan:
    share = whole.options.share
    if share.is_even:
        if not all(map(filesystem.is_replayable, paths)):
            raise UsageError("remainder= must count the records first, which a pipe forbids.")
        counts = counts or [sum(map(len, iter_blocks(p, whole.options.format))) for p in paths]
        start, end = share.announced_span(sum(counts))
        borders = [0, *itertools.accumulate(counts)]
        first, last = bisect.bisect_right(borders, start) - 1, bisect.bisect_left(borders, end)
        return dataclasses.replace(
            whole,
            paths=paths[first:last],
            # Equal shares are ranges of record numbers, which count through the files one by one.
            cycle=whole.cycle._replace(length=1),
            wanted=slice(start - borders[first], end - borders[first]),
            length=end - start,
            first_number=start,
        )
    if 0 < len(paths) < share.workers:
        length = None if counts is None else len(range(sum(counts))[share.turns])
        return dataclasses.replace(whole, wanted=share.turns, length=length)
    length = None if counts is None else sum(counts[share.turns])
    return dataclasses.replace(whole, paths=paths[share.turns], length=length)


def sampled_description(paths: list[str], options: ReadOptions) -> Description:
    return scan_files(paths, options.format, SAMPLE_BYTES).description


def first_features_of(paths: list[str], options: ReadOptions) -> Callable[[], Collection[str]]:
    @functools.cache
    def first_features() -> Collection[str]:
        quiet = dataclasses.replace(options.format, skip_damage=False)
        # Damage is left for the reader, which hands out the records before it.
        with contextlib.suppress(DataError, OSError):
            if quiet.output_type is not PbType.PLAINTEXT and all(
                map(filesystem.is_replayable, paths)
            ):
                return (
                    list(scan_files(paths, quiet, _FIRST_BYTES).description.schema) if paths else []
                )
        return []

    return first_features
