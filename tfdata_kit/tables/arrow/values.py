"""Makes cells of Arrow's values, whatever their type."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tfdata_kit.native import arrays
from tfdata_kit.native.numbers import Values
from tfdata_kit.native.stored_numbers import StoredNumbers
from tfdata_kit.native.text import Text

_LAST_SAFE_NANOSECOND = 2**63 - 86_400 * 10**9


def is_list(kind: pa.DataType) -> bool:
    return (
        pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind)
    )


def item_type(kind: pa.DataType) -> pa.DataType:
    return item_type(kind.value_type) if is_list(kind) or pa.types.is_dictionary(kind) else kind


def stored_type(kind: pa.DataType) -> str | None:
    kind = item_type(kind)
    if pa.types.is_float64(kind) or pa.types.is_decimal(kind):
        return "float"
    if pa.types.is_floating(kind):
        return "float32"
    if pa.types.is_integer(kind) or pa.types.is_duration(kind):
        return "int64"
    return "bool" if pa.types.is_boolean(kind) else None if pa.types.is_null(kind) else "string"


def values_of(array: pa.Array) -> Values:
    """Numbers and truth values as they are stored, and anything else as text."""
    if pa.types.is_dictionary(array.type):
        array = array.dictionary_decode()
    if storage := _storage(array.type):
        array = array.cast(storage)
        return StoredNumbers(arrays.numbers(array), arrays.presence(array))
    if pa.types.is_timestamp(array.type) and array.type.tz and array.type.unit == "ns":
        array = _zoned_text(array)
    elif not _is_bytes(array.type):
        array = array.cast(pa.string())
    return Text.from_arrow(array.cast(pa.binary()).fill_null(b""))


def _storage(kind: pa.DataType) -> pa.DataType | None:
    if kind in (pa.bool_(), pa.uint64(), pa.float64()):
        return kind
    if pa.types.is_floating(kind):
        return pa.float32()
    return pa.int64() if pa.types.is_integer(kind) or pa.types.is_duration(kind) else None


def unprintable_time(kind: pa.DataType, text: Values) -> bytes | None:
    """Past the year 32767, Arrow prints a remark in place of a date."""
    if not pa.types.is_temporal(item_type(kind)) or not isinstance(text, Text):
        return None
    rows = np.flatnonzero(
        (text.data.take(text.starts, mode="clip") == ord("<")) & (text.ends > text.starts)
    )
    return text[rows[0]] if len(rows) else None


def _is_bytes(kind: pa.DataType) -> bool:
    return any(word in str(kind) for word in ("string", "binary")) and not pa.types.is_nested(kind)


def ticks_of(array: pa.Array) -> np.ndarray:
    return array.view(pa.int64()).fill_null(0).to_numpy()


def _zoned_text(array: pa.Array) -> pa.Array:
    """Adding the zone's offset to pandas's first or last time would wrap around."""
    text, ticks = array.cast(pa.string()), ticks_of(array)
    extreme = (ticks > _LAST_SAFE_NANOSECOND) | (ticks < -_LAST_SAFE_NANOSECOND)
    if not extreme.any():
        return text
    return pc.if_else(extreme, array.cast(pa.timestamp("ns", "UTC")).cast(pa.string()), text)
