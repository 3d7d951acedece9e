"""`Transform`, which runs a native op over the blocks of a dataset."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import tensorflow as tf

from tfdata_kit.errors import warn_data
from tfdata_kit.io.json_values import as_json
from tfdata_kit.native import ops
from tfdata_kit.native.config import Config, pack
from tfdata_kit.native.ops.python_callback import PythonCallback, Reply, Request
from tfdata_kit.native.records import Records
from tfdata_kit.pipeline.blocks import BlockPipeline, BlockRequest, Blocks, shuffle_windows
from tfdata_kit.pipeline.counters import Counters
from tfdata_kit.pipeline.external_state import ExternalState, with_state
from tfdata_kit.pipeline.info import RecordInfo
from tfdata_kit.pipeline.randomness import PassKeys, numbered
from tfdata_kit.pipeline.resuming.steps import Varied
from tfdata_kit.pipeline.runtime.private_tf import graph_function
from tfdata_kit.pipeline.runtime.stepping import nothing_but_reading
from tfdata_kit.pipeline.runtime.warning_op import with_warnings
from tfdata_kit.transforms.samples import sample_layout


class Transform(Counters):
    """A step that a native op runs on each block.

    Attributes:
        notice: The warning for the first time that the op counts something as noticed.
        at_end: Gives any warning for the end of a pass.
    """

    def __init__(self, name: str, op: str | None, extras: dict[str, str] | None = None) -> None:
        super().__init__(name, extras)
        self._op: Any = op and getattr(ops.wrappers, op)
        self.notice: str | None = None
        self.at_end: Callable[[dict[str, int]], str | None] | None = None

    def run(
        self, info: RecordInfo, settings: Config, block: tf.Tensor, position: Any = (0, 0)
    ) -> tf.Tensor:
        config = pack(id=self.id, layout=sample_layout(info, info.checked), **settings)
        records, noticed = self._op(block, position, config=config)
        records.set_shape([None])
        notices = {f"{self.name}: {self.notice}": tf.reshape(noticed, [])} if self.notice else {}
        return with_warnings(records, notices)

    def then_warn(self, elements: tf.data.Dataset) -> tf.data.Dataset:
        """Issues `at_end`'s warning after the last element."""

        @graph_function
        def warned(varying: tf.Tensor) -> tf.Tensor:
            # With only constant inputs, the call would be folded and so made at once.
            numbers = tf.stack([varying, tf.constant(self.id, tf.int64), 1])
            return tf.size(_WARN({"name": self.name}, tf.zeros([0], tf.string), numbers)[0]) > 0

        return elements.concatenate(nothing_but_reading(tf.data.Dataset.range(1), elements, warned))

    def apply(
        self,
        source: BlockPipeline,
        settings: Config,
        info: RecordInfo,
        arguments: dict[str, Any],
        *,
        seed: int | None = None,
        is_random: bool = False,
        pool: ExternalState | None = None,
    ) -> BlockPipeline:
        """The transformed records, of which `info` is known. They claim no length.

        Args:
            settings: For the op.
            arguments: What a checkpoint compares, by the names that users know.
            pool: State that the op changes, so that blocks must take turns.
        """
        self.facts = as_json(arguments | {"fields": vars(source.info.fields)}).copy
        if is_random:
            self.uncacheable = f"{self.name} draws anew in each epoch, and a cache would repeat one"
        run = graph_function(lambda *inputs: self.run(source.info, settings, *inputs))
        counted = graph_function(lambda *inputs: (tf.size(inputs[0], tf.int64), run(*inputs)))

        def each_block(blocks: tf.data.Dataset, function: Any) -> tf.data.Dataset:
            if pool:
                blocks = info.schedule.prefetch(with_state(blocks.map(function), self, pool), 1)
            else:
                blocks = with_state(info.schedule.map(blocks, function), self)
            return self.then_warn(blocks) if self.at_end else blocks

        def steps(request: BlockRequest) -> Blocks:
            read, first = source.read(request.shuffle), info.first_number
            keys = PassKeys(seed) if is_random else None
            inputs = read.strings if keys is None else numbered(read.strings, keys, first)
            again = functools.partial(each_block, function=counted)
            route = Varied.of(read.route, again, keys, first, has_pool=pool is not None)
            # The source mixes the whole dataset. The second shuffle parts the neighbours that a
            # transform makes of one record.
            return shuffle_windows(Blocks(each_block(inputs, run), route=route), request.shuffle)

        return BlockPipeline(steps, dataclasses.replace(info, checked=True).with_counters(self))


def _warn(request: Request) -> Reply:
    """The graphs of release 0.1.0 also call this for their notices."""
    _, identifier, at_end = request.numbers.tolist()
    transform = ExternalState.find(identifier)  # None on a worker of the tf.data service.
    text = (
        (transform and transform.at_end(transform.counts()))
        if at_end
        else request.settings["notice"]
    )
    if text:
        warn_data(f"{request.settings['name']}: {text}")
    return Reply(Records.join([]))


_WARN = PythonCallback("warn", _warn)
