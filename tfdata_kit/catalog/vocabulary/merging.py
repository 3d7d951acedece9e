"""The value counts of any parts of a split, from those that each run has stored."""

import collections
import functools
from collections.abc import Collection, Iterator, Sequence

from tfdata_kit.catalog.manifest import Manifest, Part
from tfdata_kit.catalog.manifest.model import Contents, Span
from tfdata_kit.catalog.manifest.part_index import contents_of, read_spans
from tfdata_kit.catalog.measuring import measure_shards
from tfdata_kit.catalog.vocabulary.counter import ValueCounter
from tfdata_kit.catalog.vocabulary.files import Batches, read_piece, read_totals

_PIECES_AT_ONCE = 64


def counted_features(manifest: Manifest, split: str) -> list[str]:
    entry = manifest.splits[split]
    if entry.recipe is not None:
        return [name for name in entry.recipe.get("vocab", ()) if name in manifest.schema]
    # Then the split is still that of one run of an earlier release.
    for contents in contents_of(manifest.directory, split, entry.parts[:1]):
        if contents.counts:
            return [name for name, _ in read_totals(manifest.path_of(contents.counts.file))]
    return []


def read_vocabulary(
    manifest: Manifest, split: str, wanted: Collection[str] | None = None
) -> Iterator[tuple[str, Batches]]:
    """Each feature that has counts, and its batches, which last until the next is asked for."""
    parts = manifest.splits[split].parts
    whole, rest = _by_file(manifest, split, parts)
    if len(whole) == 1 and not rest:
        yield from (e for e in read_totals(whole[0]) if wanted is None or e[0] in wanted)
        return
    names = [n for n in counted_features(manifest, split) if wanted is None or n in wanted]
    counters = functools.cache(lambda: merged_counts(manifest, split, parts, names))

    def batches(name: str) -> Batches:
        yield from counters()[name].most_common()

    yield from ((name, batches(name)) for name in names)


def merged_counts(
    manifest: Manifest, split: str, parts: Sequence[Part], names: Collection[str]
) -> dict[str, ValueCounter]:
    whole, rest = _by_file(manifest, split, parts)
    unlisted = [s for own in rest if own.counts and not own.counts.spans for s in own.shards]
    counters = measure_shards(manifest, unlisted, names).counters
    for path in whole:
        left = set(names)
        for name, batches in read_totals(path):
            if name in left:
                counters[name].add_pairs(batches)
            if not (left := left - {name}):
                break
    for name in names:
        places: list[tuple[str, Span]] = [
            (manifest.path_of(own.counts.file), own.counts.spans[name])
            for own in rest
            if own.counts and own.counts.spans and name in own.counts.spans
        ]
        for start in range(0, len(places), _PIECES_AT_ONCE):
            some = places[start : start + _PIECES_AT_ONCE]
            for (path, _), piece in zip(some, read_spans(some), strict=True):
                counters[name].add_pairs(read_piece(path, piece))
    return counters


def _by_file(
    manifest: Manifest, split: str, parts: Sequence[Part]
) -> tuple[list[str], list[Contents]]:
    """The files whose totals are all of these parts, and the other parts that have counts."""
    every = contents_of(manifest.directory, split, parts)
    sharers = collections.Counter(own.counts.file for own in every if own.counts)
    whole = {c.file: None for *_, c in every if c and c.sharers == sharers[c.file]}
    rest = [own for own in every if own.counts and own.counts.file not in whole]
    return list(map(manifest.path_of, whole)), rest
