"""Finds the classes of a label."""

import math

from tfdata_kit.errors import UsageError, counted
from tfdata_kit.features.fitting.summary import ColumnSummary, Measure

_MOST_NUMBERED_CLASSES = 100


def measure_label(column: ColumnSummary) -> None:
    may_be_classes = not column.feature.shape
    if column.is_known:
        may_be_classes &= _is_narrow(column) and not _two_classes(column)
    if may_be_classes or not column.feature.is_numeric:
        column.wanted |= Measure.COUNTS


def check_label(column: ColumnSummary, notes: list[str]) -> None:
    name = column.feature.name
    if not column.present:
        raise UsageError(f"The label {name!r} has no value in any training row.")
    if column.missing and not column.feature.shape:
        notes.append(f"The label {name!r} is missing in {counted(column.missing, 'row')}.")
    if not column.feature.is_numeric and column.counts.table() and column.counts.is_past_limit:
        raise UsageError(f"The label {name!r} has over {column.counts.limit:,} classes.")


def numbered_classes(column: ColumnSummary) -> list[list[int]]:
    """Each value and its count, or nothing if this is a label to regress."""
    if column.feature.shape or column.fraction is not None or not _is_narrow(column):
        return []
    table = column.counts.table().sort_by("values")
    return _two_classes(column) or [list(row.values()) for row in table.to_pylist()]


def _is_narrow(column: ColumnSummary) -> bool:
    low, high = column.statistics[0].min or 0, column.statistics[0].max or 0
    return high - low < _MOST_NUMBERED_CLASSES and low % 1 == high % 1 == 0


def _two_classes(column: ColumnSummary) -> list[list[int]]:
    """Only values at the two ends reach the largest variance that their mean allows."""
    own = column.statistics[0]
    low, high, mean = int(own.min or 0), int(own.max or 0), own.mean or 0
    if low == high:
        return [[low, own.count]]
    is_binary = high - low == 1 and column.feature.type in ("int64", "bool")
    shortfall = ((mean - low) * (high - mean) - (own.variance or 0)) * own.count
    if not (is_binary or math.isclose(shortfall, 0, abs_tol=1e-3)):
        return []
    highs = round(own.count * (mean - low) / (high - low))
    return [[low, own.count - highs], [high, highs]]
