"""Lays out tables, as text that is safe in a terminal and as HTML that is safe in a notebook."""

import abc
import html
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from tfdata_kit.errors import printable


class Grid(NamedTuple):
    header: Sequence[str]
    rows: Sequence[Sequence[object]]


class Shown(abc.ABC):
    """Shows itself as lines of text and tables."""

    @abc.abstractmethod
    def parts(self) -> Iterable[str | Grid]: ...

    def __repr__(self) -> str:
        return "\n".join(
            "\n".join(format_table(*part)) if isinstance(part, Grid) else printable(part)
            for part in self.parts()
        )

    def _repr_html_(self) -> str:
        """The classes keep MathJax from taking dollars for formulas."""
        parts = (
            _html_table(part) if isinstance(part, Grid) else _element("p", part)
            for part in self.parts()
            if part
        )
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def _element(tag: str, value: object) -> str:
    side = "right" if isinstance(value, int | float) else "left"
    text = html.escape(printable(_format(value)))
    return f'<{tag} style="text-align:{side};white-space:pre">{text}</{tag}>'


def _html_table(grid: Grid) -> str:
    def line(tag: str, cells: Iterable[object]) -> str:
        return f"<tr>{''.join(_element(tag, cell) for cell in cells)}</tr>"

    body = "".join(line("td", row) for row in grid.rows)
    return f"<table><thead>{line('th', grid.header)}</thead><tbody>{body}</tbody></table>"


def shortened(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"


def byte_size(count: float) -> str:
    for unit in ("B", "kB", "MB", "GB"):
        if count < 1000:
            return f"{count:.0f} B" if unit == "B" else f"{count:.1f} {unit}"
        count /= 1000
    return f"{count:.1f} TB"


def format_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> Iterator[str]:
    """Aligns the first column and text to the left, and numbers to the right."""
    from rich.cells import cell_len

    table: list[list[object]] = [list(header), *map(list, rows)]
    numeric = [any(isinstance(row[i], int | float) for row in table) for i in range(len(header))]
    texts = [[printable(_format(value)) for value in row] for row in table]
    widths = [max(cell_len(row[i]) for row in texts) for i in range(len(header))]
    for row in texts:
        gaps = [" " * (width - cell_len(text)) for text, width in zip(row, widths, strict=True)]
        cells = [g + t if right else t + g for t, g, right in zip(row, gaps, numeric, strict=True)]
        yield ("  " + "  ".join(cells)).rstrip()


def _format(value: object) -> str:
    if isinstance(value, int):
        return f"{value:,}"
    return f"{value:.6g}" if isinstance(value, float) else "" if value is None else str(value)
