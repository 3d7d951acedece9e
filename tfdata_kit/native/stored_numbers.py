"""Columns of numbers or truth values that an input holds in binary."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from tfdata_kit.native import arrays
from tfdata_kit.native.text import Text

# In the order of the C++ enum `Storage`.
STORAGES = [np.dtype(name) for name in ("bool", "int64", "uint64", "float32", "float64")]


@dataclass(frozen=True)
class StoredNumbers:
    """Acts as the `Text` of its values would, but prints only those that are asked for."""

    values: np.ndarray  # Contiguous, and of one of `STORAGES`.
    present: np.ndarray

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, index: int) -> bytes:
        return self.take(np.array([index])).as_text()[0]

    def take(self, indices: np.ndarray) -> StoredNumbers:
        return StoredNumbers(self.values[indices], self.present[indices])

    def as_text(self) -> Text:
        return Text.from_arrow(arrays.from_numbers(self.values, self.present).cast(pa.string()))

    def blanked(self, blank: np.ndarray) -> StoredNumbers:
        return StoredNumbers(self.values, self.present & ~blank)

    def is_any_of(self, tokens: Sequence[bytes]) -> np.ndarray:
        found = np.zeros(len(self), bool)
        for token in tokens:
            if (mark := _printed_as(token, self.values.dtype)) is None:
                continue
            if np.isnan(mark):
                found |= np.isnan(self.values)
            else:
                found |= (self.values == mark) & (np.signbit(self.values) == np.signbit(mark))
        return found


@functools.lru_cache
def _printed_as(token: bytes, dtype: np.dtype) -> np.generic | None:
    """The value whose text is `token`, if there is one."""
    try:
        value = (
            Text.of([token.decode()])
            .to_arrow()
            .view(pa.string())
            .cast(pa.from_numpy_dtype(dtype))[0]
        )
    except pa.ArrowInvalid:
        return None
    return dtype.type(value.as_py()) if value.cast(pa.string()).as_py() == token.decode() else None
