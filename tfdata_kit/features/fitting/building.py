"""`EncodingBuilder`: from steps and what was measured for them to encodings."""

from typing import Any

from tfdata_kit.catalog.statistics import FeatureStatistics, Statistics
from tfdata_kit.errors import UsageError
from tfdata_kit.features.encodings import Bucketed, ClassIndex, Encoding, Hashed, LookedUp, Source
from tfdata_kit.features.fitting import lookups, numbers
from tfdata_kit.features.fitting.assignment import Assignment
from tfdata_kit.features.fitting.summary import ColumnSummary
from tfdata_kit.features.serving_types import serving_type
from tfdata_kit.features.steps import Buckets, Cross, Hash, Lookup, Numeric, Step
from tfdata_kit.features.vocabulary import Vocabulary

LONGEST_BY_DEFAULT = 512


class EncodingBuilder:
    """Adds to `notes`. `overall` has the statistics of all splits, where there are any."""

    def __init__(
        self,
        assigned: dict[str, Assignment],
        summaries: dict[str, ColumnSummary],
        overall: FeatureStatistics,
        notes: list[str],
        rows: int,
    ) -> None:
        self._assigned, self._summaries = assigned, summaries
        self._overall, self._notes, self._rows = overall, notes, rows
        self._vocabularies: dict[str, tuple[Vocabulary, bool]] = {}
        self._keyed: set[str] = set()

    def encoding(self, name: str) -> Encoding:
        step, columns = self._assigned[name]
        assert step
        if isinstance(step, Cross):
            sources = list(map(self._crossed_source, step.columns))
            return Hashed(name=name, step=str(step), sources=sources, id_count=step.size)
        column = self._summaries[columns[0]]
        common = self._common(name, step, column)
        if isinstance(step, Numeric):
            return numbers.scaled(step, column, sources=[Source(columns[0])], **common)
        if isinstance(step, Buckets):
            return Bucketed(sources=[self._bucket_source(name)], **common)
        source = self._key_source(column)
        if isinstance(step, Hash):
            return Hashed(sources=[source], id_count=step.size, **common)
        vocabulary, is_whole = self._vocabulary(name)
        source = source._replace(has_whole_keys=is_whole or source.has_whole_keys)
        counts = lookups.id_counts(vocabulary, column, is_whole)
        if column.counts.is_past_limit:
            self._notes.append(
                f"{columns[0]!r} has over {column.counts.limit:,} distinct values, so only "
                "frequent ones were counted, and those perhaps too low."
            )
        return LookedUp(sources=[source], vocabulary=vocabulary, counts=counts, **common)

    def class_index(self, name: str) -> ClassIndex:
        column = self._summaries[name]
        classes, common = lookups.sorted_classes(column), self._common(name, Lookup(), column)
        counts = lookups.id_counts(classes, column, False)
        return ClassIndex(sources=[Source(name)], vocabulary=classes, counts=counts, **common)

    def serving_types(self) -> dict[str, str]:
        """Of the columns that were encoded."""
        return {
            name: serving_type(
                self._summaries[name].feature, self._every_split(name), name in self._keyed
            )
            for _, columns in self._assigned.values()
            for name in columns
        }

    def _every_split(self, name: str) -> list[Statistics]:
        return self._summaries[name].statistics + self._overall.get(name, [])

    def _common(self, name: str, step: Step, column: ColumnSummary) -> dict[str, Any]:
        feature, length = column.feature, step.length
        if feature.is_list and not length:
            longest = max(position.max_length or 1 for position in self._every_split(feature.name))
            if (length := min(longest, LONGEST_BY_DEFAULT)) < longest:
                self._notes.append(f"The lists of {name!r} are cut from {longest:,} to {length}.")
        return {
            "name": name,
            "step": str(step),
            "length": length or (feature.width if feature.shape else None),
            "warns_of_cuts": feature.is_list and not step.length,
            "missing_share": column.missing / (self._rows * feature.width),
        }

    def _bucket_source(self, name: str) -> Source:
        step, (column,) = self._assigned[name]
        assert isinstance(step, Buckets)
        return Source(column, borders=numbers.borders(step, self._summaries[column]))

    def _key_source(self, column: ColumnSummary) -> Source:
        name = column.feature.name
        if column.fraction is not None:
            raise UsageError(
                f"{name!r} has values such as {column.fraction:g}, and an id needs text or a whole "
                "number. Give it Buckets, or convert it as text."
            )
        self._keyed.add(name)
        return Source(name, has_whole_keys=column.feature.is_numeric)

    def _crossed_source(self, name: str) -> Source:
        if name in self._assigned and isinstance(self._assigned[name].step, Buckets):
            return self._bucket_source(name)
        return self._key_source(self._summaries[name])

    def _vocabulary(self, name: str) -> tuple[Vocabulary, bool]:
        if name not in self._vocabularies:
            sharers = self._sharers(name)
            columns = {self._assigned[sharer].columns[0] for sharer in sharers}
            summaries = [self._summaries[column] for column in sorted(columns)]
            step = self._common_step(sharers)
            self._vocabularies |= dict.fromkeys(sharers, lookups.fit_vocabulary(step, summaries))
        return self._vocabularies[name]

    def _sharers(self, name: str) -> dict[str, Lookup]:
        steps = {n: step for n, (step, _) in self._assigned.items() if isinstance(step, Lookup)}
        if (shared := steps[name].shared) is None:
            return {name: steps[name]}
        return {other: step for other, step in steps.items() if step.shared == shared}

    @staticmethod
    def _common_step(sharers: dict[str, Lookup]) -> Lookup:
        """What one of them says holds for all."""
        settings: dict[str, Any] = {}
        for name, step in sharers.items():
            for option in ("min_count", "max_size", "vocabulary"):
                value = getattr(step, option)
                if value != getattr(Lookup, option) and settings.setdefault(option, value) != value:
                    raise UsageError(
                        f"{name!r} shares {step.shared!r} with a step that has another {option}=."
                    )
        return Lookup(**settings)
