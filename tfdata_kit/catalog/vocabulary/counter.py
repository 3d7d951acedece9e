"""Counts the values of a `--vocab` column, in time and memory linear in the distinct ones.

Values stay in Arrow's arrays, dealt by hash into buckets. All work is on one bucket, or on one
range of the sorted result, so it needs little memory of its own and stays in the cache.
"""

import bisect
import itertools
from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa

from tfdata_kit.native.text import Text

_BUCKET_BITS = 6
_BATCH_VALUES = 1 << 17
BY_COUNT = [("counts", "descending"), ("values", "ascending")]


class ValueCounter:
    def __init__(self) -> None:
        self._waiting: list[pa.Table] = []
        self._buckets: list[list[pa.Table]] = [[] for _ in range(1 << _BUCKET_BITS)]
        self._waiting_size = self._merged_size = 0
        self._is_dealt = False
        self.size = 0  # The distinct values, or up to about twice as many.

    def add(self, counts: pa.Table) -> None:
        self._waiting.append(counts)
        self._waiting_size += len(counts)
        self.size += len(counts)
        if self._waiting_size >= _BATCH_VALUES:
            self._deal()
            # Waiting until the size has doubled keeps the total work linear.
            if self.size >= 2 * self._merged_size:
                self._merge()

    def add_pairs(self, batches: Iterable[list[tuple[str | int, int]]]) -> None:
        """As `most_common` gives them."""
        pairs: list[tuple[str | int, int]] = []
        for batch in itertools.chain(filter(None, batches), [[]]):
            pairs += batch
            if pairs and (not batch or len(pairs) >= _BATCH_VALUES):
                values = [
                    v.encode(errors="surrogateescape") if isinstance(v, str) else v
                    for v, _ in pairs
                ]
                self.add(pa.table({"values": values, "counts": [count for _, count in pairs]}))
                pairs = []

    def table(self) -> pa.Table | None:
        """Each value once, with its count, in no order. None if there are none."""
        self._deal()
        self._merge()
        tables = [bucket[0] for bucket in self._buckets if bucket]
        return pa.concat_tables(tables) if tables else None

    def most_common(self) -> Iterator[list[tuple[str | int, int]]]:
        """Batches of values and counts. Of equal counts, the smaller value comes first."""
        self._deal()
        self._merge()
        for bucket in self._buckets:
            bucket[:] = [table.sort_by(BY_COUNT) for table in bucket]
        runs = sorted((bucket[0] for bucket in self._buckets if bucket), key=len)
        if not runs:
            return
        # Any bucket is a random sample, so its values cut all of them into even ranges.
        step = max(_BATCH_VALUES // len(runs), 1)
        borders = [_key(runs[-1], row) for row in range(step, len(runs[-1]), step)]
        cuts = [[0, *_places(run, borders), len(run)] for run in runs]
        for i in range(len(borders) + 1):
            parts = [run[own[i] : own[i + 1]] for run, own in zip(runs, cuts, strict=True)]
            table = pa.concat_tables(parts).combine_chunks().sort_by(BY_COUNT)
            values = table["values"].to_pylist()
            if pa.types.is_binary(table["values"].type):
                values = [value.decode(errors="surrogateescape") for value in values]
            yield list(zip(values, table["counts"].to_numpy().tolist(), strict=True))

    def _deal(self) -> None:
        if self._waiting_size:
            table = pa.concat_tables(self._waiting).combine_chunks()
            # Few values are not worth the calls that each bucket costs.
            if not self._is_dealt and self.size < _BATCH_VALUES // 4:
                self._buckets[0].append(table)
                self._waiting, self._waiting_size = [], 0
                return
            if not self._is_dealt:
                table = pa.concat_tables([*self._buckets[0], table]).combine_chunks()
                self._buckets[0], self._is_dealt = [], True
            hashes = value_hashes(table["values"].chunk(0))
            places = (hashes >> np.uint64(64 - _BUCKET_BITS)).astype(np.uint8)
            ends = np.cumsum(np.bincount(places, minlength=len(self._buckets)))
            groups = np.split(np.argsort(places, kind="stable"), ends[:-1])
            for bucket, rows in zip(self._buckets, groups, strict=True):
                if len(rows):
                    bucket.append(table.take(rows))
        self._waiting, self._waiting_size = [], 0

    def _merge(self) -> None:
        for bucket in filter(None, self._buckets):
            table = pa.concat_tables(bucket)
            encoded = table["values"].combine_chunks().dictionary_encode()
            counts = np.zeros(len(encoded.dictionary), np.int64)
            np.add.at(counts, encoded.indices.to_numpy(), table["counts"].to_numpy())
            bucket[:] = [pa.table({"values": encoded.dictionary, "counts": counts})]
        self.size = self._merged_size = sum(len(bucket[0]) for bucket in self._buckets if bucket)


def value_hashes(values: pa.Array) -> np.ndarray:
    """Datasets store these, so they must never change."""
    is_text = pa.types.is_binary(values.type)
    hashes = Text.from_arrow(values).hashes() if is_text else values.to_numpy()
    return hashes.view(np.uint64) * np.uint64(0x9E3779B97F4A7C15)


def _key(table: pa.Table, row: int) -> tuple[int, bytes | int]:
    return -table["counts"][row].as_py(), table["values"][row].as_py()


def _places(run: pa.Table, keys: list[tuple[int, bytes | int]]) -> list[int]:
    return [bisect.bisect_left(range(len(run)), k, key=lambda row: _key(run, row)) for k in keys]
