"""What fitting makes of each step: an encoding, which holds every number that it needs.

Each is defined here, in NumPy. `cc/ops/parsing/encoding.cc` runs the same in the parser, from
`settings`, and `training/serving/` in stock ops. An encoder's file stores these fields by name.
"""

from __future__ import annotations

import enum
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pyarrow as pa

from tfdata_kit.features.cells import Cells
from tfdata_kit.features.keys import crossed, keys_of
from tfdata_kit.features.vocabulary import Vocabulary
from tfdata_kit.native.ids import FIRST_ID, MISSING_ID, UNSEEN_ID, fingerprints
from tfdata_kit.native.text import Text

Columns = Mapping[str, Cells]
_UNSEEN_MARGIN = 0.1


class EncodingKind(enum.IntEnum):
    SCALE = 0
    LOOKUP = 1
    HASH = 2
    BUCKETS = 3
    CLASS = 4


class Source(NamedTuple):
    """A column that an encoding reads.

    Attributes:
        has_whole_keys: Its values are whole numbers, so that the text "3.0" is the key "3".
        borders: If its value is its bucket.
    """

    column: str
    has_whole_keys: bool = False
    borders: list[float] | None = None


@dataclass(frozen=True, kw_only=True, eq=False)
class Encoding:
    """Attributes:
    step: How it is shown.
    length: Of a vector or a padded list. None for one value a row.
    warns_of_cuts: False if the user has chosen the length.
    missing_share: Of the training rows, if it is known.
    """

    kind: ClassVar[EncodingKind]
    dtype: ClassVar[str] = "int32"

    name: str
    step: str
    sources: list[Source]
    length: int | None = None
    warns_of_cuts: bool = True
    missing_share: float | None = None

    @property
    def width(self) -> int:
        return self.length or 1

    @property
    def size(self) -> int | None:
        """The number of ids."""
        return None

    @property
    def unseen_share(self) -> float:
        """The share of unseen values above which the user is warned."""
        return 1.0

    def settings(self) -> dict[str, Any]:
        return {}

    def apply(self, columns: Columns) -> np.ndarray:
        """`width` values for each row, end to end."""
        raise NotImplementedError

    def _numbers(self, source: Source, columns: Columns) -> np.ndarray:
        return columns[source.column].padded(self.width).numbers()

    def _buckets(self, source: Source, columns: Columns) -> np.ndarray:
        numbers = self._numbers(source, columns)
        ids = 1 + np.searchsorted(source.borders or [], numbers, "right")
        return np.where(np.isnan(numbers), MISSING_ID, ids).astype(np.int32)

    def _keys(self, source: Source, columns: Columns) -> pa.BinaryArray:
        if source.borders is None:
            return keys_of(columns[source.column].padded(self.width).values, source.has_whole_keys)
        ids = self._buckets(source, columns)
        return keys_of(pa.array(ids, mask=ids == MISSING_ID))


@dataclass(frozen=True, kw_only=True, eq=False)
class Scaled(Encoding):
    """The lists have an entry for each position of a vector, or else one.

    Attributes:
        limit: The largest magnitude of a result.
        blanks: The result for a missing value. None is NaN.
        lows, highs: The values that stand in for -inf and inf.
    """

    kind = EncodingKind.SCALE
    dtype = "float32"

    log: bool
    means: list[float]
    factors: list[float]
    limit: float
    blanks: list[float | None]
    lows: list[float]
    highs: list[float]

    def settings(self) -> dict[str, Any]:
        names = ("log", "means", "factors", "limit", "lows", "highs")
        blanks = [math.nan if blank is None else blank for blank in self.blanks]
        return {name: getattr(self, name) for name in names} | {"blanks": blanks}

    def apply(self, columns: Columns) -> np.ndarray:
        x = self._numbers(self.sources[0], columns).reshape(-1, self.width)
        finite = np.where(x == math.inf, self.highs, np.where(x == -math.inf, self.lows, x))
        filled = np.where(np.isnan(x), np.array(self.blanks, float), self.scale(finite))
        return filled.astype(np.float32).ravel()

    def scale(self, x: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):
            scaled = ((signed_log(x) if self.log else x) - self.means) * self.factors
        return np.clip(scaled, -self.limit, self.limit)


@dataclass(frozen=True, kw_only=True, eq=False)
class LookedUp(Encoding):
    """`counts` has the training values of each id. A row with an empty list counts as missing."""

    kind = EncodingKind.LOOKUP

    vocabulary: Vocabulary
    counts: np.ndarray

    @property
    def size(self) -> int:
        return self.vocabulary.size

    @property
    def rare_share(self) -> float:
        """Of the values that are there."""
        return float(self.counts[UNSEEN_ID] / max(self.counts[UNSEEN_ID:].sum(), 1))

    @property
    def unseen_share(self) -> float:
        return self.rare_share + _UNSEEN_MARGIN

    def apply(self, columns: Columns) -> np.ndarray:
        return self.vocabulary.ids(self._keys(self.sources[0], columns))


@dataclass(frozen=True, kw_only=True, eq=False)
class ClassIndex(LookedUp):
    """Of a text label: its place in the sorted vocabulary, or -1."""

    kind = EncodingKind.CLASS

    @property
    def unseen_share(self) -> float:
        return 0.0

    def apply(self, columns: Columns) -> np.ndarray:
        return np.maximum(super().apply(columns) - FIRST_ID, -1)


@dataclass(frozen=True, kw_only=True, eq=False)
class Hashed(Encoding):
    """With several sources, a cross."""

    kind = EncodingKind.HASH

    id_count: int

    @property
    def size(self) -> int:
        return self.id_count

    def settings(self) -> dict[str, Any]:
        return {"size": self.id_count}

    def apply(self, columns: Columns) -> np.ndarray:
        parts = [self._keys(source, columns) for source in self.sources]
        keys = Text.from_arrow(crossed(parts) if parts[1:] else parts[0])
        ids = 1 + (fingerprints(keys) % np.uint64(self.id_count - 1)).astype(np.int32)
        return np.where(keys.starts == keys.ends, np.int32(MISSING_ID), ids)


@dataclass(frozen=True, kw_only=True, eq=False)
class Bucketed(Encoding):
    kind = EncodingKind.BUCKETS

    @property
    def size(self) -> int:
        return len(self.sources[0].borders or []) + 2

    def apply(self, columns: Columns) -> np.ndarray:
        return self._buckets(self.sources[0], columns)


def signed_log(x: np.ndarray) -> np.ndarray:
    return np.copysign(np.log1p(np.abs(x)), x)
