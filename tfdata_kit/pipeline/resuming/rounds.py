"""`RoundWatch`."""

from tfdata_kit.pipeline.randomness import PassKeys
from tfdata_kit.pipeline.runtime.private_iterators import Tally

# `repeated` reads each series of keys twice.
PASSES_PER_ROUND = 2


class RoundWatch:
    """Tells whether the rounds of a `repeat` have had the keys that follow from their numbers.

    Each round takes the next keys as it begins. So any other iterator of the same dataset, which
    may be inside a graph, moves the keys of all later ones.

    Args:
        undrawn: The number of the first pass of which nothing can have been read yet.
    """

    def __init__(self, keys: PassKeys, tally: Tally, undrawn: int) -> None:
        self._keys, self._readers = keys, keys.readers
        self._undrawn, self._read = undrawn, keys.count.passes_read
        self._is_alone = all(other is tally or other.has_ended for other in keys.repeaters)
        keys.repeaters.add(tally)

    def vouches_for(self, number: int) -> bool:
        """That the round under way has the pass of this number."""
        count = self._keys.count
        if count.passes == number + PASSES_PER_ROUND:  # Nothing else has drawn at all.
            return True
        # More have been drawn. If that was for rounds read ahead, just half of them were read.
        is_half = count.passes - self._undrawn == PASSES_PER_ROUND * (
            count.passes_read - self._read
        )
        return is_half and self._is_alone and self._readers == self._keys.readers
