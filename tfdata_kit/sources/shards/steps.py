"""Reads the shards that a manifest indexes: in parallel, with a known length, in any order."""

import functools
from typing import Any

from tfdata_kit.catalog.indexed_files import IndexedFiles
from tfdata_kit.pipeline.batches.dataset import Bundles
from tfdata_kit.pipeline.dataset import RECORDS_PER_BLOCK, RecordDataset
from tfdata_kit.pipeline.external_state import digest
from tfdata_kit.pipeline.randomness import Shuffle
from tfdata_kit.sources.options import ReadOptions
from tfdata_kit.sources.shards.reader import BlockTable
from tfdata_kit.sources.share import SourceState


def indexed_dataset(index: IndexedFiles, reading: ReadOptions) -> RecordDataset:
    """The records in order, or this worker's equal stretch of them."""
    total = sum(file.shard.records for file in index.files)
    start, end = reading.share.span(total)
    skip = reading.format.skip_damage
    table = BlockTable(index.files, start, end, skip)

    @functools.cache
    def facts() -> dict[str, Any]:
        blocks = [file.shard.blocks for file in index.files]
        return {"record_count": total, "shard_checksum": digest(blocks)}

    part = SourceState("converted_dataset", reading.share, facts)

    def bundler(batch_size: int, how: Shuffle | None) -> Bundles:
        batches = max(1, min(RECORDS_PER_BLOCK, table.records_per_block) // batch_size)
        return Bundles(part.marked(table.read(how, batches * batch_size)).unbatch(), batches == 1)

    return RecordDataset(
        part.marked(table.read()),
        reading.info(lambda: index.description, has_manifest=True, first_number=start),
        length=None if skip else end - start,
        shuffler=lambda how: part.marked(table.read(how)),
        # A skipped block would leave a short bundle.
        bundler=None if skip else bundler,
    )
