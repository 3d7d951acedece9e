"""Puts the bytes of files in place of their paths."""

import itertools
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from tfdata_kit.errors import UsageError
from tfdata_kit.io import filesystem
from tfdata_kit.native.framing import MAX_RECORD_BYTES
from tfdata_kit.native.text import Text
from tfdata_kit.options.declarations import spell
from tfdata_kit.tables.batch import Tally
from tfdata_kit.tables.source import Cells, Chunk, Source, Table, WrappedSource

_CHUNK_BYTES = 8 << 20
_UNKNOWN_FILE_BYTES = 1 << 18  # In a store, asking each file's size would double the requests.


def _paths(
    table: Table, column: str, folder: str, na: list[bytes], rows: range
) -> list[str | None]:
    cells = table.cells[column]
    text, present = cells.text, cells.presence()
    names = (text[row] if present[row] and text[row] not in na else b"" for row in rows)
    paths = (os.fsdecode(name) for name in names)
    return [
        path and (path if filesystem.is_remote(path) else os.path.join(folder, path)) or None
        for path in paths
    ]


def _size(path: str | None) -> int:
    if path and filesystem.is_remote(path):
        return _UNKNOWN_FILE_BYTES
    return os.path.getsize(path) if path and os.path.isfile(path) else 0


def _content(path: str | None) -> bytes | str | None:
    """Or what is wrong."""
    if path is None:
        return None
    if not filesystem.is_replayable(path):
        return f"is no file: there is none at {path!r}"
    try:
        if _size(path) > MAX_RECORD_BYTES:
            return "is a file above a record's limit of 256 MiB"
        return filesystem.read_all(path)
    except (FileNotFoundError, PermissionError) as error:
        return f"cannot be read: {error.strerror or error}"


@dataclass
class _EmbeddingChunk:
    """Some rows of another, which is cut into cells once for each: that is little beside files."""

    chunk: Chunk
    rows: range
    folders: dict[str, str]
    na: list[bytes]

    def table(self) -> Table:
        whole, rows = self.chunk.table(), self.rows
        table = whole.take(np.arange(rows.start, rows.stop))
        if rows.start:
            table = replace(table, tally=Tally(), bad_rows=[])
        bad = {}
        for column, folder in self.folders.items():
            paths = _paths(whole, column, folder, self.na, rows)
            contents = list(filesystem.each(_content, paths, next(filter(None, paths), "")))
            remedy = f"Mend the path, name its folder with {spell('embed', column, 'DIR')}"
            for row, problem in enumerate(contents):
                if isinstance(problem, str):
                    bad[row] = table.bad_row(
                        row, column, table.cells[column].text[row], problem, remedy
                    )
            files = pa.array([c if isinstance(c, bytes) else b"" for c in contents], pa.binary())
            present = np.array([content is not None for content in contents], bool)
            table.cells[column] = Cells(Text.from_arrow(files), present)
        return table.without(bad) if bad else table


class EmbeddingSource(WrappedSource):
    """Args:
    folders: By column, where its relative paths start.
    """

    def __init__(self, source: Source, folders: dict[str, str], na: list[bytes]) -> None:
        super().__init__(source)
        for column in folders.keys() & source.list_columns:
            raise UsageError(f"{spell('embed', column)} needs one path a row, not a list.")
        self._folders, self._na = {c: filesystem.absolute(f) for c, f in folders.items()}, na
        self.exact_types = self.exact_types | dict.fromkeys(folders, "string")
        self.arrow_types = self.arrow_types | dict.fromkeys(folders, "binary")
        self.is_portable = False

    def chunks_between(self, positions: Mapping[str, int], start: Any, end: Any) -> Iterator[Chunk]:
        own = {name: self.columns[position] for name, position in positions.items()}
        folders = {name: self._folders[own[name]] for name in own if own[name] in self._folders}
        for chunk in self._source.chunks_between(positions, start, end):
            rows = range(len(table := chunk.table()))
            sizes = np.zeros(len(rows), np.int64)
            for column, folder in folders.items():
                sizes += np.array(
                    list(map(_size, _paths(table, column, folder, self._na, rows))), np.int64
                )
            cuts = np.flatnonzero(np.diff((np.cumsum(sizes) - sizes) // _CHUNK_BYTES)) + 1
            for first, last in itertools.pairwise([0, *cuts.tolist(), len(rows)]):
                yield _EmbeddingChunk(chunk, range(first, last), folders, self._na)
