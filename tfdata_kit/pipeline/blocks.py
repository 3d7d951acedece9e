"""`BlockPipeline`: the steps that make a dataset's records, in blocks."""

from __future__ import annotations

import copy
import dataclasses
import functools
from collections.abc import Callable
from typing import NamedTuple

import tensorflow as tf

from tfdata_kit.pipeline.info import RecordInfo
from tfdata_kit.pipeline.randomness import PassKeys, Shuffle, permuted_windows
from tfdata_kit.pipeline.resuming.route import Route, Step
from tfdata_kit.pipeline.resuming.steps import Windowed


class BlockRequest(NamedTuple):
    """What a reader wants. A source does each far better than any later step could.

    Attributes:
        batch_size: If not 0, the records will be parsed in such batches, so bundles are welcome.
    """

    shuffle: Shuffle | None = None
    batch_size: int = 0


class Blocks(NamedTuple):
    """Vectors of records; or bundles, which are strings of many, as `cc/ops/bundle.h` has them.

    Attributes:
        route: If every step so far has one.
    """

    strings: tf.data.Dataset
    are_bundles: bool = False
    are_batches: bool = False
    route: Route | None = None


def shuffle_windows(blocks: Blocks, how: Shuffle | None) -> Blocks:
    """Shuffles the records within each stretch of `blocks`, anew each epoch."""
    if how is None:
        return blocks
    keys = PassKeys(how.seed)
    route = blocks.route and Windowed(blocks.route, keys, how)
    return Blocks(permuted_windows(blocks.strings, keys, how), route=route)


class BlockPipeline:
    """Each source and transform gives one of these, and a `RecordDataset` shows it to users.

    Args:
        steps: Builds the steps for a request. It gets a batch size only if it `can_bundle`.
        length: The number of records. -1 is infinite, and None unknown.
        records: The single records, if a stock step has made them and the blocks come from those.

    Attributes:
        blocks: In stored order. They are built once, so all their readers share one state.
        route: Of those.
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
        in_order = steps(BlockRequest())
        self.blocks, self.route = info.schedule.with_options(in_order.strings), in_order.route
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
        in_order = Blocks(info.schedule.with_options(blocks))
        steps = lambda request: shuffle_windows(in_order, request.shuffle)  # noqa: E731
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
        is_in_order = request == BlockRequest()
        return Blocks(self.blocks, route=self.route) if is_in_order else self._steps(request)

    def with_info(self, info: RecordInfo) -> BlockPipeline:
        changed = copy.copy(self)
        changed.info, changed.blocks = info, info.schedule.with_options(self.blocks)
        return changed

    def then(
        self,
        step: Step,
        length: int | None,
        route: Callable[[Blocks], Route | None] | None = None,
    ) -> BlockPipeline:
        """With a step that passes its elements on whole, whatever they are.

        Args:
            route: Gives the route through it, unless it passes each on once.
        """

        def steps(request: BlockRequest) -> Blocks:
            blocks = self.read(*request)
            own = route(blocks) if route else blocks.route and Route(blocks.route, step)
            return Blocks(step(blocks.strings), blocks.are_bundles, route=own)

        return BlockPipeline(steps, self.info, length, can_bundle=self.can_bundle)


def with_length(dataset: tf.data.Dataset, length: int | None) -> tf.data.Dataset:
    """A length of -1 is infinite."""
    if length is None:
        return dataset
    return dataset.apply(tf.data.experimental.assert_cardinality(length))


def is_record_spec(spec: object) -> bool:
    return isinstance(spec, tf.TensorSpec) and (spec.dtype, spec.shape.rank) == (tf.string, 0)
