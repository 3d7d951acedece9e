"""`ClientState`."""

import contextlib
import json
from collections.abc import Iterator
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfdata_kit.errors import UsageError, listing, unknown_name
from tfdata_kit.federated.aggregators import Arrays
from tfdata_kit.federated.variables import Variables
from tfdata_kit.pipeline.external_state import Pieces
from tfdata_kit.pipeline.runtime.private_tf import layers_of
from tfdata_kit.training.checkpoints.variables import held_by, load_arrays, name_of, save_arrays

_IDS = "ids.json"


class ClientState:
    """Each client's own values of some variables. Between clients, the model has the first ones.

    Attributes:
        values: Of the clients that have trained so far.
    """

    def __init__(self, model: keras.Model, parts: Any) -> None:
        parts = parts if isinstance(parts, list | tuple) else [parts]
        found = {id(v): v for part in parts for v in _variables_of(model, part)}
        self.variables = list(found.values())
        if foreign := found.keys() - set(map(id, [*model.variables, *held_by(model).values()])):
            names = listing([name_of(found[key]) for key in foreign])
            raise UsageError(f"on_client has {names}, which this model has not.")
        self._arrays = Variables(self.variables)
        self.values: dict[str, Arrays] = {}

    @contextlib.contextmanager
    def of(self, name: str) -> Iterator[None]:
        """Meanwhile the model has this client's values."""
        first = self.read()
        if name in self.values:
            self._arrays.write(self.values[name])
        try:
            yield
        finally:
            if first:
                self._arrays.write(first)

    def read(self) -> Arrays:
        return self._arrays.read() if self.variables else []

    def save(self) -> Pieces:
        stacks = [np.stack(arrays) for arrays in zip(*self.values.values(), strict=True)]
        return save_arrays({"stacks": stacks}) | {_IDS: json.dumps(list(self.values)).encode()}

    def restore(self, pieces: Pieces) -> None:
        ids = json.loads(pieces.get(_IDS, "[]"))
        stacks = load_arrays(pieces, "stacks") if ids else []
        self.values = {name: [np.array(stack[i]) for stack in stacks] for i, name in enumerate(ids)}


def _variables_of(model: keras.Model, part: Any) -> list[Any]:
    if isinstance(part, str):
        layers = {layer.name: layer for layer in layers_of(model)[1:]}
        if part not in layers:
            raise unknown_name("layer", part, layers)
        part = layers[part]
    if isinstance(part, keras.Variable | tf.Variable):
        return [part]
    if not isinstance(part, keras.Layer) or not part.weights:
        raise UsageError(
            f"on_client takes layers that have weights, their names, or variables, not {part!r}."
        )
    return part.weights
