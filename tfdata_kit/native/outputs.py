"""Describes the columns that the native parser fills."""

import enum
from collections.abc import Sequence
from dataclasses import dataclass

from tfdata_kit.native.config import Config
from tfdata_kit.native.locations import NAMED, Location, ValueKind

RAGGED = -1
SCALAR = 0
DTYPES = {"float32": 1, "float64": 2, "int32": 3, "string": 7, "int64": 9}  # TensorFlow's numbers.


class LengthRule(enum.IntEnum):
    """What a dense output does with a record that has some values, but not `width` of them."""

    EXACT = 0  # An error.
    CUT_OR_PAD = 1
    EXACT_OR_FILL = 2  # Read as missing.
    PAD_ONLY = 3  # More is an error.


class Quirk(enum.IntFlag):
    FILL_NAN = 1  # A stored NaN counts as missing.
    FIDS_TO_V2 = 2
    IGNORE_SEQUENCES = 4  # Instead of flattening them.
    TINY_FOR_EMPTY_FLOATS = 8  # An empty float list reads as the smallest normal float.


def tensor_config(dtype: str, length: int | None = None) -> Config:
    """Of a dense tensor that is no one feature's. `length` is None for one value a row."""
    return {"dtype": DTYPES[dtype], "width": -1 if length is None else length}


@dataclass(frozen=True)
class Output:
    """One feature's tensor: `[rows]`, `[rows, width]` or ragged.

    Attributes:
        accepted: The kinds that are read. Bytes read as floats must be decimal text.
        ignored: The kinds that count as missing. Any other kind is an error.
        fills: The value for each position of a missing feature; the last one repeats.
    """

    name: str
    dtype: str
    width: int
    accepted: ValueKind
    ignored: ValueKind = ValueKind(0)
    length_rule: LengthRule = LengthRule.EXACT
    fills: Sequence[float] | Sequence[int] | Sequence[bytes] = ()
    quirks: Quirk = Quirk(0)
    location: Location = NAMED

    def config(self) -> Config:
        floats = [float(fill) for fill in self.fills] if "float" in self.dtype else []
        integers = list(self.fills) if self.dtype == "int64" else []
        return {
            "name": self.name,
            **self.location._asdict(),
            "dtype": DTYPES[self.dtype],
            "width": self.width,
            "length_rule": self.length_rule,
            "accepted": self.accepted,
            "ignored": self.ignored,
            "quirks": self.quirks,
            "float_fills": floats or [0.0],
            "int_fills": integers or [0],
            "text_fill": self.fills[0] if self.fills and self.dtype == "string" else b"",
        }
