"""A vocabulary file: value counts as JSON, in total and by partition."""

import collections
import contextlib
import io
import json
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from typing import BinaryIO

from isal import isal_zlib

from tfdata_kit.catalog.manifest.fields import checking
from tfdata_kit.catalog.manifest.model import Span
from tfdata_kit.catalog.vocabulary.counter import ValueCounter
from tfdata_kit.io import filesystem
from tfdata_kit.io.json_stream import JsonStream

FORMAT_VERSION = 1
_UNREADABLE = "Cannot read {path}: {error}"

Value = str | int
Pair = tuple[Value, int]
Batches = Iterator[list[Pair]]  # Most frequent first.


class VocabularyWriter:
    """Takes the partitions' counts one by one, and holds them on a disk until the totals come."""

    def __init__(self) -> None:
        self._held: BinaryIO | None = None
        self._spans: dict[str, dict[str, Span]] = {}

    def add(self, partition: str, features: Mapping[str, ValueCounter]) -> None:
        self._held = self._held or tempfile.TemporaryFile()  # noqa: SIM115
        self._held.write(f'{", " * bool(self._spans)}"{partition}": '.encode())
        self._spans[partition] = _write_features(self._held, features)

    def write(
        self, file: BinaryIO, totals: Mapping[str, ValueCounter]
    ) -> dict[str, dict[str, Span]]:
        """Returns where each partition's counts of each feature are."""
        file.write(b'{"format_version": %d, "features": ' % FORMAT_VERSION)
        _write_features(file, totals)
        start = 0
        if self._held:
            file.write(b', "partitions": {')
            start = file.tell()
            self._held.seek(0)
            shutil.copyfileobj(self._held, file)
            file.write(b"}")
        file.write(b"}")
        return {
            partition: {n: span._replace(offset=start + span.offset) for n, span in spans.items()}
            for partition, spans in self._spans.items()
        }

    def close(self) -> None:
        with contextlib.suppress(OSError):  # After a full disk, closing raises that error again.
            if self._held:
                self._held.close()


def _write_features(file: BinaryIO, features: Mapping[str, ValueCounter]) -> dict[str, Span]:
    spans = {}
    file.write(b"{")
    for position, (name, counter) in enumerate(features.items()):
        file.write(f"{', ' * bool(position)}{json.dumps(name)}: ".encode())
        start, crc32 = file.tell(), 0
        for piece in counter.as_json():
            file.write(piece)
            crc32 = isal_zlib.crc32(piece, crc32)
        spans[name] = Span(start, file.tell() - start, crc32)
    file.write(b"}")
    return spans


def read_totals(path: str) -> Iterator[tuple[str, Batches]]:
    """Each feature and its batches, which last until the next feature is asked for."""
    with filesystem.open_input(path) as file, checking(path, _UNREADABLE):
        stream = JsonStream(file)
        for key in stream.members():
            if key == "features":
                for feature in stream.members():
                    yield feature, (batches := _checked(path, stream))
                    collections.deque(batches, 0)
                return
            if (value := stream.value()) and key == "format_version" and value > FORMAT_VERSION:
                raise ValueError("it has a newer format; upgrade tfdata_kit")


def read_piece(path: str, piece: bytes) -> Batches:
    """Of what a span holds."""
    return _checked(path, JsonStream(io.BytesIO(piece)))


def _checked(path: str, stream: JsonStream) -> Batches:
    with checking(path, _UNREADABLE):
        for batch in stream.batches():
            yield [(value, int(count)) for value, count in batch]
