"""Ways to deal rows out to clients. Each gives every row to exactly one."""

import abc
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from tfdata_kit.errors import UsageError, check_int, check_number

_MOST_DRAWS = 100


class Partitioner(abc.ABC):
    """Deals rows out to clients. A subclass implements `assign`.

    Attributes:
        column: The feature that `assign` gets, instead of the labels.
        needs_keys: False if `assign` needs neither. It then gets the rows' numbers.
    """

    column: str | None = None
    needs_keys: ClassVar[bool] = True

    @abc.abstractmethod
    def assign(self, keys: np.ndarray) -> tuple[list[str], np.ndarray]:
        """The clients' ids, and for each row its client's place among them."""

    def partition(self, keys: np.ndarray) -> dict[str, np.ndarray]:
        """The numbers of each client's rows, in stored order."""
        ids, owners = self.assign(np.asarray(keys))
        if (
            len(owners) != len(keys)
            or len(set(ids)) < len(ids)
            or not np.isin(owners, np.arange(len(ids))).all()
        ):
            raise UsageError("assign must give distinct ids, and for every row the place of one.")
        borders = np.cumsum(np.bincount(owners, minlength=len(ids)))[:-1]
        return dict(zip(ids, np.split(np.argsort(owners, kind="stable"), borders), strict=False))


@dataclass
class _Random(Partitioner):
    num_clients: int

    def __post_init__(self) -> None:
        check_int("num_clients", self.num_clients, 1)

    def _ids(self) -> list[str]:
        return list(map(str, range(self.num_clients)))


@dataclass
class Iid(_Random):
    """Shuffles and deals. Sizes differ by at most one row."""

    seed: int = 0
    needs_keys = False

    def assign(self, keys: np.ndarray) -> tuple[list[str], np.ndarray]:
        turns = np.arange(len(keys)) % self.num_clients
        return self._ids(), np.random.default_rng(self.seed).permutation(turns)


class OneLabel(Partitioner):
    """A client for each label, and named after it."""

    def assign(self, keys: np.ndarray) -> tuple[list[str], np.ndarray]:
        values, owners = np.unique(keys, return_inverse=True)
        texts = (
            v.decode(errors="surrogateescape") if isinstance(v, bytes) else v
            for v in values.tolist()
        )
        return list(map(str, texts)), owners


@dataclass
class ByColumn(OneLabel):
    """A client for each value of a feature, such as "userId"."""

    column: str


@dataclass
class Shards(_Random):
    """Sorts by label, cuts equal shards and deals them: non-IID as in McMahan et al., 2017."""

    shards_per_client: int = 2
    seed: int = 0

    def _counts(self, random: np.random.Generator) -> np.ndarray:
        return np.full(self.num_clients, check_int("shards_per_client", self.shards_per_client, 1))

    def assign(self, keys: np.ndarray) -> tuple[list[str], np.ndarray]:
        random = np.random.default_rng(self.seed)
        owner_of_shard = random.permutation(
            np.repeat(np.arange(self.num_clients), self._counts(random))
        )
        owners = np.empty(len(keys), np.int64)
        shards = np.arange(len(keys)) * len(owner_of_shard) // max(len(keys), 1)
        owners[np.argsort(keys, kind="stable")] = owner_of_shard[shards]
        return self._ids(), owners


@dataclass
class UnequalShards(Shards):
    """Each client draws a size from 1 to `spread`, and gets at least one shard and the rest in
    proportion. `shards_per_client` is the mean."""

    shards_per_client: int = 12
    spread: int = 30

    def _counts(self, random: np.random.Generator) -> np.ndarray:
        spare = super()._counts(random).sum() - self.num_clients
        sizes = np.cumsum(
            random.integers(1, check_int("spread", self.spread, 1) + 1, self.num_clients)
        )
        return 1 + np.diff(sizes * spare // sizes[-1], prepend=0)


@dataclass
class Dirichlet(_Random):
    """Divides each label's rows in proportions drawn from Dirichlet(`alpha`).

    A small `alpha` gives each client few labels; a large one is nearly IID. The draw is repeated,
    up to 100 times, until every client has `min_size` rows.
    """

    alpha: float = 0.5
    min_size: int = 0
    seed: int = 0

    def assign(self, keys: np.ndarray) -> tuple[list[str], np.ndarray]:
        if not check_number("alpha", self.alpha, 0):
            raise UsageError("alpha must be above 0.")
        random, owners = np.random.default_rng(self.seed), np.empty(len(keys), np.int64)
        rows_by_label = OneLabel().partition(keys).values()
        for _ in range(_MOST_DRAWS):
            for rows in rows_by_label:
                shares = random.dirichlet(np.full(self.num_clients, self.alpha))
                counts = random.multinomial(len(rows), shares)
                owners[random.permutation(rows)] = np.repeat(np.arange(self.num_clients), counts)
            if np.bincount(owners, minlength=self.num_clients).min() >= self.min_size:
                return self._ids(), owners
        raise UsageError(
            f"None of {_MOST_DRAWS} draws gave every client {self.min_size} rows. "
            "Lower min_size or num_clients, or raise alpha."
        )
