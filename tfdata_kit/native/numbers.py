"""Classifies and parses columns of numbers, as text or as stored."""

import enum
from typing import NamedTuple

import numpy as np

from tfdata_kit.native import core
from tfdata_kit.native.stored_numbers import STORAGES, StoredNumbers
from tfdata_kit.native.text import Text

Values = Text | StoredNumbers

# What a cell could be, as bits.
MISSING = 1
TRUTH = 2
PUNCTUATED = 4  # A number with a point or a comma in it.
LIKE_CODE = 8  # A number such as 12E3.
ZERO_FRACTION = 16384  # A whole number that is written as a float.
BLURRED_TIME = 32768  # A float like a Unix time, which float32 would change.
# These depend on the decimal mark: test them through `under`.
NUMBER = 16
INT64 = 32
FLOAT32 = 64
FLOAT64 = 128
INTEGER_FORM = 256

_TARGETS = {"bool": np.int64, "int64": np.int64, "float32": np.float32, "float64": np.float64}


def under(mark: str, trait: int) -> int:
    """The bit for `trait` when `mark` is the decimal mark."""
    return trait << 5 if mark == "," else trait


ANY_NUMBER = under(".", NUMBER) | under(",", NUMBER)


def under_either_mark(traits: np.ndarray) -> np.ndarray:
    """For cells known to have a decimal point: they fit any column, and prove nothing of it."""
    own = traits & (NUMBER | INT64 | FLOAT32 | FLOAT64 | INTEGER_FORM)
    return traits & (MISSING | TRUTH | ZERO_FRACTION | BLURRED_TIME) | own | own << 5


class Leniency(enum.IntEnum):
    GUESSED = 0  # Anything that would have led to another guess does not fit.
    INHERITED = 1  # Any spelling fits, if the type keeps the value.
    DECLARED = 2  # Leading zeros and float rounding fit too.


class Parsed(NamedTuple):
    values: np.ndarray  # 0 or NaN where not present.
    present: np.ndarray | None  # None when every cell is.
    misfits: np.ndarray | None  # The indices of the cells that do not fit the type, if any.
    narrowed: int = 0  # Cells that lost a digit to the type.
    grouped: int = 0  # Cells with thousands separators.


def classify(cells: Values) -> np.ndarray:
    """Stored numbers get their traits under a decimal point only."""
    traits = np.empty(len(cells), np.uint16)
    if isinstance(cells, Text):
        core.classify_cells(cells.struct(), traits)
    else:
        core.classify_stored(cells.values, STORAGES.index(cells.values.dtype), len(cells), traits)
        traits[~cells.present] = MISSING
    return traits


def _as_they_are(values: np.ndarray, present: np.ndarray) -> Parsed:
    is_float = values.dtype.kind == "f"
    if (present := present & ~np.isnan(values) if is_float else present).all():
        return Parsed(values, None, None)
    return Parsed(
        np.where(present, values, np.nan) if is_float else values * present, present, None
    )


def parse_numbers(
    cells: Values, present: np.ndarray | None, type_name: str, mark: str | None, leniency: Leniency
) -> Parsed:
    """With no decimal `mark`, cells such as 1.234 and 1,5 do not fit."""
    keeps_any = type_name == "int64" or (leniency is Leniency.DECLARED and type_name != "bool")
    if keeps_any and not isinstance(cells, Text) and cells.values.dtype == type_name:
        return _as_they_are(cells.values, cells.present & (True if present is None else present))
    values = np.empty(len(cells), _TARGETS[type_name])
    states = np.ones(len(cells), np.uint8) if present is None else present.astype(np.uint8)
    tally = np.empty(4, np.int64)
    target, results = list(_TARGETS).index(type_name), (values, states, tally)
    if isinstance(cells, Text):
        core.parse_numbers(cells.struct(), target, ord(mark) if mark else 0, leniency, *results)
    else:
        states &= cells.present
        storage = STORAGES.index(cells.values.dtype)
        core.cast_stored(cells.values, storage, len(cells), target, leniency, *results)
    absent, misfits, *changed = tally.tolist()
    if misfits:
        return Parsed(values, states == 1, np.flatnonzero(states == 2), *changed)
    return Parsed(values, states.view(bool) if absent else None, None, *changed)
