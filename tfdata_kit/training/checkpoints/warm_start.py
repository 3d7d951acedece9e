"""Begins a new run from the weights, optimizers and item pools of an earlier one."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfdata_kit.display import format_table
from tfdata_kit.errors import DataError, counted, listing, printable, warn_data
from tfdata_kit.features import stored
from tfdata_kit.features.id_changes import NEW, IdChange
from tfdata_kit.io.uris import untagged
from tfdata_kit.pipeline.batches.dataset import Batching
from tfdata_kit.pipeline.external_state import ExternalState, Pieces, below
from tfdata_kit.pipeline.resuming.input_checkpoint import saved_states
from tfdata_kit.pipeline.tracked import external_state_of
from tfdata_kit.training.checkpoints import variables
from tfdata_kit.training.checkpoints.archive import refusing
from tfdata_kit.training.checkpoints.embeddings import Table, is_slot_of
from tfdata_kit.training.checkpoints.refit import Refit
from tfdata_kit.training.checkpoints.series import Saved
from tfdata_kit.training.team import Team
from tfdata_kit.transforms.negatives.item_pool import ItemPool

_OPTIMIZERS = "optimizers.json"


@dataclass
class WarmStart:
    """What a run has taken over from an earlier one, by `fit` or `Checkpoint.warm_start`.

    Attributes:
        path: The earlier checkpoint.
        variables: How many variables were taken, of models and optimizers.
        pools: How many item pools were taken.
        ids: For each column of the encoder that is ids, how many are `kept`, `new` and `dropped`.

    Example:
        >>> path = tk.Checkpoint(iter(tk.load("clicks")), step=tf.Variable(5)).save("monday")
        >>> tuesday = tk.Checkpoint(iter(tk.load("clicks")), step=tf.Variable(0))
        >>> summary = tuesday.warm_start("monday")
        >>> summary.variables, summary.pools
        (1, 0)
    """

    path: str
    variables: int = 0
    pools: int = 0
    ids: dict[str, dict[str, int]] = field(default_factory=dict)

    def __str__(self) -> str:
        taken = counted(self.variables, "variable")
        taken += f" and {counted(self.pools, 'item pool')}" * bool(self.pools)
        lines = [f"Warm start from {self.path}: {taken}."]
        if self.ids:
            rows = [(name, *counts.values()) for name, counts in self.ids.items()]
            lines += format_table(("ids of", "kept", "new", "dropped"), rows)
        return "\n".join(map(printable, lines))


def notes_for_warm_start(objects: Mapping[str, Any], dataset: tf.data.Dataset) -> Pieces:
    """What a checkpoint holds only for this: the kinds of its optimizers, and its ids' values."""
    kinds = {name: _kind(_optimizer_of(value)) for name, value in objects.items()}
    notes = {_OPTIMIZERS: json.dumps(kinds).encode()}
    encoder = (batching := Batching.of(dataset)) and batching.layout.options.encode
    if encoder and _models(objects):
        notes[stored.FILE_NAME] = stored.to_bytes(encoder.definition)
    return notes


def start_warm(
    saved: Saved, objects: Mapping[str, Any], datasets: Sequence[tf.data.Dataset], team: Team
) -> WarmStart:
    """Changes nothing if it raises. The first of the datasets is the one to train on."""
    variables.build_optimizers(objects)
    with refusing(saved.path, "leave out warm_start"):
        return _take_over(saved, saved.input_of(team), objects, datasets)


def _take_over(
    saved: Saved, inputs: Pieces, objects: Mapping[str, Any], datasets: Sequence[tf.data.Dataset]
) -> WarmStart:
    dataset, states = datasets[0], external_state_of(*datasets)
    refit = Refit(saved, inputs, dataset, _models(objects))
    transfer = _Transfer(refit.tables, refit.changes)
    kinds, state = json.loads(saved.pieces.get(_OPTIMIZERS, "{}")), below("variables", saved.pieces)
    for name, value in objects.items():
        if name not in variables.saved_index(state):
            raise DataError(f"it holds [{listing(variables.saved_index(state))}], but no {name!r}")
        arrays, optimizer = variables.load_arrays(state, name), _optimizer_of(value)
        if optimizer is not value:
            own = list(value.variables) if optimizer else variables.variables_of(value)
            is_model = isinstance(value, keras.Model) and optimizer
            transfer.add_weights(name, own, _as_ended(saved, value, arrays) if is_model else arrays)
            arrays = arrays[len(own) :]
        if optimizer:
            is_same_kind = kinds.get(name, _kind(optimizer)) == _kind(optimizer)
            transfer.add_if_fits(f"{name}'s optimizer", optimizer, arrays if is_same_kind else [])
    for name, value in variables.held_besides(objects).items():
        transfer.add_if_fits(name, value, variables.load_arrays(below("held", saved.pieces), name))
    pools = _pool_pairs(inputs, states, transfer.afresh)
    if transfer.afresh:
        warn_data(
            f"{untagged(saved.path)} has nothing that fits {listing(transfer.afresh)}, so these "
            "start afresh."
        )
    for variable, array in transfer.pairs:
        variables.assign(variable, array)
    for pool, items in pools:
        pool.restore(items)
    for name, model in objects.items():
        is_averaged = getattr(getattr(model, "optimizer", None), "use_ema", False)
        if (
            is_averaged
            and f"{name}'s optimizer" not in transfer.afresh
            and not _best_weights(saved)
        ):
            model.optimizer.finalize_variable_values(model.trainable_weights)
    refit.warn_of_unmoved()
    counts = {name: change.counts() for name, change in refit.changes.items()}
    return WarmStart(untagged(saved.path), len(transfer.pairs), len(pools), counts)


