"""Shares each pass over a generator among its flows, since nothing tells whether it can restart.

Unlike a stream's flows, these can be read in any order, again, or not at all: what one has not
yet read waits for it.
"""

from __future__ import annotations

import threading
import weakref
from collections import deque
from collections.abc import Iterator, Sequence
from typing import Any

import tensorflow as tf

from tfdata_kit.errors import warn_data
from tfdata_kit.native.ops.python_callback import (
    PythonCallback,
    Reply,
    Request,
    new_token,
    release_dropped,
)
from tfdata_kit.native.records import Records
from tfdata_kit.pipeline.blocks import BlockPipeline
from tfdata_kit.pipeline.external_state import ExternalState
from tfdata_kit.pipeline.runtime.graph_mode import numpy_passes, stands_alone
from tfdata_kit.pipeline.runtime.private_tf import generator_steps
from tfdata_kit.pipeline.runtime.stepping import stepped_blocks

MOST_WAITING_BYTES = 256 << 20
# The input needs TensorFlow's threads, so one that waits for it must come back now and then.
_WAIT_SECONDS = 0.02


class _Pass:
    def __init__(self, blocks: Iterator[Any]) -> None:
        self._blocks, self.changed = blocks, threading.Condition()
        self.readers: weakref.WeakSet[_Reader] = weakref.WeakSet()
        self.is_finished = self._is_pulling = False
        self.error: Exception | None = None

    def ask(self) -> None:
        """For one more block. The caller holds `changed`."""
        if not self._is_pulling:
            self._is_pulling = True
            threading.Thread(target=self._pull, name="tfdata_kit flows", daemon=True).start()
        self.changed.wait(_WAIT_SECONDS)

    def _pull(self) -> None:
        try:
            block = Records.of(next(self._blocks))
        except Exception as error:
            block, self.error = None, None if isinstance(error, StopIteration) else error
        with self.changed:
            self.is_finished, self._is_pulling = block is None, False
            for reader in list(self.readers) if block else ():
                reader.offer(block)
            self.changed.notify_all()


class _Reader:
    """One flow's place in a pass.

    Attributes:
        earlier: An unread place in the pass before, which serves if this pass turns out empty.
        has_lost: Whether this pass went on where that one had stopped, instead of starting afresh.
    """

    def __init__(self, shared: _Pass, to_skip: int = 0, earlier: _Reader | None = None) -> None:
        self.earlier, self.has_lost = earlier, False
        self.shared, self.taken, self._to_skip = shared, to_skip, to_skip
        self._waiting: deque[Records] = deque()
        self._bytes, self.is_left_behind = 0, False
        shared.readers.add(self)

    def offer(self, block: Any) -> None:
        earlier, self.earlier = self.earlier, None
        if earlier and earlier._waiting and not earlier.shared.is_finished:
            self.has_lost = earlier._waiting[0][0] != block[0]
        if self._to_skip:
            self._to_skip -= 1
        elif self._bytes <= MOST_WAITING_BYTES:
            self._waiting.append(block)
            self._bytes += int(block.sizes.sum())
        else:
            self._waiting, self.is_left_behind = deque(), True
            self.shared.readers.remove(self)

    def take(self) -> Records | None:
        """The next block, which may be empty; None at the end."""
        with self.shared.changed:
            if not (self._waiting or self.shared.is_finished):
                self.shared.ask()
            if self._waiting:
                self.taken += 1
                self._bytes -= int(self._waiting[0].sizes.sum())
                return self._waiting.popleft()
            if self.shared.error:
                raise self.shared.error
            if self.shared.is_finished and self.earlier and self.earlier.shared.is_finished:
                self.is_left_behind = self.earlier.is_left_behind
                return self.earlier.take()
            return None if self.shared.is_finished and not self.is_left_behind else Records.join([])


class GeneratorPasses(ExternalState):
    unsavable = undistributable = uncacheable = "it reads a Python generator"

    def __init__(self, source: BlockPipeline, names: Sequence[str]) -> None:
        super().__init__("generator_passes")
        self._info, self._names, self._new_pass = source.info, names, numpy_passes(source.blocks)
        self._unclaimed: dict[int, _Reader] = {}
        self._readers: dict[int, _Reader] = {}
        self._lock = threading.Lock()

    def records(self, index: int) -> BlockPipeline:
        """All of the input, for one flow."""

        def call(state: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            numbers = tf.stack([tf.constant(self.id, tf.int64), index, state[0]])
            return _READ.with_state({}, tf.zeros([0], tf.string), numbers)

        return BlockPipeline.of_blocks(self.marked(stepped_blocks(call)), self._info)

    def _join(self, index: int) -> _Reader:
        """A pass that another flow has begun, or else a new one."""
        with self._lock:
            if index not in self._unclaimed:
                shared = _Pass(self._new_pass())
                for flow in range(len(self._names)):
                    unread = self._unclaimed.get(flow)
                    self._unclaimed[flow] = _Reader(
                        shared, 0, unread and (unread.earlier or unread)
                    )
            return self._unclaimed.pop(index)

    def read(self, index: int, token: int) -> Reply:
        reader = self._readers[token] if token else self._join(index)
        if reader.is_left_behind:
            warn_data(
                f"Flow {self._names[index]!r} fell more than 256 MiB behind the others, so it "
                "reads its generator again. Unless that starts afresh at each call, records are "
                "lost: read the flows side by side, as merge_flow does."
            )
            reader = _Reader(_Pass(self._new_pass()), reader.taken)
        block = reader.take()
        if reader.has_lost:
            reader.has_lost = False
            warn_data(
                f"Another flow left an epoch unfinished, and the generator did not start afresh, "
                f"so flow {self._names[index]!r} lacks that epoch's records. Keep one iterator."
            )
        self._readers.pop(token, None)
        readers = self._readers
        own = new_token(lambda: readers.pop(own, None))
        readers[own] = reader
        return Reply(block or Records.join([]), [own, block is None])


def flow_input(
    dataset: tf.data.Dataset, source: BlockPipeline, names: Sequence[str], index: int
) -> BlockPipeline:
    """`source`, which has the records of `dataset`; through shared passes if it has a generator."""
    if not stands_alone(tf.data.experimental.to_variant(source.records)):
        return source
    if not (steps := generator_steps(source.records)):
        return source
    # On the datasets, since one flow may be gone before the next is made.
    known = vars(dataset).setdefault("_tfdata_kit_passes", {})
    if (key := tuple(names)) not in known:
        known[key] = GeneratorPasses(source, names)
    flows = vars(steps[-1]).setdefault("_tfdata_kit_flows", {}).setdefault(key, {})
    if any(other != index and passes != known[key].id for other, passes in flows.items()):
        warn_data(
            "These flows are split from different datasets over one generator, so each calls it by "
            "itself, and loses records unless it starts afresh. Split them all from one dataset."
        )
    flows[index] = known[key].id
    return known[key].records(index)


def _read(request: Request) -> Reply:
    release_dropped()
    identifier, index, token = request.numbers.tolist()
    return ExternalState.find(identifier).read(index, token)


_READ = PythonCallback("read_generator_pass", _read)
