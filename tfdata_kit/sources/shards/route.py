"""`ShardRoute`."""

import functools
import json

import tensorflow as tf

from tfdata_kit.pipeline.blocks import BlockRequest
from tfdata_kit.pipeline.randomness import PassKeys, keys_of_pass
from tfdata_kit.pipeline.resuming.route import Passes, Place, Source, not_for_others
from tfdata_kit.pipeline.resuming.trail import Trail
from tfdata_kit.sources.shards import leftovers
from tfdata_kit.sources.shards.order import PassOrder, Turns, read_turns
from tfdata_kit.sources.shards.plan import ShardPlan


class ShardRoute(Source):
    """A worker's order follows from the data, the pass's key and the number of workers.

    A place has:
        workers: Each number of workers that this pass has had, and the records that each of them
            has taken. The first divide the dataset, and later ones what was left.
        worker: Which of the last ones this is.
        batch_size: That of the first ones, on which a shuffle's windows depend.
        seeds_to_share: How many of the key's seeds another worker must have, to have this key.
    """

    name = "shards"

    def __init__(self, plan: ShardPlan, request: BlockRequest, keys: PassKeys | None) -> None:
        self._plan, self._request, self._share = plan, request, plan.options.share
        self.keys, self.size = keys, plan.raw_size
        self._known: tuple[str, list[Turns]] = ("", [])

    def start(self, passes: Passes) -> Place:
        is_free = self.keys is None or self._share.workers == 1
        is_from_cluster = self.keys is not None and self.keys.is_from_cluster
        return self._own_start(
            passes,
            workers=[[self._share.workers, 0]],
            worker=self._share.number,
            batch_size=self._request.batch_size,
            seeds_to_share=0 if is_free else 1 if is_from_cluster else 2,
        )

    def after(self, place: Place, count: int, trail: Trail) -> Place:
        *earlier, (workers, taken) = place["workers"]
        return place | {"workers": [*earlier, [workers, taken + count]]}

    def left(self, place: Place) -> int:
        start, end = self._share.span(self._total(place))
        return max(end - start - place["workers"][-1][1], 0)

    def is_own(self, place: Place) -> bool:
        return (place["worker"], place["workers"][-1][0]) == self._share[:2]

    def is_even(self, place: Place) -> bool:
        return self._share.remainder != "keep" or not self._total(place) % self._share.workers

    def handed_over(self, place: Place) -> Place:
        history = [[workers, taken] for workers, taken in place["workers"] if taken]
        if not history:
            return self.start({self.keys: place["key"][-1]} if self.keys is not None else {})
        shared = place["seeds_to_share"]
        if self.keys is not None and place["key"][:shared] != self.keys.seeds[:shared]:
            raise not_for_others(
                "it had another seed, so nothing tells the others' order. All workers need the "
                "same seed=, and the same tf.random.set_seed if any"
            )
        if history[-1][0] != self._share.workers:
            history.append([self._share.workers, 0])
        own = place | {"workers": history, "worker": self._share.number}
        if history[1:]:
            self._share.announced_span(self._total(own))
        return own

    def open(self, place: Place, trail: Trail) -> tf.data.Dataset:
        if place["workers"][1:]:
            turns, (start, end) = self._left(place), self._share.span(self._total(place))
        else:
            start, end = 0, self._plan.length or 0
            turns = [Turns(self._orders(place)(self._plan), start, end)] if end else []
        own = leftovers.part_of(turns, start + place["workers"][-1][1], end)
        bundle_size = self._plan.bundle_size(self._request.batch_size)
        strings = read_turns(own, bundle_size)
        return strings.unbatch() if bundle_size else strings

    def _total(self, place: Place) -> int:
        """The records that the last workers divide."""
        return leftovers.length_of(self._left(place)) if place["workers"][1:] else self._plan.total

    def _orders(self, place: Place) -> functools.partial[PassOrder]:
        key = place["key"] and keys_of_pass(place["key"]).take(1).get_single_element()
        window = self._request.shuffle.window_blocks if self._request.shuffle else 0
        return functools.partial(
            PassOrder, key=key, window_blocks=window, batch_size=place["batch_size"]
        )

    def _left(self, place: Place) -> list[Turns]:
        """By all workers before the last ones."""
        (workers, taken), *later = earlier = place["workers"][:-1]
        if (name := json.dumps([place["key"], place["batch_size"], earlier])) != self._known[0]:
            order, whole, total = self._orders(place), self._plan.whole, self._plan.total
            spans = leftovers.spans_of(self._share, workers, total)
            left = leftovers.left_by_first_workers(
                spans, total, taken, lambda start, end: order(whole.between(start, end))
            )
            for workers, taken in later:
                spans = leftovers.spans_of(self._share, workers, leftovers.length_of(left))
                left = leftovers.left_by_later_workers(left, spans, taken)
            self._known = name, left
        return self._known[1]
