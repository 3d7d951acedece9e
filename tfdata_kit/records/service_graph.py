"""Adapts a dataset's graph to the tf.data service, whose workers each see only a part of it."""

import tensorflow as tf

from tfdata_kit.records.private_tf import dataset_graph

_ALL_AT_ONCE = "tfdata_kit_all_at_once"


def all_at_once(items: tf.data.Dataset) -> tf.data.Dataset:
    """One batch of all items; on the service, a batch of each, so faster workers take more."""
    return items.batch(2**40, name=_ALL_AT_ONCE)


def for_service(dataset: tf.data.Dataset) -> tf.data.Dataset:
    """Also drops claims of a length, which no single worker would meet."""
    graph = tf.compat.v1.GraphDef.FromString(dataset_graph(dataset))
    for node in list(graph.node):
        if node.op == "AssertCardinalityDataset":
            node.op, node.input[1] = "SkipDataset", _add_constant(graph, 0)
        elif "metadata" in node.attr and _ALL_AT_ONCE.encode() in node.attr["metadata"].s:
            node.input[1] = _add_constant(graph, 1)
    variant = tf.raw_ops.DatasetFromGraph(graph_def=graph.SerializeToString())
    return tf.data.experimental.from_variant(variant, dataset.element_spec)


def _add_constant(graph: tf.compat.v1.GraphDef, value: int) -> str:
    node = graph.node.add(name=f"tfdata_kit_constant_{len(graph.node)}", op="Const")
    node.attr["dtype"].type = tf.int64.as_datatype_enum
    node.attr["value"].tensor.CopyFrom(tf.make_tensor_proto(value, tf.int64))
    return node.name
