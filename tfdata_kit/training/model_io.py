"""How `predict` and `export` hand a batch to a model, and name what it gives."""

import weakref
from collections.abc import Collection, Mapping
from typing import Any

import keras
import tensorflow as tf

from tfdata_kit.errors import UsageError, listing, warn_data
from tfdata_kit.features.definition import DENSE, IDS
from tfdata_kit.features.encoder import Encoder

PREDICTION, CLASS = "prediction", "class"
_REMEDY = "Use the encoder and the stack= that it was trained with."
_trained_with: weakref.WeakKeyDictionary[keras.Model, Encoder] = weakref.WeakKeyDictionary()


def check_model(model: Any, function: str) -> None:
    if not isinstance(model, keras.Model):
        raise UsageError(f"{function} takes a Keras model first, not {type(model).__name__}.")


def note_training(model: keras.Model, dataset: tf.data.Dataset) -> None:
    if (layout := getattr(dataset, "layout", None)) and layout.options.encode:
        _trained_with[model] = layout.options.encode


def warn_of_another_encoder(model: keras.Model, encoder: Encoder | None) -> None:
    earlier = _trained_with.get(model)
    if earlier and encoder and earlier is not encoder and earlier.checksum != encoder.checksum:
        warn_data("This model was trained with another encoder, whose ids and scales it expects.")


def _inputs(model: keras.Model) -> Any:
    """The symbolic ones of a functional or sequential model, in its own structure."""
    inputs = getattr(model, "inputs", None)
    return getattr(model, "input", inputs[0] if inputs else None)


def input_names(model: keras.Model) -> Collection[str] | None:
    """The entries of `x` that a model was built for, if it tells."""
    if (inputs := _inputs(model)) is None:
        shapes = (model.get_build_config() or {}).get("input_shape")
        return list(shapes) if isinstance(shapes, Mapping) else None
    return list(inputs) if isinstance(inputs, Mapping) else [own.name for own in model.inputs]


def model_inputs(model: keras.Model, x: Any) -> Any:
    """What a functional model takes of `x`, in its own structure."""
    inputs, names = _inputs(model), input_names(model) or ()
    if inputs is None or not isinstance(x, Mapping):
        return x
    if absent := [name for name in names if name not in x]:
        if not isinstance(inputs, Mapping):
            if len(names) == 1 and x.keys() == {DENSE, IDS} and not x[IDS].shape[1]:
                return x[DENSE]
            if len(names) == len(x):
                return x  # Keras matches unnamed inputs by their order.
        raise UsageError(f"The model takes {listing(absent)}, but x has {listing(x)}. {_REMEDY}")
    by_name = inputs if isinstance(inputs, Mapping) else dict(zip(names, model.inputs, strict=True))
    if texts := [
        n for n in names if x[n].dtype == tf.string != getattr(by_name[n], "dtype", "string")
    ]:
        raise UsageError(f"The model takes numbers for {listing(texts)}, not text. {_REMEDY}")
    if isinstance(inputs, Mapping):
        return {name: x[name] for name in names}
    return keras.tree.map_structure(lambda own: x[own.name], inputs)


def named_outputs(model: keras.Model, outputs: Any, encoder: Encoder | None) -> dict[str, Any]:
    """A score for each class of a text label comes with the best one's name."""
    if isinstance(outputs, list | tuple) and len(outputs) > 1:
        names = getattr(model, "output_names", ())
        if len(set(names)) != len(outputs):
            names = [f"{PREDICTION}_{index}" for index in range(len(outputs))]
        outputs = dict(zip(names, outputs, strict=True))
    elif not isinstance(outputs, Mapping):
        outputs = {PREDICTION: tf.nest.flatten(outputs)[0]}
    named = {name: _widened(tf.convert_to_tensor(values)) for name, values in outputs.items()}
    indices = encoder.definition.class_indices if encoder else {}
    if encoder and list(named) == [PREDICTION] and encoder.label in list(indices):
        classes = indices[str(encoder.label)].vocabulary.values.to_pylist()
        if named[PREDICTION].shape[1:] == (len(classes),):
            named[CLASS] = tf.gather(classes, tf.argmax(named[PREDICTION], 1))
    return named


def _widened(values: tf.Tensor) -> tf.Tensor:
    return tf.cast(values, tf.float32) if values.dtype in (tf.float16, tf.bfloat16) else values
