"""The index files of format 2. A reader fetches the lines of its own parts, and no others."""

import dataclasses
import functools
import json
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, BinaryIO, TypeVar

from isal import isal_zlib

from tfdata_kit.catalog import naming
from tfdata_kit.catalog.manifest import fields
from tfdata_kit.catalog.manifest.fields import get, require
from tfdata_kit.catalog.manifest.model import Block, Contents, Counts, Part, Shard, Span, Split
from tfdata_kit.errors import DamagedData
from tfdata_kit.io import filesystem

Item = TypeVar("Item")
# Spans this close are fetched in one request, up to a size.
_GAP_BYTES, _REQUEST_BYTES = 1 << 16, 8 << 20


class Lazy(Sequence[Item]):
    """A list that is made at first use."""

    def __init__(self, make: Callable[[], list[Item]], size: int | None = None) -> None:
        self._make, self._size = make, size
        self._items: list[Item] | None = None

    def load(self) -> list[Item]:
        if self._items is None:
            self._items = self._make()
        return self._items

    def __getitem__(self, index: Any) -> Any:
        return self.load()[index]

    def __iter__(self) -> Iterator[Item]:
        return iter(self.load())

    def __len__(self) -> int:
        return len(self.load()) if self._size is None else self._size

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and self.load() == list(other)


class _LazyBlocks(Lazy[Block]):
    def __init__(self, path: str, span: Span, shard: Shard) -> None:
        super().__init__(self._fetch)
        self.place, self._shard = (path, span), shard

    def _fetch(self) -> list[Block]:
        return self.take(*read_spans([self.place]))

    def take(self, line: bytes) -> list[Block]:
        with fields.checking(self.place[0]):
            self._items = fields.read_blocks(json.loads(line), self._shard)
        return self._items


def load_blocks(shards: Iterable[Shard]) -> None:
    """Makes few requests, and those at once, where each shard by itself would make one."""
    every = (shard.blocks for shard in shards)
    absent = [own for own in every if isinstance(own, _LazyBlocks) and own._items is None]
    for blocks, line in zip(absent, read_spans([own.place for own in absent]), strict=True):
        blocks.take(line)


def read_spans(places: Sequence[tuple[str, Span]]) -> list[bytes]:
    requests: list[list[int]] = []
    for index in sorted(range(len(places)), key=places.__getitem__):
        if requests and _is_near(places[requests[-1][0]], places[requests[-1][-1]], places[index]):
            requests[-1].append(index)
        else:
            requests.append([index])

    def fetch(indices: list[int]) -> dict[int, bytes]:
        (path, first), last = places[indices[0]], places[indices[-1]][1]
        advice = (
            " Restore it. If a commit has dropped it since the dataset was opened, open it again."
        )
        try:
            size = last.offset + last.size - first.offset
            data = filesystem.read_range(path, first.offset, size)
        except FileNotFoundError:
            raise DamagedData(path, None, "the file is missing", advice) from None
        found = {}
        for index in indices:
            span = places[index][1]
            start = span.offset - first.offset
            found[index] = data[start : start + span.size]
            if isal_zlib.crc32(found[index]) != span.crc32:
                raise DamagedData(path, span.offset, "the data here fails its checksum", advice)
        return found

    results = filesystem.each(fetch, requests, places[0][0] if places else "")
    found = {index: data for result in results for index, data in result.items()}
    return [found[index] for index in range(len(places))]


def _is_near(first: tuple[str, Span], last: tuple[str, Span], new: tuple[str, Span]) -> bool:
    gap = new[1].offset - last[1].offset - last[1].size
    return (
        new[0] == last[0] and gap <= _GAP_BYTES and new[1].offset - first[1].offset < _REQUEST_BYTES
    )


def contents_of(directory: str, split: str, parts: Sequence[Part]) -> list[Contents]:
    absent = [part for part in parts if not part.contents]
    places = [(os.path.join(directory, naming.index_name(split, p.run)), p.span) for p in absent]
    paths = (path for path, _ in places)
    loaded = map(functools.partial(_contents, split), absent, paths, read_spans(places))
    return [part.contents or next(loaded) for part in parts]


def with_contents(directory: str, split: str, parts: Sequence[Part]) -> list[Part]:
    pairs = zip(parts, contents_of(directory, split, parts), strict=True)
    return [part._replace(contents=contents) for part, contents in pairs]


def _contents(split: str, part: Part, path: str, line: bytes) -> Contents:
    with fields.checking(path):
        entry, shards, counts = json.loads(line), [], None
        for own in get(entry, "shards", list):
            shard = fields.read_shard(own, split)
            blocks = _LazyBlocks(path, fields.read_span(own.get("blocks")), shard)
            shards.append(dataclasses.replace(shard, blocks=blocks))
        if stored := get(entry, "counts", dict, {}):
            require(naming.is_dataset_file(get(stored, "file", str)), "'file' is not valid")
            sharers, spans = get(stored, "sharers", int), fields.read_spans(stored, "spans")
            counts = Counts(stored["file"], sharers, spans)
        contents = Contents(shards, get(entry, "statistics", dict), counts)
        require(shards and Part.of(contents)[:4] == part[:4], "a part's counts do not add up")
    return contents


def _shards_of(directory: str, split: str, parts: Sequence[Part]) -> list[Shard]:
    return [shard for own in contents_of(directory, split, parts) for shard in own.shards]


def with_parts(split: Split, directory: str, name: str, parts: Sequence[Part]) -> Split:
    """The statistics stay as they are."""
    count = sum(part.shard_count for part in parts)
    shards = Lazy(functools.partial(_shards_of, directory, name, parts), count)
    return dataclasses.replace(split, parts=parts, shards=shards)


def write_index(file: BinaryIO, run: str, parts: Sequence[Part]) -> list[Part]:
    """Takes parts with their contents, and returns them with their places too."""

    def line(value: Any) -> Span:
        data, offset = (
            json.dumps(value, separators=(",", ":"), allow_nan=False).encode(),
            file.tell(),
        )
        file.write(data + b"\n")
        return Span(offset, len(data), isal_zlib.crc32(data))

    entries = []
    for part in parts:
        assert part.contents
        shards, figures, counts = part.contents
        listed = [vars(shard) | {"blocks": line(list(shard.blocks))} for shard in shards]
        stored = counts._asdict() if counts else {}
        entries.append({"shards": listed, "statistics": figures, "counts": stored})
    # After all blocks, so that the entries of a window are one request.
    return [p._replace(run=run, span=line(entry)) for p, entry in zip(parts, entries, strict=True)]
