"""Cuts UTF-8 CSV text into rows and cells."""

import enum
from typing import NamedTuple

import numpy as np

from tfdata_kit.native import core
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


def count_line_ends(data: bytes) -> int:
    return core.count_line_ends(data, len(data))


def last_row_border(data: bytes | memoryview, dialect: Dialect) -> int:
    """Where the last whole row of `data` ends; 0 if it holds none."""
    return core.csv_last_border(data, len(data), *dialect.codes())


class Grid:
    """The rows of some CSV text, with cells unquoted and bare cells trimmed of spaces.

    `rows` has, per row: its byte range (`start`, `end`), its first `line` counted from 0, its
    `width` in cells, how many are `filled` up to the last non-empty one, and its `state`.
    """

    def __init__(self, data: bytes, dialect: Dialect) -> None:
        self._raw = data
        self._text = np.empty(len(data) + 16, np.uint8)
        self._text[: len(data)] = np.frombuffer(data, np.uint8)
        self._text[len(data) :] = ord("\n")
        lines = count_line_ends(data) + 1
        max_width = MAX_COLUMNS + 1
        rows = np.empty(lines, _ROW)
        separators = core.count_bytes(data, len(data), ord(dialect.separator))
        self._cells = np.empty((min(separators + lines, lines * max_width), 2), np.int32)
        codes = (*dialect.codes(), max_width)
        self.rows = rows[: core.csv_split(self._text, len(data), *codes, rows, self._cells)]

    def raw(self, row: int) -> bytes:
        return self._raw[self.rows["start"][row] : self.rows["end"][row]]

    def cells(self, row: int) -> list[str]:
        first, width = self.rows["cell"][row], min(self.rows["width"][row], MAX_COLUMNS + 1)
        text = self._text.data
        spans = self._cells[first : first + width].tolist()
        return [str(text[start:end], "utf-8", "replace") for start, end in spans]

    def columns(self, rows: np.ndarray, width: int) -> list[Text]:
        """The first `width` columns of `rows`, empty where a row is shorter."""
        firsts, widths = self.rows["cell"][rows], self.rows["width"][rows]
        if widths.min(initial=width) < width:
            present = np.arange(width) < widths[:, None]
            cells = self._cells[(firsts[:, None] + np.arange(width)) * present] * present[..., None]
        elif len(rows) and firsts[-1] - firsts[0] == (len(rows) - 1) * width:
            cells = self._cells[firsts[0] : firsts[-1] + width].reshape(len(rows), width, 2)
        else:
            spans = self._cells.view(np.int64)[:, 0][firsts[:, None] + np.arange(width)]
            cells = spans.view(np.int32).reshape(len(rows), width, 2)
        return [Text(self._text, cells[:, i, 0], cells[:, i, 1]) for i in range(width)]
