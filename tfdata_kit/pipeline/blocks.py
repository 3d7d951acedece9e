"""`BlockPipeline`: the steps that make a dataset's records, in blocks."""

from __future__ import annotations

import copy
import dataclasses
import functools
from collections.abc import Callable
from typing import NamedTuple

import tensorflow as tf

from tfdata_kit.pipeline.info import RecordInfo
from tfdata_kit.pipeline.randomness import Shuffle, shuffle_windows


class BlockRequest(NamedTuple):
    """What a reader wants. A source does each far better than any later step could.

    Attributes:
        batch_size: If not 0, the records will be parsed in such batches, so bundles are welcome.
    """

    shuffle: Shuffle | None = None
    batch_size: int = 0


class Blocks(NamedTuple):
    """Vectors of records; or bundles, which are strings of many, as `cc/ops/bundle.h` has them."""

    strings: tf.data.Dataset
    are_bundles: bool = False
    are_batches: bool = False


class BlockPipeline:
    """Each source and transform gives one of these, and a `RecordDataset` shows it to users.

    Args:
        steps: Builds the steps for a request. It gets a batch size only if it `can_bundle`.
        length: The number of records. -1 is infinite, and None unknown.
        records: The single records, if a stock step has made them and the blocks come from those.

    Attributes:
        blocks: In stored order. They are built once, so all their readers share one state.
    """

    def __init__(
        self,
        steps: Callable[[BlockRequest], Blocks],
        info: RecordInfo,
        length: int | None = None,
        *,
        can_bundle: bool = False,
        records: tf.data.Dataset | None = None,
    ) -> None:
        self._steps, self.info, self.length, self.can_bundle = steps, info, length, can_bundle
        self.blocks = info.schedule.with_options(steps(BlockRequest()).strings)
        if records is not None:
            self.records = records

    @classmethod
    def of_blocks(
        cls,
        blocks: tf.data.Dataset,
        info: RecordInfo,
        length: int | None = None,
        records: tf.data.Dataset | None = None,
    ) -> BlockPipeline:
        """Of steps that have one order, so a shuffle can only follow them."""
        blocks = info.schedule.with_options(blocks)
        steps = lambda request: Blocks(shuffle_windows(blocks, request.shuffle))  # noqa: E731
        return cls(steps, info, length, records=records)

    @classmethod
    def of_records(cls, records: tf.data.Dataset, info: RecordInfo) -> BlockPipeline:
        """Of the single records that stock steps give."""
        length = tf.get_static_value(records.cardinality())
        length = None if length in (None, tf.data.UNKNOWN_CARDINALITY) else int(length)
        blocks = tf.data.Dataset.batch(records, info.schedule.records_per_block)
        return cls.of_blocks(
            blocks, dataclasses.replace(info, has_stock_steps=True), length, records
        )

    @functools.cached_property
    def records(self) -> tf.data.Dataset:
        return with_length(self.info.schedule.before_cutting(self.blocks).unbatch(), self.length)

    def read(self, shuffle: Shuffle | None, batch_size: int = 0) -> Blocks:
        request = BlockRequest(shuffle, batch_size if self.can_bundle else 0)
        return Blocks(self.blocks) if request == BlockRequest() else self._steps(request)

    def with_info(self, info: RecordInfo) -> BlockPipeline:
        changed = copy.copy(self)
        changed.info, changed.blocks = info, info.schedule.with_options(self.blocks)
        return changed

    def then(
        self, step: Callable[[tf.data.Dataset], tf.data.Dataset], length: int | None
    ) -> BlockPipeline:
        """With a step that passes its elements on whole, whatever they are."""

        def steps(request: BlockRequest) -> Blocks:
            blocks = self.read(*request)
            return Blocks(step(blocks.strings), blocks.are_bundles)

        return BlockPipeline(steps, self.info, length, can_bundle=self.can_bundle)


def with_length(dataset: tf.data.Dataset, length: int | None) -> tf.data.Dataset:
    """A length of -1 is infinite."""
    if length is None:
        return dataset
    return dataset.apply(tf.data.experimental.assert_cardinality(length))


def is_record_spec(spec: object) -> bool:
    return isinstance(spec, tf.TensorSpec) and (spec.dtype, spec.shape.rank) == (tf.string, 0)
