"""Cuts UTF-8 CSV text into rows and cells."""

import enum
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from tfdata_kit.native import core
from tfdata_kit.native.library import Buffer
from tfdata_kit.native.text import Text

MAX_COLUMNS = 65_536
# Where a backslash escapes the next character: nowhere, inside quotes, or everywhere.
ESCAPES = ("none", "spark", "mysql")

_ROW = np.dtype(
    [(name, np.int32) for name in ("start", "end", "line", "cell", "width", "filled", "state")]
)


class RowState(enum.IntEnum):
    FINE = 0
    BLANK = 1
    TEXT_AFTER_QUOTE = 2
    UNCLOSED_QUOTE = 3


class Dialect(NamedTuple):
    separator: str
    quote: str | None
    escapes: str = "none"

    def codes(self) -> tuple[int, int, int]:
        quote = ord(self.quote) if self.quote else 256
        return ord(self.separator), quote, ESCAPES.index(self.escapes)


def count_line_ends(data: Buffer) -> int:
    return core.count_line_ends(data, len(data))


def last_row_border(data: Buffer, dialect: Dialect) -> int:
    """Where the last whole row of `data` ends; 0 if it holds none."""
    return core.csv_last_border(data, len(data), *dialect.codes())


class Grid:
    """The rows of some CSV text, with cells unquoted and bare cells trimmed of spaces.

    `rows` has, per row: its byte range (`start`, `end`), its first `line` counted from 0, its
    `width` in cells, how many are `filled` up to the last non-empty one, and its `state`.
    """

    def __init__(self, data: Buffer, dialect: Dialect) -> None:
        self._raw = np.frombuffer(data, np.uint8)
        self._text = np.empty(len(data) + 16, np.uint8)
        self._text[: len(data)] = self._raw
        self._text[len(data) :] = ord("\n")
        lines = count_line_ends(data) + 1
        max_width = MAX_COLUMNS + 1
        rows = np.empty(lines, _ROW)
        separators = core.count_bytes(data, len(data), ord(dialect.separator))
        self._cells = np.empty((min(separators + lines, lines * max_width), 2), np.int32)
        codes = (*dialect.codes(), max_width)
        self.rows = rows[: core.csv_split(self._text, len(data), *codes, rows, self._cells)]

    def raw(self, row: int) -> bytes:
        return self._raw[self.rows["start"][row] : self.rows["end"][row]].tobytes()

    def cells(self, row: int) -> list[str]:
        first, width = self.rows["cell"][row], min(self.rows["width"][row], MAX_COLUMNS + 1)
        text = self._text.data
        spans = self._cells[first : first + width].tolist()
        return [str(text[start:end], "utf-8", "replace") for start, end in spans]

    def by_column(self, rows: np.ndarray, positions: Sequence[int]) -> Text:
        """The cells at `positions`, which all `rows` must have, one column after the other."""
        chosen = (self.rows["cell"][rows] + np.array(positions)[:, None]).ravel()
        spans = self._cells.view(np.int64).take(chosen).view(np.int32)
        return Text(self._text, spans[::2], spans[1::2])

    def columns(self, rows: np.ndarray, positions: Iterable[int]) -> dict[int, Text]:
        """The cells of `rows` at each of `positions`, empty where a row is shorter."""
        wanted = np.array(sorted(set(positions)), np.int64)
        width, rows = len(wanted), rows.astype(np.int64)
        starts, offsets = (
            np.empty(width, np.int64),
            np.empty((width, len(rows) + 1), np.int32),
        )
        data = np.empty(len(self._text) + 16 * width, np.uint8)
        source = (self._text, self.rows, self._cells, rows, len(rows), wanted, width)
        core.csv_columns(*source, starts, offsets, data)
        return {
            position: Text.between(data[start:], own)
            for position, start, own in zip(wanted.tolist(), starts.tolist(), offsets, strict=True)
        }
