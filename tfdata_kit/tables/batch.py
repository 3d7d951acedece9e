"""What reading a table gives: typed rows, and an account of all else that was in the input."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from tfdata_kit.errors import DataError, counted, excerpt, listing
from tfdata_kit.options.declarations import spell

OVERSIZE_REMEDY = f"Leave out some of it with {spell('columns')}"


class NoRows(DataError):
    """To an append, that is only a day without events."""


class Notice(NamedTuple):
    """Something the user should know. A warning means that input was dropped or reinterpreted."""

    text: str
    is_warning: bool = False


class Files(NamedTuple):
    """The inputs that some rows are from, in order, and the first row of each."""

    names: list[str]
    starts: np.ndarray

    @classmethod
    def one(cls, name: str) -> Files:
        return cls([name], np.zeros(1, np.int64))

    def numbers(self, rows: Any) -> Any:
        return self.starts.searchsorted(rows, "right") - 1

    def name_of(self, row: int) -> str:
        return self.names[self.numbers(row)]

    def take(self, rows: np.ndarray) -> Files:
        """`rows` rise."""
        return Files(self.names, rows.searchsorted(self.starts))


class BadRow(NamedTuple):
    file: str
    line: int
    column: str | None
    value: str | None
    problem: str
    remedy: str
    row: str
    unit: str = "line"

    def describe(self) -> str:
        place = f"{self.file}, {self.unit} {self.line}"
        if self.column is not None:
            place += f", column {self.column!r}"
        return f"{place}: {excerpt(self.row if self.value is None else self.value)} {self.problem}"

    def message(self) -> str:
        skip = spell("on_bad_row", "skip")
        return f"{self.describe()}. {self.remedy}, or set such rows aside with {skip}."


@dataclass
class Tally:
    """The counts of one chunk, or of all chunks so far."""

    rows: int = 0
    input_bytes: int = 0
    blank_rows: int = 0
    repeated_headers: int = 0
    rejected_rows: int = 0
    padded_rows: int = 0
    narrowed: Counter[tuple[str, str]] = field(default_factory=Counter)
    grouped: Counter[str] = field(default_factory=Counter)
    notices: list[Notice] = field(default_factory=list)
    doubts: dict[str, str] = field(default_factory=dict)  # The first warning of each column.

    def add(self, other: Tally) -> None:
        for name, value in vars(other).items():
            mine = getattr(self, name)
            setattr(self, name, mine | value | mine if name == "doubts" else mine + value)

    def summary(self, rejects_file: str | None) -> list[Notice]:
        notices = self.notices + [Notice(text, True) for text in self.doubts.values()]
        if self.blank_rows:
            notices.append(Notice(f"Skipped {counted(self.blank_rows, 'blank row')}."))
        if self.padded_rows:
            rows = counted(self.padded_rows, "short row")
            notices.append(Notice(f"Padded {rows} with missing values."))
        if self.repeated_headers:
            notices.append(
                Notice(f"Dropped {counted(self.repeated_headers, 'repeated header row')}.", True)
            )
        if self.rejected_rows:
            notices.append(
                Notice(
                    f"Set {counted(self.rejected_rows, 'bad row')} aside in {rejects_file}.", True
                )
            )
        if self.grouped:
            notices.append(
                Notice(
                    f"Read thousands separators in {listing(self.grouped, 10)}. "
                    f"{spell('decimal')} sets the decimal mark, and "
                    f"{spell('types', 'COL', 'string')} keeps the text."
                )
            )
        if floats := [column for column, kind in self.narrowed if kind == "float32"]:
            notices.append(
                Notice(
                    f"float32 rounds away some digits in {listing(floats)}. "
                    f"{spell('types', 'COL', 'float64')} keeps them."
                )
            )
        if times := [column for column, kind in self.narrowed if kind != "float32"]:
            notices.append(
                Notice(
                    f"Fractions of a second were cut in {listing(times)}. "
                    f"{spell('types', 'COL', 'timestamp_ms')}, timestamp_us or timestamp_ns keeps "
                    "them.",
                    True,
                )
            )
        return notices


class Batch(NamedTuple):
    """The good rows of one chunk.

    Attributes:
        features: A column for each feature of the schema. Text is binary, truth values and times
            are int64, a list is a large list, and a pack has a fixed size. A null list has no
            items, and no item is null.
        split_keys: The values that decide each row's split: the one column to cut, or those to
            hash, in the order of their names.
        times: If rows are partitioned, their seconds since 1970.
        bad_rows: Those left out. If the first is to stop the run, later ones may be unlisted.
        tally: With no count yet of the rows that are written and rejected.
        reject: Describes one of the good rows as bad, given its index, a problem and a remedy.
        dealing: The column of `stratify` or `split_last`, if there is one.
        splits: Each row's, if they were dealt beforehand.
    """

    features: pa.RecordBatch
    split_keys: list[pa.Array]
    times: pa.Array | None
    bad_rows: list[BadRow]
    tally: Tally
    reject: Callable[[int, str, str], BadRow]
    files: Files
    dealing: list[pa.Array]
    splits: np.ndarray | None = None
