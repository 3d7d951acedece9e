"""The step that a column gets if the user names none. `docs/encoding.md` states these rules."""

import math
import re
from typing import NamedTuple

import pyarrow.compute as pc

from tfdata_kit.catalog.schema import FLOAT_TYPES, TIME_UNITS
from tfdata_kit.features.fitting.summary import ColumnSummary, Measure
from tfdata_kit.features.keys import all_match
from tfdata_kit.features.steps import Hash, Lookup, Numeric, Step

HASHED_SIZE = 1 << 20
_ID_NAME = re.compile(
    r"(.* )?id( .*)?|(.* )?(ids|uu?id|key|code|zip|zipcode|postcode|sku|category|type)( \d+)?"
    r"|user|item|movie|product|customer|session|ad|(c|cat|slot) \d+|index|row|unnamed 0"
    r"|.*(user|item|movie|product|customer|session|\bad|group|campaign|shop|store|order|video)id"
)
_TIME_NAME = re.compile(
    r"(.*(time|timestamp|date)|(.* )?(ts|at|created|updated|day|hour))( (s|ms|us|ns|utc))?"
)
_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_TIME_TEXT = (
    r"^(\d{4}[-/]\d\d?[-/]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}"
    rf"|\d\d?[- ]{_MONTH}[- ]\d\d(\d\d)?|{_MONTH} \d\d?,? \d{{4}})($|,? \d|T\d)"
)
_A_TIME = "a time (future rows would lie outside its range)"
_EARLIEST_TIME = 10**7  # Less is a duration. Dates such as 20240101 are more, and so are epochs.
_SMALLEST_HASH = 2**48
_FEWEST_TO_JUDGE = 20
_FEW_VALUES = 100


class Choice(NamedTuple):
    step: Step | None
    reason: str = ""


def default_measures(column: ColumnSummary) -> Measure:
    """What `default_step` needs, beyond any statistics that are known."""
    if column.feature.type in TIME_UNITS or (column.is_known and _is_useless(column)):
        return Measure.NOTHING
    if not column.feature.is_numeric:
        return Measure.COUNTS
    if not column.is_known:
        may_be_ids = column.feature.type == "int64" or _has_name(column, _ID_NAME)
        return Measure.LOG_STATISTICS | (Measure.COUNTS if may_be_ids else Measure.NOTHING)
    if _is_ids(column) and column.feature.type not in FLOAT_TYPES:
        return Measure.COUNTS
    logs = Measure.LOG_STATISTICS if _has_heavy_tail(column) else Measure.NOTHING
    return logs | Measure.COUNTS if _is_ids(column) else logs


def default_step(column: ColumnSummary) -> Choice:
    if reason := _is_useless(column):
        return Choice(None, reason)
    if not column.feature.is_numeric or _is_ids(column):
        return _step_for_keys(column)
    first = column.statistics[0]
    if not column.feature.shape and first.min == first.max:  # Its gaps are all that it tells.
        return Choice(Numeric(missing=int(not first.min)))
    return Choice(Numeric(log=_has_heavy_tail(column)))


def _is_useless(column: ColumnSummary) -> str | None:
    """Why, if its statistics show that."""
    feature, first = column.feature, column.statistics[0]
    if not column.present:
        return "without any value"
    is_late = (first.min or 0) >= max(_EARLIEST_TIME, (first.max or 0) / 10)
    if feature.type in TIME_UNITS or (is_late and _has_name(column, _TIME_NAME)):
        return _A_TIME
    if not feature.is_numeric or feature.is_list or column.missing:
        return None
    if all(position.min == position.max for position in column.statistics):
        return "constant"
    if feature.type != "int64" or feature.shape or first.count < _FEWEST_TO_JUDGE:
        return None
    is_run = (first.max or 0) - (first.min or 0) + 1 == first.count
    is_even = math.isclose(first.variance or 0, (first.count**2 - 1) / 12)
    return "an identifier of rows" if is_run and is_even else None


def _step_for_keys(column: ColumnSummary) -> Choice:
    table, is_scalar = column.counts.table(), not column.feature.shape
    total = pc.sum(table["counts"]).as_py() or 0
    texts = None if column.feature.is_numeric else table["values"]
    if texts is not None and all_match(texts, _TIME_TEXT):
        return Choice(None, _A_TIME)
    if is_scalar and total >= _FEWEST_TO_JUDGE and 2 * len(table) > total:
        if texts is not None and pc.mean(pc.count_substring(texts, " ")).as_py() >= 3:
            return Choice(None, "free text")
        if len(table) >= 0.99 * total:
            return Choice(None, "an identifier of rows")
    if column.counts.is_past_limit:
        return Choice(Hash(HASHED_SIZE), f"past {column.counts.limit:,} distinct values")
    if is_scalar and len(table) == 1 and not column.missing:
        return Choice(None, "constant")
    # Values that were seen once give id 1 something to learn from, for the unseen ones later.
    return Choice(Lookup(min_count=2 if len(table) > _FEW_VALUES else 1))


def _is_ids(column: ColumnSummary) -> bool:
    feature = column.feature
    ends = [end or 0 for position in column.statistics for end in (position.min, position.max)]
    if feature.type in FLOAT_TYPES:
        is_whole = column.fraction is None and not any(end % 1 for end in ends)
        return is_whole and _has_name(column, _ID_NAME)
    if feature.type == "bool":
        return False
    is_hash = max(map(abs, ends)) >= _SMALLEST_HASH
    return feature.is_list or is_hash or column.is_category or _has_name(column, _ID_NAME)


def _has_heavy_tail(column: ColumnSummary) -> bool:
    """Some value is past 10, and more than 8 deviations from the mean."""
    if column.feature.width > 1:  # A vector's geometry must stay.
        return any(p.count and p.variance is None for p in column.statistics)
    own = column.statistics[0]
    if own.mean is None or own.variance is None:
        return True
    reach = 8 * math.sqrt(own.variance)
    return any(
        abs(end or 0) > 10 and abs((end or 0) - own.mean) > reach for end in (own.min, own.max)
    )


def _has_name(column: ColumnSummary, pattern: re.Pattern[str]) -> bool:
    words = re.findall(r"[A-Z]{2,}s(?![a-z])|[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+", column.feature.name)
    return bool(pattern.fullmatch(" ".join(words).lower()))
