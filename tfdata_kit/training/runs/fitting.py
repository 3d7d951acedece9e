"""`fit`."""

import inspect
import logging
import numbers
import warnings
from typing import Any

import keras
import tensorflow as tf

from tfdata_kit.errors import UsageError, check_int, check_keywords
from tfdata_kit.io.filesystem import PathLike, StorageOptions
from tfdata_kit.io.uris import untagged
from tfdata_kit.pipeline.resuming.input_checkpoint import reopen_as_saved
from tfdata_kit.pipeline.runtime.interrupts import keyboard_interrupts
from tfdata_kit.training import backends
from tfdata_kit.training.checkpoints.archive import refusing
from tfdata_kit.training.checkpoints.series import Saved, Series
from tfdata_kit.training.checkpoints.warm_start import WarmStart, start_warm
from tfdata_kit.training.model_io import note_training
from tfdata_kit.training.runs import feeds
from tfdata_kit.training.runs.class_weights import weighing
from tfdata_kit.training.runs.epochs import Epochs
from tfdata_kit.training.runs.run import Run
from tfdata_kit.training.runs.run_state import RunState
from tfdata_kit.training.runs.workers import WorkerEpochs, WorkerFeed
from tfdata_kit.training.team import Team, Workers
from tfdata_kit.training.tf_errors import own_message_first

_STEPS = ("steps_per_epoch", "validation_steps")
_log = logging.getLogger("tfdata_kit")


def fit(
    model: keras.Model,
    dataset: tf.data.Dataset,
    *,
    checkpoint_dir: PathLike | None = None,
    save_every: int | None = None,
    max_to_keep: int = 1,
    warm_start: PathLike | None = None,
    storage_options: StorageOptions = None,
    **fit_args: Any,
) -> keras.callbacks.History:
    """Trains a Keras model on every batch of every epoch, and can resume exactly.

    When a dataset's length is unknown, `model.fit` silently cuts later epochs to the first one's
    length plus one. This does not. It works on every backend of Keras, and for a model that was
    made under a `MultiWorkerMirroredStrategy`. `docs/resuming.md` has the details.

    Args:
        model: A compiled Keras model.
        dataset: A `tf.data.Dataset` of batches, such as `load` gives.
        checkpoint_dir: Gets the variables of the model and its optimizer, the input's position, the
            history and the state of Keras's own callbacks, in one file, after each epoch and when a
            callback stops training. If that file exists, the run goes on from it, with the version
            of the data that it had. SIGTERM saves it too, and then exits.
        save_every: Saves after this many batches too.
        max_to_keep: Keeps so many of the last checkpoints. If the newest is damaged, the run goes
            on from the one before, with a warning.
        warm_start: An earlier run's `checkpoint_dir`. Unless this run has a checkpoint of its own,
            it begins with that one's weights, optimizers and item pools. If the encoder has been
            refitted, embeddings follow their values. The result's `warm_start` is a summary.
        storage_options: As in `load`, for directories that are `s3://` URIs.
        **fit_args: Those of `model.fit`. With `steps_per_epoch`, an epoch goes on where the last
            one stopped, and is cut short by the data's end; the next one then starts a new
            iteration over the dataset.

    Returns:
        Keras's `History`. Its `warm_start` is a `WarmStart` if the run began with one, or else
        None.

    Example:
        >>> batches = tk.load("clicks", batch_size=2, **columns)
        >>> history = tk.fit(new_model(), batches, epochs=1, checkpoint_dir="run", verbose=0)
        >>> model = new_model()  # As after a restart, which goes on with the second epoch.
        >>> history = tk.fit(model, batches, epochs=2, checkpoint_dir="run", verbose=0)
        >>> int(model.optimizer.iterations), [round(loss, 2) for loss in history.history["loss"]]
        (6, [0.29, 0.12])
    """
    if not isinstance(dataset, tf.data.Dataset):
        raise UsageError(f"fit takes a tf.data.Dataset, not {type(dataset).__name__}.")
    _check_arguments(model, checkpoint_dir, save_every, max_to_keep, fit_args)
    note_training(model, dataset)
    team = Team.of(model.distribute_strategy) if backends.IS_TENSORFLOW else Team()
    others = [d for d in [fit_args.get("validation_data")] if isinstance(d, tf.data.Dataset)]
    series = None if checkpoint_dir is None else Series(checkpoint_dir, storage_options)
    saved = _newest(series, team) if series else None
    earlier = None if saved or warm_start is None else _earlier(Series(warm_start, storage_options))
    if saved:
        with refusing(saved.path):
            if reopen_as_saved([dataset, *others], saved.input_of(team)):
                # The program may have taken these from the length of the data as it is now.
                fit_args |= saved.values.get("steps", {})
        fit_args["initial_epoch"] = _initial_epoch(saved, fit_args.get("epochs", 1))
    steps = {n: int(fit_args[n]) for n in _STEPS if isinstance(fit_args.get(n), numbers.Integral)}
    epochs, feed = _input(model, dataset, team, fit_args)
    state = RunState(series, model, epochs, others, steps, max_to_keep) if series else None
    summaries: list[WarmStart] = []

    def load() -> None:
        nonlocal saved, earlier
        if state and saved:
            state.restore(saved)
        elif earlier:
            summaries.append(start_warm(earlier, {"model": model}, [dataset, *others], team))
            _log.warning("%s", *summaries)
        saved = earlier = None  # They are as large as the model.

    arguments: dict[str, Any] = {"epochs": 1, "shuffle": False, "verbose": "auto"} | fit_args
    run = Run(model, epochs, feed, state, save_every, load if saved or earlier else None, arguments)
    if save_every and not run.can_save_in_mid_epoch:
        raise UsageError(
            "This tf.distribute strategy reads ahead, and this dataset's position cannot be taken "
            "back. Leave out save_every."
        )
    with warnings.catch_warnings(), own_message_first(), keyboard_interrupts(), run.around_fit():
        warnings.filterwarnings("ignore", "Your input ran out of data")
        history = model.fit(feed.dataset(), **arguments | {"callbacks": run})
    model.history.warm_start = next(iter(summaries), None)
    return history


