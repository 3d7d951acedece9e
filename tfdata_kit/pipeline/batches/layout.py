"""Which tensors a batch has, and how they are arranged."""

from __future__ import annotations

import dataclasses
import numbers
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from tfdata_kit.catalog.description import Description
from tfdata_kit.errors import UsageError, listing, unknown_name, warn_data
from tfdata_kit.features.definition import DENSE
from tfdata_kit.formats.record_types import PbType
from tfdata_kit.native.config import pack
from tfdata_kit.native.ops.parser import parse
from tfdata_kit.native.outputs import RAGGED, Output, Quirk
from tfdata_kit.pipeline.batches.caveats import Caveats
from tfdata_kit.pipeline.batches.encoded import EncodedColumns, present_label
from tfdata_kit.pipeline.batches.options import BatchOptions
from tfdata_kit.pipeline.batches.plain import PlainColumns, check_fill
from tfdata_kit.pipeline.batches.tensors import decoded_tensors
from tfdata_kit.pipeline.info import Correction
from tfdata_kit.pipeline.runtime.warning_op import with_warnings


class BatchLayout:
    """Checks the options against the schema at once, and parses blocks of records.

    Args:
        correction: The feature in which a transform has left weights for the loss, if one has.

    Attributes:
        features: Those of `x`, unless it is `encoded`.
        kept: For each column of `keep=`, its key in `x`.
    """

    def __init__(
        self,
        record_type: PbType,
        description: Description,
        options: BatchOptions,
        correction: Correction | None = None,
    ) -> None:
        if options.encode and options.label is None:
            options = dataclasses.replace(options, label=present_label(options.encode, description))
        self._record_type, self.description, self.options = record_type, description, options
        self._correction, self._caveats = correction, Caveats(description)
        schema = self._schema = description.schema
        self._labels = self._names(options.label)
        targets = self._labels + self._names(options.weight or None)
        self.encoded = None
        if options.encode:
            self.encoded = EncodedColumns(options.encode, description, options.stack, targets)
        self.features = [] if self.encoded else self._feature_names(targets)
        self._ragged = self._chosen(options.ragged, [n for n in schema if schema[n].is_list])
        self._scaled = self._chosen(
            options.normalize, [n for n in self.features if schema[n].has_numbers]
        )
        for mapping in (options.missing, options.list_length):
            self._names(list(mapping) if isinstance(mapping, Mapping) else None)
        self._check_combination()
        plain = self._plain = PlainColumns(
            description,
            options,
            correction,
            self._caveats,
            features=self.features,
            ragged=self._ragged,
            scaled=self._scaled,
        )
        targets = [name for name in targets if not (self.encoded and name in self.encoded.labels)]
        self._outputs = {name: plain.output(name) for name in self.features + targets}
        self._scales = {name: plain.scale(name) for name in self._scaled}
        self.kept = self._kept_keys()
        self._kept_outputs = list(map(plain.kept_output, self.kept))
        self._warn()

    @property
    def has_ragged(self) -> bool:
        return any(output.width == RAGGED for output in self.outputs)

    @property
    def outputs(self) -> list[Output]:
        """All that is read from a record."""
        inputs = self.encoded.inputs if self.encoded else []
        return [*self._kept_outputs, *self._outputs.values(), *inputs]

    def output(self, name: str) -> Output:
        return self._outputs[name]

    def facts(self) -> dict[str, Any]:
        schema = [
            (name, "int64" if name in self._plain.widened else output.dtype, output.width)
            for name, output in self._outputs.items()
        ]
        return self.options.facts() | {"schema": schema}

    def recipe(self) -> list[Any]:
        """Everything that the values of a batch depend on, besides the records."""
        return [self.facts(), pack(outputs=[o.config() for o in self.outputs]), self._scales]

    def _feature_names(self, targets: list[str]) -> list[str]:
        if self.options.features is not None:
            names = self._names(self.options.features)
        else:
            left_out = self.description.on_request | set(self._names(self.options.keep))
            names = [name for name in self._schema if name not in left_out]
        if not (names := [name for name in names if name not in targets]):
            raise UsageError("No feature is left besides the label and the weight.")
        return names

    def _kept_keys(self) -> dict[str, str]:
        plain = [DENSE] if self.options.stack else self.features
        taken, keys = set(self.encoded.tensors if self.encoded else plain), {}
        for name in self._names(self.options.keep):
            keys[name] = name
            while keys[name] in taken:
                keys[name] = f"raw_{keys[name]}"
            taken.add(keys[name])
        return keys

    def _names(self, names: str | Sequence[str] | None) -> list[str]:
        chosen = [] if names is None else [names] if isinstance(names, str) else list(names)
        for name in chosen:
            if name not in self._schema:
                raise unknown_name("feature", name, self._schema)
        return list(dict.fromkeys(chosen))

    def _chosen(self, option: bool | str | Sequence[str], default: list[str]) -> list[str]:
        return default if option is True else [] if option is False else self._names(option)

    def _check_combination(self) -> None:
        options, schema = self.options, self._schema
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
        if text := [name for name in self._scaled if not schema[name].has_numbers]:
            raise UsageError(f"Text cannot be normalized: {listing(text)}.")
        if unread := [n for n in self._scaled if n not in self.features + self._labels]:
            raise UsageError(f"normalize= names what is not among features=: {listing(unread)}.")
        reshaped = [
            *self._ragged,
            *(options.list_length if isinstance(options.list_length, Mapping) else ()),
        ]
        if arrays := [name for name in reshaped if schema[name].tensor]:
            raise UsageError(f"A tensor keeps its shape: {listing(arrays)}.")
        if vectors := [n for n in reshaped if n in self._scaled and schema[n].width > 1]:
            raise UsageError(f"A normalized vector must keep its length: {listing(vectors)}.")
        if options.missing is not None and not isinstance(options.missing, Mapping):
            check_fill(options.missing, "all numbers")
        unfit = [n for n in self.features if not schema[n].has_numbers or n in self._ragged]
        if options.stack and unfit:
            numeric = [name for name in self.features if name not in unfit]
            raise UsageError(
                f"stack=True needs numbers of a fixed shape, unlike {listing(unfit)}. "
                f"Choose with features= from: {listing(numeric)}."
            )

    def _warn(self) -> None:
        options, sampled = self.options, self.description.sampled_records
        if sampled is not None and (options.features is None or self._scaled) and self.features:
            warn_data(
                f"The features and their statistics come from the first {sampled:,} records, so a "
                "feature that appears only later is left out. Pass features= or schema=, or use "
                "tfdata_kit.load, which looks at every record."
            )
        for name in filter(self._outputs.__contains__, self._labels):
            if not (isinstance(options.missing, Mapping) and name in options.missing):
                self._caveats.of_label(name, is_padded=name not in self._ragged)
        if self._correction and options.weight is not False:
            self._warn_of_unused(self._correction)
        if options.stack:
            unscaled = [name for name in self.features if name not in self._scaled]
            self._caveats.of_rounding(
                [name for name in unscaled if self._dtype(name) != "float32"],
                2**24,
                "stack=True rounds the large values of {} to float32. Leave them out with "
                "features=, or pass normalize=True.",
            )
        self._caveats.of_rounding(
            [n for n in self._outputs if n in self.description.mixed and n != options.weight],
            2**24,
            "{} holds both integers and floats, and float32 rounds the large ones. Convert each "
            "dataset with one type for it.",
        )
        if isinstance(options.list_length, Mapping) and (
            both := [name for name in self._ragged if name in options.list_length]
        ):
            warn_data(f"list_length= does not apply to {listing(both)}, which ragged= names too.")

    def _dtype(self, name: str) -> str:
        return (self._schema[name].tensor or self._outputs[name]).dtype

    def _warn_of_unused(self, correction: Correction) -> None:
        name, options = correction.feature, self.options
        # With a label, Keras takes `x` for the model's input. Without, the program sees to it.
        handed = self._labels or self._names(options.features) + list(self.kept)
        if name != options.weight and name not in handed:
            warn_data(
                f"{correction.transform} corrects its sampling with weights, which these batches "
                f"lack, so a model would learn the sample's rates. Pass weight={name!r}, or "
                "weight=False to do without."
            )

    def parse(self, records: tf.Tensor, bundled: bool, checked: bool) -> Any:
        """`x`, `(x, y)` or `(x, y, weight)` for a vector or a bundle of records."""
        options, watched = self.options, list(self._caveats.gap_warnings)
        unfilled = [
            dataclasses.replace(self._outputs[name], width=RAGGED, quirks=Quirk(0))
            for name in watched
        ]
        outputs = [*self._outputs.values(), *self._kept_outputs, *unfilled]
        arguments = (records, self._record_type, outputs, bundled, checked)
        plain, x, classes = (
            self.encoded.parse(*arguments) if self.encoded else (parse(*arguments), {}, {})
        )
        parsed = iter(plain)
        tensors = {name: next(parsed) for name in self._outputs}
        kept = {key: next(parsed) for key in self.kept.values()}
        for name in tensors:
            if stored := self._schema[name].tensor:
                tensors[name] = decoded_tensors(tensors[name], stored)
        if due := self._caveats.conditions(tensors, dict(zip(watched, parsed, strict=True))):
            first = next(iter(tensors))
            tensors[first] = with_warnings(tensors[first], due)
        tensors = self.scaled(tensors) | classes
        x = x or self.arranged(tensors)
        if kept:
            x = (x if isinstance(x, dict) else {DENSE: x}) | kept
        if not self._labels:
            return x
        y = (
            tensors[options.label]
            if isinstance(options.label, str)
            else {n: tensors[n] for n in self._labels}
        )
        return (x, y, tensors[options.weight]) if options.weight else (x, y)

    def without_kept(self, x: dict[str, Any]) -> Any:
        """What `x` would be without `keep=`."""
        own = {key: tensor for key, tensor in x.items() if key not in self.kept.values()}
        return (
            own[DENSE] if list(own) == [DENSE] and not self.encoded and self.options.stack else own
        )

    def scaled(self, tensors: dict[str, Any]) -> dict[str, Any]:
        return tensors | {
            name: tf.ragged.map_flat_values(self._standardize, tensors[name], *scale)
            for name, scale in self._scales.items()
            if name in tensors
        }

    def arranged(self, tensors: dict[str, Any]) -> Any:
        """The `x` of scaled features."""
        x = {name: tensors[name] for name in self.features}
        if not self.options.stack:
            return x
        return tf.concat([tf.cast(_matrix(values), tf.float32) for values in x.values()], axis=1)

    def _standardize(self, values: tf.Tensor, means: np.ndarray, factors: np.ndarray) -> tf.Tensor:
        # In float32, a timestamp would lose its last two digits before its mean came off.
        scaled = tf.cast((tf.cast(values, tf.float64) - means) * factors, tf.float32)
        clip = self.options.clip
        return scaled if clip is None else tf.clip_by_value(scaled, -clip, clip)


def _matrix(values: tf.Tensor) -> tf.Tensor:
    if values.shape.rank > 2:
        return tf.reshape(values, [-1, values.shape[1:].num_elements()])
    return values if values.shape.rank == 2 else values[:, None]


def _is_positive(value: Any) -> bool:
    return isinstance(value, numbers.Real) and float(value) > 0
