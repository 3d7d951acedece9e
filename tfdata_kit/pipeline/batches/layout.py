"""Which tensors a batch has, and how they are filled, scaled and arranged."""

from __future__ import annotations

import dataclasses
import math
import numbers
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from tfdata_kit.catalog.description import Description
from tfdata_kit.catalog.schema import FLOAT_TYPES, Feature
from tfdata_kit.catalog.statistics import Statistics
from tfdata_kit.errors import UsageError, check_int, listing, unknown_name, warn_data
from tfdata_kit.formats.record_types import PbType
from tfdata_kit.native.locations import LINE_ID_FIELDS, NAMED, Section, ValueKind
from tfdata_kit.native.ops.parser import parse
from tfdata_kit.native.outputs import RAGGED, SCALAR, LengthRule, Output, Quirk
from tfdata_kit.pipeline.batches.caveats import Caveats
from tfdata_kit.pipeline.batches.options import BatchOptions
from tfdata_kit.pipeline.info import Correction
from tfdata_kit.pipeline.runtime.warning_op import with_warnings

_DTYPES = {"float32": tf.float32, "float64": tf.float64, "string": tf.string}
_KINDS = {
    "float32": ValueKind.FLOAT,
    "float64": ValueKind.BYTES | ValueKind.DOUBLE | ValueKind.FLOAT,
    "string": ValueKind.BYTES,
}


class BatchLayout:
    """Checks the options against the schema at once, and parses blocks of records.

    Args:
        correction: The feature in which a transform has left weights for the loss, if one has.
    """

    def __init__(
        self,
        record_type: PbType,
        description: Description,
        options: BatchOptions,
        correction: Correction | None = None,
    ) -> None:
        self._record_type, self._description, self._options = record_type, description, options
        self._correction, self._caveats = correction, Caveats(description)
        self._widened: set[str] = set()  # Integers that are read as floats only to be stacked.
        schema = self._schema = description.schema
        self._labels = self._names(options.label)
        targets = self._labels + self._names(options.weight or None)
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

    @property
    def outputs(self) -> list[Output]:
        return list(self._outputs.values())

    def facts(self) -> dict[str, Any]:
        schema = [
            (name, "int64" if name in self._widened else output.dtype, output.width)
            for name, output in self._outputs.items()
        ]
        return self._options.facts() | {"schema": schema}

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
        if options.weight:
            if not self._labels:
                raise UsageError("weight= needs label=, because Keras takes (x, y, weight).")
            if not schema[options.weight].is_numeric or schema[options.weight].shape not in (
                (),
                (1,),
            ):
                raise UsageError(f"The weight {options.weight!r} must be one number a record.")
        if options.clip is not None and not (self._scaled and _is_positive(options.clip)):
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
        if options.missing is not None and not isinstance(options.missing, Mapping):
            _check_fill(options.missing, "all numbers")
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
        elif dtype == tf.int64 and feature.name in self._scaled or feature.name in self._widened:
            dtype = tf.float64
        elif dtype == tf.int64 and not _are_integers(fills):
            dtype = self._float_type_for(feature.name)
        kinds = _KINDS.get(feature.type, ValueKind.INT64 | ValueKind.FID_V1 | ValueKind.FID_V2)
        location = self._description.locations.get(feature.name, NAMED)
        if feature.name in self._description.mixed:
            kinds |= ValueKind.INT64
        if location.section is Section.LINE_ID:
            kinds = LINE_ID_FIELDS[feature.name].kind
        return Output(
            feature.name,
            dtype.name,
            width,
            kinds,
            ValueKind(0),
            rule,
            fills,
            Quirk.FILL_NAN,
            location,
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
            self._widened.add(name)
            return fills
        whole = [round(fill) if abs(fill) < 2**63 else 0 for fill in fills]
        if whole != fills:
            self._caveats.of_rounded_fill(name, whole[0])
        return whole

    def _numeric_fills(self, feature: Feature, choice: Any) -> list[Any]:
        what = f"{feature.name!r} ({feature.describe()})"
        values = _check_fill(choice, what, feature.width)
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

    def _scale(self, name: str) -> tuple[np.ndarray, np.ndarray]:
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

    def _warn(self) -> None:
        options, sampled = self._options, self._description.sampled_records
        if sampled is not None and (options.features is None or self._scaled):
            warn_data(
                f"The features and their statistics come from the first {sampled:,} records, so a "
                "feature that appears only later is left out. Pass features= or schema=, or use "
                "tfdata_kit.load, which looks at every record."
            )
        for name in self._labels:
            if not (isinstance(options.missing, Mapping) and name in options.missing):
                self._caveats.of_label(name, is_padded=name not in self._ragged)
        if self._correction and options.weight is not False:
            self._warn_of_unused(self._correction)
        if options.stack:
            unscaled = [name for name in self._features if name not in self._scaled]
            self._caveats.of_rounding(
                [name for name in unscaled if self._outputs[name].dtype != "float32"],
                2**24,
                "stack=True rounds the large values of {} to float32. Leave them out with "
                "features=, or pass normalize=True.",
            )
        self._caveats.of_rounding(
            [n for n in self._outputs if n in self._description.mixed and n != options.weight],
            2**24,
            "{} holds both integers and floats, and float32 rounds the large ones. Convert each "
            "dataset with one type for it.",
        )
        if isinstance(options.list_length, Mapping) and (
            both := [name for name in self._ragged if name in options.list_length]
        ):
            warn_data(f"list_length= does not apply to {listing(both)}, which ragged= names too.")

    def _warn_of_unused(self, correction: Correction) -> None:
        name, options = correction.feature, self._options
        # With a label, Keras takes `x` for the model's input. Without, the program sees to it.
        if name != options.weight and name not in (self._labels or self._names(options.features)):
            warn_data(
                f"{correction.transform} corrects its sampling with weights, which these batches "
                f"lack, so a model would learn the sample's rates. Pass weight={name!r}, or "
                "weight=False to do without."
            )

    def parse(self, records: tf.Tensor, bundled: bool, checked: bool) -> Any:
        """`x`, `(x, y)` or `(x, y, weight)` for a vector or a bundle of records."""
        options, watched = self._options, list(self._caveats.gap_warnings)
        unfilled = [
            dataclasses.replace(self._outputs[name], width=RAGGED, quirks=Quirk(0))
            for name in watched
        ]
        outputs = [*self._outputs.values(), *unfilled]
        parsed = iter(parse(records, self._record_type, outputs, bundled, checked))
        tensors = {name: next(parsed) for name in self._outputs}
        due = self._caveats.conditions(tensors, dict(zip(watched, parsed, strict=True)))
        tensors[self._features[0]] = with_warnings(tensors[self._features[0]], due)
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
        return (x, y, tensors[options.weight]) if options.weight else (x, y)

    def _standardize(self, values: tf.Tensor, means: np.ndarray, factors: np.ndarray) -> tf.Tensor:
        # In float32, a timestamp would lose its last two digits before its mean came off.
        scaled = tf.cast((tf.cast(values, tf.float64) - means) * factors, tf.float32)
        clip = self._options.clip
        return scaled if clip is None else tf.clip_by_value(scaled, -clip, clip)


def _is_positive(value: Any) -> bool:
    return isinstance(value, numbers.Real) and float(value) > 0


def _are_integers(fills: list[Any]) -> bool:
    return all(isinstance(fill, int) for fill in fills)


def _check_fill(choice: Any, what: str, width: int | None = None) -> list[Any]:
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
