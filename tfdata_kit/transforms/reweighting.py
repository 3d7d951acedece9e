"""`instance_reweight`."""

from typing import Any

import tensorflow as tf

from tfdata_kit.errors import UsageError, check_int, suggests_keywords
from tfdata_kit.pipeline.dataset import RecordDataset
from tfdata_kit.pipeline.fields import Fields
from tfdata_kit.transforms.arguments import integers, rows
from tfdata_kit.transforms.samples import as_records, expect_if_renamed, require_numbers
from tfdata_kit.transforms.transform import Transform


class InstanceReweightDataset(RecordDataset):
    """Repeats, relabels or drops each record by its actions, in input order.

    `dataset.instance_reweight(...)` makes one. `docs/transforms.md` has the six cases. Only the
    first label changes. A record without labels is dropped, with a warning.

    Args:
        input_dataset, variant_type, fields: As in `DownsampleDataset`.
        action_priority: Actions, best first, as "2,7,1".
        reweight: Whole numbers, as "action:weight:label,...". In the simplest case, a record comes
            out `weight` times with the `label` of its best action.

    Example:
        >>> report = tk.write({"actions": [1, 2], "label": [0, 0]}, "events")
        >>> [x] = tk.PBDataset("events").instance_reweight("2,1", "2:3:1,1:1:0").to_batches()
        >>> print(x["actions"].numpy(), x["label"].numpy())
        [1 2 2 2] [0 1 1 1]
    """

    @suggests_keywords()
    def __init__(
        self,
        input_dataset: tf.data.Dataset,
        action_priority: Any = None,
        reweight: str | None = None,
        variant_type: Any = None,
        *,
        fields: Fields | None = None,
    ) -> None:
        source = as_records(input_dataset, variant_type, fields)
        require_numbers(source.info, "label", "actions")
        expect_if_renamed(source.info, "pre_actions")
        entries = rows("reweight", reweight, "action:weight:label,...", [int, int, int])
        if not entries:
            raise UsageError("reweight needs at least one action:weight:label.")
        for action, weight, label in entries:
            check_int(f"The weight of action {action}", weight, 0, 2**16)
            integers("reweight", [action, label])
        step = Transform("instance_reweight", "tdk_reweight", {"noticed": "unlabelled"})
        step.notice = "records without a label are dropped. stats() counts them as 'unlabelled'."
        priority, triples = integers("action_priority", action_priority), list(map(tuple, entries))
        rules = [dict(zip(("action", "weight", "label"), row, strict=True)) for row in entries]
        settings = {"action_priority": priority, "entries": rules}
        arguments = {"action_priority": priority, "reweight": triples}
        super().__init__(step.apply(source, settings, source.info, arguments))
