"""Decides the split and time partition of each row."""

import dataclasses
import datetime
import math
from collections.abc import Sequence
from decimal import Decimal

import numpy as np
import pyarrow as pa

from tfdata_kit.catalog.schema import TIME_UNITS
from tfdata_kit.errors import UsageError
from tfdata_kit.native.columns import Column
from tfdata_kit.native.text import Text
from tfdata_kit.options.declarations import Options, spell
from tfdata_kit.tables.types.casting import TypedTable
from tfdata_kit.tables.types.requests import ColumnRequest, Projection

_YEAR_ONE = datetime.datetime(1, 1, 1)
_HOURS_BEFORE_1970 = (datetime.datetime(1970, 1, 1) - _YEAR_ONE) // datetime.timedelta(hours=1)
_LAST_HOUR = (datetime.datetime.max - _YEAR_ONE) // datetime.timedelta(hours=1)
PARTITION_BITS = _LAST_HOUR.bit_length()


class Router:
    def __init__(self, projection: Projection, options: Options) -> None:
        self._projection, self._options = projection, options
        self._cuts = (
            _cuts(options.split_at[1], projection.split_at) if projection.split_at else None
        )

    def splits(self, typed: TypedTable) -> np.ndarray:
        """For each row, the index of its split in `Options.split_names`."""
        projection, shares = self._projection, self._options.split
        if projection.split_at and self._cuts is not None:
            return np.searchsorted(
                self._cuts, np.asarray(typed.columns[projection.split_at].values), "right"
            )
        if not shares:
            return np.zeros(len(typed.table), np.int64)
        requests = projection.split_by or [
            n for n in projection.requests if n.purpose in (None, "pack")
        ]
        by_name = {request.column: _hashed(typed, request) for request in reversed(requests)}
        hashes = hash_rows([by_name[name] for name in sorted(by_name)])
        borders = np.cumsum(list(shares.values()))[:-1]
        return np.searchsorted(borders, (hashes >> np.uint64(11)) / 2.0**53, "right")

    def partitions(self, typed: TypedTable) -> np.ndarray:
        """For each row, the first hour of its partition, counted from the year 1."""
        if not self._projection.partition:
            return np.zeros(len(typed.table), np.int64)
        hours = (
            np.asarray(typed.columns[self._projection.partition].values) // 3600
            + _HOURS_BEFORE_1970
        )
        hours = np.clip(hours, 0, _LAST_HOUR)
        return hours if self._options.hourly else hours - hours % 24

    def partition_name(self, hour: int) -> str:
        if not self._projection.partition:
            return ""
        start = _YEAR_ONE + datetime.timedelta(hours=hour)
        day = f"{start.year:04d}{start.month:02d}{start.day:02d}"
        return f"{day}/{start.hour:02d}" if self._options.hourly else day


def _hashed(typed: TypedTable, request: ColumnRequest) -> Column:
    column = typed.columns[request]
    if not typed.plan.columns[request].hashed_as_float32:
        return column
    return dataclasses.replace(column, values=np.asarray(column.values, np.float32))


def _time_cut(text: str, request: ColumnRequest) -> int:
    from tfdata_kit.tables.types import times  # Arrow's compute module is slow to import.

    styles = ["compact", "unix-s", "unix-ms", "unix-us", "unix-ns"]
    if request.time_format and not request.time_format.startswith("unix-"):
        styles.insert(0, request.time_format)
    for style in styles:
        parsed = times.parse_times(
            Text.of([text]), None, style, TIME_UNITS[str(request.type)], False
        )
        if parsed.present is not None and parsed.present[0]:
            return int(parsed.values[0])
    raise UsageError(f"{spell('split_at')}: {text!r} is not a time. Write it as 2024-01-31T12:00.")


def _cuts(texts: list[str], request: ColumnRequest) -> np.ndarray:
    if request.type in TIME_UNITS:
        cuts = np.array([_time_cut(text, request) for text in texts])
    elif request.type == "float64":
        cuts = np.array(list(map(float, texts)))
    else:
        wholes = [math.ceil(Decimal(text)) for text in texts]
        if not all(-(2**63) <= whole < 2**63 for whole in wholes):
            raise UsageError(f"{spell('split_at')} takes cuts that int64 holds, unlike {texts}.")
        cuts = np.array(wholes)
    if (cuts[1:] <= cuts[:-1]).any():
        raise UsageError(
            f"{spell('split_at')}: the first cut must come before the second, unlike {texts}."
        )
    return cuts


def hash_rows(columns: Sequence[Column]) -> np.ndarray:
    """A hash of each row's values. Users rely on it to keep their splits, so it must never change.

    A whole number hashes like its digits, so that a row keeps its split when another day's file
    gives the column another type.
    """
    hashes = np.zeros(len(columns[0].presence()), np.uint64)
    for column in columns:
        own = _hash_values(column.values)
        if column.splits is not None:
            positions = np.arange(len(own)) - np.repeat(column.splits[:-1], np.diff(column.splits))
            sums = np.cumsum(np.append(np.uint64(0), _mix(own + positions.astype(np.uint64))))
            own = np.diff(sums[column.splits])
        hashes = _mix(hashes + np.uint64(0x9E3779B97F4A7C15) + own * column.presence())
    return hashes


def _hash_values(values: Text | np.ndarray) -> np.ndarray:
    if isinstance(values, Text):
        return values.hashes()
    if values.dtype == np.int64:
        return Text.from_arrow(pa.array(values).cast(pa.string())).hashes()
    with np.errstate(over="ignore"):
        hashes = _mix(values.astype(np.float32).view(np.uint32).astype(np.uint64))
    whole = (np.abs(values) < 2.0**63) & (np.floor(values) == values)
    hashes[whole] = _hash_values(values[whole].astype(np.int64))
    return hashes


def _mix(x: np.ndarray) -> np.ndarray:
    x = (x ^ (x >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return x ^ (x >> np.uint64(31))
