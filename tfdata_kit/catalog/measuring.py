"""The statistics and value counts of records that are encoded already."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from tfdata_kit.catalog.description import stored_kinds
from tfdata_kit.catalog.manifest import Manifest, Shard
from tfdata_kit.catalog.schema import FLOAT_TYPES, Feature, Schema
from tfdata_kit.catalog.shards import iter_shards
from tfdata_kit.catalog.statistics import FeatureStatistics, Statistics, merge_features
from tfdata_kit.catalog.vocabulary.counter import ValueCounter
from tfdata_kit.formats.messages import tf_example_pb2
from tfdata_kit.formats.record_types import PbType
from tfdata_kit.native import arrays
from tfdata_kit.native.outputs import RAGGED, Output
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


def count_values(values: pa.Array) -> pa.Table:
    """Floats must be whole numbers."""
    if pa.types.is_floating(values.type):
        floats = arrays.numbers(values)
        values = arrays.from_numbers(floats[~np.isnan(floats)].astype(np.int64))
    return pa.Table.from_struct_array(values.value_counts())


def measure(records: Records, schema: Schema, counted: Collection[str]) -> Measured:
    def output(feature: Feature) -> Output:
        dtype = "float64" if feature.type in FLOAT_TYPES else "int64"
        dtype = dtype if feature.is_numeric else "string"
        return Output(feature.name, dtype, RAGGED, stored_kinds(feature.type))

    lists = read_columns(records, PbType.TF_EXAMPLE, list(map(output, schema.values())))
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
    lengths = np.diff(arrays.numbers(column.offsets))
    without_values = np.flatnonzero(lengths == 0)
    gaps = Statistics(missing=len(without_values))
    if feature.is_list:
        mark = _empty_list(feature)
        absent = sum(mark not in record for record in records.take(without_values))
        gaps = Statistics(missing=absent, max_length=int(lengths.max(initial=0)))
    if not feature.is_numeric:
        return [gaps.merge(Statistics(len(column.values)))]
    matrix = arrays.numbers(column.values).reshape(-1, feature.width)
    return [gaps.merge(Statistics.of(position)) for position in np.ascontiguousarray(matrix.T)]


def _empty_list(feature: Feature) -> bytes:
    """Its bytes in a record. Such a list is not missing, but the parser gives the two alike."""
    kinds = {"float32": "float_list", "float64": "bytes_list", "string": "bytes_list"}
    features = tf_example_pb2.Features()
    getattr(features.feature[feature.name], kinds.get(feature.type, "int64_list")).SetInParent()
    return features.SerializeToString()
