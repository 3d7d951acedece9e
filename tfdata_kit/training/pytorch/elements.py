"""Elements as NumPy arrays, in which they travel, and as PyTorch's tensors."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch

from tfdata_kit.errors import UsageError


def as_arrays(value: Any) -> Any:
    """Of TensorFlow's tensors, or of what `as_tensors` has given."""
    if isinstance(value, Mapping | tuple | list):
        return _each(as_arrays, value)
    if isinstance(value, torch.Tensor):
        return value.cpu().numpy()
    if hasattr(value, "row_splits"):
        return [as_arrays(row) for row in value]
    if value is None or isinstance(value, bytes):
        return value
    if not hasattr(value, "numpy"):
        raise UsageError(f"to_torch cannot convert a {type(value).__name__}. Make it dense first.")
    array = value.numpy()
    array = array.astype(np.float32) if value.dtype.name == "bfloat16" else array
    if isinstance(array, bytes):
        return array
    return array.tolist() if array.dtype == object else np.asarray(array)


def as_tensors(value: Any) -> Any:
    if isinstance(value, Mapping | tuple | list):
        return _each(as_tensors, value)
    return torch.from_numpy(value) if isinstance(value, np.ndarray) else value


def _each(function: Any, structure: Any) -> Any:
    if isinstance(structure, Mapping):
        return {name: function(value) for name, value in structure.items()}
    return getattr(structure, "_make", type(structure))(map(function, structure))
