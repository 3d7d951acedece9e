"""`PlainColumns`: the type, length, fill and scale of each feature that no encoder reads."""

import math
import numbers
from collections.abc import Mapping
from typing import Any

import numpy as np
import tensorflow as tf

from tfdata_kit.catalog.description import Description
from tfdata_kit.catalog.schema import FLOAT_TYPES, Feature
from tfdata_kit.catalog.statistics import Statistics
from tfdata_kit.errors import UsageError, check_int, warn_data
from tfdata_kit.native.locations import LINE_ID_FIELDS, NAMED, Section, ValueKind
from tfdata_kit.native.outputs import RAGGED, SCALAR, LengthRule, Output, Quirk
from tfdata_kit.pipeline.batches.caveats import Caveats
from tfdata_kit.pipeline.batches.options import BatchOptions
from tfdata_kit.pipeline.batches.tensors import filled_tensor
from tfdata_kit.pipeline.info import Correction

KEPT_GAP = -(2**63)
_DTYPES = {"float32": tf.float32, "float64": tf.float64, "string": tf.string}


class PlainColumns:
    """Attributes:
    widened: Integers that are read as floats only to be stacked.
    """

    def __init__(
        self,
        description: Description,
        options: BatchOptions,
        correction: Correction | None,
        caveats: Caveats,
        *,
        features: list[str],
        ragged: list[str],
        scaled: list[str],
    ) -> None:
        self._description, self._schema, self._options = description, description.schema, options
        self._correction, self._caveats = correction, caveats
        self._features, self._ragged, self._scaled = features, ragged, scaled
        self.widened: set[str] = set()

    def output(self, name: str) -> Output:
        feature = self._schema[name]
        width, rule = self._width(feature)
        fills = self._fills(feature)
        dtype = _DTYPES.get(feature.type, tf.int64)
        if feature.name == self._options.weight:
            dtype, width = tf.float32, SCALAR
        elif dtype == tf.int64 and feature.name in self._scaled or feature.name in self.widened:
            dtype = tf.float64
        elif dtype == tf.int64 and not _are_integers(fills):
            dtype = self._float_type_for(feature.name)
        return Output(
            feature.name,
            dtype.name,
            width,
            self._description.kinds(name),
            ValueKind(0),
            rule,
            fills,
            Quirk.FILL_NAN,
            self._description.locations.get(name, NAMED),
        )

    def kept_output(self, name: str) -> Output:
        """As it is stored, with a fill that `predict` can tell from a value."""
        feature = self._schema[name]
        dtype = _DTYPES.get(feature.type, tf.int64).name
        return Output(
            name,
            dtype,
            RAGGED if feature.is_list else feature.width if feature.shape else SCALAR,
            self._description.kinds(name),
            fills=[{"string": b"", "int64": KEPT_GAP}.get(dtype, math.nan)],  # type: ignore[arg-type]
            location=self._description.locations.get(name, NAMED),
        )

    def _width(self, feature: Feature) -> tuple[int, LengthRule]:
        if feature.tensor:
            return SCALAR, LengthRule.EXACT
        if feature.name in self._ragged:
            return RAGGED, LengthRule.EXACT
        length = self._options.list_length
        if isinstance(length, Mapping):
            length = length.get(feature.name)
        elif not feature.is_list:
            length = None
        if length is not None:
            return check_int("list_length", length, 1), LengthRule.CUT_OR_PAD
        if feature.is_list:
            longest = self._description.overall[feature.name][0].max_length
            if not (longest or self._description.has_statistics):
                raise UsageError(
                    f"The longest {feature.name!r} is not known. Pass list_length= or ragged=."
                )
            return longest or 1, LengthRule.PAD_ONLY
        return feature.width if feature.shape else SCALAR, LengthRule.EXACT

    def _fills(self, feature: Feature) -> list[Any]:
        missing, name = self._options.missing, feature.name
        is_specific = isinstance(missing, Mapping)
        choice = missing.get(name) if is_specific else missing
        if feature.tensor:
            number = 0 if choice is None else self._numeric_fills(feature, choice)[0]
            fill = filled_tensor(feature.tensor, number)
            if fill is None and (is_specific or self._description.overall[name][0].missing):
                raise UsageError(
                    f"{name!r} is {feature.describe()}, which cannot be filled with {number}. Pass "
                    "missing= as a dict, with a whole number for it."
                )
            return [fill or filled_tensor(feature.tensor, 0)]
        if not feature.is_numeric:
            if is_specific and not isinstance(choice, str | bytes | None):
                raise UsageError(
                    f"missing= for the text feature {name!r} must be text, not {choice!r}."
                )
            return [choice if is_specific and choice else b""]
        section = self._description.locations.get(name, NAMED).section
        # Monolith's own fields have defaults, which are values rather than gaps.
        if section is Section.LINE_ID and not (is_specific and choice is not None):
            return [LINE_ID_FIELDS[name].default]
        weights = (self._options.weight, self._correction and self._correction.feature)
        is_weight = name in weights or section is Section.WEIGHT
        if choice is None or (is_weight and not is_specific):
            return [int(is_weight)]
        fills = self._numeric_fills(feature, choice)
        if feature.type in FLOAT_TYPES or _are_integers(fills) or (feature.is_list and is_specific):
            return fills
        return [0] if feature.is_list else self._fills_of_integers(name, fills)

    def _fills_of_integers(self, name: str, fills: list[Any]) -> list[Any]:
        """An id column must not turn into floats over a fill that it may never use."""
        description = self._description
        if not description.has_statistics or any(p.missing for p in description.overall[name]):
            return fills
        if description.knows(name):
            return [0]
        if name in self._scaled or name == self._options.weight:
            return fills
        if self._options.stack and name in self._features:
            self.widened.add(name)
            return fills
        whole = [round(fill) if abs(fill) < 2**63 else 0 for fill in fills]
        if whole != fills:
            self._caveats.of_rounded_fill(name, whole[0])
        return whole

    def _numeric_fills(self, feature: Feature, choice: Any) -> list[Any]:
        what = f"{feature.name!r} ({feature.describe()})"
        values = check_fill(choice, what, feature.width)
        if values == ["mean"]:
            positions = self._reference(feature.name)
            if any(position.mean is None for position in positions):
                warn_data(f"There is no mean of {feature.name!r}, so its missing values read as 0.")
            return [position.mean or 0.0 for position in positions]
        return [int(v) if v % 1 == 0 and -(2**63) <= v < 2**63 else float(v) for v in values]

    def _float_type_for(self, name: str) -> tf.DType:
        largest = self._description.largest(name)
        if largest > 2**53:
            raise UsageError(
                f"{name!r} has whole numbers that no float keeps, so it cannot be filled with a "
                f"mean or NaN. Pass missing= as a dict, with a whole number for {name!r}."
            )
        is_small = self._description.has_statistics and largest <= 2**24
        if not self._description.knows(name):
            text = "Filling {} with a mean or NaN rounds its large values. Fill it with an integer."
            self._caveats.of_rounding([name], 2**24 if is_small else 2**53, text)
        return tf.float32 if is_small else tf.float64

    def _reference(self, name: str) -> list[Statistics]:
        sources = self._options.statistics_sources
        if not sources and name in self._description.partial:
            warn_data(
                f"The statistics of {name!r} are those of the first of the joined datasets. To use "
                "those of all, list them in statistics_from=."
            )
        if not sources and not self._description.has_statistics:
            raise UsageError(
                f"Nothing gives the mean of {name!r}. Name a converted dataset with "
                "statistics_from= or schema=."
            )
        statistics = self._description.reference(sources)
        if len(statistics.get(name, ())) != self._schema[name].width:
            raise UsageError(f"statistics_from= has no feature {name!r} of the same shape.")
        return statistics[name]

    def scale(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        positions = self._reference(name)
        if all(position == Statistics() for position in positions):
            warn_data(f"There are no statistics of {name!r}, so it is not normalized.")
        elif any(p.count and not p.variance and p.min != p.max for p in positions):
            raise UsageError(
                f"The variance of {name!r} is beyond float64, so it cannot be normalized. Name the "
                "other features in normalize=, or change its unit."
            )
        elif not all(position.count for position in positions):
            warn_data(f"The statistics of {name!r} are of no values, so it is not normalized.")
        if self._options.clip is None and self._schema[name].type in FLOAT_TYPES:
            self._caveats.of_infinities(name)
        means = np.array([position.mean or 0.0 for position in positions], np.float64)
        deviations = np.sqrt([position.variance or 1.0 for position in positions])
        return means, 1 / deviations


def _are_integers(fills: list[Any]) -> bool:
    return all(isinstance(fill, int) for fill in fills)


def check_fill(choice: Any, what: str, width: int | None = None) -> list[Any]:
    """Its numbers, or `["mean"]`."""
    named = {"mean": "mean", "nan": math.nan, "zero": 0}
    if isinstance(choice, str) and choice.lower() in named:
        return [named[choice.lower()]]
    values = list(choice) if isinstance(choice, list | tuple | np.ndarray) else [choice]
    fits = len(values) in (1, width or len(values))
    if not fits or not all(isinstance(value, numbers.Real) for value in values):
        raise UsageError(
            f"missing= takes 'mean', 'nan', a number, or a dict of those by feature, where text "
            f"can have a value too; for {what} it has {choice!r}."
        )
    return values
