"""`Checkpoint`."""

import contextlib
import json
from collections.abc import Iterator, Sequence
from typing import Any

import keras
import tensorflow as tf

from tfdata_kit.errors import DataError, UsageError, listing, warn_data
from tfdata_kit.io.filesystem import PathLike, StorageOptions
from tfdata_kit.io.json_values import dumps
from tfdata_kit.io.uris import untagged
from tfdata_kit.pipeline.external_state import Pieces, below, nested
from tfdata_kit.pipeline.input_checkpoint import FACTS, VERSIONS, InputCheckpoint, reopen_as_saved
from tfdata_kit.pipeline.runtime import private_tf
from tfdata_kit.training.archive import archive_path, has_archive, read_archive, write_archive
from tfdata_kit.training.variables import (
    assign_variables,
    assign_what_fits,
    check_variables,
    held_by,
    save_arrays,
    variables_of,
)

_KIND = "pipeline"


class Checkpoint:
    """Saves an iterator's position together with any variables, in one file, atomically.

    A restored iterator goes on exactly as the saved one would have, and so do later passes: with
    the same shuffle order, item pools and Kafka offsets. Build the dataset the same way, make an
    iterator, and restore. Save from the thread that reads, between two steps.

    If the data has grown since the save, `restore` takes the datasets back to the version that
    they had. Paths may be `s3://` URIs, for which the methods take `storage_options`.

    Args:
        iterator: From `iter(dataset)` or `dataset.as_numpy_iterator()`.
        datasets: Others, such as for validation, whose pools and later passes are saved too.
        **objects: Models, with all the optimizers that they hold; optimizers; metrics; variables;
            lists of those.

    Attributes:
        iterator: Assign each new epoch's iterator to it.
        values: A dict of JSON values that is saved too, such as the epoch's number.
    """

    def __init__(
        self, iterator: Any, *, datasets: Sequence[tf.data.Dataset] = (), **objects: Any
    ) -> None:
        self.iterator, self._datasets, self._objects = iterator, datasets, objects
        self.values: dict[str, Any] = {}
        self._known: InputCheckpoint | None = None
        self._variables()
        self._pipeline()

    def _plain_iterator(self) -> Any:
        iterator = private_tf.plain_iterator(self.iterator)
        if iterator is None:
            raise UsageError(
                f"Checkpoint takes iter(dataset), made outside tf.function, not {self.iterator!r}."
            )
        return iterator

    def _pipeline(self) -> InputCheckpoint:
        dataset = private_tf.dataset_of(self._plain_iterator())
        if self._known is None or self._known.dataset is not dataset:
            self._known = InputCheckpoint(dataset, self._datasets)
            self._known.on_tracked()
        return self._known

    def _variables(self) -> dict[str, list[Any]]:
        return {name: variables_of(value) for name, value in self._objects.items()}

    def _held_variables(self) -> dict[str, list[Any]]:
        """Of what the models hold, unless it was passed too."""
        passed = {id(variable) for group in self._variables().values() for variable in group}
        groups = {
            f"{name}.{attribute}": variables_of(held)
            for name, model in self._objects.items()
            if isinstance(model, keras.Model)
            for attribute, held in held_by(model).items()
        }
        return {name: group for name, group in groups.items() if not passed >= set(map(id, group))}

    def save(
        self, path: PathLike, *, extra: Pieces | None = None, storage_options: StorageOptions = None
    ) -> str:
        """Writes `checkpoint.tdk` in the directory `path`, or a file `*.tdk`. Returns its name.

        Args:
            extra: Any further bytes, by name. `restore` returns them.
        """
        path, pipeline = archive_path(path, storage_options), self._pipeline()
        position = pipeline.save(self._plain_iterator())
        pieces = nested("input", position) | nested("variables", save_arrays(self._variables()))
        pieces |= nested("held", save_arrays(self._held_variables()))
        pieces |= nested("extra", extra or {})
        pieces["values.json"] = dumps(self.values, _refuse).encode()
        write_archive(path, _KIND, pieces)
        pipeline.on_saved(position)
        return untagged(path)

    def exists(self, path: PathLike, *, storage_options: StorageOptions = None) -> bool:
        return has_archive(archive_path(path, storage_options))

    def restore(self, path: PathLike, *, storage_options: StorageOptions = None) -> Pieces:
        """Raises `DataError`, and changes nothing, if the file does not fit the data or model."""
        path = archive_path(path, storage_options)
        pieces = read_archive(path, _KIND)
        variables = below("variables", pieces)
        with refusing(path):
            try:
                check_variables(variables, self._variables())
            except DataError:
                self._build_optimizers()
                check_variables(variables, self._variables())
            iterator, dataset = self._plain_iterator(), self._pipeline().dataset
            if reopen_as_saved([dataset, *self._datasets], below("input", pieces)):
                private_tf.become(iterator, private_tf.plain_iterator(iter(dataset)))
                self._known = None
            self._pipeline().restore(iterator, below("input", pieces))
        assign_variables(variables, self._variables())
        if unfit := assign_what_fits(below("held", pieces), self._held_variables()):
            warn_data(
                f"{path} has nothing that fits {listing(unfit)}, so these start afresh. An "
                "optimizer must be built before it can be restored."
            )
        self.values = json.loads(pieces["values.json"])
        return below("extra", pieces)

    def _build_optimizers(self) -> None:
        """An optimizer makes its variables at its first step."""
        values = self._objects.values()
        models = [value for value in values if isinstance(value, keras.Model) and value.built]
        pairs = [(getattr(model, "optimizer", None), model) for model in models]
        loose = [value for value in values if isinstance(value, keras.Optimizer)]
        if len(models) == len(loose) == 1:
            pairs.append((loose[0], models[0]))
        for optimizer, model in pairs:
            if optimizer is not None and not optimizer.built:
                optimizer.build(model.trainable_variables)


def reopen_for(path: str, datasets: Sequence[tf.data.Dataset]) -> dict[str, Any]:
    """What `restore` does about data that has grown, for those who need its length first.

    Returns the saved `values` if it has taken the data back.
    """
    pieces = read_archive(path, _KIND, ["values.json", f"input/{FACTS}", f"input/{VERSIONS}"])
    with refusing(path):
        is_reopened = reopen_as_saved(datasets, below("input", pieces))
    return json.loads(pieces["values.json"]) if is_reopened else {}


def _refuse(value: Any) -> None:
    raise UsageError(f"Checkpoint.values takes JSON values and arrays, not {value!r}.")


@contextlib.contextmanager
def refusing(path: str) -> Iterator[None]:
    """Makes a whole message of the reason why a checkpoint does not fit."""
    try:
        yield
    except DataError as reason:
        advice = (
            ""
            if str(reason).endswith(".")
            else ". Undo that change, or start afresh with another path."
        )
        raise DataError(f"The checkpoint {untagged(path)} does not fit: {reason}{advice}") from None
