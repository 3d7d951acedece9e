"""`fit`."""

import contextlib
import inspect
import logging
import math
import numbers
import warnings
from collections.abc import Iterator
from typing import Any

import keras
import tensorflow as tf

from tfdata_kit.errors import UsageError, check_int, check_keywords, warn_data
from tfdata_kit.io.filesystem import PathLike, StorageOptions
from tfdata_kit.pipeline.runtime.interrupts import keyboard_interrupts
from tfdata_kit.training.archive import archive_path, has_archive
from tfdata_kit.training.checkpoint import reopen_for
from tfdata_kit.training.epochs import Epochs
from tfdata_kit.training.model_io import note_training
from tfdata_kit.training.run_state import RunState
from tfdata_kit.training.tf_errors import own_message_first

Logs = dict[str, Any] | None
_STEPS = ("steps_per_epoch", "validation_steps")
_log = logging.getLogger("tfdata_kit")


def fit(
    model: keras.Model,
    dataset: tf.data.Dataset,
    *,
    checkpoint_dir: PathLike | None = None,
    save_every: int | None = None,
    storage_options: StorageOptions = None,
    **fit_args: Any,
) -> keras.callbacks.History:
    """`model.fit` that trains on every batch of every epoch, and can resume exactly.

    When a dataset's length is unknown, Keras silently cuts later epochs to the first one's length
    plus one. This does not.

    Args:
        checkpoint_dir: Gets the variables of the model and its optimizer, the input's position,
            the history and the state of Keras's own callbacks, in one file, after each epoch and
            when a callback stops training. If that file exists, the run goes on from it, with
            the version of the data that it had. It may be an `s3://` URI, with `storage_options`.
        save_every: Saves after this many batches too.
        **fit_args: Those of `model.fit`. With `steps_per_epoch`, an epoch goes on where the last
            one stopped, and is cut short by the data's end; the next one then starts a new pass.
    """
    if not isinstance(dataset, tf.data.Dataset):
        raise UsageError(f"fit takes a tf.data.Dataset, not {type(dataset).__name__}.")
    _check_keywords(model, fit_args)
    note_training(model, dataset)
    with model.distribute_strategy.scope():
        is_distributed = tf.distribute.has_strategy()
    if save_every is not None:
        check_int("save_every", save_every, 1)
        if checkpoint_dir is None:
            raise UsageError("save_every needs checkpoint_dir.")
        if is_distributed:
            raise UsageError("A tf.distribute strategy reads ahead, so leave out save_every.")
    others = [d for d in [fit_args.get("validation_data")] if isinstance(d, tf.data.Dataset)]
    path = None if checkpoint_dir is None else archive_path(checkpoint_dir, storage_options)
    if resumes := path and has_archive(path):
        # The program may have taken these from the length of the data as it is now.
        fit_args |= reopen_for(str(path), [dataset, *others]).get("steps", {})
    steps = {
        name: int(fit_args[name])
        for name in _STEPS
        if isinstance(fit_args.get(name), numbers.Integral)
    }
    epochs = Epochs(dataset, fit_args.pop("steps_per_epoch", None))
    feed = epochs.feed(fit_args.pop("class_weight", None), is_distributed)
    arguments: dict[str, Any] = {"epochs": 1, "shuffle": False, "verbose": "auto"} | fit_args
    state = RunState(path, model, epochs, others, steps) if path else None
    if state and resumes:
        _build(model, feed.element_spec, epochs.iterator)
        state.restore()
        arguments["initial_epoch"] = arguments["epochs"] if state.is_stopped else state.epoch
        if arguments["initial_epoch"] >= arguments["epochs"]:
            advice = "A callback stopped it" if state.is_stopped else "Raise epochs to go on"
            _log.warning("The run in %s has finished. %s.", state.path, advice)
    arguments["callbacks"] = _Run(model, epochs, state, save_every, is_distributed, arguments)
    with (
        warnings.catch_warnings(),
        own_message_first(),
        keyboard_interrupts(),
        _fetching_first(model),
    ):
        warnings.filterwarnings("ignore", "Your input ran out of data")
        return model.fit(feed, **arguments)


def _check_keywords(model: keras.Model, given: dict[str, Any]) -> None:
    parameters = inspect.signature(model.fit).parameters
    if all(parameter.kind is not parameter.VAR_KEYWORD for parameter in parameters.values()):
        own = ["checkpoint_dir", "save_every", "storage_options", "steps_per_epoch", "class_weight"]
        check_keywords(given, [*own, *parameters])


