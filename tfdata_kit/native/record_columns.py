"""Reads features of records as Arrow columns, without TensorFlow."""

import functools
from collections.abc import Callable, Sequence

import numpy as np
import pyarrow as pa

from tfdata_kit.errors import DataError
from tfdata_kit.native import arrays, core
from tfdata_kit.native.config import pack
from tfdata_kit.native.outputs import Output
from tfdata_kit.native.records import Records


def read_columns(
    records: Records, record_type: int, outputs: Sequence[Output], checked: bool = True
) -> list[pa.LargeListArray]:
    """Each record's values, of which there may be none, as binary, int64 or float64."""
    return column_reader(record_type, outputs, checked)(records)


def column_reader(
    record_type: int, outputs: Sequence[Output], checked: bool = True
) -> Callable[[Records], list[pa.LargeListArray]]:
    """`read_columns`, prepared for many blocks."""
    config = pack(type=record_type, checked=checked, outputs=[o.config() for o in outputs])
    return functools.partial(_read, config, outputs)


def _read(config: bytes, outputs: Sequence[Output], records: Records) -> list[pa.LargeListArray]:
    totals, problem = np.zeros((len(outputs), 2), np.int64), np.zeros(1024, np.uint8)
    arguments = (*records.arguments(), len(records), totals, problem, len(problem))
    if not (handle := core.columns_read(config, len(config), *arguments)):
        raise DataError(problem.tobytes().rstrip(b"\0").decode(errors="replace") + ".")
    try:
        return [
            _column(handle, index, output.dtype, len(records), *totals[index])
            for index, output in enumerate(outputs)
        ]
    finally:
        core.columns_free(handle)


def _column(
    handle: int, index: int, dtype: str, rows: int, word_count: int, text_size: int
) -> pa.LargeListArray:
    splits, words = np.empty(rows + 1, np.int64), np.empty(word_count, np.int64)
    text = np.empty(text_size, np.uint8)
    core.columns_copy(handle, index, splits, words, text)
    if dtype == "string":
        buffers = [None, pa.py_buffer(words), pa.py_buffer(text)]
        values = pa.Array.from_buffers(pa.large_binary(), word_count - 1, buffers).cast(pa.binary())
    else:
        values = arrays.from_numbers(words if dtype == "int64" else words.view(np.float64))
    return arrays.from_lists(values, splits, None)
