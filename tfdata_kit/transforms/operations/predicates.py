"""Tests for `filter` and `filter_blocks`. Each takes one record or a tensor of them; True keeps.

`variant_type` and `fields` default to those of the dataset being filtered.
"""

import math
from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from tfdata_kit.catalog.schema import Feature
from tfdata_kit.errors import UsageError, check_int, check_number
from tfdata_kit.formats.record_types import PbType
from tfdata_kit.io.filesystem import PathLike
from tfdata_kit.pipeline.fields import Fields
from tfdata_kit.pipeline.info import tracing
from tfdata_kit.pipeline.runtime.private_tf import graph_function
from tfdata_kit.transforms.arguments import integers, rows
from tfdata_kit.transforms.operations.conditions import ALL_OPS, condition, operands_in_file
from tfdata_kit.transforms.operations.per_record import (
    info_for,
    note_written,
    random_position,
    run_op,
)
from tfdata_kit.transforms.samples import event_field, require_numbers

Integers = Sequence[int] | None


@graph_function
def filter_by_fids(
    variant: Any,
    filter_fids: Integers = None,
    has_fids: Integers = None,
    select_fids: Integers = None,
    has_actions: Integers = None,
    req_time_min: int = 0,
    select_slots: Integers = None,
    variant_type: Any = None,
    *,
    fields: Fields | None = None,
) -> tf.Tensor:
    """Tells which records have the right FIDs, actions, time and slots.

    A record must meet every condition that is given. FIDs are compared as stored. A
    `tf.train.Example`'s are the values of its int64 features, other than its label, actions and
    time.

    Args:
        variant, variant_type, fields: As in `filter_by_value`.
        filter_fids: The record must have none of these.
        has_fids: It must have any of these.
        select_fids: It must have all of these.
        has_actions: It must have any of these actions.
        req_time_min: Its `req_time` must be at least this.
        select_slots: It must have a FID in each of these slots.

    Returns:
        True for each record to keep.

    Example:
        >>> records = [tk.Instance(fid=fids).SerializeToString() for fids in ([1], [1, 2], [3])]
        >>> tk.filter_by_fids(records, filter_fids=[2], has_fids=[1]).numpy().tolist()
        [True, False, False]
    """
    info = info_for(variant_type, fields, PbType.INSTANCE)
    slots = [
        check_int("Each of select_slots", slot, 1)
        for slot in integers("select_slots", select_slots)
    ]
    settings = {
        "filter_fids": integers("filter_fids", filter_fids),
        "has_fids": integers("has_fids", has_fids),
        "select_fids": integers("select_fids", select_fids),
        "select_slots": slots,
        "req_time_min": check_int("req_time_min", req_time_min, -(2**63), 2**63 - 1),
        "has_actions": integers("has_actions", has_actions),
        "req_time": event_field(info, "req_time"),
    }
    return run_op("tdk_filter_by_fids", variant, info, settings)


@graph_function
def filter_by_value(
    variant: Any,
    field_name: str,
    op: str,
    operand: Any,
    variant_type: Any = None,
    keep_empty: bool = False,
    operand_filepath: PathLike | None = None,
    *,
    fields: Fields | None = None,
) -> tf.Tensor:
    """Tells which records have a field that meets a condition, for `filter` or `filter_blocks`.

    Args:
        variant: One serialized record, or a tensor of them.
        field_name: A LineId field, or in a `tf.train.Example` any feature.
        op: For one value: "gt", "ge", "eq", "lt", "le", "neq", "between" (`a <= x < b`), "in" or
            "not-in"; for text also "startswith" or "endswith". A missing value compares as 0 or
            "", or as its LineId field's default. For a list: "any", "all" or "diff" (none) of the
            operands.
        operand: The value, or list of values, to compare with.
        variant_type: The records' `PbType`, or its name. By default that of the dataset being
            filtered or mapped, or else "instance".
        keep_empty: The result for an empty list.
        operand_filepath: A file with a serialized `FilterValues`, instead of `operand`, for "in"
            and "not-in".
        fields: A `Fields`, for `tf.train.Example`s. By default that of the dataset being filtered
            or mapped.

    Returns:
        A bool tensor in the shape of `variant`, which is True for the records to keep.

    Example:
        >>> kept = tk.PBDataset("clicks").filter(
        ...     lambda record: tk.filter_by_value(record, "price", "between", [2, 4])
        ... )
        >>> [x["price"].numpy().tolist() for x in kept.to_batches()]
        [[2.0, 2.0]]
    """
    info = info_for(variant_type, fields, PbType.INSTANCE)
    if operand_filepath is not None:
        _, operand = operands_in_file(operand_filepath, op, operand)
    return run_op(
        "tdk_filter_by_value",
        variant,
        info,
        condition(info, field_name, op, operand, keep_empty, ALL_OPS),
    )


