"""`TrackedDataset`, the base of every dataset that this package returns."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable
from typing import Any

import tensorflow as tf

from tfdata_kit.errors import UsageError
from tfdata_kit.pipeline.counters import Counters
from tfdata_kit.pipeline.external_state import ExternalState, listed_state, searched_state
from tfdata_kit.pipeline.origins import HasOrigin, noting_origin
from tfdata_kit.pipeline.resuming.cursor import Cursor, note_reader
from tfdata_kit.pipeline.resuming.route import Route
from tfdata_kit.pipeline.runtime.private_iterators import counting
from tfdata_kit.pipeline.runtime.private_tf import WrappedDataset
from tfdata_kit.pipeline.runtime.service_graph import without_lengths
from tfdata_kit.pipeline.scheduling import Schedule

_STOCK_METHODS = (
    *("apply", "batch", "cache", "concatenate", "enumerate", "filter", "flat_map", "ignore_errors"),
    *("interleave", "map", "padded_batch", "prefetch", "ragged_batch", "rebatch", "repeat", "scan"),
    *("shard", "shuffle", "skip", "take", "take_while", "unbatch", "window", "with_options"),
    *("bucket_by_sequence_length", "group_by_window", "snapshot", "sparse_batch", "unique"),
)


class TrackedDataset(HasOrigin, WrappedDataset):
    """Knows the counters and the external state of its steps, also after any stock method.

    Attributes:
        route: If a few numbers can tell a place in it.
    """

    def __init__(
        self,
        inner: tf.data.Dataset,
        counters: Iterable[Counters],
        schedule: Schedule,
        has_stock_steps: bool = True,
        route: Route | None = None,
    ) -> None:
        self.counters, self.schedule = tuple(dict.fromkeys(counters)), schedule
        self._has_stock_steps, self.route = has_stock_steps, route
        super().__init__(inner)

    def __iter__(self) -> Any:
        if not tf.executing_eagerly():
            return super().__iter__()
        note_reader(self)
        return Cursor.begin(self.route, self._new_pass) if self.route else self._new_pass()

    def _new_pass(self) -> Any:
        return counting(self.schedule.iterator(super().__iter__()))

    def external_state(self) -> list[ExternalState]:
        return searched_state(self) if self._has_stock_steps else listed_state(self)

    def stats(self) -> list[dict[str, Any]]:
        """Tells how many records each transform and filter has taken and given.

        The counts cover every epoch in this process so far, records that were prefetched included.
        Batches have this method too.

        Returns:
            A dict for each step, with its name as `stage`, and the records that came `in`, went
            `out`, were `dropped` and were `generated`.

        Example:
            >>> records = tk.PBDataset("clicks").filter(
            ...     lambda record: tk.filter_by_value(record, "item", "gt", 8)
            ... )
            >>> len(list(records)), records.stats()
            (1, [{'stage': 'filter', 'in': 6, 'out': 1, 'dropped': 5, 'generated': 0}])
        """
        return [stats for counters in self.counters for stats in counters.all_stats()]


def external_state_of(*datasets: tf.data.Dataset) -> list[ExternalState]:
    """Oldest first, which is the order that checkpoints store."""
    each = (
        d.external_state() if isinstance(d, TrackedDataset) else searched_state(d) for d in datasets
    )
    return sorted({state for states in each for state in states}, key=lambda state: state.serial)


def _keeping_counters(method: Callable[..., tf.data.Dataset]) -> Callable[..., TrackedDataset]:
    @functools.wraps(method)
    def keeps(self: TrackedDataset, *args: Any, **kwargs: Any) -> TrackedDataset:
        inputs = [d for d in (self, *args, *kwargs.values()) if isinstance(d, TrackedDataset)]
        counters = [own for dataset in inputs for own in dataset.counters]
        result = method(self, *args, **kwargs)
        if isinstance(result, TrackedDataset):  # As `apply` may give.
            return result
        return TrackedDataset(result, counters, self.schedule)

    return keeps


for _name in _STOCK_METHODS:
    setattr(
        TrackedDataset, _name, noting_origin(_keeping_counters(getattr(tf.data.Dataset, _name)))
    )


def ignoring_errors(dataset: TrackedDataset, *args: Any, **kwargs: Any) -> TrackedDataset:
    if names := [counters.name for counters in dataset.counters if counters.repeats_errors]:
        raise UsageError(
            f"{names[0]} never passes over an error, so ignore_errors would retry for ever. "
            "Pass on_corrupt='skip' to the source."
        )
    # A length that is not met is an error at every read, so the end would never come.
    kept = tf.data.Dataset.ignore_errors(without_lengths(dataset), *args, **kwargs)
    return TrackedDataset(kept, dataset.counters, Schedule())
