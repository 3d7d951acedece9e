"""Commits a run's parts to a dataset of format 2, which others may have changed meanwhile."""

import dataclasses
import functools
from dataclasses import dataclass, field
from typing import Any

from tfdata_kit.catalog.commits.output import Destination, Outdated
from tfdata_kit.catalog.commits.revision import Revision
from tfdata_kit.catalog.manifest import Inputs, Manifest, Part, Split
from tfdata_kit.catalog.statistics import FeatureStatistics, merge_features
from tfdata_kit.catalog.vocabulary.seen import Seen
from tfdata_kit.convert.growth.taken import taken_by
from tfdata_kit.options.declarations import Options


@dataclass
class Addition:
    """Call it with the dataset as it is now.

    Attributes:
        base: The dataset as the run found it, with the values that it had `seen`.
        new: Just the run's own rows.
        replaced: After a call, the parts that have been dropped.
        filled: Likewise, the partitions that had rows already.
        rest: Likewise, the statistics of the rows that stay in the run's splits.
    """

    base: Manifest | None
    seen: Seen | None
    new: Manifest
    new_values: Seen
    options: Options
    destination: Destination
    replaced: list[Part] = field(default_factory=list)
    filled: set[str] = field(default_factory=set)
    rest: FeatureStatistics = field(default_factory=dict)

    def __call__(self, current: Manifest | None) -> Manifest:
        self._check_still_fits(current)
        new, options = self.new, self.options
        revision = Revision(new.directory, current, self.destination, options.keep_days)
        partitions = {part.partition for split in new.splits.values() for part in split.parts}
        self.replaced = []
        for name in new.splits:
            old = [
                p for p in revision.parts(name) if not options.grows or p.partition in partitions
            ]
            if not options.grows:
                revision.drop_split(name)
            elif options.replace_partitions:
                revision.drop(name, old)
            self.replaced += old if options.replace_partitions or not options.grows else []
        starts_afresh = not revision.splits
        revision.change_schema(new.schema, self._inputs(None if starts_afresh else current))
        kept = [revision.splits[name] for name in new.splits if name in revision.splits]
        self.rest = functools.reduce(merge_features, (s.statistics for s in kept if s.records), {})
        self.filled = {p.partition for split in kept for p in split.parts} & partitions - {""}
        for name, split in new.splits.items():
            revision.add(name, self._with_recipe(revision.splits.get(name), split))
        is_as_read = current and self.base and _seen_file(current) == _seen_file(self.base)
        revision.see(self.new_values, {} if starts_afresh else self.seen if is_as_read else None)
        return revision.finish()

    def _check_still_fits(self, current: Manifest | None) -> None:
        names, options = list(self.new.splits), self.options
        fitting = [self.base, *[self.new] * options.grows]
        if _terms(current, names) not in [_terms(manifest, names) for manifest in fitting]:
            raise Outdated
        earlier = self.base.splits.keys() if self.base else set()
        if current and current.splits.keys() - earlier and current.schema != self.new.schema:
            raise Outdated  # A split has come, whose schema this run would replace.
        marks = {mark for split in self.new.splits.values() for mark in split.taken}
        newly_taken = taken_by(current, names) - taken_by(self.base, names)
        if recognises_input(options) and marks & newly_taken:
            raise Outdated

    def _inputs(self, current: Manifest | None) -> Inputs:
        """What is known of a column stays. Only an append that asks for it makes others known."""
        own = self.new.inputs
        if current is None or not self.options.grows:
            return current.inputs if current else own
        columns = dict(current.inputs.columns)
        for name, notes in own.columns.items():
            if (known := columns.get(name)) and not notes.added:
                columns[name] = known._replace(
                    decimal=known.decimal or notes.decimal,
                    time_format=known.time_format or notes.time_format,
                    duration_unit=known.duration_unit or notes.duration_unit,
                )
            elif notes.added and not (known and known.added):
                columns[name] = notes
        return Inputs(columns, list(dict.fromkeys([*current.inputs.na, *own.na])))

    def _with_recipe(self, old: Split | None, new: Split) -> Split:
        if old is None or not old.has_recipe:
            return new
        vocab = {key: value for key, value in (new.recipe or {}).items() if key == "vocab"}
        return dataclasses.replace(new, recipe=(old.recipe or {}) | vocab)


def recognises_input(options: Options) -> bool:
    """To replace twice does no harm, and may be meant to bring earlier rows back."""
    return options.append and not (options.take_again or options.replace_partitions)


def _seen_file(manifest: Manifest) -> str | None:
    return manifest.history.seen if manifest.history else None


def _terms(manifest: Manifest | None, names: list[str]) -> Any:
    """What decides how rows are written."""
    if manifest is None:
        return None
    splits = {n: (s.recipe, s.compression) for n, s in manifest.splits.items() if n in names}
    return manifest.schema, splits
