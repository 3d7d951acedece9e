"""Adapts a dataset's graph to readers that see only a part of it, as the service's workers do."""

from typing import Any

import tensorflow as tf

from tfdata_kit.errors import UsageError
from tfdata_kit.pipeline.runtime import graph_mode
from tfdata_kit.pipeline.runtime.private_tf import dataset_graph, keep_with_dataset

_ALL_AT_ONCE = "tfdata_kit_all_at_once"
_SAFE_ZIP = "tfdata_kit_safe_zip"
# Names draws whose seed nobody asked for. With it, a worker would repeat one pass for ever.
BY_CHANCE = "tfdata_kit_by_chance"


def all_at_once(items: tf.data.Dataset) -> tf.data.Dataset:
    """One batch of all items; on the service, a batch of each, so faster workers take more."""
    return items.batch(2**40, name=_ALL_AT_ONCE)


def safe_zip(*datasets: tf.data.Dataset) -> tf.data.Dataset:
    """For datasets of which at most one ends, so that it does not matter how each is divided."""
    return tf.data.Dataset.zip(datasets, name=_SAFE_ZIP)


def without_lengths(dataset: tf.data.Dataset) -> tf.data.Dataset:
    """Drops every claim of a length, if the dataset can be looked at now."""
    if not graph_mode.stands_alone(tf.data.experimental.to_variant(dataset)) or not _drop_lengths(
        graph := _graph_of(dataset)
    ):
        return dataset
    return keep_with_dataset(_dataset_of(graph, dataset), dataset)


def for_service(dataset: tf.data.Dataset) -> tf.data.Dataset:
    """Also drops claims of a length, which no single worker would meet."""
    _drop_lengths(graph := _graph_of(dataset))
    for node in list(graph.node):
        name = node.attr["metadata"].s if "metadata" in node.attr else b""
        if _ALL_AT_ONCE.encode() in name:
            node.input[1] = _add_constant(graph, 1)
        elif BY_CHANCE.encode() in name:
            node.input[0] = node.input[1] = _add_constant(graph, 0)
        elif node.op == "ZipDataset" and _SAFE_ZIP.encode() not in name:
            raise UsageError(
                "The service would divide each input of zip or enumerate differently, and lose "
                "elements. Apply those after distribute."
            )
    return _dataset_of(graph, dataset)


def _graph_of(dataset: tf.data.Dataset) -> tf.compat.v1.GraphDef:
    return tf.compat.v1.GraphDef.FromString(dataset_graph(dataset))


def _drop_lengths(graph: tf.compat.v1.GraphDef) -> bool:
    claims = [node for node in graph.node if node.op == "AssertCardinalityDataset"]
    for node in claims:
        node.op, node.input[1] = "SkipDataset", _add_constant(graph, 0)
    return bool(claims)


def _dataset_of(graph: tf.compat.v1.GraphDef, original: tf.data.Dataset) -> tf.data.Dataset:
    def make(serialized: Any) -> tf.data.Dataset:
        variant = tf.raw_ops.DatasetFromGraph(graph_def=serialized)
        return tf.data.experimental.from_variant(variant, original.element_spec)

    serialized = graph.SerializeToString()
    return graph_mode.when_run(make, serialized) if graph_mode.is_on() else make(serialized)


def _add_constant(graph: tf.compat.v1.GraphDef, value: int) -> str:
    node = graph.node.add(name=f"tfdata_kit_constant_{len(graph.node)}", op="Const")
    node.attr["dtype"].type = tf.int64.as_datatype_enum
    node.attr["value"].tensor.CopyFrom(tf.make_tensor_proto(value, tf.int64))
    return node.name
