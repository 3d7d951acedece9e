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
