"""`Fields`."""

from dataclasses import dataclass
from typing import Any

from tfdata_kit.errors import UsageError


@dataclass(frozen=True)
class Fields:
    """The features of a `tf.train.Example` that stand for the parts of Monolith's records.

    Any other LineId field, such as `req_time`, is the feature of that name.

    Attributes:
        data_source: Holds the source's name, or its key.
    """

    label: str = "label"
    actions: str = "actions"
    pre_actions: str = "pre_actions"
    instance_weight: str = "instance_weight"
    item_id: str = "item_id"
    data_source: str = "data_source"


def checked_fields(fields: Any) -> Fields | None:
    if fields is not None and not isinstance(fields, Fields):
        raise UsageError(f"fields= takes a tfdata_kit.Fields, not {fields!r}.")
    return fields
