"""Finds the records that lack a value."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import tensorflow as tf

from tfdata_kit.catalog.description import Description
from tfdata_kit.catalog.record_columns import stored_outputs
from tfdata_kit.errors import UsageError, unknown_name
from tfdata_kit.formats.record_types import PbType
from tfdata_kit.native.ops.parser import parse
from tfdata_kit.native.outputs import RAGGED
from tfdata_kit.pipeline.info import RecordInfo


def has_gap(rows: tf.RaggedTensor) -> tf.Tensor:
    """For each row, whether it has no value, or a NaN."""
    is_empty = tf.equal(rows.row_lengths(), 0)
    if not rows.dtype.is_floating:
        return is_empty
    return is_empty | tf.reduce_any(tf.math.is_nan(rows), axis=1)


def required_names(require: Any, description: Description, info: RecordInfo) -> list[str]:
    names = list(require) if isinstance(require, list | tuple) else [require]
    for name in names:
        if not isinstance(name, str):
            raise UsageError(f"require= takes a feature's name or a list of them, not {require!r}.")
        if name not in description.schema:
            raise unknown_name("feature", name, description.schema)
    if info.record_type is PbType.EXAMPLEBATCH:
        raise UsageError("require= needs single rows. Read with output_pb_type='example'.")
    return names


def having(
    names: list[str], description: Description, info: RecordInfo
) -> Callable[[tf.Tensor], tf.Tensor]:
    """A predicate for a block of records."""
    features = [description.schema[name] for name in names]
    outputs = [replace(own, width=RAGGED) for own in stored_outputs(description, features)]

    def predicate(block: tf.Tensor) -> tf.Tensor:
        columns = parse(block, info.record_type, outputs, checked=info.checked)
        return ~tf.reduce_any(list(map(has_gap, columns)), axis=0)

    return predicate
