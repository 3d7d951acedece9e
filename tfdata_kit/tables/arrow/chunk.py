"""Cuts a batch of Arrow into a table of cells."""

import json
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tfdata_kit.errors import DataError, excerpt
from tfdata_kit.native import arrays
from tfdata_kit.native.numbers import Values
from tfdata_kit.options.declarations import spell
from tfdata_kit.tables.arrow.values import is_list, stored_type, unprintable_time, values_of
from tfdata_kit.tables.batch import OVERSIZE_REMEDY, BadRow, Tally
from tfdata_kit.tables.source import Cells, Table
from tfdata_kit.tables.types.list_cells import MAX_ITEMS, TOO_MANY_ITEMS


@dataclass
class ArrowChunk:
    name: str
    batch: pa.RecordBatch
    first_row: int
    input_bytes: int

    def table(self) -> Table:
        lines = np.arange(self.batch.num_rows) + self.first_row
        lists = [array for array in self.batch.columns if is_list(array.type)]
        fits = sum(map(_lengths, lists), np.zeros_like(lines)) <= MAX_ITEMS
        rows, tally = np.flatnonzero(fits), Tally(input_bytes=self.input_bytes)
        cells = {name: self._cells(name, rows) for name in self.batch.schema.names}
        for field in self.batch.schema:
            if remark := unprintable_time(field.type, cells[field.name].values):
                tally.doubts[field.name] = (
                    f"{self.name}: column {field.name!r} has times that are no date, stored as "
                    f"{excerpt(remark)}. Mend them, or leave it out with {spell('columns')}."
                )
        return Table(
            self.name,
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

    def _row_text(self, row: int) -> str:
        cells = {name: _plain(self.batch.column(name)[row]) for name in self.batch.schema.names}
        return json.dumps(cells, default=str)

    def _cells(self, name: str, rows: np.ndarray) -> Cells:
        array = self.batch.column(name)
        try:
            values = self._values(name, rows)
        except (pa.ArrowNotImplementedError, pa.ArrowInvalid):
            raise DataError(
                f"{self.name}: column {name!r} has the type {array.type}, which a tf.train.Example "
                f"cannot hold. Flatten it, or leave it out with {spell('columns')}."
            ) from None
        present = arrays.numbers(arrays.take(array.is_valid(), rows))
        if not is_list(array.type):
            return Cells(values, present)
        return Cells(
            values, present, np.append(0, np.cumsum(_lengths(array)[rows], dtype=np.int64))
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


def _lengths(array: pa.Array) -> np.ndarray:
    return pc.list_value_length(array).fill_null(0).to_numpy()
