"""Saves and restores everything that a run of `fit` has done so far."""

import json
import numbers
import os
from typing import Any

import keras
import tensorflow as tf

from tfdata_kit.records.parts import State, below, nested
from tfdata_kit.storage import filesystem
from tfdata_kit.training.archive import FILE_NAME, archive_path
from tfdata_kit.training.checkpoint import Checkpoint
from tfdata_kit.training.epochs import Epochs
from tfdata_kit.training.variables import load_arrays, save_arrays

# What EarlyStopping, ReduceLROnPlateau and ModelCheckpoint remember, besides `best_weights`.
_CALLBACK_STATE = ("wait", "best", "best_epoch", "stopped_epoch", "cooldown_counter")


class RunState:
    """The last of `callbacks` is the history."""

    def __init__(
        self,
        directory: filesystem.PathLike,
        model: keras.Model,
        epochs: Epochs,
        callbacks: list[keras.callbacks.Callback],
        validation: Any,
    ) -> None:
        self._path = archive_path(os.path.join(filesystem.normalize(directory), FILE_NAME))
        self._model, self._epochs, self._callbacks = model, epochs, callbacks
        others = [validation] if isinstance(validation, tf.data.Dataset) else []
        self._checkpoint = Checkpoint(
            epochs.iterator, datasets=others, model=model, steps=epochs.variables
        )

    def exists(self) -> bool:
        return self._checkpoint.exists(self._path)

    def save(self, epoch: int, is_stopped: bool) -> None:
        history = self._callbacks[-1]
        self._checkpoint.iterator = self._epochs.iterator
        self._checkpoint.values = {
            "epoch": epoch,
            "stopped": is_stopped,
            "history": json.loads(json.dumps([history.epoch, history.history], default=_plain)),
            "callbacks": {name: _numbers_of(c) for name, c in self._named_callbacks().items()},
        }
        arrays = {"metrics": self._model.metrics_variables} | {
            name: getattr(callback, "best_weights", None) or []
            for name, callback in self._named_callbacks().items()
        }
        self._checkpoint.save(self._path, extra=nested("arrays", save_arrays(arrays)))

    def restore(self) -> tuple[int, bool, list[Any]]:
        """Returns the epoch, whether a callback stopped the run, and the epoch's metric sums."""
        arrays: State = below("arrays", self._checkpoint.restore(self._path))
        values, history = self._checkpoint.values, self._callbacks[-1]
        history.epoch, history.history = values["history"]
        for name, callback in self._named_callbacks().items():
            vars(callback).update(values["callbacks"].get(name, {}))
            if weights := load_arrays(arrays, name):
                callback.best_weights = weights
        return values["epoch"], values["stopped"], load_arrays(arrays, "metrics")

    def _named_callbacks(self) -> dict[str, keras.callbacks.Callback]:
        """By class and number within it, so that a restart may add or drop others."""
        kinds = [type(callback).__name__ for callback in self._callbacks]
        return {
            f"{kind}{kinds[:i].count(kind)}": self._callbacks[i] for i, kind in enumerate(kinds)
        }


def _numbers_of(callback: keras.callbacks.Callback) -> dict[str, Any]:
    values = {name: getattr(callback, name, None) for name in _CALLBACK_STATE}
    return {name: _plain(v) for name, v in values.items() if isinstance(v, numbers.Real)}


def _plain(value: Any) -> Any:
    return keras.ops.convert_to_numpy(value).tolist() if hasattr(value, "dtype") else value
