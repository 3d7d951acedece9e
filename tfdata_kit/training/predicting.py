"""`predict`."""

from collections.abc import Mapping
from typing import Any

import keras
import numpy as np
import pyarrow as pa
import tensorflow as tf

from tfdata_kit.catalog.record_columns import tensor_column
from tfdata_kit.catalog.schema import TIME_UNITS, Feature
from tfdata_kit.errors import UsageError, listing, warn_data
from tfdata_kit.native import arrays
from tfdata_kit.pipeline.batches.dataset import Batching
from tfdata_kit.pipeline.batches.plain import KEPT_GAP
from tfdata_kit.pipeline.runtime.private_tf import graph_function
from tfdata_kit.training import backends
from tfdata_kit.training.model_io import (
    check_model,
    model_inputs,
    named_outputs,
    warn_of_another_encoder,
)
from tfdata_kit.training.tf_errors import own_message_first


def predict(model: keras.Model, dataset: tf.data.Dataset) -> pa.Table:
    """Runs a model on batches, and returns its results as an Arrow table.

    Args:
        model: A Keras model.
        dataset: A finite `tf.data.Dataset` of batches, such as `load` gives.

    Returns:
        A `pyarrow.Table` with a row for each row of the batches: the columns of their `keep=`, and
        the model's results. One output is the column "prediction", and several have their own
        names. For a score of each class of an encoder's text label, the column "class" names the
        best. A result that has a kept column's name becomes `predicted_<name>`.

    Example:
        >>> encoder = tk.Encoder.fit("clicks", {"price": tk.features.Numeric(normalize=False)})
        >>> batches = tk.load("clicks", encode=encoder, stack=True, keep=["item"])
        >>> tk.predict(new_model(weight=10), batches).slice(0, 3).to_pydict()
        {'item': [7, 8, 9], 'prediction': [10.0, 20.0, 40.0]}
    """
    check_model(model, "predict")
    if not isinstance(dataset, tf.data.Dataset):
        raise UsageError(f"predict takes batches, such as load's, not {type(dataset).__name__}.")
    if dataset.cardinality() == tf.data.INFINITE_CARDINALITY:
        raise UsageError("This dataset never ends. Leave out repeat, or use take.")
    batching = Batching.of(dataset)
    layout = batching and batching.layout
    kept, encoder = (layout.kept, layout.options.encode) if layout else ({}, None)
    warn_of_another_encoder(model, encoder)
    if batching and batching.shuffles and not kept:
        warn_data("Nothing tells which shuffled row a prediction is of. Pass load keep=.")
    x_spec = _x(dataset.element_spec)
    if lost := [
        n for n, key in kept.items() if not (isinstance(x_spec, Mapping) and key in x_spec)
    ]:
        raise UsageError(f"A step after keep= has taken {listing(lost)} out of x.")

    @graph_function
    def results(x: Any) -> dict[str, Any]:
        inputs = model_inputs(model, layout.without_kept(x) if layout and kept else x)
        if backends.IS_TENSORFLOW:
            outputs = model(inputs, training=False)
        else:
            outputs = model.predict_on_batch(backends.for_model(inputs))
        return named_outputs(model, outputs, encoder)

    def table(x: Any, named: Mapping[str, Any]) -> pa.Table:
        schema = layout.description.schema if layout else {}
        columns = {name: _kept_column(schema[name], x[key]) for name, key in kept.items()}
        for name, values in named.items():
            columns[f"predicted_{name}" if name in kept else name] = _result_column(values)
        return pa.table(columns)

    is_eager = getattr(model, "run_eagerly", False) or not backends.IS_TENSORFLOW
    run = results if is_eager else tf.function(results, input_signature=[x_spec])
    with own_message_first():
        tables = [table(x, run(x)) for x in map(_x, dataset)]
    if not tables:
        raise UsageError("This dataset has no rows to predict.")
    return pa.concat_tables(tables, promote_options="permissive").combine_chunks()


def _x(element: Any) -> Any:
    return element[0] if isinstance(element, tuple) else element


def _result_column(tensor: tf.Tensor) -> pa.Array:
    values = tensor.numpy()
    shape = () if values.shape[1:] == (1,) else values.shape[1:]
    return arrays.nested(_flat_column(values.ravel()), shape)


def _kept_column(feature: Feature, tensor: Any) -> pa.Array:
    values = getattr(tensor, "flat_values", tensor).numpy().ravel()
    if feature.tensor:
        return tensor_column(feature, pa.array(values, pa.binary(), mask=values == b""))
    gap = {"O": b"", "i": KEPT_GAP}.get(values.dtype.kind)
    column = _flat_column(values, np.isnan(values) if gap is None else values == gap)
    if feature.type in TIME_UNITS:
        column = column.cast(pa.timestamp(TIME_UNITS[feature.type]))
    elif feature.type == "bool":
        column = column.cast(pa.bool_())
    if isinstance(tensor, tf.RaggedTensor):
        return pa.LargeListArray.from_arrays(tensor.row_splits.numpy(), column)
    return arrays.nested(column, tuple(tensor.shape[1:]))


def _flat_column(values: np.ndarray, is_missing: np.ndarray | None = None) -> pa.Array:
    if values.dtype != object:
        return pa.array(values, mask=is_missing)
    column = pa.array(values, pa.large_binary(), mask=is_missing)
    try:
        return column.cast(pa.large_string())
    except pa.ArrowInvalid:  # Bytes that are no text stay bytes.
        return column
