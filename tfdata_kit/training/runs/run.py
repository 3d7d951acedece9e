"""`Run`."""

import contextlib
import functools
import logging
import math
from collections.abc import Callable, Iterator
from typing import Any

import keras
import tensorflow as tf

from tfdata_kit.errors import warn_data
from tfdata_kit.io.uris import untagged
from tfdata_kit.training import backends
from tfdata_kit.training.runs.epochs import Epochs
from tfdata_kit.training.runs.feeds import Feed
from tfdata_kit.training.runs.run_state import RunState
from tfdata_kit.training.runs.termination import Termination

Logs = dict[str, Any] | None


class Run(keras.callbacks.CallbackList):
    """The user's callbacks, to which a resumed run looks like an unbroken one.

    Args:
        load: Restores the run, or starts it warm, once the model is built.
    """

    def __init__(
        self,
        model: keras.Model,
        epochs: Epochs,
        feed: Feed,
        state: RunState | None,
        save_every: int | None,
        load: Callable[[], None] | None,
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
        # On JAX, `self.model` copies the state back into the variables, which takes time.
        self._trained, self._epochs, self._feed, self._team = model, epochs, feed, epochs.team
        self._state, self._save_every, self._load = state, save_every, load
        self._undo, self._termination = contextlib.ExitStack(), Termination()
        self._first_step = self._saved_step = self._steps_done = 0
        self._resumed_logs: dict[str, Any] = {}
        self._last_logs: Logs = None
        self._was_cut_short = False

    @property
    def can_save_in_mid_epoch(self) -> bool:
        return not self._feed.reads_ahead or self._epochs.can_go_back()

    @contextlib.contextmanager
    def around_fit(self) -> Iterator[None]:
        with self._feed.around_fit(), self._undo:
            if self._state and self.can_save_in_mid_epoch:
                self._undo.enter_context(self._termination.deferred())
            with self._ending_a_wait():
                yield

    @contextlib.contextmanager
    def _ending_a_wait(self) -> Iterator[None]:
        """SIGTERM ends the wait for a stream with an error, which leaves its position whole."""
        try:
            yield
        except tf.errors.CancelledError:
            if not self._termination.is_requested:
                raise
            if self._team.size > 1:  # The others are waiting for this one's batch.
                self._termination.exit()
            self._feed.catch_up()
            self._steps_done = self._epochs.step
            self._exit(self._save(self._last_logs))

    def _save(self, logs: Logs) -> bool:
        # A run that has diverged must not replace its last good checkpoint.
        if not (self._state and math.isfinite(float((logs or {}).get("loss", 0)))):
            return False
        backends.settle(self._trained)
        self._state.save(self.callbacks, self._steps_done)
        self._saved_step = self._steps_done
        return True

    def _exit(self, is_saved: bool) -> None:
        if self._state and is_saved:
            path = untagged(self._state.series.path)
            logging.getLogger("tfdata_kit").warning("SIGTERM: the run is saved in %s.", path)
        self._termination.exit()

    def on_train_begin(self, logs: Logs = None) -> None:
        self._feed.begin(self._undo)
        if self._load:
            self._feed.build_all()
            self._load()
        super().on_train_begin(logs)
        self._trained.history = next(
            c for c in self.callbacks if isinstance(c, keras.callbacks.History)
        )
        if self._state:
            self._state.restore_callbacks(self.callbacks)

    def on_epoch_begin(self, epoch: int, logs: Logs = None) -> None:
        self._feed.restart()
        self._first_step = self._saved_step = self._steps_done = self._epochs.step
        if self.params["steps"] != self._epochs.length:
            self.set_params(self.params | {"steps": self._epochs.length})
        self._resumed_logs, scalars = {}, []
        if self._state:
            self._state.epoch = epoch
        if self._state and self._first_step:
            self._state.restore_metrics()
            # The checkpoint may be of the epoch's last step, and then Keras will have no logs.
            self._resumed_logs = self.model.get_metrics_result()
            variables = self.model.optimizer.variables if self.model.optimizer else []
            scalars = [(v, v.numpy()) for v in variables if not len(v.shape)]
            # A DataLoader's iterator draws a number, as this epoch's first one has done already.
            drawn = backends.random_state()
            self._feed.on_first_read = functools.partial(backends.set_random_state, drawn)
        super().on_epoch_begin(epoch, logs)
        for variable, value in scalars:  # A scheduler has set this epoch's rate once already.
            variable.assign(value)

    def on_train_batch_begin(self, batch: int, logs: Logs = None) -> None:
        if self._first_step + batch < (self._epochs.length or math.inf):
            super().on_train_batch_begin(self._first_step + batch, logs)
        if self._feed.before_step:
            with self._ending_a_wait():
                self._feed.before_step()

    def on_train_batch_end(self, batch: int, logs: Logs = None) -> None:
        if self._feed.is_idle:
            return
        super().on_train_batch_end(self._first_step + batch, logs)
        model, every, self._last_logs = self._trained, self._save_every, logs
        stops, exits = self._agreed_ends()
        self._was_cut_short, done = stops, self._first_step + batch + 1
        is_due = every and done // every > self._saved_step // every
        if self._state and (is_due or stops or exits):
            self._feed.catch_up()
            self._steps_done = min(done, self._epochs.step)
            is_saved = self.can_save_in_mid_epoch and self._save(logs)
            if exits:
                self._exit(is_saved)
        if stops:
            model.stop_training = True

    def _agreed_ends(self) -> tuple[bool, bool]:
        """Whether any worker's callbacks want to stop, and whether any has had SIGTERM."""
        own = bool(self._trained.stop_training), self._termination.is_requested
        if self._team.size == 1:
            return own
        stops, exits = self._team.gather(own).T
        return bool(stops.any()), bool(exits.any())

    def on_epoch_end(self, epoch: int, logs: Logs = None) -> None:
        logs = {} if logs is None else logs
        logs.update(self._resumed_logs | logs)
        self._feed.catch_up()
        if not self._epochs.step:  # Keras reports 0, which would pass for the best loss.
            warn_data(f"Epoch {epoch + 1} had no batches, so its training metrics are NaN.")
            logs.update({name: math.nan for name in logs if not name.startswith("val_")})
        super().on_epoch_end(epoch, logs)
        if self._was_cut_short:  # A restart finishes this epoch.
            return
        self._trained.stop_training, exits = self._agreed_ends()
        self._epochs.advance()
        self._steps_done = 0
        if self._state:
            self._state.epoch, self._state.is_stopped = epoch + 1, self._trained.stop_training
            is_saved = self._save(logs)
            if exits:
                self._exit(is_saved)
