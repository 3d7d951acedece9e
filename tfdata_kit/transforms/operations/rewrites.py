"""Edits for `map` and `map_blocks`. Each takes one record or a tensor of them.

`variant_type` and `fields` default to those of the dataset being mapped.
"""

from typing import Any

import tensorflow as tf

from tfdata_kit.catalog.schema import Feature
from tfdata_kit.errors import UsageError, check_int, check_number
from tfdata_kit.formats.record_types import PbType
from tfdata_kit.pipeline.fields import Fields
from tfdata_kit.pipeline.runtime.private_tf import graph_function
from tfdata_kit.transforms.arguments import integers, rows
from tfdata_kit.transforms.operations.conditions import SCALAR_OPS, condition
from tfdata_kit.transforms.operations.per_record import (
    info_for,
    label_name,
    note_longer,
    note_written,
    random_position,
    run_op,
)
from tfdata_kit.transforms.samples import event_field


@graph_function
def add_action(
    variant: Any,
    field_name: str,
    op: str,
    operand: Any,
    action: int,
    variant_type: Any = None,
    *,
    fields: Fields | None = None,
) -> tf.Tensor:
    """Appends an action to each record that has a field which meets a condition.

    Args:
        variant, field_name, operand, fields: As in `filter_by_value`.
        op: One of `filter_by_value`'s comparisons for one value.
        action: The code to append to the record's actions.
        variant_type: By default the dataset's own type, or else "example".

    Returns:
        The changed records, in the shape of `variant`.

    Example:
        >>> record = tk.Example(line_id=tk.LineId(uid=5, actions=[1])).SerializeToString()
        >>> changed = tk.add_action(record, "uid", "gt", 3, action=9)
        >>> list(tk.Example.FromString(changed.numpy()).line_id.actions)
        [1, 9]
    """
    info = info_for(variant_type, fields, PbType.EXAMPLE)
    test = condition(info, field_name, op, operand, False, SCALAR_OPS)
    action = check_int("action", action, -(2**31), 2**31 - 1)
    note_longer(info, event_field(info, "actions")["name"], "int64", 1)
    return run_op("tdk_add_action", variant, info, {"condition": test, "action": action})


@graph_function
def add_label(
    variant: Any,
    config: str,
    negative_value: float,
    new_sample_rate: float,
    variant_type: Any = None,
    *,
    seed: int | None = None,
    fields: Fields | None = None,
) -> tf.Tensor:
    """Appends one label for each task, by the record's actions, and sets the sample rate.

    A task's label is 1 if the record has one of its positive actions. Else, if it has a negative
    one or the task lists none, it is `negative_value` at the task's rate. Otherwise it is
    `INVALID_LABEL`, as an existing first label of 0 or less becomes too.

    Args:
        variant, variant_type, fields: As in `add_action`.
        config: "positives:negatives:rate" for each task, joined by ";", as "1,2:3:1.0;4::0.5".
        negative_value: The label of a negative.
        new_sample_rate: The record's new `sample_rate`, from 0 to 1.
        seed: Makes the draws repeatable.

    Returns:
        The changed records, in the shape of `variant`.

    Example:
        >>> record = tk.Example(line_id=tk.LineId(actions=[3])).SerializeToString()
        >>> changed = tk.add_label(record, "3::1.0;1,2:3:1.0", negative_value=-1, new_sample_rate=1)
        >>> list(tk.Example.FromString(changed.numpy()).label)
        [1.0, -1.0]
    """
    info = info_for(variant_type, fields, PbType.EXAMPLE)
    table = rows("config", config, "positives:negatives:rate;...", [str, str, float], between=";")
    tasks = [
        {
            "positives": integers("config", p),
            "negatives": integers("config", n),
            "rate": check_number("A task's rate", r, 0, 1),
        }
        for p, n, r in table
    ]
    if not tasks:
        raise UsageError("config needs at least one task.")
    settings = {
        "tasks": tasks,
        "sample_rate": check_number("new_sample_rate", new_sample_rate, 0, 1),
        "sample_rate_field": event_field(info, "sample_rate"),
        "negative_value": check_number("negative_value", negative_value),
    }
    note_longer(info, label_name(info), "float32", len(tasks))
    note_written(info, Feature("sample_rate", "float32"))
    return run_op("tdk_add_label", variant, info, settings, random_position(seed))


@graph_function
def scatter_label(
    variant: Any, config: str, variant_type: Any = None, *, fields: Fields | None = None
) -> tf.Tensor:
    """Moves the first label to a place that depends on the record's channel.

    All other places get `INVALID_LABEL`.

    Args:
        variant, variant_type, fields: As in `add_action`.
        config: The place for each `chnid`, as "chnid:index,...".

    Returns:
        The changed records, in the shape of `variant`.

    Example:
        >>> record = tk.Example(label=[1], line_id=tk.LineId(chnid=200)).SerializeToString()
        >>> changed = tk.scatter_label(record, "100:0,200:1")
        >>> list(tk.Example.FromString(changed.numpy()).label) == [tk.INVALID_LABEL, 1]
        True
    """
    info = info_for(variant_type, fields, PbType.EXAMPLE)
    index_of = {
        c: check_int("An index", i, 0, 2**16)
        for c, i in rows("config", config, "chnid:index,...", [int, int])
    }
    if not index_of:
        raise UsageError("config needs at least one chnid:index.")
    width = max(index_of.values()) + 1
    note_written(info, Feature(label_name(info), "float32", (width,)))
    settings = {
        "field": event_field(info, "chnid"),
        "channels": integers("config", index_of),
        "indices": list(index_of.values()),
        "width": width,
    }
    return run_op("tdk_scatter_label", variant, info, settings)
