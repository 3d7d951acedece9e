"""What a user can ask to be done with a column."""

import dataclasses
import itertools
import math
import numbers
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from tfdata_kit.errors import UsageError, check_bool, check_int, check_number

MOST_IDS = 2**31 - 1
_MOST_QUANTILES = 10_000
_LONGEST_LIST = 1 << 20


@dataclass(frozen=True, kw_only=True)
class Step:
    """Args:
    column: The column to read, if the step's key is a new name for the result.
    length: The length to which a list is cut or padded. By default that of the longest.
    """

    column: str | None = None
    length: int | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.column, str | None):
            raise UsageError(f"column= takes one column's name, not {self.column!r}.")
        self._check_count("length", 1, _LONGEST_LIST)

    def __str__(self) -> str:
        """Only what differs from the defaults, and no long list."""
        shown = []
        for option in sorted(dataclasses.fields(self), key=lambda option: bool(option.kw_only)):
            if (value := getattr(self, option.name)) != option.default or not option.kw_only:
                is_long = isinstance(value, list | tuple) and (len(value) > 6 or not option.repr)
                text = "[...]" if is_long else repr(list(value) if type(value) is tuple else value)
                shown.append(f"{option.name}={text}" if option.kw_only else text)
        return f"{type(self).__name__}({', '.join(shown)})"

    def _check_count(self, name: str, low: int, high: int, *, is_optional: bool = True) -> None:
        if (value := getattr(self, name)) is not None or not is_optional:
            self._set(name, check_int(name, value, low, high))

    def _set(self, name: str, value: Any) -> None:
        object.__setattr__(self, name, value)


@dataclass(frozen=True, kw_only=True)
class Numeric(Step):
    """An encoder's step that gives a float32 for each number.

    The number is filled, logged, standardised and clipped, in that order. An infinite value reads
    as the largest or smallest of the training rows.

    Args:
        log: Takes `sign(x) * log1p(abs(x))`.
        missing: What a missing value reads as: a number, "mean" or "nan". By default the mean, or 0
            with `log`.
        normalize: Gives the training rows the mean 0 and the variance 1.
        clip: Limits standardised values to this many deviations.
        column: The column to read, if the step's key is a new name for the result.
        length: The length to which a list is cut or padded. By default that of the longest, up to
            512.

    Example:
        >>> encoder = tk.Encoder.fit({"age": [20, 40]}, {"age": tk.features.Numeric(clip=3)})
        >>> encoder({"age": [20, None, 50, 1000]})["age"].tolist()
        [-1.0, 0.0, 2.0, 3.0]
    """

    log: bool = False
    missing: float | str | None = None
    normalize: bool = True
    clip: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("log", "normalize"):
            self._set(name, check_bool(name, getattr(self, name)))
        if isinstance(self.missing, numbers.Real):
            is_nan = math.isnan(self.missing)
            self._set("missing", "nan" if is_nan else check_number("missing", self.missing))
        elif self.missing not in (None, "mean", "nan", "zero"):
            raise UsageError(f"missing= takes a number, 'mean' or 'nan', not {self.missing!r}.")
        if self.clip is not None and not (self.normalize and check_number("clip", self.clip) > 0):
            raise UsageError("clip= takes a positive number of deviations, and needs normalize=.")

    @property
    def fill(self) -> float | str:
        """A number, "mean" or "nan"."""
        if self.missing is None:
            return 0 if self.log else "mean"
        return 0 if self.missing == "zero" else self.missing


