"""Runs a user's `map` or `filter` function over records, or over whole blocks of them."""

import dataclasses
from collections.abc import Callable
from typing import Any

import tensorflow as tf

from tfdata_kit.pipeline.blocks import BlockPipeline, BlockRequest, Blocks, with_length
from tfdata_kit.pipeline.counters import Counters
from tfdata_kit.pipeline.info import RecordInfo, Trace
from tfdata_kit.pipeline.randomness import PassKeys, numbered
from tfdata_kit.pipeline.resuming.route import Route, Step
from tfdata_kit.pipeline.resuming.steps import Mapped, Varied
from tfdata_kit.pipeline.runtime.private_tf import (
    graph_function,
    is_pure,
    keeps_order,
    traced_function,
)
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

        self._gives_valid = False

        def watched(element: tf.Tensor) -> Any:
            """Validating a record again would take longer than most operations on it."""
            if source.info.checked:
                trace.valid.append((element, source.info.record_type))
            result = function(element)
            self._gives_valid = trace.is_valid(result, trace.info.record_type)
            return result

        plain = watched if on_blocks else function

        def positioned(element: tf.Tensor, position: tf.Tensor) -> Any:
            trace.position = position
            return plain(element)

        for traced in (plain, positioned):
            self._keys = self._new_keys()
            inputs = self._inputs(source, self._keys)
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

    def route_of_elements(self) -> Route | None:
        """For a `map` that gives something other than records."""
        return self._route(Mapped, self._source.route, self._keys, self._again)

    def _info(self) -> RecordInfo:
        told, before = self._trace.info, self._source.info
        # A filter may convert a record to test it, but gives it back as it was.
        is_converted_in_vain = self._counters and told.record_type is not before.record_type
        info = dataclasses.replace(before if is_converted_in_vain else told, has_stock_steps=True)
        if self._counters:
            return info.with_counters(self._counters)
        return dataclasses.replace(info, checked=self._gives_valid, is_mapped=True)

    def _shuffling_first(self, ordered: BlockPipeline) -> BlockPipeline:
        source = self._source

        def route(before: Route | None, keys: PassKeys | None) -> Route | None:
            """A later function of whole blocks may depend on their borders, so those must stay."""
            if not (self._on_blocks or self._counters):
                return self._route(Mapped, before, keys, lambda b: self._in_blocks(self._again(b)))
            own = self._route(Varied, before, keys, self._counted)
            return own if self._on_blocks else own and Route(own, _in_equal_blocks)

        def steps(request: BlockRequest) -> Blocks:
            if not request.shuffle:
                return Blocks(ordered.blocks, route=route(source.route, self._keys))
            read = source.read(*request)
            mixed = BlockPipeline.of_blocks(read.strings, source.info, source.length)
            keys = self._new_keys()
            blocks = self._in_blocks(self._traced_over(self._inputs(mixed, keys)))
            return Blocks(blocks, route=route(read.route, keys))

        return BlockPipeline(steps, ordered.info, ordered.length, records=ordered.records)

    def _new_keys(self) -> PassKeys | None:
        return PassKeys(None if None in seeds else seeds[0]) if (seeds := self._seeds) else None

    def _inputs(self, source: BlockPipeline, keys: PassKeys | None) -> tf.data.Dataset:
        if keys is None:
            return source.blocks if self._on_blocks else source.records
        pairs = numbered(source.blocks, keys, source.info.first_number)
        return pairs if self._on_blocks else with_length(self._taken_apart(pairs), source.length)

    def _taken_apart(self, blocks: tf.data.Dataset) -> tf.data.Dataset:
        return (blocks.map(_position_of_each) if self._seeds else blocks).unbatch()

    def _in_blocks(self, elements: tf.data.Dataset) -> tf.data.Dataset:
        return elements if self._on_blocks else elements.batch(RECORDS_PER_BLOCK)

    def _traced_over(self, inputs: tf.data.Dataset) -> tf.data.Dataset:
        """Not the user's function: the variables that it closes over may have changed by now."""
        return self._without_positions(self._method(inputs, traced_function(self._result)))

    def _route(
        self, kind: type[Mapped], source: Route | None, keys: PassKeys | None, build: Step
    ) -> Route | None:
        if source is None or not keeps_order(self._result):
            return None
        arguments = (build, keys, self._source.info.first_number)
        return kind.of(source, *arguments, is_pure=is_pure(self._result))

    def _again(self, blocks: tf.data.Dataset) -> tf.data.Dataset:
        return self._traced_over(blocks if self._on_blocks else self._taken_apart(blocks))

    def _counted(self, blocks: tf.data.Dataset) -> tf.data.Dataset:
        """The number of records in each block, and what the function makes of them."""

        @graph_function
        def of_block(*inputs: tf.Tensor) -> tf.data.Dataset:
            count = tf.size(inputs[0], tf.int64)
            kept = self._again(tf.data.Dataset.from_tensors(inputs if self._seeds else inputs[0]))
            if not self._on_blocks:
                none = tf.data.Dataset.from_tensors(tf.zeros([0], tf.string))
                kept = kept.batch(count + 1).concatenate(none).take(1)
            return kept.map(graph_function(lambda block: (count, block)))

        return blocks.flat_map(of_block)

    def _without_positions(self, elements: tf.data.Dataset) -> tf.data.Dataset:
        if self._seeds and self._counters and not self._on_blocks:
            return elements.map(graph_function(lambda record, _: record))
        return elements


def _in_equal_blocks(blocks: tf.data.Dataset) -> tf.data.Dataset:
    return blocks.rebatch(RECORDS_PER_BLOCK)


def map_blocks(source: BlockPipeline, function: Function) -> BlockPipeline:
    return UserStep(source, tf.data.Dataset.map, function, on_blocks=True).pipeline()


@graph_function
def _position_of_each(block: tf.Tensor, position: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    steps = tf.range(tf.size(block, tf.int64))[:, None] * tf.constant([0, 1], tf.int64)
    return block, position + steps
