"""Reads tables that are in memory: data frames, Arrow's tables, dicts of columns, lists of rows."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from tfdata_kit.errors import DataError, UsageError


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
        names = dict.fromkeys(name for row in frame for name in row)
        return {str(name): [row.get(name) for row in frame] for name in names}
    if hasattr(frame, "items"):
        return {str(name): values for name, values in frame.items()}
    if hasattr(frame, "get_columns"):  # polars
        return {series.name: series for series in frame.get_columns()}
    table = pa.table(frame)
    return dict(zip(table.column_names, table.columns, strict=True))


def arrow_table(columns: Mapping[str, Any]) -> pa.Table:
    arrays = {name: arrow_column(name, values) for name, values in columns.items()}
    if len(lengths := {len(array) for array in arrays.values()}) > 1:
        raise DataError(f"The columns need one number of rows, but have {sorted(lengths)}.")
    return pa.table(arrays)


def arrow_column(name: str, values: Any) -> pa.Array | pa.ChunkedArray:
    """None and pandas's NaN become null."""
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return values
    if isinstance(values, str | bytes) or not hasattr(values, "__len__"):
        raise UsageError(f"{name!r} is one value, not a column. Pass a single row as [row].")
    try:
        if hasattr(type(values), "to_arrow"):
            return values.to_arrow()
        values = values.numpy() if hasattr(type(values), "numpy") else values
        if isinstance(values, np.ndarray) and values.ndim == 2:
            items = arrow_column(name, values.ravel())
            return pa.FixedSizeListArray.from_arrays(items, values.shape[1])
        return pa.array(values, from_pandas=True)
    except (pa.ArrowException, OverflowError) as error:
        raise DataError(f"The column {name!r} needs values of one type: {error}") from None
