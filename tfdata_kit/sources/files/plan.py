"""Builds the dataset of some files, by their index if they have one."""

import bisect
import contextlib
import dataclasses
import errno
import functools
import itertools
import os
from collections.abc import Callable, Collection, Sequence
from typing import Any

import tensorflow as tf

from tfdata_kit.catalog import naming, shards
from tfdata_kit.catalog.description import Description
from tfdata_kit.catalog.file_scan import iter_blocks, scan_files
from tfdata_kit.catalog.indexed_files import (
    IndexedFiles,
    files_of_split,
    find_index,
    warn_of_absent_shards,
    warn_of_mixed_splits,
)
from tfdata_kit.catalog.manifest import has_manifest, read_manifest
from tfdata_kit.catalog.patterns import expand_patterns
from tfdata_kit.errors import DataError, UsageError, listing, unknown_name, warn_data
from tfdata_kit.formats.interleave import Cycle
from tfdata_kit.formats.record_types import PbType
from tfdata_kit.io import filesystem
from tfdata_kit.io.byte_stream import STDIN
from tfdata_kit.pipeline.batches.dataset import Bundles
from tfdata_kit.pipeline.dataset import RECORDS_PER_BLOCK, RecordDataset
from tfdata_kit.pipeline.external_state import digest
from tfdata_kit.pipeline.info import RecordInfo
from tfdata_kit.pipeline.randomness import Shuffle
from tfdata_kit.sources.files.reader import file_blocks, shuffled_blocks
from tfdata_kit.sources.options import ReadOptions
from tfdata_kit.sources.shards.steps import indexed_dataset
from tfdata_kit.sources.share import SourceState, sliced

SAMPLE_BYTES = 256 << 20
_FIRST_BYTES = 4 << 20


class NoFiles(tf.errors.NotFoundError, FileNotFoundError):
    """Both TensorFlow's and Python's error, since programs catch either."""

    def __init__(self, patterns: Sequence[str]) -> None:
        super().__init__(None, None, f"No file matches {listing(patterns, 10) or 'an empty list'}.")
        self.errno = errno.ENOENT


def find_files(
    patterns: Sequence[str], split: str | None, keep: Callable[[list[str]], list[str]] = list
) -> tuple[list[str], IndexedFiles | None]:
    """The files that `patterns` stand for and `keep` keeps, and any index of them all."""
    if len(patterns) == 1 and has_manifest(patterns[0]):
        index = files_of_split(read_manifest(patterns[0]), split)
        kept = set(keep([file.path for file in index.files]))
        index = index._replace(files=[file for file in index.files if file.path in kept])
        return [file.path for file in index.files], index
    loose = expand_patterns(patterns, split)
    if not loose:
        raise NoFiles(patterns)
    found = find_index(loose)
    if found and split is not None:
        if split not in found.splits:
            raise unknown_name("split", split, found.splits)
        loose = [p for p in loose if naming.split_of_shard(os.path.basename(p)) == split]
    elif found:
        warn_of_mixed_splits(found.splits)
    kept_paths = keep(loose)
    if not kept_paths:
        warn_data("exclude_fn keeps no file. Despite its name, True keeps one.")
    if found and kept_paths != [file.path for file in found.files]:
        found = find_index(kept_paths) or found._replace(files=[])
    if found:
        warn_of_absent_shards(found)
    return kept_paths, found