@graph_function
def filter_by_label(
    variant: Any,
    label_threshold: Sequence[float],
    filter_equal: bool = False,
    variant_type: Any = None,
    *,
    fields: Fields | None = None,
) -> tf.Tensor:
    """Tells which records have a label that reaches its threshold.

    Args:
        variant, fields: As in `filter_by_value`.
        label_threshold: A list with a threshold for each label. A record is kept if it has a label
            for each threshold, and one of them reaches its own.
        filter_equal: The label must exceed its threshold instead.
        variant_type: By default the dataset's own type, or else "example".

    Returns:
        True for each record to keep.

    Example:
        >>> rows = tk.PBDataset("clicks", fields=tk.Fields(label="click"))
        >>> clicked = rows.filter_blocks(lambda block: tk.filter_by_label(block, [1]))
        >>> [x["item"].numpy().tolist() for x in clicked.to_batches()]
        [[8, 9, 8]]
        >>> labels = [[0, 5], [0, 4], [1]]
        >>> records = [tk.Example(label=own).SerializeToString() for own in labels]
        >>> tk.filter_by_label(records, [1, 5]).numpy().tolist()
        [True, False, False]
    """
    info = info_for(variant_type, fields, PbType.EXAMPLE)
    require_numbers(info, "label")
    if not isinstance(label_threshold, list | tuple) or not label_threshold:
        raise UsageError(f"label_threshold takes a list of numbers, not {label_threshold!r}.")
    thresholds = [check_number("Each of label_threshold", value) for value in label_threshold]
    settings = {"thresholds": thresholds, "strict": bool(filter_equal)}
    return run_op("tdk_filter_by_label", variant, info, settings)


@graph_function
def negative_sample(
    variant: Any,
    drop_rate: float,
    label_index: int = 0,
    threshold: float = 0.0,
    variant_type: Any = None,
    action_priority: str | None = None,
    per_action_drop_rate: str | None = None,
    *,
    seed: int | None = None,
    fields: Fields | None = None,
) -> tf.Tensor:
    """Chooses at random which records with a low label to drop.

    No weight is changed; `downsample` does that.

    Args:
        variant, variant_type, fields: As in `filter_by_value`.
        drop_rate: The chance that a record whose label is below `threshold` is dropped.
        label_index: Which of a record's labels counts.
        threshold: The lowest label that is always kept. So by default the label 0 is kept.
        action_priority: Actions, best first, as "2,1". It needs `per_action_drop_rate`.
        per_action_drop_rate: Rates by action, as "1:0.9,2:0.5". The rate of a record's best-ranked
            action replaces `drop_rate`, if it has one.
        seed: Makes the draws repeatable.

    Returns:
        True for each record to keep.

    Example:
        >>> records = [tk.Instance(label=[label]).SerializeToString() for label in (-1, 0, 1)]
        >>> tk.negative_sample(records, drop_rate=1.0).numpy().tolist()
        [False, True, True]
    """
    info = info_for(variant_type, fields, PbType.INSTANCE)
    require_numbers(info, "label")
    if bool(action_priority) != bool(per_action_drop_rate):
        raise UsageError("action_priority and per_action_drop_rate need each other.")
    rates = rows(
        "per_action_drop_rate", per_action_drop_rate or "", "action:rate,...", [int, float]
    )
    settings = {
        "drop_rate": check_number("drop_rate", drop_rate, 0, 1),
        "label_index": check_int("label_index", label_index, 0),
        "threshold": check_number("threshold", threshold),
        "action_priority": integers("action_priority", action_priority),
        "actions": [action for action, _ in rates],
        "rates": [check_number("A drop rate", rate, 0, 1) for _, rate in rates],
    }
    return run_op("tdk_negative_sample", variant, info, settings, random_position(seed))


@graph_function
def special_strategy(
    variant: Any,
    strategy_list: Sequence[int],
    strategy_conf: str | None = None,
    variant_type: Any = None,
    keep_empty_strategy: bool = True,
    *,
    seed: int | None = None,
    fields: Fields | None = None,
) -> tf.Tensor:
    """Tells which records to keep by the `special_strategies` of their LineId.

    Args:
        variant, variant_type, fields: As in `filter_by_value`.
        strategy_list: The first of these that a record has decides. A record with only other
            strategies is dropped.
        strategy_conf: `"strategy:rate[:label],..."`: the chance to keep such a record, by default
            1, and its new first label. A label can be set only in a `RecordDataset`'s `filter` or
            `filter_blocks`.
        keep_empty_strategy: The result for a record without strategies.
        seed: Makes the draws repeatable.

    Returns:
        True for each record to keep.

    Example:
        >>> events = [tk.LineId(special_strategies=own) for own in ([1], [2], [3], [])]
        >>> records = [tk.Instance(line_id=event).SerializeToString() for event in events]
        >>> tk.special_strategy(records, [1, 2], "2:0").numpy().tolist()
        [True, False, False, True]
    """
    info = info_for(variant_type, fields, PbType.INSTANCE)
    strategies = integers("strategy_list", strategy_list)
    table = rows(
        "strategy_conf",
        strategy_conf or "",
        "strategy:rate[:label],...",
        [int, float, float],
        optional=1,
    )
    rates = {row[0]: check_number("A strategy's rate", row[1], 0, 1) for row in table}
    labels = {row[0]: row[2] for row in table if len(row) == 3}
    settings = {
        "field": event_field(info, "special_strategies"),
        "keep_empty": bool(keep_empty_strategy),
        "strategies": strategies,
        "rates": [rates.get(strategy, 1.0) for strategy in strategies],
        "labels": [labels.get(strategy, math.nan) for strategy in strategies],
    }
    if labels:
        # A string cannot change in place, so the dataset rewrites what its filter keeps.
        trace = tracing.get()
        if trace is None or trace.rewrites is None:
            raise UsageError(
                "A label in strategy_conf can be set only in a RecordDataset's filter."
            )
        trace.rewrites.append(lambda records: run_op("tdk_strategy_label", records, info, settings))
        if any(label % 1 for label in labels.values()) and info.record_type is PbType.TF_EXAMPLE:
            note_written(info, Feature(info.fields.label, "float32"))
    return run_op("tdk_special_strategy", variant, info, settings, random_position(seed))
