"""`Cells`: a column of some rows, whether they come from records or from a frame."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tfdata_kit.catalog.schema import Feature
from tfdata_kit.errors import DataError
from tfdata_kit.features.keys import TINY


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
    def of_lists(cls, feature: Feature, rows: pa.LargeListArray) -> Cells:
        return cls(feature, rows.values, np.diff(rows.offsets.to_numpy()))

    @classmethod
    def of_values(cls, feature: Feature, values: pa.Array) -> Cells:
        """Of one value a row, or null."""
        if feature.width > 1 and values.null_count < len(values):
            raise DataError(f"{feature.name!r} has one value in a row, not {feature.width}.")
        is_there = values.is_valid().to_numpy(zero_copy_only=False)
        return cls(feature, values.drop_null(), is_there.astype(np.int64))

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
                values = trimmed(values)
            numbers = values.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
        except pa.ArrowException as error:
            raise misfit(self.feature, error) from None
        if self.feature.type == "float32":  # Or a value might miss the border that it was on.
            with np.errstate(over="ignore"):
                numbers = numbers.astype(np.float32).astype(np.float64)
        return np.where(np.abs(numbers) < TINY.get(self.feature.type, TINY["float64"]), 0, numbers)


def trimmed(text: pa.Array) -> pa.Array:
    """With null for a blank."""
    text = pc.utf8_trim_whitespace(text.cast(pa.string()))
    return pc.if_else(pc.equal(text, ""), None, text)


def misfit(feature: Feature, error: Exception) -> DataError:
    return DataError(f"The encoder reads {feature.name!r} as {feature.describe()}, but: {error}")
