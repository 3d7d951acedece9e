"""Counts and moments of a feature's values, which can be merged piece by piece."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from tfdata_kit.catalog.schema import Schema


@dataclass(frozen=True)
class Statistics:
    """Describes one feature, or one position of a vector.

    Attributes:
        count: The values that the other figures cover: those present and finite.
        missing: The rows without a value, and the NaNs.
        variance: Of the population, as `np.var` gives it.
        max_length: The longest list, for a list feature.
    """

    count: int = 0
    missing: int = 0
    infinite: int = 0
    min: float | None = None
    max: float | None = None
    mean: float | None = None
    variance: float | None = None
    max_length: int | None = None

    @classmethod
    def of(cls, values: np.ndarray, missing: int = 0) -> Statistics:
        if len(values) == 0:
            return cls(missing=missing)
        low, high = values.min().item(), values.max().item()
        if not (math.isfinite(low) and math.isfinite(high)):
            finite = values[np.isfinite(values)]
            nans = int(np.isnan(values).sum())
            odd = cls(missing=missing + nans, infinite=len(values) - len(finite) - nans)
            return odd.merge(cls.of(finite))
        with np.errstate(over="ignore", invalid="ignore"):
            deviations = values.astype(np.float64)
            mean = float(deviations.sum()) / len(values)
            deviations -= mean
            deviations *= deviations
            variance = float(deviations.sum()) / len(values)
        return cls(missing=missing).merge(cls.finite(len(values), low, high, mean, variance))

    @classmethod
    def finite(
        cls, count: int, low: float, high: float, mean: float, variance: float
    ) -> Statistics:
        """Of finite values, whose moments may still have overflowed."""
        if low == high:  # Rounding would leave a tiny variance, and scaling by that explodes.
            mean, variance = float(low), 0.0
        return cls(count, 0, 0, low, high, _finite(mean), _finite(variance))

    def merge(self, other: Statistics) -> Statistics:
        count = self.count + other.count
        mean, variance = (self.mean, self.variance) if self.count else (other.mean, other.variance)
        if self.count and other.count:
            mean, variance = self._pooled(other)
        return Statistics(
            count,
            self.missing + other.missing,
            self.infinite + other.infinite,
            min((x for x in (self.min, other.min) if x is not None), default=None),
            max((x for x in (self.max, other.max) if x is not None), default=None),
            mean,
            variance,
            max((x for x in (self.max_length, other.max_length) if x is not None), default=None),
        )

    def _pooled(self, other: Statistics) -> tuple[float | None, float | None]:
        if self.mean is None or other.mean is None:
            return None, None
        share = other.count / (self.count + other.count)
        step = other.mean - self.mean
        mean = _finite(self.mean + share * step)
        if self.variance is None or other.variance is None:
            return mean, None
        within = (1 - share) * self.variance + share * other.variance
        return mean, _finite(within + share * (1 - share) * step * step)


def _finite(value: float) -> float | None:
    return value if math.isfinite(value) else None


# By feature, one entry for each position.
FeatureStatistics = dict[str, list[Statistics]]


def under_schema(statistics: FeatureStatistics, records: int, schema: Schema) -> FeatureStatistics:
    """With the features that came after these records, as missing from all of them."""
    return {
        name: statistics.get(name)
        or [Statistics(missing=records, max_length=0 if f.is_list else None)] * f.width
        for name, f in schema.items()
    }


def merge_features(first: FeatureStatistics, second: FeatureStatistics) -> FeatureStatistics:
    if not first or not second:
        return first or second
    return {
        name: [a.merge(b) for a, b in zip(positions, second[name], strict=True)]
        for name, positions in first.items()
    }