@dataclass(frozen=True, kw_only=True)
class Lookup(Step):
    """An encoder's step that gives an id for each text or whole number, from a vocabulary.

    The id is 0 if the value is missing, and 1 if it is rare or unseen. The other values have the
    ids from 2 on, by falling count, and ties are ordered by value.

    Args:
        min_count: A value that the training rows have less often is rare.
        max_size: The most ids, 0 and 1 included.
        shared: Any name. The columns that have the same one get one vocabulary.
        vocabulary: The values of the ids from 2 on, instead of those of the training rows.
        column, length: As in `Numeric`.

    Example:
        >>> encoder = tk.Encoder.fit("clicks", {"user": tk.features.Lookup(min_count=2)})
        >>> encoder({"user": ["ann", "bob", "cy", None]})["user"].tolist()
        [2, 3, 1, 0]
    """

    min_count: int = 1
    max_size: int | None = None
    shared: str | None = None
    vocabulary: Any = field(default=None, repr=False, hash=False)

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_count("min_count", 1, 2**63 - 1, is_optional=False)
        self._check_count("max_size", 2, MOST_IDS)
        if not isinstance(self.shared, str | None):
            raise UsageError(f"shared= takes a name for the vocabulary, not {self.shared!r}.")
        if (values := self.vocabulary) is None:
            return
        if isinstance(values, str | bytes | set | frozenset) or not isinstance(values, Iterable):
            raise UsageError(f"vocabulary= takes values in order, not a {type(values).__name__}.")
        if self.min_count > 1 or self.max_size:
            raise UsageError("vocabulary= is taken whole, so leave out min_count and max_size.")
        as_list = getattr(values, "to_pylist", None) or getattr(values, "tolist", None)
        self._set("vocabulary", as_list() if as_list else list(values))


@dataclass(frozen=True)
class Hash(Step):
    """An encoder's step that gives an id for each text or whole number, by hashing it.

    The id is 0 if the value is missing. Other values may collide.

    Args:
        size: The number of ids, 0 included.
        column, length: As in `Numeric`.

    Example:
        >>> encoder = tk.Encoder.fit("clicks", {"user": tk.features.Hash(100)})
        >>> encoder({"user": ["ann", "unseen", "ann", None]})["user"].tolist()
        [94, 12, 94, 0]
    """

    size: int

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_count("size", 2, MOST_IDS, is_optional=False)


@dataclass(frozen=True)
class Buckets(Step):
    """An encoder's step that gives an id for the range that each number is in.

    The id is 0 if the number is missing, 1 below the first border, 2 from that border on, and so
    on.

    Args:
        borders: Rising numbers; or how many buckets, for borders at quantiles. A column with few
            distinct values gets fewer.
        column, length: As in `Numeric`.

    Example:
        >>> encoder = tk.Encoder.fit("clicks", {"price": tk.features.Buckets([2, 4])})
        >>> encoder({"price": [None, 1.9, 2.0, 9.0]})["price"].tolist()
        [0, 1, 2, 3]
    """

    borders: int | Sequence[float] = 10

    def __post_init__(self) -> None:
        super().__post_init__()
        if isinstance(self.borders, str) or not isinstance(self.borders, Iterable):
            self._set(
                "borders", check_int("The number of buckets", self.borders, 2, _MOST_QUANTILES)
            )
            return
        borders = tuple(check_number("A border", border) for border in self.borders)
        if not borders or any(low >= high for low, high in itertools.pairwise(borders)):
            raise UsageError(f"Buckets takes one border or more, rising, not {list(borders)}.")
        self._set("borders", borders)


@dataclass(frozen=True)
class Cross(Step):
    """An encoder's step that gives an id for each combination of several columns' values.

    The id is a hash of the values, or 0 if any of them is missing.

    Args:
        columns: Two names or more. Each is a column with one text or whole number a row, or else
            the key of a `Buckets` step.
        size: The number of ids, 0 included.
        column, length: Other steps have these, and this one refuses them.

    Example:
        >>> encoder = tk.Encoder.fit("clicks", {"pair": tk.features.Cross(["user", "item"], 100)})
        >>> encoder({"user": ["ann", "ann", None], "item": [7, 8, 7]})["pair"].tolist()
        [3, 77, 0]
    """

    columns: Sequence[str]
    size: int

    def __post_init__(self) -> None:
        self._check_count("size", 2, MOST_IDS, is_optional=False)
        is_list = isinstance(self.columns, Iterable) and not isinstance(self.columns, str)
        columns = tuple(self.columns) if is_list else ()
        if len(columns) < 2 or not all(isinstance(name, str) for name in columns):
            raise UsageError(f"Cross takes a list of two columns or more, not {self.columns!r}.")
        if self.column or self.length:
            raise UsageError("Cross takes neither column= nor length=.")
        self._set("columns", columns)
