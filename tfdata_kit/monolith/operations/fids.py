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
    """Gives every FID of a parsed feature another slot.

    Args:
        ragged: A ragged int64 tensor of FIDs.
        slot: The new slot, from 0 to 32,767.

    Returns:
        Version 2 FIDs in the same shape, which keep their low 48 bits.

    Example:
        >>> fids = tf.ragged.constant([[3 << 48 | 7]], tf.int64)
        >>> divmod(tk.switch_slot(fids, 5).to_list()[0][0], 2**48)
        (5, 7)
    """
    _check(ragged)
    return ragged.with_flat_values(_in_slot(ragged.flat_values, slot))


@graph_function
def feature_combine(src1: tf.RaggedTensor, src2: tf.RaggedTensor, slot: int) -> tf.RaggedTensor:
    """Crosses two parsed features of FIDs, row by row.

    Args:
        src1, src2: Ragged int64 tensors of the shape `[batch, None]`.
        slot: The slot of the new FIDs.

    Returns:
        A ragged tensor with a version 2 FID for each pair in a row, in which `src1` varies slowest.

    Example:
        >>> users = tf.ragged.constant([[1, 2], [3]], tf.int64)
        >>> items = tf.ragged.constant([[7, 8], [9]], tf.int64)
        >>> (tk.feature_combine(users, items, slot=5) // 2**48).to_list()  # Each new FID's slot.
        [[5, 5, 5, 5], [5]]
    """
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
    """Tells which rows of a parsed feature hold a certain FID.

    Args:
        tenosr: A ragged int64 tensor of the shape `[batch, None]`. The misspelling is Monolith's.
        fid: The FID to look for.

    Returns:
        A float32 vector, with 1.0 for each row that holds it, and else 0.0.

    Example:
        >>> tk.gen_fid_mask(tf.ragged.constant([[7, 8], [9], []], tf.int64), 8).numpy().tolist()
        [1.0, 0.0, 0.0]
    """
    _check(tenosr)
    if tenosr.shape.rank != 2:
        raise UsageError("gen_fid_mask takes FIDs of the shape [batch, None].")
    signed = (check_int("fid", fid, -(2**63), 2**64 - 1) + 2**63) % 2**64 - 2**63
    is_it = tenosr.with_values(tf.equal(tenosr.values, tf.constant(signed, tf.int64)))
    return tf.cast(tf.reduce_any(is_it, 1), tf.float32)


@graph_function
def map_id(tensor: Any, map_dict: Mapping[int, int], default: int = -1) -> Any:
    """Replaces each id by its value in a dict.

    Args:
        tensor: int32 or int64 ids, dense or ragged.
        map_dict: The new id for each old one. It must not be empty.
        default: The result for an id that the dict lacks.

    Returns:
        The new ids, in the same shape and dtype.

    Example:
        >>> tk.map_id([7, 8, 9], {7: 0, 9: 1}).numpy().tolist()
        [0, -1, 1]
    """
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
