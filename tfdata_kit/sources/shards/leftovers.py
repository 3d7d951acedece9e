"""Works out which records of a pass none of its synchronous workers has taken."""

import collections
import itertools
from collections.abc import Callable, Iterable, Sequence

from tfdata_kit.sources.shards.order import PassOrder, Turns
from tfdata_kit.sources.share import Share

Span = tuple[int, int]


def left_by_first_workers(
    spans: Sequence[Span], total: int, taken: int, order_of: Callable[[int, int], PassOrder]
) -> list[Turns]:
    """Each record once: also those in no span, or in two, by `remainder=`.

    Args:
        spans: Each worker's stretch of the `total` records, of which it has `taken` so many.
    """
    orders = [order_of(start, end) for start, end in spans if start < end]
    gone = {order: [(0, taken)] for order in orders}
    holders: dict[int, dict[PassOrder, int]] = collections.defaultdict(dict)
    for pair in itertools.pairwise(orders):
        for number in range(pair[1].plan.first_number, pair[0].plan.first_number + pair[0].length):
            holders[number].update({order: order.turn_of(number) for order in pair})
    for turns in holders.values():
        is_taken = min(turns.values()) < taken
        for order, turn in list(turns.items())[not is_taken :]:
            gone[order].append((turn, turn + 1))
    gone |= {order_of(start, end): [] for start, end in _gaps(spans, total)}
    return [Turns(o, start, end) for o, own in gone.items() for start, end in _gaps(own, o.length)]


def left_by_later_workers(left: list[Turns], spans: Sequence[Span], taken: int) -> list[Turns]:
    """Of workers that have divided what was `left`."""
    gone = [(start, min(start + taken, end)) for start, end in spans]
    return [turns for gap in _gaps(gone, length_of(left)) for turns in part_of(left, *gap)]


def spans_of(share: Share, workers: int, total: int) -> list[Span]:
    return [Share(number, workers, share.remainder).span(total) for number in range(workers)]


def length_of(stretches: Iterable[Turns]) -> int:
    return sum(end - start for _, start, end in stretches)


def part_of(stretches: Iterable[Turns], low: int, high: int) -> list[Turns]:
    """When they lie end to end."""
    part = []
    for order, start, end in stretches:
        if (first := start + max(low, 0)) < (last := min(end, start + high)):
            part.append(Turns(order, first, last))
        low, high = low - (end - start), high - (end - start)
    return part


def _gaps(spans: Iterable[Span], total: int) -> list[Span]:
    gaps, reached = [], 0
    for start, end in [*sorted(spans), (total, total)]:
        if reached < start:
            gaps.append((reached, start))
        reached = max(reached, end)
    return gaps
