"""Turns a table's cells into typed Arrow, and says why a cell does not fit."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from tfdata_kit.catalog.schema import FLOAT_TYPES, TIME_UNITS
from tfdata_kit.errors import excerpt
from tfdata_kit.native import arrays, numbers
from tfdata_kit.native.numbers import Leniency, Parsed, Values, parse_numbers
from tfdata_kit.native.text import Text
from tfdata_kit.options.declarations import spell
from tfdata_kit.tables.batch import BadRow, Batch
from tfdata_kit.tables.source import Cells, Table
from tfdata_kit.tables.types.inference import ColumnPlan, TypePlan
from tfdata_kit.tables.types.list_cells import lone_bracketed_word, stray_bracket
from tfdata_kit.tables.types.merges import merge_warning
from tfdata_kit.tables.types.requests import ColumnRequest, Projection


class Cast:
    """Reads every column of `table`, at least as leniently as `leniency`, and adds to its tally.

    Attributes:
        misfits: For each request, its cells and the indices of the values that do not fit.
    """

    def __init__(self, table: Table, plan: TypePlan, na: list[bytes], leniency: Leniency) -> None:
        self._table, self._plan, self._leniency = table, plan, leniency
        self.misfits: dict[ColumnRequest, tuple[Cells, np.ndarray]] = {}
        self._columns = {r: self._column(r, r.cells(table, na)) for r in plan.columns}

    def _column(self, request: ColumnRequest, cells: Cells) -> pa.Array:
        plan = self._plan.columns[request]
        if plan.type == "string":
            self._check_text(request, plan, cells)
            if cells.splits is None:
                return cells.text.to_arrow(cells.present, blank_is_null=cells.present is None)
            return arrays.from_lists(cells.text.to_arrow(), cells.splits, cells.present)
        if cells.splits is not None and not request.is_list:  # Lists of Arrow's null type.
            cells = Cells.blank(len(self._table))
        parsed = self._numbers(request, plan, cells)
        if cells.splits is None:
            return arrays.from_numbers(parsed.values, parsed.present)
        return arrays.from_lists(arrays.from_numbers(parsed.values), cells.splits, cells.present)

    def _check_text(self, request: ColumnRequest, plan: ColumnPlan, cells: Cells) -> None:
        if plan.all_blank and self._leniency is Leniency.GUESSED:
            indices = cells.value_indices(np.arange(len(self._table)))
            stated = indices[numbers.classify(cells.text.take(indices)) != numbers.MISSING]
            if len(stated):
                self.misfits[request] = cells, stated
        elif request.separator and (item := stray_bracket(cells.text)):
            self._table.tally.doubts[request.column] = (
                f"Column {request.column!r}: the item {excerpt(item)} keeps a bracket. Only "
                "flat, whole lists lose theirs, so flatten any that are nested."
            )
        elif (
            request.separator
            and (raw := self._table.cells.get(request.column))
            and (cell := lone_bracketed_word(raw.text, request.separator))
        ):
            self._table.tally.doubts[request.column] = (
                f"Column {request.column!r}: {excerpt(cell)} is read as a list and loses its "
                "brackets, although other cells have none. If they are text, remove them first."
            )

    def _numbers(self, request: ColumnRequest, plan: ColumnPlan, cells: Cells) -> Parsed:
        if request.column in self._table.stored:
            plan = replace(plan, mark=".")
        leniency = max(self._leniency, request.leniency, plan.leniency)
        present = None if request.is_list else cells.present
        parsed = _parse(cells.values, present, plan, leniency, bool(request.time_format))
        if request.is_list:
            needs_values = plan.type not in FLOAT_TYPES
        else:
            needs_values = request.purpose in ("split_at", "partition_by_time")
        misfits = parsed.misfits
        if needs_values and parsed.present is not None:
            misfits = np.flatnonzero(~parsed.present)
        if misfits is not None and len(misfits):
            self.misfits[request] = cells, misfits
        if request.purpose in (None, "pack"):
            tally = self._table.tally
            if parsed.narrowed:
                tally.narrowed[request.column, plan.type] += parsed.narrowed
            if parsed.grouped:
                tally.grouped[request.column] += parsed.grouped
            if warning := merge_warning(request, plan, cells.values, parsed):
                tally.doubts[request.column] = warning
        return parsed

    def batch(self, projection: Projection, limit: int | None) -> Batch:
        """Of each column, at most the first `limit` misfits are described."""
        table, bad = self._table, self._bad_rows(limit)
        rows = np.delete(np.arange(len(table)), list(bad))
        features = {name: self._columns[request] for name, request in projection.plain.items()}
        features |= {name: self._pack(requests) for name, requests in projection.packs.items()}
        batch = pa.RecordBatch.from_arrays(
            [arrays.take(column, rows) for column in features.values()], list(features)
        )
        keys = [arrays.take(self._split_key(request), rows) for request in projection.split_keys]
        times = (
            arrays.take(self._columns[projection.partition], rows) if projection.partition else None
        )

        dealing = [arrays.take(self._columns[request], rows) for request in projection.dealing]

        def reject(row: int, problem: str, remedy: str) -> BadRow:
            return table.bad_row(rows[row], None, None, problem, remedy)

        bad_rows = [*table.bad_rows, *bad.values()]
        files = table.files.take(rows)
        return Batch(batch, keys, times, bad_rows, table.tally, reject, files, dealing)

    def _pack(self, requests: list[ColumnRequest]) -> pa.Array:
        # Under each null, parsing has left the NaN that stands for a blank here.
        matrix = np.stack([arrays.numbers(self._columns[request]) for request in requests], axis=1)
        return pa.FixedSizeListArray.from_arrays(arrays.from_numbers(matrix.ravel()), len(requests))

    def _split_key(self, request: ColumnRequest) -> pa.Array:
        column = self._columns[request]
        if not self._plan.columns[request].hashed_as_float32:
            return column
        return column.cast(pa.large_list(pa.float32()) if request.is_list else pa.float32())

    def _bad_rows(self, limit: int | None) -> dict[int, BadRow]:
        bad: dict[int, BadRow] = {}
        for request, (cells, indices) in self.misfits.items():
            for index in indices[:limit].tolist():
                if (row := cells.row_of(index)) not in bad:
                    value = cells.values[index]
                    reason = _explain(request, self._plan.columns[request], value)
                    bad[row] = self._table.bad_row(row, request.column, value, *reason)
        return bad


def _parse(
    cells: Values,
    present: np.ndarray | None,
    plan: ColumnPlan,
    leniency: Leniency,
    is_style_stated: bool,
) -> Parsed:
    if plan.type not in TIME_UNITS:
        return parse_numbers(cells, present, plan.type, plan.mark, leniency)
    from tfdata_kit.tables.types import times  # Arrow's compute module is slow to import.

    return times.parse_times(
        cells.as_text(),
        present,
        plan.time_style or times.UNAMBIGUOUS,
        TIME_UNITS[plan.type],
        is_style_stated,
    )


def _fits_coarser_unit(value: bytes, plan: ColumnPlan) -> bool:
    text, coarser = Text.of([value.decode(errors="replace")]), replace(plan, type="timestamp_us")
    return _parse(text, None, coarser, Leniency.DECLARED, False).misfits is None


def _explain(request: ColumnRequest, plan: ColumnPlan, value: bytes) -> tuple[str, str]:
    """What is wrong with a cell, and what to do about it."""
    traits = int(numbers.classify(Text.of([value.decode(errors="replace")]))[0])
    mark = plan.mark or "."

    def retype(type_name: str) -> str:
        if request.purpose:
            return f"Mend the value, choose another column for {spell(request.purpose)}"
        declare = spell("types", request.column, type_name)
        if request.leniency is Leniency.INHERITED:
            return f"That is the schema's type. Mend the value, convert every split with {declare}"
        return f"Mend the value, pass {declare}"

    if traits == numbers.MISSING:
        if request.is_list:
            return f"is a missing item, which a list of {plan.type} cannot hold", retype("float32")
        return (
            f"is missing, and {spell(str(request.purpose))} needs a value in every row",
            "Fill it in",
        )
    if plan.type in TIME_UNITS:
        style = f" ({plan.time_style})" if plan.time_style else ""
        if plan.type == "timestamp_ns" and _fits_coarser_unit(value, plan):
            return "is outside the range of timestamp_ns, 1677 to 2262", retype("timestamp_us")
        return (
            f"is not a valid time{style}",
            f"Mend the value, describe the times with {spell('time_format')}",
        )
    if plan.type == "bool":
        return "is neither true nor false", retype("string")
    both = all(traits & numbers.under(m, numbers.NUMBER) for m in ".,")
    if traits & numbers.PUNCTUATED and (
        not traits & numbers.under(mark, numbers.NUMBER) or (both and not plan.mark)
    ):
        return (
            "does not follow the column's decimal mark",
            f"Mend the value, name the mark with {spell('decimal')}",
        )
    if not traits & numbers.ANY_NUMBER:
        return f"is not a number, and the column is {plan.type}", retype("string")
    keeps = [
        t
        for t, bit in (("float32", numbers.FLOAT32), ("float64", numbers.FLOAT64))
        if traits & numbers.under(mark, bit)
    ]
    problem = f"would be changed by the type {plan.type}"
    if request.purpose == "pack":
        return (
            problem,
            f"Leave the column out of {spell('pack')}, accept the change with "
            f"{spell('types', request.column, 'float32')}",
        )
    return problem, retype(keeps[0] if keeps else "string")
