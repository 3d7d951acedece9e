"""Every option of a conversion. The signature, the docstring and the flags are made from these."""

import numbers
import os
import re
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Any, TypeVar

from tfdata_kit.catalog.naming import MAX_SHARDS
from tfdata_kit.catalog.schema import TYPES
from tfdata_kit.errors import UsageError, check_bool
from tfdata_kit.options import checks
from tfdata_kit.options.option import Option, Repeats
from tfdata_kit.options.progress import Progress

Value = TypeVar("Value")
Plain = Option[Value, Value]
Names = Sequence[str] | str
NameList = Option[Names | None, list[str] | None]


def _switch(help: str) -> Plain[bool]:
    return Option(False, checks.switch, help)


def _count(help: str, low: int, high: int | None = None) -> Plain[int | None]:
    return Option(None, checks.whole_number(low, high), help, metavar="N", from_text=int)


def _columns(help: str, check: Any = checks.names_or_keys, **more: Any) -> NameList:
    return Option(None, check, help, metavar="COL,COL", repeats=Repeats.JOINED, **more)


@dataclass(kw_only=True, repr=False)
class Options:
    """Each is given as a Python value or as its flag's text, and checked as it is assigned."""

    name: Plain[str] = Option(
        "train",
        checks.split_name,
        "The split to write. A new name adds a split under the directory's schema.",
        section="output",
        metavar="NAME",
        is_path=True,
    )
    shards: Plain[int | None] = _count(
        "Shards for each split and partition. By default each has about 128 MB.", 1, MAX_SHARDS
    )
    compression: Plain[str] = Option(
        "gzip",
        checks.compression,
        "How the shards are compressed.",
        choices=("gzip", "zlib", "none"),
        from_text=str.lower,
    )
    level: Plain[int | None] = _count(
        "The compression level: from 1, the fastest and the default, to 9, the smallest.", 1, 9
    )
    workers: Plain[int | None] = _count("Threads. By default one for each core.", 1)
    overwrite: Plain[bool] = _switch("Replace the split if it exists.")

    append: Plain[bool] = Option(
        False,
        checks.switch,
        "Add the rows, under the dataset's own schema, partitioning, split rule and vocabularies.",
        section="growing",
    )
    replace_partitions: Plain[bool] = _switch(
        "Likewise, but in place of the days or hours that the input holds."
    )
    take_again: Plain[bool] = _switch("Append even input that the dataset has taken before.")
    add_columns: Plain[bool] = _switch("Take new columns too. Older rows have them as missing.")
    keep_days: Plain[float | None] = Option(
        None,
        checks.days,
        "How long the files of replaced rows stay, for runs that still read them; 7 by default.",
        metavar="DAYS",
        from_text=float,
    )

    columns: NameList = _columns(
        "The columns to keep, besides packed ones; globs too.", section="features"
    )
    types: Option[Mapping[str, Any] | Names | None, dict[str, str]] = Option(
        None,
        checks.types,
        f"Types by column, where * covers all others: {', '.join(TYPES)}, tensor.",
        example={"zip": "string"},
        flags=["--type"],
        metavar="COL=TYPE",
        repeats=Repeats.COLLECTED,
    )
    pack: Option[Mapping[str, Names] | Names | None, dict[str, list[str]]] = Option(
        None,
        checks.packs,
        "Float vectors to make of several columns, which may be globs.",
        example={"input_features": ["a", "b"]},
        metavar="NAME=COL,COL",
        repeats=Repeats.COLLECTED,
    )
    lists: Option[Mapping[str, str] | Names | None, dict[str, str]] = Option(
        None,
        checks.list_separators,
        "Columns whose cells hold lists, with their separators.",
        example={"genres": "|"},
        flags=["--list"],
        metavar="COL=SEP",
        repeats=Repeats.COLLECTED,
    )
    embed: Option[Mapping[str, Any] | Names | None, dict[str, str]] = Option(
        None,
        checks.folders,
        "Columns of paths, whose files' bytes are stored; with the folder that the paths start at.",
        example={"image": "photos"},
        metavar="COL[=DIR]",
        repeats=Repeats.COLLECTED,
    )
    vocab: NameList = _columns(
        "Columns, or globs, whose value counts are stored, for Keras's lookup layers.", checks.names
    )
    schema: Plain[str | os.PathLike[str] | None] = Option(
        None,
        checks.unchecked,
        "An earlier dataset whose features and types to use.",
        metavar="DIR",
        is_path=True,
    )
    allow_missing_columns: Plain[bool] = _switch("Read absent columns as missing values.")
    hive_columns: Plain[bool] = _switch("Make columns of directories such as date=2024-01-01/.")

    separator: Plain[str | None] = Option(
        None,
        checks.separator,
        "What is between cells, such as ';', '::', tab, or spaces for any run of them.",
        section="reading (detected unless given)",
        flags=["--separator", "--delimiter", "--sep"],
        metavar="CHAR",
    )
    quote: Plain[str | None] = Option(
        '"',
        checks.quote,
        "The quote character, or none (None in Python) if quotes are plain text.",
        metavar="CHAR",
    )
    escapes: Plain[str | None] = Option(
        None,
        checks.choice,
        "Where a backslash escapes: spark for inside quotes, mysql for everywhere.",
        choices=("none", "spark", "mysql"),
    )
    encoding: Plain[str | None] = Option(
        None,
        checks.encoding,
        "Any encoding that Python knows, such as utf-16 or cp1252.",
        metavar="NAME",
    )
    decimal: Plain[str | None] = Option(
        None, checks.decimal_mark, "The decimal mark: . or ,", metavar="MARK", choices=(".", ",")
    )
    time_format: Option[Mapping[str, str] | str | None, dict[str, str]] = Option(
        None,
        checks.time_formats,
        f"How times are written, for all columns or by column: {', '.join(checks.TIME_STYLES)} or "
        "a strptime pattern.",
        metavar="[COL=]STYLE",
        repeats=Repeats.COLLECTED,
    )
    na: Option[Names | None, list[str]] = Option(
        None,
        checks.missing_marks,
        "Further texts that mean a missing value, in text columns too; repeatable.",
        metavar="TEXT",
        repeats=Repeats.COLLECTED,
    )
    header: Plain[bool | None] = Option(
        None, checks.unchecked, "Whether the first row names the columns."
    )
    names: NameList = Option(
        None,
        checks.ordered_names,
        "Names for the columns, in order.",
        metavar="NAME,NAME",
        repeats=Repeats.JOINED,
    )
    skip_rows: Plain[int | None] = _count("Lines above the table.", 0)
    header_rows: Plain[int | None] = _count("Rows that the header takes. The first has names.", 1)
    skip_footer: Plain[int | None] = _count("Rows to drop from the end of each file.", 0)
    pad_short_rows: Plain[bool] = _switch("Read a row's absent last cells as missing.")
    on_bad_row: Plain[str] = Option(
        "error",
        checks.choice,
        "Stop at a bad row, or skip it and keep it in a rejects file.",
        choices=("error", "skip"),
    )

    split: Option[Mapping[str, float] | str | None, dict[str, float] | None] = Option(
        None,
        checks.shares,
        "The fraction of rows for each split, dealt by a stable hash.",
        example={"train": 0.8, "test": 0.2},
        section="shaping",
        metavar="NAME=SHARE,...",
        repeats=Repeats.JOINED,
    )
    folds: Plain[int | None] = _count(
        "Splits with equal fractions of the rows: fold0, fold1 and so on.", 2, checks.MAX_SPLITS
    )
    stratify: Plain[str | None] = Option(
        None,
        checks.string,
        "Give each split or fold its exact fraction of each value of this column.",
        metavar="COL",
    )
    split_last: Option[Mapping[str, Any] | str | None, tuple[str, list[int]] | None] = Option(
        None,
        checks.last_counts,
        "A time column, and how many of each user's last rows go to [valid and] test. "
        "split-by names the user.",
        example={"timestamp": 1},
        metavar="COL=N[,N]",
    )
    split_by: NameList = _columns("Keep rows that agree in these columns in one split.")
    split_at: Option[Mapping[str, Any] | str | None, tuple[str, list[str]] | None] = Option(
        None,
        checks.cuts,
        "A time column, and where to cut it into train, [valid,] test.",
        example={"day": ["2024-06-01"]},
        metavar="COL=T1[,T2]",
    )
    shuffle: Plain[bool] = _switch("Shuffle all rows, through the disk.")
    seed: Plain[int | None] = _count("The shuffle's seed; 0 by default.", 0)
    partition_by_time: Plain[str | None] = Option(
        None,
        checks.string,
        "A time column by which rows go into a YYYYMMDD/ directory for each UTC day.",
        metavar="COL",
    )
    hourly: Plain[bool] = _switch("Give each day's partition an HH/ directory for each hour.")

    progress: Plain[Callable[[Progress], None] | None] = Option(
        None,
        checks.function,
        "Called now and then with a `Progress`: the stage, and how far it is.",
        flags=(),
    )
    executor: Plain[Executor | None] = Option(
        None,
        checks.unchecked,
        "Parses, encodes and compresses the chunks, `2 * workers` at a time. This process still "
        "reads the input and writes the output.",
        flags=(),
    )
    storage_options: Plain[Mapping[str, Any] | None] = Option(
        None,
        checks.unchecked,
        "The endpoint and keys of an object store, in place of the `AWS_*` variables.",
        flags=(),
    )
    scheduler: Plain[str | None] = Option(
        None,
        checks.unchecked,
        "The address of a Dask cluster to do the work on.",
        section="output",
        metavar="ADDRESS",
    )

    @classmethod
    def of(cls, keywords: Mapping[str, Any]) -> "Options":
        """Remembers which were `given`: an append follows the dataset in all others."""
        options = cls(**keywords)
        options.given = frozenset(keywords)
        return options

    def __post_init__(self) -> None:
        self.given: frozenset[str] = frozenset()
        self.warnings = _header_warnings(self.header)
        self.header = None if self.header is None else check_bool("header", self.header)
        for is_broken, message in self._rules():
            if is_broken:
                raise UsageError(message)
        if self.folds:
            self.split = {f"fold{number}": 1 / self.folds for number in range(self.folds)}

    def __getstate__(self) -> dict[str, Any]:
        """Workers get all but what lives in the caller's process."""
        return vars(self) | dict.fromkeys(("progress", "executor", "storage_options"))

    @property
    def named_columns(self) -> set[str]:
        """All that these options name, globs included."""
        lists = (self.columns, self.vocab, self.split_by, *self.pack.values())
        keyed = (self.types, self.lists, self.embed, self.time_format)
        rules = [rule[0] for rule in (self.split_at, self.split_last) if rule]
        names = [self.stratify, self.partition_by_time, *rules]
        return {name for some in (*lists, *keyed, names) for name in some or () if name}

    def _rules(self) -> list[tuple[Any, str]]:
        """Those that involve more than one option."""
        split, split_at = spell("split"), spell("split_at")
        rules = [
            name for name in ("split", "split_at", "folds", "split_last") if getattr(self, name)
        ]
        is_dealt = self.split or self.folds
        growing = f"{spell('append')} or {spell('replace_partitions')}"
        return [
            (
                self.grows and self.overwrite,
                f"{spell('overwrite')} replaces whole splits, so it cannot go with {growing}.",
            ),
            (self.take_again and not self.grows, f"{spell('take_again')} needs {spell('append')}."),
            (self.add_columns and not self.grows, f"{spell('add_columns')} needs {growing}."),
            (
                self.keep_days is not None and not (self.grows or self.overwrite),
                f"{spell('keep_days')} needs {spell('overwrite')}, {growing}.",
            ),
            (
                not isinstance(self.schema, str | bytes | os.PathLike | None),
                f"{spell('schema')} takes the directory of an earlier dataset, not "
                f"{type(self.schema).__name__}. Types by column go into {spell('types')}.",
            ),
            (
                self.level and self.compression == "none",
                f"{spell('level')} has no effect with {spell('compression', 'none')}.",
            ),
            (
                self.quote is not None and self.quote in (self.separator, " "),
                f"{spell('quote')} must differ from the separator, and cannot be a space.",
            ),
            (
                self.escapes not in (None, "none") and "\\" in (self.separator, self.quote),
                f"With {spell('escapes')}, a backslash cannot divide or quote cells.",
            ),
            (
                self.header_rows and self.header is False,
                f"{spell('header_rows')} and {spell('header', False)} exclude each other.",
            ),
            (rules[1:], f"{' and '.join(map(spell, rules))} exclude each other."),
            (
                self.split_by and not (is_dealt or self.split_last),
                f"{spell('split_by')} needs {split}, {spell('folds')} or {spell('split_last')}.",
            ),
            (
                self.split_last and not self.split_by,
                f"{spell('split_last')} needs {spell('split_by')}, for the column of users.",
            ),
            (
                self.stratify and (self.split_by or not is_dealt),
                f"{spell('stratify')} needs {split} or {spell('folds')}, and excludes "
                f"{spell('split_by')}.",
            ),
            (self.types.get("*") == "tensor", f"{spell('types')} must name each tensor's column."),
            (
                rules and self.name != "train",
                f"{spell('name')} cannot be used with {split} or {split_at}, which name their own "
                "splits.",
            ),
            (
                self.hourly and not self.partition_by_time,
                f"{spell('hourly')} needs {spell('partition_by_time')}.",
            ),
            (
                self.seed is not None and not self.shuffle,
                f"{spell('seed')} needs {spell('shuffle')}.",
            ),
            (
                self.executor is not None
                and (self.scheduler or not isinstance(self.executor, Executor)),
                "executor= takes a concurrent.futures.Executor, and excludes scheduler=.",
            ),
        ]

    @property
    def grows(self) -> bool:
        return self.append or self.replace_partitions

    @property
    def split_names(self) -> list[str]:
        if by_time := self.split_at or self.split_last:
            return ["train", "test"] if len(by_time[1]) == 1 else ["train", "valid", "test"]
        return list(self.split) if self.split else [self.name]

    @property
    def na_tokens(self) -> list[bytes]:
        """A whole number is a mark whether or not it was written as a float."""
        wholes = [m[1] for mark in self.na if (m := re.fullmatch(r"(-?\d+)(\.0)?", mark))]
        marks = [*self.na, *wholes, *(f"{whole}.0" for whole in wholes)]
        return [
            mark.encode() for mark in dict.fromkeys(marks + ["\\N"] * (self.escapes == "mysql"))
        ]


OPTIONS = {name: option for name, option in vars(Options).items() if isinstance(option, Option)}


def spell(keyword: str, *values: Any) -> str:
    """Names an option in a message, with no value, one value, or a column and its value."""
    return OPTIONS[keyword].spell(*values)


def _header_warnings(header: Any) -> list[str]:
    """In pandas the number is the header's row, so 0 means the opposite there."""
    if isinstance(header, bool) or not isinstance(header, numbers.Integral):
        return []
    text = f"header={header} is read as header={bool(header)}, not as a row's number."
    return [f"{text} Pass True or False, and skip_rows= for lines above the table."]
