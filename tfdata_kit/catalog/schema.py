"""What features a dataset has."""

import math
from dataclasses import dataclass
from typing import NamedTuple

TIME_UNITS = {"timestamp": "s", "timestamp_ms": "ms", "timestamp_us": "us", "timestamp_ns": "ns"}
FLOAT_TYPES = ("float32", "float64")
TYPES = ("int64", *FLOAT_TYPES, "string", "bool", *TIME_UNITS)

_INTEGERS = (f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64))
TENSOR_TYPES = ("bool", *_INTEGERS, "float16", "float32", "float64")


class Tensor(NamedTuple):
    """An array in each row, stored as one string: its values in C order, little-endian."""

    dtype: str
    shape: tuple[int, ...]

    @property
    def size(self) -> int:
        return math.prod(self.shape)


@dataclass(frozen=True)
class Feature:
    """One feature of a dataset.

    Attributes:
        type: One of `TYPES`.
        shape: `()` for one value, `(n,)` for a vector, `(None,)` for a list of any length.
        columns: The input columns of a packed vector.
        separator: What divides the items of a list in the input, if that is text.
        tensor: What a single string holds, if it is no text.
    """

    name: str
    type: str
    shape: tuple[int | None, ...] = ()
    columns: tuple[str, ...] = ()
    separator: str | None = None
    tensor: Tensor | None = None

    @property
    def is_list(self) -> bool:
        return self.shape == (None,)

    @property
    def is_numeric(self) -> bool:
        return self.type != "string"

    @property
    def has_numbers(self) -> bool:
        """In a batch, where a tensor's string has become its array."""
        return self.is_numeric or self.tensor is not None

    @property
    def width(self) -> int:
        """The positions that have statistics of their own. A list's items share one."""
        return (self.shape[0] or 1) if self.shape else 1

    def describe(self) -> str:
        if self.tensor:
            return f"{self.tensor.dtype}{list(self.tensor.shape)}"
        return self.type + "".join(f"[{size or ''}]" for size in self.shape)


Schema = dict[str, Feature]
