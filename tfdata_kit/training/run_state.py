"""Saves and restores everything that a run of `fit` has done so far."""

import json
import numbers
from collections import Counter
from typing import Any

import keras
import tensorflow as tf

from tfdata_kit.io import json_values
from tfdata_kit.pipeline.external_state import Pieces
from tfdata_kit.training.checkpoint import Checkpoint
from tfdata_kit.training.epochs import Epochs
from tfdata_kit.training.variables import load_arrays, save_arrays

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
        path: str,
        model: keras.Model,
        epochs: Epochs,
        others: list[tf.data.Dataset],
        steps: dict[str, int],
    ) -> None:
        self.path, self._steps = path, steps
        self._checkpoint = Checkpoint(
            epochs.iterator, datasets=others, model=model, steps=epochs.variables
        )
        self._model = model
        self._arrays: Pieces = {}
        self.epoch, self.is_stopped = 0, False

    def save(self, callbacks: list[keras.callbacks.Callback]) -> None:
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
        self._checkpoint.save(self.path, extra=save_arrays(arrays))

    def restore(self) -> None:
        """Keras resets callbacks and metrics later, so those have their own methods."""
        self._arrays = self._checkpoint.restore(self.path)
        self.epoch, self.is_stopped = map(self._checkpoint.values.__getitem__, ("epoch", "stopped"))

    def restore_callbacks(self, callbacks: list[keras.callbacks.Callback]) -> None:
        for name, callback in _named(callbacks).items() if self._arrays else ():
            vars(callback).update(self._checkpoint.values["callbacks"].get(name, {}))
            if weights := load_arrays(self._arrays, name):
                callback.best_weights = weights

    def restore_metrics(self) -> None:
        sums = load_arrays(self._arrays, "metrics")
        for variable, value in zip(self._model.metrics_variables, sums, strict=False):
            variable.assign(value)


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
