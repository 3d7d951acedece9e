"""How each appended day differs from the rest of its dataset."""

import collections
import math
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from tfdata_kit.catalog import naming
from tfdata_kit.catalog.measuring import Measures
from tfdata_kit.catalog.schema import TIME_UNITS, Schema
from tfdata_kit.catalog.statistics import FeatureStatistics, Statistics, merge_features
from tfdata_kit.catalog.vocabulary.counter import BY_COUNT, value_hashes
from tfdata_kit.catalog.vocabulary.seen import MOST_HASHES, NO_HASHES, Seen, joined, union

_CALENDAR = re.compile(r"(?i)(is)?([ _]?(year|quarter|month|week|day|date|dow|doy|end|of))+")
_EXAMPLES = 3
_FEWEST_ROWS = 10
# What stands out: a change of this size, if it is also beyond chance.
_MISSING_SHARE, _DEVIATIONS, _UNSEEN_SHARE, _STANDARD_ERRORS = 0.05, 0.25, 0.1, 4


class Unseen(NamedTuple):
    """Of a day's distinct values."""

    values: int
    share: float
    examples: list[str | int]
    is_estimate: bool


class Day(NamedTuple):
    statistics: FeatureStatistics
    unseen: dict[str, Unseen]


@dataclass
class _Sample:
    hashes: np.ndarray
    examples: collections.Counter = field(default_factory=collections.Counter)


class DriftMeter:
    """Args:
        earlier: None if there are no rows to compare with.

    Attributes:
        new: The values of this run.
    """

    def __init__(self, earlier: Seen | None, counted: Collection[str]) -> None:
        self._earlier, self._counted = earlier, counted
        self._statistics: dict[str, FeatureStatistics] = {}
        self._samples: dict[str, dict[str, _Sample]] = collections.defaultdict(dict)
        self.new: Seen = {}

    def _tables(self, measures: Measures) -> Iterator[tuple[str, Any, np.ndarray]]:
        for name in self._counted:
            if (table := measures.counters[name].table()) is not None:
                yield name, table, value_hashes(table["values"].combine_chunks())

    def see(self, totals: Measures) -> None:
        self.new = joined(self.new, {name: hashes for name, _, hashes in self._tables(totals)})

    def add(self, partition: str, measures: Measures) -> None:
        if self._earlier is None:
            return
        day = partition[:8]
        self._statistics[day] = merge_features(self._statistics.get(day, {}), measures.statistics)
        for name, table, hashes in self._tables(measures):
            if (known := self._earlier.get(name)) is None:
                continue
            can_tell = hashes <= _limit(known)
            sample = self._samples[day].setdefault(name, _Sample(NO_HASHES))
            sample.hashes = union(sample.hashes, hashes[can_tell])
            unseen = table.take(np.flatnonzero(can_tell & _absent(hashes, known)))
            for row in unseen.sort_by(BY_COUNT).slice(0, _EXAMPLES).to_pylist():
                sample.examples[row["values"]] += row["counts"]

    def days(self) -> dict[str, Day]:
        return {
            day: Day(
                own, {n: self._unseen(n, s) for n, s in self._samples[day].items() if len(s.hashes)}
            )
            for day, own in sorted(self._statistics.items())
        }

    def _unseen(self, name: str, sample: _Sample) -> Unseen:
        known = (self._earlier or {})[name]
        count, covered = (
            int(_absent(sample.hashes, known).sum()),
            (int(_limit(known)) + 1) / 2**64,
        )
        examples = [
            value.decode(errors="backslashreplace") if isinstance(value, bytes) else value
            for value, _ in sample.examples.most_common(_EXAMPLES)
        ]
        return Unseen(
            round(count / covered), count / len(sample.hashes), examples, len(known) >= MOST_HASHES
        )


def _absent(hashes: np.ndarray, known: np.ndarray) -> np.ndarray:
    return known.searchsorted(hashes) == known.searchsorted(hashes, "right")


def _limit(known: np.ndarray) -> np.uint64:
    """Up to this hash, `known` has every value."""
    return known[-1] if len(known) >= MOST_HASHES else np.uint64(2**64 - 1)


def drift(
    days: dict[str, Day], rest: FeatureStatistics, schema: Schema, time_column: str | None
) -> list[dict[str, Any]]:
    """An entry for each day and column. `Report` explains them."""
    entries = []
    for day, (statistics, unseen) in days.items():
        for name, feature in schema.items():
            is_time = feature.type in TIME_UNITS or name == time_column
            is_time |= bool(_CALENDAR.fullmatch(name)) and statistics[name][0].variance == 0
            for column, own, others in zip(
                feature.columns or [name], statistics[name], rest[name], strict=True
            ):
                entry = {"day": naming.readable_partition(day) if day else None, "column": column}
                entries.append(entry | _compared(own, others, unseen.get(name), is_time))
    return entries


def _size(figures: Statistics) -> int:
    return figures.count + figures.missing + figures.infinite


def _compared(
    own: Statistics, rest: Statistics, unseen: Unseen | None, is_time: bool
) -> dict[str, Any]:
    missing, usual = (figures.missing / max(_size(figures), 1) for figures in (own, rest))
    by_chance = _STANDARD_ERRORS * math.sqrt(usual * (1 - usual) / max(_size(own), 1))
    stands_out = ["missing"] * (abs(missing - usual) > max(_MISSING_SHARE, by_chance))
    if isinstance(own.min, int) and own.min > (rest.max or 0):  # Rows' numbers rise as times do.
        is_time |= (own.max or 0) - own.min + 1 >= own.count
    has_new_ids = unseen is not None and unseen.values > 0  # Those are often the highest.
    if own.mean is not None and rest.mean is not None and not (is_time or has_new_ids):
        deviations = max(_DEVIATIONS, _STANDARD_ERRORS / math.sqrt(own.count))
        step = abs(own.mean - rest.mean)
        stands_out += ["mean"] * (step > deviations * math.sqrt(rest.variance or 0))
    stands_out += ["unseen"] * bool(unseen and unseen.share >= _UNSEEN_SHARE and not is_time)
    return {
        "missing": missing,
        "rest_missing": usual,
        "mean": own.mean,
        "rest_mean": rest.mean,
        "unseen": unseen._asdict() if unseen else None,
        "stands_out": stands_out if _size(own) >= _FEWEST_ROWS else [],
    }
