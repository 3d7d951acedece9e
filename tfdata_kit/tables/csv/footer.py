"""Finds the rows at the end of a CSV that are not data: totals, notes and fences."""

import re
from collections.abc import Iterator

import numpy as np

from tfdata_kit.errors import DataError, excerpt
from tfdata_kit.native.csv import Grid
from tfdata_kit.native.numbers import Leniency, parse_numbers
from tfdata_kit.options.declarations import spell
from tfdata_kit.tables.batch import Notice
from tfdata_kit.tables.csv.sample import (
    CellKind,
    SampleRow,
    column_kinds,
    is_typed,
    non_blank_rows,
    sample_rows,
)

_LONGEST_FOOTER = 12
_CONTEXT_ROWS = 40
_TOTAL = re.compile(
    r"\W*((grand|sub|overall)[ -]?)?(totals?|totale|totaal|sum|summe|suma|gesamt\w*|average|mean"
    r"|итого|всего|合计|总计|合計)(?:\W*|(?P<more>[ :(].{0,30}))",
    re.IGNORECASE,
)
_NOTE = re.compile(
    r"[#*(©]|--|(source|notes?|generated|exported|printed|created|copyright|page|end of)\b"
    r"|confidential|\d+ (rows?|records?)\b",
    re.IGNORECASE,
)

_ROW_COUNT = re.compile(r"\(\d+ rows?( affected)?\)")


