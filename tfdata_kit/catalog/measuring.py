"""The statistics and value counts of records that are encoded already."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from tfdata_kit.catalog.description import Description
from tfdata_kit.catalog.manifest import Manifest, Shard
from tfdata_kit.catalog.record_columns import present_rows, stored_outputs, tensor_values
from tfdata_kit.catalog.schema import Feature, Schema
from tfdata_kit.catalog.shards import iter_shards
from tfdata_kit.catalog.statistics import FeatureStatistics, Statistics, merge_features
from tfdata_kit.catalog.vocabulary.counter import ValueCounter, count_values
from tfdata_kit.formats.record_types import PbType
from tfdata_kit.native import arrays
from tfdata_kit.native.record_columns import read_columns
from tfdata_kit.native.records import Records


class Measured(NamedTuple):
    """Of some rows. The counts are by feature, as tables of `values` and `counts`."""

    statistics: FeatureStatistics
    value_counts: dict[str, pa.Table]


class Measures:
    """The sum of any number of `Measured`."""

    def __init__(self, counted: Collection[str]) -> None:
        self.statistics: FeatureStatistics = {}
        self.counters = {name: ValueCounter() for name in counted}

    def add(self, measured: Measured) -> None:
        self.statistics = merge_features(self.statistics, measured.statistics)
        for name, counts in measured.value_counts.items():
            self.counters[name].add(counts)

    def total(self) -> Measured:
        tables = {name: counter.table() for name, counter in self.counters.items()}
        return Measured(self.statistics, {n: t for n, t in tables.items() if t is not None})


def measure(records: Records, schema: Schema, counted: Collection[str]) -> Measured:
    outputs = stored_outputs(Description(schema, {}), list(schema.values()))
    lists = read_columns(records, PbType.TF_EXAMPLE, outputs)
    columns = dict(zip(schema, lists, strict=True))
    return Measured(
        {name: _statistics(schema[name], column, records) for name, column in columns.items()},
        {name: count_values(columns[name].values) for name in counted},
    )


def measure_shards(
    manifest: Manifest, shards: Iterable[Shard], counted: Collection[str]
) -> Measures:
    """A pass over them, for partitions of which release 0.1.0 kept no figures."""
    measures = Measures(counted)
    for records in iter_shards(manifest, shards):
        measures.add(measure(records, manifest.schema, counted))
    return measures


def _statistics(feature: Feature, column: pa.Array, records: Records) -> list[Statistics]:
    lengths = arrays.lengths_of(column)
    gaps = Statistics(
        missing=int((~present_rows(feature, lengths, records)).sum()),
        max_length=int(lengths.max(initial=0)) if feature.is_list else None,
    )
    if feature.tensor:
        return [gaps.merge(tensor_statistics(feature, column.values))]
    if not feature.is_numeric:
        return [gaps.merge(Statistics(len(column.values)))]
    matrix = arrays.numbers(column.values).reshape(-1, feature.width)
    return [gaps.merge(Statistics.of(position)) for position in np.ascontiguousarray(matrix.T)]


def tensor_statistics(feature: Feature, strings: pa.Array) -> Statistics:
    """Of all values together, as for a list."""
    assert feature.tensor
    values = tensor_values(feature.name, feature.tensor, strings)
    is_plain = values.dtype not in (np.bool_, np.uint64)  # A manifest's integers are int64.
    return Statistics.of(values if is_plain else values.astype(np.float64))
