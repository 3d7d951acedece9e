"""`KeyCounts`: how often each value of a column occurs, in bounded memory."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tfdata_kit.catalog.vocabulary.counter import BY_COUNT, ValueCounter, count_values
from tfdata_kit.features.keys import keys_of
from tfdata_kit.native.ids import fingerprints
from tfdata_kit.native.text import Text

MOST_DISTINCT = 1_000_000
_BYTES_EACH = 64  # Longer values count as several against a limit.
_SAMPLED_KEYS = 1 << 15


class KeyCounts:
    """Exact up to `limit` distinct values.

    Past it, with `keeps_frequent`, the rarest are forgotten again and again, so counts are lower
    bounds. Without, the counts stay exact, but are those of a random sample of the values.
    """

    def __init__(self, value_type: pa.DataType, limit: int, keeps_frequent: bool) -> None:
        self.limit, self.is_past_limit = limit, False
        self._schema = pa.schema([("values", value_type), ("counts", pa.int64())])
        self._keeps_frequent, self._room = keeps_frequent, limit
        self._counter, self._bytes = ValueCounter(), 0
        self._sampled_bits = 0

    def add(self, values: pa.Array) -> None:
        self._add(count_values(values))

    def add_pairs(self, pairs: list[tuple[str | int, int]]) -> None:
        values = [v.encode(errors="surrogateescape") if isinstance(v, str) else v for v, _ in pairs]
        self._add(pa.table([values, [count for _, count in pairs]], self._schema))

    def table(self) -> pa.Table:
        """The columns "values" and "counts", in no order."""
        table = self._counter.table() or self._schema.empty_table()
        if self._is_past(table, self._room):
            self.is_past_limit = True
            table = self._frequent(table) if self._keeps_frequent else self._thinned(table)
            self._counter = ValueCounter()
            self._counter.add(table)
        self._bytes = table["values"].nbytes
        return table

    def _add(self, counts: pa.Table) -> None:
        counts = self._sampled(counts)
        self._counter.add(counts)
        self._bytes += counts["values"].nbytes
        if max(self._counter.size, self._bytes // _BYTES_EACH) > 2 * self._room:
            self.table()

    @staticmethod
    def _is_past(table: pa.Table, limit: int) -> bool:
        return max(len(table), table["values"].nbytes // _BYTES_EACH) > limit

    def _frequent(self, table: pa.Table) -> pa.Table:
        table = table.sort_by(BY_COUNT)[: self._room]
        if pa.types.is_binary(self._schema.types[0]):
            ends = np.cumsum(pc.binary_length(table["values"]).to_numpy() + 4)
            table = table[: np.searchsorted(ends, _BYTES_EACH * self._room)]
        return table.take(np.arange(len(table)))  # A slice would keep all in memory.

    def _thinned(self, table: pa.Table) -> pa.Table:
        self._room = min(self._room, _SAMPLED_KEYS)
        while self._is_past(table, self._room):
            self._sampled_bits += 1
            table = self._sampled(table)
        return table

    def _sampled(self, table: pa.Table) -> pa.Table:
        if not self._sampled_bits:
            return table
        hashes = fingerprints(Text.from_arrow(keys_of(table["values"].combine_chunks())))
        return table.filter(hashes >> np.uint64(64 - self._sampled_bits) == 0)
