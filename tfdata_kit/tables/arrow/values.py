"""Makes cells of Arrow's values, whatever their type."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tfdata_kit.native import arrays
from tfdata_kit.native.numbers import Values
from tfdata_kit.native.stored_numbers import StoredNumbers
from tfdata_kit.native.text import Text

TEXT_DICTIONARIES = [pa.dictionary(pa.int32(), kind) for kind in (pa.string(), pa.binary())]
_LAST_SAFE_NANOSECOND = 2**63 - 86_400 * 10**9


def is_list(kind: pa.DataType) -> bool:
    return (
        pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind)
    )


def list_lengths(array: pa.Array) -> np.ndarray:
    return pc.list_value_length(array).fill_null(0).to_numpy()


def is_tensor(kind: pa.DataType) -> bool:
    return isinstance(kind, pa.FixedShapeTensorType)


def item_type(kind: pa.DataType) -> pa.DataType:
    has_items = is_list(kind) or is_tensor(kind) or pa.types.is_dictionary(kind)
    return item_type(kind.value_type) if has_items else kind


def stored_type(kind: pa.DataType) -> str | None:
    kind = item_type(kind)
    if pa.types.is_float64(kind) or pa.types.is_decimal(kind):
        return "float"
    if pa.types.is_floating(kind):
        return "float32"
    if pa.types.is_integer(kind) or pa.types.is_duration(kind):
        return "int64"
    return "bool" if pa.types.is_boolean(kind) else None if pa.types.is_null(kind) else "string"


def decoded(array: pa.Array) -> pa.Array:
    if getattr(array.type, "extension_name", None) == "arrow.uuid":
        return array.storage
    if not pa.types.is_dictionary(array.type):
        return array
    values = array.dictionary  # Arrow cannot take from views, as polars has them.
    return (values.cast(pa.large_binary()) if "_view" in str(values.type) else values).take(
        array.indices
    )


def values_of(array: pa.Array) -> Values:
    """Numbers and truth values as they are stored, and anything else as text."""
    if text := _dictionary_text(array):
        return text
    array = decoded(array)
    if storage := _storage(array.type):
        array = array.cast(storage)
        return StoredNumbers(arrays.numbers(array), arrays.presence(array))
    if pa.types.is_timestamp(array.type) and array.type.tz:
        array = zoned_text(array)
    elif not _is_bytes(array.type):
        array = array.cast(pa.string())
    text = Text.from_arrow(array if array.type == pa.string() else array.cast(pa.binary()))
    if array.null_count and (hidden := ~arrays.presence(array) & (text.ends > text.starts)).any():
        return text.blanked(hidden)
    return text


def _dictionary_text(array: pa.Array) -> Text | None:
    """Several times as fast as Arrow's `take`."""
    if array.type not in TEXT_DICTIONARIES or array.dictionary.null_count:
        return None
    indices = np.frombuffer(array.buffers()[1] or b"", np.int32)[array.offset :][: len(array)]
    return Text.from_arrow(array.dictionary).gathered(indices, arrays.presence(array))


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


def zoned_text(array: pa.Array) -> pa.Array:
    """In UTC where the zone's own time would be wrong.

    Arrow prints no seconds of an offset, and pandas's first or last time would wrap around.
    """
    text, ticks, unit = array.cast(pa.string()), ticks_of(array), array.type.unit
    minute = np.timedelta64(1, "m") // np.timedelta64(1, unit)
    odd = (ticks_of(pc.local_timestamp(array)) - ticks) % minute != 0
    odd |= (ticks > _LAST_SAFE_NANOSECOND) | (ticks < -_LAST_SAFE_NANOSECOND)
    if not odd.any():
        return text
    return pc.if_else(odd, array.cast(pa.timestamp(unit, "UTC")).cast(pa.string()), text)
