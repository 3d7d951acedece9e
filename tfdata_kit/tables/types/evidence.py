"""Tallies what the cells of each column could be. `inference` draws the conclusions."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from tfdata_kit.catalog.schema import TIME_UNITS
from tfdata_kit.errors import DataError, excerpt
from tfdata_kit.native import numbers
from tfdata_kit.native.text import Text
from tfdata_kit.options.checks import TIME_STYLES
from tfdata_kit.tables.source import Cells, Table
from tfdata_kit.tables.types.requests import ColumnRequest

# Marks a date that means something else when its day and month are swapped.
ORDER_MATTERS = 1 << len(TIME_STYLES)

# Marks a number that is more likely a year or a short date than a count of seconds.
EARLY_UNIX_TIME = ORDER_MATTERS << 1
_NUMBER_TYPES = {"int64": numbers.INT64, "float32": numbers.FLOAT32, "float64": numbers.FLOAT64}


class Ambiguous(DataError):
    """The rows seen can be read in two ways. More rows may settle it."""


class CellGroup(NamedTuple):
    cells: int
    first: str  # The first such cell and its place, for messages.
    first_value: bytes


# Cells grouped by their traits, in order of first appearance. The traits are the bits of
# `native.numbers`, or for a time column one bit for each of `TIME_STYLES` that reads the cell.
ColumnEvidence = dict[int, CellGroup]


def fits(traits: int, mark: str, trait: int) -> bool:
    """A missing item of a list fits a float, as NaN."""
    return (
        trait != numbers.INT64
        if traits == numbers.MISSING
        else bool(traits & numbers.under(mark, trait))
    )


def count(evidence: ColumnEvidence, bits: int) -> int:
    return sum(group.cells for traits, group in evidence.items() if traits & bits)


def first(evidence: ColumnEvidence, test: Callable[[int], bool]) -> str | None:
    return next((group.first for traits, group in evidence.items() if test(traits)), None)


def number_type(request: ColumnRequest, evidence: ColumnEvidence, mark: str) -> str | None:
    """The narrowest type that keeps every cell."""
    for name, trait in _NUMBER_TYPES.items():
        if (name, request.stored_type) != ("int64", "float") and all(
            fits(t, mark, trait) for t in evidence
        ):
            return name
    return None


@dataclass
class TypeEvidence:
    columns: dict[ColumnRequest, ColumnEvidence] = field(default_factory=dict)

    @classmethod
    def of(cls, table: Table, requests: Iterable[ColumnRequest], na: list[bytes]) -> TypeEvidence:
        return cls(
            {n: _evidence_of(table, n, n.cells(table, na)) for n in requests if n.type != "string"}
        )

    def merge(self, later: TypeEvidence) -> TypeEvidence:
        merged = {request: dict(evidence) for request, evidence in self.columns.items()}
        for request, evidence in later.columns.items():
            totals = merged.setdefault(request, {})
            for traits, group in evidence.items():
                earlier = totals.get(traits, group._replace(cells=0))
                totals[traits] = earlier._replace(cells=earlier.cells + group.cells)
        return TypeEvidence(merged)


def _evidence_of(table: Table, request: ColumnRequest, cells: Cells) -> ColumnEvidence:
    indices = cells.value_indices(np.arange(len(table)))
    stated = cells.values.take(indices)
    traits = numbers.classify(stated)
    if request.type in TIME_UNITS:
        times = traits != numbers.MISSING
        indices, traits = indices[times], _time_traits(stated.as_text().take(times))
    elif request.column in table.stored:
        traits = numbers.under_either_mark(traits)
    evidence = {}
    values, firsts, counts = np.unique(traits, return_index=True, return_counts=True)
    for position in np.argsort(firsts):
        index = indices[firsts[position]]
        value = cells.values[index]
        place = f"{excerpt(value)} ({table.place(cells.row_of(index))})"
        evidence[int(values[position])] = CellGroup(int(counts[position]), place, value)
    return evidence


def _time_traits(text: Text) -> np.ndarray:
    from tfdata_kit.tables.types import times  # Arrow's compute module is slow to import.

    traits = np.full(len(text), ORDER_MATTERS - 1, np.int64)
    unclear = np.flatnonzero(~times.read_instants(text, times.UNAMBIGUOUS).valid)
    traits[unclear] = 0
    text = text.take(unclear)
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
