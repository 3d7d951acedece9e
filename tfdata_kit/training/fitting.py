"""`fit`."""

import warnings
from typing import Any

import keras
import tensorflow as tf

_BATCH_HOOKS = [
    f"on_{mode}_batch_{edge}" for mode in ("train", "test") for edge in ("begin", "end")
]


class _OneEpoch(keras.callbacks.Callback):
    """Ends `model.fit` after an epoch, and shows the user's callbacks one unbroken run."""

    def __init__(self, callbacks: keras.callbacks.CallbackList) -> None:
        super().__init__()
        self._callbacks = callbacks
        self.was_stopped = False
        self.logs: dict[str, Any] = {}
        for hook in (*_BATCH_HOOKS, "on_epoch_begin", "on_test_begin", "on_test_end"):
            setattr(self, hook, getattr(callbacks, hook))

    def on_epoch_end(self, epoch: int, logs: dict[str, Any] | None = None) -> None:
        self.logs = dict(logs or {})
        self._callbacks.on_epoch_end(epoch, self.logs)
        self.was_stopped, self.model.stop_training = self.model.stop_training, True


def fit(model: keras.Model, dataset: tf.data.Dataset, **fit_args: Any) -> keras.callbacks.History:
    """`model.fit` that trains on every batch of every epoch, however their lengths vary.

    When a dataset's length is unknown, Keras silently cuts later epochs to the first one's length
    plus one. This calls it once an epoch instead. Callbacks, such as early stopping, and the
    history span all epochs. `fit_args` are those of `model.fit`.
    """
    fit_args.setdefault("shuffle", False)  # Keras cannot shuffle a dataset, and warns of that.
    lengths = [
        d.cardinality()
        for d in (dataset, fit_args.get("validation_data"))
        if isinstance(d, tf.data.Dataset)
    ]
    if fit_args.get("steps_per_epoch") or tf.data.UNKNOWN_CARDINALITY not in lengths:
        return model.fit(dataset, **fit_args)

    epochs, first = fit_args.pop("epochs", 1), fit_args.pop("initial_epoch", 0)
    history = keras.callbacks.History()
    own = fit_args.pop("callbacks", None)
    members = [
        *(own.callbacks if isinstance(own, keras.callbacks.CallbackList) else own or ()),
        history,
    ]
    callbacks = keras.callbacks.CallbackList(
        members, model=model, epochs=epochs, steps=None, verbose=fit_args.get("verbose", "auto")
    )
    one_epoch = _OneEpoch(callbacks)
    model.stop_training = False
    callbacks.on_train_begin()
    for epoch in range(first, epochs):
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Your input ran out of data")
            model.fit(
                dataset, epochs=epochs, initial_epoch=epoch, callbacks=[one_epoch], **fit_args
            )
        if one_epoch.was_stopped:
            break
    model.stop_training, model.history = one_epoch.was_stopped, history
    callbacks.on_train_end(one_epoch.logs)
    return history
