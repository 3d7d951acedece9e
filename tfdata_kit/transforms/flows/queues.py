"""Shares input that can be read only once among its flows."""

from __future__ import annotations

import base64
import contextlib
import functools
import json
import threading
import time
import weakref
from collections import deque
from collections.abc import Callable, Iterator
from typing import Any

import tensorflow as tf

from tfdata_kit.errors import DataError, UsageError
from tfdata_kit.native.ops.python_callback import PythonCallback, Reply, Request
from tfdata_kit.native.records import Records
from tfdata_kit.pipeline.blocks import BlockPipeline
from tfdata_kit.pipeline.external_state import (
    ExternalState,
    Pieces,
    below,
    nested,
)
from tfdata_kit.pipeline.resuming.input_checkpoint import InputCheckpoint
from tfdata_kit.pipeline.runtime.graph_mode import numpy_passes
from tfdata_kit.pipeline.runtime.private_iterators import plain_iterator
from tfdata_kit.pipeline.runtime.private_tf import graph_function
from tfdata_kit.pipeline.tracked import external_state_of
from tfdata_kit.transforms.transform import Transform

STALL_SECONDS = 10.0
_WAIT_SECONDS = 0.02
_END = [-1]


class FlowQueues(ExternalState):
    """A thread reads the input and fills one bounded queue for each flow."""

    undistributable = "its flows are split from input that can be read only once"
    _by_input: weakref.WeakValueDictionary[tuple[int, tuple[str, ...]], FlowQueues] = (
        weakref.WeakValueDictionary()
    )

    @classmethod
    def of(
        cls, dataset: tf.data.Dataset, source: BlockPipeline, names: list[str], *rest: Any
    ) -> FlowQueues:
        """Sibling flows get the same queues."""
        key = (id(dataset), tuple(names))
        return cls._by_input.get(key) or cls._by_input.setdefault(
            key, cls(dataset, source, names, *rest)
        )

    def __init__(
        self,
        dataset: tf.data.Dataset,
        source: BlockPipeline,
        names: list[str],
        keys: list[int],
        size: int,
        make_step: Callable[[int], Transform],
    ) -> None:
        super().__init__("flow_queues", {"data_flow": names}.copy)
        self._dataset, self._names, self._size = dataset, names, size
        counters = self.counters = [make_step(i) for i in range(len(names))]
        for step in counters[1:]:
            step.notice = None  # One warning is enough.

        @graph_function
        def route(block: tf.Tensor) -> tuple[tf.Tensor, ...]:
            return tuple(
                s.run(source.info, {"keys": keys, "wanted": [k]}, block)
                for s, k in zip(counters, keys, strict=True)
            )

        self._routed = source.blocks.map(route)
        self._pipeline = functools.cache(lambda routed=self._routed: InputCheckpoint(routed))
        self._new_pass = numpy_passes(self._routed)
        self._iterator: Any = None
        self._queues: list[deque[bytes | None]] = [deque() for _ in names]
        self._unqueued: list[deque[bytes | None]] = [deque() for _ in names]
        self._changes = 0
        self._under_way: set[int] = set()
        self._changed = threading.Condition()
        self._reading = threading.Lock()
        self._may_read = threading.Event()
        self._thread: threading.Thread | None = None
        # The queue that holds things up, and since when.
        self._full: tuple[int, float] | None = None
        self._finished = False
        self._error: Exception | None = None
        inner = external_state_of(self._routed)
        self.shares_itself = any(part.shares_itself for part in inner)
        self.is_whole = any(part.is_whole for part in inner)

    def blocks(self, index: int) -> tf.data.Dataset:
        @graph_function
        def take(step: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            numbers = tf.stack([tf.constant(self.id, tf.int64), index, step])
            return _TAKE.with_state({}, tf.zeros([0], tf.string), numbers)

        steps = tf.data.Dataset.range(2**62).map(take)
        steps = steps.take_while(graph_function(lambda _, end: tf.equal(tf.size(end), 0)))
        blocks = steps.map(graph_function(lambda records, _: records))
        return self.marked(blocks)

    def _input(self) -> Any:
        self._iterator = self._iterator or self._new_pass()
        return self._iterator

    def _fill(self) -> None:
        """Moves some records on, or waits a moment. None in a queue ends a pass."""
        if self._finished:
            time.sleep(_WAIT_SECONDS)
        if self._finished or not self._may_read.wait(_WAIT_SECONDS):
            return
        with self._reading:
            if not any(self._unqueued):
                try:
                    self._unqueued = list(map(deque, next(self._input())))
                except StopIteration:
                    with self._changed:
                        self._finished = True
                        for queue in self._queues:
                            queue.append(None)
                except tf.errors.CancelledError:
                    pass  # Ctrl-C, which is for whoever reads the flows.
                except Exception as error:
                    self._error, self._finished = error, True
        with self._changed:
            for queue, part in zip(self._queues, self._unqueued, strict=True):
                while part and len(queue) < self._size:
                    queue.append(part.popleft())
                    self._full = None
            self._changed.notify_all()
            if any(self._unqueued):
                full = next(i for i, part in enumerate(self._unqueued) if part)
                self._full = self._full or (full, time.monotonic())
                self._changed.wait(_WAIT_SECONDS)

    @contextlib.contextmanager
    def _paused(self) -> Iterator[None]:
        """Until a flow is read again."""
        self._may_read.clear()
        with self._reading, self._changed:
            yield

    def version(self) -> object:
        return self._changes

    def save(self) -> Pieces:
        with self._paused():
            state = nested("input", self._pipeline().save(plain_iterator(self._input())))
            for index, parts in enumerate(zip(self._queues, self._unqueued, strict=True)):
                texts = [
                    None if r is None else base64.b64encode(r).decode()
                    for part in parts
                    for r in part
                ]
                state[f"flow{index}.json"] = json.dumps(texts).encode()
            return state | {"finished": bytes([self._finished and not self._error])}

    def restore(self, state: Pieces) -> None:
        with self._paused():
            self._pipeline().restore(plain_iterator(self._input()), below("input", state))
            self._unqueued, self._under_way = [deque() for _ in self._names], set()
            self._queues = [
                deque(
                    None if text is None else base64.b64decode(text)
                    for text in json.loads(state[f"flow{index}.json"])
                )
                for index in range(len(self._names))
            ]
            self._finished, self._error, self._full = bool(state["finished"][0]), None, None

    def on_tracked(self) -> None:
        self._pipeline().on_tracked()

    def on_saved(self, state: Pieces) -> None:
        self._pipeline().on_saved(below("input", state))

    def take(self, index: int, is_first: bool) -> list[bytes] | None:
        """The flow's waiting records, perhaps none; None at its end."""
        self._may_read.set()
        with self._changed:
            queue = self._queues[index]
            if is_first and index in self._under_way:
                raise UsageError(
                    f"Flow {self._names[index]!r} was read in part by an earlier iterator, and its "
                    "input can be read only once. Keep reading that iterator."
                )
            if is_first and self._finished and not queue:
                self._iterator, self._finished, self._error = None, False, None
            if self._thread is None:
                self._thread = threading.Thread(
                    target=_keep_filling,
                    args=[weakref.ref(self)],
                    name="tfdata_kit flows",
                    daemon=True,
                )
                self._thread.start()
            if not queue:
                if self._error:
                    raise DataError(getattr(self._error, "message", str(self._error)))
                self._changed.wait(_WAIT_SECONDS)
            else:
                records = []
                while queue and (record := queue[0]) is not None:
                    records.append(record)
                    queue.popleft()
                self._changes += 1
                self._changed.notify_all()
                self._under_way.add(index)
                if not records:
                    queue.popleft()
                    self._under_way.remove(index)
                return records or None
            if not queue and self._full and time.monotonic() - self._full[1] > STALL_SECONDS:
                raise UsageError(
                    f"Flow {self._names[index]!r} is held up because nobody reads flow "
                    f"{self._names[self._full[0]]!r}, whose queue is full. This input can be read "
                    "only once, so read its flows side by side, as merge_flow does, raise "
                    "max_queue_size, or leave that source out of data_flow to drop its records."
                )
            return []


def _keep_filling(reference: weakref.ref[FlowQueues]) -> None:
    """By a weak reference, so that the thread ends when its flows are dropped."""
    while queues := reference():
        queues._fill()
        del queues


def _take(request: Request) -> Reply:
    identifier, index, step = request.numbers.tolist()
    records = ExternalState.find(identifier).take(index, step == 0)
    return Reply(Records.of(records or []), _END if records is None else ())


_TAKE = PythonCallback("take_flow", _take)
