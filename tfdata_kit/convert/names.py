"""Column names: made unique within a file, and matched between files."""

from collections.abc import Sequence


def fold(name: str) -> str:
    """Names that fold alike mean the same column in different files."""
    return name.strip().casefold()


def unique_names(cells: Sequence[str]) -> tuple[list[str], list[str]]:
    """Usable names for a header's cells, and those that had to be made up."""
    taken = {cell.strip() for cell in cells}
    names: dict[str, None] = {}
    last_suffix: dict[str, int] = {}
    renamed = []
    for position, cell in enumerate(cells, 1):
        name = cell.strip()
        if not name or name in names:
            stem = name = name or f"column_{position}"
            while name in taken:
                last_suffix[stem] = last_suffix.get(stem, 1) + 1
                name = f"{stem}_{last_suffix[stem]}"
            taken.add(name)
            renamed.append(name)
        names[name] = None
    return list(names), renamed


def match_names(wanted: Sequence[str], present: Sequence[str]) -> dict[str, int]:
    """Where each wanted name is, exactly or else but for letter case and surrounding spaces."""
    exact = {name: position for position, name in enumerate(present)}
    positions = {name: exact.pop(name) for name in wanted if name in exact}
    folded = {fold(name): position for name, position in reversed(exact.items())}
    for name in wanted:
        if name not in positions and fold(name) in folded:
            positions[name] = folded.pop(fold(name))
    return positions
