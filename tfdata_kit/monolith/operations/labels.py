"""Edits of labels, for `map` and `map_blocks`. Each takes one record or a tensor of them.

`variant_type` and `fields` default to those of the dataset being mapped.
"""

import math
import sys
from collections.abc import Mapping, Sequence
from typing import Any

import tensorflow as tf

from tfdata_kit.catalog.schema import Feature
from tfdata_kit.errors import UsageError, check_int, check_number, unknown_name
from tfdata_kit.formats.record_types import PbType
from tfdata_kit.native.config import Config
from tfdata_kit.native.locations import LINE_ID_FIELDS, ValueKind
from tfdata_kit.pipeline.fields import Fields
from tfdata_kit.pipeline.info import RecordInfo
from tfdata_kit.pipeline.runtime.private_tf import graph_function
from tfdata_kit.transforms.arguments import integers
from tfdata_kit.transforms.operations.per_record import (
    info_for,
    label_name,
    note_longer,
    note_written,
    run_op,
)
from tfdata_kit.transforms.samples import TEXT_TYPES, event_field, require_numbers

_METHODS = ("scale", "scale2int", "log", "scalelog", "pow", "repow")
_RANK_FIELDS = ("is_draw", "chnid", "rank")
_MOST_LABELS = 2**16


def _numbers(name: str, values: Any, infinity: float = math.inf) -> list[float]:
    """All must be finite, once `infinity` has taken the place of inf."""
    if isinstance(values, str) or not hasattr(values, "__len__") or not len(values):
        raise UsageError(f"{name} takes a list of at least one number, not {values!r}.")
    finite = (infinity if value == math.inf else value for value in values)
    return [check_number(f"Each of {name}", value) for value in finite]


def _changing_labels(variant_type: Any, fields: Fields | None) -> RecordInfo:
    info = info_for(variant_type, fields, PbType.INSTANCE)
    require_numbers(info, "label")
    if info.record_type is PbType.TF_EXAMPLE:
        note_written(info, Feature(info.fields.label, "float32"))
    return info


def _scalar_field(info: RecordInfo, name: str, kinds: ValueKind, wanted: str) -> Config:
    """Of a LineId, or in a `tf.train.Example` any feature, if it is of one of these kinds."""
    field = event_field(info, name)
    if info.record_type is not PbType.TF_EXAMPLE:
        own = LINE_ID_FIELDS.get(name)
        fits = own is None or (not own.is_list and bool(own.kind & kinds))
    else:
        info.expect_feature(field["name"])
        stored = info.listed.schema[field["name"]].type if info.listed else "int64"
        kind = ValueKind.BYTES if stored in TEXT_TYPES else ValueKind.INT64
        fits = bool((ValueKind.FLOAT if stored == "float32" else kind) & kinds)
    if not fits:
        raise UsageError(f"{name!r} must be {wanted}.")
    return field


@graph_function
def label_upper_bound(
    variant: Any,
    label_upper_bounds: Sequence[float],
    variant_type: Any = None,
    *,
    fields: Fields | None = None,
) -> tf.Tensor:
    """Caps each label of a record at its bound.

    Args:
        variant, variant_type, fields: As in `filter_by_value`.
        label_upper_bounds: A bound for each label. A record with fewer labels than bounds stays as
            it is.

    Returns:
        The changed records, in the shape of `variant`.

    Example:
        >>> changed = tk.label_upper_bound(tk.Instance(label=[5, 5]).SerializeToString(), [3, 10])
        >>> list(tk.Instance.FromString(changed.numpy()).label)
        [3.0, 5.0]
    """
    settings = {"bounds": _numbers("label_upper_bounds", label_upper_bounds, sys.float_info.max)}
    return run_op(
        "tdk_label_upper_bound", variant, _changing_labels(variant_type, fields), settings
    )