@contextlib.contextmanager
def _fetching_first(model: keras.Model) -> Iterator[None]:
    """Keras 3.12 fetches inside the step, so the data's end still counts as an optimizer step."""
    if getattr(model, "steps_per_execution", None) != 1:
        yield
        return
    model.make_train_function()
    train = model.train_function
    model.train_function = own = lambda iterator: train(iter([next(iterator)]))
    try:
        yield
    finally:
        if model.train_function is own:
            model.train_function = train


def _build(model: keras.Model, spec: Any, iterator: Any) -> None:
    """Tracing a step makes all variables, without taking it and without using up a batch."""

    def step(batch: Any) -> Any:
        return model.distribute_strategy.run(model.train_step, (batch,))

    if not (model.run_eagerly or tf.config.functions_run_eagerly()):
        tf.function(step).get_concrete_function(spec)
    elif (batch := iterator.get_next_as_optional()).has_value():
        # This step may not be traceable. The restore undoes it, and the read.
        step(batch.get_value())


class _Run(keras.callbacks.CallbackList):
    """The user's callbacks, to which a resumed run looks like an unbroken one."""

    def __init__(
        self,
        model: keras.Model,
        epochs: Epochs,
        state: RunState | None,
        save_every: int | None,
        reads_ahead: bool,
        arguments: dict[str, Any],
    ) -> None:
        own, verbose = arguments.get("callbacks"), arguments["verbose"]
        super().__init__(
            own.callbacks if isinstance(own, keras.callbacks.CallbackList) else own,
            add_history=True,
            add_progbar=verbose != 0,
            model=model,
            verbose=verbose,
            epochs=arguments["epochs"],
            steps=epochs.length,
        )
        self._epochs, self._state, self._save_every = epochs, state, save_every
        self._reads_ahead = reads_ahead
        self._first_step = self._saved_step = 0
        self._resumed_logs: dict[str, Any] = {}
        self._was_cut_short = False

    def _save(self, logs: Logs) -> None:
        # A run that has diverged must not replace its last good checkpoint.
        if self._state and math.isfinite(float((logs or {}).get("loss", 0))):
            self._state.save(self.callbacks)

    def on_train_begin(self, logs: Logs = None) -> None:
        super().on_train_begin(logs)
        self.model.history = next(
            c for c in self.callbacks if isinstance(c, keras.callbacks.History)
        )
        if self._state:
            self._state.restore_callbacks(self.callbacks)

    def on_epoch_begin(self, epoch: int, logs: Logs = None) -> None:
        self._epochs.begin()
        self._first_step = self._saved_step = int(self._epochs.step)
        self._resumed_logs, scalars = {}, []
        if self._state:
            self._state.epoch = epoch
        if self._state and self._first_step:
            self._state.restore_metrics()
            # The checkpoint may be of the epoch's last step, and then Keras will have no logs.
            self._resumed_logs = self.model.get_metrics_result()
            variables = self.model.optimizer.variables if self.model.optimizer else []
            scalars = [(v, v.numpy()) for v in variables if not len(v.shape)]
        super().on_epoch_begin(epoch, logs)
        for variable, value in scalars:  # A scheduler has set this epoch's rate once already.
            variable.assign(value)

    def on_train_batch_begin(self, batch: int, logs: Logs = None) -> None:
        if self._first_step + batch < (self._epochs.length or math.inf):
            super().on_train_batch_begin(self._first_step + batch, logs)

    def on_train_batch_end(self, batch: int, logs: Logs = None) -> None:
        super().on_train_batch_end(self._first_step + batch, logs)
        self._was_cut_short, every = self.model.stop_training, self._save_every
        step = int(self._epochs.step) if every else 0
        is_due = every and step // every > self._saved_step // every
        if is_due or (self._was_cut_short and not self._reads_ahead):
            self._saved_step = step
            self._save(logs)

    def on_epoch_end(self, epoch: int, logs: Logs = None) -> None:
        logs = {} if logs is None else logs
        logs.update(self._resumed_logs | logs)
        if not int(self._epochs.step):  # Keras reports 0, which would pass for the best loss.
            warn_data(f"Epoch {epoch + 1} had no batches, so its training metrics are NaN.")
            logs.update({name: math.nan for name in logs if not name.startswith("val_")})
        super().on_epoch_end(epoch, logs)
        if self._was_cut_short:  # A restart finishes this epoch.
            return
        self._epochs.advance()
        if self._state:
            self._state.epoch, self._state.is_stopped = epoch + 1, self.model.stop_training
            self._save(logs)
