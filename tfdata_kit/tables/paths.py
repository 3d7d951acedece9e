"""Turns what the user named into files, and a file into its uncompressed bytes."""

import contextlib
import os
import re
import sys
from collections.abc import Iterable

from tfdata_kit.catalog import naming
from tfdata_kit.errors import DataError, UsageError, counted, listing
from tfdata_kit.io import decompression, filesystem, uris
from tfdata_kit.io.byte_stream import FileStream
from tfdata_kit.tables.batch import Notice

STDIN_ARGUMENT = "-"
PARQUET_MAGIC = b"PAR1\x15"
IPC_FILE_MAGIC = b"ARROW1\0"

_TABLE_NAME = re.compile(
    r"\.(csv|tsv|psv|tab|parquet|pq|jsonl|ndjson|arrows?|feather|ipc)"
    r"(\.(gz|bz2|xz|zst|zip|lz4|snappy|zlib|deflate))?$",
    re.I,
)
_LATER_NAME = re.compile(r"\.(jsonl|ndjson|arrows?|feather|ipc)(\.\w+)?$", re.I)


def expand_inputs(inputs: Iterable[filesystem.PathLike]) -> tuple[list[str], list[Notice]]:
    """The files that paths, globs and directories stand for, each once, in order."""
    files: dict[str, str] = {}
    skipped: list[str] = []
    repeated: list[str] = []
    for pattern in map(filesystem.normalize, inputs):
        literal = pattern == STDIN_ARGUMENT or filesystem.exists(pattern)
        matches = [pattern] if literal else filesystem.glob(pattern)
        if not matches or not pattern:
            raise filesystem.not_found(pattern, "No file matches")
        for match in matches:
            is_directory = match != STDIN_ARGUMENT and filesystem.is_directory(match)
            for path in _tables_in(match, skipped) if is_directory else [match]:
                identity = path if filesystem.is_remote(path) else os.path.realpath(path)
                if identity in files:
                    repeated.append(path)
                files.setdefault(identity, path)
    if not files:
        raise UsageError("There is no input. Name CSV files, globs, directories, or - for stdin.")
    notices = []
    if skipped:
        text = f"Skipped {counted(len(skipped), 'file')} not named like a table"
        notices.append(Notice(f"{text}: {listing(skipped, 5)}. Name a file to have it read.", True))
    if repeated:
        notices.append(Notice(f"Read once, though named twice: {listing(repeated, 5)}.", True))
    return list(files.values()), notices


def _tables_in(directory: str, skipped: list[str]) -> list[str]:
    paths = [
        p for p in filesystem.walk(directory) if not naming.split_of_shard(os.path.basename(p))
    ]
    if not paths:
        raise filesystem.not_found(directory, "No files in the directory")
    if not any(map(_TABLE_NAME.search, paths)):
        return paths
    # These were not read at first, so they may lie beside a folder's tables as notes.
    if any(_TABLE_NAME.search(path) and not _LATER_NAME.search(path) for path in paths):
        skipped += filter(_LATER_NAME.search, paths)
        paths = [path for path in paths if not _LATER_NAME.search(path)]
    skipped += [path for path in paths if not _TABLE_NAME.search(path)]
    return list(filter(_TABLE_NAME.search, paths))


def is_replayable(path: str) -> bool:
    """False for stdin and pipes, which can be read only once."""
    return path != STDIN_ARGUMENT and filesystem.is_replayable(path)


def input_name(path: str) -> str:
    return "<stdin>" if path == STDIN_ARGUMENT else uris.untagged(path)


class InputStream:
    """The bytes of one input. Compression is recognised by content."""

    def __init__(self, path: str, name: str | None = None) -> None:
        self.name = name or input_name(path)
        with contextlib.ExitStack() as stack:
            file = (
                sys.stdin.buffer
                if path == STDIN_ARGUMENT
                else stack.enter_context(filesystem.open_input(path))
            )
            self._stream = FileStream(
                self.name, file, lambda head: decompression.detect(path, head, is_text=True)
            )
            self.magic, self.compression = self._stream.head[:10], self._stream.codec
            self._unread = memoryview(self._next_piece())
            self.is_ipc = bool(re.match(rb"(?s)ARROW1\0|\xff{4}..\0\0", self._unread[:8]))
            self._refuse_other_containers(bytes(self._unread[:265]))
            self.close = stack.pop_all().close

    def _refuse_other_containers(self, start: bytes) -> None:
        if start[257:] in (b"ustar\x0000", b"ustar  \0"):
            raise DataError(f"{self.name} is a tar archive. Unpack it and name the files.")
        if self.compression and start.startswith(PARQUET_MAGIC):
            raise DataError(f"{self.name} is Parquet inside {self.compression}. Unpack it first.")

    @property
    def position(self) -> int:
        """How much of the file, as it is stored, has been read."""
        return self._stream.position - (0 if self.compression else len(self._unread))

    def skip_to(self, offset: int) -> None:
        self._stream.skip_to(offset)
        self._unread = memoryview(b"")

    def read(self, size: int) -> bytes:
        """Fewer bytes only at the end."""
        parts = []
        while size and (piece := self._unread or memoryview(self._next_piece())):
            whole = piece.obj
            is_whole = isinstance(whole, bytes) and len(whole) == len(piece) <= size
            parts.append(bytes(whole if is_whole else piece[:size]))
            self._unread, size = piece[size:], size - len(parts[-1])
        return b"".join(parts)  # Of bytes alone, this lets go of the GIL.

    def _next_piece(self) -> bytes:
        try:
            while (piece := self._stream.read()) == b"":
                pass
        except DataError as error:
            raise DataError(f"{self.name}: {error}. Fetch or compress the file again.") from None
        return piece or b""
