"""Columns of text cells that point into one buffer."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from tfdata_kit.native import arrays, core
from tfdata_kit.native.library import address


@dataclass(frozen=True)
class Text:
    """Cell i is `data[starts[i]:ends[i]]`. `starts` and `ends` are int32, with one stride.

    If they are known to have nothing between them, `bounds` holds both.
    """

    data: np.ndarray
    starts: np.ndarray
    ends: np.ndarray
    bounds: np.ndarray | None = None

    @classmethod
    def between(cls, data: np.ndarray, bounds: np.ndarray) -> Text:
        """What follows the last cell is cut off, since it may never have been written."""
        data = data[: bounds[-1]] if bounds[-1] else np.zeros(1, np.uint8)
        return cls(data, bounds[:-1], bounds[1:], bounds)

    @classmethod
    def from_arrow(cls, array: pa.Array) -> Text:
        """Views a string or binary array."""
        if len(array) == 0:
            return cls.between(np.zeros(1, np.uint8), np.zeros(1, np.int32))
        _, offsets, data = array.buffers()
        bounds = np.frombuffer(offsets, np.int32, len(array) + 1, 4 * array.offset)
        return cls.between(np.frombuffer(data or b"\0", np.uint8), bounds)

    @classmethod
    def of(cls, cells: Sequence[str]) -> Text:
        # Not by `pa.array`, whose first call imports pandas, if that is installed.
        encoded = [cell.encode() for cell in cells]
        bounds = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
        return cls.between(np.frombuffer(b"".join(encoded) or b"\0", np.uint8), bounds)

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, index: int) -> bytes:
        return self.data[self.starts[index] : self.ends[index]].tobytes()

    def take(self, indices: np.ndarray) -> Text:
        return Text(self.data, self.starts[indices], self.ends[indices])

    def gathered(self, indices: np.ndarray, present: np.ndarray) -> Text | None:
        """A copy of those cells, blank where not `present`. None past one buffer's limit."""
        bounds = np.empty(len(indices) + 1, np.int32)
        arguments = (self.struct(), len(self.data), indices, present, len(indices), bounds)
        if (size := core.text_gather(*arguments, None)) < 0:
            return None
        core.text_gather(*arguments, data := np.empty(size + 16, np.uint8))
        return Text.between(data, bounds)

    def as_text(self) -> Text:
        return self

    def blanked(self, blank: np.ndarray) -> Text:
        ends = np.where(blank, self.starts, self.ends)
        return Text(self.data, np.ascontiguousarray(self.starts), ends)

    def words(self) -> list[int]:
        """The fields of the C++ struct `Text`."""
        pointers = [address(self.data), address(self.starts), address(self.ends)]
        return [*pointers, self.starts.strides[0] // 4, len(self)]

    def struct(self) -> np.ndarray:
        return np.array(self.words(), np.int64)

    def to_arrow(self, present: np.ndarray | None = None, blank_is_null: bool = False) -> pa.Array:
        offsets, data = self._joined()
        if blank_is_null:
            present = offsets[1:] > offsets[:-1]
        return arrays.from_buffers(pa.binary(), len(self), present, offsets, data)

    def _joined(self) -> tuple[np.ndarray, np.ndarray]:
        if (bounds := self.bounds) is not None:
            return bounds - bounds[0] if bounds[0] else bounds, self.data[bounds[0] : bounds[-1]]
        offsets, data = np.empty(len(self) + 1, np.int32), np.empty(len(self.data) + 16, np.uint8)
        if (size := core.text_join(self.struct(), len(self.data), offsets, data)) < 0:
            raise ValueError("The cells overlap.")
        return offsets, data[:size].copy()

    def is_any_of(self, tokens: Sequence[bytes]) -> np.ndarray:
        found = np.zeros(len(self), bool)
        for token in tokens:
            core.text_find(self.struct(), token, len(token), found)
        return found

    def split(self, separator: bytes, present: np.ndarray) -> tuple[Text, np.ndarray]:
        """The trimmed items of the cells that are present, and each cell's range of items."""
        splits = np.empty(len(self) + 1, np.int64)
        arguments = (self.struct(), separator, len(separator), present, splits)
        spans = np.empty((core.text_split(*arguments, None), 2), np.int32)
        core.text_split(*arguments, spans)
        return Text(self.data, spans[:, 0], spans[:, 1]), splits

    def hashes(self) -> np.ndarray:
        hashes = np.empty(len(self), np.uint64)
        core.text_hash(self.struct(), hashes)
        return hashes
