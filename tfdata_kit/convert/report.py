"""What a conversion did."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

from tfdata_kit.options.progress import Progress as Progress  # Released pickles look for it here.


@dataclass(frozen=True)
class Report:
    """What `csv_to_tfrecord` or `write` did, which `csv2tfrecord --json` prints too.

    Attributes:
        output: The dataset's directory.
        rows, shards: How many were written.
        bytes_in, bytes_out: The size of the input, and that of the shards written.
        seconds: How long the conversion took.
        splits: The rows, shards and bytes of each split written.
        features: The type of each feature, such as "int64" or "float32[8]".
        inputs: What was detected of each file.
        blank_rows: How many blank rows were left out.
        rejected_rows: How many bad rows `on_bad_row="skip"` left out.
        rejects_file: The file that holds those rows, or None.
        narrowed: For each column that lost digits, how many of its values did.
        warnings: What was dropped or reinterpreted.
        notices: Other guesses, each with the flag that overrides it.
        padded_rows: How many short rows `pad_short_rows` filled with missing values.
        version: The dataset's version afterwards.
        partitions: The days or hours that got rows.
        replaced_rows: How many older rows the new ones have replaced.
        skipped_inputs: The inputs that an append left out, since the dataset had taken them before.
        drift: For each appended `day` and `column`: its `missing` fraction and `mean`, the
            `rest_missing` and `rest_mean` of the other rows, its `unseen` values if it has a
            vocabulary, and which of these `stands_out`.

    Example:
        >>> report = tk.write(table, "copy", shards=2)
        >>> report.rows, report.shards, report.features["price"]
        (6, 2, 'float32')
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
    _: KW_ONLY
    padded_rows: int = 0
    version: int = 0
    partitions: Sequence[str] = ()
    replaced_rows: int = 0
    skipped_inputs: Sequence[str] = ()
    drift: Sequence[dict[str, Any]] = ()

    def spelled(self, speller: Callable[[str], str]) -> Report:
        warnings, notices = (list(map(speller, texts)) for texts in (self.warnings, self.notices))
        return replace(self, warnings=warnings, notices=notices)
