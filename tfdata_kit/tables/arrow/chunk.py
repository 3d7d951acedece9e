"""Cuts a batch of Arrow into a table of cells."""

import json
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa

from tfdata_kit.catalog.schema import Tensor
from tfdata_kit.errors import DataError, excerpt
from tfdata_kit.native import arrays
from tfdata_kit.native.numbers import Values
from tfdata_kit.options.declarations import spell
from tfdata_kit.tables.arrow.tensors import tensor_cells
from tfdata_kit.tables.arrow.values import (
    is_list,
    item_type,
    list_lengths,
    stored_type,
    unprintable_time,
    values_of,
)
from tfdata_kit.tables.batch import OVERSIZE_REMEDY, BadRow, Files, Tally
from tfdata_kit.tables.source import Cells, Table
from tfdata_kit.tables.types.list_cells import MAX_ITEMS, TOO_MANY_ITEMS

_Unfit = dict[int, tuple[str, str]]  # By row, the column and its problem.


@dataclass
class ArrowChunk:
    name: str
    batch: pa.RecordBatch
    first_row: int
    input_bytes: int
    _: KW_ONLY
    tensors: Mapping[str, Tensor] = field(default_factory=dict)
    is_exact: bool = False

    def table(self) -> Table:
        lines = np.arange(self.batch.num_rows) + self.first_row
        columns = {
            f.name: self.batch.column(f.name)
            for f in self.batch.schema
            if f.name not in self.tensors
        }
        lists = [array for array in columns.values() if is_list(array.type)]
        fits = sum(map(list_lengths, lists), np.zeros_like(lines)) <= MAX_ITEMS
        rows, tally = np.flatnonzero(fits), Tally(input_bytes=self.input_bytes)
        cells = {name: self._cells(name, rows) for name in columns}
        unfit = self._tensor_cells(cells, rows, tally) | self._with_null_text(columns, cells, rows)
        for name, array in columns.items():
            if remark := unprintable_time(array.type, cells[name].values):
                tally.doubts[name] = (
                    f"{self.name}: column {name!r} has times that are no date, stored as "
                    f"{excerpt(remark)}. Mend them, or leave it out with {spell('columns')}."
                )
        table = Table(
            Files.one(self.name),
            cells,
            lines[rows],
            lambda row: self._row_text(rows[row]),
            tally,
            unit="row",
            bad_rows=[
                BadRow(self.name, line, None, None, TOO_MANY_ITEMS, OVERSIZE_REMEDY, "...", "row")
                for line in lines[~fits].tolist()
            ],
            stored={f.name for f in self.batch.schema if stored_type(f.type) != "string"},
        )
        bad = {}
        for row, (name, problem) in unfit.items():
            value = str(_plain(self.batch.column(name)[rows[row]])).encode()[:200]
            bad[row] = table.bad_row(row, name, value, problem, "Mend the value")
        return table.without(bad) if bad else table

    def _tensor_cells(self, cells: dict[str, Cells], rows: np.ndarray, tally: Tally) -> _Unfit:
        unfit: _Unfit = {}
        for name, tensor in self.tensors.items():
            array = arrays.take(self.batch.column(name), rows)
            cells[name], problems, rounded = tensor_cells(array, tensor)
            unfit |= {row: (name, problem) for row, problem in problems.items()}
            if rounded:
                tally.doubts[name] = f"Column {name!r} is rounded to its tensor's {tensor.dtype}."
        return unfit

    def _with_null_text(
        self, columns: dict[str, pa.Array], cells: dict[str, Cells], rows: np.ndarray
    ) -> _Unfit:
        """Parquet's have always been read as empty text."""
        unfit = {}
        for name, array in columns.items() if self.is_exact else ():
            if is_list(array.type) and stored_type(array.type) == "string":
                for index in np.flatnonzero(~arrays.presence(flat(array, rows))).tolist():
                    unfit[cells[name].row_of(index)] = (
                        name,
                        "has a missing item, which a list of text cannot hold",
                    )
        return unfit

    def _row_text(self, row: int) -> str:
        cells = {name: _plain(self.batch.column(name)[row]) for name in self.batch.schema.names}
        return json.dumps(cells, default=str)

    def _cells(self, name: str, rows: np.ndarray) -> Cells:
        array = self.batch.column(name)
        try:
            if self.is_exact and str(item_type(array.type)).startswith("extension<pandas"):
                raise pa.ArrowNotImplementedError  # Its numbers mean nothing without it.
            values = self._values(name, rows)
        except (pa.ArrowNotImplementedError, pa.ArrowInvalid):
            row = self.first_row + int(np.argmax(arrays.numbers(array.is_valid())))
            raise DataError(
                f"{self.name}, row {row}: column {name!r} has the type {array.type}, which a "
                f"tf.train.Example cannot hold. Flatten it, or leave it out with "
                f"{spell('columns')}."
            ) from None
        present = arrays.numbers(arrays.take(array.is_valid(), rows))
        if not is_list(array.type):
            return Cells(values, present)
        return Cells(
            values, present, np.append(0, np.cumsum(list_lengths(array)[rows], dtype=np.int64))
        )

    def _values(self, name: str, rows: np.ndarray) -> Values:
        return values_of(flat(self.batch.column(name), rows))


def flat(array: pa.Array, rows: np.ndarray) -> pa.Array:
    """The values of `rows`, or the items of their lists."""
    array = arrays.take(array, rows)
    return array.flatten() if is_list(array.type) else array


def _plain(value: pa.Scalar) -> Any:
    try:
        return value.as_py()
    except (OverflowError, ValueError):  # A time that Python's types cannot hold.
        return getattr(value, "value", None)
