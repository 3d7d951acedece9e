"""The records of a target, and what is known of their features."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import NamedTuple

from tfdata_kit.catalog.description import Description
from tfdata_kit.catalog.file_scan import iter_blocks, scan_files, with_guessed_type
from tfdata_kit.catalog.indexed_files import IndexedFiles, files_of_split, find_index, listed_shards
from tfdata_kit.catalog.inferred_schema import observed_description
from tfdata_kit.catalog.manifest import ColumnNotes, Manifest
from tfdata_kit.catalog.selection import WHOLE, Selection, SplitNames
from tfdata_kit.catalog.shards import block_readers
from tfdata_kit.catalog.snapshot import Snapshot
from tfdata_kit.errors import UsageError
from tfdata_kit.formats.record_file import FileFormat, usual_output
from tfdata_kit.formats.record_types import PbType
from tfdata_kit.io.byte_stream import STDIN
from tfdata_kit.native.feature_stats import FeatureStats
from tfdata_kit.native.records import Records
from tfdata_kit.readback.targets import Files, Target

Reader = Callable[[], Records]


class Rows(NamedTuple):
    """Attributes:
    blocks: Makes a pass. Each block is read by a call, on any thread.
    """

    description: Description
    record_type: PbType
    blocks: Callable[[], Iterable[Reader]]
    notes: Mapping[str, ColumnNotes]

    @classmethod
    def of(cls, target: Target, split: SplitNames = None, selection: Selection = WHOLE) -> Rows:
        """Files without a manifest are read once here, for their schema."""
        if indexed := cls._indexed(target, split, selection):
            return indexed
        assert isinstance(target, Files)
        if STDIN in target.paths:
            raise UsageError(
                "Records are read twice, first for their schema. Save stdin to a file."
            )
        file_format = sample_format(target)
        assert file_format.output_type
        description = scan_files(target.paths, file_format).description
        blocks = functools.partial(file_readers, target.paths, file_format)
        return cls(description, file_format.output_type, blocks, {})

    @classmethod
    def first(cls, count: int, target: Target, split: SplitNames, selection: Selection) -> Rows:
        """Reads no further. Without a manifest, the schema is that of these records."""
        if indexed := cls._indexed(target, split, selection):
            records = first_records(indexed.blocks(), count)
            return indexed._replace(blocks=lambda: [lambda: records])
        assert isinstance(target, Files)
        file_format = sample_format(target)
        assert file_format.output_type
        records = first_records(file_readers(target.paths, file_format), count)
        (seen := FeatureStats(file_format.output_type)).add(records)
        description = observed_description(seen, file_format.output_type, False)
        return cls(description, file_format.output_type, lambda: [lambda: records], {})

    @classmethod
    def _indexed(cls, target: Target, split: SplitNames, selection: Selection) -> Rows | None:
        if isinstance(target, Manifest):
            manifest = selection.apply(target, [split])
            return cls._of_index(files_of_split(manifest, split), manifest)
        index = find_index(target.paths, snapshot := Snapshot())
        return index and cls._of_index(index, listed_shards(target.paths[:1], snapshot)[0][0])

    @classmethod
    def _of_index(cls, index: IndexedFiles, manifest: Manifest) -> Rows:
        blocks = functools.partial(block_readers, index.files)
        return cls(index.description, PbType.TF_EXAMPLE, blocks, manifest.inputs.columns)


def sample_format(files: Files) -> FileFormat:
    """Gives the rows of an ExampleBatch as records."""
    file_format = with_guessed_type(*files)
    assert file_format.output_type
    return dataclasses.replace(file_format, output_type=usual_output(file_format.output_type))


def file_readers(paths: Iterable[str], file_format: FileFormat) -> Iterator[Reader]:
    for path in paths:
        for block in iter_blocks(path, file_format):
            yield functools.partial(Records.join, [block])


def first_records(blocks: Iterable[Reader], count: int) -> Records:
    found = []
    for read in blocks if count else ():
        found.append(read().take(slice(count)))
        if not (count := count - len(found[-1])):
            break
    return Records.join(found)
