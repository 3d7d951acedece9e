"""Checks of single options. Each takes Python values or a flag's text, and returns one form."""

import codecs
import csv
import datetime
import math
import numbers
import os
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from tfdata_kit.catalog import naming
from tfdata_kit.catalog.schema import TYPES
from tfdata_kit.errors import UsageError, check_bool, check_days, check_int, listing, unknown_name
from tfdata_kit.options.option import Option

MAX_SPLITS = 64
TIME_STYLES = ("day-first", "month-first", "compact", "unix-s", "unix-ms", "unix-us", "unix-ns")
SPACES = r"\s+"  # As a separator: any run of spaces and tabs.

_TYPE_ALIASES = {
    "int": "int64",
    "integer": "int64",
    "float": "float32",
    "double": "float64",
    "str": "string",
    "text": "string",
    "bytes": "string",
    "boolean": "bool",
}
_SEPARATOR_NAMES = {
    "comma": ",",
    "semicolon": ";",
    "tab": "\t",
    "\\t": "\t",
    "\\x01": "\x01",
    "\\001": "\x01",
    "\\x1f": "\x1f",
    "pipe": "|",
    "space": " ",
    "spaces": SPACES,
    "whitespace": SPACES,
}


def unchecked(option: Option, value: Any) -> Any:
    return value


def switch(option: Option, value: Any) -> bool:
    return check_bool(option.keyword, value)


def whole_number(low: int, high: int | None = None) -> Callable[[Option, Any], int | None]:
    return lambda option, value: None if value is None else check_int(str(option), value, low, high)


def days(option: Option, value: Any) -> float | None:
    return check_days(str(option), value)


def string(option: Option, value: Any) -> str | None:
    if not isinstance(value, str | None):
        raise UsageError(f"{option} takes one string, not {value!r}.")
    return value


def choice(option: Option, value: Any) -> Any:
    if value not in (option.default, *option.choices):
        raise unknown_name(f"{option} choice", value, option.choices)
    return value


def function(option: Option, value: Any) -> Any:
    if value and not callable(value):
        raise UsageError(f"{option.keyword}= takes a function, such as print, not {value!r}.")
    return value


def split_name(option: Option, value: Any) -> str:
    string(option, value)
    return naming.check_split_name(value)


def compression(option: Option, value: Any) -> str:
    if (name := str(value).lower()) not in option.choices:
        raise unknown_name(option.keyword, name, option.choices)
    return name


def separator(option: Option, value: Any) -> str | None:
    text = string(option, value)
    if text is not None and (not text or "\n" in text or "\r" in text):
        raise UsageError(f"{option} takes the characters between two cells, not {value!r}.")
    return text and _SEPARATOR_NAMES.get(text, text)


def quote(option: Option, value: Any) -> str | None:
    return None if value in (None, "", "none") else _character(option, value)


def encoding(option: Option, value: Any) -> str | None:
    if string(option, value) is None:
        return None
    try:
        "".encode(value)
        return codecs.lookup(value).name
    except LookupError:
        raise UsageError(f"There is no encoding {value!r}; try cp1252.") from None


def decimal_mark(option: Option, value: Any) -> str | None:
    if value not in (None, *option.choices):
        raise UsageError(f"{option} takes '.' or ',', not {value!r}.")
    return value


def missing_marks(option: Option, value: Any) -> list[str]:
    marks = _items(value)
    if isinstance(value, bool) or not all(
        isinstance(m, str | numbers.Number | None) for m in marks
    ):
        raise UsageError(f"{option} takes texts, which hold for all columns, not {value!r}.")
    return list(map(str, marks))


def time_formats(option: Option, value: Any) -> dict[str, str]:
    """By column, with "*" for all others."""
    if not isinstance(value, Mapping):
        value = [item if re.match("[^%=]+=", str(item)) else f"*={item}" for item in _items(value)]
    formats = _pairs(option, "FORMAT or COL=FORMAT", value)
    if not all(text in TIME_STYLES or _is_strptime(text) for text in formats.values()):
        raise UsageError(
            f"{option} takes a valid strptime pattern or one of {listing(TIME_STYLES)}."
        )
    return formats


def names(option: Option, value: Any) -> list[str] | None:
    if value is None:
        return None
    items = _comma_list(value) if isinstance(value, str) else _items(value)
    if not items or not all(isinstance(name, str) and name for name in items):
        raise UsageError(f"{option} takes column names, not {value!r}.")
    if len(set(items)) < len(items):
        raise UsageError(f"{option} names a column twice: {listing(items)}.")
    return items


def names_or_keys(option: Option, value: Any) -> list[str] | None:
    return names(option, list(value) if isinstance(value, Mapping) else value)


def ordered_names(option: Option, value: Any) -> list[str] | None:
    if isinstance(value, set | frozenset) and len(value) > 1:
        raise UsageError(f"{option} takes column names in order, which a set does not keep.")
    return names(option, value)


