"""The routes through the steps that follow a source."""

from __future__ import annotations

from typing import Any

import tensorflow as tf

from tfdata_kit.pipeline.randomness import (
    PassKeys,
    Shuffle,
    keys_of_pass,
    numbered,
    permuted_windows,
    repeated,
)
from tfdata_kit.pipeline.resuming.rounds import PASSES_PER_ROUND
from tfdata_kit.pipeline.resuming.route import (
    Passes,
    Place,
    Route,
    Step,
    not_for_others,
    places_in,
)
from tfdata_kit.pipeline.resuming.trail import Trail
from tfdata_kit.pipeline.runtime.stepping import nothing_but_reading
from tfdata_kit.pipeline.slicing import without_first


class Batched(Route):
    def __init__(self, source: Route, build: Step, size: int, drop_remainder: bool) -> None:
        super().__init__(source, build)
        self._size, self._drop_remainder = size, drop_remainder

    def after(self, place: Place, count: int, trail: Trail) -> Place:
        return self.input.after(place, count * self._size, trail)

    def left(self, place: Place) -> int | None:
        if (records := self.input.left(place)) is None:
            return None
        return records // self._size if self._drop_remainder else -(-records // self._size)


class Mapped(Route):
    """Makes one record of each.

    Args:
        build: Takes the blocks; with `keys`, each with its position, as `numbered` has it.
        first: The number of this worker's first record.
    """

    name = "map"

    def __init__(self, source: Route, build: Step, keys: PassKeys | None, first: int) -> None:
        super().__init__(source, build)
        self.keys, self._first = keys, first

    @classmethod
    def of(
        cls, source: Route | None, *arguments: Any, is_pure: bool = True, has_pool: bool = False
    ) -> Route | None:
        if source is None:
            return None
        route = cls(source, *arguments)
        route.is_pure, route.has_pool = is_pure, has_pool
        # If the same input could give other records, no count of them would mean much.
        return None if route.varies and not all(step.is_pure for step in route.steps) else route

    def start(self, passes: Passes) -> Place:
        return self._own_start(passes, read=0, input=self.input.start(passes))

    def after(self, place: Place, count: int, trail: Trail) -> Place:
        before = self.input.after(place["input"], count, trail)
        return place | {"read": place["read"] + count, "input": before}

    def left(self, place: Place) -> int | None:
        return self.input.left(place["input"])

    def open(self, place: Place, trail: Trail) -> tf.data.Dataset:
        blocks = self.input.open(place["input"], trail)
        if place["key"]:
            blocks = numbered(blocks, keys_of_pass(place["key"]), self._first + place["read"])
        return self._build(blocks)

    def handed_over(self, place: Place) -> Place:
        return self._with_own_seeds(place) | {"input": self.input.handed_over(place["input"])}


class Varied(Mapped):
    """Makes any number of records of each, as a filter or a transform does.

    `build` gives what `Trail.noting` takes. A place is a border between two blocks of the input,
    and the records to `skip` from there.
    """

    name, varies = "filter or transform", True

    def start(self, passes: Passes) -> Place:
        return super().start(passes) | {"skip": 0}

    def after(self, place: Place, count: int, trail: Trail) -> Place:
        read, made = trail.before(self, wanted := place["skip"] + count)
        return super().after(place, read, trail) | {"skip": wanted - made}

    def left(self, place: Place) -> None:
        return None

    def open(self, place: Place, trail: Trail) -> tf.data.Dataset:
        return without_first(trail.noting(self, super().open(place, trail)), place["skip"])

    def handed_over(self, place: Place) -> Place:
        if place["read"] or place["skip"]:
            raise _uneven_reading()
        return super().handed_over(place)


def _uneven_reading() -> Exception:
    return not_for_others("in mid-epoch, a filter or a transform hides how far the others had read")


