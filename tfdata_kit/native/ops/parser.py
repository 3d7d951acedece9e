"""Runs the parse op."""

from collections.abc import Iterator, Sequence

import tensorflow as tf

from tfdata_kit.native import ops
from tfdata_kit.native.config import pack
from tfdata_kit.native.outputs import RAGGED, SCALAR, Output

_EXAMPLE_BATCH = 2


def parse(
    records: tf.Tensor,
    record_type: int,
    outputs: Sequence[Output],
    bundled: bool = False,
    checked: bool = False,
) -> list[tf.Tensor | tf.RaggedTensor]:
    """Parses a vector of records, or a bundle of them, into one tensor per output."""
    config = pack(
        type=record_type, bundled=bundled, checked=checked, outputs=[o.config() for o in outputs]
    )
    tensors = ops.wrappers.tdk_parse(records, types=output_types(outputs), config=config)
    return shaped(iter(tensors), outputs, static_rows(records, record_type, bundled))


def output_types(outputs: Sequence[Output]) -> list[tf.DType]:
    types = []
    for output in outputs:
        types += [output.dtype, "int64"] if output.width == RAGGED else [output.dtype]
    return list(map(tf.as_dtype, types))


def static_rows(records: tf.Tensor, record_type: int, bundled: bool) -> int | None:
    one_row_each = not bundled and record_type != _EXAMPLE_BATCH
    return records.shape[0] if records.shape.rank == 1 and one_row_each else None


def shaped(
    tensors: Iterator[tf.Tensor], outputs: Sequence[Output], rows: int | None
) -> list[tf.Tensor | tf.RaggedTensor]:
    """Takes the op's tensors of these outputs."""
    results = []
    for output in outputs:
        values = next(tensors)
        if output.width == RAGGED:
            splits = next(tensors)
            values.set_shape([None])
            splits.set_shape([None if rows is None else rows + 1])
            values = tf.RaggedTensor.from_row_splits(values, splits, validate=False)
        else:
            values.set_shape([rows] if output.width == SCALAR else [rows, output.width])
        results.append(values)
    return results
