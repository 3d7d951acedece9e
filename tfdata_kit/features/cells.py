"""`Cells`: a column of some rows, whether they come from records or from a frame."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tfdata_kit.catalog.schema import TIME_UNITS, Feature
from tfdata_kit.errors import DataError
from tfdata_kit.features.keys import TINY

_TEXT_TYPES = ("string", "large_string", "string_view", "binary", "large_binary", "binary_view")


@dataclass(frozen=True)
class Cells:
    """Attributes:
    values: Of all rows, end to end: binary, int64 or float64. Null and NaN are missing.
    lengths: How many each row has.
    """

    feature: Feature
    values: pa.Array
    lengths: np.ndarray

    @classmethod
    def of(cls, feature: Feature, column: pa.Array) -> Cells:
        """Of any Arrow type that can stand for what `feature` was in training."""
        try:
            column = _decoded(column)
            if feature.separator and _is_text(column.type):
                column = _split(column, feature.separator)
            if item_type(column.type):
                lengths = pc.list_value_length(column).fill_null(0).to_numpy().astype(np.int64)
                values = _decoded(column.flatten())
            else:
                is_there = column.is_valid().to_numpy(zero_copy_only=False)
                values, lengths = column.drop_null(), is_there.astype(np.int64)
            cells = cls(feature, _plain(feature, values), lengths)
        except pa.ArrowException as error:
            raise _misfit(feature, error) from None
        if not feature.is_list and len(odd := lengths[(lengths > 0) & (lengths != feature.width)]):
            raise DataError(f"{feature.name!r} has {odd[0]} values in a row, not {feature.width}.")
        return cells

    def padded(self, width: int) -> Cells:
        """With `width` values in each row."""
        if (self.lengths == width).all():
            return self
        positions = np.arange(width)
        indices = (np.cumsum(self.lengths) - self.lengths)[:, None] + positions
        is_padding = positions >= self.lengths[:, None]
        values = self.values.take(pa.array(indices.ravel(), mask=is_padding.ravel()))
        return Cells(self.feature, values, np.full(len(self.lengths), width))

    def numbers(self) -> np.ndarray:
        """As float64, with NaN for a missing one."""
        values = self.values
        try:
            if pa.types.is_binary(values.type):
                values = _trimmed(values)
            numbers = values.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
        except pa.ArrowException as error:
            raise _misfit(self.feature, error) from None
        if self.feature.type == "float32":  # Or a value might miss the border that it was on.
            with np.errstate(over="ignore"):
                numbers = numbers.astype(np.float32).astype(np.float64)
        return np.where(np.abs(numbers) < TINY.get(self.feature.type, TINY["float64"]), 0, numbers)


def item_type(arrow_type: pa.DataType) -> pa.DataType | None:
    """None unless this is a list."""
    return None if pa.types.is_dictionary(arrow_type) else getattr(arrow_type, "value_type", None)


def type_name(arrow_type: pa.DataType) -> str | None:
    """The type of feature that holds such values, if any does."""
    if pa.types.is_dictionary(arrow_type):
        return type_name(arrow_type.value_type)
    if pa.types.is_timestamp(arrow_type) or pa.types.is_date(arrow_type):
        unit = getattr(arrow_type, "unit", "s")
        return next(name for name in TIME_UNITS if TIME_UNITS[name] == unit)
    if pa.types.is_floating(arrow_type) or pa.types.is_decimal(arrow_type):
        return "float32" if arrow_type.bit_width <= 32 else "float64"
    if _is_text(arrow_type) or pa.types.is_null(arrow_type):
        return "string"
    if pa.types.is_boolean(arrow_type):
        return "bool"
    return "int64" if pa.types.is_integer(arrow_type) else None


def _is_text(arrow_type: pa.DataType) -> bool:
    return str(arrow_type) in _TEXT_TYPES


def _decoded(values: pa.Array) -> pa.Array:
    return values.dictionary_decode() if pa.types.is_dictionary(values.type) else values


def _trimmed(text: pa.Array) -> pa.Array:
    text = pc.utf8_trim_whitespace(text.cast(pa.string()))
    return pc.if_else(pc.equal(text, ""), None, text)


def _split(text: pa.Array, separator: str) -> pa.Array:
    lists = pc.split_pattern(_trimmed(text).fill_null(""), separator)
    items = _trimmed(lists.values)
    is_item = items.is_valid().to_numpy(zero_copy_only=False)
    splits = np.concatenate([[0], np.cumsum(is_item)])[lists.offsets.to_numpy()]
    return pa.LargeListArray.from_arrays(splits, items.drop_null())


def _plain(feature: Feature, values: pa.Array) -> pa.Array:
    """As the converter would have stored them."""
    if _is_text(values.type) and feature.type in TIME_UNITS:
        values = _trimmed(values).cast(pa.timestamp("ns"))
    elif _is_text(values.type) and feature.type == "bool":
        values = _trimmed(values).cast(pa.bool_())
    elif pa.types.is_integer(values.type) and feature.type == "string":
        values = values.cast(pa.string())
    if (own := type_name(values.type)) in TIME_UNITS:
        unit = TIME_UNITS.get(feature.type, TIME_UNITS[own])
        values = values.cast(pa.timestamp(unit), safe=False)
    if own is None:
        raise pa.ArrowTypeError(f"it has the type {values.type}")
    plain = {"string": pa.binary(), "float32": pa.float64(), "float64": pa.float64()}
    return values.cast(plain.get(own, pa.int64()), safe=False)


def _misfit(feature: Feature, error: Exception) -> DataError:
    return DataError(f"{feature.name!r} was {feature.describe()} in training, but now: {error}")
