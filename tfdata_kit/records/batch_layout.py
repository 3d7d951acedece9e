"""Which tensors a batch has, and how they are filled, scaled and arranged."""

from __future__ import annotations

import dataclasses
import math
import numbers
import os
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import tensorflow as tf

from tfdata_kit.errors import (
    DataWarning,
    UsageError,
    check_int,
    counted,
    listing,
    unknown_name,
    warn_data,
)
from tfdata_kit.native.places import LINE_ID_FIELDS, NAMED, Kind, Section
from tfdata_kit.native.plan import RAGGED, SCALAR, LengthRule, Output, Quirk, parse
from tfdata_kit.storage.description import Description
from tfdata_kit.storage.record_types import PbType
from tfdata_kit.storage.schema import FLOAT_TYPES, Feature
from tfdata_kit.storage.statistics import Statistics

_DTYPES = {"float32": tf.float32, "float64": tf.float64, "string": tf.string}
_KINDS = {
    "float32": Kind.FLOAT,
    "float64": Kind.BYTES | Kind.DOUBLE | Kind.FLOAT,
    "string": Kind.BYTES,
}


@dataclass(frozen=True)
class BatchOptions:
    """`tfdata_kit.load` documents each field."""

    label: str | Sequence[str] | None = None
    features: str | Sequence[str] | None = None
    weight: str | None = None
    missing: Any = None
    normalize: bool | str | Sequence[str] = False
    clip: float | None = None
    statistics_from: Any = None
    stack: bool = False
    list_length: int | Mapping[str, int] | None = None
    ragged: bool | str | Sequence[str] = False

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> BatchOptions:
        known = [field.name for field in dataclasses.fields(cls)]
        for name in options.keys() - known:
            raise TypeError(str(unknown_name("option", name, known)))
        return cls(**options)