def _check_arguments(
    model: keras.Model, directory: Any, save_every: Any, max_to_keep: Any, given: dict[str, Any]
) -> None:
    parameters = inspect.signature(model.fit).parameters
    if all(parameter.kind is not parameter.VAR_KEYWORD for parameter in parameters.values()):
        own = [*inspect.signature(fit).parameters][2:-1]
        check_keywords(given, [*own, "steps_per_epoch", "class_weight", *parameters])
    if save_every is not None:
        check_int("save_every", save_every, 1)
    if (check_int("max_to_keep", max_to_keep, 1) > 1 or save_every) and directory is None:
        raise UsageError(f"{'save_every' if save_every else 'max_to_keep'} needs checkpoint_dir.")


def _newest(series: Series, team: Team) -> Saved | None:
    newest = team.gather([max(series.numbers(), default=-1)])
    if (newest != newest[0]).any():
        raise UsageError(
            f"The workers do not all see the same {untagged(series.path)}. The first one writes "
            "it, so give all one checkpoint_dir, on a shared disk or in an object store."
        )
    return series.read() if newest[0] >= 0 else None


def _earlier(series: Series) -> Saved:
    if not series.numbers():
        raise FileNotFoundError(
            f"warm_start: there is no {untagged(series.path)}. Pass an earlier run's "
            "checkpoint_dir, or None for the first run."
        )
    return series.read()


def _initial_epoch(saved: Saved, epochs: int) -> int:
    values = saved.values
    if "stopped" not in values:
        raise UsageError(
            f"{untagged(saved.path)} is a Checkpoint's own, not one of fit. Pass it as warm_start."
        )
    if values["stopped"] or values["epoch"] >= epochs:
        advice = "A callback stopped it" if values["stopped"] else "Raise epochs to go on"
        _log.warning("The run in %s has finished. %s.", untagged(saved.path), advice)
    return epochs if values["stopped"] else values["epoch"]


def _input(
    model: keras.Model, dataset: tf.data.Dataset, team: Team, fit_args: dict[str, Any]
) -> tuple[Epochs, feeds.Feed]:
    """Takes over those of `fit_args` that are about the input."""
    steps = fit_args.pop("steps_per_epoch", None)
    weighted = weighing(dataset.element_spec, fit_args.pop("class_weight", None))
    if isinstance(team, Workers):
        turns = WorkerEpochs(dataset, steps, team)
        feed = WorkerFeed(model, turns, weighted, team)
        if (data := fit_args.get("validation_data")) is not None:
            size = fit_args.pop("validation_batch_size", None) or fit_args.pop("batch_size", None)
            fit_args["validation_data"] = feed.validation(data, size)
        return turns, feed
    epochs = Epochs(dataset, steps, team)
    return epochs, feeds.kind_for(model)(model, epochs, weighted)
