"""`downsample`."""

from collections.abc import Mapping
from typing import Any

import tensorflow as tf

from tfdata_kit.errors import UsageError, check_int, check_number, suggests_keywords, unknown_name
from tfdata_kit.pipeline.dataset import RecordDataset
from tfdata_kit.pipeline.fields import Fields
from tfdata_kit.transforms.arguments import integers, rows
from tfdata_kit.transforms.samples import as_records, require_numbers, with_weight
from tfdata_kit.transforms.transform import Transform


class DownsampleDataset(RecordDataset):
    """Keeps a fraction of some records, and divides their weights by it.

    `dataset.downsample(...)` makes one. Weighted sums keep their expected value.
    `to_batches(weight="instance_weight")` hands the weights to Keras, and warns without them. Each
    epoch keeps other records, in input order.

    Args:
        input_dataset: A dataset of serialized records.
        keep: The fraction to keep by label or action, as `{0: 0.1}` or "0:0.1". Others all stay.
        by: What the keys of `keep` are: "label", or "action" for the best-ranked action, or the
            first if none is ranked.
        label_index: Which of a record's labels counts.
        action_priority: The ranking of actions, best first, as "2,7,1" or a list.
        seed: Makes the series of epochs repeatable, at any block size or thread count.
        variant_type: The records' `PbType`, or its name. By default the dataset's own type, or else
            "example".
        fields: A `Fields`, for `tf.train.Example`s. By default the dataset's own.

    Example:
        >>> records = tk.PBDataset("clicks", fields=tk.Fields(label="click"))
        >>> fewer = records.downsample({0: 0.5}, seed=1)
        >>> [(x, y, weight)] = fewer.to_batches(label="click", weight="instance_weight")
        >>> print(y.numpy(), weight.numpy())
        [0 1 1 1 0] [2. 1. 1. 1. 2.]
    """

    @suggests_keywords()
    def __init__(
        self,
        input_dataset: tf.data.Dataset,
        keep: Mapping[float, float] | str,
        *,
        by: str = "label",
        label_index: int = 0,
        action_priority: Any = "",
        seed: int | None = None,
        variant_type: Any = None,
        fields: Fields | None = None,
    ) -> None:
        source = as_records(input_dataset, variant_type, fields)
        if by not in ("label", "action"):
            raise unknown_name("by= choice", by, ("label", "action"))
        require_numbers(source.info, "label" if by == "label" else "actions")
        pairs = (
            keep.items()
            if isinstance(keep, Mapping)
            else rows("keep", keep, "value:fraction,...", [float, float])
        )
        rates = {
            check_number(f"A {by} in keep", v): check_number("A fraction in keep", r, 0, 1)
            for v, r in pairs
        }
        if not rates or 0 in rates.values():
            raise UsageError(
                "keep needs fractions above 0: no weight makes up for keeping nothing."
            )
        settings = {
            "by_action": by == "action",
            "label_index": check_int("label_index", label_index, 0),
            "action_priority": integers("action_priority", action_priority),
            "values": list(rates),
            "rates": list(rates.values()),
        }
        step = Transform("downsample", "tdk_downsample")
        arguments = {
            "keep": rates,
            "by": by,
            "label_index": label_index,
            "action_priority": settings["action_priority"],
        }
        corrects = source.info.correction or min(rates.values()) < 1
        info = with_weight(source.info, "downsample" if corrects else None)
        super().__init__(step.apply(source, settings, info, arguments, seed=seed, is_random=True))
