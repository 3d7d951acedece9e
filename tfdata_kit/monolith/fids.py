"""Operations on parsed, ragged FIDs. Results are version 2: a slot, and 48 bits of signature."""

import tensorflow as tf

from tfdata_kit.errors import UsageError, check_int
from tfdata_kit.native import ops
from tfdata_kit.pipeline.runtime.private_tf import graph_function


@graph_function
def switch_slot(ragged: tf.RaggedTensor, slot: int) -> tf.RaggedTensor:
    """Gives every FID the slot `slot`."""
    _check(ragged)
    return ragged.with_flat_values(_in_slot(ragged.flat_values, slot))


@graph_function
def feature_combine(src1: tf.RaggedTensor, src2: tf.RaggedTensor, slot: int) -> tf.RaggedTensor:
    """Crosses two features row by row, with `src1` varying slowest."""
    for source in (src1, src2):
        _check(source)
        if source.ragged_rank != 1:
            raise UsageError("feature_combine takes features of the shape [batch, None].")
    src1, src2 = (source.with_row_splits_dtype(tf.int64) for source in (src1, src2))
    with tf.control_dependencies(
        [tf.debugging.assert_equal(src1.nrows(), src2.nrows(), "The batches differ in size.")]
    ):
        pairs = tf.ragged.range(src1.row_lengths() * src2.row_lengths())
    row = pairs.value_rowids()
    width = tf.gather(src2.row_lengths(), row)
    left = tf.gather(src1.values, tf.gather(src1.row_starts(), row) + pairs.values // width)
    right = tf.gather(src2.values, tf.gather(src2.row_starts(), row) + pairs.values % width)
    folded = tf.reshape(ops.wrappers.tdk_fold_product(left, right, config=b""), [-1])
    return pairs.with_values(_in_slot(folded, slot))


def _check(ragged: object) -> None:
    if not isinstance(ragged, tf.RaggedTensor) or getattr(ragged, "dtype", None) != tf.int64:
        raise UsageError(f"FIDs must be a ragged int64 tensor, not {ragged!r}.")


def _in_slot(values: tf.Tensor, slot: int) -> tf.Tensor:
    prefix = check_int("slot", slot, 0, 2**15 - 1) << 48
    return tf.bitwise.bitwise_or(tf.bitwise.bitwise_and(values, 2**48 - 1), prefix)
