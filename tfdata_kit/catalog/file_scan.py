"""Looks through record files that have no manifest."""

import contextlib
import dataclasses
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tfdata_kit.catalog.description import Description
from tfdata_kit.catalog.inferred_schema import observed_description
from tfdata_kit.errors import DataError, UsageError
from tfdata_kit.formats.detection import is_tfrecord
from tfdata_kit.formats.record_file import (
    FileFormat,
    RecordFile,
    open_records,
    open_stream,
    usual_output,
)
from tfdata_kit.formats.record_types import PbType
from tfdata_kit.io import filesystem
from tfdata_kit.io.byte_stream import STDIN
from tfdata_kit.native.feature_stats import FeatureStats
from tfdata_kit.native.records import Records


def _refuse_pipe(path: str) -> None:
    if filesystem.is_pipe(path):
        raise UsageError(
            f"{path} is a pipe, and looking at it first would use it up. Save it to a file; or "
            "state its record type, and for to_batches its schema."
        )


def first_identified(paths: Sequence[str], file_format: FileFormat) -> RecordFile | None:
    """The first file that is not empty, closed, with its layout known."""
    for path in paths:
        _refuse_pipe(path)
        with contextlib.closing(RecordFile(path, file_format, peek=True)) as file:
            while not file.identify():
                pass
            if not file.is_empty:
                return file
    return None


def starts_with_tfrecord(paths: Sequence[str], file_format: FileFormat) -> bool:
    """Of the first file that says. Damage is left for the reader, which knows its place."""
    for path in filter(filesystem.is_replayable, paths):
        stream = open_stream(path, file_format, peek=True)
        with contextlib.closing(stream), contextlib.suppress(DataError):
            head = b""
            while len(head) < 12 and (piece := stream.read()) is not None:
                head += piece
            if head:
                return is_tfrecord(head)
    return False


def with_guessed_type(paths: Sequence[str], file_format: FileFormat) -> FileFormat:
    """All files of a dataset have one type, so the first one's is that of the rest."""
    first = None if file_format.input_type else first_identified(paths, file_format)
    input_type = file_format.input_type or (first.input_type if first else PbType.TF_EXAMPLE)
    output_type = file_format.output_type or usual_output(input_type)
    return dataclasses.replace(file_format, input_type=input_type, output_type=output_type)


def iter_blocks(path: str, file_format: FileFormat, *, peek: bool = False) -> Iterator[Records]:
    with contextlib.closing(open_records(path, file_format, peek=peek)) as file:
        while (records := file.read()) is not None:
            yield records


class FileScan(NamedTuple):
    description: Description
    counts: list[int]  # The records of each file that was read to its end.


def scan_files(
    paths: Sequence[str], file_format: FileFormat, most_bytes: float = math.inf
) -> FileScan:
    """Reads the files in turn, until `most_bytes` of records have been seen."""
    assert file_format.output_type
    sample_type = usual_output(file_format.output_type)
    file_format = dataclasses.replace(file_format, output_type=sample_type)
    feature_stats = FeatureStats(sample_type)
    counts: list[int] = []
    is_sample = most_bytes < math.inf
    for path in paths:
        _refuse_pipe(path)
        before = feature_stats.records
        for records in iter_blocks(path, file_format, peek=is_sample):
            has_gone_quiet = (
                is_sample and path == STDIN and feature_stats.records and not len(records)
            )
            if most_bytes <= 0 or has_gone_quiet:
                return FileScan(observed_description(feature_stats, sample_type, True), counts)
            feature_stats.add(records)
            most_bytes -= int(records.sizes.sum())
        counts.append(feature_stats.records - before)
    if not feature_stats.records:
        raise DataError(f"{paths[0] or 'stdin'} has no records to infer a schema from.")
    return FileScan(observed_description(feature_stats, sample_type, False), counts)
