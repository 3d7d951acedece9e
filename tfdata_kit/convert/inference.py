"""Decides from a survey how each column is read: its type, decimal mark and date style."""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass, field

from tfdata_kit.convert.options import TIME_STYLES, Options
from tfdata_kit.convert.recipe import Need, Recipe
from tfdata_kit.convert.survey import ORDER_MATTERS, Profile, Survey
from tfdata_kit.convert.table import Notice
from tfdata_kit.errors import DataError, listing
from tfdata_kit.native import numbers
from tfdata_kit.native.numbers import under
from tfdata_kit.storage.schema import TIME_UNITS, Feature, Schema

_NUMBER_TYPES = {"int64": numbers.INT64, "float32": numbers.FLOAT32, "float64": numbers.FLOAT64}

# Amounts, percentages and accountants' negatives. They stay text, which loses nothing.
_DECORATED_NUMBER = re.compile(r"[-($€£¥ ]*\d[\d., ]*[-%)$€£¥]*")


class Ambiguous(DataError):
    """The rows seen can be read in two ways. More rows may settle it."""


@dataclass(frozen=True)
class Reading:
    """How one `Need` is met.

    Attributes:
        mark: The decimal mark; None while nothing shows it.
        time_style: One of `TIME_STYLES` or a strptime pattern; None if no date needs one.
        all_blank: The type is a placeholder, so any value at all does not fit.
    """

    type: str
    mark: str | None = None
    time_style: str | None = None
    all_blank: bool = False