class Windowed(Route):
    """Of `permuted_windows`. A place is a number of whole windows, and the records to `skip`."""

    name = "shuffle"

    def __init__(self, source: Route, keys: PassKeys, how: Shuffle) -> None:
        super().__init__(source)
        self.keys, self._how = keys, how

    def start(self, passes: Passes) -> Place:
        return self._own_start(passes, windows=0, skip=0, input=self.input.start(passes))

    def after(self, place: Place, count: int, trail: Trail) -> Place:
        size = self._how.window_records
        windows, skip = divmod(place["skip"] + count, size)
        before = self.input.after(place["input"], windows * size, trail)
        return place | {"windows": place["windows"] + windows, "skip": skip, "input": before}

    def left(self, place: Place) -> None:
        return None

    def open(self, place: Place, trail: Trail) -> tf.data.Dataset:
        keys = keys_of_pass(place["key"]).skip(place["windows"])
        mixed = permuted_windows(self.input.open(place["input"], trail), keys, self._how)
        return without_first(mixed, place["skip"])

    def handed_over(self, place: Place) -> Place:
        if place["windows"] or place["skip"]:
            raise _uneven_reading()
        return self._with_own_seeds(place) | {"input": self.input.handed_over(place["input"])}


class Repeated(Route):
    """Of `repeated`. Only the round under way is built again, and the later ones are `elements`.

    A place has the whole `rounds` so far, this round's `passes`, and whether the workers have
    come `apart`, into different rounds.
    """

    name, repeats = "repeat", True

    def __init__(self, source: Route, elements: tf.data.Dataset, times: int | None) -> None:
        super().__init__(source)
        self._elements, self._times = elements, times

    @classmethod
    def of(cls, source: Route | None, elements: tf.data.Dataset, count: Any) -> Repeated | None:
        """None unless the length of a round is known."""
        times = -1 if count is None else tf.get_static_value(count)
        if not (source and times) or any(step.varies or step.repeats for step in source.steps):
            return None
        return cls(source, elements, None if times < 0 else int(times))

    def start(self, passes: Passes) -> Place:
        numbers = [passes[keys] for keys in self.all_keys]
        own = {"rounds": 0, "passes": numbers, "apart": False}
        return self._own_start(passes, **own, input=self.input.start(passes))

    def _passes(self, place: Place, rounds_on: int) -> Passes:
        numbers = (number + rounds_on * PASSES_PER_ROUND for number in place["passes"])
        return dict(zip(self.all_keys, numbers, strict=True))

    def _round_length(self, place: Place) -> int:
        return self.input.left(self.input.start(self._passes(place, 1))) or 0

    def _rounds_to_come(self, place: Place) -> int | None:
        return None if self._times is None else max(self._times - 1 - place["rounds"], 0)

    def after(self, place: Place, count: int, trail: Trail) -> Place:
        left, length = self.input.left(place["input"]) or 0, self._round_length(place)
        if count >= left and length and (most := self._rounds_to_come(place)) != 0:
            rounds = min(1 + (count - left) // length, most or count + 1)
            count -= left + (rounds - 1) * length
            passes, source = self._passes(place, rounds), self.source
            start = self.start(passes)
            ended = [place, start] if rounds > 1 else [place]
            is_apart = place["apart"] or not all(source.is_even(places_in(p)[-1]) for p in ended)
            place = start | {"rounds": place["rounds"] + rounds, "apart": is_apart}
        return place | {"input": self.input.after(place["input"], count, trail)}

    def left(self, place: Place) -> int | None:
        if (rounds := self._rounds_to_come(place)) is None:
            return None
        return (self.input.left(place["input"]) or 0) + rounds * self._round_length(place)

    def open(self, place: Place, trail: Trail) -> tf.data.Dataset:
        rounds = self._rounds_to_come(place)
        rest = self.input.open(place["input"], trail)
        rest = rest.concatenate(repeated(self._elements, rounds, None))
        if rounds in (0, 1) and self._times != 1 and self.all_keys:
            # From two rounds on, TensorFlow begins one more at the end, which later passes show.
            unread = tf.data.Dataset.zip(*self.all_keys * PASSES_PER_ROUND).take(1)
            rest = rest.concatenate(nothing_but_reading(unread, rest, lambda *_: False))
        return rest

    def ready_later_rounds(self, place: Place) -> None:
        """The count of passes that a checkpoint holds may be of rounds that were read ahead."""
        for keys, number in self._passes(place, 1).items():
            keys.count.passes = number

    def handed_over(self, place: Place) -> Place:
        if place["apart"]:
            raise not_for_others(
                "workers read unequal numbers of records, so repeat has left each elsewhere; "
                "remainder='drop' or 'pad' prevents that"
            )
        return place | {"input": self.input.handed_over(place["input"])}
