"""What batching needs to know about some records."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from tfdata_kit.catalog.manifest import Manifest, read_manifest
from tfdata_kit.catalog.schema import Feature, Schema
from tfdata_kit.catalog.statistics import FeatureStatistics, Statistics, merge_features
from tfdata_kit.errors import UsageError, listing, unknown_name
from tfdata_kit.io import filesystem
from tfdata_kit.native.locations import LINE_ID_FIELDS, NAMED, Location, Section, ValueKind

JOINED = "+"  # Between the names of splits that are read as one.
_KINDS = {
    "float32": ValueKind.FLOAT,
    "float64": ValueKind.BYTES | ValueKind.DOUBLE | ValueKind.FLOAT,
    "string": ValueKind.BYTES,
}


@dataclass(frozen=True)
class Description:
    """A schema, and statistics by split.

    Attributes:
        split: The split that the records belong to, if it is just one.
        locations: Of the features that are not simply named in the record.
        on_request: Features that are in a batch only if they are asked for.
        sampled_records: If not all records were looked at, how many were.
        mixed: Float features that some records still hold as integers.
        is_stated: The user has named the schema, so any statistics are of other records.
        partial: Features whose statistics cover only the first of some merged datasets.
        marks: What the conversion's `na` has read as missing, and raw rows so may hold.
        of_sampling: Features that tell how a record was drawn, which no served row has.
        is_window: The statistics are of some days only.
        is_filtered: The statistics include records that a filter may have dropped since.
    """

    schema: Schema
    statistics: dict[str, FeatureStatistics]
    split: str | None = None
    locations: dict[str, Location] = field(default_factory=dict)
    on_request: frozenset[str] = frozenset()
    sampled_records: int | None = None
    mixed: frozenset[str] = frozenset()
    is_stated: bool = False
    partial: frozenset[str] = frozenset()
    marks: tuple[str, ...] = ()
    of_sampling: frozenset[str] = frozenset()
    is_window: bool = False
    is_filtered: bool = False

    @classmethod
    def of_manifest(cls, manifest: Manifest, split: str | None = None) -> Description:
        statistics = {name: entry.statistics for name, entry in manifest.splits.items()}
        return cls(manifest.schema, statistics, split, marks=tuple(manifest.inputs.na))

    def joining(self, splits: Sequence[str]) -> Description:
        """Of the records of these splits together, which take their place."""
        others = {name: own for name, own in self.statistics.items() if name not in splits}
        joined = functools.reduce(merge_features, (self.statistics[name] for name in splits))
        name = JOINED.join(splits)
        return dataclasses.replace(self, statistics=others | {name: joined}, split=name)

    def with_features(self, features: Iterable[Feature], on_request: bool) -> Description:
        """After a transform has written these. A scalar fits a known feature's shape."""
        result = self
        for feature in features:
            known = result.schema.get(feature.name)
            if known and not feature.shape:
                feature = dataclasses.replace(known, type=feature.type)
            if feature != known:
                result = result._with(feature, None, on_request)
        return result

    def with_copies(self, originals: dict[str, str]) -> Description:
        """After features were copied under these names, with other values."""
        result = self
        for name, original in originals.items():
            if original in self.schema:
                copy = dataclasses.replace(self.schema[original], name=name)
                result = result._with(copy, self.overall[original][0].max_length, False)
        return result

    def with_longer(self, name: str, type_name: str, more: int) -> Description:
        """After up to `more` values were appended to a feature."""
        known = self.schema.get(name)
        longest = (self.overall[name][0].max_length or known.width) if known else 0
        return self._with(Feature(name, type_name, (None,)), longest + more, type_name == "int64")

    def _with(self, feature: Feature, max_length: int | None, on_request: bool) -> Description:
        name, known = feature.name, self.schema.get(feature.name)
        keeps_figures = known is not None and known.shape == feature.shape and max_length is None
        blank = {} if keeps_figures else {name: [Statistics(max_length=max_length)] * feature.width}
        is_monolith_label = name == "label" and "instance_weight" in self.locations
        return dataclasses.replace(
            self,
            schema=self.schema | {name: feature},
            statistics={split: figures | blank for split, figures in self.statistics.items()},
            locations={name: Location(Section.LABEL)} | self.locations
            if is_monolith_label
            else self.locations,
            on_request=self.on_request | {name}
            if on_request and not known and name != "label"
            else self.on_request,
            mixed=self.mixed | {name} if known and feature.type == "float32" else self.mixed,
        )

    def _lacking(self, other: Description) -> Description:
        """With the features that only `other` has, as missing from every record here."""
        new = {name: f for name, f in other.schema.items() if name not in self.schema}
        records = max((p[0].count + p[0].missing for p in self.own.values()), default=0) or 1
        figures = {
            n: [dataclasses.replace(p, missing=records) for p in other.overall[n]] for n in new
        }
        return dataclasses.replace(
            self,
            schema=self.schema | new,
            statistics={split: own | figures for split, own in self.statistics.items()},
        )

    def _with_gaps(self, name: str, count: int) -> Description:
        gaps = Statistics(missing=count)
        statistics = {
            split: own | {name: [position.merge(gaps) for position in own[name]]}
            for split, own in self.statistics.items()
        }
        return dataclasses.replace(self, statistics=statistics)

    def merge(self, other: Description) -> Description:
        """Of both sets of records. Statistics for scaling stay this one's where it has any."""
        shared = self.schema.keys() & other.schema.keys()
        differing = {name for name in shared if self._moments(name) != other._moments(name)}
        result, other = self._lacking(other), other._lacking(self)
        for name, feature in other.schema.items():
            known, longest = result.schema[name], other.overall[name][0].max_length
            if known.tensor != feature.tensor:
                raise UsageError(
                    f"{name!r} is {known.describe()} in one dataset and "
                    f"{feature.describe()} in another."
                )
            if known.type != feature.type and {known.type, feature.type} != {"int64", "float32"}:
                raise UsageError(
                    f"{name!r} is {known.type} in one dataset and {feature.type} in another."
                )
            if known.type != feature.type:
                result = result._with(dataclasses.replace(known, type="float32"), None, False)
            own_longest = result.overall[name][0].max_length or known.width
            if known.shape != feature.shape or (longest or 0) > own_longest:
                merged = Feature(name, result.schema[name].type, (None,))
                result = result._with(merged, max(own_longest, longest or feature.width), False)
            if gaps := other.own[name][0].missing:
                result = result._with_gaps(name, gaps)
        return dataclasses.replace(
            result,
            locations=other.locations | result.locations,
            on_request=result.on_request | (other.on_request - self.schema.keys()),
            sampled_records=self.sampled_records or other.sampled_records,
            mixed=result.mixed | other.mixed,
            is_stated=self.is_stated or other.is_stated,
            partial=self.partial | other.partial | differing,
            marks=tuple(dict.fromkeys(self.marks + other.marks)),
            of_sampling=self.of_sampling | other.of_sampling,
        )

    def _moments(self, name: str) -> list[tuple[float | None, float | None]]:
        return [(position.mean, position.variance) for position in self.overall[name]]

    def knows(self, name: str) -> bool:
        """Whether the statistics of a feature are those of all the records."""
        is_whole = not (self.is_stated or self.sampled_records or name in self.partial)
        return is_whole and any(p.count or p.missing or p.infinite for p in self.overall[name])

    def kinds(self, name: str) -> ValueKind:
        """How records may store a feature."""
        if self.locations.get(name, NAMED).section is Section.LINE_ID:
            return LINE_ID_FIELDS[name].kind
        integers = ValueKind.INT64 | ValueKind.FID_V1 | ValueKind.FID_V2
        kinds = _KINDS.get(self.schema[name].type, integers)
        return kinds | ValueKind.INT64 if name in self.mixed else kinds

    def largest(self, name: str) -> float:
        return max(max(abs(p.min or 0), abs(p.max or 0)) for p in self.overall[name])

    @functools.cached_property
    def overall(self) -> FeatureStatistics:
        """Of all splits. Types and shapes follow from these, so that every split gets the same."""
        return functools.reduce(merge_features, self.statistics.values(), {})

    @property
    def own(self) -> FeatureStatistics:
        return self.statistics[self.split] if self.split else self.overall

    @functools.cached_property
    def has_statistics(self) -> bool:
        """False for a schema that was only stated."""
        return any(p != Statistics() for positions in self.overall.values() for p in positions)

    def reference(self, sources: Sequence[filesystem.PathLike] = ()) -> FeatureStatistics:
        """Those of the train split, or of the splits and datasets that `sources` name."""
        if sources:
            first, *others = map(self._named, sources)
            for other in others:
                alike = {n: p for n, p in first.items() if len(p) == len(other.get(n, ()))}
                first = merge_features(alike, other) if alike else {}
            return first
        if JOINED in (self.split or "") and "train" not in self.statistics:
            return self.own
        if len(self.statistics) == 1:
            return next(iter(self.statistics.values()))
        if "train" not in self.statistics:
            raise UsageError(
                "There is no split 'train' to take statistics from. Pass statistics_from= with "
                f"one of {listing(self.statistics)}."
            )
        train = self.statistics["train"]
        if self.is_window and not any(p.count or p.missing for own in train.values() for p in own):
            raise UsageError(
                "The window has no rows of 'train' to take statistics from. Pass an Encoder that "
                "was fitted on the training days, or the dataset's path as statistics_from=."
            )
        return train

    def _named(self, source: filesystem.PathLike) -> FeatureStatistics:
        if source in self.statistics:
            return self.statistics[str(source)]
        if not filesystem.exists(path := filesystem.normalize(source)):
            raise unknown_name("split or directory for statistics_from=", path, self.statistics)
        return Description.of_manifest(read_manifest(source)).reference()
