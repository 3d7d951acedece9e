"""`Checkpoint`."""

from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from tfdata_kit.errors import DataError, UsageError, check_int, listing, warn_data
from tfdata_kit.io.filesystem import PathLike, StorageOptions
from tfdata_kit.io.json_values import dumps
from tfdata_kit.io.uris import untagged
from tfdata_kit.pipeline.external_state import Pieces, below, nested
from tfdata_kit.pipeline.resuming.input_checkpoint import InputCheckpoint
from tfdata_kit.pipeline.runtime import private_iterators
from tfdata_kit.training import backends
from tfdata_kit.training.checkpoints.archive import refusing
from tfdata_kit.training.checkpoints.series import Saved, Series
from tfdata_kit.training.checkpoints.variables import (
    assign_variables,
    assign_what_fits,
    build_optimizers,
    check_variables,
    held_besides,
    save_arrays,
    variables_of,
)
from tfdata_kit.training.checkpoints.warm_start import WarmStart, notes_for_warm_start, start_warm
from tfdata_kit.training.team import Team


class Checkpoint:
    """Saves an iterator's position together with any variables, in one file, atomically.

    A restored iterator goes on exactly as the saved one would have, and so do later epochs: with
    the same shuffle order, item pools and Kafka offsets. Build the dataset the same way, make an
    iterator, and restore. Save from the thread that reads, between two steps.

    For a converted dataset the position is a few numbers, which another TensorFlow version can
    restore, and so can any of another number of synchronous workers. `docs/resuming.md` has the
    limits. If the data has grown since the save, `restore` takes the datasets back to the version
    that they had. Paths may be `s3://` URIs, for which the methods take `storage_options`.

    Args:
        iterator: From `iter(dataset)` or `dataset.as_numpy_iterator()`.
        datasets: Other datasets, such as for validation, whose pools and later epochs are saved
            too.
        max_to_keep: Keeps so many of the last saves to a path, in numbered files. If the newest is
            damaged, `restore` then takes the one before, with a warning.
        **objects: What to save, under any names: models, with all the optimizers that they hold;
            optimizers; metrics; variables; or lists of those.

    Attributes:
        iterator: Assign each new epoch's iterator to it.
        values: A dict of JSON values that is saved too, such as the epoch's number.

    Example:
        >>> checkpoint = tk.Checkpoint(iter(tk.load("clicks", batch_size=2)))
        >>> print(next(checkpoint.iterator)["item"].numpy())
        [7 8]
        >>> path = checkpoint.save("run")
        >>> restarted = tk.Checkpoint(iter(tk.load("clicks", batch_size=2)))
        >>> extra = restarted.restore("run")
        >>> print(next(restarted.iterator)["item"].numpy())
        [9 7]
    """

    team = Team()

    def __init__(
        self,
        iterator: Any,
        *,
        datasets: Sequence[tf.data.Dataset] = (),
        max_to_keep: int = 1,
        **objects: Any,
    ) -> None:
        self.iterator, self._datasets, self._objects = iterator, datasets, objects
        self._max_to_keep = check_int("max_to_keep", max_to_keep, 1)
        self.values: dict[str, Any] = {}
        self._known: InputCheckpoint | None = None
        self._notes: Pieces | None = None
        self._damaged: list[str] = []
        self._variables()
        self._pipeline()

    def _plain_iterator(self) -> Any:
        iterator = private_iterators.plain_iterator(self.iterator)
        if iterator is None:
            raise UsageError(
                f"Checkpoint takes iter(dataset), made outside tf.function, not {self.iterator!r}."
            )
        return iterator

    def _pipeline(self) -> InputCheckpoint:
        dataset = private_iterators.dataset_of(self._plain_iterator())
        if self._known is None or self._known.dataset is not dataset:
            self._track(InputCheckpoint(dataset, self._datasets))
        assert self._known
        return self._known

    def _track(self, pipeline: InputCheckpoint) -> None:
        self._known, self._notes = pipeline, None
        pipeline.on_tracked()

    def _variables(self) -> dict[str, list[Any]]:
        return {name: variables_of(value) for name, value in self._objects.items()}

    def _held_variables(self) -> dict[str, list[Any]]:
        return {name: variables_of(held) for name, held in held_besides(self._objects).items()}

    def save(
        self, path: PathLike, *, extra: Pieces | None = None, storage_options: StorageOptions = None
    ) -> str:
        """Writes the iterator's position, the variables and `values` to one file.

        Args:
            path: A directory, which gets the file `checkpoint.tdk`, or a file name that ends in
                `.tdk`.
            extra: Any further bytes, by name. `restore` returns them.
            storage_options: As in `load`.

        Returns:
            The name of the file.

        Example:
            >>> import os
            >>> os.path.relpath(tk.Checkpoint(iter(tk.load("clicks"))).save("run"))
            'run/checkpoint.tdk'
        """
        return self.add_to(Series(path, storage_options), extra or {})

    def add_to(self, series: Series, extra: Pieces, ahead: int = 0) -> str:
        """The first of the team writes every worker's position."""
        pipeline, path = self._pipeline(), series.path
        position = pipeline.save(self._plain_iterator(), ahead)
        first, *others = self.team.gather_pieces(position)
        pieces = nested("input", first) | nested("variables", save_arrays(self._variables()))
        for rank, own in enumerate(others, 1):
            pieces |= nested(f"input{rank}", own)
        pieces |= nested("held", save_arrays(self._held_variables()))
        pieces |= nested("random", backends.random_state()) | nested("extra", extra)
        self._notes = self._notes or notes_for_warm_start(self._objects, pipeline.dataset)
        pieces |= self._notes | {"values.json": dumps(self.values, _refuse).encode()}
        has_failed = self.team.rank == 0
        try:
            if self.team.rank == 0:
                path = series.write(pieces, self._max_to_keep, self._damaged)
                has_failed, self._damaged = False, []
        finally:
            has_failed = self.team.any(has_failed)
        if has_failed:
            raise OSError(f"The first worker could not write {untagged(path)}.")
        pipeline.on_saved(position)
        return untagged(path)

    def exists(self, path: PathLike, *, storage_options: StorageOptions = None) -> bool:
        """Tells whether a checkpoint has been saved to a path.

        Args:
            path, storage_options: As in `save`.

        Example:
            >>> checkpoint = tk.Checkpoint(iter(tk.load("clicks")))
            >>> path = checkpoint.save("run")
            >>> checkpoint.exists("run"), checkpoint.exists("other")
            (True, False)
        """
        return bool(Series(path, storage_options).numbers())

    def restore(self, path: PathLike, *, storage_options: StorageOptions = None) -> Pieces:
        """Sets the iterator, the variables and `values` to what was last saved.

        Args:
            path, storage_options: As in `save`.

        Returns:
            The `extra` that `save` was given.

        Raises:
            DataError: The file does not fit the data or the model. Nothing is changed then.

        Example:
            >>> step = tf.Variable(5)
            >>> checkpoint = tk.Checkpoint(iter(tk.load("clicks")), step=step)
            >>> path = checkpoint.save("run", extra={"note": b"hello"})
            >>> _ = step.assign(9)
            >>> checkpoint.restore("run"), int(step)
            ({'note': b'hello'}, 5)
        """
        return self.go_on_from(Series(path, storage_options).read())

    def go_on_from(self, saved: Saved) -> Pieces:
        path, pieces, inputs = saved.path, saved.pieces, saved.input_of(self.team)
        variables = below("variables", pieces)
        with refusing(path):
            try:
                check_variables(variables, self._variables())
            except DataError:
                build_optimizers(self._objects)
                check_variables(variables, self._variables())
            iterator = self._plain_iterator()
            if reopened := InputCheckpoint.fitted(iterator, self._datasets, inputs):
                self._track(reopened)
            self._pipeline().restore(iterator, inputs)
        assign_variables(variables, self._variables())
        if unfit := assign_what_fits(below("held", pieces), self._held_variables()):
            warn_data(
                f"{untagged(path)} has nothing that fits {listing(unfit)}, so these start afresh. "
                "An optimizer must be built before it can be restored."
            )
        backends.set_random_state(below("random", pieces))
        self.values, self._damaged = saved.values, saved.damaged
        return below("extra", pieces)

    def warm_start(self, path: PathLike, *, storage_options: StorageOptions = None) -> WarmStart:
        """Takes the variables and item pools of another run, and leaves the iterator where it is.

        If the encoder has been refitted, the rows of embeddings and their optimizers' slots follow
        their values to the new ids. Optimizers keep their own learning rates.

        Args:
            path, storage_options: Where the other run saved its checkpoint, as in `save`.

        Returns:
            A `WarmStart`, which is a summary.

        Example:
            >>> trained, model = new_model(weight=3), new_model()
            >>> path = tk.Checkpoint(iter(tk.load("clicks")), model=trained).save("monday")
            >>> summary = tk.Checkpoint(iter(tk.load("clicks")), model=model).warm_start("monday")
            >>> model.get_weights()[0].item()
            3.0
        """
        saved, datasets = Series(path, storage_options).read(), [self._pipeline().dataset]
        return start_warm(saved, self._objects, [*datasets, *self._datasets], self.team)


def _refuse(value: Any) -> None:
    raise UsageError(f"Checkpoint.values takes JSON values and arrays, not {value!r}.")
