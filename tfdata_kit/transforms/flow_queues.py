"""Shares input that can be read only once among its flows."""

from __future__ import annotations

import secrets
import threading
import time
import weakref
from collections import deque
from collections.abc import Callable
from typing import Any

import tensorflow as tf

from tfdata_kit.errors import DataError, UsageError
from tfdata_kit.native.host import HostFunction, Reply, Request
from tfdata_kit.native.records import Records
from tfdata_kit.records.dataset import RecordDataset
from tfdata_kit.records.private_tf import graph_function
from tfdata_kit.transforms.stage import Transform

STALL_SECONDS = 10.0
_WAIT_SECONDS = 0.02
_END = [-1]


class FlowQueues:
    """A thread reads the input and fills one bounded queue for each flow."""

    _by_id: weakref.WeakValueDictionary[int, FlowQueues] = weakref.WeakValueDictionary()
    _by_input: weakref.WeakValueDictionary[tuple[int, tuple[str, ...]], FlowQueues] = (
        weakref.WeakValueDictionary()
    )

    @classmethod
    def of(
        cls, dataset: tf.data.Dataset, source: RecordDataset, names: list[str], *rest: Any
    ) -> FlowQueues:
        """Sibling flows get the same queues."""
        key = (id(dataset), tuple(names))
        return cls._by_input.get(key) or cls._by_input.setdefault(
            key, cls(dataset, source, names, *rest)
        )

    def __init__(
        self,
        dataset: tf.data.Dataset,
        source: RecordDataset,
        names: list[str],
        keys: list[int],
        size: int,
        make_stage: Callable[[int], Transform],
    ) -> None:
        self._dataset, self._names, self._size = dataset, names, size
        stages = self.stages = [make_stage(i) for i in range(len(names))]
        for stage in stages[1:]:
            stage.notice = None  # One warning is enough.

        @graph_function
        def route(block: tf.Tensor) -> tuple[tf.Tensor, ...]:
            return tuple(
                s.run(source.info, (keys, [k]), block) for s, k in zip(stages, keys, strict=True)
            )

        self._routed = source.blocks.map(route)
        self._queues: list[deque[bytes]] = [deque() for _ in names]
        self._changed = threading.Condition()
        self._thread: threading.Thread | None = None
        self._full: tuple[int, float] | None = (
            None  # The queue that holds things up, and since when.
        )
        self._finished = False
        self._error: Exception | None = None
        self._id = secrets.randbits(62)
        self._by_id[self._id] = self

    def blocks(self, index: int) -> tf.data.Dataset:
        @graph_function
        def take(step: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            numbers = tf.stack([tf.constant(self._id, tf.int64), index, step])
            return _TAKE({}, tf.zeros([0], tf.string), numbers)

        steps = tf.data.Dataset.range(2**62).map(take)
        steps = steps.take_while(graph_function(lambda _, end: tf.size(end) == 0))
        return steps.map(graph_function(lambda records, _: records))

    def _fill(self) -> None:
        try:
            for parts in self._routed.as_numpy_iterator():
                self._put([deque(part) for part in parts])
        except Exception as error:
            self._error = error
        with self._changed:
            self._finished = True
            self._changed.notify_all()

    def _put(self, parts: list[deque[bytes]]) -> None:
        with self._changed:
            while any(parts):
                for queue, part in zip(self._queues, parts, strict=True):
                    while part and len(queue) < self._size:
                        queue.append(part.popleft())
                self._changed.notify_all()
                if any(parts):
                    self._full = next(i for i, part in enumerate(parts) if part), time.monotonic()
                    self._changed.wait()
            self._full = None

    def take(self, index: int) -> list[bytes] | None:
        """The flow's waiting records, perhaps none; None at its end."""
        queue = self._queues[index]
        with self._changed:
            if self._thread is None:
                self._thread = threading.Thread(
                    target=self._fill, name="tfdata_kit flows", daemon=True
                )
                self._thread.start()
            self._changed.wait_for(lambda: queue or self._finished, _WAIT_SECONDS)
            if records := list(queue):
                queue.clear()
                self._changed.notify_all()
                return records
            if self._finished and self._error:
                raise DataError(getattr(self._error, "message", str(self._error)))
            if self._full and time.monotonic() - self._full[1] > STALL_SECONDS:
                raise UsageError(
                    f"Flow {self._names[index]!r} is held up because nobody reads flow "
                    f"{self._names[self._full[0]]!r}, whose queue is full. This input can be read "
                    "only once, so read its flows side by side, as merge_flow does, raise "
                    "max_queue_size, or leave that source out of data_flow to drop its records."
                )
            return None if self._finished else []


def _take(request: Request) -> Reply:
    identifier, index, _ = request.numbers.tolist()
    records = FlowQueues._by_id[identifier].take(index)
    return Reply(Records.of(records or []), _END if records is None else ())


_TAKE = HostFunction("take_flow", _take)
