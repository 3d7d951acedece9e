"""Splits that depend on other rows: stratified ones, and each user's last rows.

A pass of its own finds two numbers for each row, which are all that is held in memory.
"""

import functools
import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from tfdata_kit.convert.routing import hash_rows, mix
from tfdata_kit.errors import DataError, counted
from tfdata_kit.native import arrays
from tfdata_kit.native.text import Text
from tfdata_kit.options.declarations import Options, spell
from tfdata_kit.tables.batch import Batch, Notice
from tfdata_kit.tables.reader import Map

Chunks = Iterable[Callable[[], Batch]]


class Dealt(NamedTuple):
    """`splits` has those of each chunk's rows."""

    splits: list[np.ndarray]
    notices: list[Notice]

    def apply(self, chunks: Chunks) -> Iterator[Callable[[], Batch]]:
        for chunk, splits in itertools.zip_longest(chunks, self.splits):
            yield functools.partial(_with_splits, chunk, splits)


def _with_splits(chunk: Callable[[], Batch] | None, splits: np.ndarray | None) -> Batch:
    if chunk is None or splits is None or len((batch := chunk()).features) != len(splits):
        raise DataError("The input changed while it was being read. Run again.")
    return batch._replace(splits=splits.astype(np.int64))


def deal(chunks: Chunks, options: Options, map_chunks: Map) -> Dealt:
    keys = list(map_chunks(functools.partial(_keys, bool(options.stratify)), chunks))
    borders = np.cumsum([len(groups) for groups, _ in keys])[:-1]
    groups, ranks = (
        np.concatenate([own[i] for own in keys] or [np.zeros(0, np.uint64)]) for i in (0, 1)
    )
    del keys
    order = np.lexsort((ranks, groups))  # Stable, so of two rows at one time the later is last.
    starts = np.flatnonzero(np.append(True, np.diff(groups[order]) != 0)[: len(order)])
    sizes = np.diff(starts, append=len(order))
    places = np.arange(len(order)) - np.repeat(starts, sizes)
    splits, notices = np.empty(len(order), np.uint8), []
    if options.split_last:
        counts = options.split_last[1]
        left = np.repeat(sizes, sizes) - places  # 1 for the last.
        splits[order] = sum(left <= sum(counts[i:]) for i in range(len(counts)))
        if cold := int((sizes <= sum(counts)).sum()):
            text = f"{counted(cold, 'user')} of {len(sizes):,} had no row left for train."
            notices.append(Notice(text, True))
    else:
        # Its first row decides where a value starts, so that rare ones do not all go to one split,
        # nor to the same one in each append.
        offsets = (mix(ranks[order[starts]]) >> np.uint64(11)) / 2.0**53
        points = (places + np.repeat(offsets, sizes)) / np.repeat(sizes, sizes)
        splits[order] = np.searchsorted(
            np.cumsum(list((options.split or {}).values()))[:-1], points, "right"
        )
    return Dealt(np.split(splits, borders), notices)


def _keys(stratifies: bool, chunk: Callable[[], Batch]) -> tuple[np.ndarray, np.ndarray]:
    """Each row's group, and what orders it there."""
    batch = chunk()
    if stratifies:
        return hash_rows(batch.dealing), hash_rows(batch.split_keys)
    return hash_rows(batch.split_keys), _times(batch)


def _times(batch: Batch) -> np.ndarray:
    (column,) = batch.dealing
    is_time = arrays.presence(column)
    if pa.types.is_binary(column.type):
        from tfdata_kit.tables.types import times  # Arrow's compute module is slow to import.

        seconds, nanoseconds, is_time = times.read_instants(
            Text.from_arrow(column), times.UNAMBIGUOUS
        )
        values = seconds * 10**6 + nanoseconds // 1000
    elif pa.types.is_large_list(column.type):
        values, is_time = np.zeros(len(column)), np.zeros(len(column), bool)
    else:
        values = arrays.numbers(column)
    for row in np.flatnonzero(~is_time)[:1].tolist():
        bad = batch.reject(row, f"has no time that {spell('split_last')} can order it by", "")
        advice = f"Fill it in, or declare the column with {spell('types', 'COL', 'timestamp')}"
        raise DataError(f"{bad.describe()}. {advice}.")
    return values
