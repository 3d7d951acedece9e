"""Checks for the arguments that transforms share."""

from collections.abc import Callable, Sequence
from typing import Any

from tfdata_kit.errors import UsageError, check_int


def integers(name: str, value: Any) -> list[int]:
    """From a list, or from text such as "2,7,1"."""
    if isinstance(value, str):
        return [row[0] for row in rows(name, value, "N,N", [int])]
    if value is not None and not hasattr(value, "__iter__"):
        raise UsageError(f"{name} takes a list of whole numbers, not {value!r}.")
    items = () if value is None else value
    return [check_int(f"Each of {name}", item, -(2**63), 2**64 - 1) for item in items]


def rows(
    name: str,
    text: Any,
    form: str,
    kinds: Sequence[Callable[[str], Any]],
    *,
    optional: int = 0,
    between: str = ",",
) -> list[list[Any]]:
    """Reads text such as "2:3:1,7:2:1". The last `optional` parts of a row may be left out."""
    try:
        table = [row.split(":") for row in text.split(between) if row.strip()]
        if all(len(kinds) - optional <= len(row) <= len(kinds) for row in table):
            return [[kind(part) for kind, part in zip(kinds, row, strict=False)] for row in table]
    except (AttributeError, ValueError):
        pass
    raise UsageError(f"{name} must be written as {form!r}, not {text!r}.")
