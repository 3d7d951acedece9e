"""Variables as the pieces of a checkpoint."""

import json
from collections.abc import Mapping
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfdata_kit.errors import DataError, UsageError, listing
from tfdata_kit.pipeline.external_state import Pieces
from tfdata_kit.pipeline.runtime.private_tf import layers_of

_INDEX = "index.json"


def variables_of(value: Any) -> list[Any]:
    """Unlike `save_weights`, this includes the seed state of layers such as Dropout."""
    if isinstance(value, tf.Variable | keras.Variable):
        return [value]
    if isinstance(value, list | tuple):
        return [variable for item in value for variable in variables_of(item)]
    if isinstance(value, tf.random.Generator):
        return [value.state]
    if not hasattr(value, "variables"):
        raise UsageError(f"A checkpoint holds variables, or things that have them, not {value!r}.")
    optimizer = getattr(value, "optimizer", None)
    return [*value.variables, *(optimizer.variables if optimizer else ())]


def held_by(model: keras.Model) -> dict[str, Any]:
    """The further optimizers and plain variables in the attributes of a model and its layers.

    Keras counts these among neither's `variables`.
    """
    found: dict[int, tuple[str, Any]] = {}

    def visit(name: str, value: Any) -> None:
        if isinstance(value, keras.Optimizer | tf.Variable | tf.random.Generator):
            found.setdefault(id(value), (name, value))
        elif isinstance(value, Mapping | list | tuple):
            for key, item in value.items() if isinstance(value, Mapping) else enumerate(value):
                visit(f"{name}.{key}", item)

    for number, layer in enumerate(layers_of(model)):
        for attribute, value in vars(layer).items():
            if not attribute.startswith("_self_"):  # Where TensorFlow tracks the others.
                visit(f"layer{number}.{attribute}" if number else attribute, value)
    found.pop(id(getattr(model, "optimizer", None)), None)
    return dict(found.values())


def held_besides(objects: Mapping[str, Any]) -> dict[str, Any]:
    """What the models among them hold, unless that is among them too."""
    passed = {id(variable) for value in objects.values() for variable in variables_of(value)}
    return {
        f"{name}.{attribute}": held
        for name, model in objects.items()
        if isinstance(model, keras.Model)
        for attribute, held in held_by(model).items()
        if not passed >= set(map(id, variables_of(held)))
    }


def build_optimizers(objects: Mapping[str, Any]) -> None:
    """An optimizer makes its variables at its first step."""
    models = [value for value in objects.values() if isinstance(value, keras.Model) and value.built]
    pairs = [(getattr(model, "optimizer", None), model) for model in models]
    loose = [value for value in objects.values() if isinstance(value, keras.Optimizer)]
    if len(models) == len(loose) == 1:
        pairs.append((loose[0], models[0]))
    for optimizer, model in pairs:
        if optimizer is not None and not optimizer.built:
            optimizer.build(model.trainable_variables)


def array_of(value: Any) -> np.ndarray:
    own = value.value if isinstance(value, keras.Variable) else value
    if type(own).__name__ == "ResourceVariable":  # Not one of a strategy.
        value = tf.raw_ops.ReadVariableOp(resource=own.handle, dtype=own.dtype)  # Thrice as quick.
    array = value.numpy() if hasattr(value, "numpy") else value
    return np.asarray(array, object if isinstance(array, bytes) else None)


def assign(variable: Any, array: np.ndarray) -> None:
    dtype = tf.as_dtype(variable.dtype)
    variable.assign(array if dtype == tf.string else array.astype(dtype.as_numpy_dtype))


def save_arrays(groups: Mapping[str, list[Any]]) -> Pieces:
    """Takes variables or arrays, by the name of their group."""
    state = {_INDEX: json.dumps(_index(groups)).encode()}
    for group, values in groups.items():
        for number, value in enumerate(values):
            array, dtype = array_of(value), tf.as_dtype(value.dtype)
            if dtype == tf.string:
                data = tf.io.serialize_tensor(array).numpy()
            else:  # A TensorProto is limited to 2 GB, which an embedding table is not.
                data = array.astype(dtype.as_numpy_dtype, copy=False).tobytes()
            state[f"{group}/{number}"] = data
    return state


def load_arrays(state: Pieces, group: str) -> list[np.ndarray]:
    return [
        tf.io.parse_tensor(state[f"{group}/{number}"], tf.string).numpy()
        if dtype == "string"
        else np.frombuffer(state[f"{group}/{number}"], tf.as_dtype(dtype).as_numpy_dtype).reshape(
            shape
        )
        for number, (dtype, shape) in enumerate(json.loads(state[_INDEX]).get(group, ()))
    ]


def check_variables(state: Pieces, groups: Mapping[str, list[Any]]) -> None:
    saved, live = json.loads(state[_INDEX]), _index(groups)
    if saved.keys() != live.keys():
        raise DataError(f"it holds [{listing(saved)}], but this one takes [{listing(live)}]")
    for group, then in saved.items():
        for variable, old, new in zip(groups[group], then, live[group], strict=False):
            if not are_alike(old, new):
                name = name_of(variable)
                raise DataError(f"{group}'s {name} was {old[0]}{old[1]}, and is {new[0]}{new[1]}")
        if len(then) != len(live[group]):
            raise DataError(
                f"{group} had {len(then)} variables, and has {len(live[group])}. Is it built?"
            )


def assign_what_fits(state: Pieces, groups: Mapping[str, list[Any]]) -> list[str]:
    """Returns the groups for which `state` has nothing, or other shapes."""
    saved, live = saved_index(state), _index(groups)
    unfit = [group for group in groups if not all_alike(saved.get(group), live[group])]
    assign_variables(state, {name: group for name, group in groups.items() if name not in unfit})
    return unfit


def assign_variables(state: Pieces, groups: Mapping[str, list[Any]]) -> None:
    for group, variables in groups.items():
        for variable, value in zip(variables, load_arrays(state, group), strict=True):
            assign(variable, value)


def are_alike(first: list[Any], second: list[Any]) -> bool:
    """Of two variables' dtypes and shapes. Each backend has other integers for steps and seeds."""
    kinds = [(tf.as_dtype(dtype).is_integer or dtype, shape) for dtype, shape in (first, second)]
    return kinds[0] == kinds[1]


def saved_index(state: Pieces) -> dict[str, list[Any]]:
    return json.loads(state.get(_INDEX, "{}"))


def all_alike(first: list[Any] | None, second: list[Any]) -> bool:
    return first is not None and len(first) == len(second) and all(map(are_alike, first, second))


def name_of(variable: Any) -> str:
    """Keras's have a path, which names their layer too."""
    return getattr(variable, "path", variable.name)


def entry_of(value: Any) -> list[Any]:
    return [tf.as_dtype(value.dtype).name, list(value.shape)]


def _index(groups: Mapping[str, list[Any]]) -> dict[str, list[Any]]:
    return {group: list(map(entry_of, values)) for group, values in groups.items()}
