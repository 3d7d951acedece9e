"""Records as plain Python values, for people to read."""

import math
from typing import Any

import numpy as np

from tfdata_kit.storage.messages import tf_example_pb2
from tfdata_kit.storage.schema import Feature, Schema


def example_as_dict(record: bytes, schema: Schema) -> dict[str, Any]:
    """A `tf.train.Example` as JSON values. A missing feature is None."""
    stored = tf_example_pb2.Example.FromString(record).features.feature
    row: dict[str, Any] = dict.fromkeys(schema)
    for name in sorted(stored):
        kind = stored[name].WhichOneof("kind")
        feature = schema.get(name)
        values = [_plain(v, feature) for v in getattr(stored[name], kind).value] if kind else []
        row[name] = values[0] if len(values) == 1 and feature and not feature.shape else values
    return row


def _plain(value: Any, feature: Feature | None) -> Any:
    if isinstance(value, bytes):
        if not (feature and feature.type == "float64"):
            return value.decode(errors="backslashreplace")
        value = float(value)
    elif isinstance(value, float):
        value = float(str(np.float32(value)))  # 0.1 rather than 0.10000000149011612.
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else str(value)
    return value
