"""Saves and restores everything that a run of `fit` has done so far."""

import json
import numbers
from collections import Counter
from typing import Any

import keras
import tensorflow as tf

from tfdata_kit.io import json_values
from tfdata_kit.pipeline.external_state import Pieces
from tfdata_kit.training.checkpoints.checkpoint import Checkpoint
from tfdata_kit.training.checkpoints.series import Saved, Series
from tfdata_kit.training.checkpoints.variables import assign, load_arrays, save_arrays
from tfdata_kit.training.runs.epochs import Epochs

_RESUMABLE = (
    keras.callbacks.EarlyStopping,
    keras.callbacks.ReduceLROnPlateau,
    keras.callbacks.ModelCheckpoint,
)
# What those remember, besides `best_weights`.
_CALLBACK_STATE = ("wait", "best", "best_epoch", "stopped_epoch", "cooldown_counter")


class RunState:
    """Attributes:
    epoch: The one under way.
    is_stopped: Whether a callback has ended the run for good.
    """

    def __init__(
        self,
        series: Series,
        model: keras.Model,
        epochs: Epochs,
        others: list[tf.data.Dataset],
        steps: dict[str, int],
        max_to_keep: int,
    ) -> None:
        self.series, self._steps, self._model, self._epochs = series, steps, model, epochs
        self._checkpoint = Checkpoint(
            epochs.iterator,
            datasets=others,
            max_to_keep=max_to_keep,
            model=model,
            steps=epochs.variables,
        )
        self._checkpoint.team = epochs.team
        self._arrays: Pieces = {}
        self.epoch, self.is_stopped = 0, False

    def save(self, callbacks: list[keras.callbacks.Callback], trained: int) -> None:
        """After so many steps of this epoch."""
        named = _named(callbacks)
        values = {name: _remembered(callback) for name, callback in named.items()}
        self._checkpoint.values = {
            "epoch": self.epoch,
            "steps": self._steps,
            "stopped": self.is_stopped,
            "callbacks": json.loads(json_values.dumps(values)),
        }
        arrays = {
            name: c.best_weights or []
            for name, c in named.items()
            if isinstance(c, keras.callbacks.EarlyStopping)
        }
        arrays["metrics"] = self._model.metrics_variables
        ahead = self._epochs.note_steps(trained)
        self._checkpoint.add_to(self.series, save_arrays(arrays), ahead)

    def restore(self, saved: Saved) -> None:
        """Keras resets callbacks and metrics later, so those have their own methods."""
        self._arrays = self._checkpoint.go_on_from(saved)
        self.epoch, self.is_stopped = map(self._checkpoint.values.__getitem__, ("epoch", "stopped"))
        self._epochs.on_restored()

    def restore_callbacks(self, callbacks: list[keras.callbacks.Callback]) -> None:
        for name, callback in _named(callbacks).items() if self._arrays else ():
            vars(callback).update(self._checkpoint.values["callbacks"].get(name, {}))
            if weights := load_arrays(self._arrays, name):
                callback.best_weights = weights

    def restore_metrics(self) -> None:
        sums = load_arrays(self._arrays, "metrics")
        for variable, value in zip(self._model.metrics_variables, sums, strict=False):
            assign(variable, value)


def _named(callbacks: list[keras.callbacks.Callback]) -> dict[str, keras.callbacks.Callback]:
    """By class and number within it, so that a restart may add or drop others."""
    counts: Counter[str] = Counter()
    named = {}
    for callback in callbacks:
        kind = type(callback).__name__
        named[f"{kind}{counts[kind]}"] = callback
        counts[kind] += 1
    return named


def _remembered(callback: keras.callbacks.Callback) -> dict[str, Any]:
    if isinstance(callback, keras.callbacks.History):
        return {"epoch": callback.epoch, "history": callback.history}
    names = _CALLBACK_STATE if isinstance(callback, _RESUMABLE) else ()
    values = {name: getattr(callback, name, None) for name in names}
    return {name: value for name, value in values.items() if isinstance(value, numbers.Real)}
