"""Operations on parsed ids. New FIDs are version 2: a slot, and 48 bits of signature."""

from collections.abc import Mapping
from typing import Any

import tensorflow as tf

from tfdata_kit.errors import UsageError, check_int
from tfdata_kit.native import ops
from tfdata_kit.pipeline.runtime.private_tf import graph_function
from tfdata_kit.transforms.operations.per_record import shaped_like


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


@graph_function
def gen_fid_mask(tenosr: tf.RaggedTensor, fid: int) -> tf.Tensor:
    """For each row, 1.0 if it holds `fid`, and else 0.0. The misspelling is Monolith's."""
    _check(tenosr)
    if tenosr.shape.rank != 2:
        raise UsageError("gen_fid_mask takes FIDs of the shape [batch, None].")
    signed = (check_int("fid", fid, -(2**63), 2**64 - 1) + 2**63) % 2**64 - 2**63
    is_it = tenosr.with_values(tf.equal(tenosr.values, tf.constant(signed, tf.int64)))
    return tf.cast(tf.reduce_any(is_it, 1), tf.float32)


@graph_function
def map_id(tensor: Any, map_dict: Mapping[int, int], default: int = -1) -> Any:
    """Looks each int32 or int64 up in the dict, in the same shape and dtype."""
    if isinstance(tensor, tf.RaggedTensor):
        return tensor.with_flat_values(map_id(tensor.flat_values, map_dict, default))
    ids = tf.convert_to_tensor(tensor)
    if ids.dtype not in (tf.int32, tf.int64) or not isinstance(map_dict, Mapping) or not map_dict:
        raise UsageError("map_id takes int32 or int64 ids, and a dict that is not empty.")

    def constant(name: str, numbers: list[Any]) -> tf.Tensor:
        limits = (ids.dtype.min, ids.dtype.max)
        return tf.constant([check_int(name, number, *limits) for number in numbers], ids.dtype)

    known = sorted(map_dict)
    keys, flat = constant("Each key of map_dict", known), tf.reshape(ids, [-1])
    values = constant("Each value of map_dict", [map_dict[key] for key in known])
    places = tf.minimum(tf.searchsorted(keys, flat), len(known) - 1)
    is_known = tf.equal(tf.gather(keys, places), flat)
    mapped = tf.where(is_known, tf.gather(values, places), constant("default", [default]))
    return shaped_like(ids, mapped)


def _check(ragged: object) -> None:
    if not isinstance(ragged, tf.RaggedTensor) or getattr(ragged, "dtype", None) != tf.int64:
        raise UsageError(f"FIDs must be a ragged int64 tensor, not {ragged!r}.")


def _in_slot(values: tf.Tensor, slot: int) -> tf.Tensor:
    prefix = check_int("slot", slot, 0, 2**15 - 1) << 48
    return tf.bitwise.bitwise_or(tf.bitwise.bitwise_and(values, 2**48 - 1), prefix)
