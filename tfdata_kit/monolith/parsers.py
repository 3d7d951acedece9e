"""Monolith's three parsers. `docs/sources.md` tabulates what they return."""

import functools
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from tfdata_kit.errors import UsageError, check_int, listing, unknown_name
from tfdata_kit.formats.record_types import PbType
from tfdata_kit.monolith.feature_list import FeatureList
from tfdata_kit.monolith.flags import read_flags
from tfdata_kit.native.locations import LINE_ID_FIELDS, NAMED, Location, Section, ValueKind
from tfdata_kit.native.ops.parser import parse
from tfdata_kit.native.outputs import RAGGED, LengthRule, Output, Quirk
from tfdata_kit.pipeline.runtime.private_tf import graph_function

INVALID_LABEL = float(np.finfo(np.float32).min)

Names = Sequence[str] | None
Shapes = Sequence[int] | None
Tensors = dict[str, tf.Tensor | tf.RaggedTensor]

_FIDS = ValueKind.FID_V1 | ValueKind.FID_V2
_DENSE_KINDS = {
    tf.float32: ValueKind.FLOAT | ValueKind.DOUBLE,
    tf.int64: ValueKind.INT64 | _FIDS,
    tf.string: ValueKind.BYTES,
}
_DENSE_PLACES = {"label": Location(Section.LABEL), "instance_weight": Location(Section.WEIGHT)}


@graph_function
def parse_instances(
    tensor: Any,
    fidv1_features: Sequence[int | str] | None = None,
    fidv2_features: Names = None,
    dense_features: Names = None,
    dense_feature_shapes: Shapes = None,
    dense_feature_types: Sequence[Any] | None = None,
    extra_features: Names = None,
    extra_feature_shapes: Shapes = None,
) -> Tensors:
    """Parses serialized `Instance`s into tensors.

    Args:
        tensor: A vector of records.
        fidv1_features: Slots of the flat FIDs, or their names in the `feature_list` flag's file.
            The FIDs become version 2 if there are `fidv2_features`.
        fidv2_features: The names of columns of FIDs.
        dense_features: The names of columns, and "label" and "instance_weight". A column of another
            length than its shape reads as zeros.
        dense_feature_shapes: How many values each of `dense_features` has.
        dense_feature_types: For each, `tf.float32`, `tf.int64` or `tf.string`. By default float32.
        extra_features: Fields of the LineId.
        extra_feature_shapes: How many values each of `extra_features` is cut or padded to.

    Returns:
        A dict by name: a ragged int64 tensor for FIDs, and `[batch, shape]` for the others. A slot
        that the feature list does not name is `slot_<n>`.

    Example:
        >>> record = tk.Instance(fid=[3 << 54 | 7, 4 << 54 | 8], label=[1]).SerializeToString()
        >>> parsed = tk.parse_instances(
        ...     [record], fidv1_features=[3], dense_features=["label"], dense_feature_shapes=[2]
        ... )
        >>> (parsed["slot_3"] % 2**54).to_list(), parsed["label"].numpy().tolist()
        ([[7]], [[1.0, 0.0]])
    """
    columns = _sparse(fidv2_features, Quirk(0))
    slots = [
        _slot(f, Quirk.FIDS_TO_V2 if columns else Quirk(0))
        for f in _listed("fidv1_features", fidv1_features)
    ]
    dense = _dense(PbType.INSTANCE, dense_features, dense_feature_shapes, dense_feature_types)
    return _parse(
        tensor,
        PbType.INSTANCE,
        slots + columns + dense + _extra(extra_features, extra_feature_shapes),
    )


