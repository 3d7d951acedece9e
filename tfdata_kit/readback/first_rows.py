"""What `head` shows."""

from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from tfdata_kit.display import Grid, Shown, shortened
from tfdata_kit.readback.texts import plain_texts

_LONGEST_CELL = 40


class Head(Shown):
    """The first rows, whole in `table`, which is a `pyarrow.Table`. Long cells are shown cut."""

    def __init__(self, table: pa.Table) -> None:
        self.table = table

    def __len__(self) -> int:
        return len(self.table)

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return iter(self.table.to_pylist())

    def parts(self) -> Iterator[Grid]:
        columns = [_cells(column.combine_chunks()) for column in self.table.columns]
        yield Grid(self.table.column_names, list(zip(*columns, strict=True)))


def _cells(column: pa.Array) -> list[str | None]:
    if column.type == pa.binary():
        return [None if own is None else f"<{len(own):,} bytes>" for own in column.to_pylist()]
    return [
        None if text is None else shortened(text or '""', _LONGEST_CELL)
        for text in plain_texts(column).to_pylist()
    ]