@dataclass(frozen=True)
class Plan:
    readings: dict[Need, Reading]
    notices: list[Notice] = field(compare=False)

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
        self._comma_separated = set(separators) <= {","}
        self._semicolon_separated = ";" in separators
        self._options = options
        self._notices: list[Notice] = []
        self._own_marks = {need: self._proven_mark(need) for need in needs}
        self._marks_in_use = set(filter(None, self._own_marks.values()))

    def plan(self) -> Plan:
        readings = {need: self._reading(need) for need in self._profiles}
        blank = [need.column for need, reading in readings.items() if reading.all_blank]
        if blank:
            self._note(
                f"No values in {listing(blank, 10)}: typed as string. "
                "--type or --schema sets a type."
            )
        if any(reading.mark == "," for reading in readings.values()) and not self._options.decimal:
            self._note("Numbers are read with a decimal comma. --decimal sets the mark.")
        return Plan(readings, list(dict.fromkeys(self._notices)))

    def _note(self, text: str, is_warning: bool = False) -> None:
        self._notices.append(Notice(text, is_warning))

    def _reading(self, need: Need) -> Reading:
        profile = self._profiles[need]
        if need.type == "string":
            return Reading("string")
        if need.type in TIME_UNITS:
            return Reading(
                need.type, time_style=self._options.time_format or self._time_style(need)
            )
        if need.type is not None:
            return Reading(need.type, self._mark(need))
        if all(traits == numbers.MISSING for traits in profile) and not need.least_type:
            return Reading("string", all_blank=True)
        if all(traits == numbers.TRUTH for traits in profile) and need.least_type in (None, "bool"):
            return Reading("bool")
        if not any(self._number_type(need, mark) for mark in self._possible_marks()):
            return self._text(need)
        mark = self._mark(need)
        # In a comma-separated file that has decimal points, "1,5" is two things and not a number.
        if mark == "," and self._comma_separated and "." in self._marks_in_use:
            return self._text(need, ".")
        type_name = self._number_type(need, mark or ".")
        if type_name == "float64":
            cell = _first(profile, lambda traits: not _fits(traits, mark or ".", numbers.FLOAT32))
            self._note(f"Column {need.column!r} is float64, because float32 would change {cell}.")
        return Reading(type_name, mark) if type_name else self._text(need, mark)

    def _possible_marks(self) -> str:
        return self._options.decimal or ".,"

    def _number_type(self, need: Need, mark: str) -> str | None:
        for name, trait in _NUMBER_TYPES.items():
            if name == "int64" and need.least_type == "float":
                continue
            if all(_fits(traits, mark, trait) for traits in self._profiles[need]):
                return name
        return None

    def _proven_mark(self, need: Need) -> str | None:
        """The mark under which more of the column's cells are numbers."""
        profile = self._profiles[need]
        if need.type in TIME_UNITS or need.type == "string" or self._options.decimal:
            return None
        point, comma = (_count(profile, under(mark, numbers.NUMBER)) for mark in ".,")
        mark = "." if point > comma else "," if comma > point else None
        if mark is None or (need.type is None and not self._number_type(need, mark)):
            return None
        # 192.168.100.200 is no proof of a decimal comma where commas separate the cells.
        if (
            mark == ","
            and self._comma_separated
            and _count(profile, under(",", numbers.INTEGER_FORM)) == comma
        ):
            return None
        return mark

    def _mark(self, need: Need) -> str | None:
        if mark := self._options.decimal or self._own_marks[need]:
            return mark
        if len(self._marks_in_use) == 1:
            return next(iter(self._marks_in_use))
        if self._comma_separated:
            return "."
        profile = self._profiles[need]
        unclear = {traits: s for traits, s in profile.items() if traits & numbers.PUNCTUATED}
        if not unclear:
            return None
        has_comma = any(traits & under(".", numbers.INTEGER_FORM) for traits in unclear)
        if not has_comma and not self._semicolon_separated and not self._marks_in_use:
            return "."
        raise Ambiguous(
            f"Column {need.column!r}: {next(iter(unclear.values())).first} may have a decimal mark "
            "or a thousands separator. Name the decimal mark with --decimal . or --decimal ,"
        )

    def _text(self, need: Need, mark: str | None = None) -> Reading:
        """Says why, if the column looks as if it was meant to hold numbers."""
        profile, name = self._profiles[need], need.column
        numeric = _count(profile, numbers.ANY_NUMBER)
        total = sum(sighting.cells for sighting in profile.values())
        truths = _count(profile, numbers.TRUTH)
        marks = mark or self._possible_marks()
        mark = max(marks, key=lambda m: _count(profile, under(m, numbers.NUMBER)))
        if 2 * truths > total:
            cell = _first(profile, lambda traits: traits != numbers.TRUTH)
            self._note(
                f"Column {name!r} is read as text, because {cell} is neither true nor false.", True
            )
        elif 2 * numeric >= total and (
            cell := _first(profile, lambda t: not _fits(t, mark, numbers.NUMBER))
        ):
            self._note(
                f"Column {name!r} is read as text, because {cell} is not a number. To make such "
                f"rows bad rows instead, declare it with --type {name}=float32 or int64.",
                True,
            )
        elif numeric == total:
            cell = _first(profile, lambda t: not _fits(t, mark, numbers.INT64 | numbers.FLOAT64))
            cell = cell or _first(profile, lambda t: not _fits(t, mark, numbers.FLOAT64))
            self._note(
                f"Column {name!r} is read as text, because no number type keeps {cell} as it is."
            )
        elif 0 in profile and _DECORATED_NUMBER.fullmatch(
            profile[0].first_value.decode(errors="replace")
        ):
            self._note(f"Column {name!r} is read as text: {profile[0].first} is no plain number.")
        return Reading("string")

    def _time_style(self, need: Need) -> str | None:
        profile = self._profiles[need]
        unclear = {traits: s for traits, s in profile.items() if traits != ORDER_MATTERS - 1}
        votes = {style: _count(unclear, 1 << bit) for bit, style in enumerate(TIME_STYLES)}
        style = max(votes, key=votes.__getitem__)
        if not votes[style]:
            return None
        if style in ("day-first", "month-first"):
            self._check_day_order(need, unclear, votes)
        self._note(
            f"Times in {need.column!r} are read as {style}. --time-format sets another style."
        )
        return style

    def _check_day_order(self, need: Need, profile: Profile, votes: dict[str, int]) -> None:
        only = [_first(profile, lambda traits, bit=bit: traits & 3 == bit) for bit in (1, 2)]  # type: ignore[misc]
        advice = "Choose with --time-format day-first or --time-format month-first."
        if all(only):
            raise DataError(
                f"Column {need.column!r} has both day-first dates, such as {only[0]}, and "
                f"month-first ones, such as {only[1]}. {advice}"
            )
        cell = _first(profile, lambda traits: bool(traits & ORDER_MATTERS))
        if cell and votes["day-first"] == votes["month-first"]:
            raise Ambiguous(
                f"Column {need.column!r}: nothing shows whether {cell} has its day or its month "
                f"first. {advice}"
            )


def _stated(need: Need, profile: Profile) -> Profile:
    """Drops missing cells. Inside a list they stay, since only a float can stand for one there."""
    if need.type in TIME_UNITS or need.is_list:
        return profile
    return {traits: sighting for traits, sighting in profile.items() if traits != numbers.MISSING}


def _fits(traits: int, mark: str, trait: int) -> bool:
    return (
        trait != numbers.INT64 if traits == numbers.MISSING else bool(traits & under(mark, trait))
    )


def _count(profile: Profile, bits: int) -> int:
    return sum(sighting.cells for traits, sighting in profile.items() if traits & bits)


def _first(profile: Profile, test: Callable[[int], bool]) -> str | None:
    return next((sighting.first for traits, sighting in profile.items() if test(traits)), None)
