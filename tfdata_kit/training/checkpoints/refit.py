"""What a refitted encoder means for the weights of a warm start."""

import os
from collections.abc import Mapping

import keras
import tensorflow as tf

from tfdata_kit.errors import DataError, listing, warn_data
from tfdata_kit.features import stored
from tfdata_kit.features.definition import DENSE, IDS, Definition
from tfdata_kit.features.encodings import Scaled
from tfdata_kit.features.id_changes import IdChange
from tfdata_kit.io import filesystem
from tfdata_kit.io.uris import untagged
from tfdata_kit.pipeline.batches.dataset import Batching
from tfdata_kit.pipeline.external_state import Pieces
from tfdata_kit.pipeline.resuming.input_checkpoint import saved_states
from tfdata_kit.training.checkpoints.embeddings import Table, find_tables, used_otherwise
from tfdata_kit.training.checkpoints.series import Saved

_ADVICE = "Give Encoder.fit the steps that the earlier one had, or keep that encoder."


class Refit:
    """Attributes:
    changes: Of each column that is ids.
    tables: Those that hold ids which have changed.
    """

    def __init__(
        self, saved: Saved, inputs: Pieces, dataset: tf.data.Dataset, models: list[keras.Model]
    ) -> None:
        self.changes: dict[str, IdChange] = {}
        self.tables: list[Table] = []
        self._models = models
        self._changed: set[str] = set()
        batching = Batching.of(dataset)
        encoder = batching and batching.layout.options.encode
        parts = saved_states(inputs, "to_batches")
        used = {facts["encode"] for facts, _ in parts if facts.get("encode")}
        if not (batching and encoder and used):
            if parts and batching and (encoder or used):
                warn_data(
                    "Only one of the two runs has encode=, so their inputs may not mean the same."
                )
            return
        new, stack, spec = encoder.definition, batching.layout.options.stack, dataset.element_spec
        old = new if batching.facts()["encode"] in used else _earlier_encoder(saved, used)
        _check_columns(old, new, stack)
        ids = {name: encoding for name, encoding in new.encodings.items() if encoding.size}
        self.changes = {n: IdChange.between(old.encodings.get(n), own) for n, own in ids.items()}
        self._changed = {name for name, change in self.changes.items() if not change.is_same}
        self._inputs = new.tensors(stack), spec[0] if isinstance(spec, tuple) else spec
        if self._changed:
            found = [table for model in models for table in find_tables(model, *self._inputs)]
            self.tables = [table for table in found if self._changed & table.columns]

    def warn_of_unmoved(self) -> None:
        """Once the models have their weights: a bias that is still 0 would not show."""
        if lost := sorted(self._changed.difference(*(table.columns for table in self.tables))):
            warn_data(
                f"The ids of {listing(lost)} have changed, but no Embedding takes them as they "
                "are. Any weights that the model has for them stay at their old ids."
            )
        if moved := self._changed.difference(lost):
            other = set().union(*(used_otherwise(model, *self._inputs) for model in self._models))
            if other & moved:
                warn_data(
                    f"The ids of {listing(sorted(other & moved))} have changed, and the model "
                    "uses them outside its embeddings too. Those weights stay at their old ids. "
                    "Keep them in an Embedding, of width 1 for a bias."
                )


def _check_columns(old: Definition, new: Definition, stack: bool) -> None:
    """Fitting chooses the columns and their steps from the data, so they can change unasked."""
    for name in (DENSE, IDS) if stack else ():
        then, now = ([e.name for e in own.tensors(True)[name].encodings] for own in (old, new))
        if then != now:
            change = _difference(dict.fromkeys(then), dict.fromkeys(now)) or "has another order"
            raise DataError(
                f"the encoder has been refitted, and x[{name!r}] {change}, so the weights would "
                f"go to other columns. {_ADVICE}"
            )
    if change := _difference(old.encodings, new.encodings):
        warn_data(f"The refitted encoder {change}. The weights keep their places. {_ADVICE}")
    for name, own in new.encodings.items():
        earlier = old.encodings.get(name)
        if isinstance(own, Scaled) and earlier and getattr(earlier, "log", None) != own.log:
            warn_data(f"The step of {name!r} was {earlier.step}, and is {own.step}. {_ADVICE}")
    for label, index in new.class_indices.items():
        classes = old.class_indices.get(label)
        if classes and classes.vocabulary.tolist() != index.vocabulary.tolist():
            warn_data(f"The classes of {label!r} have changed, but outputs keep their places.")


def _difference(then: Mapping[str, object], now: Mapping[str, object]) -> str:
    names = {"gained": now.keys() - then.keys(), "lost": then.keys() - now.keys()}
    return " and ".join(f"has {how} {listing(sorted(own))}" for how, own in names.items() if own)


def _earlier_encoder(saved: Saved, used: set[str]) -> Definition:
    if content := saved.pieces.get(stored.FILE_NAME):
        return stored.from_bytes(content, untagged(saved.path))
    directory = os.path.dirname(saved.path) or "."
    if filesystem.exists(os.path.join(directory, stored.FILE_NAME)):
        beside = stored.read_definition(directory)
        if f"the encoder {stored.checksum(beside)}" in used:
            return beside
    raise DataError(
        "the encoder has been refitted, and the earlier one is not in it. Save that beside it, "
        f"with encoder.save({untagged(directory)!r})."
    )
