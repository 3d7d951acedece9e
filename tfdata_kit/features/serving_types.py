"""Chooses the type in which an exported model takes a raw column."""

from tfdata_kit.catalog.schema import FLOAT_TYPES, Feature
from tfdata_kit.catalog.statistics import Statistics


def serving_type(feature: Feature, statistics: list[Statistics], must_be_exact: bool) -> str:
    """An int64 has no way to be missing or padding, so a column that needs one gets another."""
    if feature.tensor:
        return feature.tensor.dtype
    if not feature.is_numeric:
        return "string"
    if feature.type in FLOAT_TYPES:
        return "float64" if must_be_exact else feature.type
    if not feature.is_list and not any(position.missing for position in statistics):
        return "int64"
    largest = max(abs(end or 0) for position in statistics for end in (position.min, position.max))
    return "string" if must_be_exact and largest >= 2**53 else "float64"
