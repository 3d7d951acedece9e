"""Ways to make one step of the clients' updates."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from tfdata_kit.errors import UsageError, check_number, unknown_name

Arrays = list[np.ndarray]


class Update(NamedTuple):
    """What one client has sent.

    Attributes:
        arrays: Its weights less the shared ones: first the trainable weights, then the others.
        weight: Its rows, or 1 with `weighted=False`.
    """

    client_id: str
    arrays: Arrays
    weight: int


class Aggregator(Protocol):
    def __call__(self, updates: Iterator[Update]) -> Arrays:
        """Gives arrays of the same shapes. There is at least one update, and all are finite.

        Each client trains only when its update is asked for, so only what this keeps takes memory.
        """


@dataclass(frozen=True)
class Mean:
    """The weighted mean. It holds one sum, however many clients there are."""

    def __call__(self, updates: Iterator[Update]) -> Arrays:
        sums: Arrays = []
        total = 0
        for _, arrays, weight in updates:
            sums = sums or [np.zeros_like(array) for array in arrays]
            for own, array in zip(sums, arrays, strict=True):
                own += own.dtype.type(weight) * array
            total += weight
        return [own / own.dtype.type(total) for own in sums]


@dataclass(frozen=True)
class Median:
    """The median of each coordinate (Yin et al., 2018). Every client counts the same."""

    def __call__(self, updates: Iterator[Update]) -> Arrays:
        return _mean_of_middle(updates, lambda count: (count - 1) // 2)


@dataclass(frozen=True)
class TrimmedMean:
    """The mean of each coordinate without this share of its highest values, and of its lowest.

    The share is rounded down to whole clients. Every client counts the same.
    """

    trim: float = 0.2

    def __post_init__(self) -> None:
        if check_number("trim", self.trim, 0, 0.5) == 0.5:
            raise UsageError("trim=0.5 would leave nothing. Use the median.")

    def __call__(self, updates: Iterator[Update]) -> Arrays:
        return _mean_of_middle(updates, lambda count: int(round(self.trim * count, 9)))


def _mean_of_middle(updates: Iterator[Update], cut_of: Callable[[int], int]) -> Arrays:
    every = [update.arrays for update in updates]
    cut = cut_of(len(every))
    # Along the last axis, where sorting is many times as quick.
    ranked = (np.sort(np.stack(arrays, -1)) for arrays in zip(*every, strict=True))
    return [values[..., cut : len(every) - cut].mean(-1) for values in ranked]


_NAMED: dict[str, Callable[[], Aggregator]] = {
    "mean": Mean,
    "median": Median,
    "trimmed_mean": TrimmedMean,
}


def aggregator_of(given: Any) -> Aggregator:
    if isinstance(given, str) and given in _NAMED:
        return _NAMED[given]()
    if not callable(given):
        raise unknown_name("aggregator", given, _NAMED)
    return given() if isinstance(given, type) else given