class BatchLayout:
    """Checks the options against the schema at once, and parses blocks of records."""

    def __init__(
        self, record_type: PbType, description: Description, options: BatchOptions
    ) -> None:
        self._record_type, self._description, self._options = record_type, description, options
        schema = self._schema = description.schema
        self._labels = self._names(options.label)
        targets = self._labels + self._names(options.weight)
        self._features = [n for n in schema if n not in targets and n not in description.on_request]
        if options.features is not None:
            self._features = [name for name in self._names(options.features) if name not in targets]
        if not self._features:
            raise UsageError("No feature is left besides the label and the weight.")
        self._ragged = self._chosen(
            options.ragged, [name for name in schema if schema[name].is_list]
        )
        self._scaled = self._chosen(
            options.normalize, [n for n in self._features if schema[n].is_numeric]
        )
        for mapping in (options.missing, options.list_length):
            self._names(list(mapping) if isinstance(mapping, Mapping) else None)
        self._check_combination()
        self._outputs = {name: self._output(schema[name]) for name in self._features + targets}
        self._scales = {name: self._scale(name) for name in self._scaled}
        self._warn()

    @property
    def has_ragged(self) -> bool:
        return any(output.width == RAGGED for output in self._outputs.values())

    def facts(self) -> dict[str, Any]:
        """For a checkpoint, which stays valid when datasets move."""
        source = self._options.statistics_from
        return vars(self._options) | {
            "statistics_from": source and os.path.basename(os.path.normpath(source)),
            "schema": [(name, out.dtype.name, out.width) for name, out in self._outputs.items()],
        }

    def _names(self, names: str | Sequence[str] | None) -> list[str]:
        chosen = [] if names is None else [names] if isinstance(names, str) else list(names)
        for name in chosen:
            if name not in self._schema:
                raise unknown_name("feature", name, self._schema)
        return list(dict.fromkeys(chosen))

    def _chosen(self, option: bool | str | Sequence[str], default: list[str]) -> list[str]:
        return default if option is True else [] if option is False else self._names(option)

    def _check_combination(self) -> None:
        options, schema = self._options, self._schema
        if options.weight is not None:
            if not isinstance(options.weight, str):
                raise UsageError(f"weight= takes one feature's name, not {options.weight!r}.")
            if not self._labels:
                raise UsageError("weight= needs label=, because Keras takes (x, y, weight).")
            if not schema[options.weight].is_numeric or schema[options.weight].shape not in (
                (),
                (1,),
            ):
                raise UsageError(f"The weight {options.weight!r} must be one number a record.")
        if options.clip is not None and not (self._scaled and options.clip > 0):
            raise UsageError("clip= takes a positive number of deviations, and needs normalize=.")
        if text := [name for name in self._scaled if not schema[name].is_numeric]:
            raise UsageError(f"Text cannot be normalized: {listing(text)}.")
        if unread := [n for n in self._scaled if n not in self._features + self._labels]:
            raise UsageError(f"normalize= names what is not among features=: {listing(unread)}.")
        reshaped = [
            *self._ragged,
            *(options.list_length if isinstance(options.list_length, Mapping) else ()),
        ]
        if vectors := [n for n in reshaped if n in self._scaled and schema[n].width > 1]:
            raise UsageError(f"A normalized vector must keep its length: {listing(vectors)}.")
        unfit = [n for n in self._features if not schema[n].is_numeric or n in self._ragged]
        if options.stack and unfit:
            numeric = [name for name in self._features if name not in unfit]
            raise UsageError(
                f"stack=True needs numbers of a fixed shape, unlike {listing(unfit)}. "
                f"Choose with features= from: {listing(numeric)}."
            )

    def _output(self, feature: Feature) -> Output:
        width, rule = self._width(feature)
        fills = self._fills(feature)
        dtype = _DTYPES.get(feature.type, tf.int64)
        if feature.name == self._options.weight:
            dtype, width = tf.float32, SCALAR
        elif dtype == tf.int64 and feature.name in self._scaled:
            dtype = tf.float64
        elif dtype == tf.int64 and not isinstance(fills[0], int):
            dtype = self._float_type_for(feature.name)
        kinds = _KINDS.get(feature.type, Kind.INT64 | Kind.FID_V1 | Kind.FID_V2)
        place = self._description.places.get(feature.name, NAMED)
        if feature.name in self._description.mixed:
            kinds |= Kind.INT64
        if place.part is Section.LINE_ID:
            kinds = LINE_ID_FIELDS[feature.name].kind
        return Output(
            feature.name, dtype, width, kinds, Kind(0), rule, fills, Quirk.FILL_NAN, place
        )

    def _width(self, feature: Feature) -> tuple[int, LengthRule]:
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
        if not feature.is_numeric:
            if is_specific and not isinstance(choice, str | bytes | None):
                raise UsageError(
                    f"missing= for the text feature {name!r} must be text, not {choice!r}."
                )
            return [choice if is_specific and choice else b""]
        part = self._description.places.get(name, NAMED).part
        # Monolith's own fields have defaults, which are values rather than gaps.
        if part is Section.LINE_ID and not (is_specific and choice is not None):
            return [LINE_ID_FIELDS[name].default]
        is_weight = name == self._options.weight or part is Section.WEIGHT
        if choice is None or (is_weight and not is_specific):
            return [int(is_weight)]
        fills = self._numeric_fills(feature, choice)
        if feature.type in FLOAT_TYPES or feature.is_list and is_specific:
            return fills
        # An id column must not turn into floats over a fill that it will never use.
        has_gaps = any(position.missing for position in self._description.overall[name])
        has_gaps |= not self._description.has_statistics
        return fills if isinstance(fills[0], int) or (has_gaps and not feature.is_list) else [0]

    def _numeric_fills(self, feature: Feature, choice: Any) -> list[Any]:
        if isinstance(choice, str) and choice.lower() in ("mean", "nan", "zero"):
            if choice.lower() == "mean":
                return [position.mean or 0.0 for position in self._reference(feature.name)]
            return [math.nan if choice.lower() == "nan" else 0]
        values = list(choice) if isinstance(choice, list | tuple | np.ndarray) else [choice]
        if len(values) not in (1, feature.width) or not all(
            isinstance(v, numbers.Real) for v in values
        ):
            raise UsageError(
                f"missing= takes 'mean', 'nan', a number, or a dict of those by feature; for "
                f"{feature.name!r} ({feature.describe()}) it has {choice!r}."
            )
        return [int(v) if v % 1 == 0 and -(2**63) <= v < 2**63 else float(v) for v in values]

    def _largest(self, name: str) -> float:
        positions = self._description.overall[name]
        return max(max(abs(p.min or 0), abs(p.max or 0)) for p in positions)

    def _float_type_for(self, name: str) -> tf.DType:
        if self._largest(name) > 2**53:
            raise UsageError(
                f"{name!r} has whole numbers that no float keeps, so it cannot be filled with a "
                f"mean or NaN. Pass missing= as a dict, with a whole number for {name!r}."
            )
        is_small = self._description.has_statistics and self._largest(name) <= 2**24
        return tf.float32 if is_small else tf.float64

    def _reference(self, name: str) -> list[Statistics]:
        if self._options.statistics_from is None and not self._description.has_statistics:
            raise UsageError(
                f"Nothing gives the mean of {name!r}. Name a converted dataset with "
                "statistics_from= or schema=."
            )
        statistics = self._description.reference(self._options.statistics_from)
        if len(statistics.get(name, ())) != self._schema[name].width:
            raise UsageError(f"statistics_from= has no feature {name!r} of the same shape.")
        return statistics[name]

    def _scale(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        positions = self._reference(name)
        if all(position == Statistics() for position in positions):
            warn_data(f"There are no statistics of {name!r}, so it is not normalized.")
        means = np.array([position.mean or 0.0 for position in positions], np.float64)
        deviations = np.sqrt([position.variance or 1.0 for position in positions])
        return means, 1 / deviations

    def _warn(self) -> None:
        missing, sampled = self._options.missing, self._description.sampled_records
        if sampled is not None and (self._options.features is None or self._scaled):
            warnings.warn(
                f"The features and their statistics come from the first {sampled:,} records, so a "
                "feature that appears only later is left out. Pass features= or schema=, or use "
                "tfdata_kit.load, which looks at every record.",
                DataWarning,
                stacklevel=4,
            )
        for name in self._labels:
            count = sum(position.missing for position in self._description.own[name])
            if count and not (isinstance(missing, Mapping) and name in missing):
                warnings.warn(
                    f"The label {name!r} has {counted(count, 'missing value')}, filled in like a "
                    f"feature's. Remove those rows, or pass missing={{{name!r}: ...}}.",
                    DataWarning,
                    stacklevel=4,
                )
        exact = [
            n
            for n in self._features
            if n not in self._scaled and self._outputs[n].dtype != tf.float32
        ]
        if self._options.stack and (
            large := [name for name in exact if self._largest(name) > 2**24]
        ):
            warnings.warn(
                f"stack=True rounds the large values of {listing(large)} to float32. Leave them "
                "out with features=, or pass normalize=True.",
                DataWarning,
                stacklevel=4,
            )

    def parse(self, records: tf.Tensor, bundled: bool, checked: bool) -> Any:
        """`x`, `(x, y)` or `(x, y, weight)` for a vector or a bundle of records."""
        options = self._options
        parsed = parse(records, self._record_type, list(self._outputs.values()), bundled, checked)
        tensors = dict(zip(self._outputs, parsed, strict=True))
        for name, scale in self._scales.items():
            tensors[name] = tf.ragged.map_flat_values(self._standardize, tensors[name], *scale)
        x: Any = {name: tensors[name] for name in self._features}
        if options.stack:
            columns = [
                tf.cast(t if t.shape.rank == 2 else t[:, None], tf.float32) for t in x.values()
            ]
            x = tf.concat(columns, axis=1)
        if not self._labels:
            return x
        y = (
            tensors[options.label]
            if isinstance(options.label, str)
            else {n: tensors[n] for n in self._labels}
        )
        return (x, y) if options.weight is None else (x, y, tensors[options.weight])

    def _standardize(self, values: tf.Tensor, means: np.ndarray, factors: np.ndarray) -> tf.Tensor:
        # In float32, a timestamp would lose its last two digits before its mean came off.
        scaled = tf.cast((tf.cast(values, tf.float64) - means) * factors, tf.float32)
        clip = self._options.clip
        return scaled if clip is None else tf.clip_by_value(scaled, -clip, clip)
