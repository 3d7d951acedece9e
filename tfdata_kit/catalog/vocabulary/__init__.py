"""The value counts that `--vocab` stores beside a split."""

import itertools
from collections.abc import Iterator
from typing import Any

from tfdata_kit.catalog.manifest import read_manifest
from tfdata_kit.catalog.selection import Selection
from tfdata_kit.catalog.vocabulary.files import Pair
from tfdata_kit.errors import UsageError, check_int, suggests_keywords, unknown_name
from tfdata_kit.io.filesystem import PathLike, StorageOptions, normalize
from tfdata_kit.spelling import both_ways, for_python

# Keras's lookup layers reserve these for unknown values, and refuse them in a vocabulary.
_KERAS_OOV_TOKENS = ("[UNK]", -1)


def _pairs(path: str, feature: str, split: str | None, selection: Selection) -> Iterator[Pair]:
    from tfdata_kit.catalog.vocabulary import merging  # Arrow is slow to import.

    manifest = selection.apply(read_manifest(path), [split])
    split = manifest.choose_split(split)
    if not isinstance(feature, str) or feature not in manifest.schema:
        raise unknown_name("feature", feature, manifest.schema)
    for _, batches in merging.read_vocabulary(manifest, split, [feature]):
        yield from itertools.chain.from_iterable(batches)
        return
    if feature not in merging.counted_features(manifest, split):  # Else it came after these rows.
        advice = for_python(both_ways("vocab", feature))
        raise UsageError(
            f"Split {split!r} has no vocabulary for {feature!r}. Convert it with {advice}."
        )


@suggests_keywords()
def value_counts(
    path: PathLike,
    feature: str,
    *,
    split: str | None = None,
    start: Any = None,
    end: Any = None,
    version: int | None = None,
    storage_options: StorageOptions = None,
) -> dict[str | int, int]:
    """Tells how often each value of a feature occurs in a split.

    Args:
        path: A dataset that was converted with `vocab=` or `--vocab`.
        feature: One of the columns that were named there.
        split: By default the only split, or else "train".
        start, end, version, storage_options: As in `load`.

    Returns:
        A dict from each value to its count, most frequent first.

    Example:
        >>> tk.value_counts("clicks", "user")
        {'ann': 3, 'bob': 2, 'cy': 1}
    """
    selection = Selection.of(start, end, version)
    return dict(_pairs(normalize(path, storage_options), feature, split, selection))


@suggests_keywords()
def vocabulary(
    path: PathLike,
    feature: str,
    *,
    split: str | None = None,
    min_count: int = 1,
    max_tokens: int | None = None,
    start: Any = None,
    end: Any = None,
    version: int | None = None,
    storage_options: StorageOptions = None,
) -> list[str | int]:
    """Lists the values of a feature, for Keras's `StringLookup` or `IntegerLookup`.

    The layers' own tokens for an unknown value, "[UNK]" and -1, are left out.

    Args:
        path, feature, split: As in `value_counts`.
        min_count: Leaves out the values that occur less often than this.
        max_tokens: The most values to return. By default all.
        start, end, version, storage_options: As in `load`.

    Returns:
        The values, most frequent first.

    Example:
        >>> tk.vocabulary("clicks", "user", min_count=2)
        ['ann', 'bob']
    """
    check_int("min_count", min_count, 1)
    if max_tokens is not None:
        check_int("max_tokens", max_tokens, 1)
    selection = Selection.of(start, end, version)
    pairs = _pairs(normalize(path, storage_options), feature, split, selection)
    frequent = itertools.takewhile(lambda pair: pair[1] >= min_count, pairs)
    kept = (value for value, _ in frequent if value not in _KERAS_OOV_TOKENS)
    return list(itertools.islice(kept, max_tokens))
