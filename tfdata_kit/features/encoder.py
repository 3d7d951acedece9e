"""`Encoder`."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from tfdata_kit.catalog.selection import Selection
from tfdata_kit.display import format_table
from tfdata_kit.errors import UsageError, printable, suggests_keywords, unknown_name, warn_data
from tfdata_kit.features import stored
from tfdata_kit.features.definition import Definition
from tfdata_kit.features.drift import Drift
from tfdata_kit.features.encodings import Encoding, LookedUp
from tfdata_kit.features.fitting.fit import fit_definition
from tfdata_kit.features.fitting.training_rows import training_rows
from tfdata_kit.features.frames import frame_pieces
from tfdata_kit.features.steps import Step
from tfdata_kit.io import filesystem
from tfdata_kit.io.filesystem import PathLike
from tfdata_kit.native.ids import FIRST_ID


class Encoder:
    """Turns columns into float32 numbers and int32 ids, alike in training, serving and NumPy.

    Make one with `Encoder.fit` or `Encoder.load`, and give it to `tfdata_kit.load` as `encode=`. It
    never changes. What it makes of a batch is `x`, the dict of a model's inputs.

    Example:
        >>> encoder = tk.Encoder.fit("clicks", ["user"], label="click")
        >>> [(x, y)] = tk.load("clicks", encode=encoder)
        >>> print(x["user"].numpy(), y.numpy())
        [2 2 2 3 3 4] [0 1 1 0 1 0]
    """

    def __init__(self, definition: Definition) -> None:
        if not isinstance(definition, Definition):
            raise UsageError("Make an encoder with Encoder.fit or Encoder.load.")
        self.definition = definition

    @classmethod
    @suggests_keywords()
    def fit(
        cls,
        data: Any,
        steps: Mapping[str, Step | str | None] | Sequence[str] | None = None,
        *,
        label: str | Sequence[str] | None = None,
        split: str | None = None,
        schema: PathLike | Mapping[str, str] | None = None,
        start: Any = None,
        end: Any = None,
        version: int | None = None,
        storage_options: filesystem.StorageOptions = None,
    ) -> Encoder:
        """Learns vocabularies and scales from the training rows.

        It reads the rows once at most, and needs no TensorFlow.

        Args:
            data: Paths as `load` takes them, a finite dataset of records, or a frame.
            steps: A dict by a column's name or a glob, whose values are a step of
                `tfdata_kit.features`, "auto" for the default one, or None to leave the column out.
                A name beats a glob, and a glob a later one. Columns that no key matches are not
                read. A list of names gives each the default step. By default `{"*": "auto"}`.
            label: The column, or columns, of `y`. Text becomes a class index.
            split: By default the only split, or else "train".
            schema: The types of records without a manifest, as `to_batches` takes them.
            start, end, version, storage_options: As in `tfdata_kit.load`.

        Returns:
            A new `Encoder`.

        Example:
            >>> steps = {"user": tk.features.Hash(100), "price": None, "*": "auto"}
            >>> tk.Encoder.fit("clicks", steps, label="click").sizes
            {'user': 100, 'item': 5}
        """
        selection = Selection.of(start, end, version)
        rows = training_rows(data, split, schema, selection, storage_options)
        return cls(fit_definition(rows, steps, label))

    @classmethod
    def load(cls, path: PathLike, *, storage_options: filesystem.StorageOptions = None) -> Encoder:
        """Reads an encoder that `save` or `tfdata_kit.export` has written.

        Args:
            path: The directory that was written.
            storage_options: As in `tfdata_kit.load`.

        Returns:
            The `Encoder`.

        Example:
            >>> tk.Encoder.fit("clicks", ["user"]).save("encoder")
            >>> tk.Encoder.load("encoder").vocabulary("user")
            ['ann', 'bob', 'cy']
        """
        return cls(stored.read_definition(filesystem.normalize(path, storage_options)))

    def save(self, path: PathLike, *, storage_options: filesystem.StorageOptions = None) -> None:
        """Writes the encoder as one JSON file, atomically.

        Args:
            path: The directory to write the file into.
            storage_options: As in `tfdata_kit.load`.

        Example:
            >>> import os
            >>> tk.Encoder.fit("clicks", ["user"]).save("encoder")
            >>> os.listdir("encoder")
            ['encoder.json']
        """
        stored.write_definition(self.definition, filesystem.normalize(path, storage_options))

    def __call__(self, frame: Any, *, stack: bool = False) -> dict[str, np.ndarray]:
        """Encodes rows that are in memory, without TensorFlow.

        Args:
            frame: A DataFrame, an Arrow table, a dict of columns or a list of dicts.
            stack: Joins the numbers into `x["dense"]`, and the ids into `x["ids"]`.

        Returns:
            The model's input `x`, as a dict of NumPy arrays.

        Example:
            >>> encoder = tk.Encoder.fit("clicks", ["user"])
            >>> print(encoder({"user": ["bob", "ann", "unseen", None]})["user"])
            [3 2 1 0]
        """
        definition, tensors = self.definition, self.definition.tensors(stack)
        drifts = {name: Drift(encoding) for name, encoding in definition.encodings.items()}
        pieces: dict[str, list[np.ndarray]] = {name: [] for name in drifts}
        features = [definition.schema[name] for name in self.columns]
        for columns in frame_pieces(frame, features, definition.marks):
            for name, encoding in definition.encodings.items():
                pieces[name].append(encoding.apply(columns).reshape(-1, encoding.width))
                drifts[name].add(columns[encoding.sources[0].column], pieces[name][-1])
        for text in (text for drift in drifts.values() for text in drift.warnings()):
            warn_data(text)
        results = {name: np.concatenate(pieces.pop(name)) for name in drifts}
        rows = len(next(iter(results.values())))
        return {
            name: np.hstack(
                [np.empty((rows, 0), tensor.dtype), *(results[e.name] for e in tensor.encodings)]
            ).reshape(rows, *tensor.shape)
            for name, tensor in tensors.items()
        }

    def keras_inputs(self, *, stack: bool = False) -> dict[str, Any]:
        """Makes the inputs of a Keras model that takes this encoder's batches.

        Args:
            stack: Whether the batches are loaded with `stack=True`.

        Returns:
            A dict with a `keras.Input` for each entry of `x`. One value a row has the shape
            `(batch,)`.

        Example:
            >>> inputs = tk.Encoder.fit("clicks", label="click").keras_inputs(stack=True)
            >>> inputs["dense"].shape, inputs["ids"].shape
            ((None, 1), (None, 2))
        """
        import keras

        if stack:  # Takes the name "dense", which Keras would give the model's first such layer.
            keras.layers.Dense(1)
        return {
            name: keras.Input(tensor.shape, dtype=tensor.dtype, name=name.replace("/", "\\"))
            for name, tensor in self.definition.tensors(stack).items()
        }

    @property
    def columns(self) -> list[str]:
        """The names of the columns that `x` is made from.

        Example:
            >>> tk.Encoder.fit("clicks", label="click").columns
            ['user', 'item', 'price']
        """
        return list(self.definition.serving_types)

    @property
    def sizes(self) -> dict[str, int]:
        """The number of ids of each entry of `x` that holds ids, for `keras.layers.Embedding`.

        Example:
            >>> tk.Encoder.fit("clicks", ["user", "price"]).sizes  # 3 users, missing, unseen.
            {'user': 5}
        """
        return {name: e.size for name, e in self.definition.encodings.items() if e.size}

    @property
    def dense(self) -> list[str]:
        """The names of what `x["dense"]` holds with `stack=True`, in order.

        Example:
            >>> tk.Encoder.fit("clicks", label="click").dense
            ['price']
        """
        return [encoding.name for encoding in self.definition.stacked("float32")]

    @property
    def ids(self) -> list[str]:
        """The names of what `x["ids"]` holds with `stack=True`, in order.

        Example:
            >>> tk.Encoder.fit("clicks", label="click").ids
            ['user', 'item']
        """
        return [encoding.name for encoding in self.definition.stacked("int32")]

    @property
    def label(self) -> str | list[str] | None:
        """The name of the label's column, a list of several, or None.

        Example:
            >>> tk.Encoder.fit("clicks", label="click").label
            'click'
        """
        return self.definition.label

    @property
    def notes(self) -> list[str]:
        """Sentences that tell which columns were left out, hashed or cut, and why.

        Example:
            >>> import warnings
            >>> with warnings.catch_warnings():  # The notes come as a warning too.
            ...     warnings.simplefilter("ignore", tk.DataWarning)
            ...     encoder = tk.Encoder.fit({"price": [1.5, 2.5], "shop": ["a", "a"]})
            >>> encoder.notes
            ["Left out, as constant: 'shop'."]
        """
        return list(self.definition.notes)

    @property
    def classes(self) -> Any:
        """The sorted values of a label that is text or a few whole numbers, or else None.

        For several labels, it is a dict of those.

        Example:
            >>> tk.Encoder.fit("clicks", ["price"], label="user").classes
            ['ann', 'bob', 'cy']
        """
        each = {name: self._classes(name)[0] or None for name in self.definition.labels}
        return each[self.label] if isinstance(self.label, str) else each or None

    @property
    def class_weight(self) -> dict[int, float] | None:
        """Weights for `fit` that give each class of `y` the same total, or None without classes.

        Example:
            >>> rows = {"x": [1.5, 2, 3, 4, 5], "y": [0, 0, 0, 0, 1]}
            >>> tk.Encoder.fit(rows, label="y").class_weight
            {0: 0.625, 1: 2.5}
        """
        if not isinstance(self.label, str):
            return None
        values, counts = self._classes(self.label)
        keys = range(len(values)) if self.label in self.definition.class_indices else values
        balanced = (sum(counts) / len(counts) / count for count in counts)
        return dict(zip(keys, balanced, strict=True)) or None

    def _classes(self, label: str) -> tuple[list[Any], list[int]]:
        if index := self.definition.class_indices.get(label):
            return index.vocabulary.tolist(), index.counts[FIRST_ID:].tolist()
        pairs = self.definition.class_counts.get(label, [])
        return [value for value, _ in pairs], [count for _, count in pairs]

    def vocabulary(self, name: str) -> list[str]:
        """Lists the values that a `Lookup` step knows.

        Args:
            name: The step's key, which is its entry of `x`.

        Returns:
            The values of the ids from 2 on, as the text that `StringLookup` takes.

        Example:
            >>> tk.Encoder.fit("clicks", ["item"]).vocabulary("item")
            ['7', '8', '9']
        """
        return list(map(str, self._lookup(name).vocabulary.tolist()))

    def counts(self, name: str) -> np.ndarray:
        """Tells how often the training rows had each id of a `Lookup` step.

        Args:
            name: The step's key, which is its entry of `x`.

        Returns:
            An array with a count for each id, 0 and 1 included. The counts add up to the rows. In a
            list column each item counts, and an empty list counts as one 0.

        Example:
            >>> print(tk.Encoder.fit("clicks", ["user"]).counts("user"))
            [0 0 3 2 1]
        """
        return self._lookup(name).counts.copy()

    def decode(self, name: str, ids: Any) -> np.ndarray:
        """Turns the ids of a `Lookup` step back into values.

        Args:
            name: The step's key, which is its entry of `x`.
            ids: Whole numbers, in any shape.

        Returns:
            An array of the values in the same shape, with None for the ids 0 and 1.

        Example:
            >>> tk.Encoder.fit("clicks", ["user"]).decode("user", [3, 2, 1]).tolist()
            ['bob', 'ann', None]
        """
        vocabulary, ids = self._lookup(name).vocabulary, np.asarray(ids)
        if ids.size and not (
            ids.dtype.kind in "iu" and 0 <= ids.min() <= ids.max() < vocabulary.size
        ):
            raise UsageError(f"The ids of {name!r} are whole numbers below {vocabulary.size:,}.")
        places = ids.ravel().astype(np.int64) - FIRST_ID
        values = np.full(ids.size, None)
        values[places >= 0] = vocabulary.take(places[places >= 0]).tolist()
        return values.reshape(ids.shape)

    def _lookup(self, name: str) -> LookedUp:
        encodings = self.definition.encodings
        if name not in encodings:
            raise unknown_name("encoded column", name, encodings)
        if not isinstance(encoding := encodings[name], LookedUp):
            raise UsageError(f"{name!r} has no vocabulary, since its step is {encoding.step}.")
        return encoding

    @functools.cached_property
    def checksum(self) -> str:
        """The same for encoders that have learnt the same, also after `save` and `load`."""
        return stored.checksum(self.definition)

    def __repr__(self) -> str:
        definition = self.definition
        header = ("column", "step", "length", "size", "missing %", "rare %")
        lines = [f"Encoder, fitted on {definition.rows:,} rows"]
        lines += format_table(header, map(_table_row, definition.encodings.values()))
        for name in definition.labels:
            count = len(self._classes(name)[0])
            lines.append(f"label: {name} ({f'{count:,} classes' if count else 'numbers'})")
        return "\n".join(map(printable, lines + [f"note: {note}" for note in definition.notes]))


def _table_row(encoding: Encoding) -> tuple[object, ...]:
    shares = (encoding.missing_share, getattr(encoding, "rare_share", None))
    percents = (None if share is None else float(f"{100 * share:.3g}") for share in shares)
    return encoding.name, encoding.step, encoding.length, encoding.size, *percents
