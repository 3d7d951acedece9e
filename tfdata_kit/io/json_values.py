"""Python values, arrays and tensors as JSON. Checkpoints store these forms, so none may change."""

import enum
import hashlib
import json
import sys
from collections.abc import Callable, Collection, Mapping, Set
from typing import Any

import numpy as np


def dumps(value: Any, otherwise: Callable[[Any], Any] = repr) -> str:
    """For values that are read back. `otherwise` gets what is neither JSON nor an array."""

    def plain(item: Any) -> Any:
        if not hasattr(item, "dtype"):
            return otherwise(item)
        # Keras knows ragged and sparse tensors too. A caller that has any has imported it.
        keras = sys.modules.get("keras")
        return (keras.ops.convert_to_numpy if keras else np.asarray)(item).tolist()

    return json.dumps(value, default=plain)


def as_json(value: Any) -> Any:
    """For values that are compared: one form for a list, a tuple and an array, and NaN as text."""
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, Mapping):
        return {str(key): as_json(item) for key, item in value.items()}
    if isinstance(value, Collection) and not isinstance(value, str | bytes | enum.Flag):
        items = list(map(as_json, value))
        return sorted(items, key=repr) if isinstance(value, Set) else items
    is_plain = value is None or (isinstance(value, str | int | float) and value == value)
    return value if is_plain else repr(value)


def digest(value: Any) -> str:
    """A short stand-in for a long value."""
    return hashlib.sha256(json.dumps(value, default=repr).encode()).hexdigest()[:16]