class FooterFinder:
    """Judges the last rows of a file's last chunk, by the rows that end after byte `start`."""

    def __init__(
        self, grid: Grid, start: int, width: int, name: str, first_line: int, whole_file: bool
    ) -> None:
        self._grid, self._width, self._name = grid, width, name
        self._first_line, self._whole_file = first_line, whole_file
        indices = non_blank_rows(grid)
        first = int(grid.rows["end"][indices].searchsorted(start))
        self._indices = indices[
            max(min(first, len(indices) - _LONGEST_FOOTER - _CONTEXT_ROWS), 0) :
        ]

    def find(self) -> tuple[int | None, list[Notice]]:
        """The grid's first footer row, if any. Raises on a row that may or may not be data."""
        if self._ends_in_plain_data():
            return None, []
        rows = sample_rows(self._grid, self._indices[-(_LONGEST_FOOTER + _CONTEXT_ROWS) :])
        notices: list[Notice] = []
        first = None
        while rows and len(notices) < _LONGEST_FOOTER:
            row = rows.pop()
            body = [
                other
                for other in rows
                if other.width >= self._width and other.filled > 1 or self._width == 1
            ]
            what = self._classify(row, body, len(notices) + 1)
            if not what:
                break
            first = row.index
            text = f"{self._place(row)}: dropped the {what} {excerpt(row.text)}."
            notices.insert(0, Notice(f"{text} {spell('skip_footer', 0)} keeps it.", True))
        return first, notices

    def _ends_in_plain_data(self) -> bool:
        """Whether no rule of `_classify` can hold. A new rule there needs its condition here.

        It samples one row instead of dozens, which counts for thousands of small files.
        """
        if not len(self._indices):
            return True
        (row,) = sample_rows(self._grid, self._indices[-1:])
        stated = (
            c for c, kind in zip(row.cells, row.kinds, strict=True) if kind is not CellKind.MISSING
        )
        text = next(stated, "")
        if (
            row.filled <= 1
            or row.width < self._width
            or _TOTAL.fullmatch(text)
            or _NOTE.match(text)
        ):
            return False
        numeric = [i for i, kind in enumerate(row.kinds[: self._width]) if kind is CellKind.NUMBER]
        return not any(self._are_sums(row, numeric, 2))

    def _classify(self, row: SampleRow, body: list[SampleRow], count: int) -> str | None:
        if row.is_fence and row.filled == 1:
            return "Markdown fence"
        if not body or not row.well_formed:
            return None
        kinds = column_kinds(body, self._width, 0.8)
        label = next(
            (i for i, kind in enumerate(row.kinds[: self._width]) if kind is not CellKind.MISSING),
            None,
        )
        if label is None:
            return None
        text = row.cells[label]
        is_new = row.kinds[label] is CellKind.TEXT and all(r.cells[label] != text for r in body)
        total = _TOTAL.fullmatch(text)
        if is_new and total and any(any(map(str.isdigit, cell)) for cell in row.cells[label + 1 :]):
            if is_typed(kinds[label]) or row.width < self._width or self._sums_match(row, kinds, 2):
                return "totals row"
            if not total["more"] or not self._whole_file or self._has_odd_blank(row, body):
                raise self._doubt(row, "a totals row", count)
        if _ROW_COUNT.fullmatch(row.text):
            return "footer"
        if (
            is_new
            and label == 0
            and self._width > 1
            and (row.filled == 1 or row.width < self._width)
        ):
            is_prose = bool(_NOTE.match(text)) or (row.after_blank and " " in text)
            if row.filled == 1 and is_typed(kinds[0]):
                is_prose |= " " in text or not any(map(str.isdigit, text))
            if is_prose and (row.width < self._width or is_typed(kinds[0]) or row.after_blank):
                return "footer"
            if is_prose or (row.filled == 1 and (":" in text or len(text.split()) > 3)):
                raise self._doubt(row, "a footer", count)
        if is_new and _NOTE.match(text) and " " in text and (row.after_blank or ":" in text):
            raise self._doubt(row, "a footer", count)
        # Among a few small numbers, one may well be the sum of the others.
        matches = self._sums_match(row, kinds, 2) if len(body) >= 3 else 0
        is_unlikely = matches > 1 or (self._whole_file and self._sums_match(row, kinds, 4))
        if is_unlikely or (matches and self._has_odd_blank(row, body)):
            raise self._doubt(row, "a totals row", count)
        return None

    def _has_odd_blank(self, row: SampleRow, body: list[SampleRow]) -> bool:
        cells = row.cells[: self._width]
        return any(not cell and all(r.cells[i] for r in body) for i, cell in enumerate(cells))

    def _sums_match(self, row: SampleRow, kinds: list[CellKind], fewest_terms: int) -> int:
        """How many of the row's numbers are their column's sum; 0 unless that is most of them."""
        if row.width < self._width:
            return 0
        numeric = [i for i, kind in enumerate(kinds) if kind is row.kinds[i] is CellKind.NUMBER][
            :32
        ]
        matches = sum(self._are_sums(row, numeric, fewest_terms))
        return matches if 2 * matches >= len(numeric) else 0

    def _are_sums(self, row: SampleRow, columns: list[int], fewest_terms: int) -> Iterator[bool]:
        """Yields for those columns that may be sums."""
        rows = self._indices[self._indices <= row.index]
        rows = rows[self._grid.rows["width"][rows] >= self._width]
        for mark in ".,":
            if not columns:
                return
            cells = self._grid.by_column(rows, columns)
            parsed = parse_numbers(cells, None, "float64", mark, Leniency.DECLARED)
            values, fits = parsed.values.reshape(len(columns), -1), np.ones(len(columns), bool)
            if parsed.misfits is not None:
                fits[parsed.misfits // len(rows)] = False
            for own in values[fits & self._reach_sums(values[:, -1], values[:, :-1])]:
                yield self._is_sum(own[-1], own[:-1][~np.isnan(own[:-1])], fewest_terms)
            columns = [column for column, fit in zip(columns, fits, strict=True) if not fit]

    def _reach_sums(self, last: np.ndarray, above: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore", invalid="ignore"):
            sums = np.nansum(above, axis=1)
            if self._whole_file:
                return abs(sums - last) <= 1e-4 * abs(last)
            # Only this chunk is at hand, but a total outweighs all of it.
            return ~(above < 0).any(axis=1) & (last >= sums)

    @staticmethod
    def _is_sum(last: float, above: np.ndarray, fewest_terms: int) -> bool:
        if np.count_nonzero(above) < fewest_terms or not np.isfinite(above).all() or last in above:
            return False
        return not last == above[-1] + 1 == above[-2] + 2  # A counter: 0, 1, 2, 3.

    def _place(self, row: SampleRow) -> str:
        return f"{self._name}, line {self._first_line + row.line}"

    def _doubt(self, row: SampleRow, what: str, count: int) -> DataError:
        return DataError(
            f"{self._place(row)}: {excerpt(row.text)} looks like {what}. Drop it with "
            f"{spell('skip_footer', count)}, or keep it as data with "
            f"{spell('skip_footer', count - 1)}."
        )
