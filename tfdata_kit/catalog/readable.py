"""Records as plain Python values, for people to read."""

import math
from typing import Any

import numpy as np
from google.protobuf.message import Message

from tfdata_kit.catalog.schema import Feature, Schema
from tfdata_kit.formats.messages import example_pb2, instance_pb2, tf_example_pb2
from tfdata_kit.formats.record_types import PbType


def record_as_dict(record: bytes, record_type: PbType | None, schema: Schema) -> dict[str, Any]:
    """A record as JSON values. Features of `schema` that it lacks are None."""
    if record_type is PbType.TF_EXAMPLE:
        return _tf_example_as_dict(record, schema)
    message = instance_pb2.Instance if record_type is PbType.INSTANCE else example_pb2.Example
    return _message_as_dict(message.FromString(record))


def _message_as_dict(message: Message) -> dict[str, Any]:
    """Unlike protobuf's JSON, this shows bytes as text and 64-bit integers as numbers."""

    def plain(value: Any, field: Any) -> Any:
        if isinstance(value, Message):
            return _message_as_dict(value)
        if isinstance(value, float) and field.type == field.TYPE_DOUBLE:
            return _finite(value)
        if isinstance(value, int | float | str | bytes):
            return _plain(value, None)
        return [plain(item, field) for item in value]

    return {field.name: plain(value, field) for field, value in message.ListFields()}


def _tf_example_as_dict(record: bytes, schema: Schema) -> dict[str, Any]:
    stored = tf_example_pb2.Example.FromString(record).features.feature
    row: dict[str, Any] = dict.fromkeys(schema)
    for name in sorted(stored):
        kind = stored[name].WhichOneof("kind")
        feature = schema.get(name)
        values = [_plain(v, feature) for v in getattr(stored[name], kind).value] if kind else []
        row[name] = values[0] if len(values) == 1 and not (feature and feature.shape) else values
    return row


def _plain(value: Any, feature: Feature | None) -> Any:
    if isinstance(value, bytes) and feature and feature.tensor:
        values = np.frombuffer(value, feature.tensor.dtype).reshape(feature.tensor.shape)
        if values.dtype.kind == "f":
            values = np.vectorize(lambda number: _finite(float(number)), [object])(
                values.astype(str)
            )
        return values.tolist()
    if isinstance(value, bytes):
        if not (feature and feature.type == "float64"):
            return value.decode(errors="backslashreplace")
        value = float(value)
    elif isinstance(value, float):
        value = float(str(np.float32(value)))  # 0.1 rather than 0.10000000149011612.
    return _finite(value) if isinstance(value, float) else value


def _finite(value: float) -> float | str | None:
    return value if math.isfinite(value) else None if math.isnan(value) else str(value)
