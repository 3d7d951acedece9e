"""The package's errors, and helpers for wording them."""

import difflib
import functools
import inspect
import math
import numbers
import os
import sys
import warnings
from collections.abc import Callable, Collection, Iterable
from typing import Any, TypeVar

Function = TypeVar("Function", bound=Callable[..., Any])

_PACKAGE = os.path.dirname(__file__) + os.sep


class DataError(ValueError):
    """The error for data that cannot be used as it is.

    It is a `ValueError`. The command line exits with 1.

    Example:
        >>> try:
        ...     tk.write({"age": ["31", "old"]}, "people", types={"age": "int64"})
        ... except tk.DataError as error:
        ...     print("'old'" in str(error))
        True
    """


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
    """The error for an argument that cannot be used as it is.

    It is a `ValueError`. The command line exits with 2.

    Example:
        >>> tk.head("clicks", -1)
        Traceback (most recent call last):
        tfdata_kit.errors.UsageError: n must be a whole number of 0 or more, not -1.
    """

    # Inside `map` and `filter`, AutoGraph keeps an error's type only if it has this constructor.
    __init__ = Exception.__init__


class DataWarning(UserWarning):
    """The warning that something was dropped, repeated or read in an unexpected way.

    Example:
        >>> import warnings
        >>> with warnings.catch_warnings(record=True) as caught:
        ...     warnings.simplefilter("always", tk.DataWarning)
        ...     reports = [tk.write(table, "log", append=True) for twice in range(2)]
        >>> [report.rows for report in reports], caught[-1].category.__name__
        ([6, 0], 'DataWarning')
    """


def warn_data(text: str) -> None:
    """From the user's own line, if that is what called."""
    level, frame = 1, sys._getframe()
    while frame.f_back and frame.f_code.co_filename.startswith(_PACKAGE):
        level, frame = level + 1, frame.f_back
    warnings.warn(text, DataWarning, stacklevel=level)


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


def closest(name: object, known: Iterable[str], cutoff: float = 0.6) -> str | None:
    """What `name` may be a misspelling of. `cutoff` is the least likeness, from 0 to 1."""
    return next(iter(difflib.get_close_matches(str(name), list(known), 1, cutoff)), None)


def unknown_name(kind: str, name: object, known: Collection[str]) -> UsageError:
    longer = (other for other in known if len(str(name)) > 2 and str(other).startswith(str(name)))
    close = closest(name, known) or next(longer, None)
    hint = f" Did you mean {close!r}?" if close else ""
    return UsageError(f"There is no {kind} {name!r}.{hint} Choose from: {listing(known)}.")


def check_keywords(given: Iterable[str], known: Collection[str]) -> None:
    for name in given:
        if name not in known:
            raise TypeError(str(unknown_name("keyword", name, known)))


def suggests_keywords(*more: str) -> Callable[[Function], Function]:
    """Answers a misspelt keyword with the one meant. `more` are those that go to `**keywords`."""

    def decorate(function: Function) -> Any:
        parameters = inspect.signature(function).parameters.values()
        named = [p.name for p in parameters if p.name != "self" and "VAR" not in p.kind.name]

        @functools.wraps(function)
        def checked(*args: Any, **kwargs: Any) -> Any:
            check_keywords(kwargs, [*named, *more])
            return function(*args, **kwargs)

        return checked

    return decorate


def check_days(name: str, value: Any) -> float | None:
    return None if value is None else check_number(name, value, 0, 36_500)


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


def check_switch(name: str, value: Any, remedy: str = "") -> bool:
    """Like `check_bool`, but takes None and numbers too. Text and lists would all be true."""
    if isinstance(value, Collection) and getattr(value, "shape", None) != ():
        raise UsageError(f"{name} must be True or False, not {value!r}.{remedy}")
    return bool(value)


def check_number(name: str, value: Any, low: float = -math.inf, high: float = math.inf) -> float:
    if not isinstance(value, numbers.Real) or not low <= float(value) <= high or math.isinf(value):
        bounds = "" if low == -math.inf else f" from {low:g} to {high:g}"
        raise UsageError(f"{name} must be a number{bounds}, not {value!r}.")
    return float(value)
