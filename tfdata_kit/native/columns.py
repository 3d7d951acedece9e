"""Encodes columns as framed `tf.train.Example`s."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from tfdata_kit.native import core
from tfdata_kit.native.library import address
from tfdata_kit.native.text import Text

_KINDS = {np.dtype(np.float32): 1, np.dtype(np.int64): 2, np.dtype(np.float64): 3}


@dataclass(frozen=True)
class Column:
    """The values of one feature over some rows.

    Attributes:
        values: Text, or contiguous int64, float32 or float64 numbers.
        present: Which rows have the feature. None means all, except those whose one text is empty.
        splits: For lists, row r holds `values[splits[r]:splits[r + 1]]`.
    """

    values: Text | np.ndarray
    present: np.ndarray | None = None
    splits: np.ndarray | None = None

    def presence(self) -> np.ndarray:
        if self.present is not None:
            return self.present
        if self.splits is not None:
            return np.ones(len(self.splits) - 1, bool)
        if isinstance(self.values, Text):
            return self.values.ends > self.values.starts
        return np.ones(len(self.values), bool)

    def value_indices(self, rows: np.ndarray) -> np.ndarray:
        """Where in `values` the values of `rows` are."""
        rows = rows[self.presence()[rows]]
        if self.splits is None:
            return rows
        starts, lengths = self.splits[rows], np.diff(self.splits)[rows]
        total = lengths.sum()
        return np.repeat(starts - (np.cumsum(lengths) - lengths), lengths) + np.arange(total)


class ExampleEncoder:
    """Measures every row at once, then encodes any choice of rows."""

    def __init__(self, columns: Mapping[str, Column], row_count: int) -> None:
        self._keep_alive = [(name.encode(), column) for name, column in columns.items()]
        self._structs = np.array([_struct(*pair) for pair in self._keep_alive], np.int64)
        self._contents = np.empty(row_count, np.int64)
        self.frame_sizes = np.empty(row_count, np.int64)
        rows = np.arange(row_count, dtype=np.int64)
        core.measure_examples(
            self._structs, len(columns), rows, row_count, self._contents, self.frame_sizes
        )

    def encode(self, rows: np.ndarray) -> np.ndarray:
        frames = np.empty(self.frame_sizes[rows].sum(), np.uint8)
        rows, width = np.ascontiguousarray(rows, np.int64), len(self._structs)
        core.encode_examples(self._structs, width, rows, len(rows), self._contents[rows], frames)
        return frames


def _struct(name: bytes, column: Column) -> list[int]:
    if isinstance(column.values, Text):
        kind, numbers, text = 0, 0, column.values.words()
    else:
        kind, numbers, text = _KINDS[column.values.dtype], address(column.values), [0] * 5
    masks = [address(column.present), address(column.splits)]
    return [address(name), len(name), kind, numbers, *masks, *text]
