"""Views NumPy's arrays as Arrow's, and Arrow's as NumPy's.

Arrow's own conversions copy an array that has nulls, and their first call imports pandas or the
compute module, which takes longer than converting a small file.
"""

import functools
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

_DTYPES = {pa.from_numpy_dtype(t): np.dtype(t) for t in ("int64", "uint64", "float32", "float64")}
_TYPES = {dtype: kind for kind, dtype in _DTYPES.items()}


def from_buffers(
    kind: pa.DataType,
    length: int,
    present: np.ndarray | None,
    *buffers: np.ndarray,
    items: pa.Array | None = None,
) -> pa.Array:
    """`present` is None if every row is. `items` are those of lists."""
    validity = None if present is None else pa.py_buffer(_bitmap(present))
    children = None if items is None else [items]
    return pa.Array.from_buffers(
        kind, length, [validity, *map(pa.py_buffer, buffers)], children=children
    )


def from_numbers(values: np.ndarray, present: np.ndarray | None = None) -> pa.Array:
    if values.dtype == bool:
        return from_buffers(pa.bool_(), len(values), present, _bitmap(values))
    return from_buffers(_TYPES[values.dtype], len(values), present, values)


def from_lists(items: pa.Array, splits: np.ndarray, present: np.ndarray | None) -> pa.Array:
    return from_buffers(pa.large_list(items.type), len(splits) - 1, present, splits, items=items)


def numbers(array: pa.Array) -> np.ndarray:
    """Where the array is null, whatever its buffer holds."""
    if pa.types.is_boolean(array.type):
        return _bits(array, 1)
    values = np.frombuffer(
        array.buffers()[1] or b"", _DTYPES[array.type], array.offset + len(array)
    )
    return values[array.offset :]


def presence(array: pa.Array) -> np.ndarray:
    return _bits(array, 0) if array.null_count else np.ones(len(array), bool)


def stated_floats(array: pa.Array) -> np.ndarray:
    """Those that are neither null nor NaN."""
    floats = numbers(array)
    return floats[presence(array) & ~np.isnan(floats)]


def take(array: pa.Array, rows: np.ndarray) -> pa.Array:
    """`rows` rise, so if there are as many as the array has, nothing needs to be copied."""
    return array if len(rows) == len(array) else array.take(from_numbers(rows))


def items(array: pa.Array) -> tuple[pa.Array, np.ndarray | None]:
    """The values, and for a large or fixed-size list, where each row's start and the last's end."""
    if pa.types.is_fixed_size_list(array.type):
        rows = np.arange(array.offset, array.offset + len(array) + 1)
        return array.values, rows * array.type.list_size
    if pa.types.is_large_list(array.type):
        return array.values, numbers(array.offsets)
    return array, None


def nested(values: pa.Array, shape: Sequence[int]) -> pa.Array:
    """With `shape` in each row, as lists of a fixed size."""
    return functools.reduce(pa.FixedSizeListArray.from_arrays, reversed(shape), values)


def spread(values: pa.Array, present: np.ndarray) -> pa.Array:
    """With a null for each row that is not `present`."""
    if len(values) == len(present):
        return values
    if values.type in (pa.string(), pa.binary()) and len(values):  # Their bytes can stay.
        _, offsets, data = values.buffers()
        bounds = np.frombuffer(offsets, np.int32, len(values) + 1, 4 * values.offset)
        bounds = bounds.take(np.append(0, np.cumsum(present)))
        return from_buffers(values.type, len(present), present, bounds, data or np.zeros(0))
    return values.take(from_numbers(np.cumsum(present) - present, present))


def lengths_of(lists: pa.Array) -> np.ndarray:
    return np.diff(numbers(lists.offsets))


def _bitmap(flags: np.ndarray) -> np.ndarray:
    return np.packbits(flags, bitorder="little")


def _bits(array: pa.Array, buffer: int) -> np.ndarray:
    bitmap, end = np.frombuffer(array.buffers()[buffer] or b"", np.uint8), array.offset + len(array)
    return np.unpackbits(bitmap, count=end, bitorder="little")[array.offset :].view(bool)
