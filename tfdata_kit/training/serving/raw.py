"""`RawColumn`: a request's column, whether it came as a tensor or in `tf.train.Example`s."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import tensorflow as tf

from tfdata_kit.catalog.schema import Feature, Schema
from tfdata_kit.features.keys import NO_KEY, TINY, WHOLE_TEXT, marked_numbers

INPUT_TYPES = ("string", "int64", "int32", "float32", "float64", "bool")
_STORED = {"string": tf.string, "float32": tf.float32, "float64": tf.string}


class RawColumn(NamedTuple):
    """Both tensors are `[rows, length]`. `values` are string, int64 or float64.

    A request's array for a tensor feature stays as it is.
    """

    feature: Feature
    values: tf.Tensor
    is_there: tf.Tensor

    @classmethod
    def of_tensor(cls, feature: Feature, values: tf.Tensor) -> RawColumn:
        if feature.tensor and values.dtype != tf.string:
            return cls(feature, values, tf.constant(True))
        values = values if feature.shape else values[:, None]
        if values.dtype == tf.string:
            return cls(feature, values, tf.not_equal(values, ""))
        if values.dtype.is_floating:
            return cls(feature, tf.cast(values, tf.float64), ~tf.math.is_nan(values))
        return cls(feature, tf.cast(values, tf.int64), tf.ones_like(values, tf.bool))

    def unmarked(self, marks: Sequence[str]) -> RawColumn:
        """Without the values that mean a missing one."""
        if self.feature.tensor:
            return self
        if self.values.dtype == tf.string:
            values, known = self.values, tf.constant(marks, tf.string)
        else:
            known = tf.constant(marked_numbers(marks), tf.float64)
            values = self.numbers()
            if self.feature.type == "float32":
                known = tf.cast(tf.cast(known, tf.float32), tf.float64)
        is_mark = tf.reduce_any(tf.equal(values[..., None], known), -1)
        return self._replace(is_there=self.is_there & ~is_mark)

    @classmethod
    def of_examples(
        cls, schema: Schema, examples: tf.Tensor, stored: Schema | None = None
    ) -> dict[str, RawColumn]:
        """`stored` has the types in the records, if they are not those of training."""
        types = {name: (stored or schema)[name].type for name in schema}
        specs = {n: tf.io.RaggedFeature(_STORED.get(own, tf.int64)) for n, own in types.items()}
        parsed = tf.io.parse_example(examples, specs)
        return {name: cls._of_ragged(f, parsed[name], types[name]) for name, f in schema.items()}

    @classmethod
    def _of_ragged(cls, feature: Feature, rows: tf.RaggedTensor, stored_type: str) -> RawColumn:
        lengths, width = rows.row_lengths(), None if feature.is_list else feature.width
        values = rows.to_tensor(shape=[None, width])
        if width:
            fits = tf.equal(lengths, 0) | tf.equal(lengths, width)
            values = checked(values, fits, f"{feature.name!r} takes {width} value(s) in a row")
        if stored_type == "float64":
            values = _parsed(values, tf.float64)
        column = cls.of_tensor(feature, values if feature.shape else values[:, 0])
        is_inside = tf.sequence_mask(lengths, width or tf.shape(values)[1])
        return column._replace(is_there=column.is_there & is_inside)

    def padded(self, width: int) -> RawColumn:
        if not self.feature.is_list:
            return self

        def fitted(tensor: tf.Tensor) -> tf.Tensor:
            padding = tf.zeros([tf.shape(tensor)[0], width], tensor.dtype)
            return tf.ensure_shape(tf.concat([tensor, padding], 1)[:, :width], [None, width])

        return RawColumn(self.feature, fitted(self.values), fitted(self.is_there))

    def numbers(self) -> tf.Tensor:
        """As `Cells.numbers` gives them."""
        values = self.values
        values = _parsed(values, tf.float64) if values.dtype == tf.string else values
        values = tf.cast(values, tf.float64)
        if self.feature.type == "float32":
            values = tf.cast(tf.cast(values, tf.float32), tf.float64)
        values = _flushed(values, TINY.get(self.feature.type, TINY["float64"]))
        return tf.where(self.is_there, values, tf.constant(float("nan"), tf.float64))

    def integers(self) -> tf.Tensor:
        """Any value that is there must be whole."""
        if self.values.dtype == tf.int64:
            return self.values
        keys = self.keys(has_whole_keys=True)
        problem = f"{self.feature.name!r} takes whole numbers"
        return _parsed(checked(keys, tf.not_equal(keys, NO_KEY), problem), tf.int64)

    def keys(self, has_whole_keys: bool) -> tf.Tensor:
        """As `keys_of` gives them."""
        values = self.values
        if values.dtype == tf.float64:
            values = _flushed(values, TINY["float32"])
            is_whole = (values >= -(2.0**63)) & (values < 2.0**63) & (values == tf.floor(values))
            wholes = tf.cast(tf.where(is_whole, values, tf.zeros_like(values)), tf.int64)
            values = tf.where(is_whole, tf.strings.as_string(wholes), NO_KEY)
        elif values.dtype == tf.int64:
            values = tf.strings.as_string(values)
        elif has_whole_keys:
            values = tf.strings.regex_replace(values, WHOLE_TEXT, r"\1")
        return tf.where(self.is_there, values, "")


def checked(values: tf.Tensor, conditions: tf.Tensor, problem: str) -> tf.Tensor:
    with tf.control_dependencies([tf.debugging.Assert(tf.reduce_all(conditions), [problem])]):
        return tf.identity(values)


def _parsed(text: tf.Tensor, dtype: tf.DType) -> tf.Tensor:
    return tf.strings.to_number(tf.where(tf.equal(text, ""), "0", text), dtype)


def _flushed(values: tf.Tensor, tiny: float) -> tf.Tensor:
    return tf.where(tf.abs(values) < tf.constant(tiny, tf.float64), tf.zeros_like(values), values)
