"""The ranges in the flag `dataset_input_patterns`."""

import datetime
import itertools
import math
import re
from collections.abc import Sequence

from tfdata_kit.errors import UsageError

_RANGE = re.compile(r"\{((?:INT|DATE)\([^{}]*\))\}")
_DATES = {8: ("%Y%m%d", datetime.timedelta(days=1)), 10: ("%Y%m%d%H", datetime.timedelta(hours=1))}
_MOST_PATTERNS = 1_000_000


def expanded(text: str) -> list[str]:
    """A pattern for each combination of the ranges' values, which include both ends."""
    pieces = _RANGE.split(text.replace(" ", ""))
    choices = [
        _values(piece) if odd else [piece] for piece, odd in zip(pieces, itertools.cycle([0, 1]))
    ]
    _check_count(math.prod(map(len, choices)))
    return list(map("".join, itertools.product(*choices)))


def _values(call: str) -> Sequence[str]:
    kind, _, arguments = call[:-1].partition("(")
    try:
        first, last = arguments.split(",")
        if kind == "INT":
            return [str(int(first) + i) for i in _steps(int(last) - int(first))]
        form, step = _DATES[len(first) if len(first) == len(last) else 0]
        start, end = (datetime.datetime.strptime(own, form) for own in (first, last))
        return [(start + i * step).strftime(form) for i in _steps((end - start) // step)]
    except (ValueError, KeyError) as error:
        raise UsageError(
            f"--dataset_input_patterns has {{{call}}}. A range is {{INT(a,b)}} or {{DATE(a,b)}}, "
            f"with both dates as YYYYMMDD or both as YYYYMMDDHH: {error}"
        ) from None


def _steps(distance: int) -> range:
    if distance < 0:
        raise UsageError("it ends before it starts.")
    return range(_check_count(distance + 1))


def _check_count(count: int) -> int:
    if count > _MOST_PATTERNS:
        raise UsageError(f"The ranges make {count:,} patterns, and the most is {_MOST_PATTERNS:,}.")
    return count
