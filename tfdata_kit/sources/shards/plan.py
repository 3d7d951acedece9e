"""Plans which blocks of a converted dataset a worker reads."""

import dataclasses
import functools
import itertools
import os
from dataclasses import dataclass
from typing import Any

import numpy as np

from tfdata_kit.catalog import shards
from tfdata_kit.catalog.indexed_files import IndexedFiles
from tfdata_kit.catalog.manifest import COMPRESSIONS, Block
from tfdata_kit.catalog.manifest.part_index import load_blocks
from tfdata_kit.formats.block_codec import BLOCK_BYTES
from tfdata_kit.io import filesystem
from tfdata_kit.io.json_values import digest
from tfdata_kit.sources.options import ReadOptions
from tfdata_kit.sources.plan import SourcePlan
from tfdata_kit.sources.share import Share

_COLUMNS = (*Block._fields, "compression", "low", "high")
ROW_WIDTH = len(_COLUMNS)
# A call that makes whole bundles shares a block with the next, which is so read twice.
_BLOCKS_PER_BUNDLING_CALL = 8
_MOST_IN_A_BUNDLE = 1024  # Records, unless a batch has more.


@dataclass(frozen=True, kw_only=True, eq=False)
class ShardPlan(SourcePlan):
    """The blocks that hold a worker's stretch of the records, in order.

    Attributes:
        rows: Each is a `Block`, its compression, and the range of its records that is wanted.
        owners: Each row's file, as an index of `paths`.
    """

    index: IndexedFiles
    paths: list[str]
    rows: np.ndarray
    owners: np.ndarray

    @functools.cached_property
    def facts(self) -> dict[str, Any]:
        every = [file.shard for file in self.index.files]
        load_blocks(every)
        checksum = digest([list(shard.blocks) for shard in every])
        return {"record_count": self.total, "shard_checksum": checksum}

    @property
    def total(self) -> int:
        """The records of all workers."""
        return sum(file.shard.records for file in self.index.files)

    @functools.cached_property
    def whole(self) -> "ShardPlan":
        """The plan of a single worker."""
        return plan_shards(self.index, dataclasses.replace(self.options, share=Share()))

    def between(self, start: int, end: int) -> "ShardPlan":
        """Of a whole plan: that of the worker who has this stretch."""
        ends = np.cumsum(self.counts)
        firsts = ends - self.counts
        lows, highs = np.maximum(start - firsts, 0), np.minimum(end, ends) - firsts
        rows, is_own = np.column_stack([self.rows[:, :-2], lows, highs]), lows < highs
        own = {"rows": rows[is_own], "owners": self.owners[is_own]}
        return dataclasses.replace(self, length=end - start, first_number=start, **own)

    def stored_input(self) -> tuple[Any, Any]:
        directories = {os.path.dirname(filesystem.absolute(file.path)) for file in self.index.files}
        return [sorted(directories), self.index.splits], [f.shard.sha256 for f in self.index.files]

    @property
    def is_remote(self) -> bool:
        return any(map(filesystem.is_remote, self.paths))

    @property
    def counts(self) -> np.ndarray:
        return self._column("high") - self._column("low")

    @property
    def records_per_block(self) -> int:
        """Of a full block."""
        return BLOCK_BYTES * int(self._column("records").sum()) // max(self.raw_size, 1)

    @property
    def raw_size(self) -> int:
        return int(self._column("raw_size").sum())

    def bundle_size(self, batch_size: int) -> int:
        """Whole batches, as many as a block holds. 0 without a batch size."""
        most = min(_MOST_IN_A_BUNDLE, self.records_per_block)
        return batch_size and max(1, most // batch_size) * batch_size

    def call_ends(self, bundles: bool) -> np.ndarray:
        """The last row of each call. Small blocks, as in hourly partitions, go several to one."""
        sizes = self._column("raw_size")
        call_bytes = BLOCK_BYTES * (_BLOCKS_PER_BUNDLING_CALL if bundles else 1)
        return np.flatnonzero(np.diff((np.cumsum(sizes) - sizes // 2) // call_bytes, append=-1))

    def window_count(self, window_blocks: int) -> int:
        windows = -(-self.raw_size // (window_blocks * BLOCK_BYTES))
        return min(windows, len(self.rows))

    def _column(self, name: str) -> np.ndarray:
        return self.rows[:, _COLUMNS.index(name)]


def plan_shards(index: IndexedFiles, options: ReadOptions) -> ShardPlan:
    options = options.for_index()
    start, end = options.share.announced_span(sum(file.shard.records for file in index.files))
    skips = options.format.skip_damage
    paths: list[str] = []
    rows, owners = [], []
    firsts = itertools.accumulate((file.shard.records for file in index.files), initial=0)
    places = zip(index.files, firsts, strict=False)
    own = [(file, first) for file, first in places if start - file.shard.records < first < end]
    load_blocks(file.shard for file, _ in own)
    for file, first in own:
        for block in file.shard.blocks:
            low, high = max(start - first, 0), min(end - first, block.records)
            if low < high:
                rows.append((*block, COMPRESSIONS.index(file.compression), low, high))
                owners.append(len(paths))
            first += block.records
        if owners and owners[-1] == len(paths):
            paths.append(filesystem.absolute(file.path))
            # Fail now rather than hours into an epoch. Remote look-ups would be too slow.
            if not skips and not filesystem.is_remote(file.path):
                shards.check_size(file.path, file.shard)
    return ShardPlan(
        options=options,
        length=None if skips else end - start,
        first_number=start,
        has_manifest=True,
        describe=lambda: index.description,
        index=index,
        paths=paths,
        rows=np.array(rows, np.int64).reshape(-1, ROW_WIDTH),
        owners=np.array(owners, np.int64),
    )
