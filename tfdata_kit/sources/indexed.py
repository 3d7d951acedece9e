"""Reads the shards that a manifest indexes: in parallel, with a known length, in any order."""

from typing import Any

from tfdata_kit.errors import UsageError, check_int, unknown_name
from tfdata_kit.records.dataset import RecordDataset, RecordInfo
from tfdata_kit.sources.block_table import BlockTable, IndexedFile
from tfdata_kit.storage.description import Description
from tfdata_kit.storage.manifest import Manifest
from tfdata_kit.storage.record_types import PbType


def files_of_split(manifest: Manifest, name: str) -> list[IndexedFile]:
    split = manifest.splits[name]
    return [IndexedFile(manifest.path_of(s.name), split.compression, s) for s in split.shards]


def check_on_corrupt(on_corrupt: str) -> bool:
    """Whether damage is to be skipped."""
    if on_corrupt not in ("error", "skip"):
        raise unknown_name("on_corrupt choice", on_corrupt, ("error", "skip"))
    return on_corrupt == "skip"


def indexed_dataset(
    files: list[IndexedFile],
    description: Description,
    *,
    shard_index: int = 0,
    shard_num: int = 1,
    on_corrupt: str = "error",
) -> RecordDataset:
    """The records of `files` in order, or one of `shard_num` equal stretches of them."""
    shard_num = check_int("shard_num", shard_num, 1)
    if check_int("shard_index", shard_index, 0) >= shard_num:
        raise UsageError(f"shard_index must be below shard_num ({shard_num}), not {shard_index}.")
    skip = check_on_corrupt(on_corrupt)
    total = sum(file.shard.records for file in files)
    start, end = (total * i // shard_num for i in (shard_index, shard_index + 1))
    table = BlockTable(files, start, end, skip)
    return RecordDataset(
        table.read(),
        RecordInfo(PbType.TF_EXAMPLE, lambda: description),
        length=None if skip else end - start,
        shuffler=table.read,
        # A skipped block would leave a short bundle.
        bundler=None if skip else lambda size, how: table.read(how, size).unbatch(),
    )


def open_dataset(manifest: Manifest, split: str | None, **options: Any) -> RecordDataset:
    name = manifest.choose_split(split)
    return indexed_dataset(
        files_of_split(manifest, name), Description.of_manifest(manifest, name), **options
    )
