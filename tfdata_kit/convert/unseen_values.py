"""Notices when a later split spells a `--vocab` column's values otherwise than train does.

New ids are ordinary, so absence alone is not enough: the new values must be train's own in
another spelling, or break their pattern, or train's must be a small set of classes.
"""

import itertools
import re
from collections.abc import Iterator

from tfdata_kit.catalog.manifest import Manifest
from tfdata_kit.catalog.vocabulary.counter import ValueCounter
from tfdata_kit.catalog.vocabulary.files import Pair, Value
from tfdata_kit.catalog.vocabulary.merging import read_vocabulary
from tfdata_kit.errors import excerpt
from tfdata_kit.tables.batch import Notice

# The commonest so many, on either side. Rarer ones cannot make up a set of classes.
VALUES_JUDGED = 20_000
_MOST_CLASSES = 50

Counts = dict[Value, int]


def commonest_in_train(earlier: Manifest | None, replaced: list[str]) -> dict[str, Counts]:
    """By feature. Empty unless a split that trains, and is not `replaced`, has a vocabulary."""
    splits = [name for name in earlier.splits if name not in replaced] if earlier else []
    split = splits[0] if len(splits) == 1 else "train"
    if not earlier or split not in splits:
        return {}
    return {name: _commonest(batches) for name, batches in read_vocabulary(earlier, split)}


def unseen_values(feature: str, known: Counts, counter: ValueCounter) -> list[Notice]:
    counts = _commonest(counter.most_common())
    absent = {value: count for value, count in counts.items() if value not in known}
    if not absent or not known:
        return []
    share = sum(absent.values()) / sum(counts.values())
    spellings = {_plain(value): value for value in reversed(known)}
    respelled = [value for value in absent if _plain(value) in spellings]
    if share >= 0.5 and 2 * sum(map(absent.__getitem__, respelled)) >= sum(absent.values()):
        examples, theirs = respelled[:3], [spellings[_plain(value)] for value in respelled[:3]]
    elif (share >= 0.5 and _leave_the_series(known, absent)) or (
        _are_classes(known, absent) and (share >= 0.5 or respelled)
    ):
        examples, theirs = (respelled or list(absent))[:3], list(known)[:5]
    else:
        return []
    return [
        Notice(
            f"Column {feature!r}: {share:.0%} of its values are absent from the vocabulary to "
            f"train on, such as {_shown(examples)}, where that has {_shown(theirs)}. Spell them "
            "alike, or a lookup takes them for unknown.",
            True,
        )
    ]


def _commonest(batches: Iterator[list[Pair]]) -> Counts:
    return dict(itertools.islice(itertools.chain.from_iterable(batches), VALUES_JUDGED))


def _plain(value: Value) -> str:
    text = re.sub(r"[\s_]+|(?<=\w)-", "", str(value).casefold()).strip("'\".;")
    return re.sub(r"^0+(?=\d)|\.0+$", "", text)


def _shown(values: list[Value]) -> str:
    return ", ".join(excerpt(v) if isinstance(v, str) else str(v) for v in values)


def _pattern(value: Value) -> str:
    return re.sub(r"^[\da-f-]{8,}$|\d+", "#", str(value))


def _are_classes(known: Counts, absent: Counts) -> bool:
    seen_once = sum(count == 1 for count in known.values())
    if max(len(known), len(absent)) > _MOST_CLASSES or 2 * seen_once > sum(known.values()):
        return False
    # The users u11 and u12 only continue the series u1 to u10.
    series = {pattern for pattern in map(_pattern, known) if "#" in pattern}
    return len(known) <= 2 or not series.issuperset(map(_pattern, absent))


def _leave_the_series(known: Counts, absent: Counts) -> bool:
    """As user_11 does after u1 to u10."""
    series = set(map(_pattern, known))
    return len(known) > 5 and len(series) == 1 and series.isdisjoint(map(_pattern, absent))
