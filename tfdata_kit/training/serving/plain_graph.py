"""Does in stock ops what `load` does without an encoder: fill, pad, normalize and stack."""

from collections.abc import Mapping
from typing import Any

import tensorflow as tf

from tfdata_kit.features.serving_types import serving_type
from tfdata_kit.native.outputs import RAGGED, SCALAR, LengthRule, Output
from tfdata_kit.pipeline.batches.layout import BatchLayout
from tfdata_kit.pipeline.batches.tensors import decoded_tensors
from tfdata_kit.training.serving.raw import RawColumn, checked


class PlainGraph:
    """With the attributes of `EncoderGraph`."""

    def __init__(self, layout: BatchLayout) -> None:
        description, self._layout = layout.description, layout
        self.schema = {name: description.schema[name] for name in layout.features}
        self.types = {
            name: serving_type(f, description.overall[name], layout.output(name).dtype == "int64")
            for name, f in self.schema.items()
        }
        self.marks = list(description.marks)
        self.resources: list[Any] = []

    def x(self, columns: Mapping[str, RawColumn]) -> Any:
        filled = {name: _filled(self._layout.output(name), columns[name]) for name in self.schema}
        return self._layout.arranged(self._layout.scaled(filled))


def _filled(output: Output, column: RawColumn) -> Any:
    if tensor := column.feature.tensor:
        if column.values.dtype != tf.string:
            return column.values
        strings = tf.where(column.is_there, column.values, output.fills[0])
        return decoded_tensors(strings[:, 0], tensor)
    width = max(output.width, 1)
    if output.length_rule is LengthRule.PAD_ONLY:
        problem = f"{output.name!r} takes up to {width} values in a row"
        column = column._replace(
            values=checked(column.values, ~column.is_there[:, width:], problem)
        )
    if output.width != RAGGED:
        column = column.padded(width)
    if output.dtype == "string":
        values = column.keys(has_whole_keys=False)
    elif output.dtype == "int64":
        values = column.integers()
    else:
        values = tf.cast(column.numbers(), output.dtype)
    if output.width == RAGGED:
        return tf.ragged.boolean_mask(values, column.is_there)
    fills = [output.fills[min(i, len(output.fills) - 1)] for i in range(width)]
    values = tf.where(column.is_there, values, tf.constant(fills, output.dtype))
    return values[:, 0] if output.width == SCALAR else values
