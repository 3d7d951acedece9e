"""`ColumnSummary`: what fitting measures of a column."""

import enum
from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tfdata_kit.catalog.schema import Feature
from tfdata_kit.catalog.statistics import Statistics
from tfdata_kit.features.cells import Cells
from tfdata_kit.features.encodings import signed_log
from tfdata_kit.features.fitting.key_counts import MOST_DISTINCT, KeyCounts
from tfdata_kit.features.keys import whole_numbers

# By the DKW inequality, every quantile of so many is within 0.6% of its rank, with odds of 99%.
SAMPLE_SIZE = 100_000


class Measure(enum.Flag):
    NOTHING = 0
    STATISTICS = enum.auto()
    LOG_STATISTICS = enum.auto()
    COUNTS = enum.auto()
    SAMPLE = enum.auto()
    FRACTION = enum.auto()


class ColumnSummary:
    """Attributes:
    wanted: What only a pass can tell.
    statistics, log_statistics: For each position, as a manifest has them.
    is_category: The user has said so, by `--vocab` or a frame's type.
    fraction: One value that is no whole number, if there is any.
    sample: Of the finite values.
    """

    def __init__(self, feature: Feature, known: list[Statistics] | None) -> None:
        self.feature, self.is_known = feature, known is not None
        self.wanted = Measure.NOTHING if known else Measure.STATISTICS
        self.statistics = known or [Statistics()] * feature.width
        self.log_statistics = [Statistics()] * feature.width
        self.counts = self._counts(MOST_DISTINCT, False)
        self.is_category = False
        self.fraction: float | None = None
        self.sample, self._lots = np.zeros(0), np.zeros(0)
        self._random = np.random.RandomState(0)  # Whose draws no NumPy will change.

    @property
    def present(self) -> int:
        return sum(position.count + position.infinite for position in self.statistics)

    @property
    def missing(self) -> int:
        return sum(position.missing for position in self.statistics)

    def want_frequent(self, count: int) -> None:
        """Counts that hold the `count` most frequent values, however many others there are."""
        self.wanted |= Measure.COUNTS
        self.counts = self._counts(max(count, self.counts.limit), True)

    def _counts(self, limit: int, keeps_frequent: bool) -> KeyCounts:
        value_type = pa.int64() if self.feature.is_numeric else pa.binary()
        return KeyCounts(value_type, limit, keeps_frequent)

    def add(self, cells: Cells) -> None:
        longest = int(cells.lengths.max(initial=0)) if self.feature.is_list else None
        gaps = Statistics(missing=int((cells.lengths == 0).sum()), max_length=longest)
        if self.feature.is_numeric:
            self._add_numbers(cells, gaps)
        else:
            self._add_text(cells.values, gaps)

    def _add_text(self, values: pa.Array, gaps: Statistics) -> None:
        is_there = pc.binary_length(values).fill_null(0).to_numpy() > 0
        if Measure.STATISTICS in self.wanted:
            own = (Statistics(int(p.sum()), int((~p).sum())) for p in self._positions(is_there))
            self.statistics = _merged(self.statistics, own, gaps)
        if Measure.COUNTS in self.wanted:
            self.counts.add(values if is_there.all() else values.filter(is_there))

    def _add_numbers(self, cells: Cells, gaps: Statistics) -> None:
        numbers = cells.numbers()
        if Measure.STATISTICS in self.wanted:
            own = map(Statistics.of, self._positions(numbers))
            self.statistics = _merged(self.statistics, own, gaps)
        if Measure.LOG_STATISTICS in self.wanted:
            own = map(Statistics.of, self._positions(signed_log(numbers)))
            self.log_statistics = _merged(self.log_statistics, own, gaps)
        if Measure.SAMPLE in self.wanted:
            self._draw(numbers[np.isfinite(numbers)])
        if self.wanted & (Measure.COUNTS | Measure.FRACTION):
            keys = cells.values.drop_null()
            if pa.types.is_floating(keys.type):
                keys = self._wholes(numbers[~np.isnan(numbers)])
            if Measure.COUNTS in self.wanted:
                self.counts.add(keys)

    def _wholes(self, numbers: np.ndarray) -> pa.Array:
        wholes, is_whole = whole_numbers(numbers)
        if self.fraction is None and not is_whole.all():
            self.fraction = float(numbers[~is_whole][0])
        return pa.array(wholes[is_whole])

    def _draw(self, numbers: np.ndarray) -> None:
        """Each value draws a lot, and the lowest lots are kept."""
        lots = self._random.random_sample(len(numbers))
        stands = lots < (self._lots.max() if len(self._lots) == SAMPLE_SIZE else 1)
        lots = np.concatenate([self._lots, lots[stands]])
        kept = np.argpartition(lots, SAMPLE_SIZE)[:SAMPLE_SIZE] if lots[SAMPLE_SIZE:].size else ...
        self._lots, self.sample = lots[kept], np.concatenate([self.sample, numbers[stands]])[kept]

    def _positions(self, values: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray(values.reshape(-1, self.feature.width).T)


def _merged(
    known: list[Statistics], new: Iterable[Statistics], gaps: Statistics
) -> list[Statistics]:
    return [old.merge(own).merge(gaps) for old, own in zip(known, new, strict=True)]
