"""The rows that an encoder is fitted on, and what is known of them before they are read."""

import contextlib
import functools
import os
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa

from tfdata_kit.catalog.description import Description
from tfdata_kit.catalog.file_scan import iter_blocks, with_guessed_type
from tfdata_kit.catalog.finding import find_files
from tfdata_kit.catalog.inferred_schema import observed_description, stated_description
from tfdata_kit.catalog.record_columns import stored_outputs
from tfdata_kit.catalog.schema import Feature, Schema
from tfdata_kit.catalog.selection import WHOLE, Selection
from tfdata_kit.catalog.shards import read_in_order
from tfdata_kit.catalog.statistics import FeatureStatistics
from tfdata_kit.catalog.vocabulary.files import Pair
from tfdata_kit.catalog.vocabulary.merging import read_vocabulary
from tfdata_kit.convert.parallel import Workers, ordered_map
from tfdata_kit.errors import DataError, UsageError, listing
from tfdata_kit.features.cells import Cells
from tfdata_kit.features.frames import frame_feature, frame_pieces
from tfdata_kit.formats.record_file import FileFormat
from tfdata_kit.formats.record_types import PbType
from tfdata_kit.io import filesystem
from tfdata_kit.native.feature_stats import FeatureStats
from tfdata_kit.native.record_columns import read_columns
from tfdata_kit.native.records import Records
from tfdata_kit.tables.frames import arrow_column, frame_columns, is_frame

SCHEMA_BYTES = 64 << 20
_PIECE_BYTES = 8 << 20
Pieces = Iterator[dict[str, Cells]]


@dataclass
class TrainingRows:
    """Attributes:
    read: Makes the one pass, over the given columns.
    on_request: Columns that no glob matches.
    unusable, categories: Columns of a frame that hold no feature, or are typed as categories.
    count, statistics, stored_counts: Of exactly these rows, if a manifest has them.
    overall: Of all splits, which must get the same shapes and types.
    """

    schema: Schema
    read: Callable[[list[Feature]], Pieces]
    on_request: Collection[str] = ()
    unusable: Collection[str] = ()
    categories: Collection[str] = ()
    marks: Collection[str] = ()
    count: int | None = None
    statistics: FeatureStatistics = field(default_factory=dict)
    overall: FeatureStatistics = field(default_factory=dict)
    stored_counts: Callable[[list[str]], Iterable[tuple[str, Iterator[list[Pair]]]]] = lambda _: ()
    notes: list[str] = field(default_factory=list)


def training_rows(
    data: Any,
    split: str | None,
    schema: Any,
    selection: Selection = WHOLE,
    storage_options: filesystem.StorageOptions = None,
) -> TrainingRows:
    patterns = list(data) if isinstance(data, list | tuple) else [data]
    if patterns and all(isinstance(path, str | bytes | os.PathLike) for path in patterns):
        paths = [filesystem.normalize(path, storage_options) for path in patterns]
        return _of_paths(paths, split, schema, selection)
    if split is not None:
        raise UsageError("split= is for the path of a converted dataset.")
    if selection != WHOLE:
        raise UsageError("start=, end= and version= are for the path of a converted dataset.")
    if hasattr(data, "pipeline"):
        return _of_dataset(data, schema)
    if not is_frame(data):
        raise UsageError(
            "Encoder.fit takes paths, a dataset of records such as PBDataset's, or a frame, not "
            f"{type(data).__name__}."
        )
    if schema is not None:
        raise UsageError("schema= is for records. A frame has its own types.")
    return _of_frame(frame_columns(data))


def _of_frame(columns: dict[str, Any]) -> TrainingRows:
    schema, unusable, categories = {}, set(), set()
    for name in columns:
        feature = None
        with contextlib.suppress(DataError):
            columns[name] = arrow_column(name, columns[name])
            feature = frame_feature(name, columns[name])
        schema[name] = feature or Feature(name, "string")
        if not feature:
            unusable.add(name)
        elif pa.types.is_dictionary(columns[name].type):
            categories.add(name)
    read = functools.partial(frame_pieces, columns)
    return TrainingRows(schema, read, unusable=unusable, categories=categories)


