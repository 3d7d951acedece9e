"""Reads dates and times. A time without a zone is taken as UTC."""

import calendar
import datetime
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tfdata_kit.native import numbers
from tfdata_kit.native.numbers import Leniency, Parsed, parse_numbers
from tfdata_kit.native.text import Text

# The style of a column whose dates can be read in only one way, such as ISO 8601.
UNAMBIGUOUS = "year-first or named months"

_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
# A count of seconds this large is past the year 5000, so it counts some smaller unit.
_LARGEST_UNIX_SECONDS = 10**11
_FLOAT_CHARACTERS = 18  # 17 digits and a point.
_CLOCK = (
    r"(?:[T ,]+(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<fraction>\d{1,9}))?)?"
    r" ?(?P<half>[AP]M)? ?(?:Z|UTC|GMT)?"
    r"(?:(?P<sign>[+-])(?P<zone_hour>\d\d)(?::?(?P<zone_minute>\d\d))?)?)?"
)
_UNAMBIGUOUS_PATTERNS = [
    r"(?P<year>\d{4})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)" + _CLOCK,
    r"(?P<day>\d\d?)[ .-]+(?P<name>[A-Z]{3,9})[ .,-]+(?P<year>\d{4}|\d\d)" + _CLOCK,
    r"(?P<name>[A-Z]{3,9})[ .]+(?P<day>\d\d?)[ ,]+(?P<year>\d{4})" + _CLOCK,
]
# 24-01-05 could start with its year, so a short year is read only after "/" or ".".
_PAIR_PATTERNS = [
    r"(?P<{0}>\d\d?)[/.](?P<{1}>\d\d?)[/.](?P<year>\d\d(?:\d\d)?)",
    r"(?P<{0}>\d\d?)-(?P<{1}>\d\d?)-(?P<year>\d\d\d\d)",
]
_STYLE_PATTERNS = {
    "day-first": [pattern.format("day", "month") + _CLOCK for pattern in _PAIR_PATTERNS],
    "month-first": [pattern.format("month", "day") + _CLOCK for pattern in _PAIR_PATTERNS],
    "compact": [
        r"(?P<year>(?:19|20)\d\d)(?P<month>\d\d)(?P<day>\d\d)"
        r"(?:T?(?P<hour>\d\d)(?P<minute>\d\d)?(?P<second>\d\d)?Z?)?"
    ],
}
_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {
    spelling: number
    for number, name in enumerate(_MONTHS.split(), 1)
    for spelling in (name, name[:3], "sept" if number == 9 else name)
}


class Instants(NamedTuple):
    seconds: np.ndarray
    nanoseconds: np.ndarray
    valid: np.ndarray

    @classmethod
    def none(cls, count: int) -> "Instants":
        return cls(np.zeros(count, np.int64), np.zeros(count, np.int64), np.zeros(count, bool))

    def update(self, indices: np.ndarray, other: "Instants") -> None:
        for mine, theirs in zip(self, other, strict=True):
            mine[indices] = theirs


