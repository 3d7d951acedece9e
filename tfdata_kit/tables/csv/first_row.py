"""Judges whether a row is a header, by how it compares with the rows below."""

import enum
import itertools
import re
from collections.abc import Sequence

from tfdata_kit.tables.csv.sample import CellKind, SampleRow, column_kinds, is_typed

_PLAIN_NUMBER = re.compile(r"-?[0-9]{1,15}(\.[0-9]+)?")
_SMALL_WHOLE = re.compile(r"[0-9]{1,6}|(19|20)\d\d\.0")
_PERIOD = re.compile(r"(19|20)\d\d((0[1-9]|1[0-2])([0-3]\d)?)?(\.0)?")


class Verdict(enum.Enum):
    HEADER = enum.auto()
    DATA = enum.auto()
    ALL_TEXT = enum.auto()  # Nothing tells, and such tables nearly always have a header.
    UNCLEAR = enum.auto()


def judge_first_row(row: SampleRow, body: list[SampleRow]) -> Verdict:
    if not body:
        return Verdict.DATA if any(map(is_typed, row.kinds)) else Verdict.ALL_TEXT
    pairs = list(zip(row.kinds, column_kinds(body, row.width, 0.5), strict=True))
    alike = [i for i, (kind, below) in enumerate(pairs) if is_typed(below) and kind is below]
    unlike = [i for i, (kind, below) in enumerate(pairs) if _clashes(kind, below)]
    recurring = sum(
        kind is CellKind.TEXT and any(other.cells[i : i + 1] == [row.cells[i]] for other in body)
        for i, kind in enumerate(row.kinds)
    )
    if not alike:
        if unlike:
            return Verdict.HEADER
        # What is left above a column of numbers is a blank, or a mark such as NA.
        has_mark = any(is_typed(below) and row.cells[i] for i, (_, below) in enumerate(pairs))
        return Verdict.UNCLEAR if has_mark or (recurring and row.width > 1) else Verdict.ALL_TEXT
    if not recurring and (verdict := judge_numbers_as_names(row, body, alike)):
        return verdict
    # Text at the top of a column that holds other text too says nothing.
    pure = column_kinds(body, row.width, 0.95)
    unlike = [i for i in unlike if is_typed(pure[i])]
    if len(unlike) > len(alike) + recurring:
        return Verdict.HEADER
    return Verdict.UNCLEAR if unlike else Verdict.DATA


def _clashes(kind: CellKind, below: CellKind) -> bool:
    return is_typed(below) and kind not in (below, CellKind.MISSING)


def judge_numbers_as_names(
    row: SampleRow, body: list[SampleRow], positions: list[int]
) -> Verdict | None:
    """Whole numbers may be names: 0, 1, 2 as pandas writes them, years, or wavelengths."""

    def whole_numbers(other: SampleRow) -> list[int]:
        cells = (other.cells[i] for i in positions if i < other.width)
        return [int(float(cell)) for cell in cells if _SMALL_WHOLE.fullmatch(cell)]

    values = whole_numbers(row)
    if not values or len(values) < len(positions) or len(set(values)) < len(values):
        return None
    below = [value for other in body for value in whole_numbers(other)]
    are_years = all(map(_is_year, values)) and not any(1500 <= v <= 2200 for v in below)
    # Years in a run outweigh a few counts below that happen to look like years.
    are_years |= (
        _is_run(values)
        and 2 * sum(map(_is_year, below)) < len(below)
        and all(map(_is_year, values))
    )
    count_up = values in (list(range(len(values))), list(range(1, len(values) + 1)))
    if not below and len(body) > 1:  # Above fractions only.
        if are_years or (count_up and (len(values) > 1 or not row.cells[0])):
            return Verdict.HEADER
        return Verdict.UNCLEAR if len(values) > 1 and values == sorted(values) else None
    if are_years and len(values) > 1:
        return Verdict.HEADER
    if count_up and values[0] == 0 and len(values) > 2:
        return Verdict.HEADER if 2 * len(below) < len(values) * len(body) else Verdict.UNCLEAR
    return None


def numbers_leave_doubt(row: SampleRow, body: list[SampleRow], verdict: Verdict) -> bool:
    """Whether the verdict on a row that holds numbers may well be wrong."""
    positions = [i for i, kind in enumerate(row.kinds) if kind is CellKind.NUMBER]
    body = [other for other in body if other.width >= row.width]
    if not positions or not body:
        return False

    def cells(other: SampleRow) -> list[str]:
        return [other.cells[i] for i in positions]

    if verdict is Verdict.HEADER:
        rests_on_years = _are_periods(cells(row))
        return rests_on_years and any(_PERIOD.fullmatch(c) for r in body for c in cells(r))
    texts = [i for i, kind in enumerate(row.kinds) if kind is CellKind.TEXT]
    if verdict is not Verdict.DATA or any(r.cells[i] == row.cells[i] for r in body for i in texts):
        return False
    return any(
        test(cells(row)) and 2 * sum(test(cells(other)) for other in body) < len(body)
        for test in (_are_periods, _is_scale)
    )


def _are_periods(cells: list[str]) -> bool:
    return all(map(_PERIOD.fullmatch, cells))


def _is_scale(cells: list[str]) -> bool:
    """Such as ages or wavelengths."""
    if not all(map(_PLAIN_NUMBER.fullmatch, cells)):
        return False
    values = list(map(float, cells))
    is_sorted = len(values) > 4 and all(a < b for a, b in itertools.pairwise(values))
    return is_sorted or (len(values) > 2 and _is_run(values))


def _is_run(values: Sequence[float]) -> bool:
    steps = {round(b - a, 6) for a, b in itertools.pairwise(values)}
    return len(steps) == 1 and 0 not in steps and (len(values) > 2 or abs(min(steps)) in (1, 5, 10))


def _is_year(value: int) -> bool:
    return 1900 <= value <= 2100
