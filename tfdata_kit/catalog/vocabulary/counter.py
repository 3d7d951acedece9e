"""Counts the values of a `--vocab` column, in time and memory linear in the distinct ones."""

import itertools
import json
from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa

from tfdata_kit.native import arrays
from tfdata_kit.native.text import Text
from tfdata_kit.native.value_counts import CountTable

_BATCH_VALUES = 1 << 17
_BATCH_BYTES = 1 << 28
BY_COUNT = [("counts", "descending"), ("values", "ascending")]


class ValueCounter:
    """Takes and gives tables of `values` and `counts`."""

    def __init__(self) -> None:
        self._counts = CountTable()

    @property
    def size(self) -> int:
        return self._counts.size

    def add(self, counts: pa.Table) -> None:
        for batch in counts.to_batches():
            self._counts.add(batch["values"], arrays.numbers(batch["counts"]))

    def add_pairs(self, batches: Iterable[list[tuple[str | int, int]]]) -> None:
        """As `most_common` gives them."""
        for pairs in filter(None, batches):
            values = [
                v.encode(errors="surrogateescape") if isinstance(v, str) else v for v, _ in pairs
            ]
            self.add(pa.table({"values": values, "counts": [count for _, count in pairs]}))

    def table(self) -> pa.Table | None:
        """Each value once, with its count, in no order. None if there are none."""
        tables = list(itertools.starmap(self._counts.table, self._batches()))
        return pa.concat_tables(tables) if tables else None

    def most_common(self) -> Iterator[list[tuple[str | int, int]]]:
        """Batches of values and counts. Of equal counts, the smaller value comes first."""
        self._counts.sort()
        yield from itertools.starmap(self._pairs, self._batches())

    def as_json(self) -> Iterator[bytes]:
        """The pieces of a list of `most_common`'s pairs."""
        self._counts.sort()
        yield b"["
        for start, end in self._batches():
            yield b", " * bool(start)
            yield (
                self._counts.plain_json(start, end)
                or json.dumps(self._pairs(start, end), check_circular=False)[1:-1].encode()
            )
        yield b"]"

    def _batches(self) -> Iterator[tuple[int, int]]:
        start = 0
        while start < self.size:
            ends = np.cumsum(self._counts.value_sizes[start : start + _BATCH_VALUES])
            end = start + min(int(ends.searchsorted(_BATCH_BYTES)) + 1, len(ends))
            yield start, end
            start = end

    def _pairs(self, start: int, end: int) -> list[tuple[str | int, int]]:
        table = self._counts.table(start, end)
        values = table["values"].to_pylist()
        if pa.types.is_binary(table["values"].type):
            values = [value.decode(errors="surrogateescape") for value in values]
        return list(zip(values, arrays.numbers(table["counts"].chunk(0)).tolist(), strict=True))


def count_values(values: pa.Array) -> pa.Table:
    """Leaves out nulls and NaNs. Other floats must be whole numbers."""
    if pa.types.is_floating(values.type):
        values = arrays.from_numbers(arrays.stated_floats(values).astype(np.int64))
    counts = CountTable()
    counts.add(values)
    return counts.table(0, counts.size)


def value_hashes(values: pa.Array) -> np.ndarray:
    """Datasets store these, so they must never change."""
    is_text = pa.types.is_binary(values.type)
    hashes = Text.from_arrow(values).hashes() if is_text else values.to_numpy()
    return hashes.view(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
