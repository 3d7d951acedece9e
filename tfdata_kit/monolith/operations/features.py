"""Operations on named features. Each takes one record or a tensor of them."""

from collections.abc import Mapping, Sequence
from typing import Any

import tensorflow as tf

from tfdata_kit.errors import UsageError, check_int, listing, unknown_name
from tfdata_kit.formats.record_types import PbType
from tfdata_kit.io.filesystem import PathLike
from tfdata_kit.native import ops
from tfdata_kit.native.config import pack
from tfdata_kit.native.locations import ValueKind
from tfdata_kit.pipeline.info import RecordInfo, record_type_of, tracing
from tfdata_kit.pipeline.runtime.private_tf import graph_function
from tfdata_kit.transforms.operations import conditions
from tfdata_kit.transforms.operations.per_record import (
    info_for,
    is_valid,
    note_converted,
    note_valid,
    run_op,
    shaped_like,
)

_KINDS = {
    "int64": ValueKind.INT64,
    "float": ValueKind.FLOAT,
    "double": ValueKind.DOUBLE,
    "bytes": ValueKind.BYTES,
}
_LAST_SLOT = 2**15 - 1


@graph_function
def filter_by_feature_value(
    variant: Any,
    field_name: str,
    op: str,
    operand: Any,
    field_type: str,
    keep_empty: bool = False,
    operand_filepath: PathLike | None = None,
    *,
    variant_type: Any = None,
) -> tf.Tensor:
    """Tells which records have a named feature that meets a condition.

    Args:
        variant, op, operand, operand_filepath: As in `filter_by_value`.
        field_name: The feature's name.
        field_type: The feature's kind of list: "int64", "float", "double" or "bytes".
        keep_empty: The result if the feature is missing, empty or of another kind; or if it has
            several values, unless `op` is "any", "all" or "diff", which need "int64".
        variant_type: By default the dataset's own type, or else "example".

    Returns:
        True for each record to keep.

    Example:
        >>> records = tk.PBDataset("clicks")
        >>> kept = records.filter(
        ...     lambda record: tk.filter_by_feature_value(record, "price", "gt", 1.5, "float")
        ... )
        >>> [x["price"].numpy().tolist() for x in kept.to_batches()]
        [[2.0, 4.0, 2.0]]
    """
    info = info_for(variant_type, None, PbType.EXAMPLE)
    if field_type not in _KINDS:
        raise unknown_name("field_type", field_type, _KINDS)
    if field_type == "double" and info.record_type is not PbType.EXAMPLE:
        raise UsageError(f"{info.record_type.name} records have no lists of doubles.")
    if operand_filepath is not None:
        kind, operand = conditions.operands_in_file(operand_filepath, op, operand)
        if kind not in (None, f"{field_type}_list"):
            raise UsageError(
                f"{operand_filepath} holds a {kind}, but field_type is {field_type!r}."
            )
    operands, is_text = conditions.checked_operands(op, operand, conditions.ALL_OPS)
    if (operands and is_text != (field_type == "bytes")) or (
        op in conditions.LIST_OPS and field_type != "int64"
    ):
        raise UsageError(f"A list of {field_type} cannot be tested with {op!r} and {operand!r}.")
    if info.listed:
        info.expect_feature(field_name)
    tested = {"name": field_name, "number": 0, "kind": 0, "is_list": False}
    settings = conditions.packed_condition(tested, op, operands, keep_empty)
    kind_number = _KINDS[field_type].bit_length() - 1
    return run_op("tdk_filter_by_feature_value", variant, info, {**settings, "kind": kind_number})


