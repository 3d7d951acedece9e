"""`Trail`."""

from __future__ import annotations

import array
import bisect
import secrets
import weakref
from typing import Any

import tensorflow as tf

from tfdata_kit.native.ops.python_callback import PythonCallback, Reply, Request
from tfdata_kit.native.records import Records
from tfdata_kit.pipeline.runtime.private_tf import graph_function, scan

_live: weakref.WeakValueDictionary[int, _Marks] = weakref.WeakValueDictionary()


class _Marks:
    """How many records had gone into a step, and come out of it, after each block."""

    def __init__(self) -> None:
        self.inputs, self.outputs = array.array("q", [0]), array.array("q", [0])
        self.id = secrets.randbits(62)
        _live[self.id] = self


class Trail:
    """What the steps that drop or add records have noted, in one reading."""

    def __init__(self) -> None:
        self._marks: dict[object, _Marks] = {}

    def noting(self, step: object, pairs: tf.data.Dataset) -> tf.data.Dataset:
        """Takes each block with the number of records that it was made of, and gives the blocks."""
        identifier = self._marks.setdefault(step, _Marks()).id

        @graph_function
        def note(sums: tf.Tensor, pair: tuple[tf.Tensor, tf.Tensor]) -> Any:
            count, block = pair
            sums += tf.stack([count, tf.size(block, tf.int64)])
            numbers = tf.concat([tf.constant([identifier], tf.int64), sums], 0)
            nothing = _NOTE({}, tf.zeros([0], tf.string), numbers)[0]
            return sums + tf.size(nothing, tf.int64), block  # A call that nothing needs is removed.

        return scan(pairs, tf.zeros([2], tf.int64), note)

    def before(self, step: object, outputs: int) -> tuple[int, int]:
        """The records in and out at the last border between blocks that `outputs` has reached."""
        if not outputs or (marks := self._marks.get(step)) is None:
            return 0, 0
        last = bisect.bisect_right(marks.outputs, outputs) - 1
        return marks.inputs[last], marks.outputs[last]


def _note(request: Request) -> Reply:
    identifier, inputs, outputs = request.numbers.tolist()
    if marks := _live.get(identifier):
        marks.inputs.append(inputs)  # First, since another thread may be searching the outputs.
        marks.outputs.append(outputs)
    return Reply(Records.join([]))


_NOTE = PythonCallback("note_trail", _note)