def types(option: Option, value: Any) -> dict[str, str]:
    # A type never holds "=", so a column's name may.
    pairs = _pairs(option, "COL=TYPE", value, str.rpartition)
    return {column: _type_name(kind) for column, kind in pairs.items()}


def packs(option: Option, value: Any) -> dict[str, list[str]]:
    return {
        name: ordered_names(option, () if columns is None else columns) or []
        for name, columns in _pairs(option, "NAME=COL,COL", value).items()
    }


def list_separators(option: Option, value: Any) -> dict[str, str]:
    pairs = _pairs(option, "COL=SEPARATOR", value)
    if not all(isinstance(text, str) and text for text in pairs.values()):
        raise UsageError(f"{option} takes COL=SEPARATOR, such as genres='|'.")
    return pairs


def folders(option: Option, value: Any) -> dict[str, str]:
    """By column. "" is the working directory."""
    if not isinstance(value, Mapping):
        pairs = (str(item).partition("=") for item in _items(value))
        value = {column: folder for column, _, folder in pairs}
    return {column: os.fspath(folder) for column, folder in _pairs(option, "", value).items()}


def last_counts(option: Option, value: Any) -> tuple[str, list[int]] | None:
    if not value:
        return None
    pairs = _pairs(option, "COL=N or COL=N,N", value)
    column, counts = next(iter(pairs.items()))
    texts = _comma_list(counts) if isinstance(counts, str) else list(map(str, _items(counts)))
    if (
        len(pairs) != 1
        or len(texts) not in (1, 2)
        or not all(t.isdecimal() and int(t) for t in texts)
    ):
        raise UsageError(f"{option} takes one column and one or two counts: COL=N or COL=N,N.")
    return column, list(map(int, texts))


def shares(option: Option, value: Any) -> dict[str, float] | None:
    if not value:
        return None
    form = "NAME=SHARE,... such as train=0.8,test=0.2"
    pairs = _pairs(option, form, _comma_list(value) if isinstance(value, str) else value)
    try:
        by_split = {naming.check_split_name(name): float(share) for name, share in pairs.items()}
    except (TypeError, ValueError) as error:
        raise UsageError(f"{option} takes {form}: {error}") from None
    total = sum(by_split.values())
    if not all(s > 0 for s in by_split.values()) or not math.isclose(total, 1, abs_tol=1e-6):
        raise UsageError(f"{option}'s fractions must be above 0 and add up to 1, not {total:g}.")
    if len(by_split) > MAX_SPLITS:
        raise UsageError(f"{option} makes at most {MAX_SPLITS} splits.")
    return by_split


def cuts(option: Option, value: Any) -> tuple[str, list[str]] | None:
    if not value:
        return None
    pairs = _pairs(option, "COL=T1 or COL=T1,T2", value)
    column, times = next(iter(pairs.items()))
    if not isinstance(times, list | tuple):
        times = _comma_list(str(times))
    if len(pairs) != 1 or len(times) not in (1, 2):
        raise UsageError(f"{option} takes one column and one or two cuts: COL=T1 or COL=T1,T2.")
    return column, list(map(str, times))


def _items(value: Any) -> list[Any]:
    """Of a collection; anything else is its own only item."""
    if isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping):
        return list(value)
    return [] if value is None else [value]


def _is_strptime(pattern: Any) -> bool:
    moment = datetime.datetime(2000, 1, 2, tzinfo=datetime.timezone.utc)
    try:
        datetime.datetime.strptime(moment.strftime(pattern), pattern)
    except (TypeError, ValueError, re.error):
        return False
    return "%" in pattern


def _character(option: Option, value: Any) -> str:
    if not (isinstance(value, str) and len(value) == 1 and value.isascii() and value not in "\r\n"):
        raise UsageError(f"{option} takes one ASCII character, not {value!r}.")
    return value


def _comma_list(text: str) -> list[str]:
    """Names that hold a comma can be quoted, as in a CSV."""
    try:
        return next(csv.reader([text], skipinitialspace=True), [])
    except csv.Error as error:
        raise UsageError(f"Cannot read the list {text!r}: {error}") from None


def _pairs(
    option: Option,
    form: str,
    value: Any,
    divide: Callable[[str, str], tuple[str, str, str]] = str.partition,
) -> dict[str, Any]:
    if isinstance(value, Mapping):
        if not all(isinstance(key, str) for key in value):
            raise UsageError(f"{option} takes names as keys, not {list(value)!r}.")
        return dict(value)
    pairs: dict[str, str] = {}
    for item in _items(value):
        key, _, rest = divide(item if isinstance(item, str) else "", "=")
        if not key or not rest:
            raise UsageError(f"{option} takes {form}, not {item!r}.")
        if pairs.setdefault(key, rest) != rest:
            raise UsageError(f"{option} is given twice for {key!r}.")
    return pairs


def _type_name(value: Any) -> str:
    name = str(getattr(value, "__name__", None) or getattr(value, "name", value)).lower()
    name = _TYPE_ALIASES.get(name, name)
    if name not in (*TYPES, "tensor"):
        raise unknown_name("type", name, TYPES)
    return name