@graph_function
def parse_examples(
    tensor: Any,
    sparse_features: Names = None,
    dense_features: Names = None,
    dense_feature_shapes: Shapes = None,
    dense_feature_types: Sequence[Any] | None = None,
    extra_features: Names = None,
    extra_feature_shapes: Shapes = None,
) -> Tensors:
    """Parses serialized `Example`s of Monolith into tensors.

    Args:
        tensor: A vector of records.
        sparse_features: The names of lists of FIDs, which all become version 2.
        dense_features: The names of features, and "label" and "instance_weight". They are cut or
            padded to their shapes. Labels are padded with `INVALID_LABEL`.
        dense_feature_shapes, dense_feature_types, extra_features, extra_feature_shapes: As in
            `parse_instances`.

    Returns:
        A dict by name: a ragged int64 tensor for FIDs, and `[batch, shape]` for the others.

    Example:
        >>> example = tk.Example(line_id=tk.LineId(uid=5))
        >>> example.named_feature.add(name="tags").feature.fid_v2_list.value.extend([7, 8])
        >>> record = example.SerializeToString()
        >>> parsed = tk.parse_examples(
        ...     [record], ["tags"], extra_features=["uid"], extra_feature_shapes=[1]
        ... )
        >>> parsed["tags"].to_list(), parsed["uid"].numpy().tolist()
        ([[7, 8]], [[5]])
    """
    sparse = _sparse(sparse_features, Quirk.FIDS_TO_V2 | Quirk.IGNORE_SEQUENCES)
    dense = _dense(PbType.EXAMPLE, dense_features, dense_feature_shapes, dense_feature_types)
    return _parse(
        tensor, PbType.EXAMPLE, sparse + dense + _extra(extra_features, extra_feature_shapes)
    )


@graph_function
def parse_example_batch(
    tensor: Any,
    sparse_features: Names = None,
    dense_features: Names = None,
    dense_feature_shapes: Shapes = None,
    dense_feature_types: Sequence[Any] | None = None,
    extra_features: Names = None,
    extra_feature_shapes: Shapes = None,
) -> Tensors:
    """Parses the rows of serialized `ExampleBatch`es into tensors.

    Args:
        tensor: One batch, or a vector of them.
        sparse_features, dense_features, dense_feature_shapes, dense_feature_types: As in
            `parse_examples`, except that labels are padded with 0.
        extra_features, extra_feature_shapes: As in `parse_instances`.

    Returns:
        A dict as from `parse_examples`, with the rows of all batches.

    Example:
        >>> batch = tk.ExampleBatch(batch_size=2)
        >>> column = batch.named_feature_list.add(name="tags")
        >>> for fids in ([7, 8], [9]):
        ...     column.feature.add().fid_v2_list.value.extend(fids)
        >>> tk.parse_example_batch(batch.SerializeToString(), ["tags"])["tags"].to_list()
        [[7, 8], [9]]
    """
    sparse = _sparse(sparse_features, Quirk.FIDS_TO_V2 | Quirk.IGNORE_SEQUENCES)
    dense = _dense(PbType.EXAMPLEBATCH, dense_features, dense_feature_shapes, dense_feature_types)
    return _parse(
        tensor, PbType.EXAMPLEBATCH, sparse + dense + _extra(extra_features, extra_feature_shapes)
    )


def _parse(tensor: Any, record_type: PbType, outputs: list[Output]) -> Tensors:
    names = [output.name for output in outputs]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise UsageError(f"Each name may be asked for once, unlike {listing(repeated)}.")
    if not outputs:
        raise UsageError("Name at least one feature to parse.")
    records = tf.reshape(tf.convert_to_tensor(tensor, tf.string), [-1])
    return dict(zip(names, parse(records, record_type, outputs), strict=True))


def _listed(argument: str, values: Any, count: int | None = None) -> list[Any]:
    if isinstance(values, str | bytes | int):
        raise UsageError(f"{argument} takes a list, not {values!r}.")
    values = [] if values is None else list(values)
    if count is not None and len(values) != count:
        raise UsageError(
            f"{argument} needs one entry for each of {count} names, and has {len(values)}."
        )
    return values


@functools.lru_cache(maxsize=8)
def _feature_list(path: str | None) -> FeatureList:
    return FeatureList.parse(path) if path else FeatureList()


