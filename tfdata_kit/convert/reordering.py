"""Brings rows into the order of their splits and partitions, and shuffles them within those."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from tfdata_kit.convert import spool
from tfdata_kit.convert.external_sort import ExternalSort
from tfdata_kit.convert.routing import PARTITION_BITS
from tfdata_kit.options.checks import MAX_SPLITS
from tfdata_kit.options.declarations import Options

_SPLIT_BITS = (MAX_SPLITS - 1).bit_length()


class Reordering:
    """Sorts by a key of: split | partition, if there are any | random bits, if shuffling."""

    def __init__(self, directory: str, options: Options) -> None:
        self._sort = ExternalSort(directory)
        self._partition_bits = PARTITION_BITS if options.partition_by_time else 0
        self._free_bits = np.uint64(64 - _SPLIT_BITS - self._partition_bits)
        # NumPy keeps a bit generator's raw stream the same in every release.
        self._random = np.random.PCG64(options.seed or 0) if options.shuffle else None

    def add(self, splits: np.ndarray, partitions: np.ndarray, frames: pa.Array) -> None:
        keys = (splits << self._partition_bits | partitions).astype(np.uint64) << self._free_bits
        if self._random:
            keys |= self._random.random_raw(len(keys)) >> (np.uint64(64) - self._free_bits)
        self._sort.add(keys, frames)

    def blocks(self) -> Iterator[tuple[int, int, np.ndarray, int]]:
        """Yields the split, partition, frames and record count of each block."""
        for batch in self._sort.batches():
            places = batch.column(0).to_numpy() >> self._free_bits
            _, offset_buffer, data_buffer = batch.column(1).buffers()
            offsets = np.frombuffer(offset_buffer, np.int64, batch.num_rows + 1)
            data = np.frombuffer(data_buffer, np.uint8)
            starts = [0, *(np.flatnonzero(np.diff(places)) + 1).tolist()]
            for first, last in zip(starts, [*starts[1:], batch.num_rows], strict=True):
                split, partition = divmod(int(places[first]), 1 << self._partition_bits)
                own = offsets[first : last + 1]
                for start, end in spool.block_borders(np.diff(own)):
                    yield split, partition, data[own[start] : own[end]], end - start
