"""Decides from the evidence how each column is read: its type, decimal mark and date style."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field

from tfdata_kit.catalog.manifest import ColumnNotes
from tfdata_kit.catalog.schema import FLOAT_TYPES, TIME_UNITS, Feature, Schema
from tfdata_kit.errors import listing
from tfdata_kit.native import numbers
from tfdata_kit.native.numbers import under
from tfdata_kit.options.declarations import Options, spell
from tfdata_kit.tables.batch import Notice
from tfdata_kit.tables.types.decimal_marks import DecimalMarks
from tfdata_kit.tables.types.evidence import (
    ColumnEvidence,
    TypeEvidence,
    count,
    first,
    fits,
    number_type,
)
from tfdata_kit.tables.types.requests import ColumnRequest, Projection
from tfdata_kit.tables.types.time_styles import time_style

# Amounts, percentages and accountants' negatives. They stay text, which loses nothing.
_DECORATED_NUMBER = re.compile(r"[-($€£¥ ]*\d[\d., ]*[-%)$€£¥]*")


@dataclass(frozen=True)
class ColumnPlan:
    """How one `ColumnRequest` is met.

    Attributes:
        mark: The decimal mark; None while nothing shows it.
        time_style: One of `TIME_STYLES` or a strptime pattern; None if no date needs one.
        all_blank: The type is a placeholder, so any value at all does not fit.
        hashed_as_float32: Release 0.1.0 made the column float32, and no row may change its split.
        leniency: The least with which to parse.
    """

    type: str
    mark: str | None = None
    time_style: str | None = None
    all_blank: bool = False
    hashed_as_float32: bool = False
    leniency: numbers.Leniency = numbers.Leniency.GUESSED


@dataclass(frozen=True)
class TypePlan:
    columns: dict[ColumnRequest, ColumnPlan]
    notices: list[Notice] = field(compare=False)
    # Whether to look at the whole input before converting. With decimal commas, a later 1.234
    # fits the plan and yet is ambiguous, so converting would not notice it.
    needs_all_rows: bool = field(compare=False)

    def column_notes(self, columns: list[str], units: dict[str, str]) -> dict[str, ColumnNotes]:
        notes = dict.fromkeys(columns, ColumnNotes())
        for request, plan in self.columns.items():
            before = notes[request.column]
            is_feature = request.purpose in (None, "pack") and plan.type != "string"
            notes[request.column] = ColumnNotes(
                before.decimal or plan.mark,
                before.time_format or plan.time_style,
                before.declared or (is_feature and request.leniency is numbers.Leniency.DECLARED),
                units.get(request.column),
            )
        return notes

    def schema(self, projection: Projection) -> Schema:
        schema = {}
        for name, request in projection.plain.items():
            shape = (None,) if request.is_list else ()
            schema[name] = Feature(
                name,
                self.columns[request].type,
                shape,
                separator=request.separator,
                tensor=request.tensor,
            )
        for name, requests in projection.packs.items():
            schema[name] = Feature(
                name, "float32", (len(requests),), tuple(n.column for n in requests)
            )
        return schema


class TypePlanner:
    """Makes a `TypePlan`.

    Args:
        separators: Those of the CSV inputs, which hint at the decimal mark.
    """

    def __init__(
        self,
        requests: list[ColumnRequest],
        evidence: TypeEvidence,
        separators: Collection[str],
        options: Options,
    ) -> None:
        self._evidence = {
            request: _stated(request, evidence.columns.get(request, {})) for request in requests
        }
        self._options = options
        self._notices: list[Notice] = []
        self._marks = DecimalMarks(self._evidence, separators, options.decimal, self._notices)

    def plan(self) -> TypePlan:
        columns = {request: self._column_plan(request) for request in self._evidence}
        blank = [request.column for request, plan in columns.items() if plan.all_blank]
        if blank:
            self._note(
                f"No values in {listing(blank, 10)}: typed as string. "
                f"{spell('types')} or {spell('schema')} sets a type."
            )
        for request, plan in columns.items():
            if plan.type in ("int64", *FLOAT_TYPES):
                self._doubt_numbers(request, plan)
        has_commas = any(plan.mark == "," for plan in columns.values())
        if has_commas and not self._options.decimal:
            self._note(f"Numbers are read with a decimal comma. {spell('decimal')} sets the mark.")
        return TypePlan(
            columns, list(dict.fromkeys(self._notices)), has_commas and self._marks.doubts_commas
        )

    def _note(self, text: str, is_warning: bool = False) -> None:
        self._notices.append(Notice(text, is_warning))

    def _doubt_numbers(self, request: ColumnRequest, plan: ColumnPlan) -> None:
        if request.leniency is numbers.Leniency.DECLARED:
            return
        if plan.mark == "," and (cell := self._marks.possible_list(request)):
            self._note(
                f"Column {request.column!r}: {cell} is read with a decimal comma, but could as "
                f"well be a list. Choose with {spell('decimal', ',')} or "
                f"{spell('lists', request.column, ',')}.",
                True,
            )
        evidence = self._evidence[request]
        plain = numbers.MISSING | numbers.LIKE_CODE | under(".", numbers.INTEGER_FORM)
        cell = first(evidence, lambda traits: bool(traits & numbers.LIKE_CODE))
        if cell and all(traits & plain for traits in evidence):
            self._note(
                f"Column {request.column!r}: {cell} is read as a number with an exponent, but "
                f"could be a code. Choose with {spell('types', request.column, 'string')} or "
                f"{plan.type}.",
                True,
            )

    def _column_plan(self, request: ColumnRequest) -> ColumnPlan:
        evidence = self._evidence[request]
        if request.type == "string":
            return ColumnPlan("string")
        if request.type in TIME_UNITS:
            return ColumnPlan(
                request.type,
                time_style=request.time_format or time_style(request, evidence, self._notices),
            )
        if request.type is not None:
            return ColumnPlan(request.type, self._marks.of(request))
        if all(traits == numbers.MISSING for traits in evidence) and not request.stored_type:
            return ColumnPlan("string", all_blank=True)
        if all(traits == numbers.TRUTH for traits in evidence) and request.stored_type in (
            None,
            "bool",
        ):
            return ColumnPlan("bool")
        if not any(number_type(request, evidence, mark) for mark in self._marks.possible(request)):
            return self._text(request)
        if self._marks.commas_divide(request):
            return self._text(request, ".")
        mark = self._marks.of(request)
        type_name = number_type(request, evidence, mark or ".")
        whole = numbers.ZERO_FRACTION | under(mark or ".", numbers.INT64)
        if type_name in FLOAT_TYPES and request.is_counted and all(t & whole for t in evidence):
            return ColumnPlan("int64", mark, leniency=numbers.Leniency.INHERITED)
        fractions = count(evidence, numbers.ANY_NUMBER) - count(evidence, whole)
        if type_name == "float32" and count(evidence, numbers.BLURRED_TIME) >= fractions > 0:
            cell = first(evidence, lambda traits: bool(traits & numbers.BLURRED_TIME))
            self._note(
                f"Column {request.column!r} is float64, because {cell} looks like a Unix time."
            )
            return ColumnPlan("float64", mark, hashed_as_float32=True)
        if type_name == "float64":
            cell = first(evidence, lambda traits: not fits(traits, mark or ".", numbers.FLOAT32))
            self._note(
                f"Column {request.column!r} is float64, because float32 would change {cell}."
            )
        return ColumnPlan(type_name, mark) if type_name else self._text(request, mark)

    def _text(self, request: ColumnRequest, mark: str | None = None) -> ColumnPlan:
        """Says why, if the column looks as if it was meant to hold numbers."""
        evidence, name = self._evidence[request], request.column
        numeric = count(evidence, numbers.ANY_NUMBER)
        total = sum(group.cells for group in evidence.values())
        truths = count(evidence, numbers.TRUTH)
        marks = mark or self._marks.possible(request)
        mark = max(marks, key=lambda m: count(evidence, under(m, numbers.NUMBER)))
        if 2 * truths > total:
            cell = first(evidence, lambda traits: traits != numbers.TRUTH)
            self._note(
                f"Column {name!r} is read as text, because {cell} is neither true nor false.", True
            )
        elif 2 * numeric >= total and (
            cell := first(evidence, lambda t: not fits(t, mark, numbers.NUMBER))
        ):
            self._note(
                f"Column {name!r} is read as text, because {cell} is not a number. To make such "
                f"rows bad rows instead, declare it with {spell('types', name, 'float32')} or "
                "int64.",
                True,
            )
        elif numeric == total:
            cell = first(evidence, lambda t: not fits(t, mark, numbers.INT64 | numbers.FLOAT64))
            cell = cell or first(evidence, lambda t: not fits(t, mark, numbers.FLOAT64))
            self._note(
                f"Column {name!r} is read as text, because no number type keeps {cell} as it is."
            )
        elif 0 in evidence and _DECORATED_NUMBER.fullmatch(
            evidence[0].first_value.decode(errors="replace")
        ):
            self._note(f"Column {name!r} is read as text: {evidence[0].first} is no plain number.")
        return ColumnPlan("string")


def _stated(request: ColumnRequest, evidence: ColumnEvidence) -> ColumnEvidence:
    """Drops missing cells. Inside a list they stay, since only a float can stand for one there."""
    if request.type in TIME_UNITS or request.is_list:
        return evidence
    return {traits: group for traits, group in evidence.items() if traits != numbers.MISSING}
