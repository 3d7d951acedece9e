"""A key is the text by which a value is looked up or hashed.

A whole number's is its decimal text, however it is stored, and a missing value's is empty.
"""

import re
from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

NO_KEY = "[UNK]"  # Of a fraction. No vocabulary holds it, just as none of Keras's does.
CROSS_MARK = "_X_"  # As in `tf.sparse.cross`.
WHOLE_TEXT = r"^(-?[0-9]+)(\.0*)?$"
# TensorFlow's threads read smaller numbers as 0, so every execution does.
TINY = {"float32": float(np.finfo(np.float32).tiny), "float64": float(np.finfo(np.float64).tiny)}


def whole_numbers(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Floats as int64, and which of them that is exact for."""
    values = np.where(np.abs(values) < TINY["float32"], 0, values)
    is_whole = (values >= -(2.0**63)) & (values < 2.0**63) & (values == np.floor(values))
    return np.where(is_whole, values, 0).astype(np.int64), is_whole


def keys_of(values: pa.Array, has_whole_keys: bool = False) -> pa.BinaryArray:
    """Of binary, int64 or float64 values. With `has_whole_keys`, the text "3.0" is 3 too."""
    if pa.types.is_floating(values.type):
        floats = values.to_numpy(zero_copy_only=False)
        wholes, is_whole = whole_numbers(floats)
        others = pc.if_else(np.isnan(floats), "", NO_KEY)
        values = pc.if_else(is_whole, pa.array(wholes).cast(pa.string()), others)
    elif pa.types.is_integer(values.type):
        values = values.cast(pa.string())
    elif has_whole_keys:
        values = pc.replace_substring_regex(values, WHOLE_TEXT, r"\1")
    return values.cast(pa.binary()).fill_null(b"")


def marked_numbers(marks: Iterable[str]) -> list[float]:
    """Those of a conversion's marks for a missing value that are numbers."""
    return [float(mark) for mark in marks if re.fullmatch(r"[-+]?\d+(\.\d*)?", mark)]


def all_match(texts: pa.ChunkedArray, pattern: str) -> bool:
    """False for none. The first few mostly settle it."""
    return all(pc.all(pc.match_substring_regex(t, pattern)).as_py() for t in (texts[:64], texts))


def crossed(parts: list[pa.BinaryArray]) -> pa.BinaryArray:
    present = [pc.if_else(pc.equal(part, b""), None, part) for part in parts]
    return pc.binary_join_element_wise(*present, CROSS_MARK.encode()).fill_null(b"")
