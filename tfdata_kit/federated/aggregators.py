"""Ways to make one step of the clients' updates."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from tfdata_kit.errors import UsageError, check_number, unknown_name

Arrays = list[np.ndarray]


class Update(NamedTuple):
    """What one client has sent in a round, as an `Aggregator` gets it.

    Attributes:
        client_id: The client's id.
        arrays: Its weights less the shared ones: first the trainable weights, then the others.
        weight: Its number of rows, or 1 with `weighted=False`.

    Example:
        >>> def first(updates):
        ...     update = next(updates)
        ...     print(update.client_id, update.weight, round(update.arrays[0].item(), 2))
        ...     return update.arrays
        >>> entry = federated.FedAvg(new_model(), clients, aggregator=first).run_round(["bob"])
        bob 2 0.1
    """

    client_id: str
    arrays: Arrays
    weight: int


class Aggregator(Protocol):
    """Any function that combines the clients' updates into one, for `FedAvg(aggregator=...)`.

    It takes an iterator of `Update`s, and returns a list of arrays of the same shapes as theirs.
    There is at least one update, and all are finite. Each client trains only when its update is
    asked for, so only what the function keeps takes memory.

    Example:
        >>> def largest(updates):
        ...     return [np.max(arrays, 0) for arrays in zip(*(update.arrays for update in updates))]
        >>> model = new_model()
        >>> entry = federated.FedAvg(model, clients, fraction=1.0, aggregator=largest).run_round()
        >>> round(model.get_weights()[0].item(), 2)
        0.2
    """

    def __call__(self, updates: Iterator[Update]) -> Arrays:
        """Combines the updates of one round."""


@dataclass(frozen=True)
class Mean:
    """The `Aggregator` that takes the weighted mean of the updates.

    It holds one sum, however many clients there are.

    Example:
        >>> ann = federated.Update("ann", [np.array([1.0])], weight=3)
        >>> bob = federated.Update("bob", [np.array([5.0])], weight=1)
        >>> federated.Mean()(iter([ann, bob]))
        [array([2.])]
    """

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
    """The `Aggregator` that takes the median of each coordinate (Yin et al., 2018).

    Every client counts the same.

    Example:
        >>> updates = (federated.Update(str(n), [np.array([n])], 1) for n in (1.0, 2.0, 900.0))
        >>> federated.Median()(updates)
        [array([2.])]
    """

    def __call__(self, updates: Iterator[Update]) -> Arrays:
        return _mean_of_middle(updates, lambda count: (count - 1) // 2)


@dataclass(frozen=True)
class TrimmedMean:
    """The `Aggregator` that takes the mean of each coordinate, without its extreme values.

    Every client counts the same.

    Args:
        trim: The fraction of the highest values to leave out, and of the lowest too. It is below
            0.5, and is rounded down to whole clients.

    Example:
        >>> sent = [0.0, 1.0, 2.0, 6.0, 900.0]
        >>> updates = (federated.Update(str(n), [np.array([n])], 1) for n in sent)
        >>> federated.TrimmedMean(0.2)(updates)
        [array([3.])]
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