def _slot(feature: int | str, quirks: Quirk) -> Output:
    features = _feature_list(read_flags().feature_list)
    slot: Any = feature
    if isinstance(feature, str):
        digits = feature.removeprefix("slot_")
        if not features and not digits.isdecimal():
            raise UsageError(f"Looking up the slot of {feature!r} needs the feature_list flag.")
        slot = (
            int(digits)
            if digits.isdecimal() and feature not in features
            else features[feature].slot
        )
    slot = check_int(f"The version 1 slot of {feature!r}", slot, 0, 1023)
    entry = features.get(slot)
    name = entry.feature_name if entry else f"slot_{slot}"
    return Output(
        name,
        "int64",
        RAGGED,
        ValueKind.FID_V1,
        quirks=quirks,
        location=Location(Section.FID_SLOT, slot),
    )


def _sparse(names: Names, quirks: Quirk) -> list[Output]:
    return [
        Output(n, "int64", RAGGED, _FIDS, ~_FIDS, quirks=quirks)
        for n in _listed("A list of features", names)
    ]


def _dense(
    record_type: PbType, names: Names, shapes: Shapes, types: Sequence[Any] | None
) -> list[Output]:
    names = _listed("dense_features", names)
    shapes = _listed("dense_feature_shapes", shapes, len(names))
    types = _listed(
        "dense_feature_types", [tf.float32] * len(names) if types is None else types, len(names)
    )
    outputs = []
    for name, shape, dtype in zip(names, shapes, map(tf.as_dtype, types), strict=True):
        width, location = (
            check_int(f"The shape of {name!r}", shape, 1),
            _DENSE_PLACES.get(name, NAMED),
        )
        if dtype not in _DENSE_KINDS or (location != NAMED and dtype != tf.float32):
            raise UsageError(f"{name!r} cannot be read as {dtype.name}.")
        is_instance = record_type is PbType.INSTANCE
        if width > 1 and (
            location.section is Section.WEIGHT or (dtype == tf.string and not is_instance)
        ):
            raise UsageError(f"The shape of {name!r} must be 1, not {width}.")
        rule = (
            LengthRule.EXACT_OR_FILL if is_instance and location == NAMED else LengthRule.CUT_OR_PAD
        )
        fills = {
            Section.WEIGHT: [1.0],
            Section.LABEL: [INVALID_LABEL] * (record_type is PbType.EXAMPLE),
        }
        tiny = width == 1 and location == NAMED and not is_instance
        quirks = Quirk.TINY_FOR_EMPTY_FLOATS if tiny else Quirk(0)
        outputs.append(
            Output(
                name,
                dtype.name,
                width,
                _DENSE_KINDS[dtype],
                length_rule=rule,
                fills=fills.get(location.section, []),
                quirks=quirks,
                location=location,
            )
        )
    return outputs


def _extra(names: Names, shapes: Shapes) -> list[Output]:
    names = _listed("extra_features", names)
    outputs = []
    for name, shape in zip(names, _listed("extra_feature_shapes", shapes, len(names)), strict=True):
        if name not in LINE_ID_FIELDS:
            raise unknown_name("LineId field", name, LINE_ID_FIELDS)
        field, width = LINE_ID_FIELDS[name], check_int(f"The shape of {name!r}", shape, 1)
        fills = [field.default, 0] if field.default else []
        location = Location(Section.LINE_ID, field.number)
        outputs.append(
            Output(
                name,
                field.type,
                width,
                field.kind,
                length_rule=LengthRule.CUT_OR_PAD,
                fills=fills,
                location=location,
            )
        )
    return outputs


# For the API reference, since these names cannot carry docstrings of their own.
_DOCSTRINGS = {
    "INVALID_LABEL": """
        The label of a task for which a record has none, which is the lowest float32.

        Example:
            >>> record = tk.Example(label=[1]).SerializeToString()
            >>> labels = tk.parse_examples([record], [], ["label"], [2])["label"]
            >>> (labels == tk.INVALID_LABEL).numpy().tolist()
            [[False, True]]
        """,
}
