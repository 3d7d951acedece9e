"""The package's errors, and helpers for wording them."""

import difflib
import math
import numbers
import warnings
from collections.abc import Collection
from typing import Any


class DataError(ValueError):
    """Data cannot be used as it is. The command line exits with 1."""


class DamagedData(DataError):
    """A fault at a known place in a file. If `inflated`, `offset` counts decompressed bytes."""

    def __init__(
        self, path: str, offset: int | None, problem: str, advice: str = "", inflated: bool = False
    ) -> None:
        super().__init__(path, offset, problem, advice, inflated)
        self.path, self.offset, self.problem = path, offset, problem
        self._advice, self._inflated = advice, inflated

    def __str__(self) -> str:
        place = "" if self.offset is None else f", byte {self.offset}"
        place += " once decompressed" * self._inflated
        return f"{self.path}{place}: {self.problem}.{self._advice}"


class UsageError(ValueError):
    """An argument cannot be used as it is. The command line exits with 2."""

    # Inside `map` and `filter`, AutoGraph keeps an error's type only if it has this constructor.
    __init__ = Exception.__init__


class DataWarning(UserWarning):
    """Something was dropped, repeated or read in a way that the caller may not expect."""


def warn_data(text: str) -> None:
    warnings.warn(text, DataWarning, stacklevel=3)


def printable(text: str) -> str:
    """Escapes whatever a terminal would act on instead of showing."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def excerpt(value: str | bytes, limit: int = 60) -> str:
    """Quotes the start of a user's value for a message."""
    text = value[: 4 * limit].decode(errors="replace") if isinstance(value, bytes) else value
    return repr(text[:limit]) + ("..." if len(text) > limit else "")


def listing(names: Collection[str], limit: int = 50) -> str:
    shown = ", ".join(repr(name) for name in list(names)[:limit])
    return shown + (f" and {len(names) - limit:,} more" if len(names) > limit else "")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def unknown_name(kind: str, name: object, known: Collection[str]) -> UsageError:
    close = difflib.get_close_matches(str(name), list(known), n=1)
    hint = f" Did you mean {close[0]!r}?" if close else ""
    return UsageError(f"There is no {kind} {name!r}.{hint} Choose from: {listing(known)}.")


def check_int(name: str, value: Any, low: int | None = None, high: int | None = None) -> int:
    """Returns `value` as an int, or says what the argument `name` must be."""
    if isinstance(value, numbers.Integral) and not isinstance(value, bool):
        number = int(value)
        if (low is None or number >= low) and (high is None or number <= high):
            return number
    bounds = "" if low is None else f" of {low} or more"
    if high is not None:
        bounds = f" from {low} to {high}"
    raise UsageError(f"{name} must be a whole number{bounds}, not {value!r}.")


def check_bool(name: str, value: Any) -> bool:
    if value not in (True, False):
        raise UsageError(f"{name} must be True or False, not {value!r}.")
    return bool(value)


def check_number(name: str, value: Any, low: float = -math.inf, high: float = math.inf) -> float:
    if not isinstance(value, numbers.Real) or not low <= float(value) <= high or math.isinf(value):
        bounds = "" if low == -math.inf else f" from {low:g} to {high:g}"
        raise UsageError(f"{name} must be a number{bounds}, not {value!r}.")
    return float(value)
