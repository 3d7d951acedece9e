"""`fit`."""

import warnings
from typing import Any

import keras
import tensorflow as tf

from tfdata_kit.errors import UsageError, check_int
from tfdata_kit.storage.filesystem import PathLike
from tfdata_kit.training.epochs import Epochs
from tfdata_kit.training.run_state import RunState

Logs = dict[str, Any] | None


def fit(
    model: keras.Model,
    dataset: tf.data.Dataset,
    *,
    checkpoint_dir: PathLike | None = None,
    save_every: int | None = None,
    **fit_args: Any,
) -> keras.callbacks.History:
    """`model.fit` that trains on every batch of every epoch, and can resume exactly.

    When a dataset's length is unknown, Keras silently cuts later epochs to the first one's length
    plus one. This calls it once an epoch instead. Callbacks and the history span all epochs.

    Args:
        checkpoint_dir: Gets the variables of the model and its optimizer, the input's position,
            the history and the state of Keras's own callbacks, in one file, after each epoch. If
            that file exists, the run goes on from it.
        save_every: Saves after this many batches too.
        **fit_args: Those of `model.fit`.
    """
    if not isinstance(dataset, tf.data.Dataset):
        raise UsageError(f"fit takes a tf.data.Dataset, not {type(dataset).__name__}.")
    if save_every is not None:
        check_int("save_every", save_every, 1)
        if checkpoint_dir is None:
            raise UsageError("save_every needs checkpoint_dir.")
        if _is_distributed(model):
            raise UsageError("A tf.distribute strategy reads ahead, so leave out save_every.")
    return _Run(model, dataset, checkpoint_dir, save_every, fit_args).run()


def _is_distributed(model: keras.Model) -> bool:
    return getattr(model, "_distribute_strategy", None) is not None


class _Run(keras.callbacks.Callback):
    """Ends each `model.fit` after an epoch, and shows the user's callbacks one unbroken run."""

    def __init__(
        self,
        model: keras.Model,
        dataset: tf.data.Dataset,
        checkpoint_dir: PathLike | None,
        save_every: int | None,
        fit_args: dict[str, Any],
    ) -> None:
        super().__init__()
        self.set_model(model)
        self._spec, self._save_every = dataset.element_spec, save_every
        self._epoch = fit_args.pop("initial_epoch", 0)
        self._epochs = Epochs(dataset, fit_args.pop("steps_per_epoch", None))
        self._args = {"epochs": 1, "shuffle": False} | fit_args
        own: Any = self._args.pop("callbacks", None) or []
        self._history = keras.callbacks.History()
        members = [
            *(own.callbacks if isinstance(own, keras.callbacks.CallbackList) else own),
            self._history,
        ]
        self._callbacks = keras.callbacks.CallbackList(
            members,
            model=model,
            epochs=self._args["epochs"],
            steps=self._epochs.length,
            verbose=self._args.get("verbose", "auto"),
        )
        for hook in ("begin", "end", "batch_begin", "batch_end"):
            setattr(self, f"on_test_{hook}", getattr(self._callbacks, f"on_test_{hook}"))
        validation = self._args.get("validation_data")
        self._state = (
            None
            if checkpoint_dir is None
            else RunState(checkpoint_dir, model, self._epochs, members, validation)
        )
        self._is_stopped = False
        self._first_step = self._saved_step = 0
        self._metric_sums: list[Any] = []
        self._logs: dict[str, Any] = {}

    def run(self) -> keras.callbacks.History:
        model, state = self.model, self._state
        resumes = state is not None and state.exists()
        if resumes or _is_distributed(model):
            # Tracing makes the variables without a step, and without using up a batch.
            strategy, step = model.distribute_strategy, model.train_step
            tf.function(lambda batch: strategy.run(step, (batch,))).get_concrete_function(
                self._spec
            )
        model.stop_training = False
        self._callbacks.on_train_begin()
        if state and resumes:
            self._epoch, self._is_stopped, self._metric_sums = state.restore()
        while self._epoch < self._args["epochs"] and not self._is_stopped:
            self._train_epoch()
            self._epoch += 1
            self._epochs.advance()
            self._save()
        model.stop_training, model.history = self._is_stopped, self._history
        self._callbacks.on_train_end(self._logs)
        return self._history

    def _train_epoch(self) -> None:
        self._first_step = self._saved_step = int(self._epochs.step)
        left = self._epochs.length and self._epochs.length - self._first_step
        with warnings.catch_warnings():
            if not left:
                warnings.filterwarnings("ignore", "Your input ran out of data")
            self.model.fit(
                self._epochs.rest(),
                initial_epoch=self._epoch,
                steps_per_epoch=left or None,
                callbacks=[self],
                **self._args,
            )

    def _save(self) -> None:
        if self._state:
            self._state.save(self._epoch, self._is_stopped)

    def on_epoch_begin(self, epoch: int, logs: Logs = None) -> None:
        self._logs = {}
        if self._first_step:
            for variable, value in zip(
                self.model.metrics_variables, self._metric_sums, strict=False
            ):
                variable.assign(value)
            # The checkpoint may be of the epoch's last step, and then Keras has no logs.
            self._logs = self.model.get_metrics_result()
        self._callbacks.on_epoch_begin(epoch, logs)

    def on_train_batch_begin(self, batch: int, logs: Logs = None) -> None:
        self._callbacks.on_train_batch_begin(self._first_step + batch, logs)

    def on_train_batch_end(self, batch: int, logs: Logs = None) -> None:
        self._callbacks.on_train_batch_end(self._first_step + batch, logs)
        if every := self._save_every:
            step = int(self._epochs.step)
            if step // every > self._saved_step // every:
                self._saved_step = step
                self._save()

    def on_epoch_end(self, epoch: int, logs: Logs = None) -> None:
        self._logs = self._logs | (logs or {})
        self._callbacks.on_epoch_end(epoch, self._logs)
        self._is_stopped, self.model.stop_training = self.model.stop_training, True