@graph_function
def label_normalization(
    variant: Any,
    norm_methods: Sequence[str],
    norm_values: Sequence[float],
    variant_type: Any = None,
    *,
    fields: Fields | None = None,
) -> tf.Tensor:
    """Rescales every label of a record, except those that are `INVALID_LABEL`.

    Args:
        variant, variant_type, fields: As in `filter_by_value`.
        norm_methods: Each is applied, in order, to every label x, with its value v. "scale" is
            `x / v`, and "scale2int" cuts that toward zero. "log" is `ln(max(x + v, 0))`, and
            "scalelog" `ln(max(x / v + 1, 0))`. "pow" is `(x + 1) ** v`. "repow" is `x ** v` if x is
            above 0, and else 0.
        norm_values: The value v of each method.

    Returns:
        The changed records, in the shape of `variant`.

    Example:
        >>> record = tk.Instance(label=[10, 30]).SerializeToString()
        >>> changed = tk.label_normalization(record, ["scale", "pow"], [10, 2])
        >>> list(tk.Instance.FromString(changed.numpy()).label)
        [4.0, 16.0]
    """
    values = _numbers("norm_values", norm_values)
    if isinstance(norm_methods, str) or len(norm_methods) != len(values):
        raise UsageError("norm_methods and norm_values must be lists of the same length.")
    for method, value in zip(norm_methods, values, strict=True):
        if method not in _METHODS:
            raise unknown_name("normalization", method, _METHODS)
        if method.startswith("scale") and not value:
            raise UsageError(f"{method!r} divides by its value, which cannot be 0.")
    settings = {"methods": list(map(_METHODS.index, norm_methods)), "values": values}
    info = _changing_labels(variant_type, fields)
    return run_op("tdk_label_normalization", variant, info, settings)


@graph_function
def use_field_as_label(
    variant: Any,
    field_name: str,
    overwrite_invalid_value: bool = False,
    label_threshold: float = 7200,
    variant_type: Any = None,
    *,
    fields: Fields | None = None,
) -> tf.Tensor:
    """Raises each label of a record to the value of a numeric field, if that is higher.

    Args:
        variant, field_name, variant_type, fields: As in `filter_by_value`.
        overwrite_invalid_value: Makes a value of `label_threshold` or more count as 0.
        label_threshold: The lowest value that is invalid.

    Returns:
        The changed records, in the shape of `variant`.

    Example:
        >>> record = tk.Instance(label=[1, 9], line_id=tk.LineId(rank=4)).SerializeToString()
        >>> list(tk.Instance.FromString(tk.use_field_as_label(record, "rank").numpy()).label)
        [4.0, 9.0]
    """
    info, own = _changing_labels(variant_type, fields), LINE_ID_FIELDS.get(field_name)
    settings = {
        "field": _scalar_field(info, field_name, ~ValueKind.BYTES, "a single number"),
        "default": float(own.default if own else 0),
        "overwrites": bool(overwrite_invalid_value),
        "threshold": check_number("label_threshold", label_threshold),
    }
    return run_op("tdk_field_as_label", variant, info, settings)


