"""`PBDataset`."""

from tfdata_kit.records.dataset import RecordDataset
from tfdata_kit.sources.indexed import open_dataset
from tfdata_kit.storage.filesystem import PathLike
from tfdata_kit.storage.manifest import read_manifest


def PBDataset(
    path: PathLike,
    *,
    split: str | None = None,
    shard_index: int = 0,
    shard_num: int = 1,
    on_corrupt: str = "error",
) -> RecordDataset:
    """The serialized records of a converted dataset."""
    return open_dataset(
        read_manifest(path),
        split,
        shard_index=shard_index,
        shard_num=shard_num,
        on_corrupt=on_corrupt,
    )
