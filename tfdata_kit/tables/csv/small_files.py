"""Reads small CSV files in common chunks, since Python's cost is per column and chunk."""

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np

from tfdata_kit.native.csv import last_row_border
from tfdata_kit.tables.csv.chunk import CsvChunk
from tfdata_kit.tables.csv.source import CHUNK_BYTES, CsvSource
from tfdata_kit.tables.ranges import Range
from tfdata_kit.tables.source import Source

_SMALL_BYTES, _JOINED_BYTES = CHUNK_BYTES // 2, 2 * CHUNK_BYTES


class SmallFiles(Source):
    format = "CSV"

    def __init__(self, members: Sequence[Source]) -> None:
        super().__init__(members[0].name, sum(own.size or 0 for own in members), True)
        self._members = members

    @property
    def members(self) -> Sequence[Source]:
        return self._members

    def chunks(self, positions: Mapping[str, int]) -> Iterator[CsvChunk]:
        waiting: list[CsvChunk] = []
        size = 0
        for chunk in itertools.chain.from_iterable(own.chunks(positions) for own in self.members):
            assert isinstance(chunk, CsvChunk)
            if waiting and (size >= _JOINED_BYTES or not _can_follow(chunk, waiting[-1])):
                yield _joined(waiting)
                waiting, size = [], 0
            waiting.append(chunk)
            size += len(chunk.data)
        yield _joined(waiting)


def with_small_files_joined(ranges: Iterable[Range]) -> list[Range]:
    """The groups depend on the files' sizes alone, so that every machine forms the same."""
    groups: list[list[Range]] = []
    room = 0
    for own in ranges:
        size = own.source.size if isinstance(own.source, CsvSource) else None
        is_small = size is not None and size < _SMALL_BYTES
        if not (is_small and room > 0 and own.positions == groups[-1][0].positions):
            groups.append([])
            room = _JOINED_BYTES * is_small
        groups[-1].append(own)
        room -= size or 0
    return [
        first._replace(source=SmallFiles([r.source for r in (first, *rest)])) if rest else first
        for first, *rest in groups
    ]


def _can_follow(chunk: CsvChunk, before: CsvChunk) -> bool:
    """Not after an open quote, nor after a short row that might be cut off."""
    text = _ended(before.data)
    is_whole = last_row_border(text, before.layout.dialect) == len(text)
    return (
        chunk.layout == before.layout
        and is_whole
        and (text is before.data or not chunk.layout.pads)
    )


def _ended(text: np.ndarray) -> np.ndarray:
    return np.append(text, np.uint8(ord("\n"))) if len(text) and text[-1] != ord("\n") else text


def _joined(chunks: list[CsvChunk]) -> CsvChunk:
    texts = [*(_ended(chunk.data) for chunk in chunks[:-1]), chunks[-1].data]
    offsets = itertools.accumulate(map(len, texts[:-1]), initial=0)
    return CsvChunk(
        np.concatenate(texts),
        [c.origins[0]._replace(offset=offset) for c, offset in zip(chunks, offsets, strict=True)],
        chunks[0].layout,
        chunks[0].positions,
        sum(chunk.input_bytes for chunk in chunks),
        [notice for chunk in chunks for notice in chunk.notices],
    )
