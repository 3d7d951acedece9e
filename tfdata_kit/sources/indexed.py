"""Reads the shards that a manifest indexes: in parallel, with a known length, in any order."""

from tfdata_kit.records.dataset import RecordDataset
from tfdata_kit.sources.block_table import BlockTable
from tfdata_kit.sources.reading import Reading
from tfdata_kit.storage.indexed_files import IndexedFiles


def indexed_dataset(index: IndexedFiles, reading: Reading) -> RecordDataset:
    """The records in order, or this worker's equal stretch of them."""
    total = sum(file.shard.records for file in index.files)
    start, end = (
        total * i // reading.shard_num for i in (reading.shard_index, reading.shard_index + 1)
    )
    skip = reading.format.skip_damage
    table = BlockTable(index.files, start, end, skip)
    return RecordDataset(
        table.read(),
        reading.info(lambda: index.description, has_manifest=True),
        length=None if skip else end - start,
        shuffler=table.read,
        # A skipped block would leave a short bundle.
        bundler=None if skip else lambda size, how: table.read(how, size).unbatch(),
    )
