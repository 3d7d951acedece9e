"""What every kind of input is reduced to: chunks of rows whose cells are still text."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Protocol

import numpy as np

from tfdata_kit.errors import excerpt
from tfdata_kit.native.columns import Column
from tfdata_kit.native.text import Text
from tfdata_kit.options.declarations import spell

OVERSIZE_REMEDY = f"Leave out some of it with {spell('columns')}"


class Notice(NamedTuple):
    """Something the user should know. A warning means that input was dropped or reinterpreted."""

    text: str
    is_warning: bool = False


class BadRow(NamedTuple):
    file: str
    line: int
    column: str | None
    value: str | None
    problem: str
    remedy: str
    row: str
    unit: str = "line"

    def describe(self) -> str:
        place = f"{self.file}, {self.unit} {self.line}"
        if self.column is not None:
            place += f", column {self.column!r}"
        return f"{place}: {excerpt(self.row if self.value is None else self.value)} {self.problem}"

    def message(self) -> str:
        skip = spell("on_bad_row", "skip")
        return f"{self.describe()}. {self.remedy}, or set such rows aside with {skip}."


@dataclass
class Table:
    """Some rows of one input.

    Attributes:
        cells: By column. The values are `Text`.
        lines: The line, or in Parquet the row, that each row starts on, counted from 1.
        row_text: A row as it stands in the input.
        bad_rows: Rows that could not be cut into cells. They are not in `cells`.
        printed: The columns that the input stores as numbers. Their text has a decimal point.
        doubts: Warnings by column. The first chunk's is shown.
    """

    file: str
    cells: dict[str, Column]
    lines: np.ndarray
    row_text: Callable[[int], str]
    unit: str = "line"
    bad_rows: list[BadRow] = field(default_factory=list)
    blank_rows: int = 0
    repeated_headers: int = 0
    padded_rows: int = 0
    notices: list[Notice] = field(default_factory=list)
    printed: Collection[str] = ()
    doubts: dict[str, str] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.lines)

    def without(self, bad: dict[int, BadRow]) -> Table:
        """Sets rows aside."""
        rows = np.delete(np.arange(len(self)), list(bad))
        cells = {}
        for name, column in self.cells.items():
            present = column.presence()[rows]
            if column.splits is None:
                cells[name] = Column(text_of(column).take(rows), present)
            else:
                splits = np.append(0, np.cumsum(np.diff(column.splits)[rows] * present))
                cells[name] = Column(
                    text_of(column).take(column.value_indices(rows)), present, splits
                )
        return replace(
            self,
            cells=cells,
            lines=self.lines[rows],
            row_text=lambda row: self.row_text(rows[row]),
            bad_rows=[*self.bad_rows, *bad.values()],
        )

    def place(self, row: int) -> str:
        return f"{self.file}, {self.unit} {self.lines[row]}"

    def bad_row(
        self, row: int, column: str | None, value: bytes | None, problem: str, remedy: str
    ) -> BadRow:
        text = None if value is None else value.decode(errors="backslashreplace")
        line = int(self.lines[row])
        return BadRow(self.file, line, column, text, problem, remedy, self.row_text(row), self.unit)


def text_of(cells: Column) -> Text:
    assert isinstance(cells.values, Text)
    return cells.values


class Chunk(Protocol):
    """Rows that have been read, and can be cut into cells on any thread."""

    input_bytes: int
    notices: list[Notice]

    def table(self) -> Table: ...


class Source(Protocol):
    """One input, whose columns are known.

    Attributes:
        types: For formats that have types, the one that each column must at least have.
        index_columns: Those that pandas or R added to number or name the rows.
        detected: What was found out about the format, for the summary.
    """

    name: str
    columns: list[str]
    size: int | None
    replayable: bool
    types: dict[str, str]
    list_columns: set[str]
    index_columns: list[str]
    duration_units: dict[str, str]
    detected: dict[str, Any]
    notices: list[Notice]

    def chunks(self, positions: Mapping[str, int]) -> Iterator[Chunk]:
        """Reads the columns at `positions`, under the names given there."""
