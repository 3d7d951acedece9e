"""Decides whether each column of numbers has a decimal point or a decimal comma."""

from collections.abc import Collection

from tfdata_kit.catalog.schema import TIME_UNITS
from tfdata_kit.native import numbers
from tfdata_kit.native.numbers import under
from tfdata_kit.options.declarations import spell
from tfdata_kit.tables.batch import Notice
from tfdata_kit.tables.names import sounds_like_codes
from tfdata_kit.tables.types.evidence import Ambiguous, ColumnEvidence, count, first, number_type
from tfdata_kit.tables.types.requests import ColumnRequest


class DecimalMarks:
    """A column's own cells count first, then the other columns', then an earlier split's."""

    def __init__(
        self,
        columns: dict[ColumnRequest, ColumnEvidence],
        separators: Collection[str],
        stated: str | None,
        notices: list[Notice],
    ) -> None:
        self._evidence, self._stated, self._notices = columns, stated, notices
        self._separators = set(separators)
        self._own = {request: self._proven(request) for request in columns}
        # 192.168.100.200 may be a number with points between thousands, but proves nothing more.
        self._in_use = {
            m
            for request, m in self._own.items()
            if m == "." or (m and self._has_fraction(request, m))
        }

    @property
    def doubts_commas(self) -> bool:
        """Whether the separators speak against a decimal comma in at least some of the input."""
        return not self._stated and (len(self._separators) > 1 or "," in self._separators)

    def possible(self, request: ColumnRequest) -> str:
        # Stored numbers have no mark, and count as having a point.
        is_stored = request.stored_type not in (None, "string") and not self._separators
        return "." if is_stored else self._stated or ".,"

    def commas_divide(self, request: ColumnRequest) -> bool:
        """In a comma-separated file that has decimal points, "1,5" is two things."""
        return self._own[request] == "," and self._separators == {","} and "." in self._in_use

    def possible_list(self, request: ColumnRequest) -> str | None:
        """A cell that only a guess makes a fraction of, in a file whose commas divide things."""
        if self._stated or request.earlier.decimal or not self._own[request]:
            return None
        if "," not in self._separators and not sounds_like_codes(request.column):
            return None
        point = under(".", numbers.NUMBER)
        return first(
            self._evidence[request], lambda t: bool(t & numbers.PUNCTUATED and not t & point)
        )

    def of(self, request: ColumnRequest) -> str | None:
        """None while no cell needs one and nothing shows it."""
        if len(self.possible(request)) == 1:
            return self.possible(request)
        shared = next(iter(self._in_use)) if len(self._in_use) == 1 else None
        mark = self._own[request] or shared or (None if self._in_use else request.earlier.decimal)
        with_point, with_comma = (self._unclear(request, grouping) for grouping in ".,")
        if mark == "," and with_point:
            # That would make 48.137 a thousand times as much, so the dialect must agree.
            if self.doubts_commas or not (self._own[request] or shared):
                raise self._ambiguous(request, with_point)
            if not self._own[request]:
                text = f"Column {request.column!r}: {with_point} is read as thousands"
                reason = (
                    f"since other columns have a decimal comma. {spell('decimal')} sets the mark."
                )
                self._notices.append(Notice(f"{text}, {reason}", True))
        if mark or self._separators <= {","}:
            return mark or "."
        if with_comma or (with_point and (";" in self._separators or self._in_use)):
            raise self._ambiguous(request, with_comma or with_point)
        return "." if with_point else None

    def _proven(self, request: ColumnRequest) -> str | None:
        """The mark under which more of the column's cells are numbers."""
        evidence = self._evidence[request]
        if (
            request.type in TIME_UNITS
            or request.type == "string"
            or len(self.possible(request)) == 1
        ):
            return None
        point, comma = (count(evidence, under(mark, numbers.NUMBER)) for mark in ".,")
        mark = "." if point > comma else "," if comma > point else None
        if mark is None or (request.type is None and not number_type(request, evidence, mark)):
            return None
        return (
            None
            if mark == "," and self._separators != {";"} and not self._has_fraction(request, mark)
            else mark
        )

    def _has_fraction(self, request: ColumnRequest, mark: str) -> bool:
        evidence = self._evidence[request]
        return count(evidence, under(mark, numbers.INTEGER_FORM)) < count(
            evidence, under(mark, numbers.NUMBER)
        )

    def _unclear(self, request: ColumnRequest, grouping: str) -> str | None:
        """The first cell whose `grouping` character could as well be a decimal mark."""
        other = "," if grouping == "." else "."
        wanted = numbers.PUNCTUATED | numbers.ANY_NUMBER | under(other, numbers.INTEGER_FORM)
        return first(self._evidence[request], lambda traits: traits & wanted == wanted)

    def _ambiguous(self, request: ColumnRequest, cell: str | None) -> Ambiguous:
        return Ambiguous(
            f"Column {request.column!r}: {cell} may have a decimal mark or a thousands separator. "
            f"Name the decimal mark with {spell('decimal', '.')} or {spell('decimal', ',')}"
        )
