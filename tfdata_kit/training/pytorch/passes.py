"""The passes over a dataset that PyTorch reads, and their saved state."""

import collections
import contextlib
import threading
from typing import Any

import tensorflow as tf

from tfdata_kit.errors import DataError, UsageError
from tfdata_kit.pipeline.resuming.cursor import Cursor, iterator_to_save
from tfdata_kit.pipeline.resuming.input_checkpoint import InputCheckpoint, is_of_another_worker
from tfdata_kit.pipeline.resuming.route import not_for_others
from tfdata_kit.training.pytorch.elements import as_arrays, as_tensors
from tfdata_kit.training.pytorch.loader_progress import LoaderProgress

FORMAT_VERSION = 1
State = dict[str, Any]


class Pass:
    """An iterator of NumPy elements, which remembers those that workers hold.

    Args:
        first: Elements to give before the iterator's.

    Attributes:
        progress: If workers read it.
        is_followed: Whether it is known which elements the trainer has used.
    """

    def __init__(self, iterator: Any, first: list[Any]) -> None:
        self.iterator, self.lock = iterator, threading.Lock()
        self._first, self._first_count = collections.deque(first), len(first)
        self._on_the_way: collections.deque[tuple[int, Any]] = collections.deque()
        self._given, self._is_exhausted = 0, False
        self.progress: LoaderProgress | None = None
        self.is_followed = True

    def __iter__(self) -> "Pass":
        return self

    def __next__(self) -> Any:
        with self.lock:
            try:
                element = self._first.popleft() if self._first else as_arrays(next(self.iterator))
            except StopIteration:
                self._is_exhausted = True
                raise
            if self.progress:
                while self._on_the_way and self.progress.has_used(self._on_the_way[0][0]):
                    self._on_the_way.popleft()
                self._on_the_way.append((self._given, element))
            self._given += 1
            return element

    @property
    def has_ended(self) -> bool:
        return self._is_exhausted and (not self.progress or self.progress.has_ended)

    def unused(self) -> tuple[int, list[Any]]:
        """What the trainer has yet to get of all that was read: as a number of steps back, if a
        position can say that, or else as the elements themselves."""
        progress = self.progress
        waiting = {i: e for i, e in self._on_the_way if progress and not progress.has_used(i)}
        first = min(waiting, default=self._given)
        is_tail = first >= self._first_count and len(waiting) == self._given - first
        if is_tail and (cursor := Cursor.of(self.iterator)) and cursor.tells_every_place:
            return len(waiting), []
        return 0, [*waiting.values(), *self._first]


class Passes:
    def __init__(self, dataset: tf.data.Dataset) -> None:
        self._dataset = dataset
        self._latest: Pass | None = None
        self._is_unread = False
        self._checkpoint: InputCheckpoint | None = None

    def length(self) -> int:
        """It changes if a state takes the data back to an earlier version."""
        return int(self._dataset.cardinality())

    def _upcoming(self) -> Pass:
        if self._latest is None or not self._is_unread:
            self._latest, self._is_unread = Pass(iterator_to_save(self._dataset), []), True
        return self._latest

    def begin(self) -> Pass:
        begun, self._is_unread = self._upcoming(), False
        return begun

    def _pipeline(self) -> InputCheckpoint:
        self._checkpoint = self._checkpoint or InputCheckpoint(self._dataset)
        return self._checkpoint

    def state_of_next(self) -> State | None:
        """None if the dataset has none."""
        self._upcoming()
        with contextlib.suppress(UsageError):
            return self.state()
        return None

    def state(self) -> State:
        own = self._upcoming() if self._latest is None or self._latest.has_ended else self._latest
        if not own.is_followed:
            raise UsageError(
                "Nothing tells how far the trainer is behind the workers. Give the DataLoader the "
                "result of to_torch itself, and leave in_order on; or use num_workers=0."
            )
        with own.lock:
            ahead, elements = own.unused()
            pieces = self._pipeline().save(own.iterator, ahead)
        return {"format_version": FORMAT_VERSION, "input": pieces, "first": as_tensors(elements)}

    def load(self, state: State) -> None:
        if not isinstance(state, dict) or not {"format_version", "input"} <= state.keys():
            raise UsageError("load_state_dict takes what this dataset's state_dict has given.")
        if (version := state["format_version"]) > FORMAT_VERSION:
            raise DataError(f"This state has the newer format {version}. Upgrade tfdata_kit.")
        iterator = self._upcoming().iterator
        try:
            if state["first"] and is_of_another_worker(iterator, state["input"]):
                raise not_for_others(
                    "it holds elements that its loader had not yet put in a batch; with "
                    "batch_size=None it would not"
                )
            self._checkpoint = (
                InputCheckpoint.fitted(iterator, [], state["input"]) or self._checkpoint
            )
            self._pipeline().restore(iterator, state["input"])
        except DataError as reason:
            raise DataError(f"The state does not fit: {reason}") from None
        self._latest = Pass(iterator, as_arrays(state["first"]))
