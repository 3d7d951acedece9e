"""Divides inputs into stretches that other processes can read for themselves."""

import functools
import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from tfdata_kit.tables.source import Chunk, Source


class Range(NamedTuple):
    """Some of one input, between two of its `borders`."""

    source: Source
    positions: Mapping[str, int]
    start: Any
    end: Any


Stretch = list[Range]


def chunks_of(stretch: Stretch) -> Iterator[Chunk]:
    for source, positions, start, end in stretch:
        yield from source.chunks_between(positions, start, end)


def stretches(
    wholes: Sequence[Range], count: int, map_sources: Callable[[Any, Iterable[Any]], Iterable[Any]]
) -> list[Stretch]:
    """About `count` of them, in input order."""
    size = max(sum(whole.source.size or 0 for whole in wholes) // count, 1)
    large = [whole.source for whole in wholes if (whole.source.size or 0) > size]
    found = map_sources(functools.partial(_borders, size), large)
    borders = dict(zip(map(id, large), found, strict=True))
    result: list[Stretch] = []
    room = 0
    for whole in wholes:
        pairs = list(itertools.pairwise([None, *borders.get(id(whole.source), ()), None]))
        for start, end in pairs:
            if room <= 0:
                result.append([])
                room = size
            result[-1].append(whole._replace(start=start, end=end))
            room -= size if end else (whole.source.size or 0) // len(pairs)
    return result


def _borders(size: int, source: Source) -> list[Any]:
    return source.borders(size)
