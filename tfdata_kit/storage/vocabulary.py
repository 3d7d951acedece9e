"""The value counts that `--vocab` stores beside a split."""

import json
import os
from collections import Counter

from tfdata_kit.errors import DataError, UsageError, check_int, unknown_name
from tfdata_kit.storage import filesystem, naming
from tfdata_kit.storage.manifest import read_manifest

FORMAT_VERSION = 1

# Keras's lookup layers reserve these for unknown values, and refuse them in a vocabulary.
_KERAS_OOV_TOKENS = ("[UNK]", -1)


def serialize_vocabulary(counts: dict[str, Counter]) -> bytes:
    features = {
        name: [
            [value.decode(errors="surrogateescape") if isinstance(value, bytes) else value, count]
            for value, count in sorted(counter.items(), key=lambda item: (-item[1], item[0]))
        ]
        for name, counter in counts.items()
    }
    return json.dumps({"format_version": FORMAT_VERSION, "features": features}).encode()


def value_counts(
    path: filesystem.PathLike, feature: str, *, split: str | None = None
) -> dict[str | int, int]:
    """How often each value of `feature` occurs in a split, most frequent first.

    Args:
        path: A dataset converted with `--vocab`.
        split: By default the only split, or else "train".
    """
    manifest = read_manifest(path)
    split = manifest.choose_split(split)
    if feature not in manifest.schema:
        raise unknown_name("feature", feature, manifest.schema)
    name = naming.vocabulary_name(split)
    counts = {}
    if name in manifest.splits[split].side_files:
        try:
            document = json.loads(filesystem.read_all(manifest.path_of(name)))
            if document["format_version"] > FORMAT_VERSION:
                raise ValueError("it has a newer format; upgrade tfdata_kit")
            counts = {key: dict(pairs) for key, pairs in document["features"].items()}
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise DataError(
                f"Cannot read {os.path.join(manifest.directory, name)}: {error}"
            ) from None
    if feature not in counts:
        raise UsageError(
            f"Split {split!r} has no vocabulary for {feature!r}. Convert it with --vocab {feature}."
        )
    return counts[feature]


def vocabulary(
    path: filesystem.PathLike,
    feature: str,
    *,
    split: str | None = None,
    min_count: int = 1,
    max_tokens: int | None = None,
) -> list[str | int]:
    """The values of `feature`, most frequent first, for `StringLookup` or `IntegerLookup`.

    The layers' own tokens for an unknown value, "[UNK]" and -1, are left out.
    """
    check_int("min_count", min_count, 1)
    if max_tokens is not None:
        check_int("max_tokens", max_tokens, 1)
    counts = value_counts(path, feature, split=split)
    kept = [v for v, count in counts.items() if count >= min_count and v not in _KERAS_OOV_TOKENS]
    return kept[:max_tokens]
