"""How the ids of a column have changed from one fit of an encoder to the next."""

from typing import NamedTuple

import numpy as np

from tfdata_kit.features.encodings import Bucketed, Encoding, Hashed, LookedUp
from tfdata_kit.native.ids import FIRST_ID, MISSING_ID, UNSEEN_ID

NEW = -1


class IdChange(NamedTuple):
    """Attributes:
    earlier: For each id, the one that its value had, or `NEW`.
    first: The first id that stands for a value, rather than for a missing or rare one.
    """

    earlier: np.ndarray
    earlier_size: int
    first: int

    @classmethod
    def between(cls, old: Encoding | None, new: Encoding) -> "IdChange":
        earlier, old_size = np.full(new.size or 0, NEW), old and old.size or 0
        first = FIRST_ID if isinstance(new, LookedUp) else 1
        if old_size:
            earlier[MISSING_ID] = MISSING_ID
        if isinstance(old, LookedUp) and isinstance(new, LookedUp):
            found = old.vocabulary.ids(new.vocabulary.keys)
            earlier[UNSEEN_ID], earlier[first:] = UNSEEN_ID, np.where(found < first, NEW, found)
        elif isinstance(old, Bucketed) and isinstance(new, Bucketed):
            earlier[first:] = first + _earlier_buckets(old, new)
        elif isinstance(old, Hashed) and isinstance(new, Hashed):
            is_same = (old.size, old.sources) == (new.size, new.sources)
            earlier = np.arange(new.size) if is_same else earlier
        return cls(earlier, old_size, first)

    @property
    def is_same(self) -> bool:
        return np.array_equal(self.earlier, np.arange(self.earlier_size))

    def counts(self) -> dict[str, int]:
        kept = self.earlier[self.first :][self.earlier[self.first :] != NEW]
        return {
            "kept": len(kept),
            "new": len(self.earlier) - self.first - len(kept),
            "dropped": max(self.earlier_size - self.first, 0) - len(np.unique(kept)),
        }


def _earlier_buckets(old: Bucketed, new: Bucketed) -> np.ndarray:
    """For each new bucket, the old one that holds its middle. The outermost stay the outermost."""
    borders = np.array(new.sources[0].borders or [])
    middles = [-np.inf, *(borders[:-1] / 2 + borders[1:] / 2), np.inf][: len(borders) + 1]
    return np.searchsorted(old.sources[0].borders or [], middles, "right")
