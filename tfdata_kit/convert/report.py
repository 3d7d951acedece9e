"""What a conversion did."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

from tfdata_kit.options.progress import Progress as Progress  # Released pickles look for it here.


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
        version: The dataset's, afterwards.
        partitions: The days or hours that got rows.
        replaced_rows: Those that the new ones have replaced.
        skipped_inputs: Those that the dataset had taken before.
        drift: For each appended `day` and `column`: its `missing` share and `mean`, the
            `rest_missing` and `rest_mean` of the other rows, its `unseen` values if it has a
            vocabulary, and which of these `stands_out`.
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
