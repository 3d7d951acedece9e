"""Serialized records that stay in the buffers they were read into."""

from __future__ import annotations

import ctypes
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from tfdata_kit.native.library import Buffer, address


@dataclass(frozen=True)
class Records:
    """Record i is `sizes[i]` bytes at `addresses[i]`, somewhere in `buffers`.

    Shuffling or joining records moves these two numbers and never the bytes.
    """

    addresses: np.ndarray
    sizes: np.ndarray
    buffers: tuple[object, ...] = ()

    @classmethod
    def inside(cls, buffer: Buffer, starts: np.ndarray, sizes: np.ndarray) -> Records:
        return cls(starts + address(buffer), sizes, (buffer,))

    @classmethod
    def of(cls, records: Sequence[bytes]) -> Records:
        sizes = np.fromiter(map(len, records), np.int64, len(records))
        return cls.inside(b"".join(records), np.cumsum(sizes) - sizes, sizes)

    @classmethod
    def join(cls, parts: Sequence[Records]) -> Records:
        if len(parts) == 1:
            return parts[0]
        nothing = np.zeros(0, np.int64)
        return cls(
            np.concatenate([nothing, *(part.addresses for part in parts)]),
            np.concatenate([nothing, *(part.sizes for part in parts)]),
            tuple(buffer for part in parts for buffer in part.buffers),
        )

    def __len__(self) -> int:
        return len(self.sizes)

    def __iter__(self) -> Iterator[bytes]:
        for start, size in zip(self.addresses.tolist(), self.sizes.tolist(), strict=True):
            yield ctypes.string_at(start, size)

    def __getitem__(self, index: int) -> bytes:
        return ctypes.string_at(int(self.addresses[index]), int(self.sizes[index]))

    def joined(self) -> bytes:
        """The records end to end."""
        ends = self.addresses + self.sizes
        if len(self) and len(self.buffers) == 1 and (ends[:-1] == self.addresses[1:]).all():
            return ctypes.string_at(int(self.addresses[0]), int(self.sizes.sum()))
        return b"".join(self)

    def arguments(self) -> tuple[np.ndarray, np.ndarray]:
        return (
            np.ascontiguousarray(self.addresses, np.int64),
            np.ascontiguousarray(self.sizes, np.int64),
        )

    def take(self, indices: slice | np.ndarray) -> Records:
        return Records(self.addresses[indices], self.sizes[indices], self.buffers)
