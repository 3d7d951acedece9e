"""Decides whether each column of numbers has a decimal point or a decimal comma."""

from collections.abc import Collection

from tfdata_kit.catalog.schema import TIME_UNITS
from tfdata_kit.native import numbers
from tfdata_kit.native.numbers import under
from tfdata_kit.spelling import flag
from tfdata_kit.tables.names import sounds_like_codes
from tfdata_kit.tables.source import Notice
from tfdata_kit.tables.types.evidence import Ambiguous, Profile, count, first, number_type
from tfdata_kit.tables.types.requests import Need


class DecimalMarks:
    """A column's own cells count first, then the other columns', then an earlier split's."""

    def __init__(
        self,
        profiles: dict[Need, Profile],
        separators: Collection[str],
        stated: str | None,
        notices: list[Notice],
    ) -> None:
        self._profiles, self._stated, self._notices = profiles, stated, notices
        self._separators = set(separators)
        self._own = {need: self._proven(need) for need in profiles}
        # 192.168.100.200 may be a number with points between thousands, but proves nothing more.
        self._in_use = {
            m for need, m in self._own.items() if m == "." or (m and self._has_fraction(need, m))
        }

    @property
    def doubts_commas(self) -> bool:
        """Whether the separators speak against a decimal comma in at least some of the input."""
        return not self._stated and (len(self._separators) > 1 or "," in self._separators)

    def possible(self, need: Need) -> str:
        # Parquet's numbers were turned into text here, with a point.
        is_printed = need.least_type not in (None, "string") and not self._separators
        return "." if is_printed else self._stated or ".,"

    def commas_divide(self, need: Need) -> bool:
        """In a comma-separated file that has decimal points, "1,5" is two things."""
        return self._own[need] == "," and self._separators == {","} and "." in self._in_use

    def possible_list(self, need: Need) -> str | None:
        """A cell that only a guess makes a fraction of, in a file whose commas divide things."""
        if self._stated or need.earlier.decimal or not self._own[need]:
            return None
        if "," not in self._separators and not sounds_like_codes(need.column):
            return None
        point = under(".", numbers.NUMBER)
        return first(self._profiles[need], lambda t: bool(t & numbers.PUNCTUATED and not t & point))

    def of(self, need: Need) -> str | None:
        """None while no cell needs one and nothing shows it."""
        if len(self.possible(need)) == 1:
            return self.possible(need)
        shared = next(iter(self._in_use)) if len(self._in_use) == 1 else None
        mark = self._own[need] or shared or (None if self._in_use else need.earlier.decimal)
        with_point, with_comma = (self._unclear(need, grouping) for grouping in ".,")
        if mark == "," and with_point:
            # That would make 48.137 a thousand times as much, so the dialect must agree.
            if self.doubts_commas or not (self._own[need] or shared):
                raise self._ambiguous(need, with_point)
            if not self._own[need]:
                text = f"Column {need.column!r}: {with_point} is read as thousands"
                reason = (
                    f"since other columns have a decimal comma. {flag('--decimal')} sets the mark."
                )
                self._notices.append(Notice(f"{text}, {reason}", True))
        if mark or self._separators <= {","}:
            return mark or "."
        if with_comma or (with_point and (";" in self._separators or self._in_use)):
            raise self._ambiguous(need, with_comma or with_point)
        return "." if with_point else None

    def _proven(self, need: Need) -> str | None:
        """The mark under which more of the column's cells are numbers."""
        profile = self._profiles[need]
        if need.type in TIME_UNITS or need.type == "string" or len(self.possible(need)) == 1:
            return None
        point, comma = (count(profile, under(mark, numbers.NUMBER)) for mark in ".,")
        mark = "." if point > comma else "," if comma > point else None
        if mark is None or (need.type is None and not number_type(need, profile, mark)):
            return None
        return (
            None
            if mark == "," and self._separators != {";"} and not self._has_fraction(need, mark)
            else mark
        )

    def _has_fraction(self, need: Need, mark: str) -> bool:
        profile = self._profiles[need]
        return count(profile, under(mark, numbers.INTEGER_FORM)) < count(
            profile, under(mark, numbers.NUMBER)
        )

    def _unclear(self, need: Need, grouping: str) -> str | None:
        """The first cell whose `grouping` character could as well be a decimal mark."""
        other = "," if grouping == "." else "."
        wanted = numbers.PUNCTUATED | numbers.ANY_NUMBER | under(other, numbers.INTEGER_FORM)
        return first(self._profiles[need], lambda traits: traits & wanted == wanted)

    def _ambiguous(self, need: Need, cell: str | None) -> Ambiguous:
        return Ambiguous(
            f"Column {need.column!r}: {cell} may have a decimal mark or a thousands separator. "
            f"Name the decimal mark with {flag('--decimal', '.')} or {flag('--decimal', ',')}"
        )
