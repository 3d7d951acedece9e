"""`TransformDataset`."""

import functools
from typing import Any

import tensorflow as tf

from tfdata_kit.errors import suggests_keywords
from tfdata_kit.monolith.transform.transforms import Transform, checked
from tfdata_kit.pipeline.counters import Counters
from tfdata_kit.pipeline.dataset import RecordDataset
from tfdata_kit.pipeline.fields import Fields
from tfdata_kit.pipeline.runtime.private_tf import graph_function
from tfdata_kit.pipeline.user_functions import UserStep
from tfdata_kit.transforms.samples import as_records


class TransformDataset(RecordDataset):
    """Applies a `Transform` to each record, and gives those that it keeps, in order.

    `dataset.transform(...)` makes one.

    Args:
        input_dataset, variant_type, fields: As in `DownsampleDataset`.
        transform: A `Transform` of `tfdata_kit.monolith.transform.transforms`.

    Example:
        >>> from tfdata_kit.monolith.transform.transforms import FilterByValue
        >>> kept = tk.TransformDataset(tk.PBDataset("clicks"), FilterByValue("item", "gt", 7))
        >>> [x["item"].numpy().tolist() for x in kept.to_batches()]
        [[8, 9, 8]]
    """

    @suggests_keywords()
    def __init__(
        self,
        input_dataset: tf.data.Dataset,
        transform: Transform,
        variant_type: Any = None,
        *,
        fields: Fields | None = None,
    ) -> None:
        source, counters = as_records(input_dataset, variant_type, fields), Counters("transform")
        counters.facts = {"transform": repr(checked(transform))}.copy

        @graph_function
        def kept(block: tf.Tensor) -> tf.Tensor:
            records, verdicts = transform.apply(block)
            return records[counters.count_verdicts(verdicts)]

        parallel = source.info.schedule.parallel_calls(tf.data.AUTOTUNE)
        method = functools.partial(
            tf.data.Dataset.map, num_parallel_calls=parallel, deterministic=True
        )
        super().__init__(
            UserStep(source, method, kept, on_blocks=True, counters=counters).pipeline()
        )
