"""Ways to deal rows out to clients. Each gives every row to exactly one."""

import abc
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from tfdata_kit.errors import UsageError, check_int, check_number

_MOST_DRAWS = 100


class Partitioner(abc.ABC):
    """The base class of ways to deal rows out to clients, each row to exactly one.

    A subclass implements `assign`.

    Attributes:
        column: The feature that `assign` gets, instead of the labels.
        needs_keys: False if `assign` needs neither. It then gets the rows' numbers.

    Example:
        >>> class ByParity(federated.Partitioner):
        ...     column = "item"
        ...
        ...     def assign(self, keys):
        ...         return ["even", "odd"], keys % 2
        >>> federated.from_dataset("clicks", ByParity()).counts()
        {'even': 2, 'odd': 4}
    """

    column: str | None = None
    needs_keys: ClassVar[bool] = True

    @abc.abstractmethod
    def assign(self, keys: np.ndarray) -> tuple[list[str], np.ndarray]:
        """Chooses a client for each row.

        Args:
            keys: For each row: its label, its value of `column`, or its number.

        Returns:
            The clients' ids, and for each row the place of its client among them.

        Example:
            >>> ids, owners = federated.OneLabel().assign(np.array([5, 3, 5]))
            >>> ids, owners.tolist()
            (['3', '5'], [1, 0, 1])
        """

    def partition(self, keys: np.ndarray) -> dict[str, np.ndarray]:
        """Lists the rows that `assign` gives to each client.

        Args:
            keys: As in `assign`.

        Returns:
            A dict from each client's id to the numbers of its rows, in stored order.

        Example:
            >>> federated.OneLabel().partition(np.array([5, 3, 5]))
            {'3': array([1]), '5': array([0, 2])}
        """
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
    """Shuffles the rows and deals them out, so that clients differ by at most one row in size.

    Args:
        seed: The same seed gives each client the same rows.
        num_clients: How many clients there are. Their ids are "0", "1" and so on.

    Example:
        >>> federated.from_arrays(np.arange(10), partitioner=federated.Iid(3)).counts()
        {'0': 4, '1': 3, '2': 3}
    """

    seed: int = 0
    needs_keys = False

    def assign(self, keys: np.ndarray) -> tuple[list[str], np.ndarray]:
        turns = np.arange(len(keys)) % self.num_clients
        return self._ids(), np.random.default_rng(self.seed).permutation(turns)


class OneLabel(Partitioner):
    """Makes a client for each label, and names it after that label.

    Example:
        >>> federated.from_arrays(np.zeros(3), ["cat", "dog", "cat"], federated.OneLabel()).counts()
        {'cat': 2, 'dog': 1}
    """

    def assign(self, keys: np.ndarray) -> tuple[list[str], np.ndarray]:
        values, owners = np.unique(keys, return_inverse=True)
        texts = (
            v.decode(errors="surrogateescape") if isinstance(v, bytes) else v
            for v in values.tolist()
        )
        return list(map(str, texts)), owners


@dataclass
class ByColumn(OneLabel):
    """Makes a client for each value of a feature, and names it after that value.

    Args:
        column: The feature, such as "userId".

    Example:
        >>> federated.from_dataset("clicks", federated.ByColumn("user")).counts()
        {'ann': 3, 'bob': 2, 'cy': 1}
    """

    column: str


@dataclass
class Shards(_Random):
    """Sorts the rows by label, cuts them into equal runs, and deals those out at random.

    This is the non-IID case of McMahan et al., 2017, who call such a run a shard. It is not a file.

    Args:
        shards_per_client: How many runs each client gets.
        num_clients, seed: As in `Iid`.

    Example:
        >>> labels = np.arange(40) % 4
        >>> rows = federated.Shards(2, shards_per_client=2).partition(labels)
        >>> [(len(own), len(set(labels[own]))) for own in rows.values()]  # Rows and labels.
        [(20, 2), (20, 2)]
    """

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
    """Deals out runs of rows as `Shards` does, but more of them to some clients than to others.

    Args:
        shards_per_client: How many runs a client gets on average.
        spread: Each client draws a size from 1 to this. It gets at least one run, and the rest are
            dealt in proportion to the sizes.
        num_clients, seed: As in `Iid`.

    Example:
        >>> rows = federated.UnequalShards(3).partition(np.arange(360) % 10)
        >>> [len(own) for own in rows.values()]
        [140, 120, 100]
    """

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
    """Divides each label's rows in proportions that are drawn from a Dirichlet distribution.

    Args:
        alpha: The distribution's concentration. A small one gives each client few labels, and a
            large one is nearly IID.
        min_size: The draw is repeated, up to 100 times, until every client has this many rows.
        num_clients, seed: As in `Iid`.

    Example:
        >>> labels = np.arange(100) % 2
        >>> rows = federated.Dirichlet(2, alpha=0.001, min_size=1).partition(labels)
        >>> sorted(np.bincount(labels[own], minlength=2).tolist() for own in rows.values())
        [[0, 50], [50, 0]]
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
