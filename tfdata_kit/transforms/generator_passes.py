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
from tfdata_kit.native.host import HostFunction, Reply, Request, new_token, release_dropped
from tfdata_kit.native.records import Records
from tfdata_kit.records.dataset import RecordDataset
from tfdata_kit.records.graph_mode import numpy_passes
from tfdata_kit.records.parts import Part
from tfdata_kit.sources.stepping import stepped_blocks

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
    """One flow's place in a pass."""

    def __init__(self, shared: _Pass, to_skip: int = 0) -> None:
        self.shared, self.taken, self._to_skip = shared, to_skip, to_skip
        self._waiting: deque[Records] = deque()
        self._bytes, self.is_left_behind = 0, False
        shared.readers.add(self)

    def offer(self, block: Any) -> None:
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
            return None if self.shared.is_finished and not self.is_left_behind else Records.join([])


class GeneratorPasses(Part):
    unsavable = undistributable = "it reads a Python generator"

    @classmethod
    def of(cls, dataset: Any, source: RecordDataset, names: Sequence[str]) -> GeneratorPasses:
        """Sibling flows get the same passes, even if the first is gone before the next is made."""
        by_names = vars(dataset).setdefault("_tfdata_kit_passes", {})
        return by_names.get(tuple(names)) or by_names.setdefault(tuple(names), cls(source, names))

    def __init__(self, source: RecordDataset, names: Sequence[str]) -> None:
        super().__init__("generator_passes")
        self._info, self._names, self._new_pass = source.info, names, numpy_passes(source.blocks)
        self._unclaimed: dict[int, _Reader] = {}
        self._readers: dict[int, _Reader] = {}
        self._lock = threading.Lock()

    def records(self, index: int) -> RecordDataset:
        """All of the input, for one flow."""

        def call(state: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            numbers = tf.stack([tf.constant(self.id, tf.int64), index, state[0]])
            return _READ.with_state({}, tf.zeros([0], tf.string), numbers)

        return RecordDataset(self.marked(stepped_blocks(call)), self._info)

    def _join(self, index: int) -> _Reader:
        """A pass that another flow has begun, or else a new one."""
        with self._lock:
            if index not in self._unclaimed:
                shared = _Pass(self._new_pass())
                for flow in range(len(self._names)):
                    earlier = self._unclaimed.get(flow)
                    if not (earlier and earlier.shared.is_finished):
                        self._unclaimed[flow] = _Reader(shared)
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
        self._readers.pop(token, None)
        readers = self._readers
        own = new_token(lambda: readers.pop(own, None))
        readers[own] = reader
        return Reply(block or Records.join([]), [own, block is None])


def _read(request: Request) -> Reply:
    release_dropped()
    identifier, index, token = request.numbers.tolist()
    return Part.find(identifier).read(index, token)


_READ = HostFunction("read_generator_pass", _read)
