"""Prints Arrow's values as the text that a CSV would hold."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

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


def as_text(array: pa.Array, nanoseconds: pa.Array | None = None) -> Text:
    """`nanoseconds` are for INT96 times: the same ones, as Arrow reads them in that unit."""
    if pa.types.is_dictionary(array.type):
        array = array.dictionary_decode()
    if pa.types.is_float16(array.type):
        array = array.cast(pa.float32())
    if nanoseconds is not None:
        array = _int96_text(array, nanoseconds)
    elif pa.types.is_timestamp(array.type) and array.type.tz and array.type.unit == "ns":
        array = _zoned_text(array)
    elif not _is_bytes(array.type):
        array = array.cast(pa.string())
    return Text.from_arrow(array.cast(pa.binary()).fill_null(b""))


def unprintable_time(array: pa.Array, text: Text) -> bytes | None:
    """Past the year 32767, Arrow prints a remark in place of a date."""
    if not pa.types.is_temporal(item_type(array.type)):
        return None
    rows = np.flatnonzero(
        (text.data.take(text.starts, mode="clip") == ord("<")) & (text.ends > text.starts)
    )
    return text[rows[0]] if len(rows) else None


def _is_bytes(kind: pa.DataType) -> bool:
    return any(word in str(kind) for word in ("string", "binary")) and not pa.types.is_nested(kind)


def _ticks(array: pa.Array) -> np.ndarray:
    return array.view(pa.int64()).fill_null(0).to_numpy()


def _int96_text(microseconds: pa.Array, nanoseconds: pa.Array) -> pa.Array:
    """Nanoseconds wrap around outside 1677 to 2262, but their difference from these does not."""
    rest = pa.array(_ticks(nanoseconds) - _ticks(microseconds) * 1000).cast(pa.string())
    text = microseconds.cast(pa.string())
    parts = pc.extract_regex(text, r"^(?P<time>.*\.\d{6})(?P<zone>.*)$")
    digits = pc.ascii_lpad(rest, 3, "0")
    joined = pc.binary_join_element_wise(parts.field(0), digits, parts.field(1), "")
    return pc.if_else(parts.is_valid(), joined, text)


def _zoned_text(array: pa.Array) -> pa.Array:
    """Adding the zone's offset to pandas's first or last time would wrap around."""
    text, ticks = array.cast(pa.string()), _ticks(array)
    extreme = (ticks > _LAST_SAFE_NANOSECOND) | (ticks < -_LAST_SAFE_NANOSECOND)
    if not extreme.any():
        return text
    return pc.if_else(extreme, array.cast(pa.timestamp("ns", "UTC")).cast(pa.string()), text)
