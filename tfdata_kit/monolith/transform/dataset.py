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
    """The records that a `Transform` of `tfdata_kit.monolith.transform.transforms` keeps, in order.

    Args:
        variant_type: By default the dataset's own type, or else "example".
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
