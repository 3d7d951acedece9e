"""Columns that Hive and Spark keep in the names of directories, as in `date=2024-01-01/`."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import unquote

import numpy as np

from tfdata_kit.io import uris
from tfdata_kit.native.text import Text
from tfdata_kit.tables.source import Cells, Chunk, Source, Table, WrappedSource

_PAIR = re.compile(r"(?:^|/)([^/=]+)=([^/]*)(?=/)")
_MISSING = "__HIVE_DEFAULT_PARTITION__"


def hive_keys(path: str) -> dict[str, str]:
    """Of two directories with one key, the inner one counts."""
    pairs = _PAIR.findall((uris.split(path) or ("", path))[1])
    return {_text(key): "" if value == _MISSING else _text(value) for key, value in pairs}


def _text(escaped: str) -> str:
    return unquote(escaped).encode(errors="backslashreplace").decode()


@dataclass
class _KeyedChunk:
    chunk: Chunk
    values: dict[str, str]

    def table(self) -> Table:
        table = self.chunk.table()
        own = {name: _repeated(value.encode(), len(table)) for name, value in self.values.items()}
        return replace(table, cells=table.cells | own)


def _repeated(value: bytes, rows: int) -> Cells:
    bounds = np.arange(rows + 1, dtype=np.int32) * len(value)
    return Cells(Text.between(np.frombuffer(value * rows, np.uint8), bounds))


class KeyedSource(WrappedSource):
    """With further columns that have one value each."""

    def __init__(self, source: Source, keys: dict[str, str]) -> None:
        super().__init__(source)
        self.columns, self._values = [*source.columns, *keys], list(keys.values())

    def chunks_between(self, positions: Mapping[str, int], start: Any, end: Any) -> Iterator[Chunk]:
        width = len(self._source.columns)
        own = {name: self._values[at - width] for name, at in positions.items() if at >= width}
        # Arrow gives no rows unless some column is read. No column is named "".
        inner = {name: at for name, at in positions.items() if at < width} or {"": 0}
        return (_KeyedChunk(c, own) for c in self._source.chunks_between(inner, start, end))
