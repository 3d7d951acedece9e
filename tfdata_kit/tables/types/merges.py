"""Notices when a number type makes one value of different times or identifiers.

Measurements may be rounded, so this looks only for what marks the others: the size of a Unix time,
the name of a code, or large values that lie so close that many of them fall together.
"""

import re
from decimal import Decimal, InvalidOperation

import numpy as np

from tfdata_kit.errors import excerpt
from tfdata_kit.native import numbers
from tfdata_kit.native.numbers import Parsed, Values
from tfdata_kit.native.text import Text
from tfdata_kit.options.declarations import spell
from tfdata_kit.tables.names import sounds_like_codes, sounds_like_times
from tfdata_kit.tables.types.inference import ColumnPlan
from tfdata_kit.tables.types.requests import ColumnRequest

_CELLS_JUDGED = 2048  # Of each chunk.
_LARGE = 1000
_FLOAT64_DIGITS = 15
_FLOAT64_NOISE = Decimal("1e-14")  # As between 0.3 and 0.1 + 0.2.


def merge_warning(
    request: ColumnRequest, plan: ColumnPlan, cells: Values, parsed: Parsed
) -> str | None:
    if request.is_declared:
        return None
    problem, keeper = _changed_code(request, plan, cells, parsed), "string"
    if not problem and plan.type == "float32" and parsed.narrowed:
        problem, keeper = _rounded(request, plan, *_sample(cells, parsed)), "float64"
    elif not problem and plan.type == "float64":
        problem = _rounded(request, plan, *_sample(cells, parsed))
    if not problem:
        return None
    keep = spell("types", request.column, keeper)
    if request.purpose:
        keep += f" and without {spell(request.purpose)}"
    splits = " every split" * (
        request.leniency is numbers.Leniency.INHERITED and not request.purpose
    )
    return (
        f"Column {request.column!r}: {plan.type} {problem}. Convert{splits} with {keep}, or accept "
        f"that with {spell('types', request.column, plan.type)}."
    )


def _sample(cells: Values, parsed: Parsed) -> tuple[Values, np.ndarray]:
    rows = np.flatnonzero(np.isfinite(parsed.values[:_CELLS_JUDGED]))
    return cells.take(rows), parsed.values[rows]


def _collisions(text: Text, values: np.ndarray) -> list[tuple[bytes, bytes]]:
    """Pairs of different cells that have one value."""
    ordered = np.sort(values)
    if (ordered[1:] != ordered[:-1]).all():
        return []
    firsts = np.unique(text.hashes(), return_index=True)[1]
    order = firsts[np.lexsort((firsts, values[firsts]))]
    ties = np.flatnonzero(values[order[1:]] == values[order[:-1]])
    return [(text[order[i]], text[order[i + 1]]) for i in ties.tolist()]


def _changed_code(
    request: ColumnRequest, plan: ColumnPlan, cells: Values, parsed: Parsed
) -> str | None:
    if not sounds_like_codes(request.column) or not (parsed.grouped or plan.type == "float32"):
        return None
    cells, values = _sample(cells, parsed)
    text = cells.as_text()
    if plan.type == "int64":
        written = (text[i] for i in range(len(text)))
        cell = next((c for c in written if re.search(rb"\d\D+\d", c)), None)
        return f"makes one number of {excerpt(cell)}, a code or list by its name" if cell else None
    # Version 1.10 is not 1.1, whereas the id 3.0 is 3.
    pairs = _collisions(*_fractions(text, values))
    return _merged(*pairs[0]) if pairs else None


def _fractions(text: Text, values: np.ndarray) -> tuple[Text, np.ndarray]:
    rows = np.flatnonzero(values != np.floor(values))
    return text.take(rows), values[rows]


def _rounded(
    request: ColumnRequest, plan: ColumnPlan, cells: Values, values: np.ndarray
) -> str | None:
    if np.abs(values).max(initial=0) < _LARGE and not sounds_like_times(request.column):
        return None
    text, is_single = cells.as_text(), plan.type == "float32"
    if not is_single and (text.ends - text.starts).max(initial=0) <= _FLOAT64_DIGITS:
        return None
    if is_single and request.stored_type != "float32" and values.max(initial=0) >= 2**24:
        if sounds_like_codes(request.column):
            largest = text[int(values.argmax())]
            return f"drops the last digits of identifiers such as {excerpt(largest)}"
        times = np.flatnonzero(numbers.classify(text) & numbers.BLURRED_TIME)
        if 2 * len(times) > np.count_nonzero(values > 0):  # 0 and -1 often stand for none.
            return f"rounds {excerpt(text[times[0]])}, like a Unix time, to {values[times[0]]:.0f}"
    noise = _FLOAT64_NOISE * is_single
    pairs = [pair for pair in _collisions(text, values) if _differ(*pair, noise)]
    return _merged(*pairs[0]) if pairs and 100 * len(pairs) > len(np.unique(values)) else None


def _differ(first: bytes, second: bytes, noise: Decimal) -> bool:
    try:
        a, b = (Decimal(cell.decode().replace(",", ".")) for cell in (first, second))
    except InvalidOperation:  # They have thousands separators.
        return first.rstrip(b"0") != second.rstrip(b"0")
    return abs(a - b) > noise * abs(a)


def _merged(first: bytes, second: bytes) -> str:
    return f"makes one value of {excerpt(first)} and {excerpt(second)}"
