"""Which clients take part in a round, and how much each does."""

import dataclasses
import zlib
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from tfdata_kit.errors import UsageError, check_bool, check_int, check_number, listing

# Takes the round's number, all ids and a generator, and gives the ids of the round's clients.
Sampler = Callable[[int, Sequence[str], np.random.Generator], Sequence[str]]


class Visit(NamedTuple):
    """One client in one round, as the functions that `FedAvg` takes get it.

    Attributes:
        client_id: The client's id.
        round: The round's number, from 1.
        random: A NumPy generator. It follows from the seed, the round and the client, so a resumed
            run draws the same. Each function gets it anew, and so all can agree, as on who is a
            straggler.

    Example:
        >>> fedavg = federated.FedAvg(
        ...     new_model(), clients, fraction=1.0, dropout=lambda visit: visit.client_id == "bob"
        ... )
        >>> fedavg.run_round()["dropped"]
        ['bob']
    """

    client_id: str
    round: int
    random: np.random.Generator


def clients_per_round(fraction: float, clients: int) -> int:
    return max(round(fraction * clients), 1)


class Participation:
    """`FedAvg` explains the arguments."""

    def __init__(
        self,
        ids: list[str],
        fraction: float,
        sampler: Sampler | None,
        dropout: float | Callable[[Visit], bool],
        local_epochs: int | Callable[[Visit], int],
        seed: int,
    ) -> None:
        self._ids, self.fraction = tuple(ids), check_number("fraction", fraction, 0, 1)
        self.count = len(ids)
        self.per_round = clients_per_round(self.fraction, len(ids))
        if sampler is not None and not callable(sampler):
            raise UsageError(f"sampler takes a function of (round, ids, random), not {sampler!r}.")
        self.sampler, self._seed = sampler, seed
        self.dropout = dropout if callable(dropout) else check_number("dropout", dropout, 0, 1)
        self._epochs = (
            local_epochs if callable(local_epochs) else check_int("local_epochs", local_epochs, 1)
        )

    def chosen(self, number: int, random: np.random.Generator) -> Sequence[str]:
        if self.sampler is None:
            return self._some(self.per_round, random)
        ids = as_ids(self.sampler(number, self._ids, random), "The sampler must give")
        if not all(isinstance(name, str) for name in ids):
            raise UsageError(f"The sampler must give ids of clients, not {listing(ids, 3)}.")
        return list(map(str, ids))

    def poisson_sample(self, random: np.random.Generator) -> list[str]:
        """Each client with the chance `fraction`, without a draw for each."""
        return self._some(random.binomial(len(self._ids), self.fraction), random)

    def _some(self, count: int, random: np.random.Generator) -> list[str]:
        return [self._ids[i] for i in sorted(random.choice(len(self._ids), count, replace=False))]

    def visit(self, name: str, number: int) -> Visit:
        mark = zlib.crc32(name.encode(errors="surrogateescape"))
        return Visit(name, number, np.random.default_rng([self._seed, number, mark, 1]))

    def drops_out(self, name: str, number: int) -> bool:
        if callable(self.dropout):
            return check_bool("What dropout gives", self.dropout(self.visit(name, number)))
        # Not the first draw, which a function of the user's may decide something else by.
        return (
            self.dropout > 0 and self.visit(name, number).random.spawn(1)[0].random() < self.dropout
        )

    def epochs(self, name: str, number: int) -> int:
        if not callable(self._epochs):
            return self._epochs
        return check_int("What local_epochs gives", self._epochs(self.visit(name, number)), 1)


def as_ids(given: Any, demand: str) -> list[Any]:
    if isinstance(given, str) or not isinstance(given, Iterable):
        raise UsageError(f"{demand} a list of clients' ids, not {given!r}.")
    return list(given)


def as_fact(setting: Any) -> Any:
    """What a checkpoint can compare of a setting. Of a function, that is only that there is one."""
    if dataclasses.is_dataclass(setting) and setting.__module__.startswith("tfdata_kit."):
        return repr(setting)
    return "a function" if callable(setting) else setting
