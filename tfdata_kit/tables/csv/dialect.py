"""Finds a CSV's separator and escapes."""

import re
from collections import Counter
from typing import NamedTuple

import numpy as np

from tfdata_kit.errors import DataError, listing
from tfdata_kit.native import numbers
from tfdata_kit.native.csv import ESCAPES, Dialect, Grid, RowState
from tfdata_kit.native.text import Text
from tfdata_kit.options.declarations import spell
from tfdata_kit.tables.csv.sample import CellKind, is_typed, non_blank_rows, sample_rows

CANDIDATES = ",;\t|"
_ROWS_JUDGED = 500


class _Fit(NamedTuple):
    score: float  # Grows with the rows that have the usual width.
    grid: Grid
    rows: np.ndarray  # Those rows.
    splits_first_row: bool


def usual_width(widths: list[int]) -> int:
    """The commonest width above 1; of equals, the one that comes first."""
    counts = Counter(width for width in widths if width > 1)
    return max(counts, key=counts.__getitem__, default=1)


def detect_escapes(head: bytes, separator: str | None, quote: str | None) -> str:
    """Backslashes are plain text, unless fewer rows are malformed if they are not."""
    head = re.sub(rb"(?m)^#.*\n", b"", head)
    if "\\" in (separator, quote) or not re.search(rb"\\[^\w\\]", head):
        return "none"
    separators = separator or [s for s in CANDIDATES if s != quote and s.encode() in head] or ","

    def good_and_bad_rows(escapes: str) -> tuple[int, int]:
        fits = []
        for candidate in separators:
            widths = _widths(grid := Grid(head, Dialect(candidate, quote, escapes)))
            rows = non_blank_rows(grid)
            width = usual_width(widths[rows].tolist())
            good = int((widths[rows] == width).sum())
            fits.append((width > 1, good, len(rows) - good))
        return max(fits)[1:]

    # MySQL doubles the backslash in C:\data.
    is_plain = re.search(rb"\\[^\Wntr0N]", head.replace(b"\\\\", b""))
    counts = {e: good_and_bad_rows(e) for e in ESCAPES if not (is_plain and e == "mysql")}
    rivals = [escapes for escapes in counts if counts[escapes][0] >= counts["none"][0]]
    return min(rivals, key=lambda escapes: counts[escapes][1])


def _widths(grid: Grid) -> np.ndarray:
    """0 for a row with a stray quote."""
    return np.where(grid.rows["state"] == RowState.FINE, grid.rows["width"], 0)


def detect_separator(head: bytes, quote: str | None, escapes: str, name: str) -> str:
    """The candidate that cuts most rows of `head` to one width."""
    fits = {
        separator: fit
        for separator in CANDIDATES
        if separator != quote and separator.encode() in head
        if (fit := _fit(head, Dialect(separator, quote, escapes)))
    }
    if not fits:
        return _absent_separator(head, quote, escapes)
    top = max(fit.score for fit in fits.values())
    best = [separator for separator, fit in fits.items() if fit.score == top]
    if len(best) > 1:
        shares = {separator: _typed_share(fits[separator]) for separator in best}
        best = [separator for separator in best if shares[separator] == max(shares.values())]
    if len(best) > 1:
        raise DataError(
            f"{name}: its rows divide evenly at {listing(best)}. Choose one with "
            f"{spell('separator')}."
        )
    if not fits[best[0]].splits_first_row and _may_be_one_column(fits[best[0]]):
        unused = ";" if best[0] != ";" else ","
        raise DataError(
            f"{name}: this is either one column with {best[0]!r} in its values, or a title above "
            f"several columns. Choose with {spell('separator', unused)} or "
            f"{spell('separator', best[0])}."
        )
    return best[0]


def _fit(head: bytes, dialect: Dialect) -> _Fit | None:
    grid = Grid(head, dialect)
    indices = non_blank_rows(grid)[:_ROWS_JUDGED]
    widths = np.maximum(_widths(grid)[indices], 1)
    width = usual_width(widths.tolist())
    if width == 1:
        return None
    usual = widths == width
    first = int(usual.argmax())
    # Rows that stay whole, after the supposed table has begun, speak for a single column.
    if widths[0] == 1 and (usual.sum() <= (widths[first:] == 1).sum() or (widths > 1).sum() < 2):
        return None
    # A separator that only a title has is no separator.
    if (
        usual.sum() == 1
        and len(widths) > 2
        and (widths[first + 1 :] == 1).all()
        and dialect.separator != ","
    ):
        return None
    return _Fit(usual.sum() * (1.25 if usual[0] else 1), grid, indices[usual], widths[0] > 1)


def _typed_share(fit: _Fit) -> float:
    kinds = [kind for row in sample_rows(fit.grid, fit.rows[:20]) for kind in row.kinds]
    return sum(is_typed(kind) or kind is CellKind.MISSING for kind in kinds) / len(kinds)


def _may_be_one_column(fit: _Fit) -> bool:
    """The first row could be a column's name, and the others numbers or plain text."""
    rows = sample_rows(fit.grid, [non_blank_rows(fit.grid)[0], *fit.rows[:50]])
    is_name = rows[0].text.strip().isidentifier() and len(rows[1].cells) <= 3
    if is_name and not any(is_typed(kind) for row in rows for kind in row.kinds):
        return True
    lines = Text.of([fit.grid.raw(row).decode(errors="replace") for row in fit.rows])
    return bool((numbers.classify(lines) & numbers.ANY_NUMBER).all())


def _absent_separator(head: bytes, quote: str | None, escapes: str) -> str:
    """For a single column: a separator that leaves every row whole."""
    for separator in CANDIDATES:
        dialect = Dialect(separator, quote, escapes)
        if separator != quote and (Grid(head, dialect).rows["width"] == 1).all():
            return separator
    return "\x1f"
