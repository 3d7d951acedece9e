"""Collects a split's blocks in one file, then cuts that into shards.

Equal shards in input order need the number of rows, which is known only at the end. Cutting
copies compressed blocks as they are, and opens only the one at each border.
"""

import bisect
import contextlib
import hashlib
import itertools
import math
import os
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from tfdata_kit.catalog import naming
from tfdata_kit.catalog.manifest import Block, Shard
from tfdata_kit.catalog.shards import frame_starts
from tfdata_kit.convert.parallel import Workers, ordered_map
from tfdata_kit.errors import UsageError
from tfdata_kit.formats.block_codec import BLOCK_BYTES, BlockCodec, PackedBlock
from tfdata_kit.io.atomic import durable_file
from tfdata_kit.options.declarations import spell

SHARD_BYTES = 128_000_000


def block_borders(frame_sizes: np.ndarray) -> list[tuple[int, int]]:
    """Divides frames into ranges of similar size, each near `BLOCK_BYTES`."""
    if len(frame_sizes) == 0:
        return []
    ends = np.cumsum(frame_sizes)
    count = max(1, round(int(ends[-1]) / BLOCK_BYTES))
    cuts = np.searchsorted(ends, np.arange(1, count) * int(ends[-1]) // count) + 1
    return list(itertools.pairwise(sorted({0, *cuts.tolist(), len(ends)})))


class _ShardRange(NamedTuple):
    name: str
    start: int  # In rows of the whole spool.
    end: int


class Spool:
    def __init__(self, staging: str, split: str, codec: BlockCodec) -> None:
        self._staging, self._split, self._codec = staging, split, codec
        self._file = open(os.path.join(staging, f"_{split}.spool"), "w+b")  # noqa: SIM115
        self._blocks: list[PackedBlock] = []
        self._offsets = [0]
        self._first_rows = [0]
        self._partitions: dict[str, int] = {}  # The first block of each. They come one by one.

    def append(self, partition: str, block: PackedBlock, data: Any) -> None:
        self._file.write(data)
        self._partitions.setdefault(partition, len(self._blocks))
        self._blocks.append(block)
        self._offsets.append(self._offsets[-1] + block.size)
        self._first_rows.append(self._first_rows[-1] + block.records)

    def close(self) -> None:
        # After a full disk, closing would raise that error again.
        with contextlib.suppress(OSError):
            self._file.close()

    def write_shards(self, count: int | None, workers: int) -> list[Shard]:
        """Writes `count` shards for each partition, which differ by at most one row."""
        self._file.flush()
        # Last to first, so that the spool shrinks as the shards grow.
        ranges = list(self._plan(count))[::-1]
        shards = []
        with contextlib.closing(
            ordered_map(self._write_shard, ranges, Workers(workers))
        ) as results:
            for shard_range, shard in zip(ranges, results, strict=True):
                shards.append(shard)
                needed = bisect.bisect_left(self._first_rows, shard_range.start)
                self._file.truncate(self._offsets[needed])
        return shards[::-1]

    def _plan(self, count: int | None) -> Iterator[_ShardRange]:
        partitions = self._partitions or {"": 0}
        borders = itertools.pairwise([*partitions.values(), len(self._blocks)])
        for partition, (first, last) in zip(partitions, borders, strict=True):
            start, rows = self._first_rows[first], self._first_rows[last] - self._first_rows[first]
            size = self._offsets[last] - self._offsets[first]
            total = count or max(1, min(math.ceil(size / SHARD_BYTES), rows))
            if total > naming.MAX_SHARDS:
                raise UsageError(
                    f"This would take {total:,} shards. Ask for fewer with {spell('shards')}."
                )
            even, spare = divmod(rows, total)
            for index in range(total):
                name = naming.shard_name(
                    partition, self._split, index, total, self._codec.compression
                )
                end = start + even + (index < spare)
                yield _ShardRange(name, start, end)
                start = end

    def _pieces(self, start: int, end: int) -> Iterator[tuple[PackedBlock, Any]]:
        index = bisect.bisect_right(self._first_rows, start) - 1
        while start < end:
            block, first = self._blocks[index], self._first_rows[index]
            data = os.pread(self._file.fileno(), block.size, self._offsets[index])
            low, high = start - first, min(end - first, block.records)
            if high - low == block.records:
                yield block, data
            else:
                frames = self._codec.unpack(data, block.raw_size)
                starts = frame_starts(frames, block.records)
                yield self._codec.pack(frames[starts[low] : starts[high]], high - low)
            start, index = first + high, index + 1

    def _write_shard(self, shard: _ShardRange) -> Shard:
        path = os.path.join(self._staging, shard.name)
        os.makedirs(os.path.dirname(path), exist_ok=True)
        digest = hashlib.sha256()
        packed: list[PackedBlock] = []
        index = []
        with durable_file(path) as file:

            def write(data: Any) -> None:
                file.write(data)
                digest.update(data)

            write(self._codec.header())
            for block, data in self._pieces(shard.start, shard.end):
                packed.append(block)
                index.append(Block(file.tell(), *block[:4]))
                write(data)
            write(self._codec.trailer(packed))
            return Shard(
                shard.name, shard.end - shard.start, file.tell(), digest.hexdigest(), index
            )
