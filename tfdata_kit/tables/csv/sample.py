"""A few rows of a CSV as Python values, for the rules that find its header and footer."""

import enum
import itertools
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from tfdata_kit.native import numbers
from tfdata_kit.native.csv import Grid, RowState
from tfdata_kit.native.text import Text

_DATE = re.compile(r"\d{1,4}([-/.])\d\d?\1\d{1,4}([T ].*)?|\d\d?:\d\d(:\d\d)?")


class CellKind(enum.Enum):
    MISSING = enum.auto()
    NUMBER = enum.auto()
    TRUTH = enum.auto()
    DATE = enum.auto()
    TEXT = enum.auto()


@dataclass(frozen=True)
class SampleRow:
    index: int  # In its grid.
    line: int  # Counted from 0 at the start of the grid.
    text: str
    cells: list[str]
    kinds: list[CellKind]
    filled: int  # Cells up to the last one that is not empty.
    well_formed: bool
    after_blank: bool

    @property
    def width(self) -> int:
        return len(self.cells)

    @property
    def non_empty(self) -> int:
        return sum(map(bool, self.cells))

    @property
    def is_fence(self) -> bool:
        return self.text.lstrip().startswith(("```", "~~~"))


def non_blank_rows(grid: Grid) -> np.ndarray:
    return np.flatnonzero(grid.rows["state"] != RowState.BLANK)


def sample_rows(grid: Grid, indices: Iterable[int]) -> list[SampleRow]:
    blank = grid.rows["state"] == RowState.BLANK
    # Where every row is followed by a blank one, as CR CR LF makes it, that sets nothing apart.
    is_spaced = len(blank) > 4 and bool(blank[1:-1:2].all() or blank[2:-1:2].all() and blank[0])
    texts = {int(index): grid.cells(index) for index in indices}
    every = list(itertools.chain.from_iterable(texts.values()))
    kinds = map(_kind, every, numbers.classify(Text.of(every)).tolist())
    return [
        SampleRow(
            index,
            int(row["line"]),
            grid.raw(index).decode(errors="replace"),
            cells,
            list(itertools.islice(kinds, len(cells))),
            int(row["filled"]),
            row["state"] == RowState.FINE,
            index > 0 and blank[index - 1] and not is_spaced,
        )
        for (index, cells), row in zip(texts.items(), grid.rows[list(texts)], strict=True)
    ]


def _kind(cell: str, traits: int) -> CellKind:
    if traits & numbers.ANY_NUMBER:
        return CellKind.NUMBER
    if traits:
        return CellKind.MISSING if traits & numbers.MISSING else CellKind.TRUTH
    return CellKind.DATE if _DATE.fullmatch(cell) else CellKind.TEXT


def column_kinds(rows: Sequence[SampleRow], width: int, share: float) -> list[CellKind]:
    """For each column, the kind that at least `share` of its values have, or else TEXT."""
    kinds = []
    for column in range(width):
        counts = Counter(row.kinds[column] for row in rows if column < row.width)
        del counts[CellKind.MISSING]
        typed = [kind for kind in counts if kind is not CellKind.TEXT]
        best = max(
            typed, key=counts.__getitem__, default=CellKind.TEXT if counts else CellKind.MISSING
        )
        kinds.append(best if counts[best] >= share * counts.total() else CellKind.TEXT)
    return kinds


def is_typed(kind: CellKind) -> bool:
    return kind not in (CellKind.TEXT, CellKind.MISSING)
