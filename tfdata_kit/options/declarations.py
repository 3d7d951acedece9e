"""The options of a conversion, checked and put into one form.

Each may be given as Python values, or as the text of its command-line flag.
"""

import codecs
import csv
import datetime
import math
import numbers
import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from tfdata_kit.catalog import naming
from tfdata_kit.catalog.manifest import COMPRESSIONS
from tfdata_kit.catalog.schema import TYPES
from tfdata_kit.errors import UsageError, check_bool, check_int, listing, unknown_name
from tfdata_kit.formats.block_codec import DEFAULT_LEVEL
from tfdata_kit.native.csv import ESCAPES
from tfdata_kit.native.library import available_cores
from tfdata_kit.spelling import flag, flag_of
from tfdata_kit.tables.source import Notice

MAX_SPLITS = 64
TIME_STYLES = ("day-first", "month-first", "compact", "unix-s", "unix-ms", "unix-us", "unix-ns")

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
}


@dataclass
class Options:
    """`csv_to_tfrecord` documents each field."""

    name: str = "train"
    shards: int | None = None
    compression: str = "gzip"
    level: int | None = None
    workers: int | None = None
    overwrite: bool = False
    # Columns
    columns: Any = None
    types: Any = field(default_factory=dict)
    pack: Any = field(default_factory=dict)
    lists: Any = field(default_factory=dict)
    vocab: Any = None
    schema: Any = None
    allow_missing_columns: bool = False
    # Reading
    separator: str | None = None
    quote: str | None = '"'
    escapes: str | None = None
    encoding: str | None = None
    decimal: str | None = None
    time_format: Any = None
    na: Any = None
    header: bool | None = None
    names: Any = None
    skip_rows: int | None = None
    header_rows: int | None = None
    skip_footer: int | None = None
    pad_short_rows: bool = False
    on_bad_row: str = "error"
    # Shaping
    split: Any = None
    split_by: Any = None
    split_at: Any = None
    shuffle: bool = False
    seed: int | None = None
    partition_by_time: str | None = None
    hourly: bool = False

    def __post_init__(self) -> None:
        for name in ("overwrite", "allow_missing_columns", "pad_short_rows", "shuffle", "hourly"):
            check_bool(name, getattr(self, name))
        self._check_kinds()
        self.notices = _header_notices(self.header)
        self.header = None if self.header is None else check_bool("header", self.header)
        self._check_output()
        self._check_columns()
        self._check_reading()
        self._check_shaping()

    @property
    def split_names(self) -> list[str]:
        if self.split_at:
            return ["train", "test"] if len(self.split_at[1]) == 1 else ["train", "valid", "test"]
        return list(self.split) if self.split else [self.name]

    @property
    def na_tokens(self) -> list[bytes]:
        """A whole number is a mark whether or not it was written as a float."""
        wholes = [m[1] for mark in self.na if (m := re.fullmatch(r"(-?\d+)(\.0)?", mark))]
        marks = [*self.na, *wholes, *(f"{whole}.0" for whole in wholes)]
        return [
            mark.encode() for mark in dict.fromkeys(marks + ["\\N"] * (self.escapes == "mysql"))
        ]

    @property
    def compression_level(self) -> int:
        return self.level or DEFAULT_LEVEL

    @property
    def worker_count(self) -> int:
        return self.workers or available_cores()

    def _check_kinds(self) -> None:
        for name in ("name", "separator", "encoding", "partition_by_time"):
            if not isinstance(value := getattr(self, name), str | None):
                raise UsageError(f"{flag_of(name)} takes one string, not {value!r}.")
        if not isinstance(self.schema, str | bytes | os.PathLike | None):
            raise UsageError(
                f"{flag('--schema')} takes the directory of an earlier dataset, not "
                f"{type(self.schema).__name__}. Types by column go into {flag('--type')}."
            )

    def _check_output(self) -> None:
        naming.check_split_name(self.name)
        self.compression = str(self.compression).lower()
        if self.compression not in COMPRESSIONS:
            raise unknown_name("compression", self.compression, COMPRESSIONS)
        for name, high in (("shards", naming.MAX_SHARDS), ("level", 9), ("workers", None)):
            if getattr(self, name) is not None:
                setattr(self, name, check_int(flag_of(name), getattr(self, name), 1, high))
        if self.level and self.compression == "none":
            raise UsageError(
                f"{flag('--level')} has no effect with {flag('--compression', 'none')}."
            )

    def _check_columns(self) -> None:
        self.columns = _names("--columns", self.columns)
        self.vocab = _names("--vocab", self.vocab)
        self.types = {c: _type_name(t) for c, t in _pairs("--type", "COL=TYPE", self.types).items()}
        self.lists = _pairs("--list", "COL=SEPARATOR", self.lists)
        if not all(isinstance(separator, str) and separator for separator in self.lists.values()):
            raise UsageError(f"{flag('--list')} takes COL=SEPARATOR, such as genres='|'.")
        packs = _pairs("--pack", "NAME=COL,COL", self.pack)
        self.pack = {
            name: _names("--pack", () if columns is None else columns)
            for name, columns in packs.items()
        }

    def _check_reading(self) -> None:
        if self.separator is not None:
            self.separator = _character(
                "--separator", _SEPARATOR_NAMES.get(self.separator, self.separator)
            )
        self.quote = None if self.quote in (None, "", "none") else _character("--quote", self.quote)
        if self.quote is not None and self.quote in (self.separator, " "):
            raise UsageError(
                f"{flag('--quote')} must differ from the separator, and cannot be a space."
            )
        if self.escapes not in (None, *ESCAPES):
            raise unknown_name(f"{flag('--escapes')} choice", self.escapes, ESCAPES)
        if self.escapes in ESCAPES[1:] and "\\" in (self.separator, self.quote):
            raise UsageError(f"With {flag('--escapes')}, a backslash cannot divide or quote cells.")
        if self.encoding is not None:
            try:
                "".encode(self.encoding)
                self.encoding = codecs.lookup(self.encoding).name
            except LookupError:
                raise UsageError(f"There is no encoding {self.encoding!r}; try cp1252.") from None
        if self.decimal not in (None, ".", ","):
            raise UsageError(f"{flag('--decimal')} takes '.' or ',', not {self.decimal!r}.")
        self.time_format = _time_formats(self.time_format)
        self.na = _missing_marks(self.na)
        self.names = _names("--names", self.names)
        for name, low in (("skip_rows", 0), ("header_rows", 1), ("skip_footer", 0)):
            if getattr(self, name) is not None:
                check_int(flag_of(name), getattr(self, name), low)
        if self.header_rows and self.header is False:
            raise UsageError(
                f"{flag('--header-rows')} and {flag('--no-header')} exclude each other."
            )
        if self.on_bad_row not in ("error", "skip"):
            raise unknown_name(f"{flag('--on-bad-row')} choice", self.on_bad_row, ("error", "skip"))

    def _check_shaping(self) -> None:
        self.split = _shares(self.split) if self.split else None
        self.split_by = _names("--split-by", self.split_by)
        self.split_at = _cuts(self.split_at) if self.split_at else None
        if self.seed is not None:
            self.seed = check_int(flag("--seed"), self.seed, 0)
        for broken, message in (
            (
                self.split and self.split_at,
                f"{flag('--split')} and {flag('--split-at')} exclude each other.",
            ),
            (self.split_by and not self.split, f"{flag('--split-by')} needs {flag('--split')}."),
            (
                (self.split or self.split_at) and self.name != "train",
                f"{flag('--name')} cannot be used with {flag('--split')} or {flag('--split-at')}, "
                "which name their own splits.",
            ),
            (
                self.hourly and not self.partition_by_time,
                f"{flag('--hourly')} needs {flag('--partition-by-time')}.",
            ),
            (
                self.seed is not None and not self.shuffle,
                f"{flag('--seed')} needs {flag('--shuffle')}.",
            ),
        ):
            if broken:
                raise UsageError(message)


