"""`Route`: the way of a pipeline's records, for telling a place on it by a few numbers.

A built graph can only be read from its start. So beside each step that it adds, this package notes
a route: how to count through the step, and how to build it again so that it begins further on.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import tensorflow as tf

from tfdata_kit.errors import DataError
from tfdata_kit.pipeline.randomness import PassKeys
from tfdata_kit.pipeline.resuming.trail import Trail

# JSON, which checkpoints store: a step's name and numbers, and under "input" the place before it.
Place = dict[str, Any]
Passes = Mapping[PassKeys, int]
Step = Callable[[tf.data.Dataset], tf.data.Dataset]


class Route:
    """Up to one step. As it is, that is a step that makes one element of each, and keeps nothing.

    Elements are counted as records until they are batches, whatever blocks they travel in.

    Attributes:
        name: Of a step that has numbers of its own in a place.
        keys: If the step is random.
        is_pure: Whether the step would do the same again.
        varies: Whether it makes any number of elements of one, so that only a `Trail` tells how
            far it has read.
        has_pool: Whether it changes state outside the graph, ahead of the iterator.
    """

    name = ""
    keys: PassKeys | None = None
    is_pure = True
    varies = has_pool = repeats = False

    def __init__(self, source: Route, build: Step = lambda elements: elements) -> None:
        self.input, self._build = source, build

    @property
    def steps(self) -> list[Route]:
        """From this one back to the source."""
        return [self, *self.input.steps]

    @property
    def source(self) -> Source:
        return self.input.source

    @property
    def all_keys(self) -> list[PassKeys]:
        return [step.keys for step in self.steps if step.keys is not None]

    def start(self, passes: Passes) -> Place:
        """Of the pass that has these numbers."""
        return self.input.start(passes)

    def after(self, place: Place, count: int, trail: Trail) -> Place:
        """`count` elements on. `trail` is of the reading that began at `place`."""
        return self.input.after(place, count, trail)

    def left(self, place: Place) -> int | None:
        """The number of elements from there on, if it is known and finite."""
        return self.input.left(place)

    def open(self, place: Place, trail: Trail) -> tf.data.Dataset:
        """The elements from there on."""
        return self._build(self.input.open(place, trail))

    def handed_over(self, place: Place) -> Place:
        """This worker's place, when another of the synchronous workers is at `place`."""
        return self.input.handed_over(place)

    def _own_start(self, passes: Passes, /, **numbers: Any) -> Place:
        key = None if self.keys is None else self.keys.key(passes[self.keys])
        return {"step": self.name, "key": key, **numbers}

    def _with_own_seeds(self, place: Place) -> Place:
        """For a pass that has not begun, and so can still be this worker's own."""
        return place if self.keys is None else place | {"key": self.keys.key(place["key"][-1])}


class Source(Route):
    """Attributes:
    size: The bytes that a pass reads.
    """

    size = 0

    def __init__(self) -> None:
        pass

    @property
    def steps(self) -> list[Route]:
        return [self]

    @property
    def source(self) -> Source:
        return self

    def is_own(self, place: Place) -> bool:
        """Whether this worker has saved it, among as many workers."""
        raise NotImplementedError

    def is_even(self, place: Place) -> bool:
        """Whether all workers come to the end of this pass together."""
        raise NotImplementedError


def places_in(place: Place) -> list[Place]:
    """From the last step's back to the source's."""
    return [place, *places_in(place["input"])] if "input" in place else [place]


def not_for_others(cause: str) -> DataError:
    """Why only the worker that saved a place can go on from it."""
    return DataError(
        f"it is of another worker, or of another number of workers, and {cause}. Give each of the "
        "same workers its own checkpoint, or begin a new run from its weights with warm_start."
    )
