"""`Series`: the checkpoints that one path stands for."""

import json
import os
import re
from typing import Any, NamedTuple

from tfdata_kit.errors import warn_data
from tfdata_kit.io import filesystem
from tfdata_kit.io.stores import store_of
from tfdata_kit.io.uris import untagged
from tfdata_kit.pipeline.external_state import Pieces, below
from tfdata_kit.training.checkpoints.archive import (
    DamagedArchive,
    archive_path,
    has_archive,
    read_archive,
    write_archive,
)
from tfdata_kit.training.team import Team

_KIND = "pipeline"


class Saved(NamedTuple):
    """Attributes:
    damaged: The newer files that were passed over.
    """

    path: str
    pieces: Pieces
    damaged: list[str]

    @property
    def values(self) -> dict[str, Any]:
        return json.loads(self.pieces["values.json"])

    def input_of(self, team: Team) -> Pieces:
        """This worker's own position, if as many have saved theirs; else the first one's."""
        count = len({name.partition("/")[0] for name in self.pieces if name.startswith("input")})
        return below(f"input{team.rank or ''}" if count == team.size else "input", self.pieces)


class Series:
    """`name.tdk`, and where several are kept, the later `name.00000001.tdk` and so on."""

    def __init__(self, path: filesystem.PathLike, options: filesystem.StorageOptions) -> None:
        self.path = archive_path(path, options)
        self._directory, name = os.path.split(self.path)
        self._numbered = re.compile(re.escape(name.removesuffix("tdk")) + r"([0-9]{8})\.tdk")

    def _file(self, number: int) -> str:
        return f"{self.path.removesuffix('tdk')}{number:08d}.tdk" if number else self.path

    def numbers(self) -> list[int]:
        """Of the files that are there, oldest first."""
        directory = self._directory or "."
        names = store_of(directory).names(directory) if filesystem.is_directory(directory) else []
        later = sorted(int(match[1]) for match in map(self._numbered.fullmatch, names) if match)
        return [0] * has_archive(self.path) + later

    def read(self) -> Saved:
        """The newest that is whole."""
        faults: dict[str, DamagedArchive] = {}
        for path in map(self._file, reversed(self.numbers() or [0])):
            try:
                pieces = read_archive(path, _KIND)
            except DamagedArchive as fault:
                faults[path] = fault
                continue
            for reason in faults.values():
                warn_data(f"{reason}. Going on from the earlier {untagged(path)}.")
            return Saved(path, pieces, list(faults))
        raise DamagedArchive("; ".join(map(str, faults.values())))

    def write(self, pieces: Pieces, keep: int, damaged: list[str]) -> str:
        """Then removes all but the last `keep`, among which no damaged one counts."""
        numbers = self.numbers()
        is_numbered = keep > 1 or any(numbers)
        path = self._file(max(numbers, default=0) + 1 if is_numbered else 0)
        write_archive(path, _KIND, pieces)
        earlier = [file for file in map(self._file, numbers) if file != path]
        kept = [file for file in reversed(earlier) if file not in damaged][: keep - 1]
        if gone := [os.path.basename(file) for file in earlier if file not in kept]:
            filesystem.remove(self._directory, gone)
        return path
