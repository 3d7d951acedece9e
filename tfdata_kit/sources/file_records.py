"""Builds the dataset of some files, by their index if they have one."""

import errno
import functools
import os
import warnings
from collections.abc import Callable, Sequence

import tensorflow as tf

from tfdata_kit.errors import DataWarning, listing, unknown_name
from tfdata_kit.records.dataset import RecordDataset, RecordInfo
from tfdata_kit.sources.indexed import indexed_dataset
from tfdata_kit.sources.reading import Reading
from tfdata_kit.sources.streamed import shuffled_blocks, stream_blocks
from tfdata_kit.storage import filesystem, naming, shards
from tfdata_kit.storage.byte_stream import STDIN
from tfdata_kit.storage.description import Description
from tfdata_kit.storage.file_survey import survey_files
from tfdata_kit.storage.indexed_files import IndexedFiles, files_of_split, find_index
from tfdata_kit.storage.interleave import Cycle
from tfdata_kit.storage.manifest import has_manifest, read_manifest
from tfdata_kit.storage.patterns import expand_patterns

SAMPLE_BYTES = 256 << 20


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
    elif found and len(found.splits) > 1:
        message = f"These files mix the splits {listing(found.splits)}. Choose one with split=."
        warnings.warn(message, DataWarning, stacklevel=2)
    kept_paths = keep(loose)
    if found and kept_paths != [file.path for file in found.files]:
        found = find_index(kept_paths) or found._replace(files=[])
    return kept_paths, found


def file_records(
    paths: list[str],
    index: IndexedFiles | None,
    reading: Reading,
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

    by_record = 0 < len(paths) < reading.shard_num
    own = slice(None) if by_record else slice(reading.shard_index, None, reading.shard_num)
    length = None
    describe: Callable[[], Description]
    if index:
        describe = functools.partial(getattr, index, "description")
    elif reading.guesses and STDIN not in paths:
        survey = survey_files(paths, reading.format)
        describe, length = (lambda: survey.description), sum(survey.counts[own])
    else:
        describe = functools.cache(
            lambda: survey_files(paths, reading.format, SAMPLE_BYTES).description
        )
    names = [os.fsencode(path and filesystem.absolute(path)) for path in paths[own]]
    info = reading.info(describe, has_manifest=bool(index), replayable=STDIN not in paths)
    records = streamed_dataset(tf.constant(names, tf.string), reading, cycle, info, length)
    return records.shard(reading.shard_num, reading.shard_index) if by_record else records


def streamed_dataset(
    paths: tf.Tensor,
    reading: Reading,
    cycle: Cycle,
    info: RecordInfo,
    length: int | None = None,
) -> RecordDataset:
    return RecordDataset(
        stream_blocks(paths, reading.format, cycle),
        info,
        length=length,
        shuffler=functools.partial(shuffled_blocks, paths, reading.format, cycle),
    )
