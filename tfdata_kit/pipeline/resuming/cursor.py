"""`Cursor`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from tfdata_kit.errors import DataError
from tfdata_kit.pipeline.randomness import PassKeys, pass_keys_of
from tfdata_kit.pipeline.resuming.rounds import PASSES_PER_ROUND, RoundWatch
from tfdata_kit.pipeline.resuming.route import Passes, Place, Route, places_in
from tfdata_kit.pipeline.resuming.steps import Repeated
from tfdata_kit.pipeline.resuming.trail import Trail
from tfdata_kit.pipeline.runtime import private_iterators
from tfdata_kit.pipeline.runtime.private_iterators import Tally

# Without a trail, a restore reads its pass again up to the place. This much takes a few seconds.
MOST_BYTES_READ_AGAIN = 256 << 20


class Cursor:
    """Where an iterator is on its dataset's route: so many elements on from where it began.

    Attributes:
        origin: Where it began, if that was through `Route.open` and not by the dataset's own steps.
    """

    def __init__(self, route: Route, start: Place | None, tally: Tally) -> None:
        self.route, self.tally, self._start = route, tally, start
        self.origin: Place | None = None
        self._trail, steps = Trail(), route.steps
        self.has_pool = any(step.has_pool for step in steps)
        self._repeats = any(step.repeats for step in steps)
        self._varies = any(step.varies for step in steps)
        self._watch: RoundWatch | None = None

    @classmethod
    def begin(cls, route: Route, new_pass: Callable[[], Any]) -> Any:
        """The counting iterator that `new_pass` gives, with a cursor."""
        passes = {keys: keys.count.passes for keys in route.all_keys}
        iterator = new_pass()
        # Another thread may have begun a pass meanwhile, and then either could have these keys.
        is_certain = all(
            keys.count.passes - then
            in ((0, PASSES_PER_ROUND) if keys in _repeated_keys(route) else (1,))
            for keys, then in passes.items()
        )
        is_certain &= private_iterators.dataset_of(iterator).options().deterministic is not False
        start = route.start(passes) if is_certain else None
        iterator.cursor = cls(route, start, private_iterators.tally_of(iterator))
        iterator.cursor._watch_rounds(passes)
        return iterator

    def _watch_rounds(self, undrawn: Passes) -> None:
        """Only the source's keys decide which records come. Later ones just change them."""
        if self._repeats and (keys := self.route.source.keys) is not None:
            self._watch = RoundWatch(keys, self.tally, undrawn[keys])

    @staticmethod
    def of(iterator: Any) -> Cursor | None:
        return getattr(iterator, "cursor", None)

    @property
    def needs_trail(self) -> bool:
        """Whether a place would be too slow to reach without one."""
        is_long = self._repeats or self.route.source.size > MOST_BYTES_READ_AGAIN
        return self.origin is None and self._varies and is_long

    @property
    def tells_every_place(self) -> bool:
        return self.place() is not None and not (self.has_pool or self.needs_trail)

    def is_own(self, place: Place) -> bool:
        return self.route.source.is_own(places_in(place)[-1])

    def place(self, ahead: int = 0) -> Place | None:
        """None if only TensorFlow's own state can tell it.

        Args:
            ahead: How many of the elements that were read have not been used yet.
        """
        tally = self.tally
        if self._start is None or tally.is_lent or not tally.is_exact:
            return None
        if (tally.taken or tally.has_ended) and (self.has_pool or self.needs_trail):
            return None
        # At the step at which this worker found its end, another may have found one more batch.
        steps = tally.taken - ahead + (tally.has_ended and not ahead)
        place = self.route.after(self._start, steps, self._trail)
        first_key, key = (places_in(own)[-1]["key"] for own in (self._start, place))
        if self._watch and key != first_key and not self._watch.vouches_for(key[-1]):
            return None
        return place

    def left(self) -> int | None:
        """The elements to come, if that is known."""
        return None if (place := self.place()) is None else self.route.left(place)

    def own(self, place: Place) -> Place:
        """This worker's place, of one that any worker has saved."""
        saved = [(own["step"], own["key"] is None) for own in places_in(place)]
        if saved != [(step.name, step.keys is None) for step in self.route.steps if step.name]:
            raise other_steps()
        return place if self.is_own(place) else self.route.handed_over(place)

    def move(
        self, iterator: Any, place: Place, meanwhile: Callable[[], None] | None = None
    ) -> None:
        """Takes this cursor's iterator to `place`, and gives it a new cursor.

        Args:
            meanwhile: Runs while nothing is reading.
        """
        moved = Cursor(self.route, place, self.tally)
        steps = moved._steps_from(iterator, place)
        private_iterators.redirect(iterator, steps.take(0))
        if meanwhile:
            meanwhile()
        named = [step for step in self.route.steps if step.name]
        for step, own in zip(named, places_in(place), strict=True):
            if isinstance(step, Repeated):
                step.ready_later_rounds(own)
        moved._watch_rounds({keys: keys.count.passes for keys in self.route.all_keys})
        private_iterators.redirect(iterator, steps)
        self.tally.begin_again()
        iterator.cursor = moved

    def take_state(self, iterator: Any, origin: Place | None, state: bytes) -> None:
        """Gives this cursor's iterator TensorFlow's state of one that began at `origin`."""
        restored = Cursor(self.route, None, self.tally)
        if origin or self.origin:
            steps = restored._steps_from(iterator, origin and self.own(origin))
            private_iterators.restore_iterator(iter(steps), state)  # Fails before any change.
            private_iterators.redirect(iterator, steps)
        private_iterators.restore_iterator(iterator, state)
        iterator.cursor = restored

    def _steps_from(self, iterator: Any, origin: Place | None) -> tf.data.Dataset:
        dataset = private_iterators.dataset_of(iterator)
        if origin is not None:
            dataset = self.route.open(origin, self._trail).with_options(dataset.options())
        self.origin, self._steps = origin, dataset  # The iterator does not keep its functions.
        return dataset


def _repeated_keys(route: Route) -> list[PassKeys]:
    return [keys for step in route.steps if step.repeats for keys in step.all_keys]


def note_reader(dataset: tf.data.Dataset) -> None:
    for keys in pass_keys_of(dataset):
        keys.readers += 1


def iterator_to_save(dataset: tf.data.Dataset) -> Any:
    """`iter(dataset)`, with a trail if it needs one. A stock checkpoint does not fit it then."""
    return _with_trail(private_iterators.counting(iter(dataset)))


def next_pass(iterator: Any) -> None:
    """Makes an `iterator_to_save` the next one, in place, since functions may have captured it."""
    dataset = private_iterators.dataset_of(iterator)

    def begin_again() -> Any:
        private_iterators.redirect(iterator, dataset)
        private_iterators.tally_of(iterator).begin_again()
        return iterator

    note_reader(dataset)
    cursor = Cursor.of(iterator)
    _with_trail(Cursor.begin(cursor.route, begin_again) if cursor else begin_again())


def _with_trail(iterator: Any) -> Any:
    cursor = Cursor.of(iterator)
    if cursor and cursor.needs_trail and not cursor.has_pool and (start := cursor.place()):
        cursor.move(iterator, start)
    return iterator


def other_steps(detail: str = "") -> DataError:
    return DataError(f"its input position is of a pipeline with other steps or options{detail}")
