"""What the steps of every source make of its plan."""

from typing import Any

import tensorflow as tf

from tfdata_kit.pipeline.external_state import ExternalState
from tfdata_kit.pipeline.info import RecordInfo
from tfdata_kit.sources.plan import SourcePlan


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
        source=plan.source,
    )


class SourceState(ExternalState):
    """A worker's share of some input."""

    def __init__(self, name: str, plan: SourcePlan) -> None:
        share, self._plan = plan.options.share, plan
        own = {"shard_num": share.workers, "shard_index": share.number}
        super().__init__(name, lambda: own | {"remainder": share.remainder} | plan.facts)
        self.dataset_version = plan.version
        self.is_divided = share.workers > 1
        self.is_whole = not self.is_divided
        if self.is_divided:
            self.undistributable = "it is only this worker's share. Build it with shard_num=1"
        if plan.options.format.skip_damage:
            self.uncacheable = "on_corrupt='skip' would leave records out of it for good"
        if not plan.replayable:
            self.uncacheable = "a pipe has other records each time"

    def stored_input(self) -> tuple[Any, Any]:
        place, content = self._plan.stored_input()
        return [place, self._plan.options.format.to_json()], content

    def marked(self, dataset: tf.data.Dataset) -> tf.data.Dataset:
        if self.is_divided:
            options = tf.data.Options()
            options.experimental_distribute.auto_shard_policy = (
                tf.data.experimental.AutoShardPolicy.OFF
            )
            dataset = dataset.with_options(options)
        return super().marked(dataset)
