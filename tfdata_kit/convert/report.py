"""What a conversion did."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from tfdata_kit.errors import counted, listing
from tfdata_kit.options.declarations import spell
from tfdata_kit.tables.batch import Notice


class Progress(NamedTuple):
    """`done` of `total` input bytes; `total` is None for a pipe. `stage` is text to show."""

    stage: str
    done: int = 0
    total: int | None = None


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


@dataclass(frozen=True)
class Report:
    """The result of `csv_to_tfrecord`, and what `csv2tfrecord --json` prints.

    Attributes:
        splits: The rows, shards and bytes of each split written.
        features: The type of each feature, such as "int64" or "float32[8]".
        inputs: What was detected of each file.
        narrowed: For each column that lost digits, how many of its values did.
        warnings: What was dropped or reinterpreted.
        notices: Other guesses, each with the flag that overrides it.
    """

    output: str
    rows: int
    shards: int
    bytes_in: int
    bytes_out: int
    seconds: float
    splits: dict[str, dict[str, int]]
    features: dict[str, str]
    inputs: list[dict[str, Any]]
    blank_rows: int
    rejected_rows: int
    rejects_file: str | None
    narrowed: dict[str, int]
    warnings: list[str]
    notices: list[str]
    padded_rows: int = field(default=0, kw_only=True)

    def spelled(self, speller: Callable[[str], str]) -> Report:
        warnings, notices = (list(map(speller, texts)) for texts in (self.warnings, self.notices))
        return replace(self, warnings=warnings, notices=notices)
