"""Turns a table's text into typed columns, and says why a cell does not fit."""

from collections import Counter
from dataclasses import dataclass, field, replace

import numpy as np

from tfdata_kit.catalog.schema import FLOAT_TYPES, TIME_UNITS
from tfdata_kit.errors import excerpt
from tfdata_kit.native import numbers
from tfdata_kit.native.columns import Column
from tfdata_kit.native.numbers import Leniency, Parsed, parse_numbers
from tfdata_kit.native.text import Text
from tfdata_kit.options.declarations import spell
from tfdata_kit.tables.batch import BadRow, Table, text_of
from tfdata_kit.tables.types.inference import ColumnPlan, TypePlan
from tfdata_kit.tables.types.list_cells import lone_bracketed_word, stray_bracket
from tfdata_kit.tables.types.merges import merge_warning
from tfdata_kit.tables.types.requests import ColumnRequest, Projection


@dataclass
class TypedTable:
    """A table's values.

    Attributes:
        misfits: For each need, the cells that do not fit, as indices into its values.
        narrowed: By column and type, the cells that lost digits.
        grouped: By column, the cells that had thousands separators.
    """

    table: Table
    plan: TypePlan
    cells: dict[ColumnRequest, Column] = field(default_factory=dict)
    columns: dict[ColumnRequest, Column] = field(default_factory=dict)
    misfits: dict[ColumnRequest, np.ndarray] = field(default_factory=dict)
    narrowed: Counter[tuple[str, str]] = field(default_factory=Counter)
    grouped: Counter[str] = field(default_factory=Counter)

    def read(self, na: list[bytes], leniency: Leniency) -> None:
        """Parses every column, at least as leniently as `leniency`."""
        for request, plan in self.plan.columns.items():
            cells = self.cells[request] = self.columns[request] = request.cells(self.table, na)
            if plan.all_blank and leniency is Leniency.GUESSED:
                indices = cells.value_indices(np.arange(len(self.table)))
                stated = indices[numbers.classify(text_of(cells).take(indices)) != numbers.MISSING]
                if len(stated):
                    self.misfits[request] = stated
            elif plan.type != "string":
                least = max(leniency, request.leniency, plan.leniency)
                self._read_numbers(request, plan, cells, least)
            elif request.separator and (item := stray_bracket(text_of(cells))):
                self.table.doubts[request.column] = (
                    f"Column {request.column!r}: the item {excerpt(item)} keeps a bracket. Only "
                    "flat, whole lists lose theirs, so flatten any that are nested."
                )
            elif (
                request.separator
                and (raw := self.table.cells.get(request.column))
                and (cell := lone_bracketed_word(text_of(raw), request.separator))
            ):
                self.table.doubts[request.column] = (
                    f"Column {request.column!r}: {excerpt(cell)} is read as a list and loses its "
                    "brackets, although other cells have none. If they are text, remove them first."
                )

    def _read_numbers(
        self, request: ColumnRequest, plan: ColumnPlan, cells: Column, leniency: Leniency
    ) -> None:
        if request.column in self.table.printed:
            plan = replace(plan, mark=".")
        parsed = _parse(
            text_of(cells),
            None if request.is_list else cells.present,
            plan,
            leniency,
            bool(request.time_format),
        )
        misfits = parsed.misfits
        if request.is_list:
            self.columns[request] = Column(parsed.values, cells.present, cells.splits)
            if plan.type not in FLOAT_TYPES and parsed.present is not None:
                misfits = np.flatnonzero(~parsed.present)
        else:
            self.columns[request] = Column(parsed.values, parsed.present)
            if request.purpose in ("split_at", "partition_by_time") and parsed.present is not None:
                misfits = np.flatnonzero(~parsed.present)
        if misfits is not None and len(misfits):
            self.misfits[request] = misfits
        if request.purpose in (None, "pack"):
            self.narrowed += Counter({(request.column, plan.type): parsed.narrowed})
            self.grouped += Counter({request.column: parsed.grouped})
            if warning := merge_warning(request, plan, text_of(cells), parsed):
                self.table.doubts[request.column] = warning

    def features(self, projection: Projection) -> dict[str, Column]:
        features = {name: self.columns[request] for name, request in projection.plain.items()}
        for name, requests in projection.packs.items():
            matrix = np.stack(
                [np.asarray(self.columns[request].values) for request in requests], axis=1
            )
            features[name] = Column(
                matrix.ravel(), None, np.arange(len(self.table) + 1) * len(requests)
            )
        return features

    def bad_rows(self, limit: int | None) -> dict[int, BadRow]:
        """The rows that have a misfit, by index; of each column at most the first `limit`."""
        bad: dict[int, BadRow] = {}
        for request, indices in self.misfits.items():
            cells = self.cells[request]
            for index in indices[:limit].tolist():
                row = (
                    index
                    if cells.splits is None
                    else int(np.searchsorted(cells.splits, index, "right")) - 1
                )
                if row not in bad:
                    value = text_of(cells)[index]
                    reason = _explain(request, self.plan.columns[request], value)
                    bad[row] = self.table.bad_row(row, request.column, value, *reason)
        return bad


def _parse(
    text: Text,
    present: np.ndarray | None,
    plan: ColumnPlan,
    leniency: Leniency,
    is_style_stated: bool,
) -> Parsed:
    if plan.type not in TIME_UNITS:
        return parse_numbers(text, present, plan.type, plan.mark, leniency)
    from tfdata_kit.tables.types import times  # Arrow's compute module is slow to import.

    return times.parse_times(
        text,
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
