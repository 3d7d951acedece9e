"""Tallies which features some records have, and their moments."""

import ctypes
import weakref
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tfdata_kit.errors import DataError
from tfdata_kit.native import core
from tfdata_kit.native.locations import Section, ValueKind
from tfdata_kit.native.records import Records

_SECTIONS = {"n": Section.NAMED, "l": Section.LABEL, "w": Section.WEIGHT, "s": Section.FID_SLOT}
# The sums are of differences from `origin`.
_MOMENTS = np.dtype(
    [
        (n, np.float64)
        for n in ("count", "nans", "infinite", "min", "max", "origin", "sum", "squares")
    ]
)


class ObservedFeature(NamedTuple):
    """One feature, over the records in which it has values."""

    section: Section
    name: str  # For a slot, its number.
    kinds: ValueKind
    records: int
    min_length: int
    max_length: int
    moments: np.ndarray  # For each position of a numeric feature.


class FeatureStats:
    def __init__(self, record_type: int) -> None:
        self._record_type = record_type
        self._handle = core.feature_stats_new()
        weakref.finalize(self, core.feature_stats_free, self._handle)
        self._features = 0
        self.records = 0

    def add(self, records: Records) -> None:
        arguments = (self._record_type, *records.arguments(), len(records))
        self._features = core.feature_stats_add(self._handle, *arguments)
        if self._features < 0:
            raise DataError("A record does not parse.")
        self.records += len(records)

    def features(self) -> Iterator[ObservedFeature]:
        entry = np.empty(8, np.int64)
        for index in range(self._features):
            core.feature_stats_entry(self._handle, index, entry)
            name, name_size, moments, positions, kinds, *counts = entry.tolist()
            key = ctypes.string_at(name, name_size).decode(errors="replace")
            figures = np.frombuffer(
                ctypes.string_at(moments, positions * _MOMENTS.itemsize), _MOMENTS
            )
            if kinds:
                yield ObservedFeature(
                    _SECTIONS[key[0]],
                    key[1:],
                    ValueKind(kinds),
                    counts[0],
                    counts[1],
                    counts[2],
                    figures,
                )
