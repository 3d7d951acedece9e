"""Builds a dataset's next version, in format 2."""

import contextlib
import dataclasses
import time
from collections.abc import Sequence

import numpy as np

from tfdata_kit.catalog import naming
from tfdata_kit.catalog.commits.output import Destination
from tfdata_kit.catalog.commits.side_files import PartsWriter, parts_of
from tfdata_kit.catalog.manifest import FORMAT_VERSION, Inputs, Manifest, Part, Split
from tfdata_kit.catalog.manifest.model import Dropped, History, Terms
from tfdata_kit.catalog.manifest.part_index import contents_of, with_parts, write_index
from tfdata_kit.catalog.measuring import Measures, measure_shards
from tfdata_kit.catalog.schema import Schema
from tfdata_kit.catalog.selection import statistics_of
from tfdata_kit.catalog.statistics import merge_features, under_schema
from tfdata_kit.catalog.vocabulary.merging import counted_features
from tfdata_kit.catalog.vocabulary.seen import Seen, joined, read_seen, write_seen
from tfdata_kit.errors import DataError

KEEP_DAYS = 7
_RUNS_KEPT = 256
_STAMPS_KEPT = 20_000


class Revision:
    """Starts as `current`, which may be of format 1, or None.

    Args:
        keep_days: How long dropped files stay. If it is given, it holds for earlier ones too.
    """

    def __init__(
        self,
        directory: str,
        current: Manifest | None,
        destination: Destination,
        keep_days: float | None,
    ) -> None:
        assert destination.run
        self._run, self._destination, self._keep_days = destination.run, destination, keep_days
        self._base = current or Manifest(directory, {}, {})
        self._history = self._base.history or History()
        if self._history.writer_version > FORMAT_VERSION:
            raise DataError(f"Only a newer tfdata_kit may change {directory}. Upgrade tfdata_kit.")
        self._version = self._history.version + 1
        self._schema, self._inputs = self._base.schema, self._base.inputs
        self.splits, self._seen = dict(self._base.splits), self._history.seen
        self._dropped_parts: dict[str, list[Part]] = {}
        self._dropped_files: list[str] = []
        self._has_seen = current is None or current.history is not None
        if current and not current.history:
            for name in current.splits:
                self._migrate(current, name)
        self._first_terms = self._terms()

    def _terms(self) -> Terms:
        recipes = {name: split.recipe or {} for name, split in self.splits.items()}
        return Terms(self._history.version, self._schema, self._inputs, recipes)

    def _migrate(self, old: Manifest, name: str) -> None:
        """Gives the split an index file. Its shards and its vocabulary stay where they are."""
        split, parts = old.splits[name], old.splits[name].parts
        destination = self._destination._replace(run=naming.companion(self._run))
        vocabulary = naming.vocabulary_name(name)
        if split.recipe is None:  # Its parts show these only until they expire.
            shown = {"partitioned": bool(split.period), "hourly": split.period == "hour"}
            known = shown | {"unstated": True, "vocab": counted_features(old, name)}
            split = dataclasses.replace(split, recipe={k: v for k, v in known.items() if v})
        if not all(part.contents and part.contents.figures for part in parts):
            parts = _measured(old, name, destination)
            self._dropped_files += [vocabulary] * (vocabulary in split.side_files)
        split = dataclasses.replace(
            split, side_files=[f for f in split.side_files if f != vocabulary]
        )
        self._set(name, split, _indexed(destination, name, parts))

    def _set(self, name: str, split: Split, parts: Sequence[Part]) -> None:
        in_order = sorted(parts, key=lambda part: part.identity)
        self.splits[name] = with_parts(split, self._base.directory, name, in_order)

    def parts(self, name: str) -> Sequence[Part]:
        return self.splits[name].parts if name in self.splits else ()

    def change_schema(self, schema: Schema, inputs: Inputs) -> None:
        """Parts that stay must fit it, but for lacking some features."""
        self._schema, self._inputs = schema, inputs
        for name, split in self.splits.items():
            statistics = under_schema(split.statistics, split.records, schema)
            self.splits[name] = dataclasses.replace(split, statistics=statistics)

    def drop(self, name: str, parts: Sequence[Part], *, recounts: bool = True) -> None:
        if not parts:
            return
        gone = {part.identity for part in parts}
        split = self.splits[name]
        kept = [part for part in split.parts if part.identity not in gone]
        runs = {part.run for part in kept}
        for part, own in zip(parts, contents_of(self._base.directory, name, parts), strict=True):
            self._dropped_files += [shard.name for shard in own.shards]
            if part.run not in runs:  # The parts of a run share these.
                self._dropped_files += [naming.index_name(name, part.run)]
                self._dropped_files += [own.counts.file] if own.counts else []
        self._dropped_parts.setdefault(name, []).extend(parts)
        if recounts:
            manifest = dataclasses.replace(self._base, schema=self._schema)
            split = dataclasses.replace(split, statistics=statistics_of(manifest, name, kept))
        self._set(name, split, kept)

    def drop_split(self, name: str) -> None:
        self.drop(name, self.parts(name), recounts=False)
        self._dropped_files += self.splits.pop(name).side_files if name in self.splits else []

    def add(self, name: str, new: Split) -> None:
        """`new` has the parts of this run, and the recipe from now on."""
        parts = [p._replace(rank=self._version) for p in new.parts if p.records]
        if old := self.splits.get(name):
            new = dataclasses.replace(
                new,
                statistics=merge_features(old.statistics, new.statistics),
                side_files=old.side_files + new.side_files,
                taken=_taken(old.taken, new.taken),
            )
        self._set(name, new, [*self.parts(name), *self._added(name, parts)])

    def swap(self, name: str, old: Sequence[Part], new: Sequence[Part]) -> None:
        """For other parts of the same rows, which have their ranks."""
        self.drop(name, old, recounts=False)
        self._set(name, self.splits[name], [*self.parts(name), *self._added(name, new)])

    def _added(self, name: str, parts: Sequence[Part]) -> list[Part]:
        return _indexed(self._destination, name, [p._replace(added=self._version) for p in parts])

    def see(self, new: Seen, earlier: Seen | None = None) -> None:
        """Adds values to those that the dataset has had: `earlier`, if they are at hand."""
        earlier = read_seen(self._base) if earlier is None else earlier
        seen = joined(earlier, new)
        is_same = seen.keys() == earlier.keys() and all(
            np.array_equal(seen[n], earlier[n]) for n in seen
        )
        if not (is_same and self._seen and earlier):
            self._dropped_files += [self._seen] if self._seen else []
            self._seen = naming.seen_name(self._run) if seen else None
        if self._seen == naming.seen_name(self._run):
            with self._destination.writing(self._seen) as file:
                write_seen(file, seen)
        self._has_seen = True

    def finish(self) -> Manifest:
        """Its `obsolete` files are those whose time is up."""
        if not self._has_seen:
            self.see({})
        history, now = self._history, int(time.time())
        keep = KEEP_DAYS if self._keep_days is None else self._keep_days
        dropped = [capped(entry, self._keep_days) for entry in history.dropped]
        if files := list(dict.fromkeys(self._dropped_files)):
            until = now + round(keep * 86_400)
            dropped.append(Dropped(self._version, now, until, files, self._dropped_parts))
        due = [entry for entry in dropped if entry.until <= now]
        oldest = max([history.oldest, *(entry.version for entry in due if entry.parts)])
        is_changed = self._base.splits and self._terms() != self._first_terms
        earlier = [*history.earlier, *[self._first_terms] * bool(is_changed)]
        history = History(
            self._version,
            oldest if self._base.splits else self._version,
            [*history.runs, self._run][-_RUNS_KEPT:],
            [entry for entry in dropped if entry.until > now],
            [terms for terms in earlier if terms.last >= oldest],
            self._seen,
        )
        obsolete = frozenset(name for entry in due for name in entry.files)
        return Manifest(
            self._base.directory,
            self._schema,
            self.splits,
            self._inputs,
            frozenset(),
            obsolete,
            history,
        )


