"""Finds the records that lack a value."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import tensorflow as tf

from tfdata_kit.catalog.description import Description
from tfdata_kit.catalog.record_columns import stored_outputs
from tfdata_kit.catalog.schema import Feature
from tfdata_kit.errors import UsageError, unknown_name
from tfdata_kit.formats.record_types import PbType
from tfdata_kit.native.ops.parser import parse
from tfdata_kit.native.outputs import RAGGED
from tfdata_kit.pipeline.batches.tensors import decoded_tensors


def has_gap(rows: tf.RaggedTensor) -> tf.Tensor:
    """For each row, whether it has no value, or a NaN."""
    is_empty = tf.equal(rows.row_lengths(), 0)
    if not rows.dtype.is_floating:
        return is_empty
    return is_empty | tf.reduce_any(tf.math.is_nan(rows), axis=1)


def required_names(require: Any) -> list[str]:
    names = list(require) if isinstance(require, list | tuple) else [require]
    if require is not None and not all(isinstance(name, str) for name in names):
        raise UsageError(f"require= takes a feature's name or a list of them, not {require!r}.")
    return [] if require is None else names


def having(
    names: list[str], description: Description, record_type: PbType, checked: bool
) -> Callable[[tf.Tensor], tf.Tensor]:
    """A predicate for a block of records."""
    for name in names:
        if name not in description.schema:
            raise unknown_name("feature", name, description.schema)
    if record_type is PbType.EXAMPLEBATCH:
        raise UsageError("require= needs single rows. Read with output_pb_type='example'.")
    features = [description.schema[name] for name in names]
    outputs = [replace(own, width=RAGGED) for own in stored_outputs(description, features)]

    def predicate(block: tf.Tensor) -> tf.Tensor:
        columns = parse(block, record_type, outputs, checked=checked)
        return ~tf.reduce_any(list(map(has_gap, map(_showing_nans, columns, features))), axis=0)

    return predicate


def _showing_nans(rows: tf.RaggedTensor, feature: Feature) -> tf.RaggedTensor:
    """A tensor is stored as one string, which becomes a NaN if it holds one."""
    if not (feature.tensor and tf.as_dtype(feature.tensor.dtype).is_floating):
        return rows
    nans = tf.math.is_nan(decoded_tensors(rows.values, feature.tensor))
    has_nan = tf.reduce_any(tf.reshape(nans, [-1, feature.tensor.size]), axis=1)
    return rows.with_values(tf.where(has_nan, math.nan, 0.0))
