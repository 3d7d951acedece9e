"""`merge_flow`."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from tfdata_kit.catalog.schema import Feature
from tfdata_kit.errors import UsageError, check_int, check_number, suggests_keywords, warn_data
from tfdata_kit.formats.record_types import PbType
from tfdata_kit.pipeline.blocks import BlockPipeline, BlockRequest, Blocks
from tfdata_kit.pipeline.dataset import RecordDataset
from tfdata_kit.pipeline.fields import Fields
from tfdata_kit.pipeline.info import RecordInfo
from tfdata_kit.pipeline.runtime.graph_mode import known_cardinality
from tfdata_kit.pipeline.runtime.private_tf import graph_function, keep_with_dataset
from tfdata_kit.pipeline.runtime.service_graph import safe_zip
from tfdata_kit.pipeline.scheduling import RECORDS_PER_BLOCK
from tfdata_kit.transforms.samples import as_records, event_field, with_features
from tfdata_kit.transforms.transform import Transform

_MOST_ROUNDING = 0.1


class MergeFlowDataset(RecordDataset):
    """Mixes all records of several datasets, and keeps the order of each dataset's own.

    `dataset.merge_flow(...)` makes one. Each record gets a `data_source_name` from its source's
    key.

    Files are taken from in turn, record by record and repeatably. If an input may wait (a stream,
    or a plain dataset of unknown length), each is read in the background and whichever is ready
    goes first. An input's error is raised.

    Args:
        input_dataset, variant_type, fields: As in `DownsampleDataset`.
        dataset_to_merge: Another dataset of the same type of records, or a list of them.
        max_queue_size: About how many records of each input are read ahead.
        weights: The mix, for this dataset and then the others. It holds until an input ends; the
            rest then follow. To keep it, plain datasets are waited for. Streams never are, so with
            them it holds only while all have records ready.

    Example:
        >>> report = tk.write({"n": [1, 2, 3]}, "low")
        >>> report = tk.write({"n": [10, 20]}, "high")
        >>> [x] = tk.PBDataset("low").merge_flow([tk.PBDataset("high")]).to_batches()
        >>> print(x["n"].numpy())
        [ 1 10  2 20  3]
    """

    @suggests_keywords()
    def __init__(
        self,
        input_dataset: tf.data.Dataset,
        dataset_to_merge: Sequence[tf.data.Dataset] | tf.data.Dataset,
        max_queue_size: int = 1024,
        variant_type: Any = None,
        *,
        weights: Sequence[float] | None = None,
        fields: Fields | None = None,
    ) -> None:
        others = (
            [dataset_to_merge]
            if isinstance(dataset_to_merge, tf.data.Dataset)
            else list(dataset_to_merge)
        )
        inputs = [input_dataset, *others]
        types = {d.record_type for d in inputs if isinstance(d, RecordDataset)} - {PbType.PLAINTEXT}
        if len(types) > 1:
            raise TypeError(f"Cannot merge {' and '.join(sorted(t.name for t in types))} records.")
        sources = [as_records(d, variant_type or next(iter(types), None), fields) for d in inputs]
        check_int("max_queue_size", max_queue_size, 1)
        shares = np.array(
            [
                check_number("A weight", w, 0)
                for w in ([1] * len(inputs) if weights is None else weights)
            ]
        )
        if len(shares) != len(inputs) or not shares.all():
            raise UsageError(f"weights needs {len(inputs)} numbers above 0, one for each dataset.")

        info = RecordInfo.merged([source.info for source in sources])
        is_unknown = [
            not isinstance(d, RecordDataset) and known_cardinality(d) == tf.data.UNKNOWN_CARDINALITY
            for d in inputs
        ]
        if info.replayable and (weights is not None or not any(is_unknown)):

            def steps(request: BlockRequest) -> Blocks:
                return Blocks(_in_turn([s.read(request.shuffle).strings for s in sources], shares))

            merged = BlockPipeline(steps, info)
        else:
            # A block that is being filled would hold records back while its input is idle.
            streams = [
                d.batch(1) if unknown else s.blocks
                for d, s, unknown in zip(inputs, sources, is_unknown, strict=True)
            ]
            # There the inputs are in a function, and so only in the graph.
            blocks = keep_with_dataset(_when_ready(streams, shares, max_queue_size), inputs)
            info = dataclasses.replace(info, has_stock_steps=True)
            merged = BlockPipeline.of_blocks(blocks, info)
        field = event_field(info, "data_source_name")
        if info.record_type is PbType.TF_EXAMPLE:
            info = with_features(info, Feature(field["name"], "string"))
        step = Transform("merge_flow", "tdk_name_source")
        super().__init__(step.apply(merged, {"field": field}, info, {"weights": weights}))


def _whole_sizes(wanted: np.ndarray) -> list[int]:
    sizes = np.maximum(1, np.rint(wanted)).astype(int)
    if np.abs(sizes / wanted - 1).max() > _MOST_ROUNDING:
        warn_data(
            f"merge_flow can mix these weights only as {sizes.tolist()}. Downsample the rare input."
        )
    return sizes.tolist()


def _in_turn(streams: list[tf.data.Dataset], shares: np.ndarray) -> tf.data.Dataset:
    """Takes a share of each, and spreads each share evenly over the block."""
    sizes = _whole_sizes(shares / shares.sum() * len(shares) * RECORDS_PER_BLOCK)
    # Not `repeat`, whose workers the tf.data service would make wait for each other.
    nothing = tf.data.Dataset.random(0).map(graph_function(lambda _: tf.zeros([0], tf.string)))
    padded = tuple(
        stream.rebatch(size).concatenate(nothing)
        for stream, size in zip(streams, sizes, strict=True)
    )

    @graph_function
    def mix(*parts: tf.Tensor) -> tf.Tensor:
        turns = [
            (tf.range(tf.size(p), dtype=tf.float64) + 0.5) / size
            for p, size in zip(parts, sizes, strict=True)
        ]
        return tf.gather(tf.concat(parts, 0), tf.argsort(tf.concat(turns, 0), stable=True))

    blocks = safe_zip(*padded).map(mix)
    return blocks.take_while(graph_function(lambda block: tf.size(block) > 0))


def _when_ready(
    streams: list[tf.data.Dataset], shares: np.ndarray, queue_size: int
) -> tf.data.Dataset:
    sizes = _whole_sizes(shares / shares.max() * min(queue_size, 128))

    def pieces(stream: tf.data.Dataset, size: int) -> tf.data.Dataset:
        @graph_function
        def cut(block: tf.Tensor) -> tf.data.Dataset:
            # An idle stream's empty blocks go on, or a checkpoint would wait for a record.
            starts = tf.data.Dataset.range(0, tf.maximum(tf.size(block, tf.int64), 1), size)
            return starts.map(graph_function(lambda start: block[start : start + size]))

        return stream.flat_map(cut).prefetch(max(1, queue_size // size))

    # Datasets as elements could not be checkpointed.
    choices = [graph_function(lambda d=d: d) for d in map(pieces, streams, sizes)]
    pick = graph_function(lambda index: tf.switch_case(tf.cast(index, tf.int32), choices))
    count = len(streams)
    return tf.data.Dataset.range(count).interleave(pick, count, 1, count, deterministic=False)
