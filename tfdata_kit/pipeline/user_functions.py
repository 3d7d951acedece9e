"""Runs a user's `map` or `filter` function over records, or over whole blocks of them."""

import dataclasses
from collections.abc import Callable
from typing import Any

import tensorflow as tf

from tfdata_kit.pipeline.blocks import BlockPipeline, BlockRequest, Blocks, with_length
from tfdata_kit.pipeline.counters import Counters
from tfdata_kit.pipeline.info import RecordInfo, Trace
from tfdata_kit.pipeline.randomness import numbered
from tfdata_kit.pipeline.runtime.private_tf import graph_function, traced_function
from tfdata_kit.pipeline.scheduling import RECORDS_PER_BLOCK

Function = Callable[..., Any]


class UserStep:
    """Traces `function`; if it turns out to be random, again with each element's position.

    Args:
        method: Such as `tf.data.Dataset.map`.
        counters: Those of a filter, and None for a map.

    Attributes:
        elements: What `method` gives.
    """

    def __init__(
        self,
        source: BlockPipeline,
        method: Callable[[tf.data.Dataset, Function], tf.data.Dataset],
        function: Function,
        *,
        on_blocks: bool,
        counters: Counters | None = None,
    ) -> None:
        self._source, self._method, self._on_blocks = source, method, on_blocks
        self._counters = counters
        self._seeds: list[int | None] = []

        def positioned(element: tf.Tensor, position: tf.Tensor) -> Any:
            trace.position = position
            return function(element)

        for traced in (function, positioned):
            inputs = self._inputs(source)
            with Trace(source.info, [] if counters else None).active() as trace:
                self._result = method(inputs, traced)
            self._trace, self._seeds = trace, self._seeds or trace.seeds
            if not self._seeds:
                break
        self.elements = self._without_positions(self._result)

    def pipeline(self) -> BlockPipeline:
        """For a function that gives records. It shuffles before the step, where that can mix the
        whole source."""
        source, info = self._source, self._info()
        if self._on_blocks:
            length = None if self._counters else source.length
            result = BlockPipeline.of_blocks(self.elements, info, length)
        else:
            result = BlockPipeline.of_records(self.elements, info)
        if info.replayable:
            result = self._shuffling_first(result)
        for rewrite in self._trace.rewrites or ():
            result = map_blocks(result, graph_function(rewrite))
        return result

    def _info(self) -> RecordInfo:
        info = dataclasses.replace(self._trace.info, has_stock_steps=True)
        if self._counters:
            return info.with_counters(self._counters)
        return dataclasses.replace(info, checked=False)

    def _shuffling_first(self, ordered: BlockPipeline) -> BlockPipeline:
        def steps(request: BlockRequest) -> Blocks:
            if not request.shuffle:
                return Blocks(ordered.blocks)
            source = self._source
            mixed = BlockPipeline.of_blocks(
                source.read(*request).strings, source.info, source.length
            )
            # Not the user's function: the variables that it closes over may have changed by now.
            result = self._method(self._inputs(mixed), traced_function(self._result))
            elements = self._without_positions(result)
            return Blocks(elements if self._on_blocks else elements.batch(RECORDS_PER_BLOCK))

        return BlockPipeline(steps, ordered.info, ordered.length, records=ordered.records)

    def _inputs(self, source: BlockPipeline) -> tf.data.Dataset:
        if not (seeds := self._seeds):
            return source.blocks if self._on_blocks else source.records
        pairs = numbered(
            source.blocks, None if None in seeds else seeds[0], source.info.first_number
        )
        if self._on_blocks:
            return pairs
        return with_length(pairs.map(_position_of_each).unbatch(), source.length)

    def _without_positions(self, elements: tf.data.Dataset) -> tf.data.Dataset:
        if self._seeds and self._counters and not self._on_blocks:
            return elements.map(graph_function(lambda record, _: record))
        return elements


def map_blocks(source: BlockPipeline, function: Function) -> BlockPipeline:
    return UserStep(source, tf.data.Dataset.map, function, on_blocks=True).pipeline()


@graph_function
def _position_of_each(block: tf.Tensor, position: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    steps = tf.range(tf.size(block, tf.int64))[:, None] * tf.constant([0, 1], tf.int64)
    return block, position + steps
