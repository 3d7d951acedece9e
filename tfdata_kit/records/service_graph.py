"""Adapts a dataset's graph to the tf.data service, whose workers each see only a part of it."""

import tensorflow as tf

from tfdata_kit.errors import UsageError
from tfdata_kit.records.private_tf import dataset_graph

_ALL_AT_ONCE = "tfdata_kit_all_at_once"
_SAFE_ZIP = "tfdata_kit_safe_zip"


def all_at_once(items: tf.data.Dataset) -> tf.data.Dataset:
    """One batch of all items; on the service, a batch of each, so faster workers take more."""
    return items.batch(2**40, name=_ALL_AT_ONCE)


def safe_zip(*datasets: tf.data.Dataset) -> tf.data.Dataset:
    """For datasets of which at most one ends, so that it does not matter how each is divided."""
    return tf.data.Dataset.zip(datasets, name=_SAFE_ZIP)


def for_service(dataset: tf.data.Dataset) -> tf.data.Dataset:
    """Also drops claims of a length, which no single worker would meet."""
    graph = tf.compat.v1.GraphDef.FromString(dataset_graph(dataset))
    for node in list(graph.node):
        name = node.attr["metadata"].s if "metadata" in node.attr else b""
        if node.op == "AssertCardinalityDataset":
            node.op, node.input[1] = "SkipDataset", _add_constant(graph, 0)
        elif _ALL_AT_ONCE.encode() in name:
            node.input[1] = _add_constant(graph, 1)
        elif node.op == "ZipDataset" and _SAFE_ZIP.encode() not in name:
            raise UsageError(
                "The service would divide each input of zip or enumerate differently, and lose "
                "elements. Apply those after distribute."
            )
    variant = tf.raw_ops.DatasetFromGraph(graph_def=graph.SerializeToString())
    return tf.data.experimental.from_variant(variant, dataset.element_spec)


def _add_constant(graph: tf.compat.v1.GraphDef, value: int) -> str:
    node = graph.node.add(name=f"tfdata_kit_constant_{len(graph.node)}", op="Const")
    node.attr["dtype"].type = tf.int64.as_datatype_enum
    node.attr["value"].tensor.CopyFrom(tf.make_tensor_proto(value, tf.int64))
    return node.name
