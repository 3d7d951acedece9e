"""A dataset as one of its versions had it, and the days or hours of a window."""

from __future__ import annotations

import dataclasses
import datetime
import functools
import itertools
import logging
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from tfdata_kit.catalog import naming
from tfdata_kit.catalog.manifest import Manifest, Part, Split, fields
from tfdata_kit.catalog.manifest.part_index import contents_of, with_contents, with_parts
from tfdata_kit.catalog.statistics import FeatureStatistics, merge_features, under_schema
from tfdata_kit.errors import DataError, UsageError, check_int, counted, warn_data

_MOMENT = re.compile(
    r"(\d{4})([-/]?)(\d\d)\2(\d\d)(?:[T /](\d\d)(?::?00){0,2}(?:\.0+)?(Z|[+-]\d\d:?\d\d)?)?"
)
_GAPS_NAMED = 20
SplitNames = str | Sequence[str] | None  # None is the only split, or else "train".


def border(name: str, value: Any) -> str | None:
    """A day or an hour as "YYYYMMDD/HH" in UTC, which compares as partitions' names do."""
    if value is None:
        return None
    text = value.isoformat() if isinstance(value, datetime.date) else str(value).strip()
    try:
        if not (match := _MOMENT.fullmatch(text)):
            raise ValueError("write a day as 2024-01-31, and a whole hour as 2024-01-31T09")
        year, _, month, day, hour, zone = match.groups()
        written = f"{year}{month}{day}{hour or '00'}{zone or 'Z'}"
        moment = datetime.datetime.strptime(written, "%Y%m%d%H%z").astimezone(datetime.timezone.utc)
        if moment.minute:
            raise ValueError("partitions begin at whole hours of UTC")
    except (ValueError, OverflowError) as error:
        raise UsageError(f"{name} cannot be {value!r}: {error}.") from None
    return _name_of(moment)


def _name_of(moment: datetime.datetime) -> str:
    return f"{moment.year:04d}{moment:%m%d/%H}"


def first_hour(partition: str) -> str:
    return partition if "/" in partition else f"{partition}/00"


def check_border(manifest: Manifest, split: str, name: str, hour: str | None) -> None:
    period = manifest.splits[split].period
    if hour and not period:
        raise UsageError(
            f"{name} needs days or hours, and split {split!r} of {manifest.directory} has none. "
            "Convert it with --partition-by-time."
        )
    if hour and period == "day" and not hour.endswith("/00"):
        raise UsageError(
            f"{name} is {naming.readable_partition(hour)} in UTC, but {manifest.directory} is "
            "partitioned by whole days of UTC. Name a day, or convert it with --hourly."
        )


class Selection(NamedTuple):
    """Which rows of a dataset to read.

    Attributes:
        version: By default the latest. For several datasets, one by each one's path.
    """

    start: str | None = None
    end: str | None = None
    version: int | Mapping[str, int] | None = None

    @classmethod
    def of(cls, start: Any = None, end: Any = None, version: Any = None) -> Selection:
        first, stop = border("start", start), border("end", end)
        if first and stop and first >= stop:
            raise UsageError(
                f"start ({start}) must come before end ({end}), since the end is excluded."
            )
        if not isinstance(version, Mapping | None):
            version = check_int("version", version, 0)
        return cls(first, stop, version)

    @property
    def is_window(self) -> bool:
        return bool(self.start or self.end)

    def apply(self, manifest: Manifest, splits: Sequence[SplitNames] = ()) -> Manifest:
        """A manifest of just these rows, with their own statistics.

        Args:
            splits: Those to be read, for which the window must make sense. None is the default.
        """
        version = self.version
        version = version.get(manifest.directory) if isinstance(version, Mapping) else version
        view = manifest if version in (None, manifest.version) else _as_of(manifest, version or 0)
        if self.is_window:
            self._check(view, [name for own in splits for name in view.choose_splits(own)])
        elif view is manifest:
            return manifest
        narrowed = {
            name: self._narrowed(view, name) if split.period or view is not manifest else split
            for name, split in view.splits.items()
        }
        return dataclasses.replace(view, splits=narrowed)

    def _holds(self, partition: str) -> bool:
        hour = first_hour(partition)
        return bool(partition) and (self.start or "") <= hour < (self.end or "~")

    def _narrowed(self, manifest: Manifest, name: str) -> Split:
        split = manifest.splits[name]
        is_cut = self.is_window and split.period
        parts = [part for part in split.parts if not is_cut or self._holds(part.partition)]
        parts = with_contents(manifest.directory, name, parts)
        split = with_parts(split, manifest.directory, name, parts)
        if parts and parts[0].contents:  # An overwrite may have changed it since.
            compression = naming.compression_of(parts[0].contents.shards[0].name)
            split = dataclasses.replace(split, compression=compression)
        return dataclasses.replace(split, statistics=statistics_of(manifest, name, parts))

    def _check(self, manifest: Manifest, splits: list[str]) -> None:
        for name in splits:
            check_border(manifest, name, "start", self.start)
            check_border(manifest, name, "end", self.end)
        if not splits:
            return
        # By chance, a small hour may have no row of one of the splits that a hash deals.
        entries = (manifest.splits[name] for name in splits)
        rules = (
            (e.recipe or {}).get("split", ()) if e.has_recipe else manifest.splits for e in entries
        )
        dealt = itertools.chain.from_iterable(rules)
        names = {*splits, *dealt} & manifest.splits.keys()
        known = sorted({p.partition for n in names for p in manifest.splits[n].parts} - {""})
        present = list(filter(self._holds, known))
        if not present:
            ends = " to ".join(
                dict.fromkeys(map(naming.readable_partition, known[:1] + known[-1:]))
            )
            whose = f"Split {splits[0]!r} of " * (len(splits) == 1 < len(manifest.splits))
            raise DataError(
                f"{whose}{manifest.directory} has no rows {self._describe()}. "
                + (f"It has {ends}." if known else "It is empty.")
            )
        period = "hour" if "/" in present[0] else "day"
        if gaps := list(self._gaps(present, period)):
            count = counted(sum(size for size, _ in gaps), period)
            named = ", ".join(text for _, text in gaps[:_GAPS_NAMED])
            more = f", and {counted(len(gaps) - _GAPS_NAMED, 'more gap')}" * bool(
                gaps[_GAPS_NAMED:]
            )
            warn_data(f"{manifest.directory} has no rows of {count} in the window: {named}{more}.")

    def _describe(self) -> str:
        ends = (("from", self.start), ("before", self.end))
        return " and ".join(
            f"{word} {naming.readable_partition(hour.removesuffix('/00'))}"
            for word, hour in ends
            if hour
        )

    def _gaps(self, present: list[str], period: str) -> Iterator[tuple[int, str]]:
        """The size and the text of each. An open end stops where the rows do."""
        step = 1 if period == "hour" else 24
        hours = list(map(_hour_number, present))
        hours[:0] = [_hour_number(self.start) - step] if self.start else []
        hours += [_hour_number(self.end)] if self.end else []
        for before, after in itertools.pairwise(hours):
            if size := (after - before) // step - 1:
                ends = (_hour_text(hour, period) for hour in (before + step, after - step))
                yield size, (" and " if size == 2 else " to ").join(dict.fromkeys(ends))


