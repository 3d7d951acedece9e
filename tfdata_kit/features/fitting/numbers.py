"""Works out the scales of a `Numeric` step, and the borders of `Buckets`."""

import dataclasses
import math
from typing import Any

import numpy as np

from tfdata_kit.catalog.statistics import Statistics
from tfdata_kit.errors import UsageError
from tfdata_kit.features.encodings import Scaled, signed_log
from tfdata_kit.features.fitting.summary import ColumnSummary
from tfdata_kit.features.steps import Buckets, Numeric

_LARGEST = float(np.finfo(np.float32).max)


def scaled(step: Numeric, column: ColumnSummary, /, **common: Any) -> Scaled:
    raw, is_list = column.statistics, column.feature.is_list
    fills = [_fill(step, position) for position in raw]
    means, factors = [0.0] * len(raw), [1.0] * len(raw)
    for i, own in enumerate(column.log_statistics if step.log else raw):
        if not step.normalize:
            break
        if raw[i].missing and not is_list and not math.isnan(fills[i]):
            fill = float(signed_log(np.array(fills[i]))) if step.log else fills[i]
            own = own.merge(Statistics.finite(raw[i].missing, fill, fill, fill, 0))
        if own.count and (own.mean is None or own.variance is None):
            raise UsageError(
                f"The variance of {column.feature.name!r} is beyond float64, so it cannot be "
                "normalized. Pass log=True, or change its unit."
            )
        means[i], factors[i] = float(own.mean or 0), 1 / math.sqrt(own.variance or 1)
    unfilled = Scaled(
        log=step.log,
        means=means,
        factors=factors,
        limit=min(float(step.clip or _LARGEST), _LARGEST),
        blanks=[0.0],  # A list's padding.
        lows=[float(position.min or 0) for position in raw],
        highs=[float(position.max or 0) for position in raw],
        **common,
    )
    if is_list:
        return unfilled
    blanks = unfilled.scale(np.array(fills)).tolist()
    return dataclasses.replace(unfilled, blanks=[None if math.isnan(b) else b for b in blanks])


def _fill(step: Numeric, raw: Statistics) -> float:
    return float(raw.mean or 0) if step.fill == "mean" else float(step.fill)


def borders(step: Buckets, column: ColumnSummary) -> list[float]:
    if not isinstance(step.borders, int):
        given = np.array(step.borders)
        with np.errstate(over="ignore"):  # So that a float32's 0.7 is on the border 0.7.
            rounded = given.astype(np.float32) if column.feature.type == "float32" else given
        return np.where(np.isfinite(rounded), rounded, given).tolist()
    if not len(sample := np.sort(column.sample)):
        return []
    quantiles = sample[np.arange(step.borders) * len(sample) // step.borders]
    values, repeats = np.unique(quantiles, return_counts=True)
    # A value that fills a bucket gets it to itself, or a column of mostly zeros would have one.
    after = np.searchsorted(sample, values[repeats > 1], "right")
    firsts = np.union1d(values[1:], sample[after[after < len(sample)]])
    # Midway to the value below, so that one which is rounded on its way here keeps its bucket.
    below = sample[np.searchsorted(sample, firsts) - 1]
    return np.where((middles := below / 2 + firsts / 2) > below, middles, firsts).tolist()