class _Transfer:
    """Collects the value of each variable, with embeddings' rows moved to their new ids."""

    def __init__(self, tables: list[Table], changes: Mapping[str, IdChange]) -> None:
        self._tables, self._changes = tables, changes
        self.pairs: list[tuple[Any, np.ndarray]] = []
        self.afresh: list[str] = []

    def add_weights(self, group: str, own: list[Any], arrays: list[np.ndarray]) -> None:
        for variable, array in zip(own, arrays, strict=False):
            if (value := self._value(variable, array)) is None:
                then, now = ("{}{}".format(*variables.entry_of(v)) for v in (array, variable))
                name = variables.name_of(variable)
                raise DataError(f"{group}'s {name} was {then}, and is {now}")
            self.pairs.append((variable, value))
        if len(arrays) < len(own):
            raise DataError(f"{group} had {len(arrays)} variables, and has {len(own)}")

    def add_if_fits(self, name: str, value: Any, arrays: list[np.ndarray]) -> None:
        own = variables.variables_of(value)
        values = list(map(self._value, own, arrays))
        if len(own) != len(arrays) or any(value is None for value in values):
            self.afresh.append(name)
            return
        rate = getattr(value, "learning_rate", None)  # The new run's own stays.
        self.pairs += [pair for pair in zip(own, values, strict=True) if pair[0] is not rate]

    def _value(self, variable: Any, array: Any) -> Any:
        """None if it does not fit."""
        array = variables.array_of(array)
        owners = [t for t in self._tables if variable is t.layer.embeddings]
        owners = owners or [t for t in self._tables if is_slot_of(variable, t.layer.embeddings)]
        if owners[1:]:
            raise DataError(f"two embeddings are named {owners[0].layer.name!r}. Rename one.")
        if owners and array.shape[1:] == tuple(variable.shape[1:]) and array.ndim:
            rows = owners[0].earlier_rows(self._changes, len(array))
            moved = np.array(variables.array_of(variable))  # A new id keeps its initial row.
            moved[rows != NEW] = array[rows[rows != NEW]]
            return moved
        fits = variables.are_alike(variables.entry_of(array), variables.entry_of(variable))
        return array if fits else None


def _optimizer_of(value: Any) -> Any:
    return value if isinstance(value, keras.Optimizer) else getattr(value, "optimizer", None)


def _kind(optimizer: Any) -> str | None:
    return optimizer and type(getattr(optimizer, "inner_optimizer", optimizer)).__name__


def _models(objects: Mapping[str, Any]) -> list[keras.Model]:
    return [value for value in objects.values() if isinstance(value, keras.Model)]


def _as_ended(saved: Saved, model: keras.Model, arrays: list[np.ndarray]) -> list[np.ndarray]:
    """`fit` ends with the best weights, if an `EarlyStopping` has kept them."""
    best = dict(zip(map(id, model.weights), _best_weights(saved), strict=False))
    return [best.get(id(own), array) for own, array in zip(model.variables, arrays, strict=False)]


def _best_weights(saved: Saved) -> list[np.ndarray]:
    kept = below("extra", saved.pieces) if "stopped" in saved.values else {}
    groups = [
        name for name, own in variables.saved_index(kept).items() if own and name != "metrics"
    ]
    return variables.load_arrays(kept, groups[-1]) if groups else []


def _pool_pairs(
    inputs: Pieces, states: list[ExternalState], afresh: list[str]
) -> list[tuple[ItemPool, Pieces]]:
    """In the order of their making. A catalogue is the new run's own."""
    earlier = [pieces for _, pieces in saved_states(inputs, "item_pool")]
    pools, pairs = [state for state in states if isinstance(state, ItemPool)], []
    for number, pool in enumerate(pools):
        if not pool.is_catalogue and number < len(earlier) and pool.can_take(earlier[number]):
            pairs.append((pool, earlier[number]))
        elif not pool.is_catalogue:
            afresh.append(f"item pool {number + 1}")
    return pairs
