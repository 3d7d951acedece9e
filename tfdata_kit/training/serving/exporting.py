"""`export`."""

import keyword
import os
from collections.abc import Mapping
from typing import Any

import keras
import tensorflow as tf

from tfdata_kit.errors import UsageError, check_bool, suggests_keywords, unknown_name, warn_data
from tfdata_kit.features.definition import DENSE, IDS
from tfdata_kit.features.encoder import Encoder
from tfdata_kit.features.stored import IN_SAVED_MODEL
from tfdata_kit.io import filesystem
from tfdata_kit.io.filesystem import PathLike
from tfdata_kit.pipeline.runtime.private_tf import graph_function
from tfdata_kit.training.backends import require_tensorflow
from tfdata_kit.training.model_io import (
    check_model,
    input_names,
    model_inputs,
    named_outputs,
    warn_of_another_encoder,
)
from tfdata_kit.training.serving.encoder_graph import EncoderGraph
from tfdata_kit.training.serving.plain_graph import PlainGraph
from tfdata_kit.training.serving.raw import INPUT_TYPES, RawColumn

_GRAPH_FILE = "saved_model.pb"
_BESIDE_THE_GRAPH = {"variables", "assets", IN_SAVED_MODEL, "fingerprint.pb"}


@suggests_keywords()
def export(
    model: keras.Model,
    encoder: Encoder | tf.data.Dataset,
    path: PathLike,
    *,
    stack: bool | None = None,
    inputs: Mapping[str, Any] | None = None,
    storage_options: filesystem.StorageOptions = None,
) -> None:
    """Writes a SavedModel that takes raw rows, and loads without this package.

    The signature `serving_default` takes a tensor for each column, in which "" or NaN is missing or
    padding. `examples` takes serialized `tf.train.Example`s, as the shards hold them. Both give the
    results of `predict`. The directory appears whole, and replaces an earlier SavedModel.

    Args:
        model: A Keras model that has weights, on TensorFlow's backend.
        encoder: The `Encoder` that the model was trained with. Or the batches that it was trained
            on, straight from `load` or `to_batches`, which also exports their `missing=`,
            `normalize=`, `clip=` and `stack=`.
        path: The SavedModel's directory.
        stack: Whether the model was trained with `stack=True`. By default its inputs tell.
        inputs: Other types for some columns, such as `{"age": "int64", "item": "string"}`. By
            default, integers that had gaps in training, or are lists, are taken as float64.
        storage_options: For an `s3://` path. There `saved_model.pb` is absent until all is whole.

    Example:
        >>> tk.export(new_model(weight=10), tk.load("clicks", **columns), "serving/1")
        >>> saved = tf.saved_model.load("serving/1")
        >>> saved.signatures["serving_default"](price=[2.5])["prediction"].numpy().tolist()
        [[25.0]]
    """
    check_model(model, "export")
    require_tensorflow("export", " keras.saving.load_model opens a .keras file of any backend.")
    graph, own_encoder = _graph(model, encoder, stack)
    directory = _checked_directory(filesystem.normalize(path, storage_options))
    warn_of_another_encoder(model, own_encoder)
    stored = layout.description.schema if (layout := getattr(encoder, "layout", None)) else None
    retypable = {name: own for name, own in graph.types.items() if not graph.schema[name].tensor}
    types = graph.types | _checked_types(inputs or {}, retypable)

    def results(columns: dict[str, RawColumn]) -> dict[str, tf.Tensor]:
        outputs = model(model_inputs(model, graph.x(columns)), training=False)
        return named_outputs(model, outputs, own_encoder)

    @graph_function
    def of_tensors(tensors: dict[str, tf.Tensor]) -> dict[str, tf.Tensor]:
        columns = {n: RawColumn.of_tensor(f, tensors[names[n]]) for n, f in graph.schema.items()}
        return results(
            {n: c.unmarked(graph.marks) if graph.marks else c for n, c in columns.items()}
        )

    @graph_function
    def of_examples(examples: tf.Tensor) -> dict[str, tf.Tensor]:
        return results(RawColumn.of_examples(graph.schema, examples, stored))

    names = _argument_names(list(graph.schema))
    specs = {
        names[n]: tf.TensorSpec([None, *(f.tensor or f).shape], types[n], names[n])
        for n, f in graph.schema.items()
    }
    archive = keras.export.ExportArchive()
    for resource in (model, *graph.resources):
        archive.track(resource)
    archive.add_endpoint("serving_default", of_tensors, [specs])
    archive.add_endpoint("examples", of_examples, [tf.TensorSpec([None], tf.string, "examples")])
    with filesystem.writing_directory(directory, last=_GRAPH_FILE) as staging:
        archive.write_out(staging, verbose=False)
        if own_encoder:
            own_encoder.save(os.path.join(staging, IN_SAVED_MODEL))