WHOLE = Selection()


def _hour_number(partition: str) -> int:
    day = datetime.date(int(partition[:4]), int(partition[4:6]), int(partition[6:8]))
    return 24 * day.toordinal() + int(partition[9:] or 0)


def _hour_text(number: int, period: str) -> str:
    day = datetime.date.fromordinal(number // 24).isoformat()
    return f"{day}T{number % 24:02d}" if period == "hour" else day


def _as_of(manifest: Manifest, version: int) -> Manifest:
    """The splits' statistics are still the latest."""
    history = manifest.history
    if not history or not history.oldest <= version <= history.version:
        oldest = history.oldest if history else 0
        held = " to ".join(dict.fromkeys(map(str, (oldest, manifest.version))))
        cause = " any more, as its files have been cleaned up" * (0 < version < oldest)
        raise DataError(
            f"{manifest.directory} has no version {version}{cause}. It has only {held}."
        )
    terms = next((terms for terms in history.earlier if terms.last >= version), None)
    if terms:
        manifest = dataclasses.replace(manifest, schema=terms.schema, inputs=terms.inputs)
    later = [entry.parts for entry in history.dropped if entry.version > version]
    splits = {}
    for name, split in manifest.splits.items():
        every = itertools.chain(split.parts, *(parts.get(name, ()) for parts in later))
        parts = sorted((p for p in every if p.added <= version), key=lambda p: p.identity)
        split = dataclasses.replace(split, recipe=terms.recipes.get(name, {})) if terms else split
        splits[name] = with_parts(split, manifest.directory, name, parts)
    return dataclasses.replace(
        manifest,
        splits={name: split for name, split in splits.items() if split.parts} or splits,
        history=dataclasses.replace(history, version=version),
    )


def part_statistics(
    manifest: Manifest, split: str, parts: Sequence[Part]
) -> list[FeatureStatistics]:
    results, every = [], contents_of(manifest.directory, split, parts)
    if not all(contents.figures for contents in every):
        logging.getLogger("tfdata_kit").warning(
            "%s is of a release that kept no statistics by day, so they are read from its records. "
            "The first append, expire or compact stores them.",
            manifest.directory,
        )
    for part, contents in zip(parts, every, strict=True):
        if contents.figures:
            with fields.checking(manifest.directory):
                own = fields.read_figures(contents.figures, manifest.schema)
        else:
            from tfdata_kit.catalog.measuring import measure_shards  # Arrow is slow to import.

            own = measure_shards(manifest, contents.shards, ()).statistics
        results.append(under_schema(own, part.records, manifest.schema))
    return results


def statistics_of(manifest: Manifest, split: str, parts: Sequence[Part]) -> FeatureStatistics:
    nothing = under_schema({}, 0, manifest.schema)
    return functools.reduce(merge_features, part_statistics(manifest, split, parts), nothing)
