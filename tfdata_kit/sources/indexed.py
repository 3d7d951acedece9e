"""Reads the shards that a manifest indexes: in parallel, with a known length, in any order."""

from typing import Any

from tfdata_kit.records.dataset import RecordDataset
from tfdata_kit.records.parts import digest
from tfdata_kit.sources.block_table import BlockTable
from tfdata_kit.sources.reading import Reading
from tfdata_kit.sources.sharding import SourcePart
from tfdata_kit.storage.indexed_files import IndexedFiles


def indexed_dataset(index: IndexedFiles, reading: Reading) -> RecordDataset:
    """The records in order, or this worker's equal stretch of them."""
    total = sum(file.shard.records for file in index.files)
    start, end = reading.share.span(total)
    skip = reading.format.skip_damage
    table = BlockTable(index.files, start, end, skip)

    def facts() -> dict[str, Any]:
        blocks = [file.shard.blocks for file in index.files]
        return {"the number of records": total, "the shards' checksum": digest(blocks)}

    part = SourcePart("converted dataset", reading.share, facts)
    return RecordDataset(
        part.marked(table.read()),
        reading.info(lambda: index.description, has_manifest=True),
        length=None if skip else end - start,
        shuffler=lambda how: part.marked(table.read(how)),
        # A skipped block would leave a short bundle.
        bundler=None if skip else lambda size, how: part.marked(table.read(how, size)).unbatch(),
    )