def _checked_directory(directory: str) -> str:
    if filesystem.is_remote(directory):  # An upload that was cut short has left no graph.
        names = {name.partition("/")[0] for name in filesystem.all_files(directory)}
        is_fit = _GRAPH_FILE in names or names <= _BESIDE_THE_GRAPH
    elif os.path.isdir(directory):
        is_fit = not os.listdir(directory) or tf.saved_model.contains_saved_model(directory)
    else:
        is_fit = not os.path.exists(directory)
    if not is_fit:
        raise UsageError(
            f"{directory} holds something else than a SavedModel. Choose another path."
        )
    return directory


def _graph(
    model: keras.Model, source: Any, stack: bool | None
) -> tuple[EncoderGraph | PlainGraph, Encoder | None]:
    if not model.built:
        raise UsageError("This model has no weights yet. Train it, or load some, before export.")
    if isinstance(source, Encoder):
        if stack is None:
            names = set(input_names(model) or ()) - set(source.definition.tensors(False))
            stack = not names.isdisjoint({DENSE, IDS}) or (len(names) == 1 and not source.sizes)
        return EncoderGraph(source, check_bool("stack", stack)), source
    if not isinstance(source, tf.data.Dataset):
        raise UsageError(
            f"export takes an Encoder, or load's batches, not {type(source).__name__}."
        )
    if not (layout := getattr(source, "layout", None)):
        raise UsageError(
            "export takes batches as load or to_batches gives them. It cannot follow a map or "
            "other steps: move those into the model."
        )
    if encoder := layout.options.encode:
        return EncoderGraph(encoder, bool(layout.options.stack)), encoder
    return PlainGraph(layout), None


def _argument_names(columns: list[str]) -> dict[str, str]:
    """TensorFlow takes only ASCII identifiers that differ in more than their case."""
    names, taken = {}, set()
    for column in sorted(columns, key=lambda column: _identifier(column) != column):
        names[column] = _identifier(column)
        while names[column].lower() in taken:
            names[column] += "_"
        taken.add(names[column].lower())
    if changed := [f"{name} for {column!r}" for column, name in names.items() if name != column]:
        warn_data(f"A signature takes only distinct identifiers, so it has {', '.join(changed)}.")
    return names


def _identifier(column: str) -> str:
    name = "".join(c if c.isalnum() else "_" for c in column)
    name = "".join(c if c.isascii() else f"u{ord(c):04x}" for c in name)
    is_reserved = keyword.iskeyword(name) or name == "self"
    return f"arg_{name}" if is_reserved or not name[:1].isalpha() else name


def _checked_types(inputs: Mapping[str, Any], known: Mapping[str, str]) -> dict[str, str]:
    types = {name: getattr(dtype, "name", dtype) for name, dtype in inputs.items()}
    for name, dtype in types.items():
        if name not in known:
            raise unknown_name("column for inputs=", name, known)
        if dtype not in INPUT_TYPES:
            raise unknown_name("type for inputs=", dtype, INPUT_TYPES)
    return types
