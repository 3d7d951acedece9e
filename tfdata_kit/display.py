"""Lays out tables as lines of text that are safe in a terminal."""

from collections.abc import Iterable, Iterator, Sequence

from tfdata_kit.errors import printable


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
