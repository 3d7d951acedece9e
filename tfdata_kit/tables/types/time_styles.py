"""Decides how a column's times are written."""

from tfdata_kit.errors import DataError
from tfdata_kit.options.checks import TIME_STYLES
from tfdata_kit.options.declarations import spell
from tfdata_kit.tables.batch import Notice
from tfdata_kit.tables.types.evidence import (
    EARLY_UNIX_TIME,
    ORDER_MATTERS,
    Ambiguous,
    ColumnEvidence,
    count,
    first,
)
from tfdata_kit.tables.types.requests import ColumnRequest

_DAY_ORDERS = TIME_STYLES[:2]
_ADVICE = (
    f"Choose with {spell('time_format', 'day-first')} or {spell('time_format', 'month-first')}."
)


def time_style(
    request: ColumnRequest, evidence: ColumnEvidence, notices: list[Notice]
) -> str | None:
    """The style that reads most cells; None if no cell needs one."""
    earlier = request.earlier.time_format
    if earlier and earlier not in TIME_STYLES:
        return earlier
    unclear = {traits: seen for traits, seen in evidence.items() if traits != ORDER_MATTERS - 1}
    votes = {style: count(unclear, 1 << bit) for bit, style in enumerate(TIME_STYLES)}
    style = max(votes, key=lambda style: (votes[style], style == earlier))
    if not votes[style]:
        return None
    # Any number is a Unix count, so one bad 2024013124 would outvote all the good ones.
    if style.startswith("unix-") and style != earlier and 2 * votes["compact"] > votes[style]:
        style = "compact"
    if style in _DAY_ORDERS:
        _check_day_order(
            request, unclear, settled=style == earlier or votes["day-first"] != votes["month-first"]
        )
    text = f"Times in {request.column!r} are read as {style}"
    is_doubtful = (
        style == "unix-s" != earlier and 2 * count(unclear, EARLY_UNIX_TIME) > votes[style]
    )
    if is_doubtful:
        cell = first(unclear, lambda traits: bool(traits & EARLY_UNIX_TIME))
        text += f", which puts {cell} before 1974"
    notices.append(
        Notice(f"{text}. {spell('time_format')} sets another style, such as %y%m%d%H.", is_doubtful)
    )
    return style


def _check_day_order(request: ColumnRequest, evidence: ColumnEvidence, settled: bool) -> None:
    day_first = first(evidence, lambda traits: traits & 3 == 1)
    month_first = first(evidence, lambda traits: traits & 3 == 2)
    if day_first and month_first:
        raise DataError(
            f"Column {request.column!r} has both day-first dates, such as {day_first}, and "
            f"month-first ones, such as {month_first}. {_ADVICE}"
        )
    if not settled and (cell := first(evidence, lambda traits: bool(traits & ORDER_MATTERS))):
        raise Ambiguous(
            f"Column {request.column!r}: nothing shows whether {cell} has its day or its month "
            f"first. {_ADVICE}"
        )
