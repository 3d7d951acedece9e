"""Decides from a survey how each column is read: its type, decimal mark and date style."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field

from tfdata_kit.catalog.manifest import ColumnNotes
from tfdata_kit.catalog.schema import FLOAT_TYPES, TIME_UNITS, Feature, Schema
from tfdata_kit.errors import listing
from tfdata_kit.native import numbers
from tfdata_kit.native.numbers import under
from tfdata_kit.options.declarations import Options
from tfdata_kit.spelling import flag
from tfdata_kit.tables.source import Notice
from tfdata_kit.tables.types.decimal_marks import DecimalMarks
from tfdata_kit.tables.types.evidence import Profile, Survey, count, first, fits, number_type
from tfdata_kit.tables.types.requests import Need, Recipe
from tfdata_kit.tables.types.time_styles import time_style

# Amounts, percentages and accountants' negatives. They stay text, which loses nothing.
_DECORATED_NUMBER = re.compile(r"[-($€£¥ ]*\d[\d., ]*[-%)$€£¥]*")


@dataclass(frozen=True)
class Reading:
    """How one `Need` is met.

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
class Plan:
    readings: dict[Need, Reading]
    notices: list[Notice] = field(compare=False)
    # Whether to survey the whole input before converting. With decimal commas, a later 1.234
    # fits the plan and yet is ambiguous, so converting would not notice it.
    needs_all_rows: bool = field(compare=False)

    def column_notes(self, columns: list[str], units: dict[str, str]) -> dict[str, ColumnNotes]:
        notes = dict.fromkeys(columns, ColumnNotes())
        for need, reading in self.readings.items():
            before = notes[need.column]
            is_feature = need.purpose in (None, "--pack") and reading.type != "string"
            notes[need.column] = ColumnNotes(
                before.decimal or reading.mark,
                before.time_format or reading.time_style,
                before.declared or (is_feature and need.leniency is numbers.Leniency.DECLARED),
                units.get(need.column),
            )
        return notes

    def schema(self, recipe: Recipe) -> Schema:
        schema = {}
        for name, need in recipe.plain.items():
            shape = (None,) if need.is_list else ()
            schema[name] = Feature(name, self.readings[need].type, shape, separator=need.separator)
        for name, needs in recipe.packs.items():
            schema[name] = Feature(name, "float32", (len(needs),), tuple(n.column for n in needs))
        return schema


