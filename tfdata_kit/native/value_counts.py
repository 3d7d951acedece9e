"""A hash table that counts Arrow's binary or int64 values."""

import numpy as np
import pyarrow as pa

from tfdata_kit.native import arrays, core
from tfdata_kit.native.library import address
from tfdata_kit.native.text import Text

_ENTRY = np.dtype([("head", "i8"), ("count", "i8"), ("size", "u4"), ("tail", "u4")])
_VALUES_AT_ONCE = 1 << 17
_MOST_WORDS = 2**32


class CountTable:
    """Its entries are in the order in which they came, until `sort`."""

    def __init__(self) -> None:
        self.size = self._tail_words = 0
        self._entries, self._tails = np.empty(0, _ENTRY), np.empty(0, np.uint64)
        self._slots = np.empty(0, np.uint32)
        self._are_integers = False

    @property
    def value_sizes(self) -> np.ndarray:
        return self._entries["size"][: self.size]

    def add(self, values: pa.Array, weights: np.ndarray | None = None) -> None:
        """Nulls are left out."""
        for start in range(0, len(values), _VALUES_AT_ONCE):
            some = values.slice(start, _VALUES_AT_ONCE)
            self._are_integers = some.type == pa.int64()
            text = _bytes_of(some) if self._are_integers else Text.from_arrow(some)
            self._reserve(len(some), int(text.ends[-1] - text.starts[0]) // 8)
            present = arrays.presence(some) if some.null_count else None
            state = self._state()
            core.counts_add(
                state, text.struct(), present, None if weights is None else weights[start:]
            )
            self.size, self._tail_words = int(state[1]), int(state[3])

    def _reserve(self, entries: int, words: int) -> None:
        if max(2 * (self.size + entries), self._tail_words + words) >= _MOST_WORDS:
            raise MemoryError("A vocabulary cannot hold more than 32 GB of distinct values.")
        self._entries = _with_room(self._entries, self.size, entries)
        self._tails = _with_room(self._tails, self._tail_words, words)
        if len(self._slots) < (least := 2 * (self.size + entries)):
            self._slots = np.zeros(1 << (least - 1).bit_length(), np.uint32)
            core.counts_index(self._state())

    def _state(self) -> np.ndarray:
        """The fields of the C++ struct `Counts`."""
        fields = (
            *(address(self._entries), self.size),
            *(address(self._tails), self._tail_words),
            *(address(self._slots), len(self._slots).bit_length() - 1),
        )
        return np.array(fields, np.int64)

    def sort(self) -> None:
        """By falling count. Of equal counts, the smaller value comes first."""
        self._slots = np.empty(0, np.uint32)
        core.counts_sort(self._state(), self._are_integers)

    def table(self, start: int, end: int) -> pa.Table:
        """The `values` and `counts` of entries whose values take less than 2 GiB."""
        entries = self._entries[start:end]
        if self._are_integers:
            values = arrays.from_numbers(entries["head"].copy())
        else:
            offsets = np.zeros(len(entries) + 1, np.int32)
            np.cumsum(entries["size"], dtype=np.int32, out=offsets[1:])
            data = np.empty(int(offsets[-1]) + 8, np.uint8)
            core.counts_values(self._state(), start, len(entries), data)
            values = arrays.from_buffers(pa.binary(), len(entries), None, offsets, data)
        counts = arrays.from_numbers(entries["count"].copy())
        return pa.Table.from_arrays([values, counts], ["values", "counts"])

    def plain_json(self, start: int, end: int) -> bytes | None:
        """The same as pairs, with commas between them. None if some value needs an escape."""
        out = np.empty(int(self.value_sizes[start:end].sum()) + 48 * (end - start), np.uint8)
        size = core.counts_json(self._state(), start, end - start, self._are_integers, out)
        return out[: size - len(", ")].tobytes() if size else None


def _bytes_of(integers: pa.Array) -> Text:
    bounds = np.arange(0, 8 * len(integers) + 1, 8, dtype=np.int32)
    return Text.between(arrays.numbers(integers).view(np.uint8), bounds)


def _with_room(array: np.ndarray, used: int, more: int) -> np.ndarray:
    if used + more <= len(array):
        return array
    larger = np.empty(2 * used + more, array.dtype)  # What is never written takes no memory.
    larger.view(np.uint8)[: used * array.itemsize] = array[:used].view(np.uint8)
    return larger
