"""Tallies what the cells of each column could be. `inference` draws the conclusions."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from tfdata_kit.catalog.schema import TIME_UNITS
from tfdata_kit.errors import DataError, excerpt
from tfdata_kit.native import numbers
from tfdata_kit.native.columns import Column
from tfdata_kit.options.declarations import TIME_STYLES
from tfdata_kit.tables.source import Table, text_of
from tfdata_kit.tables.types.requests import Need

# Marks a date that means something else when its day and month are swapped.
ORDER_MATTERS = 1 << len(TIME_STYLES)

# Marks a number that is more likely a year or a short date than a count of seconds.
EARLY_UNIX_TIME = ORDER_MATTERS << 1
_NUMBER_TYPES = {"int64": numbers.INT64, "float32": numbers.FLOAT32, "float64": numbers.FLOAT64}


class Ambiguous(DataError):
    """The rows seen can be read in two ways. More rows may settle it."""


class Sighting(NamedTuple):
    cells: int
    first: str  # The first such cell and its place, for messages.
    first_value: bytes


# Cells grouped by their traits, in order of first appearance. The traits are the bits of
# `native.numbers`, or for a time column one bit for each of `TIME_STYLES` that reads the cell.
Profile = dict[int, Sighting]


def fits(traits: int, mark: str, trait: int) -> bool:
    """A missing item of a list fits a float, as NaN."""
    return (
        trait != numbers.INT64
        if traits == numbers.MISSING
        else bool(traits & numbers.under(mark, trait))
    )


def count(profile: Profile, bits: int) -> int:
    return sum(sighting.cells for traits, sighting in profile.items() if traits & bits)


def first(profile: Profile, test: Callable[[int], bool]) -> str | None:
    return next((sighting.first for traits, sighting in profile.items() if test(traits)), None)


def number_type(need: Need, profile: Profile, mark: str) -> str | None:
    """The narrowest type that keeps every cell."""
    for name, trait in _NUMBER_TYPES.items():
        if (name, need.least_type) != ("int64", "float") and all(
            fits(t, mark, trait) for t in profile
        ):
            return name
    return None


@dataclass
class Survey:
    profiles: dict[Need, Profile] = field(default_factory=dict)

    @classmethod
    def of(cls, table: Table, needs: Iterable[Need], na: list[bytes]) -> Survey:
        return cls({n: _profile(table, n, n.cells(table, na)) for n in needs if n.type != "string"})

    def merge(self, later: Survey) -> Survey:
        merged = {need: dict(profile) for need, profile in self.profiles.items()}
        for need, profile in later.profiles.items():
            totals = merged.setdefault(need, {})
            for traits, sighting in profile.items():
                earlier = totals.get(traits, sighting._replace(cells=0))
                totals[traits] = earlier._replace(cells=earlier.cells + sighting.cells)
        return Survey(merged)


def _profile(table: Table, need: Need, cells: Column) -> Profile:
    indices = cells.value_indices(np.arange(len(table)))
    text = text_of(cells).take(indices)
    traits = numbers.classify(text)
    if need.type in TIME_UNITS:
        indices = indices[traits != numbers.MISSING]
        traits = _time_traits(cells, indices)
    elif need.column in table.printed:
        traits = numbers.under_either_mark(traits)
    profile = {}
    values, firsts, counts = np.unique(traits, return_index=True, return_counts=True)
    for position in np.argsort(firsts):
        index = indices[firsts[position]]
        row = index if cells.splits is None else np.searchsorted(cells.splits, index, "right") - 1
        value = text_of(cells)[index]
        place = f"{excerpt(value)} ({table.place(row)})"
        profile[int(values[position])] = Sighting(int(counts[position]), place, value)
    return profile


def _time_traits(cells: Column, indices: np.ndarray) -> np.ndarray:
    from tfdata_kit.tables.types import times  # Arrow's compute module is slow to import.

    traits = np.zeros(len(indices), np.int64)
    unclear = np.flatnonzero(
        ~times.read_instants(text_of(cells).take(indices), times.UNAMBIGUOUS).valid
    )
    traits[:] = ORDER_MATTERS - 1
    traits[unclear] = 0
    text = text_of(cells).take(indices[unclear])
    readings = {style: times.read_instants(text, style) for style in TIME_STYLES}
    for bit, (style, instants) in enumerate(readings.items()):
        valid = instants.valid
        if style.startswith("unix-"):
            valid = valid & times.unix_unit_fits(instants.seconds, style)
        traits[unclear] |= valid.astype(np.int64) << bit
    day, month = readings["day-first"], readings["month-first"]
    traits[unclear] |= ORDER_MATTERS * (day.valid & month.valid & (day.seconds != month.seconds))
    unix = readings["unix-s"]
    traits[unclear] |= EARLY_UNIX_TIME * (unix.valid & (np.abs(unix.seconds) < 10**8))
    return traits
