"""What batching needs to know about some records."""

from __future__ import annotations

import functools
from dataclasses import dataclass, field

from tfdata_kit.errors import UsageError, listing
from tfdata_kit.native.places import Place
from tfdata_kit.storage import filesystem
from tfdata_kit.storage.manifest import Manifest, read_manifest
from tfdata_kit.storage.schema import Schema
from tfdata_kit.storage.statistics import FeatureStatistics, merge_features


@dataclass(frozen=True)
class Description:
    """A schema, and statistics by split.

    Attributes:
        split: The split that the records belong to, if it is just one.
        places: Of the features that are not simply named in the record.
        on_request: Features that are in a batch only if they are asked for.
        sampled_records: If not all records were looked at, how many were.
    """

    schema: Schema
    statistics: dict[str, FeatureStatistics]
    split: str | None = None
    places: dict[str, Place] = field(default_factory=dict)
    on_request: frozenset[str] = frozenset()
    sampled_records: int | None = None

    @classmethod
    def of_manifest(cls, manifest: Manifest, split: str | None = None) -> Description:
        statistics = {name: entry.statistics for name, entry in manifest.splits.items()}
        return cls(manifest.schema, statistics, split)

    @functools.cached_property
    def overall(self) -> FeatureStatistics:
        """Of all splits. Types and shapes follow from these, so that every split gets the same."""
        return functools.reduce(merge_features, self.statistics.values(), {})

    @property
    def own(self) -> FeatureStatistics:
        return self.statistics[self.split] if self.split else self.overall

    def reference(self, source: filesystem.PathLike | None = None) -> FeatureStatistics:
        """Those of the train split, or of the split or dataset that `source` names."""
        if source is not None and source not in self.statistics:
            return Description.of_manifest(read_manifest(source)).reference()
        if source is None and len(self.statistics) == 1:
            return next(iter(self.statistics.values()))
        if source is None and "train" not in self.statistics:
            raise UsageError(
                "There is no split 'train' to take statistics from. Pass statistics_from= with "
                f"one of {listing(self.statistics)}."
            )
        return self.statistics[str(source or "train")]
