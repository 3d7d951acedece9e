"""Recognises a file that starts as the one before did, which spares judging its first rows."""

from typing import NamedTuple

from tfdata_kit.native.csv import Grid, last_row_border
from tfdata_kit.tables.csv.chunk import CsvLayout
from tfdata_kit.tables.csv.sample import CellKind, SampleRow, column_kinds, is_typed, sample_rows


class Likeness(NamedTuple):
    """Of a file whose table starts on its first line, and left nothing to remark on."""

    layout: CsvLayout
    columns: list[str]
    kinds: list[CellKind]
    row_bytes: int

    @classmethod
    def of(cls, layout: CsvLayout, columns: list[str], rows: list[SampleRow]) -> "Likeness":
        longest = max((len(row.text) for row in rows), default=0)
        return cls(layout, columns, column_kinds(rows, layout.width, 0.95), 2 * longest + 256)

    def data_offset(self, head: bytes) -> int | None:
        """None unless the same header stands above a row that can only be data."""
        header, dialect = self.layout.header or b"", self.layout.dialect
        if not head.startswith(header) or (dialect.escapes == "none" and b"\\" in head):
            return None
        start = head[: len(header) + self.row_bytes]
        grid = Grid(start[: last_row_border(start, dialect)], dialect)
        first = int(bool(header))
        if len(grid.rows) <= first or (header and grid.raw(0) != header):
            return None
        (row,) = sample_rows(grid, [first])
        if not row.well_formed or row.width != self.layout.width:
            return None
        typed = [pair for pair in zip(self.kinds, row.kinds, strict=True) if is_typed(pair[0])]
        present = [usual is own for usual, own in typed if own is not CellKind.MISSING]
        is_data = all(present) and bool(present or not typed)
        return int(grid.rows["start"][first]) if is_data else None
