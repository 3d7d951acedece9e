"""What the steps of every source make of its plan."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from tfdata_kit.pipeline.external_state import ExternalState
from tfdata_kit.pipeline.info import RecordInfo
from tfdata_kit.sources.plan import SourcePlan
from tfdata_kit.sources.share import Share


def record_info(plan: SourcePlan) -> RecordInfo:
    return RecordInfo(
        plan.options.record_type,
        plan.describe,
        checked=True,
        has_manifest=plan.has_manifest,
        replayable=plan.replayable,
        fields=plan.options.fields,
        first_features=plan.first_features,
        first_number=plan.first_number,
    )


class SourceState(ExternalState):
    """A worker's share of some input."""

    def __init__(self, name: str, share: Share, facts: Callable[[], dict[str, Any]]) -> None:
        own = {"shard_num": share.workers, "shard_index": share.number}
        super().__init__(name, lambda: own | {"remainder": share.remainder} | facts())
        self._is_shared = share.workers > 1
        self.is_whole = not self._is_shared
        if self._is_shared:
            self.undistributable = "it is only this worker's share. Build it with shard_num=1"

    def marked(self, dataset: tf.data.Dataset) -> tf.data.Dataset:
        if self._is_shared:
            options = tf.data.Options()
            options.experimental_distribute.auto_shard_policy = (
                tf.data.experimental.AutoShardPolicy.OFF
            )
            dataset = dataset.with_options(options)
        return super().marked(dataset)