@graph_function
def switch_slot_batch(
    variant: Any,
    features: Mapping[str, tuple[bool, int]],
    variant_type: Any = None,
    suffix: str = "share",
) -> tf.Tensor:
    """Gives the FIDs of some named features another slot.

    They keep their version and signature.

    Args:
        variant: One serialized record, or a tensor of them.
        features: `{name: (inplace, slot)}`. If not in place, the feature stays, and a changed copy
            `<name>_<suffix>` is appended. What is no list of FIDs has no value in a copy.
        variant_type: By default the dataset's own type, or else "example_batch".
        suffix: What ends the name of a copy.

    Returns:
        The changed records, in the shape of `variant`.

    Example:
        >>> example = tk.Example()
        >>> example.named_feature.add(name="item").feature.fid_v2_list.value.append(3 << 48 | 7)
        >>> record = example.SerializeToString()
        >>> changed = tk.switch_slot_batch(record, {"item": (False, 5)}, "example")
        >>> for named in tk.Example.FromString(changed.numpy()).named_feature:
        ...     print(named.name, divmod(named.feature.fid_v2_list.value[0], 2**48))
        item (3, 7)
        item_share (5, 7)
    """
    record_type = record_type_of(variant_type, PbType.EXAMPLEBATCH)
    if record_type is PbType.TF_EXAMPLE:
        raise UsageError("A tf.train.Example has no FIDs. Use tf_example_to_example first.")
    if not isinstance(features, Mapping) or not all(
        isinstance(name, str) and isinstance(pair, Sequence) and len(pair) == 2
        for name, pair in features.items()
    ):
        raise UsageError(f"features takes {{name: (inplace, slot)}}, not {features!r}.")
    if not isinstance(suffix, str):
        raise UsageError(f"suffix takes a string, not {suffix!r}.")
    switches = [
        {"name": name, "in_place": bool(in_place), "slot": check_int("A slot", slot, 0, _LAST_SLOT)}
        for name, (in_place, slot) in features.items()
    ]
    copies = {f"{name}_{suffix}": name for name, (in_place, _) in features.items() if not in_place}
    if copies and (trace := tracing.get()) and (describe := trace.info.describe):
        trace.info = trace.info.described_by(lambda: describe().with_copies(copies))
    records = tf.convert_to_tensor(variant, tf.string)
    checked = is_valid(records, record_type)
    config = pack(type=record_type, checked=checked, suffix=suffix, switches=switches)
    results = shaped_like(records, ops.wrappers.tdk_switch_slots(records, config=config))
    if checked and not copies:  # A copy's name may be a reserved one.
        note_valid(results, record_type)
    return results


@graph_function
def tf_example_to_example(
    serialized: Any,
    sparse_features: Mapping[str, int] | None,
    dense_features: Sequence[str] | None,
    label: str | None,
    instance_weight: str | None = None,
) -> tf.Tensor:
    """Converts `tf.train.Example`s to Monolith's `Example`s, with the features named here.

    Args:
        serialized: One serialized record, or a tensor of them.
        sparse_features: A dict of a slot for each feature's name. These come first, as FIDs of
            version 2. The signature is an integer's low 48 bits, or `trunc(log2(abs(x) + 1))` of a
            float.
        dense_features: The names of features that are copied as they are.
        label: The feature that becomes the label, or None.
        instance_weight: A feature of one number. Without it, the weight is 1.

    Returns:
        The new records, in the shape of `serialized`.

    Example:
        >>> record = next(iter(tk.PBDataset("clicks")))
        >>> converted = tk.tf_example_to_example(record, {"item": 3}, ["price"], "click")
        >>> item, price = tk.Example.FromString(converted.numpy()).named_feature
        >>> divmod(item.feature.fid_v2_list.value[0], 2**48), price.feature.float_list.value[0]
        ((3, 7), 1.0)
    """
    sparse, dense = sparse_features or {}, dense_features or []
    if not isinstance(sparse, Mapping) or isinstance(dense, str):
        raise UsageError("sparse_features takes a dict of slots, and dense_features a list.")
    if not all(isinstance(name or "", str) for name in (label, instance_weight)):
        raise UsageError("label and instance_weight each take the name of one feature, or None.")
    slots = [check_int(f"The slot of {n!r}", slot, 1, _LAST_SLOT) for n, slot in sparse.items()]
    if len(set(slots)) < len(slots):
        raise UsageError("Each of sparse_features needs a slot of its own.")
    names, labels, weights = (
        [*sparse, *dense],
        [label] * bool(label),
        [instance_weight] * bool(instance_weight),
    )
    if twice := {name for name in names if [*names, *labels, *weights].count(name) > 1}:
        raise UsageError(f"A sparse or dense feature has no second role, unlike {listing(twice)}.")
    settings = {"names": names, "slots": slots, "label": labels, "weight": weights}
    examples = run_op("tdk_to_example", serialized, RecordInfo(PbType.TF_EXAMPLE), settings)
    note_converted(PbType.EXAMPLE)
    return examples