def capped(entry: Dropped, keep_days: float | None) -> Dropped:
    if keep_days is None:
        return entry
    return entry._replace(until=min(entry.until, entry.at + round(keep_days * 86_400)))


def _taken(old: Sequence[str], new: Sequence[str]) -> list[str]:
    """Stamps, which have no colon, only save time. So the oldest can go."""
    fresh = set(new)
    marks = [*(mark for mark in old if mark not in fresh), *new]
    stamps = [mark for mark in marks if ":" not in mark]
    return [mark for mark in marks if ":" in mark] + stamps[-_STAMPS_KEPT:]


def _indexed(destination: Destination, split: str, parts: Sequence[Part]) -> list[Part]:
    assert destination.run
    if not parts:
        return []
    with destination.writing(naming.index_name(split, destination.run)) as file:
        return write_index(file, destination.run, parts)


def _measured(old: Manifest, name: str, destination: Destination) -> list[Part]:
    """The one pass that a partitioned split of release 0.1.0 needs."""
    counted, split = counted_features(old, name), old.splits[name]
    totals = Measures(counted)
    with contextlib.closing(PartsWriter(destination, name, counted)) as writer:
        for part, own in zip(
            split.parts, contents_of(old.directory, name, split.parts), strict=True
        ):
            measures = measure_shards(old, own.shards, counted)
            totals.add(measures.total())
            writer.add(part.partition, measures)
        return parts_of(split.shards, writer.finish(totals))
