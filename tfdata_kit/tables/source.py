"""What a format provides: a source of chunks, which are cut into cells that have no type yet."""

from __future__ import annotations

import abc
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

import numpy as np

from tfdata_kit.catalog.schema import Tensor
from tfdata_kit.native.numbers import Values
from tfdata_kit.native.text import Text
from tfdata_kit.tables.batch import BadRow, Files, Notice, Tally


@dataclass(frozen=True)
class Cells:
    """One column over some rows.

    Attributes:
        present: Which rows have a value. None means those whose text is not empty.
        splits: For lists, row r holds `values[splits[r]:splits[r + 1]]`.
    """

    values: Values
    present: np.ndarray | None = None
    splits: np.ndarray | None = None

    @classmethod
    def blank(cls, rows: int) -> Cells:
        nothing = np.zeros(rows, np.int32)
        return cls(Text(np.zeros(1, np.uint8), nothing, nothing))

    @property
    def text(self) -> Text:
        return self.values.as_text()

    def presence(self) -> np.ndarray:
        return self.text.ends > self.text.starts if self.present is None else self.present

    def value_indices(self, rows: np.ndarray) -> np.ndarray:
        """Where in `values` the values of `rows` are."""
        rows = rows[self.presence()[rows]]
        if self.splits is None:
            return rows
        starts, lengths = self.splits[rows], np.diff(self.splits)[rows]
        return np.repeat(starts - (np.cumsum(lengths) - lengths), lengths) + np.arange(
            lengths.sum()
        )

    def row_of(self, index: int) -> int:
        return index if self.splits is None else int(self.splits.searchsorted(index, "right")) - 1

    def take(self, rows: np.ndarray) -> Cells:
        present = self.presence()[rows]
        if self.splits is None:
            return Cells(self.values.take(rows), present)
        splits = np.append(0, np.cumsum(np.diff(self.splits)[rows] * present))
        return Cells(self.values.take(self.value_indices(rows)), present, splits)


@dataclass
class Table:
    """Some rows of one input, or of several small ones.

    Attributes:
        lines: The line, or else the row, that each row starts on, counted from 1.
        row_text: A row as it stands in the input.
        bad_rows: Rows that could not be cut into cells. They are not in `cells`.
        stored: The columns that the input stores as numbers, to which no decimal mark applies.
    """

    files: Files
    cells: dict[str, Cells]
    lines: np.ndarray
    row_text: Callable[[int], str]
    tally: Tally
    unit: str = "line"
    bad_rows: list[BadRow] = field(default_factory=list)
    stored: Collection[str] = ()

    def __len__(self) -> int:
        return len(self.lines)

    def take(self, rows: np.ndarray) -> Table:
        return replace(
            self,
            cells={name: cells.take(rows) for name, cells in self.cells.items()},
            files=self.files.take(rows),
            lines=self.lines[rows],
            row_text=lambda row: self.row_text(rows[row]),
        )

    def without(self, bad: dict[int, BadRow]) -> Table:
        """Sets rows aside."""
        kept = self.take(np.delete(np.arange(len(self)), list(bad)))
        return replace(kept, bad_rows=[*self.bad_rows, *bad.values()])

    def place(self, row: int) -> str:
        return f"{self.files.name_of(row)}, {self.unit} {self.lines[row]}"

    def bad_row(
        self, row: int, column: str | None, value: bytes | None, problem: str, remedy: str
    ) -> BadRow:
        text = None if value is None else value.decode(errors="backslashreplace")
        file, line = self.files.name_of(row), int(self.lines[row])
        return BadRow(file, line, column, text, problem, remedy, self.row_text(row), self.unit)


class MoreColumns(Exception):
    """The first rows of an input do not show all its columns. The argument says where one came."""


class Chunk(Protocol):
    """Rows that have been read. It can be pickled, and cut into cells on any thread."""

    def table(self) -> Table: ...


class Source(abc.ABC):
    """One input, whose columns are known.

    Attributes:
        format: Its name in messages.
        size: In bytes, as stored, if that is known.
        replayable: Whether `chunks` can be called again.
        columns: Empty if the input is.
        types: For formats that have types, the one that each column must at least have.
        index_columns: Those that pandas or R added to number or name the rows.
        exact_types: Those that keep every value, for a format whose own types are to be kept.
        arrow_types: For such a format, as `ColumnNotes.arrow_type`.
        shapes: Of the columns that could be tensors. `tensors` has those that are to be read so.
        is_sparse: Whether it leaves out the columns in which it has no value.
        is_portable: Whether another machine can read it.
        detected: What was found out about the format, for the summary.
    """

    format: str
    is_sparse, is_portable = False, True

    def __init__(self, name: str, size: int | None, replayable: bool) -> None:
        self.name, self.size, self.replayable = name, size, replayable
        self.columns: list[str] = []
        self.types: dict[str, str] = {}
        self.list_columns: set[str] = set()
        self.index_columns: list[str] = []
        self.duration_units: dict[str, str] = {}
        self.exact_types: dict[str, str] = {}
        self.arrow_types: dict[str, str] = {}
        self.shapes: dict[str, Tensor] = {}
        self.tensors: dict[str, Tensor] = {}
        self.detected: dict[str, Any] = {"format": self.format.lower()}
        self.notices: list[Notice] = []

    @property
    def members(self) -> Sequence[Source]:
        """The inputs that it reads."""
        return [self]

    @abc.abstractmethod
    def chunks(self, positions: Mapping[str, int]) -> Iterator[Chunk]:
        """Reads the columns at `positions`, under the names given there."""

    def borders(self, size: int) -> list[Any]:
        """Places about `size` bytes apart at which reading can start. It may read all the input."""
        return []

    def chunks_between(self, positions: Mapping[str, int], start: Any, end: Any) -> Iterator[Chunk]:
        """From one of `borders` to another. None is the input's start or end."""
        return self.chunks(positions)


class WrappedSource(Source):
    """Changes the chunks of another."""

    def __init__(self, source: Source) -> None:
        vars(self).update({name: value for name, value in vars(source).items() if name[0] != "_"})
        self.format, self.is_sparse, self.is_portable = (
            source.format,
            source.is_sparse,
            source.is_portable,
        )
        self._source = source

    def chunks(self, positions: Mapping[str, int]) -> Iterator[Chunk]:
        return self.chunks_between(positions, None, None)

    def borders(self, size: int) -> list[Any]:
        return self._source.borders(size)
