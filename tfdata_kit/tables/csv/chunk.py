"""Cuts a chunk of CSV text into a table, and sets aside the rows that do not fit it."""

import itertools
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from tfdata_kit.errors import DataError, counted, excerpt
from tfdata_kit.native import arrays
from tfdata_kit.native.csv import Dialect, Grid, RowState
from tfdata_kit.options.declarations import spell
from tfdata_kit.tables.batch import BadRow, Files, Notice, Tally
from tfdata_kit.tables.csv.long_separators import as_written
from tfdata_kit.tables.source import Cells, Table


@dataclass(frozen=True)
class CsvLayout:
    """What all chunks of one file share.

    Attributes:
        likely_cause: Of any bad row, if the file does not look like CSV.
    """

    dialect: Dialect
    width: int
    header: bytes | None
    pads: bool = False
    likely_cause: str = ""
    long_separator: str = ""


class Origin(NamedTuple):
    """From `offset` on, a chunk's text is that of this input from this line on."""

    name: str
    line: int
    offset: int = 0


class _Places(NamedTuple):
    """Of a grid's rows."""

    files: Files
    lines: np.ndarray

    def describe(self, row: int) -> str:
        return f"{self.files.name_of(row)}, line {self.lines[row]}"


@dataclass
class CsvChunk:
    """Whole rows of UTF-8 text."""

    data: np.ndarray
    origins: list[Origin]
    layout: CsvLayout
    positions: Mapping[str, int]
    input_bytes: int
    notices: list[Notice] = field(default_factory=list)

    def grid(self) -> Grid:
        return Grid(self.data, self.layout.dialect)

    def table(self) -> Table:
        grid, width = self.grid(), self.layout.width
        rows, places = grid.rows, self._places(grid)
        blank = rows["state"] == RowState.BLANK
        undecodable, repeated = self._undecodable(grid), self._repeated_headers(grid)
        # Empty cells past the last column are only a trailing separator.
        good = (rows["state"] == RowState.FINE) & (rows["filled"] <= width)
        short = rows["width"] < width
        good &= ~(undecodable | repeated) & (self.layout.pads | ~short)
        indices = np.flatnonzero(good)
        columns = grid.columns(indices, self.positions.values())
        bad = ~(good | blank | repeated)
        bad_rows = [
            self._bad_row(grid, places, int(row), undecodable[row]) for row in np.flatnonzero(bad)
        ]
        notices = self._swallowed_rows(grid, places, bad)
        notices += self._cut_off_row(grid, places, good & short)
        tally = Tally(
            input_bytes=self.input_bytes,
            blank_rows=int(blank.sum()),
            repeated_headers=int(repeated.sum()),
            padded_rows=int((good & short).sum()),
            notices=notices + self.notices,
        )
        return Table(
            places.files.take(indices),
            {name: Cells(columns[position]) for name, position in self.positions.items()},
            places.lines[indices],
            lambda row: as_written(grid.raw(indices[row]).decode(), self.layout.long_separator),
            tally,
            bad_rows=bad_rows,
        )

    def _places(self, grid: Grid) -> _Places:
        names, firsts, offsets = zip(*self.origins, strict=True)
        starts, lines = grid.rows["start"].searchsorted(offsets), grid.rows["line"]
        shifts = firsts - np.append(lines, 0)[starts]
        shifted = lines + np.repeat(shifts, np.diff(starts, append=len(lines)))
        return _Places(Files(list(names), starts), shifted)

    def _cut_off_row(self, grid: Grid, places: _Places, padded: np.ndarray) -> list[Notice]:
        if not padded[-1:].any() or self.data[-1] in b"\r\n":
            return []
        place = places.describe(len(padded) - 1)
        text = f"padded the last row {excerpt(grid.raw(-1))}, which is short and has no line end"
        return [Notice(f"{place}: {text}. Check that the file is not cut off.", True)]

    def _swallowed_rows(self, grid: Grid, places: _Places, bad: np.ndarray) -> list[Notice]:
        """Two stray quotes, lines apart, are valid CSV that makes one value of the rows between."""
        layout, lines = self.layout, grid.rows["line"]
        if not len(lines):
            return []

        def looks_like_rows(row: int) -> bool:
            separator = layout.dialect.separator.encode()
            return all(
                own.count(separator) == layout.width - 1 for own in grid.raw(row).splitlines()
            )

        spans = np.diff(lines, append=lines[-1] + len(grid.raw(-1).splitlines()))
        notices = [
            Notice(
                f"{places.describe(row)}: this bad row takes "
                f"{spans[row]:,} lines. If a stray quote has joined good rows, mend it.",
                True,
            )
            for row in np.flatnonzero(bad & (spans > 1)).tolist()
        ]
        long = np.flatnonzero(~bad & (spans > 1))
        by_file = np.split(long, long.searchsorted(places.files.starts[1:])) if len(long) else []
        for rows in by_file if layout.width > 1 else ():
            for row in itertools.islice(filter(looks_like_rows, rows[:50].tolist()), 1):
                text = (
                    f"{places.describe(row)}: one quoted value spans {spans[row]} lines that each "
                    f"look like a row. If they are, pass {spell('quote', None)}."
                )
                notices.append(Notice(text, True))
        return notices

    def _undecodable(self, grid: Grid) -> np.ndarray:
        if _is_utf8(self.data):
            return np.zeros(len(grid.rows), bool)
        return np.array([not _is_utf8(grid.raw(row)) for row in range(len(grid.rows))])

    def _repeated_headers(self, grid: Grid) -> np.ndarray:
        """Files that were joined with `cat` repeat their header."""
        header = self.layout.header
        repeated = np.zeros(len(grid.rows), bool)
        if header and self.layout.width > 1:
            sizes = grid.rows["end"] - grid.rows["start"]
            for wanted in (header, b"\xef\xbb\xbf" + header):
                rows = np.flatnonzero(sizes == len(wanted))
                for offset in (0, len(wanted) // 2, len(wanted) - 1):
                    rows = rows[self.data[grid.rows["start"][rows] + offset] == wanted[offset]]
                repeated[[row for row in rows.tolist() if grid.raw(row) == wanted]] = True
        return repeated

    def _bad_row(self, grid: Grid, places: _Places, index: int, undecodable: bool) -> BadRow:
        row, layout = grid.rows[index], self.layout
        name, line = places.files.name_of(index), int(places.lines[index])
        text = as_written(grid.raw(index).decode(errors="backslashreplace"), layout.long_separator)
        cause = layout.likely_cause
        if layout.dialect.escapes != "mysql" and re.search(r"\\([^\w\\]|$)", text):
            cause += (
                f"If backslashes are escapes here, pass {spell('escapes', 'spark')} or "
                f"{spell('escapes', 'mysql')}. "
            )
        if row["state"] == RowState.UNCLOSED_QUOTE:
            # Skipping this "row" would drop the whole rest of the file.
            raise DataError(
                f"{name}, line {line}: {excerpt(text)} opens a quote that is never closed. "
                f"{cause}Close it, or pass {spell('quote', None)} if quotes in this file are "
                "plain text."
            )
        if undecodable:
            problem, remedy = (
                "is not valid UTF-8",
                f"Name the file's encoding with {spell('encoding')}",
            )
        elif row["state"] == RowState.TEXT_AFTER_QUOTE:
            problem = "has text after a closing quote"
            remedy = (
                "Double any quote inside a quoted value, "
                f"pass {spell('quote', None)} if quotes are plain text"
            )
        else:
            cells, columns = counted(int(row["width"]), "cell"), counted(layout.width, "column")
            problem = f"has {cells}, but the table has {columns}"
            remedy = (
                f"Mend the row, check {spell('separator')}, {spell('skip_rows')} and "
                f"{spell('skip_footer')}"
            )
            if row["width"] < layout.width and not layout.likely_cause:
                cause += (
                    f"If rows leave off their empty last cells, pass {spell('pad_short_rows')}. "
                )
            elif row["width"] == layout.width + 1 and self._all_rows_are_longer(
                grid, places, index
            ):
                cause += (
                    "If the header lacks a name, as above R's row names, give all of them with "
                    f"{spell('names')}. "
                )
        return BadRow(name, line, None, None, problem, cause + remedy, text)

    def _all_rows_are_longer(self, grid: Grid, places: _Places, row: int) -> bool:
        """Of the file that `row` is from."""
        number, borders = places.files.numbers(row), [*places.files.starts, len(grid.rows)]
        widths = grid.rows["width"][borders[number] : borders[number + 1]]
        return not (widths[:100] == self.layout.width).any()


def _is_utf8(data: Any) -> bool:
    """By Arrow, which does not hold the GIL."""
    try:
        arrays.from_buffers(
            pa.string(), 1, None, np.array([0, len(data)], np.int32), data
        ).validate(full=True)
    except pa.ArrowInvalid:
        return False
    return True
