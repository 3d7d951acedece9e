"""Makes one string of each row's array."""

import numpy as np
import pyarrow as pa

from tfdata_kit.catalog.schema import TENSOR_TYPES, Tensor
from tfdata_kit.native import arrays
from tfdata_kit.native.text import Text
from tfdata_kit.tables.arrow.values import is_list, is_tensor, list_lengths
from tfdata_kit.tables.source import Cells

_DTYPES = {pa.from_numpy_dtype(np.dtype(name)): name for name in TENSOR_TYPES}


def tensor_of(kind: pa.DataType) -> Tensor | None:
    """For Arrow's own tensors, and for fixed-size lists of numbers at any depth."""
    shape: list[int] = []
    if is_tensor(kind) and sorted(order := kind.permutation or []) == order:
        shape, kind = kind.shape, kind.value_type
    while pa.types.is_fixed_size_list(kind):
        shape, kind = [*shape, kind.list_size], kind.value_type
    return Tensor(_DTYPES[kind], tuple(shape)) if shape and all(shape) and kind in _DTYPES else None


def tensor_cells(array: pa.Array, tensor: Tensor) -> tuple[Cells, dict[int, str], int]:
    """Also what is wrong with each row that does not fit, and how many floats were rounded."""
    problems: dict[int, str] = {}
    shape, owners = tensor.shape, np.flatnonzero(arrays.presence(array))
    present = np.zeros(len(array), bool)

    def keep(fits: np.ndarray, problem: str) -> np.ndarray:
        """`fits` has as many entries for each of `owners`."""
        nonlocal owners
        if fits.all():
            return np.arange(0)
        whole = np.asarray(fits.reshape(len(owners), -1).all(1))
        problems.update(dict.fromkeys(owners[~whole].tolist(), problem))
        owners = owners[whole]
        return np.flatnonzero(~np.repeat(whole, len(fits) // len(whole)))

    def without(items: pa.Array, unfit: np.ndarray) -> pa.Array:
        return arrays.take(items, np.delete(np.arange(len(items)), unfit)) if len(unfit) else items

    other_shape = f"does not have the shape {list(shape)}"
    if is_tensor(array.type):
        own = tensor_of(array.type)
        array, shape = array.storage, (tensor.size if own and own.shape == shape else -1,)
    items = arrays.take(array, owners)
    for size in shape:
        fits = list_lengths(items) == size if is_list(items.type) else np.zeros(len(items), bool)
        items = without(items, keep(fits, other_shape))
        items = items.flatten() if is_list(items.type) else items
    if items.type not in _DTYPES:
        keep(np.zeros(len(items), bool), other_shape if is_list(items.type) else "holds no numbers")
        items = pa.array([], pa.int64())
    if items.null_count and not (pa.types.is_floating(items.type) and "float" in tensor.dtype):
        items = without(items, keep(arrays.presence(items), "has a missing value among its own"))
    given = items.to_numpy(zero_copy_only=False)
    with np.errstate(invalid="ignore", over="ignore"):
        values, rounded = given.astype(tensor.dtype, copy=False), 0
        if values is not given:
            is_same = (values == given) & (values.astype(given.dtype) == given) | (
                given != given
            ) & (values != values)
            is_close = np.isfinite(values) & (given.dtype.kind == values.dtype.kind == "f")
            rounded = int((is_close & ~is_same).sum())
            values = np.delete(
                values, keep(is_same | is_close, f"would be changed by {tensor.dtype}")
            )
    present[owners] = True
    ends = np.cumsum(present * tensor.size * values.itemsize, dtype=np.int32)
    data = np.ascontiguousarray(values).view(np.uint8) if len(values) else np.zeros(1, np.uint8)
    return Cells(Text(data, np.append(np.int32(0), ends)[:-1], ends), present), problems, rounded