@graph_function
def multi_label_gen(
    variant: Any,
    head_to_index: Mapping[Any, int],
    head_field: str = "chnid",
    pos_actions: Sequence[int] | None = None,
    neg_actions: Sequence[int] | None = None,
    use_origin_label: bool = False,
    pos_label: float = 1.0,
    neg_label: float = 0.0,
    action_priority: str | None = None,
    task_num: int | None = None,
    variant_type: Any = None,
    *,
    fields: Fields | None = None,
) -> tf.Tensor:
    """Gives a record a label for each head of a model, of which only its own head's is valid.

    The others are `INVALID_LABEL`.

    Args:
        variant, variant_type, fields: As in `add_action`.
        head_to_index: The place among the labels for each value of `head_field`. The values are
            compared as text.
        head_field: The field that names the record's head. It holds one integer or text.
        pos_actions, neg_actions: The head's label is `pos_label` or `neg_label` if the record's
            best-ranked action, or else its first, is among these.
        use_origin_label: Makes the head's label the old first label instead.
        pos_label, neg_label: The labels of a positive and of a negative.
        action_priority: The ranking of actions, best first, as "2,7,1".
        task_num: How many labels there are. By default the largest index plus one.

    Returns:
        The changed records, in the shape of `variant`.

    Example:
        >>> record = tk.Example(line_id=tk.LineId(chnid=200, actions=[2])).SerializeToString()
        >>> changed = tk.multi_label_gen(record, {100: 0, 200: 1}, pos_actions=[2])
        >>> list(tk.Example.FromString(changed.numpy()).label) == [tk.INVALID_LABEL, 1]
        True
    """
    info = info_for(variant_type, fields, PbType.EXAMPLE)
    if not isinstance(head_to_index, Mapping) or not head_to_index:
        raise UsageError(f"head_to_index takes a dict that is not empty, not {head_to_index!r}.")
    indices = [check_int("Each index", i, 0, _MOST_LABELS) for i in head_to_index.values()]
    width = check_int("task_num", task_num or max(indices) + 1, max(indices) + 1, _MOST_LABELS + 1)
    positives, negatives = (
        integers("pos_actions", pos_actions),
        integers("neg_actions", neg_actions),
    )
    if use_origin_label and (positives or negatives):
        raise UsageError("With use_origin_label, leave out pos_actions and neg_actions.")
    if not (use_origin_label or positives):
        raise UsageError("multi_label_gen needs pos_actions, or use_origin_label=True.")
    require_numbers(info, "label" if use_origin_label else "actions")
    settings = {
        "field": _scalar_field(info, head_field, ~ValueKind.FLOAT, "a single integer or text"),
        "heads": [head if isinstance(head, bytes) else str(head) for head in head_to_index],
        "indices": indices,
        "positives": positives,
        "negatives": negatives,
        "action_priority": integers("action_priority", action_priority),
        "keeps_label": bool(use_origin_label),
        "positive_label": check_number("pos_label", pos_label),
        "negative_label": check_number("neg_label", neg_label),
        "width": width,
    }
    note_written(info, Feature(label_name(info), "float32", (width,)))
    return run_op("tdk_multi_label", variant, info, settings)


@graph_function
def fill_multi_rank_output(
    variant: Any,
    enable_draw_as_rank: bool = False,
    enable_chnid_as_rank: bool = False,
    enable_lineid_rank_as_rank: bool = False,
    rank_num: int = 18,
    variant_type: Any = None,
    *,
    fields: Fields | None = None,
) -> tf.Tensor:
    """Appends one label to a record, which is made of a field of its LineId.

    The first of the three switches that is on chooses the field, and one must be on.

    Args:
        variant, variant_type, fields: As in `filter_by_value`.
        enable_draw_as_rank: The label is `is_draw`, as 0 or 1.
        enable_chnid_as_rank: The label is `chnid` if that is 0 or 1, and else 2.
        enable_lineid_rank_as_rank: The label is `rank`, up to `rank_num - 1`.
        rank_num: The number of ranks.

    Returns:
        The changed records, in the shape of `variant`.

    Example:
        >>> record = tk.Instance(label=[1], line_id=tk.LineId(rank=40)).SerializeToString()
        >>> changed = tk.fill_multi_rank_output(record, enable_lineid_rank_as_rank=True)
        >>> list(tk.Instance.FromString(changed.numpy()).label)
        [1.0, 17.0]
    """
    info = info_for(variant_type, fields, PbType.INSTANCE)
    switches = list(
        map(bool, (enable_draw_as_rank, enable_chnid_as_rank, enable_lineid_rank_as_rank))
    )
    if not any(switches):
        raise UsageError("fill_multi_rank_output needs one of its three enable_ switches.")
    source = switches.index(True)
    settings = {
        "field": _scalar_field(info, _RANK_FIELDS[source], ~ValueKind.BYTES, "a single number"),
        "source": source,
        "highest": check_int("rank_num", rank_num, 1, 2**31) - 1,
    }
    note_longer(info, label_name(info), "float32", 1)
    return run_op("tdk_rank_output", variant, info, settings)
