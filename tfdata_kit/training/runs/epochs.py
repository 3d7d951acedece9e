"""`Epochs`: the input of `fit`, which is an iterator that we own, an epoch at a time."""

from typing import Any

import tensorflow as tf

from tfdata_kit.errors import check_int
from tfdata_kit.pipeline.resuming.cursor import Cursor, iterator_to_save, next_pass
from tfdata_kit.pipeline.runtime.private_iterators import tally_of
from tfdata_kit.training.team import Team


class Epochs:
    """An iterator over the batches that the current epoch has left, which never reads ahead.

    Attributes:
        length: The steps of an epoch, if that is known. The data may still end sooner.
        step: The batches that this epoch has taken.
        variables: For a checkpoint: `step`, and the steps of this pass in earlier epochs.
    """

    def __init__(self, dataset: tf.data.Dataset, steps_per_epoch: int | None, team: Team) -> None:
        if steps_per_epoch is not None:
            check_int("steps_per_epoch", steps_per_epoch, 1)
        self.dataset, self.team, self._steps_per_epoch = dataset, team, steps_per_epoch
        self._usual_length = self._pass_length = self._longest(int(dataset.cardinality()))
        self.iterator = iterator_to_save(dataset)
        self.step = self._earlier = 0
        with tf.device("CPU"):
            self.variables = [tf.Variable(0, dtype=tf.int64) for _ in range(2)]

    def _longest(self, own_length: int) -> int | None:
        lengths = self.team.gather([own_length])
        return int(lengths.max()) if lengths.min() >= 0 else None

    @property
    def length(self) -> int | None:
        return self._steps_per_epoch or self._pass_length

    @property
    def may_end_unseen(self) -> bool:
        """Whether an epoch may take exactly a pass's last batch, without knowing that it is."""
        return bool(self._steps_per_epoch) and self._usual_length is None

    def __iter__(self) -> "Epochs":
        return self

    def __next__(self) -> Any:
        if (length := self.length) and self.step >= length:
            raise StopIteration
        batch = self._fetch()
        if batch is None and self.may_end_unseen and not self.step:
            self.next_pass()
            batch = self._fetch()
        if batch is None:
            raise StopIteration
        self.step += 1
        return batch

    def _fetch(self) -> Any:
        """None at the end of the pass."""
        return None if tally_of(self.iterator).has_ended else next(self.iterator, None)

    def next_pass(self) -> None:
        next_pass(self.iterator)
        self._earlier, self._pass_length = 0, self._usual_length

    def advance(self) -> None:
        """Goes on to the next epoch."""
        self._earlier += self.step
        if self.step != self._steps_per_epoch or self._earlier == self._pass_length:
            self.next_pass()
        self.step = 0

    def note_steps(self, trained: int) -> int:
        """Sets `variables`, and returns how many more batches than `trained` have been taken."""
        for variable, value in zip(self.variables, (trained, self._earlier), strict=True):
            variable.assign(value)
        return self.step - trained

    def on_restored(self) -> None:
        """Another number of workers has another number of steps left."""
        self.step, self._earlier = map(int, self.variables)
        left = cursor.left() if (cursor := Cursor.of(self.iterator)) else None
        if (left := self._longest(-1 if left is None else left)) is not None:
            self._pass_length = self._earlier + self.step + left

    def can_go_back(self) -> bool:
        """Whether a checkpoint can be of a batch before the last that was taken."""
        return bool((cursor := Cursor.of(self.iterator)) and cursor.tells_every_place)
