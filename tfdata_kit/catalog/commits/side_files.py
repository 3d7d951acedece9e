"""Makes parts of new shards, and writes their vocabulary."""

import itertools
from collections.abc import Sequence
from typing import Any

from tfdata_kit.catalog import naming
from tfdata_kit.catalog.commits.output import Destination
from tfdata_kit.catalog.manifest import Part, Shard, fields
from tfdata_kit.catalog.manifest.model import Contents, Counts
from tfdata_kit.catalog.measuring import Measures
from tfdata_kit.catalog.vocabulary.counter import ValueCounter
from tfdata_kit.catalog.vocabulary.files import VocabularyWriter

# The figures and counts of each partition.
Described = dict[str, tuple[dict[str, Any], Counts | None]]


class PartsWriter:
    """For one split. If it has several partitions, `add` each before `finish`."""

    def __init__(self, destination: Destination, split: str, counted: Sequence[str]) -> None:
        self._destination, self._counted = destination, counted
        self._name = naming.vocabulary_name(split, destination.run)
        self._vocabulary = VocabularyWriter()
        self._figures: dict[str, dict[str, Any]] = {}

    def add(self, partition: str, measures: Measures) -> None:
        self._figures[partition] = fields.figures_json(measures.statistics)
        if self._counted:
            self._vocabulary.add(partition, self._counters(measures))

    def _counters(self, measures: Measures) -> dict[str, ValueCounter]:
        return {name: measures.counters[name] for name in self._counted}

    def finish(self, totals: Measures, only_partition: str = "") -> Described:
        figures = self._figures or {only_partition: fields.figures_json(totals.statistics)}
        if not self._counted:
            return {partition: (own, None) for partition, own in figures.items()}
        with self._destination.writing(self._name) as file:
            spans = self._vocabulary.write(file, self._counters(totals))
        self.close()
        return {
            partition: (own, Counts(self._name, len(figures), spans.get(partition)))
            for partition, own in figures.items()
        }

    def close(self) -> None:
        self._vocabulary.close()


def parts_of(shards: Sequence[Shard], described: Described) -> list[Part]:
    groups = itertools.groupby(shards, lambda shard: naming.partition_of(shard.name))
    return [Part.of(Contents(list(own), *described[partition])) for partition, own in groups]