def _header_notices(header: Any) -> list[Notice]:
    """In pandas the number is the header's row, so 0 means the opposite there."""
    if isinstance(header, bool) or not isinstance(header, numbers.Integral):
        return []
    text = f"header={header} is read as header={bool(header)}, not as a row's number."
    return [Notice(f"{text} Pass True or False, and skip_rows= for lines above the table.", True)]


def _items(value: Any) -> list[Any]:
    """Of a collection; anything else is its own only item."""
    if isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping):
        return list(value)
    return [] if value is None else [value]


def _missing_marks(value: Any) -> list[str]:
    marks = _items(value)
    if isinstance(value, bool) or not all(
        isinstance(m, str | numbers.Number | None) for m in marks
    ):
        raise UsageError(f"{flag('--na')} takes texts, which hold for all columns, not {value!r}.")
    return list(map(str, marks))


def _time_formats(value: Any) -> dict[str, str]:
    """By column, with "*" for all others."""
    if not isinstance(value, Mapping):
        value = [item if re.match("[^%=]+=", str(item)) else f"*={item}" for item in _items(value)]
    formats = _pairs("--time-format", "FORMAT or COL=FORMAT", value)
    if not all(text in TIME_STYLES or _is_strptime(text) for text in formats.values()):
        raise UsageError(
            f"{flag('--time-format')} takes a valid strptime pattern or one of "
            f"{listing(TIME_STYLES)}."
        )
    return formats