def parse_times(
    text: Text, present: np.ndarray | None, style: str, unit: str, is_style_stated: bool = True
) -> Parsed:
    """Whole `unit`s since 1970. `narrowed` counts the cells that were finer than that."""
    traits = numbers.classify(text)
    stated = traits != numbers.MISSING
    stated = stated if present is None else stated & present
    instants = Instants.none(len(text))
    instants.update(np.flatnonzero(stated), read_instants(text.take(stated), style, unit == "ns"))
    scale = _PER_SECOND[unit]
    valid = instants.valid & (np.abs(instants.seconds) < 2**63 // scale - 1)
    if style.startswith("unix-") and not is_style_stated:
        # Seconds among milliseconds would all fall into January 1970.
        is_count = traits & numbers.ANY_NUMBER > 0
        is_zero = (instants.seconds == 0) & (instants.nanoseconds == 0)
        valid &= ~is_count | is_zero | unix_unit_fits(instants.seconds, style)
    ticks, rest = np.divmod(instants.nanoseconds, 10**9 // scale)
    misfits = np.flatnonzero(stated & ~valid)
    values = np.where(valid, instants.seconds, 0) * scale + ticks * valid
    return Parsed(values, valid, misfits if len(misfits) else None, int((rest[valid] > 0).sum()))


def read_instants(text: Text, style: str, is_exact: bool = False) -> Instants:
    """Unless `is_exact`, a Unix count with a float's digits is rounded to microseconds."""
    strings = pc.ascii_trim_whitespace(text.to_arrow().view(pa.string()))
    if "%" in style:
        return _by_strptime(strings, style)
    instants = _unix(text, style[5:], is_exact) if style.startswith("unix-") else _iso(strings)
    for pattern in _STYLE_PATTERNS.get(style, []) + _UNAMBIGUOUS_PATTERNS:
        if len(rest := np.flatnonzero(~instants.valid)):
            instants.update(rest, _by_pattern(strings.take(rest), pattern))
    return instants


def unix_unit_fits(seconds: np.ndarray, style: str) -> np.ndarray:
    """Whether times read in a Unix style would not have been sensible in a larger unit too."""
    return np.abs(seconds) >= (0 if style == "unix-s" else _LARGEST_UNIX_SECONDS // 1000)


def _iso(strings: pa.Array) -> Instants:
    """The fast path, for a column that is all ISO 8601."""
    for zone in (None, "UTC"):
        try:
            kind = pa.timestamp("ns", zone)
            strings[:1].cast(kind)  # Failing on a whole array is slow.
            seconds, nanoseconds = np.divmod(strings.cast(kind).view(pa.int64()).to_numpy(), 10**9)
        except pa.ArrowInvalid:
            continue
        return Instants(seconds, nanoseconds, np.ones(len(strings), bool))
    return Instants.none(len(strings))


def _unix(text: Text, unit: str, is_exact: bool) -> Instants:
    scale = _PER_SECOND[unit]
    whole = parse_numbers(text, None, "int64", ".", Leniency.INHERITED)
    seconds, ticks = np.divmod(whole.values, scale)
    instants = Instants(seconds, ticks * (10**9 // scale), np.ones(len(text), bool))
    if whole.misfits is not None:
        values = parse_numbers(text.take(whole.misfits), None, "float64", ".", Leniency.INHERITED)[
            0
        ]
        valid = np.abs(values) < _LARGEST_UNIX_SECONDS * scale
        micros = np.rint(np.where(valid, values, 0) * (1e6 / scale)).astype(np.int64)
        instants.update(whole.misfits, Instants(micros // 10**6, micros % 10**6 * 1000, valid))
        rows = whole.misfits[valid]
        rows = rows if is_exact else rows[(text.ends - text.starts)[rows] > _FLOAT_CHARACTERS]
        exact = _exact_counts(text.take(rows), scale)
        instants.update(rows[exact.valid], Instants(*(part[exact.valid] for part in exact)))
    seconds = instants.seconds
    instants.valid[(seconds >= _LARGEST_UNIX_SECONDS) | (seconds <= -_LARGEST_UNIX_SECONDS)] = False
    return instants


def _exact_counts(text: Text, scale: int) -> Instants:
    """Counts with a fraction, digit by digit: a float64 of seconds ends at microseconds."""
    pattern = r"^(?P<sign>-?)(?P<whole>\d{1,18})\.(?P<fraction>\d{1,9})\d*$"
    parts = pc.extract_regex(text.to_arrow().view(pa.string()), pattern)
    whole = pc.ascii_lpad(parts.field(1), 1, "0").cast(pa.int64()).fill_null(0).to_numpy()
    billionths = pc.ascii_rpad(parts.field(2), 9, "0").cast(pa.int64()).fill_null(0).to_numpy()
    sign = 1 - 2 * pc.binary_length(parts.field(0)).fill_null(0).to_numpy()
    seconds, ticks = np.divmod(whole, scale)
    carry, rest = np.divmod(sign * ((ticks * 10**9 + billionths) // scale), 10**9)
    return Instants(sign * seconds + carry, rest, parts.is_valid().to_numpy(zero_copy_only=False))


def _by_pattern(strings: pa.Array, pattern: str) -> Instants:
    matches = pc.extract_regex(strings, f"(?i)^{pattern}$")
    instants = Instants.none(len(strings))
    found = np.flatnonzero(matches.is_valid().to_numpy(zero_copy_only=False))
    if len(found):
        matches = matches.take(found)
        instants.update(found, _assemble({f.name: matches.field(f.name) for f in matches.type}))
    return instants


def _assemble(parts: dict[str, pa.Array]) -> Instants:
    blank = pa.repeat("", len(parts["year"]))

    def number(name: str) -> np.ndarray:
        return pc.ascii_lpad(parts.get(name, blank), 1, "0").cast(pa.int64()).to_numpy()

    def equals(name: str, value: str) -> np.ndarray:
        return pc.equal(pc.ascii_lower(parts.get(name, blank)), value).to_numpy(
            zero_copy_only=False
        )

    year, month, day, hour = number("year"), number("month"), number("day"), number("hour")
    is_short = pc.binary_length(parts["year"]).to_numpy() == 2
    year = year + is_short * np.where(year < 69, 2000, 1900)
    if "name" in parts:
        month = np.array(
            [_MONTH_NUMBERS.get(name.lower(), 0) for name in parts["name"].to_pylist()]
        )
    am, pm = equals("half", "am"), equals("half", "pm")
    months = ((year - 1970) * 12 + month - 1).astype("datetime64[M]")
    days = months.astype("datetime64[D]") + (day - 1)
    minute, second = number("minute"), number("second")
    zone_hour, zone_minute = number("zone_hour"), number("zone_minute")
    valid = (year > 0) & (month >= 1) & (month <= 12) & (days.astype("datetime64[M]") == months)
    valid &= (hour <= np.where(am | pm, 12, 23)) & (minute < 60) & (second < 60)
    valid &= (zone_hour < 24) & (zone_minute < 60)
    hour = np.where(am | pm, hour % 12 + 12 * pm, hour)
    zone = np.where(equals("sign", "-"), -1, 1) * (zone_hour * 60 + zone_minute)
    seconds = ((days.astype(np.int64) * 24 + hour) * 60 + minute - zone) * 60 + second
    fraction = pc.ascii_rpad(parts.get("fraction", blank), 9, "0").cast(pa.int64()).to_numpy()
    return Instants(seconds, fraction, valid)


def _by_strptime(strings: pa.Array, pattern: str) -> Instants:
    """Python's, not Arrow's, which rolls 30 February over into March."""
    encoded = strings.view(pa.binary()).dictionary_encode()
    distinct = Instants.none(len(encoded.dictionary))
    for i, value in enumerate(encoded.dictionary.to_pylist()):
        try:
            moment = datetime.datetime.strptime(value.decode(), pattern)
            distinct.seconds[i] = calendar.timegm(moment.utctimetuple())
        except (ValueError, OverflowError):
            continue
        distinct.nanoseconds[i], distinct.valid[i] = moment.microsecond * 1000, True
    return Instants(*(array[encoded.indices.to_numpy()] for array in distinct))