class Planner:
    """Makes a `Plan`.

    Args:
        separators: Those of the CSV inputs, which hint at the decimal mark.
    """

    def __init__(
        self, needs: list[Need], survey: Survey, separators: Collection[str], options: Options
    ) -> None:
        self._profiles = {need: _stated(need, survey.profiles.get(need, {})) for need in needs}
        self._options = options
        self._notices: list[Notice] = []
        self._marks = DecimalMarks(self._profiles, separators, options.decimal, self._notices)

    def plan(self) -> Plan:
        readings = {need: self._reading(need) for need in self._profiles}
        blank = [need.column for need, reading in readings.items() if reading.all_blank]
        if blank:
            self._note(
                f"No values in {listing(blank, 10)}: typed as string. "
                f"{flag('--type')} or {flag('--schema')} sets a type."
            )
        for need, reading in readings.items():
            if reading.type in ("int64", *FLOAT_TYPES):
                self._doubt_numbers(need, reading)
        has_commas = any(reading.mark == "," for reading in readings.values())
        if has_commas and not self._options.decimal:
            self._note(f"Numbers are read with a decimal comma. {flag('--decimal')} sets the mark.")
        return Plan(
            readings, list(dict.fromkeys(self._notices)), has_commas and self._marks.doubts_commas
        )

    def _note(self, text: str, is_warning: bool = False) -> None:
        self._notices.append(Notice(text, is_warning))

    def _doubt_numbers(self, need: Need, reading: Reading) -> None:
        if need.leniency is numbers.Leniency.DECLARED:
            return
        if reading.mark == "," and (cell := self._marks.possible_list(need)):
            self._note(
                f"Column {need.column!r}: {cell} is read with a decimal comma, but could as well "
                f"be a list. Choose with {flag('--decimal', ',')} or "
                f"{flag('--list', need.column, ',')}.",
                True,
            )
        profile = self._profiles[need]
        plain = numbers.MISSING | numbers.LIKE_CODE | under(".", numbers.INTEGER_FORM)
        cell = first(profile, lambda traits: bool(traits & numbers.LIKE_CODE))
        if cell and all(traits & plain for traits in profile):
            self._note(
                f"Column {need.column!r}: {cell} is read as a number with an exponent, but could "
                f"be a code. Choose with {flag('--type', need.column, 'string')} or "
                f"{reading.type}.",
                True,
            )

    def _reading(self, need: Need) -> Reading:
        profile = self._profiles[need]
        if need.type == "string":
            return Reading("string")
        if need.type in TIME_UNITS:
            return Reading(
                need.type,
                time_style=need.time_format or time_style(need, profile, self._notices),
            )
        if need.type is not None:
            return Reading(need.type, self._marks.of(need))
        if all(traits == numbers.MISSING for traits in profile) and not need.least_type:
            return Reading("string", all_blank=True)
        if all(traits == numbers.TRUTH for traits in profile) and need.least_type in (None, "bool"):
            return Reading("bool")
        if not any(number_type(need, profile, mark) for mark in self._marks.possible(need)):
            return self._text(need)
        if self._marks.commas_divide(need):
            return self._text(need, ".")
        mark = self._marks.of(need)
        type_name = number_type(need, profile, mark or ".")
        whole = numbers.ZERO_FRACTION | under(mark or ".", numbers.INT64)
        if type_name in FLOAT_TYPES and need.is_counted and all(t & whole for t in profile):
            return Reading("int64", mark, leniency=numbers.Leniency.INHERITED)
        fractions = count(profile, numbers.ANY_NUMBER) - count(profile, whole)
        if type_name == "float32" and count(profile, numbers.BLURRED_TIME) >= fractions > 0:
            cell = first(profile, lambda traits: bool(traits & numbers.BLURRED_TIME))
            self._note(f"Column {need.column!r} is float64, because {cell} looks like a Unix time.")
            return Reading("float64", mark, hashed_as_float32=True)
        if type_name == "float64":
            cell = first(profile, lambda traits: not fits(traits, mark or ".", numbers.FLOAT32))
            self._note(f"Column {need.column!r} is float64, because float32 would change {cell}.")
        return Reading(type_name, mark) if type_name else self._text(need, mark)

    def _text(self, need: Need, mark: str | None = None) -> Reading:
        """Says why, if the column looks as if it was meant to hold numbers."""
        profile, name = self._profiles[need], need.column
        numeric = count(profile, numbers.ANY_NUMBER)
        total = sum(sighting.cells for sighting in profile.values())
        truths = count(profile, numbers.TRUTH)
        marks = mark or self._marks.possible(need)
        mark = max(marks, key=lambda m: count(profile, under(m, numbers.NUMBER)))
        if 2 * truths > total:
            cell = first(profile, lambda traits: traits != numbers.TRUTH)
            self._note(
                f"Column {name!r} is read as text, because {cell} is neither true nor false.", True
            )
        elif 2 * numeric >= total and (
            cell := first(profile, lambda t: not fits(t, mark, numbers.NUMBER))
        ):
            self._note(
                f"Column {name!r} is read as text, because {cell} is not a number. To make such "
                f"rows bad rows instead, declare it with {flag('--type', name, 'float32')} or "
                "int64.",
                True,
            )
        elif numeric == total:
            cell = first(profile, lambda t: not fits(t, mark, numbers.INT64 | numbers.FLOAT64))
            cell = cell or first(profile, lambda t: not fits(t, mark, numbers.FLOAT64))
            self._note(
                f"Column {name!r} is read as text, because no number type keeps {cell} as it is."
            )
        elif 0 in profile and _DECORATED_NUMBER.fullmatch(
            profile[0].first_value.decode(errors="replace")
        ):
            self._note(f"Column {name!r} is read as text: {profile[0].first} is no plain number.")
        return Reading("string")


def _stated(need: Need, profile: Profile) -> Profile:
    """Drops missing cells. Inside a list they stay, since only a float can stand for one there."""
    if need.type in TIME_UNITS or need.is_list:
        return profile
    return {traits: sighting for traits, sighting in profile.items() if traits != numbers.MISSING}
