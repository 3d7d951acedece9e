"""Prints results. Users' text is escaped, so a terminal shows it instead of obeying it."""

import contextlib
import json
import sys
import warnings
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from tfdata_kit.display import format_table
from tfdata_kit.errors import DataWarning, printable


def print_json(value: Any) -> None:
    print(json.dumps(value, allow_nan=False))


def say(text: str = "") -> None:
    print(printable(text))


def warn(text: str) -> None:
    print(f"warning: {printable(text)}", file=sys.stderr)


@contextlib.contextmanager
def plain_warnings() -> Iterator[None]:
    """Shows each `DataWarning` as `warn` does, without Python's file and line."""
    show = warnings.showwarning

    def show_plainly(message: Any, category: type[Warning], *rest: Any) -> None:
        return warn(str(message)) if category is DataWarning else show(message, category, *rest)

    with warnings.catch_warnings():
        warnings.showwarning = show_plainly  # type: ignore[assignment]
        yield


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print("\n".join(format_table(header, rows)))
