"""`Fields`."""

from dataclasses import dataclass
from typing import Any

from tfdata_kit.errors import UsageError


@dataclass(frozen=True)
class Fields:
    """Tells transforms which features of a `tf.train.Example` hold the label, weight and so on.

    Give it to a source or a transform as `fields=`. Monolith's own records have fixed places for
    these. Any other LineId field, such as `req_time`, is the feature of that name.

    Args:
        label: The feature that holds the label, or a list of labels.
        actions: The one that holds the codes of what the user did.
        pre_actions: The one that holds the actions of an earlier copy of the event.
        instance_weight: The one that holds the record's weight.
        item_id: The one that identifies the item.
        data_source: The one that holds the source's name, or its key.

    Attributes:
        data_source: Holds the source's name, or its key.

    Example:
        >>> records = tk.PBDataset("clicks", fields=tk.Fields(label="click"))
        >>> len(list(records.filter(lambda record: tk.filter_by_label(record, [1]))))
        3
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
