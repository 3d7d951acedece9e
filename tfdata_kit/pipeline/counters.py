"""`Counters`."""

from __future__ import annotations

import weakref
from typing import Any

import numpy as np
import tensorflow as tf

from tfdata_kit.native import ops
from tfdata_kit.native.config import pack
from tfdata_kit.native.ops import functions
from tfdata_kit.pipeline.external_state import ExternalState

_COUNTERS = ("in", "out", "dropped", "generated", "noticed", "warm", "forgotten")


class Counters(ExternalState):
    """The records that one step has counted. They are native, and its op finds them by `id`.

    Args:
        extras: The counters beyond the usual four that `stats` shows, with the names it uses.

    Attributes:
        feeds_buffer: Whether a later step holds many records back, as a shuffle does.
        repeats_errors: Whether it stays at an error, and raises it at every read.
    """

    feeds_buffer = repeats_errors = False

    def __init__(self, name: str, extras: dict[str, str] | None = None) -> None:
        super().__init__(name)
        self._extras = extras or {}
        self.handle = functions.state_hold(self.id)
        weakref.finalize(self, functions.state_release, self.handle).atexit = False

    @property
    def kind(self) -> str:
        """`split_flow` for `split_flow[a]`."""
        return self.name.partition("[")[0]

    def counts(self) -> dict[str, int]:
        counts = np.empty(len(_COUNTERS), np.int64)
        functions.state_counts(self.handle, counts)
        return dict(zip(_COUNTERS, counts.tolist(), strict=True))

    def stats(self) -> dict[str, Any]:
        counts = self.counts()
        extras = {shown: counts[counter] for counter, shown in self._extras.items()}
        return {"stage": self.name, **{name: counts[name] for name in _COUNTERS[:4]}, **extras}

    def all_stats(self) -> list[dict[str, Any]]:
        """Of every step that this stands for."""
        return [self.stats()]

    def on_batches(self, info: Any, schema: Any, outputs: Any) -> None:
        """Hears that `to_batches` parses these outputs from records that came through here."""

    def count_verdicts(self, keep: tf.Tensor) -> tf.Tensor:
        """Passes on the verdicts of a filter."""
        return tf.reshape(ops.wrappers.tdk_count(keep, config=pack(id=self.id)), tf.shape(keep))
