"""What programs written against release 0.1.0 may have saved by themselves: graphs that hold its
ops, as a SavedModel does, and pickles of its classes. Never edit one: add another."""

import tensorflow as tf

import tfdata_kit as tk
import tfdata_kit.ops
from tests.compatibility import programs


def _instance(n):
    instance = programs.instance(n)
    instance.line_id.chnid, instance.line_id.req_time = n % 3, n
    instance.line_id.special_strategies.append(n % 2)
    instance.line_id.user_id = f"u{n % 4}"
    return instance.SerializeToString()


def _records():
    return tf.data.Dataset.from_tensor_slices(list(map(_instance, range(24))))


def _operations(records):
    own = {"variant_type": "instance"}
    return (
        tk.string_to_variant(records, chnids=[1], datasources=["a"], default_datasource="b", **own),
        tk.filter_by_fids(records, [1 << 54 | 3], [2 << 54 | 5, 2 << 54 | 3], [], [1, 3], 4, [2]),
        tk.filter_by_value(records, "req_time", "between", [3, 9]),
        tk.filter_by_value(records, "user_id", "in", ["u1", "u2"]),
        tk.filter_by_label(records, [0.0], True, **own),
        tk.negative_sample(records, 1.0, 0, 0.5, None, "2,1", "1:0"),
        tk.special_strategy(records, [1, 0], "1:0,0:1"),
        tk.add_action(records, "chnid", "eq", 2, 9, **own),
        tk.add_label(records, "1,2:3:1.0;0::1.0", -2.0, 0.5, **own),
        tk.scatter_label(records, "0:1,2:0", **own),
        tk.parse_instances(records, [1], [], ["label"], [2], None, ["sample_rate"], [2]),
    )


def _transforms():
    """Nothing is left to chance, since a loaded graph's draws depend on what its process holds."""
    records = _records().instance_reweight("2,1", "2:3:1,1:2:0", "instance")
    options = {"item_features": [2], "start_num": 0, "max_item_num": 1, "negative_action": 7}
    sampled = programs.negatives(records, **options).downsample({3: 1e-12}, by="action")
    return programs.flows(sampled)


GRAPHS = {
    "operations": lambda: _records().batch(24).map(_operations),
    "transforms": lambda: _transforms().batch(1000),
}


def elements_of_graph(name, graph):
    variant = tf.raw_ops.DatasetFromGraph(graph_def=graph)
    dataset = tf.data.experimental.from_variant(variant, GRAPHS[name]().element_spec)
    return programs.elements(dataset)


def picklable():
    """Equal in every release. They are made in the fixtures' directory."""
    return [
        *(tk.PbType.EXAMPLE, tk.CompressionType.GZIP, tk.FeaturePruningType.AS_IS),
        *(tk.Instance(label=[1]), tk.Example(label=[2]), tk.ExampleBatch(batch_size=3)),
        *(tk.LineId(uid=4), tk.proto.ChannelCache(channel_id=5)),
        tk.Fields(label="clicked"),
        tk.FeatureList.from_text("feature_name=f_a slot=1"),
        tk.read_manifest("datasets/lists"),
        tk.Progress("Reading", 1, 2),
        *(getattr(tk, name) for name in tk.__all__ if callable(getattr(tk, name))),
    ]
