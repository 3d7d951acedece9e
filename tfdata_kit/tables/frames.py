"""Reads tables that are in memory: data frames, Arrow's tables, dicts of columns, lists of rows."""

import bisect
import datetime
import itertools
import os
import uuid
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from tfdata_kit.errors import DataError, UsageError, excerpt
from tfdata_kit.native.arrays import nested, spread

_UNFIT = (pa.ArrowException, OverflowError, TypeError, ValueError)


def is_frame(data: Any) -> bool:
    is_rows = isinstance(data, list | tuple) and all(isinstance(row, Mapping) for row in data)
    return is_rows or any(hasattr(data, name) for name in ("items", "__arrow_c_stream__"))


def frame_columns(frame: Any) -> dict[str, Any]:
    """Still unconverted, so that a column that is never used cannot fail."""
    if not is_frame(frame):
        raise UsageError(
            "This takes a DataFrame, an Arrow table, a dict of columns or a list of dicts, not "
            f"{type(frame).__name__}."
        )
    if isinstance(frame, list | tuple):
        names = dict.fromkeys(itertools.chain.from_iterable(frame))
        return {str(name): [row.get(name) for row in frame] for name in names}
    if hasattr(frame, "items"):
        return {str(name): values for name, values in frame.items()}
    if hasattr(frame, "get_columns"):  # polars
        return {series.name: series for series in frame.get_columns()}
    table = pa.table(frame)
    return dict(zip(table.column_names, table.columns, strict=True))


def arrow_table(
    columns: Mapping[str, Any],
    first_row: int = 1,
    may_be_text: Callable[[str], bool] = lambda _: False,
) -> pa.Table:
    """`may_be_text` tells the columns that become text, if their values share no type."""
    arrays = {}
    for name, values in columns.items():
        try:
            arrays[name] = arrow_column(name, values, first_row)
        except DataError:
            if not may_be_text(name):
                raise
            arrays[name] = _as_text(values)
    if len(lengths := {len(array): name for name, array in arrays.items()}) > 1:
        named = ", ".join(f"{name!r} has {count:,}" for count, name in sorted(lengths.items()))
        raise DataError(
            f"The columns need one number of rows, but have {sorted(lengths)}: {named}."
        )
    return pa.table(arrays)


def arrow_column(name: str, values: Any, first_row: int = 1) -> pa.Array | pa.ChunkedArray:
    """None and pandas's NaN become null. Arrays of two dimensions or more become fixed lists."""
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return values
    if isinstance(values, Mapping | set):
        raise UsageError(
            f"{name!r} is a {type(values).__name__}, not a column. Pass a list or an array, or the "
            "DataFrame itself."
        )
    if (
        isinstance(values, str | bytes)
        or not hasattr(values, "__len__")
        or not getattr(values, "ndim", 1)
    ):
        raise UsageError(f"{name!r} is one value, not a column. Pass a single row as [row].")
    values = _plain(values)
    if hasattr(type(values), "to_arrow"):
        try:
            return values.to_arrow()
        except pa.ArrowException:
            raise DataError(
                f"Column {name!r} has the type {values.dtype}, which Arrow lacks. Cast it."
            ) from None
    try:
        return _converted(values)
    except _UNFIT as error:
        problem = error
    # Each longer start of the column fails too, so halving finds the first row that does.
    values = list(values)
    row = bisect.bisect_left(range(len(values)), True, key=lambda row: _fails(values[: row + 1]))
    row = min(row, len(values) - 1)
    raise DataError(
        f"Row {first_row + row}, column {name!r}: {excerpt(str(values[row]))} cannot be stored, as "
        f"a column needs values of one type ({problem}). Mend it, or convert the column."
    )


def _plain(values: Any) -> Any:
    """In a form that Arrow takes, and takes without a change."""
    if hasattr(type(values), "numpy"):
        values = values.numpy()
    elif hasattr(values, "columns"):  # A frame's rows are vectors.
        values = values.to_numpy()
    dtype = getattr(values, "dtype", None)
    name = str(getattr(getattr(dtype, "categories", None), "dtype", dtype))
    if name.startswith(("period", "interval")):
        if hasattr(dtype, "categories"):
            return getattr(values, "cat", values).rename_categories(str)
        return [None if gap else str(own) for own, gap in zip(values, values.isna(), strict=True)]
    if name == "Object" or name.startswith("Sparse"):  # Of polars, and of pandas.
        return list(values)
    if not isinstance(values, np.ndarray):
        return values
    if values.dtype.kind in "SU":  # Arrow would stop at a NUL.
        return values.astype(object)
    if values.dtype.kind in "mM" and np.datetime_data(values.dtype)[0] in ("h", "m"):
        return values.astype(f"{values.dtype.kind}8[s]")
    return values.astype(values.dtype.newbyteorder("="), copy=False)


def _as_text(values: Any) -> pa.Array:
    return pa.array([None if _is_missing(own) else str(own) for own in values], pa.string())


def _fails(values: list[Any]) -> bool:
    try:
        _converted(values)
    except _UNFIT:
        return True
    return False


def _converted(values: Any) -> pa.Array | pa.ChunkedArray:
    if isinstance(values, np.ndarray) and values.ndim > 1:
        items = values.astype(values.dtype.newbyteorder("="), copy=False).ravel()
        items = pa.array(items) if items.dtype.kind == "f" else _converted(items)
        return nested(items, values.shape[1:])
    holds_objects = getattr(values, "dtype", np.dtype(object)) == np.dtype(object)
    first = next((v for v in values if not _is_missing(v)), None) if holds_objects else None
    if isinstance(first, np.ndarray) and first.ndim > 1:
        return _stacked(list(values), first)
    if isinstance(first, os.PathLike | uuid.UUID):
        return _as_text(values)
    try:
        array = pa.array(values, from_pandas=True)
    except OverflowError:
        return pa.array(values, pa.uint64(), from_pandas=True)
    if (
        holds_objects
        and pa.types.is_floating(array.type)
        and {bool, np.bool_} & set(map(type, values))
    ):
        raise ValueError("numbers and truth values do not go together")
    if not (holds_objects and pa.types.is_temporal(array.type)):
        return array
    if len(set(map(_time_kind, values)) - {None}) > 1:
        raise ValueError("numbers, dates, times with a zone and times without do not go together")
    if any(getattr(own, "nanosecond", getattr(own, "nanoseconds", 0)) > 0 for own in values):
        is_span = pa.types.is_duration(array.type)
        kind = pa.duration("ns") if is_span else pa.timestamp("ns", array.type.tz)
        return pa.array(values, kind, from_pandas=True)
    return array


def _time_kind(value: Any) -> str | None:
    """Arrow would cut a time down to its date, take it for UTC, or take a number for a time."""
    if _is_missing(value):
        return None
    if not isinstance(value, datetime.date):
        return "number" if isinstance(value, int | float) else "local"
    return (
        "date" if not isinstance(value, datetime.datetime) else "zoned" if value.tzinfo else "local"
    )


def _stacked(values: list[Any], first: np.ndarray) -> pa.Array:
    """Of arrays of one shape, some of which may be missing."""
    present = np.array([not _is_missing(value) for value in values])
    given = list(itertools.compress(values, present))
    if any(np.shape(value) != first.shape for value in given):
        raise ValueError(f"the first array has the shape {list(first.shape)}")
    return spread(_converted(np.stack(given)), present)


def _is_missing(value: Any) -> bool:
    return (
        value is None
        or (isinstance(value, float) and value != value)
        or type(value).__name__ in ("NAType", "NaTType")
    )
