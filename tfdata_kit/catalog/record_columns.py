"""Reads features of records as Arrow, as they are stored."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from tfdata_kit.catalog.description import Description
from tfdata_kit.catalog.schema import FLOAT_TYPES, Feature, Tensor
from tfdata_kit.errors import DataError
from tfdata_kit.formats.messages import tf_example_pb2
from tfdata_kit.native import arrays
from tfdata_kit.native.locations import NAMED
from tfdata_kit.native.outputs import RAGGED, Output
from tfdata_kit.native.records import Records


def stored_outputs(description: Description, features: Sequence[Feature]) -> list[Output]:
    """For `read_columns`."""

    def output(feature: Feature) -> Output:
        dtype = "float64" if feature.type in FLOAT_TYPES else "int64"
        return Output(
            feature.name,
            dtype if feature.is_numeric else "string",
            RAGGED if feature.is_list else feature.width,
            description.kinds(feature.name),
            location=description.locations.get(feature.name, NAMED),
        )

    return list(map(output, features))


def present_rows(feature: Feature, lengths: np.ndarray, records: Records) -> np.ndarray:
    """An empty list is not missing. The parser gives the two alike, so its bytes are looked for."""
    present = lengths > 0
    if feature.is_list and len(rows := np.flatnonzero(~present)):
        kinds = {"float32": "float_list", "float64": "bytes_list", "string": "bytes_list"}
        alone = tf_example_pb2.Features()
        getattr(alone.feature[feature.name], kinds.get(feature.type, "int64_list")).SetInParent()
        mark = alone.SerializeToString()
        present[rows] = [mark in record for record in records.take(rows)]
    return present


def tensor_values(name: str, tensor: Tensor, strings: pa.Array) -> np.ndarray:
    """Those of all strings that are not null, in one row."""
    strings, dtype = strings.drop_null() if strings.null_count else strings, np.dtype(tensor.dtype)
    _, offsets, data = strings.buffers()
    bounds = np.frombuffer(offsets or bytes(4), np.int32, len(strings) + 1, 4 * strings.offset)
    if (np.diff(bounds) != tensor.size * dtype.itemsize).any():
        raise DataError(
            f"A record's {name!r} has another size than {tensor.dtype}{list(tensor.shape)}."
        )
    return np.frombuffer(data or b"", dtype, len(strings) * tensor.size, bounds[0])


def tensor_column(feature: Feature, strings: pa.Array) -> pa.Array:
    """As nested lists of a fixed size."""
    assert feature.tensor
    values = pa.array(tensor_values(feature.name, feature.tensor, strings))
    return arrays.spread(arrays.nested(values, feature.tensor.shape), arrays.presence(strings))
