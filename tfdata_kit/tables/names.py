"""Column names: made unique within a file, and matched between files."""

import re
from collections.abc import Collection, Iterable, Sequence
from fnmatch import fnmatchcase

from tfdata_kit.errors import unknown_name

# What pandas and R call an unnamed index once they have stored it, or read and written it again.
_INDEX_NAME = re.compile(
    r"Unnamed: 0(\.\d+)*|__index_level_\d+__|__null_dask_index__|\.\.\.1|row\.?names"
)
RESET_INDEX_NAMES = ("index", "level_0")
_CODE_NAME = re.compile(
    r"(?i)(?<![a-z])(ids?|codes?|tags|list|ver|version|release|section|icd|diag|ip|phone|tel|mobile"
    r"|sku|ssn|isbn|zip)[ _]?\d*$"
)
_TIME_NAME = re.compile(r"(?i)(?<![a-z])(time|timestamp|ts)$")
_CAMEL_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")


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


def sounds_like_codes(name: str) -> bool:
    """Whether the name says that the values are no quantities, however they look."""
    return bool(_CODE_NAME.search(_CAMEL_HUMP.sub("_", name)))


def sounds_like_times(name: str) -> bool:
    return bool(_TIME_NAME.search(_CAMEL_HUMP.sub("_", name)))


def index_columns(names: Sequence[str], starts_with_index: bool = False) -> list[str]:
    return [
        n for i, n in enumerate(names) if _INDEX_NAME.fullmatch(n) or (starts_with_index and not i)
    ]


def match_names(wanted: Sequence[str], present: Sequence[str]) -> dict[str, int]:
    """Where each wanted name is, exactly or else but for letter case and surrounding spaces."""
    if wanted == present:
        return dict(zip(wanted, range(len(wanted)), strict=True))
    exact = {name: position for position, name in enumerate(present)}
    positions = {name: exact.pop(name) for name in wanted if name in exact}
    folded = {fold(name): position for name, position in reversed(exact.items())}
    for name in wanted:
        if name not in positions and fold(name) in folded:
            positions[name] = folded.pop(fold(name))
    return positions


def matching(names: Iterable[str], columns: Collection[str]) -> list[str]:
    """A glob stands for its matches, in the columns' order. A column's own name is no glob."""
    found = []
    for name in names:
        matches = [name] if name in columns else [c for c in columns if fnmatchcase(c, str(name))]
        if not matches:
            raise unknown_name("column", name, columns)
        found += matches
    return list(dict.fromkeys(found))