def _of_paths(
    patterns: list[str], split: str | None, schema: Any, selection: Selection
) -> TrainingRows:
    if (found := find_files(patterns, split, selection=selection)) is None:
        raise filesystem.not_found(patterns[0])
    if not found.index:
        if split is not None:
            raise UsageError("split= is for converted datasets, and these files have no manifest.")
        file_format = with_guessed_type(found.paths, FileFormat())
        assert file_format.output_type
        blocks = (block for path in found.paths for block in iter_blocks(path, file_format))
        return _of_unlisted(blocks, file_format.output_type, schema)
    if schema is not None:
        raise UsageError("schema= is for records without a manifest, and these have one.")
    description = found.index.description
    rows = _of_records(read_in_order(found.index.files), PbType.TF_EXAMPLE, description)
    if not (manifest := found.manifest):
        return rows
    first, *others = names = found.index.splits
    rows.count, rows.statistics = sum(manifest.splits[n].records for n in names), description.own
    if not others:
        rows.stored_counts = functools.partial(read_vocabulary, manifest, first)
    return rows


def _of_dataset(dataset: Any, schema: Any) -> TrainingRows:
    info = dataset.info
    if info.record_type in (PbType.PLAINTEXT, PbType.EXAMPLEBATCH):
        raise UsageError(f"{info.record_type.name} records have no columns. Read them as EXAMPLE.")
    if dataset.pipeline.length == -1:
        raise UsageError("This dataset never ends. Fit the encoder before repeat, or on take(n).")
    blocks = (Records.of(block) for block in dataset.blocks.as_numpy_iterator())
    if schema is None and info.describe:
        return _of_records(blocks, info.record_type, info.describe(), info.checked)
    return _of_unlisted(blocks, info.record_type, schema, info.checked)


def _of_unlisted(
    blocks: Iterator[Records], record_type: PbType, schema: Any, checked: bool = True
) -> TrainingRows:
    """The first records give the schema, and wait in memory, so none is read twice."""
    if schema is not None:
        return _of_records(blocks, record_type, stated_description(schema, record_type), checked)
    seen, first, size = FeatureStats(record_type), [], 0
    while size < SCHEMA_BYTES and (block := next(blocks, None)) is not None:
        seen.add(block)
        first.append(block)
        size += int(block.sizes.sum())

    def every_block() -> Iterator[Records]:
        while first:
            yield first.pop(0)
        for block in blocks:
            seen.add(block)
            yield block
        if late := observed_description(seen, record_type, False).schema.keys() - rows.schema:
            rows.notes.append(
                f"Left out, as the first records lack them: {listing(sorted(late))}. Pass schema=."
            )

    description = observed_description(seen, record_type, True)
    rows = _of_records(every_block(), record_type, description, checked)
    return rows


def _of_records(
    blocks: Iterator[Records], record_type: PbType, description: Description, checked: bool = True
) -> TrainingRows:
    def read(features: list[Feature]) -> Pieces:
        outputs = stored_outputs(description, features)

        def piece(records: Records) -> dict[str, Cells]:
            columns = read_columns(records, record_type, outputs, checked)
            return {f.name: Cells.of_lists(f, c) for f, c in zip(features, columns, strict=True)}

        return ordered_map(piece, _joined(blocks), Workers(1))

    return TrainingRows(
        description.schema,
        read,
        description.on_request | description.of_sampling,
        unusable=[name for name, feature in description.schema.items() if feature.tensor],
        marks=description.marks,
        overall=description.overall,
    )


def _joined(blocks: Iterator[Records]) -> Iterator[Records]:
    """Each piece costs some calls for each column, which only many rows make up for."""
    waiting, size = [], 0
    for block in blocks:
        waiting.append(block)
        if (size := size + int(block.sizes.sum())) >= _PIECE_BYTES:
            yield Records.join(waiting)
            waiting, size = [], 0
    yield Records.join(waiting)