def file_records(
    paths: list[str],
    index: IndexedFiles | None,
    reading: ReadOptions,
    cycle: Cycle,
    *,
    needs_cycle: bool = False,
) -> RecordDataset:
    """This worker's records.

    Args:
        needs_cycle: Whether indexed files too must be interleaved, instead of read in order.
    """
    if index and not needs_cycle:
        return indexed_dataset(index, reading.for_index())
    reading = reading.for_index() if index else reading.for_files(paths)
    for file in index.files if index and not reading.format.skip_damage else ():
        shards.check_size(file.path, file.shard)

    counts = None
    describe: Callable[[], Description]
    if index:
        describe = functools.partial(getattr, index, "description")
        counts = [file.shard.records for file in index.files]
    elif reading.guesses and STDIN not in paths:
        survey = scan_files(paths, reading.format)
        describe, counts = (lambda: survey.description), survey.counts
    else:
        describe = functools.cache(
            lambda: scan_files(paths, reading.format, SAMPLE_BYTES).description
        )
    own, wanted, length, first = _own_part(paths, counts, reading)
    names = [os.fsencode(path and filesystem.absolute(path)) for path in own]
    is_piped = not index and any(path == STDIN or filesystem.is_pipe(path) for path in paths)
    info = reading.info(
        describe, has_manifest=bool(index), replayable=not is_piped, first_number=first
    )
    if not index:
        info = dataclasses.replace(info, first_features=first_features_of(paths, reading))
    # Equal shares are ranges of record numbers, which count through the files one by one.
    cycle = cycle._replace(length=1) if reading.share.is_even else cycle
    part = files_part(reading, cycle, functools.cache(lambda: _facts(own)))
    if is_piped:
        part.undistributable = "other processes cannot read this one's stdin or pipe"
    length = None if index and reading.format.skip_damage else length
    return streamed_dataset(
        tf.constant(names, tf.string), reading, cycle, info, part, wanted, length
    )


def first_features_of(paths: list[str], reading: ReadOptions) -> Callable[[], Collection[str]]:
    @functools.cache
    def first_features() -> Collection[str]:
        quiet = dataclasses.replace(reading.format, skip_damage=False)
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


def _own_part(
    paths: list[str], counts: list[int] | None, reading: ReadOptions
) -> tuple[list[str], slice | None, int | None, int]:
    """This worker's files, which of their records it wants if not all, any known number of those,
    and where they start among all, if they are one stretch."""
    share = reading.share
    if share.is_even:
        if not all(map(filesystem.is_replayable, paths)):
            raise UsageError("remainder= must count the records first, which a pipe forbids.")
        counts = counts or [sum(map(len, iter_blocks(path, reading.format))) for path in paths]
        start, end = share.span(sum(counts))
        borders = [0, *itertools.accumulate(counts)]
        first, last = bisect.bisect_right(borders, start) - 1, bisect.bisect_left(borders, end)
        wanted = slice(start - borders[first], end - borders[first])
        return paths[first:last], wanted, end - start, start
    turns = slice(share.number, None, share.workers)
    if 0 < len(paths) < share.workers:
        return paths, turns, None if counts is None else len(range(sum(counts))[turns]), 0
    return paths[turns], None, None if counts is None else sum(counts[turns]), 0


def _facts(paths: list[str]) -> dict[str, Any]:
    """Without their directory, so that a dataset can move."""
    files = [
        (os.path.basename(path), filesystem.size(path))
        for path in filter(filesystem.is_replayable, paths)
    ]
    return {"file_count": len(paths), "file_names_and_sizes": digest(files)}


def files_part(
    reading: ReadOptions, cycle: Cycle, facts: Callable[[], dict[str, Any]]
) -> SourceState:
    own = {
        "output_pb_type": reading.info(None).record_type.name,
        "cycle_length": cycle.length,
        "block_length": cycle.block_length,
    }
    return SourceState("record_files", reading.share, lambda: own | facts())


def streamed_dataset(
    paths: tf.Tensor,
    reading: ReadOptions,
    cycle: Cycle,
    info: RecordInfo,
    part: SourceState,
    wanted: slice | None,
    length: int | None = None,
) -> RecordDataset:
    blocks = part.marked(file_blocks(paths, reading.format, cycle))
    if wanted:  # The workers must agree on the order, so the files' is never shuffled.
        return RecordDataset(sliced(blocks, wanted), info, length=length)

    def bundler(batch_size: int, how: Shuffle | None) -> Bundles | None:
        if how or not info.replayable:
            return None
        are_batches = 2 * batch_size > RECORDS_PER_BLOCK
        sizes = (batch_size, batch_size) if are_batches else (RECORDS_PER_BLOCK, 1)
        bundles = part.marked(file_blocks(paths, reading.format, cycle, *sizes)).unbatch()
        return Bundles(bundles, are_batches)

    return RecordDataset(
        blocks,
        info,
        length=length,
        shuffler=lambda how: part.marked(shuffled_blocks(paths, reading.format, cycle, how)),
        bundler=bundler,
    )
