"""The value counts that `--vocab` stores beside a split."""

import collections
import contextlib
import itertools
import json
import os
from collections.abc import Iterable, Iterator, Mapping
from typing import BinaryIO

from tfdata_kit.catalog import naming
from tfdata_kit.catalog.manifest import Manifest, read_manifest
from tfdata_kit.errors import DataError, UsageError, check_int, suggests_keywords, unknown_name
from tfdata_kit.io import filesystem
from tfdata_kit.io.json_stream import JsonStream
from tfdata_kit.spelling import both_ways, for_python

FORMAT_VERSION = 1

Value = str | int
Pair = tuple[Value, int]

# Keras's lookup layers reserve these for unknown values, and refuse them in a vocabulary.
_KERAS_OOV_TOKENS = ("[UNK]", -1)


def write_vocabulary(file: BinaryIO, features: Mapping[str, Iterable[list[Pair]]]) -> None:
    """Each feature comes as batches, most frequent first."""
    file.write(b'{"format_version": %d, "features": {' % FORMAT_VERSION)
    for position, (name, batches) in enumerate(features.items()):
        file.write(f"{', ' * bool(position)}{json.dumps(name)}: [".encode())
        for number, batch in enumerate(filter(None, batches)):
            file.write(
                b", " * bool(number) + json.dumps(batch, check_circular=False)[1:-1].encode()
            )
        file.write(b"]")
    file.write(b"}}")


def read_vocabulary(manifest: Manifest, split: str) -> Iterator[tuple[str, Iterator[list[Pair]]]]:
    """Each feature and its batches, which last until the next feature is asked for."""
    name = naming.vocabulary_name(split)
    if name not in manifest.splits[split].side_files:
        return
    shown = os.path.join(manifest.directory, name)

    def checked(stream: JsonStream) -> Iterator[list[Pair]]:
        with _reading(shown):
            for batch in stream.batches():
                yield [(value, int(count)) for value, count in batch]

    with filesystem.open_input(manifest.path_of(name)) as file, _reading(shown):
        stream = JsonStream(file)
        for key in stream.members():
            if key != "features":
                if (value := stream.value()) and key == "format_version" and value > FORMAT_VERSION:
                    raise ValueError("it has a newer format; upgrade tfdata_kit")
                continue
            for feature in stream.members():
                yield feature, (batches := checked(stream))
                collections.deque(batches, 0)


@contextlib.contextmanager
def _reading(path: str) -> Iterator[None]:
    try:
        yield
    except DataError:
        raise
    except (ValueError, TypeError, RecursionError) as error:
        raise DataError(f"Cannot read {path}: {error}") from None


def _pairs(path: filesystem.PathLike, feature: str, split: str | None) -> Iterator[Pair]:
    manifest = read_manifest(path)
    split = manifest.choose_split(split)
    if not isinstance(feature, str) or feature not in manifest.schema:
        raise unknown_name("feature", feature, manifest.schema)
    for name, batches in read_vocabulary(manifest, split):
        if name == feature:
            yield from itertools.chain.from_iterable(batches)
            return
    advice = for_python(both_ways("vocab", feature))
    raise UsageError(
        f"Split {split!r} has no vocabulary for {feature!r}. Convert it with {advice}."
    )


@suggests_keywords()
def value_counts(
    path: filesystem.PathLike, feature: str, *, split: str | None = None
) -> dict[str | int, int]:
    """How often each value of `feature` occurs in a split, most frequent first.

    Args:
        path: A dataset converted with `--vocab`.
        split: By default the only split, or else "train".
    """
    return dict(_pairs(path, feature, split))


@suggests_keywords()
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
    frequent = itertools.takewhile(lambda pair: pair[1] >= min_count, _pairs(path, feature, split))
    kept = (value for value, _ in frequent if value not in _KERAS_OOV_TOKENS)
    return list(itertools.islice(kept, max_tokens))
