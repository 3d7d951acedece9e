"""Prints results. Users' text is escaped, so a terminal shows it instead of obeying it."""

import contextlib
import json
import sys
import warnings
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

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
    """Aligns the first column and text to the left, and numbers to the right."""
    from rich.cells import cell_len

    table: list[list[object]] = [list(header), *map(list, rows)]
    numeric = [any(isinstance(row[i], int | float) for row in table) for i in range(len(header))]
    texts = [[printable(_format(value)) for value in row] for row in table]
    widths = [max(cell_len(row[i]) for row in texts) for i in range(len(header))]
    for row in texts:
        gaps = [" " * (width - cell_len(text)) for text, width in zip(row, widths, strict=True)]
        cells = [g + t if right else t + g for t, g, right in zip(row, gaps, numeric, strict=True)]
        print(("  " + "  ".join(cells)).rstrip())


def _format(value: object) -> str:
    if isinstance(value, int):
        return f"{value:,}"
    return f"{value:.6g}" if isinstance(value, float) else "" if value is None else str(value)


def byte_size(count: float) -> str:
    for unit in ("B", "kB", "MB", "GB"):
        if count < 1000:
            return f"{count:.0f} B" if unit == "B" else f"{count:.1f} {unit}"
        count /= 1000
    return f"{count:.1f} TB"
