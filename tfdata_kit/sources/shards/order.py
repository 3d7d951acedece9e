"""`PassOrder`: the order in which a worker reads its records, worked out without reading any."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from tfdata_kit.sources.shards import calls
from tfdata_kit.sources.shards.plan import ShardPlan
from tfdata_kit.sources.shards.reader import window_order


class PassOrder:
    """Of one pass over a plan that has records. A record's turn is its number in that order.

    Args:
        key: The first of the pass's keys, if it is shuffled.
        batch_size: As in a `BlockRequest`.
    """

    def __init__(
        self, plan: ShardPlan, key: tf.Tensor | None, window_blocks: int, batch_size: int
    ) -> None:
        self.plan, self._key, unit = plan, key, plan.bundle_size(batch_size) or 1
        blocks, lasts = tf.range(len(plan.rows), dtype=tf.int64), plan.call_ends(bundles=unit > 1)
        if key is not None:
            blocks, lasts = calls.dealt(plan, window_blocks, blocks, key)
        self.blocks = blocks.numpy()
        self._counts = plan.counts[self.blocks]
        self._borders = calls.call_borders(self._counts, lasts, unit).numpy()
        self.length = int(self._borders[-1])

    def calls(self, start: int, end: int) -> list[np.ndarray]:
        """Those that give these turns, as `calls.described` takes them."""
        starts, ends = self._borders[:-1], self._borders[1:]
        is_wanted = (starts < end) & (ends > start)
        starts, ends = starts[is_wanted], ends[is_wanted]
        lows, highs = np.maximum(starts, start), np.minimum(ends, end)
        if self._key is None:
            spans = calls.call_spans(self._counts, lows, highs)
            return [part.numpy() for part in (*spans, calls.call_seeds(None, spans[1]))]
        spans = calls.call_spans(self._counts, starts, ends)  # A window is mixed whole.
        seeds = calls.call_seeds(self._key, spans[1]).numpy()
        cuts = np.column_stack([seeds, lows - starts, highs - starts])
        return [*(part.numpy() for part in spans), cuts]

    def turn_of(self, number: int) -> int:
        """Of the record that has this number among those of all workers."""
        own, ends = number - self.plan.first_number, np.cumsum(self.plan.counts)
        row = np.searchsorted(ends, own, "right")
        read = int(np.cumsum(self._counts)[self.blocks == row][0] - (ends[row] - own))
        if self._key is None:
            return read
        call = np.searchsorted(self._borders, read, "right")
        start, end = self._borders[call - 1 : call + 1].tolist()
        order = window_order(self.calls(start, end)[-1][0, :3].tolist(), end - start)
        return start + int(np.flatnonzero(order == read - start)[0])


class Turns(NamedTuple):
    order: PassOrder
    start: int
    end: int


def read_turns(stretches: Sequence[Turns], bundle_size: int) -> tf.data.Dataset:
    """As `calls.made` gives them. The plans must have the same paths."""
    if not stretches:
        return calls.no_blocks()
    first_rows: dict[PassOrder, int] = {}
    parts, row_count = [], 0
    for order, start, end in stretches:
        if order not in first_rows:
            first_rows[order], row_count = row_count, row_count + len(order.blocks)
        first, last, *rest = order.calls(start, end)
        parts.append((first + first_rows[order], last + first_rows[order], *rest))
    plan = dataclasses.replace(
        stretches[0].order.plan,
        rows=np.concatenate([order.plan.rows[order.blocks] for order in first_rows]),
        owners=np.concatenate([order.plan.owners[order.blocks] for order in first_rows]),
    )
    wanted = tuple(map(np.concatenate, zip(*parts, strict=True)))
    blocks = tf.range(row_count, dtype=tf.int64)
    return calls.made(plan, calls.described(plan, blocks, wanted), bundle_size)
