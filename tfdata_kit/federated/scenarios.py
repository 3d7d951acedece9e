"""Ready-made functions for `FedAvg`, with which the command simulates real clients."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from tfdata_kit.errors import UsageError, check_number
from tfdata_kit.federated.aggregators import Arrays
from tfdata_kit.federated.client_data import ClientData
from tfdata_kit.federated.participation import Visit


@dataclass
class Stragglers:
    """For `local_epochs`: in each round, this share of the clients manages fewer than all."""

    share: float
    epochs: int

    def __post_init__(self) -> None:
        if check_number("The share of stragglers", self.share, 0, 1) and self.epochs < 2:
            raise UsageError("Stragglers do fewer local epochs, so there must be at least 2.")

    def __call__(self, visit: Visit) -> int:
        is_late = visit.random.random() < self.share
        return int(visit.random.integers(1, self.epochs)) if is_late else self.epochs


@dataclass
class DroppingStragglers:
    """For `dropout`: those who would not finish, and this `share` of the others."""

    stragglers: Stragglers
    share: float

    def __call__(self, visit: Visit) -> bool:
        return self.stragglers(visit) < self.stragglers.epochs or visit.random.random() < self.share


@dataclass
class Garbage:
    """For `on_update`: always the same share of the clients sends standard normal noise."""

    share: float
    ids: Sequence[str] = field(repr=False)
    seed: int

    def __post_init__(self) -> None:
        count = round(check_number("The share of garbage", self.share, 0, 1) * len(self.ids))
        places = np.random.default_rng(self.seed).permutation(len(self.ids))[:count]
        self._senders = {self.ids[place] for place in places}

    def __call__(self, visit: Visit, update: Arrays) -> Arrays:
        if visit.client_id not in self._senders:
            return update
        return [visit.random.standard_normal(array.shape) for array in update]


@dataclass
class BySize:
    """For `sampler`: `count` draws in proportion to the clients' rows, with replacement."""

    count: int
    clients: ClientData = field(repr=False)

    def __post_init__(self) -> None:
        self._ends = np.cumsum(list(self.clients.counts().values()))

    def __call__(self, number: int, ids: Sequence[str], random: np.random.Generator) -> list[str]:
        rows = random.integers(self._ends[-1], size=self.count)
        return [ids[place] for place in np.searchsorted(self._ends, rows, "right")]
