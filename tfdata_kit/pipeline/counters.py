"""The counts that each stage of a pipeline keeps."""

from __future__ import annotations

import functools
import weakref
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import tensorflow as tf

from tfdata_kit.errors import UsageError
from tfdata_kit.native import ops
from tfdata_kit.native.ops import functions
from tfdata_kit.native.ops.config import pack
from tfdata_kit.pipeline.external_state import ExternalState
from tfdata_kit.pipeline.runtime.interrupts import stream_iterator
from tfdata_kit.pipeline.runtime.private_tf import WrappedDataset
from tfdata_kit.pipeline.runtime.service_graph import without_lengths

_COUNTERS = ("in", "out", "dropped", "generated", "noticed", "warm", "forgotten")
_STOCK_METHODS = (
    *("apply", "batch", "cache", "concatenate", "enumerate", "filter", "flat_map", "ignore_errors"),
    *("interleave", "map", "padded_batch", "prefetch", "ragged_batch", "rebatch", "repeat", "scan"),
    *("shard", "shuffle", "skip", "take", "take_while", "unbatch", "window", "with_options"),
    *("bucket_by_sequence_length", "group_by_window", "snapshot", "sparse_batch", "unique"),
)


class Counters(ExternalState):
    """Native state that the ops find by `id`.

    Args:
        extras: The counters beyond the usual four that `stats` shows, with the names it uses.

    Attributes:
        feeds_buffer: Whether a later stage holds many records back, as a shuffle does.
        repeats_errors: Whether it stays at an error, and raises it at every read.
    """

    feeds_buffer = repeats_errors = False

    def __init__(self, name: str, extras: dict[str, str] | None = None) -> None:
        super().__init__(name)
        self._extras = extras or {}
        self.handle = functions.state_hold(self.id)
        weakref.finalize(self, functions.state_release, self.handle).atexit = False

    def counts(self) -> dict[str, int]:
        counts = np.empty(len(_COUNTERS), np.int64)
        functions.state_counts(self.handle, counts)
        return dict(zip(_COUNTERS, counts.tolist(), strict=True))

    def stats(self) -> dict[str, Any]:
        counts = self.counts()
        extras = {shown: counts[counter] for counter, shown in self._extras.items()}
        return {"stage": self.name, **{name: counts[name] for name in _COUNTERS[:4]}, **extras}

    def on_batches(self, info: Any, schema: Any, outputs: Any) -> None:
        """Hears that `to_batches` parses these outputs from records that came through here."""

    def count_verdicts(self, keep: tf.Tensor) -> tf.Tensor:
        """Passes on the verdicts of a filter."""
        return tf.reshape(ops.wrappers.tdk_count(keep, config=pack(id=self.id)), tf.shape(keep))


class CountedDataset(WrappedDataset):
    """A dataset that knows the counters it came through, also after any stock method."""

    def __init__(
        self, inner: tf.data.Dataset, counters: Iterable[Counters], is_stream: bool
    ) -> None:
        self.counters, self._is_stream = tuple(dict.fromkeys(counters)), is_stream
        super().__init__(inner)

    def __iter__(self) -> Any:
        return stream_iterator(super().__iter__()) if self._is_stream else super().__iter__()

    def stats(self) -> list[dict[str, Any]]:
        """For each transform and filter, the records that came `in`, went `out`, were `dropped`
        and were `generated`.

        The counts cover every pass in this process so far, records that were prefetched included.
        """
        return [stage.stats() for stage in self.counters]


def _keeping_counters(method: Callable[..., tf.data.Dataset]) -> Callable[..., CountedDataset]:
    @functools.wraps(method)
    def keeps(self: CountedDataset, *args: Any, **kwargs: Any) -> CountedDataset:
        inputs = [d for d in (self, *args, *kwargs.values()) if isinstance(d, CountedDataset)]
        counters = [stage for dataset in inputs for stage in dataset.counters]
        result = method(self, *args, **kwargs)
        if isinstance(result, CountedDataset):  # As `apply` may give.
            return result
        return CountedDataset(result, counters, self._is_stream)

    return keeps


for _name in _STOCK_METHODS:
    setattr(CountedDataset, _name, _keeping_counters(getattr(tf.data.Dataset, _name)))


def ignoring_errors(dataset: CountedDataset, *args: Any, **kwargs: Any) -> CountedDataset:
    if names := [stage.name for stage in dataset.counters if stage.repeats_errors]:
        raise UsageError(
            f"{names[0]} never passes over an error, so ignore_errors would retry for ever. "
            "Pass on_corrupt='skip' to the source."
        )
    # A length that is not met is an error at every read, so the end would never come.
    kept = tf.data.Dataset.ignore_errors(without_lengths(dataset), *args, **kwargs)
    return CountedDataset(kept, dataset.counters, False)
