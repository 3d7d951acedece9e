"""Decides the split and time partition of each row."""

import datetime
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from tfdata_kit.native import arrays
from tfdata_kit.native.text import Text
from tfdata_kit.options.declarations import Options
from tfdata_kit.tables.batch import Batch

_YEAR_ONE = datetime.datetime(1, 1, 1)
_HOURS_BEFORE_1970 = (datetime.datetime(1970, 1, 1) - _YEAR_ONE) // datetime.timedelta(hours=1)
_LAST_HOUR = (datetime.datetime.max - _YEAR_ONE) // datetime.timedelta(hours=1)
PARTITION_BITS = _LAST_HOUR.bit_length()


class Router:
    def __init__(self, cuts: np.ndarray | None, options: Options) -> None:
        self._cuts, self._options = cuts, options

    def splits(self, batch: Batch) -> np.ndarray:
        """For each row, the index of its split in `Options.split_names`."""
        if batch.splits is not None:
            return batch.splits
        if self._cuts is not None:
            return np.searchsorted(self._cuts, arrays.numbers(batch.split_keys[0]), "right")
        if not self._options.split:
            return np.zeros(len(batch.features), np.int64)
        hashes = hash_rows(batch.split_keys)
        borders = np.cumsum(list(self._options.split.values()))[:-1]
        return np.searchsorted(borders, (hashes >> np.uint64(11)) / 2.0**53, "right")

    def partitions(self, batch: Batch) -> np.ndarray:
        """For each row, the first hour of its partition, counted from the year 1."""
        if batch.times is None:
            return np.zeros(len(batch.features), np.int64)
        hours = arrays.numbers(batch.times) // 3600 + _HOURS_BEFORE_1970
        hours = np.clip(hours, 0, _LAST_HOUR)
        return hours if self._options.hourly else hours - hours % 24

    def partition_name(self, hour: int) -> str:
        if self._options.partition_by_time is None:
            return ""
        start = _YEAR_ONE + datetime.timedelta(hours=hour)
        day = f"{start.year:04d}{start.month:02d}{start.day:02d}"
        return f"{day}/{start.hour:02d}" if self._options.hourly else day


def hash_rows(columns: Sequence[pa.Array]) -> np.ndarray:
    """A hash of each row's values. Users rely on it to keep their splits, so it must never change.

    A whole number hashes like its digits, so that a row keeps its split when another day's file
    gives the column another type.
    """
    hashes = np.zeros(len(columns[0]), np.uint64)
    for column in columns:
        values, splits = arrays.items(column)
        own = _hash_values(values)
        if splits is not None:
            positions = np.arange(len(own)) - np.repeat(splits[:-1], np.diff(splits))
            sums = np.cumsum(np.append(np.uint64(0), mix(own + positions.astype(np.uint64))))
            own = np.diff(sums[splits])
        hashes = mix(hashes + np.uint64(0x9E3779B97F4A7C15) + own * arrays.presence(column))
    return hashes


def _hash_values(array: pa.Array) -> np.ndarray:
    if not pa.types.is_floating(array.type):
        return Text.from_arrow(
            array.cast(pa.string()) if array.type == pa.int64() else array
        ).hashes()
    values = arrays.numbers(array)
    with np.errstate(over="ignore"):
        hashes = mix(values.astype(np.float32).view(np.uint32).astype(np.uint64))
    whole = (np.abs(values) < 2.0**63) & (np.floor(values) == values)
    hashes[whole] = _hash_values(arrays.from_numbers(values[whole].astype(np.int64)))
    return hashes


def mix(x: np.ndarray) -> np.ndarray:
    x = (x ^ (x >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return x ^ (x >> np.uint64(31))