def _is_strptime(pattern: Any) -> bool:
    moment = datetime.datetime(2000, 1, 2, tzinfo=datetime.timezone.utc)
    try:
        datetime.datetime.strptime(moment.strftime(pattern), pattern)
    except (TypeError, ValueError, re.error):
        return False
    return "%" in pattern


def _character(option: str, value: Any) -> str:
    if not (isinstance(value, str) and len(value) == 1 and value.isascii() and value not in "\r\n"):
        raise UsageError(f"{flag(option)} takes one ASCII character, not {value!r}.")
    return value


def _comma_list(text: str) -> list[str]:
    """Names that hold a comma can be quoted, as in a CSV."""
    try:
        return next(csv.reader([text], skipinitialspace=True), [])
    except csv.Error as error:
        raise UsageError(f"Cannot read the list {text!r}: {error}") from None


def _names(option: str, value: Any) -> list[str] | None:
    if value is None:
        return None
    if isinstance(value, Mapping) and option in ("--columns", "--split-by"):
        value = list(value)
    names = _comma_list(value) if isinstance(value, str) else _items(value)
    if isinstance(value, set | frozenset) and len(value) > 1 and option in ("--names", "--pack"):
        raise UsageError(f"{flag(option)} takes column names in order, which a set does not keep.")
    if not names or not all(isinstance(name, str) and name for name in names):
        raise UsageError(f"{flag(option)} takes column names, not {value!r}.")
    if len(set(names)) < len(names):
        raise UsageError(f"{flag(option)} names a column twice: {listing(names)}.")
    return names


def _pairs(
    option: str, form: str, value: Mapping[str, Any] | Iterable[str] | None
) -> dict[str, Any]:
    if isinstance(value, Mapping):
        if not all(isinstance(key, str) for key in value):
            raise UsageError(f"{flag(option)} takes names as keys, not {list(value)!r}.")
        return dict(value)
    pairs: dict[str, str] = {}
    for item in _items(value):
        text = item if isinstance(item, str) else ""
        # A type never holds "=", so there a column's name may.
        key, _, rest = text.rpartition("=") if option == "--type" else text.partition("=")
        if not key or not rest:
            raise UsageError(f"{flag(option)} takes {form}, not {item!r}.")
        if pairs.setdefault(key, rest) != rest:
            raise UsageError(f"{flag(option)} is given twice for {key!r}.")
    return pairs


def _type_name(value: Any) -> str:
    name = str(getattr(value, "__name__", None) or getattr(value, "name", value)).lower()
    name = _TYPE_ALIASES.get(name, name)
    if name not in TYPES:
        raise unknown_name("type", name, TYPES)
    return name


def _shares(value: Any) -> dict[str, float]:
    form = "NAME=SHARE,... such as train=0.8,test=0.2"
    pairs = _pairs("--split", form, _comma_list(value) if isinstance(value, str) else value)
    try:
        shares = {naming.check_split_name(name): float(share) for name, share in pairs.items()}
    except (TypeError, ValueError) as error:
        raise UsageError(f"{flag('--split')} takes {form}: {error}") from None
    total = sum(shares.values())
    if not all(share > 0 for share in shares.values()) or not math.isclose(total, 1, abs_tol=1e-6):
        raise UsageError(
            f"{flag('--split')}'s shares must be above 0 and add up to 1, not {total:g}."
        )
    if len(shares) > MAX_SPLITS:
        raise UsageError(f"{flag('--split')} makes at most {MAX_SPLITS} splits.")
    return shares


def _cuts(value: Any) -> tuple[str, list[str]]:
    pairs = _pairs("--split-at", "COL=T1 or COL=T1,T2", value)
    column, cuts = next(iter(pairs.items()))
    if not isinstance(cuts, list | tuple):
        cuts = _comma_list(str(cuts))
    if len(pairs) != 1 or len(cuts) not in (1, 2):
        raise UsageError(
            f"{flag('--split-at')} takes one column and one or two cuts: COL=T1 or COL=T1,T2."
        )
    return column, [str(cut) for cut in cuts]
