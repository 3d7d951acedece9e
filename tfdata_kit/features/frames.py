"""Reads a frame's columns as the converter would have stored them, a piece at a time."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tfdata_kit.catalog.schema import TIME_UNITS, Feature
from tfdata_kit.errors import DataError, excerpt, unknown_name
from tfdata_kit.features.cells import Cells, misfit, trimmed
from tfdata_kit.features.keys import TINY, marked_numbers, whole_numbers
from tfdata_kit.native.text import Text
from tfdata_kit.tables.frames import arrow_table, frame_columns
from tfdata_kit.tables.types.list_cells import split_cells
from tfdata_kit.tables.types.times import parse_times

_PIECE_ROWS = 1 << 16
_TEXT_TYPES = ("string", "large_string", "string_view", "binary", "large_binary", "binary_view")


def frame_feature(name: str, column: pa.Array | pa.ChunkedArray) -> Feature | None:
    """None for a type that no feature has."""
    shape: tuple[int | None, ...] = ()
    if _is_list(column.type):
        lengths = pc.unique(pc.list_value_length(column).drop_null()).to_pylist()
        is_fixed = pa.types.is_fixed_size_list(column.type)
        is_fixed |= pa.types.is_floating(column.type.value_type)
        shape = (lengths[0] if is_fixed and len(lengths) == 1 and lengths[0] else None,)
        column = pc.list_flatten(column)
    if (type_name := _type_name(column)) == "float64":
        sizes = np.abs(_decoded(column).cast(pa.float64()).to_numpy(zero_copy_only=False))
        if not ((sizes > 2**24) | ((sizes > 0) & (sizes < TINY["float32"]))).any():
            type_name = "float32"
    return Feature(name, type_name, shape) if type_name else None


def frame_pieces(
    frame: Any, features: Iterable[Feature], marks: Sequence[str] = ()
) -> Iterator[dict[str, Cells]]:
    """At least one. A packed vector may also be given as the columns that it was packed from.

    Args:
        marks: Values that mean a missing one.
    """
    features, columns, wanted = list(features), frame_columns(frame), list[str]()
    for feature in features:
        own = [feature.name] if feature.name in columns else feature.columns or [feature.name]
        if not all(name in columns for name in own):
            raise unknown_name("column", feature.name, columns)
        wanted += own
    table = arrow_table({name: columns[name] for name in wanted})
    for start in range(0, max(len(table), 1), _PIECE_ROWS):
        piece = table.slice(start, _PIECE_ROWS)
        yield {
            f.name: _cells(f, piece[f.name], marks)
            if f.name in columns
            else _packed(f, piece, marks)
            for f in features
        }


def _cells(feature: Feature, column: pa.ChunkedArray, marks: Sequence[str]) -> Cells:
    try:
        values = _decoded(column.combine_chunks())
        if feature.separator and _is_text(values.type):
            text = _unmarked(trimmed(values).cast(pa.binary()), marks)
            is_there = text.is_valid().to_numpy(zero_copy_only=False)
            items, splits = split_cells(Text.from_arrow(text), feature.separator.encode(), is_there)
            values = pa.LargeListArray.from_arrays(splits, items.to_arrow())
        if not _is_list(values.type):
            return Cells.of_values(feature, _unmarked(_stored(feature, values), marks))
        lengths = pc.list_value_length(values).fill_null(0).to_numpy().astype(np.int64)
        cells = Cells(
            feature, _unmarked(_stored(feature, _decoded(values.flatten())), marks), lengths
        )
    except pa.ArrowException as error:
        raise misfit(feature, error) from None
    if not feature.is_list and len(odd := lengths[(lengths > 0) & (lengths != feature.width)]):
        raise DataError(f"{feature.name!r} has {odd[0]} values in a row, not {feature.width}.")
    return cells


def _packed(feature: Feature, piece: pa.Table, marks: Sequence[str]) -> Cells:
    each = (_cells(Feature(name, feature.type), piece[name], marks) for name in feature.columns)
    rows = np.stack([cells.padded(1).numbers() for cells in each], 1)
    return Cells(feature, pa.array(rows.ravel()), np.full(len(rows), feature.width))


def _stored(feature: Feature, values: pa.Array) -> pa.Array:
    """As binary, int64 or float64."""
    own, wanted = _type_name(values), feature.type
    if values.null_count == len(values):
        return pa.nulls(len(values), pa.int64() if feature.is_numeric else pa.binary())
    if own is None or not _can_stand_for(wanted, own, values):
        raise pa.ArrowTypeError(f"it has values such as {values.drop_null()[0].as_py()!r}")
    if own == "timestamp":
        return values.cast(pa.timestamp(TIME_UNITS[wanted]), safe=False).cast(pa.int64())
    if own == "string" and wanted in TIME_UNITS:
        return _times(values, TIME_UNITS[wanted])
    if own == "string" and wanted == "bool":
        return trimmed(values).cast(pa.bool_()).cast(pa.int64())
    if pa.types.is_integer(values.type) and "string" in (own, wanted):
        values, own = values.cast(pa.string()), "string"
    plain = {"string": pa.binary(), "float32": pa.float64(), "float64": pa.float64()}
    return values.cast(plain.get(own, pa.int64()), safe=False)


def _can_stand_for(wanted: str, own: str, values: pa.Array) -> bool:
    """Only a whole number has one way to be written as text, and a time has no number."""
    if own == "timestamp":
        return wanted in TIME_UNITS
    if wanted != "string" or own in ("string", "int64"):
        return True
    floats = values.drop_null().cast(pa.float64()).to_numpy()
    return own != "bool" and bool(whole_numbers(floats[~np.isnan(floats)])[1].all())


def _times(values: pa.Array, unit: str) -> pa.Array:
    text = Text.from_arrow(values.cast(pa.binary()).fill_null(b""))
    times, is_there, misfits, *_ = parse_times(text, None, "iso", unit)
    if misfits is not None:
        raise pa.ArrowInvalid(f"{excerpt(text[misfits[0]])} is no ISO 8601 time")
    return pa.array(times, mask=None if is_there is None else ~is_there)


def _unmarked(values: pa.Array, marks: Sequence[str]) -> pa.Array:
    if not marks:
        return values
    if pa.types.is_binary(values.type):
        return pc.if_else(pc.is_in(values, pa.array(marks, pa.binary())), None, values)
    return pc.if_else(np.isin(values.to_numpy(False), marked_numbers(marks)), None, values)


def _type_name(values: pa.Array | pa.ChunkedArray) -> str | None:
    own = values.type.value_type if pa.types.is_dictionary(values.type) else values.type
    if pa.types.is_timestamp(own) or pa.types.is_date(own):
        return "timestamp"
    if pa.types.is_floating(own) or pa.types.is_decimal(own):
        return "float32" if own.bit_width <= 32 else "float64"
    if pa.types.is_boolean(own):
        return "bool"
    if pa.types.is_integer(own):
        is_past = own == pa.uint64() and (pc.max(_decoded(values)).as_py() or 0) >= 2**63
        return "string" if is_past else "int64"
    return "string" if _is_text(own) or pa.types.is_null(own) else None


def _is_text(arrow_type: pa.DataType) -> bool:
    return str(arrow_type) in _TEXT_TYPES


def _is_list(arrow_type: pa.DataType) -> bool:
    return hasattr(arrow_type, "value_field")


def _decoded(values: Any) -> Any:
    """Without a dictionary or views, for which Arrow has few functions."""
    if isinstance(values, pa.ChunkedArray):
        values = values.combine_chunks()
    if pa.types.is_dictionary(values.type):
        return _decoded(values.dictionary).take(values.indices)
    return values.cast(pa.binary()) if str(values.type).endswith("_view") else values
