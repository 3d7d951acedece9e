"""Collects a split's blocks in one file, then cuts that into shards.

Equal shards in input order need the number of rows, which is known only at the end. Cutting
copies compressed blocks as they are, and opens only the one at each border.
"""

import contextlib
import hashlib
import itertools
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from isal import isal_zlib

from tfdata_kit.catalog import naming
from tfdata_kit.catalog.commits.output import Destination
from tfdata_kit.catalog.manifest import Block, Shard
from tfdata_kit.catalog.shards import frame_starts
from tfdata_kit.convert.parallel import Workers, ordered_map
from tfdata_kit.errors import DataError, UsageError
from tfdata_kit.formats.block_codec import BLOCK_BYTES, BlockCodec, PackedBlock
from tfdata_kit.io import filesystem
from tfdata_kit.io.atomic import start_syncing
from tfdata_kit.options.declarations import spell

SHARD_BYTES = 128_000_000
_BLOCKS_AT_ONCE = 16


def block_borders(frame_sizes: np.ndarray) -> list[tuple[int, int]]:
    """Divides frames into ranges of similar size, each near `BLOCK_BYTES`."""
    if len(frame_sizes) == 0:
        return []
    ends = np.cumsum(frame_sizes)
    count = max(1, round(int(ends[-1]) / BLOCK_BYTES))
    cuts = np.searchsorted(ends, np.arange(1, count) * int(ends[-1]) // count) + 1
    return list(itertools.pairwise(sorted({0, *cuts.tolist(), len(ends)})))


class Spooled(NamedTuple):
    """Where a block waits, and the range of its records that is wanted."""

    path: str
    offset: int
    block: PackedBlock
    low: int
    high: int


class ShardJob(NamedTuple):
    name: str
    blocks: list[Spooled]


class Cutter(NamedTuple):
    """Makes the shards of one split: `shards` for each partition, which differ by at most a row."""

    destination: Destination
    split: str
    codec: BlockCodec
    shards: int | None

    def plan(self, partitions: dict[str, list[Spooled]]) -> Iterator[ShardJob]:
        # Format 1 shows a split without rows as an empty shard.
        for partition, blocks in (partitions or ({} if self.destination.run else {"": []})).items():
            rows, size = sum(s.high for s in blocks), sum(s.block.size for s in blocks)
            total = self.shards or max(1, min(math.ceil(size / SHARD_BYTES), rows))
            if total > naming.MAX_SHARDS:
                raise UsageError(
                    f"This would take {total:,} shards. Ask for fewer with {spell('shards')}."
                )
            (even, spare), left = divmod(rows, total), blocks[::-1]
            for index in range(total):
                name = naming.shard_name(
                    partition,
                    self.split,
                    index,
                    total,
                    self.codec.compression,
                    self.destination.run,
                )
                yield ShardJob(name, _take(left, even + (index < spare)))

    def write(self, job: ShardJob) -> Shard:
        digest = hashlib.sha256()
        packed: list[PackedBlock] = []
        index: list[Block] = []
        is_local = not filesystem.is_remote(self.destination.directory)
        with self.destination.writing(job.name) as file:

            def write(data: Any) -> None:
                file.write(data)
                digest.update(data)

            write(self.codec.header())
            for block, data in self._pieces(job.blocks):
                packed.append(block)
                index.append(Block(file.tell(), *block[:4]))
                write(data)
                if is_local and len(index) % _BLOCKS_AT_ONCE == 0:
                    start_syncing(file, index[-_BLOCKS_AT_ONCE].offset)
            write(self.codec.trailer(packed))
            size = file.tell()
        return Shard(job.name, sum(b.records for b in index), size, digest.hexdigest(), index)

    def _pieces(self, blocks: list[Spooled]) -> Iterator[tuple[PackedBlock, Any]]:
        for start in range(0, len(blocks), _BLOCKS_AT_ONCE):
            some = blocks[start : start + _BLOCKS_AT_ONCE]
            fetched = filesystem.each(_fetch, some, some[0].path)
            for (_, _, block, low, high), data in zip(some, fetched, strict=True):
                if high - low == block.records:
                    yield block, data
                else:
                    frames = self.codec.unpack(data, block.raw_size)
                    starts = frame_starts(frames, block.records)
                    yield self.codec.pack(frames[starts[low] : starts[high]], high - low)


def _fetch(spooled: Spooled) -> bytes:
    data = filesystem.read_range(spooled.path, spooled.offset, spooled.block.size)
    if isal_zlib.crc32(data) != spooled.block.crc32:
        raise DataError(f"{spooled.path} has changed while this run needed it. Run again.")
    return data


def _take(left: list[Spooled], rows: int) -> list[Spooled]:
    """From the end of `left`."""
    taken = []
    while rows:
        spooled = left.pop()
        if (high := min(spooled.low + rows, spooled.high)) < spooled.high:
            left.append(spooled._replace(low=high))
        taken.append(spooled._replace(high=high))
        rows -= high - spooled.low
    return taken


class Spool:
    """Attributes:
    partitions: The blocks of each. They come one partition after the other.
    """

    def __init__(self, path: str) -> None:
        self.path, self._size = path, 0
        self._file = open(path, "w+b")  # noqa: SIM115
        self.partitions: dict[str, list[Spooled]] = {}

    def append(self, partition: str, block: PackedBlock, data: Any) -> None:
        self._file.write(data)
        spooled = Spooled(self.path, self._size, block, 0, block.records)
        self.partitions.setdefault(partition, []).append(spooled)
        self._size += block.size

    def flush(self) -> None:
        self._file.flush()

    def close(self) -> None:
        # After a full disk, closing would raise that error again.
        with contextlib.suppress(OSError):
            self._file.close()

    def write_shards(self, cutter: Cutter, workers: int) -> list[Shard]:
        self.flush()
        # Last to first, so that the spool shrinks as the shards grow.
        jobs, shards = list(cutter.plan(self.partitions))[::-1], []
        # Two threads for each core, since they often wait for the disk. Uploads mostly wait.
        if filesystem.is_remote(cutter.destination.directory):
            workers = max(workers, 4)
        with contextlib.closing(ordered_map(cutter.write, jobs, Workers(2 * workers))) as results:
            for job, shard in zip(jobs, results, strict=True):
                shards.append(shard)
                for first in job.blocks[:1]:
                    self._file.truncate(first.offset + first.block.size * bool(first.low))
        return shards[::-1]
