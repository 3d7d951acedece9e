"""Recognises a file that starts as the one before did, which spares judging its first rows.

It must come out as it would alone, or an append would not know it again. So whatever could make
a rule of `dialect.py` or `header.py` decide otherwise means that the file is not alike.
"""

from typing import NamedTuple

import numpy as np

from tfdata_kit.native import numbers
from tfdata_kit.native.csv import Grid, RowState, last_row_border
from tfdata_kit.tables.csv.chunk import CsvLayout
from tfdata_kit.tables.csv.dialect import CANDIDATES

_COLUMNS_TRIED = 4


class Likeness(NamedTuple):
    """Of a file whose table starts on its first line, and left nothing to remark on."""

    layout: CsvLayout
    columns: list[str]

    def data_offset(self, head: bytes) -> int | None:
        """None unless the same header stands above regular rows with a column of numbers."""
        header, dialect = self.layout.header or b"", self.layout.dialect
        if not head.startswith(header) or b"\\" in head:
            return None
        grid, first = Grid(head[: last_row_border(head, dialect)], dialect), int(bool(header))
        rows = grid.rows
        is_regular = (rows["state"] == RowState.FINE) & (rows["width"] == self.layout.width)
        if len(rows) < first + 3 or not is_regular.all() or (header and grid.raw(0) != header):
            return None
        if any(
            rival.encode() in grid.raw(0) for rival in CANDIDATES.replace(dialect.separator, "")
        ):
            return None
        return int(rows["start"][first]) if self._has_numbers(grid, first) else None

    def _has_numbers(self, grid: Grid, first: int) -> bool:
        """In one column, from the first two rows on. A row of units has none there."""
        starts = numbers.classify(
            grid.by_column(np.arange(first, first + 2), range(self.layout.width))
        )
        tried = np.flatnonzero((starts.reshape(-1, 2) & numbers.ANY_NUMBER).all(axis=1))[
            :_COLUMNS_TRIED
        ]
        rows = np.arange(first, len(grid.rows))
        return any(
            (
                numbers.classify(grid.by_column(rows, [column]))
                & (numbers.ANY_NUMBER | numbers.MISSING)
            ).all()
            for column in tried.tolist()
        )
