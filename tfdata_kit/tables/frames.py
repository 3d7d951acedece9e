"""Reads tables that are in memory: data frames, Arrow's tables, dicts of columns, lists of rows."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from tfdata_kit.errors import DataError, UsageError


def is_frame(data: Any) -> bool:
    is_rows = isinstance(data, list | tuple) and all(isinstance(row, Mapping) for row in data)
    return is_rows or any(hasattr(data, name) for name in ("items", "__arrow_c_stream__"))


def frame_table(frame: Any, wanted: Collection[str] | None = None) -> pa.Table:
    """Any columns that are not `wanted` are left unread. None and pandas's NaN become null."""
    if not is_frame(frame):
        raise UsageError(
            "This takes a DataFrame, an Arrow table, a dict of columns or a list of dicts, not "
            f"{type(frame).__name__}."
        )
    if isinstance(frame, list | tuple):
        names = dict.fromkeys(name for row in frame for name in row)
        frame = {name: [row.get(name) for row in frame] for name in names}
    if not hasattr(frame, "items"):
        table = pa.table(frame)
        return table.select([n for n in table.column_names if wanted is None or n in wanted])
    columns = {
        str(name): _array(str(name), values)
        for name, values in frame.items()
        if wanted is None or str(name) in wanted
    }
    if len(lengths := {len(column) for column in columns.values()}) > 1:
        raise DataError(f"The columns need one number of rows, but have {sorted(lengths)}.")
    return pa.table(columns)


def _array(name: str, values: Any) -> pa.Array | pa.ChunkedArray:
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return values
    if isinstance(values, str | bytes) or not hasattr(values, "__len__"):
        raise UsageError(f"{name!r} is one value, not a column. Pass a single row as [row].")
    values = values.numpy() if hasattr(values, "numpy") and not hasattr(values, "iloc") else values
    try:
        if isinstance(values, np.ndarray) and values.ndim == 2:
            return pa.FixedSizeListArray.from_arrays(_array(name, values.ravel()), values.shape[1])
        return pa.array(values, from_pandas=True)
    except (pa.ArrowException, OverflowError) as error:
        raise DataError(f"The column {name!r} needs values of one type: {error}") from None
