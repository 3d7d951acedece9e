"""The message classes of every record type. Importing them does not load TensorFlow.

An Instance and an Example each have their own `Feature` and list messages; reach those through
`instance_pb2` and `example_pb2`.
"""

from tfdata_kit.formats.messages import example_pb2, instance_pb2, line_id_pb2
from tfdata_kit.formats.messages.example_pb2 import (
    Example,
    ExampleBatch,
    FeatureListType,
    FilterValues,
)
from tfdata_kit.formats.messages.instance_pb2 import Instance
from tfdata_kit.formats.messages.item_pool_pb2 import ChannelCache, FeatureData
from tfdata_kit.formats.messages.line_id_pb2 import LineId

__all__ = [
    "ChannelCache",
    "FeatureData",
    "FilterValues",
    "Example",
    "ExampleBatch",
    "FeatureListType",
    "Instance",
    "LineId",
    "example_pb2",
    "instance_pb2",
    "line_id_pb2",
]


# The generated classes come without any.
_DOCSTRINGS = {
    "Instance": """
        The protobuf message of one sample in Monolith's older form, with a flat list of FIDs.

        `proto/instance.proto` has all fields. The constructor takes them as keywords.

        Attributes:
            fid: The version 1 FIDs of all slots. A FID's slot is its bits 63 to 54.
            feature: Named columns of version 2 FIDs, floats, integers or bytes.
            label: A label for each task.
            instance_weight: The sample's weight, which is read as 1 when unset.
            line_id: A `LineId`.
            data_source_key: The key of the sample's data source.

        Example:
            >>> record = tk.Instance(fid=[3 << 54 | 7], label=[1]).SerializeToString()
            >>> tk.Instance.FromString(record).fid[0] >> 54
            3
        """,
    "Example": """
        The protobuf message of one sample in Monolith's form with named features.

        It is not a `tf.train.Example`. `proto/example.proto` has all fields. The constructor takes
        them as keywords.

        Attributes:
            named_feature: The features, each with a `name` and a `feature` that holds its values.
            named_raw_feature: The input from before feature extraction.
            label, instance_weight, line_id, data_source_key: As in an `Instance`. A weight of 0
                means unset.

        Example:
            >>> example = tk.Example(label=[1])
            >>> example.named_feature.add(name="price").feature.float_list.value.append(2.5)
            >>> parsed = tk.parse_examples([example.SerializeToString()], [], ["price"], [1])
            >>> parsed["price"].numpy().tolist()
            [[2.5]]
        """,
    "ExampleBatch": """
        The protobuf message of several `Example`s, stored column by column.

        `proto/example.proto` has all fields. The constructor takes them as keywords.

        Attributes:
            named_feature_list: The columns. Each has a `feature` for each row, or one for all rows
                if its `type` is SHARED. Labels, LineIds and weights are the columns `__LABEL__`,
                `__LINE_ID__` and `instance_weight`.
            batch_size: The number of rows.

        Example:
            >>> batch = tk.ExampleBatch(batch_size=2)
            >>> column = batch.named_feature_list.add(name="price", type="SHARED")
            >>> column.feature.add().float_list.value.append(2.5)
            >>> parsed = tk.parse_example_batch(batch.SerializeToString(), [], ["price"], [1])
            >>> parsed["price"].numpy().tolist()
            [[2.5], [2.5]]
        """,
    "LineId": """
        The protobuf message that describes the logged event behind one of Monolith's samples.

        `proto/line_id.proto` has all fields. The constructor takes them as keywords.

        Attributes:
            uid, item_id: The user and the item.
            req_time: The event's time, in Unix seconds.
            actions: The codes of what the user did.
            pre_actions: The actions that were sent in an earlier copy of this event.
            chnid: The channel.

        Example:
            >>> event = tk.LineId(uid=5, actions=[1, 2])
            >>> list(event.actions), event.sample_rate
            ([1, 2], 1.0)
        """,
}
for _name, _text in _DOCSTRINGS.items():
    globals()[_name].__doc__ = _text
