"""`split_flow`."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from tfdata_kit.errors import UsageError, check_int, listing, suggests_keywords
from tfdata_kit.formats.record_types import data_source_key
from tfdata_kit.pipeline.blocks import BlockPipeline
from tfdata_kit.pipeline.dataset import RecordDataset
from tfdata_kit.pipeline.fields import Fields
from tfdata_kit.transforms.flows.generator_passes import flow_input
from tfdata_kit.transforms.flows.queues import FlowQueues
from tfdata_kit.transforms.samples import as_records
from tfdata_kit.transforms.transform import Transform


class SplitFlowDataset(RecordDataset):
    """Keeps the records of one data source, in input order.

    `dataset.split_flow(...)` makes one, and each source's records are called a flow. Records of a
    source that `data_flow` does not list are dropped, counted and warned about.

    Files are read once for each flow, so any flows can be read, in any order and again. Input that
    can be read only once, such as stdin, feeds all its flows through queues; then all flows that
    get records must be read side by side, or reading raises an error. One iteration over a
    generator serves all its flows, and up to 256 MiB wait for one that is read later. Any other
    `tf.data.Dataset` counts as a file, so each of its iterators must give all the records.

    Args:
        input_dataset, variant_type, fields: As in `DownsampleDataset`.
        data_flow: The names of all the data sources.
        index: The place in `data_flow` of the source to keep.
        max_queue_size: The size of each flow's queue, for input that can be read only once.

    Example:
        >>> records = tk.PBDataset("clicks", fields=tk.Fields(data_source="user"))
        >>> [x] = records.split_flow(["ann", "bob", "cy"], 1).to_batches()
        >>> print(x["user"].numpy(), x["item"].numpy())
        [b'bob' b'bob'] [7 8]
    """

    @suggests_keywords()
    def __init__(
        self,
        input_dataset: tf.data.Dataset,
        data_flow: Sequence[str],
        index: int,
        max_queue_size: int = 1024,
        variant_type: Any = None,
        *,
        fields: Fields | None = None,
    ) -> None:
        source = as_records(input_dataset, variant_type, fields)
        info = source.info
        if isinstance(data_flow, str) or not all(isinstance(name, str) for name in data_flow):
            raise UsageError(f"data_flow takes a list of source names, not {data_flow!r}.")
        keys = list(map(data_source_key, data_flow))
        if not keys or len(set(keys)) < len(keys):
            raise UsageError(
                f"data_flow needs names with distinct keys, unlike [{listing(data_flow)}]."
            )
        index = check_int("index", index, 0, len(keys) - 1)
        check_int("max_queue_size", max_queue_size, 1)
        if info.listed:
            info.expect_feature(info.fields.data_source, " Name it with Fields(data_source=...).")

        def flow_step(i: int) -> Transform:
            step = Transform(f"split_flow[{data_flow[i]}]", "tdk_split_flow")
            step.notice = (
                f"records of sources other than {listing(data_flow)} are dropped. "
                "stats() counts them."
            )
            return step

        if info.replayable:
            source = flow_input(input_dataset, source, data_flow, index)
            settings = {"keys": keys, "wanted": [keys[index]]}
            flow = flow_step(index).apply(source, settings, info, {"data_flow": data_flow})
        else:
            queues = FlowQueues.of(
                input_dataset, source, list(data_flow), keys, max_queue_size, flow_step
            )
            info = dataclasses.replace(info, checked=True).with_counters(queues.counters[index])
            flow = BlockPipeline.of_blocks(queues.blocks(index), info)
        super().__init__(flow)
