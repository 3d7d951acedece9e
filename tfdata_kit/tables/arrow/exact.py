"""Which feature type keeps an Arrow type's every value, and the way back."""

import re
from collections.abc import Callable, Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tfdata_kit.catalog.schema import TIME_UNITS
from tfdata_kit.tables.arrow.values import decoded, is_list, item_type

_BY_UNIT = {unit: name for name, unit in TIME_UNITS.items()}
_STORED = {"int64": pa.int64(), "float32": pa.float32(), "float64": pa.float64()}
_AS_STORED = ("string", "large_string", "string_view", "int64", "float", "bool", "null")
NO_CAST = (pa.ArrowInvalid, pa.ArrowNotImplementedError, pa.ArrowTypeError)


def arrow_type_name(kind: pa.DataType) -> str | None:
    """Of its items. None if the feature's own type says it all."""
    name = str(item_type(kind))
    if "binary" in name or "uuid" in name:
        return "binary"
    return None if name in _AS_STORED or parse_type(name) is None else name


def parse_type(name: str) -> pa.DataType | None:
    if match := re.fullmatch(r"timestamp\[(\w+), tz=(.+)\]", name):
        return pa.timestamp(*match.groups())
    if match := re.fullmatch(r"decimal\d+\((\d+), (-?\d+)\)", name):
        return (pa.decimal128 if int(match[1]) <= 38 else pa.decimal256)(*map(int, match.groups()))
    try:
        return pa.type_for_alias(name)
    except ValueError:
        return None


def _candidates(kind: pa.DataType) -> list[str]:
    """From the narrowest to one that always does."""
    if pa.types.is_decimal(kind):
        floats = ["float32", "float64"] if kind.precision <= 6 else ["float64"]
        return [*(["int64"] if kind.scale <= 0 else floats), "string"]
    if pa.types.is_float64(kind):
        return ["float32", "float64"]
    if pa.types.is_uint64(kind):
        return ["int64", "string"]
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
        return [_BY_UNIT[kind.unit if pa.types.is_timestamp(kind) else "s"]]
    if pa.types.is_integer(kind) or pa.types.is_duration(kind):
        return ["int64"]
    return ["bool"] if pa.types.is_boolean(kind) else []


def exact_types(
    schema: pa.Schema, batches: Callable[[list[int]], Iterable[list[pa.Array]]]
) -> dict[int, str]:
    """By position. `batches` gives the columns whose values decide, until they have."""
    left = {i: own for i, kind in enumerate(schema.types) if (own := _candidates(item_type(kind)))}
    undecided = [position for position, own in left.items() if own[1:]]
    for columns in batches(undecided) if undecided else ():
        for position, column in zip(undecided, columns, strict=True):
            while left[position][1:] and not _keeps(left[position][0], column):
                del left[position][0]
        if not any(left[position][1:] for position in undecided):
            break
    return {position: own[0] for position, own in left.items()}


def _keeps(type_name: str, values: pa.Array) -> bool:
    while is_list(values.type):
        values = values.flatten()
    values = decoded(values).drop_null()
    try:
        if pa.types.is_decimal(values.type) and type_name != "int64":
            exact = values.cast(pa.string()).cast(pa.float64())
            fits = restored(exact, values.type).equals(values)
            return fits and (type_name == "float64" or _keeps(type_name, exact))
        stored = values.cast(_STORED[type_name], safe=type_name == "int64")
        if type_name == "int64":
            return True
        doubles, widened = values.to_numpy(), restored(stored, pa.float64()).to_numpy()
    except NO_CAST:
        return False
    # An id must be right in a batch too, where nothing widens it.
    is_exact = (np.abs(doubles) < 2**24) | (stored.to_numpy() == doubles)
    return bool(((widened == doubles) & is_exact | np.isnan(doubles)).all())


def restored(stored: pa.Array, kind: pa.DataType) -> pa.Array:
    """Raises one of Arrow's errors if a value would change."""
    if stored.type == kind:
        return stored
    if stored.type == pa.binary():
        is_ascii = np.frombuffer(stored.buffers()[2] or b"", np.uint8).max(initial=0) < 128
        return restored(stored.view(pa.string()) if is_ascii else stored.cast(pa.string()), kind)
    is_number = pa.types.is_floating(stored.type) or pa.types.is_integer(stored.type)
    # The float32 nearest to 0.1 stands for 0.1.
    if (stored.type, kind) == (pa.float32(), pa.float64()) or (
        is_number and pa.types.is_decimal(kind)
    ):
        return stored.cast(pa.string()).cast(kind)
    if pa.types.is_time(kind):
        dated = pc.binary_join_element_wise("1970-01-01 ", stored, "")
        return dated.cast(pa.timestamp(kind.unit)).cast(kind)
    result = stored.cast(kind)
    if (pa.types.is_date(kind) or pa.types.is_floating(kind)) and not result.cast(
        stored.type
    ).equals(stored):
        raise pa.ArrowInvalid("a value would change")
    return result
