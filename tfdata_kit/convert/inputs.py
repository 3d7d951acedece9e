"""Turns what the user named into files, and a file into its uncompressed bytes."""

import bz2
import contextlib
import lzma
import os
import re
import sys
import zipfile
import zlib
from collections.abc import Iterable
from typing import Any

import pyarrow as pa
from isal import igzip, isal_zlib

from tfdata_kit.convert.table import Notice
from tfdata_kit.errors import DataError, UsageError, counted, listing
from tfdata_kit.storage import filesystem, naming

STDIN = "-"

_TABLE_NAME = re.compile(r"\.(csv|tsv|psv|tab|parquet|pq)(\.(gz|bz2|xz|zst|zip))?$", re.IGNORECASE)
_HIVE_KEY = re.compile(r"(?:^|/)(\w+)=[^/]*(?=/)")
_BZIP2_MAGIC = re.compile(rb"BZh[1-9](1AY&SY|\x17rE8P\x90)")
_DECOMPRESSION_ERRORS: tuple[Any, ...] = (
    EOFError,
    OSError,
    lzma.LZMAError,
    zipfile.BadZipFile,
    zlib.error,
    RuntimeError,  # An encrypted zip.
    isal_zlib.error,
    pa.ArrowException,
)


def expand_inputs(inputs: Iterable[filesystem.PathLike]) -> tuple[list[str], list[Notice]]:
    """The files that paths, globs and directories stand for, each once, in order."""
    files: dict[str, str] = {}
    skipped: list[str] = []
    repeated: list[str] = []
    for pattern in map(filesystem.normalize, inputs):
        literal = pattern == STDIN or filesystem.exists(pattern)
        matches = [pattern] if literal else filesystem.glob(pattern)
        if not matches or not pattern:
            raise filesystem.not_found(pattern, "No file matches")
        for match in matches:
            is_directory = match != STDIN and filesystem.is_directory(match)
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
    if keys := {key for path in files.values() for key in _HIVE_KEY.findall(path)}:
        text = f"The directories' names hold {listing(sorted(keys))}, which do not become columns."
        notices.append(Notice(text, True))
    return list(files.values()), notices


def _tables_in(directory: str, skipped: list[str]) -> list[str]:
    paths = [
        p for p in filesystem.walk(directory) if not naming.split_of_shard(os.path.basename(p))
    ]
    if not paths:
        raise filesystem.not_found(directory, "No files in the directory")
    if not any(map(_TABLE_NAME.search, paths)):
        return paths
    skipped += [path for path in paths if not _TABLE_NAME.search(path)]
    return list(filter(_TABLE_NAME.search, paths))


def is_replayable(path: str) -> bool:
    """False for stdin and pipes, which can be read only once."""
    return path != STDIN and filesystem.is_replayable(path)


class InputStream:
    """The bytes of one input. Compression is recognised by content."""

    def __init__(self, path: str) -> None:
        self.name = "<stdin>" if path == STDIN else path
        with contextlib.ExitStack() as stack:
            self._file = (
                sys.stdin.buffer
                if path == STDIN
                else stack.enter_context(filesystem.open_input(path))
            )
            self.magic = filesystem.read_exactly(self._file, 10)
            self._raw = filesystem.Peeked(self.magic, self._file)
            self.compression, self._stream = self._decompress(is_replayable(path))
            self.close = stack.pop_all().close

    @property
    def position(self) -> int:
        """How much of the file, as it is stored, has been read."""
        return self._file.tell() if self.compression == "zip" else self._raw.count

    def read(self, size: int) -> bytes:
        try:
            return filesystem.read_exactly(self._stream, size)
        except _DECOMPRESSION_ERRORS as error:
            if self.compression is None:
                raise
            raise self._damaged(self.compression, error) from None

    def _damaged(self, compression: str, error: Exception) -> DataError:
        return DataError(
            f"{self.name}: the {compression} data is damaged or cut off ({error}). "
            "Fetch or compress the file again."
        )

    def _decompress(self, seekable: bool) -> tuple[str | None, Any]:
        raw: Any = self._raw
        if self.magic.startswith(b"\x1f\x8b"):
            return "gzip", igzip.IGzipFile(fileobj=raw, mode="rb")
        if _BZIP2_MAGIC.match(self.magic):
            return "bzip2", bz2.BZ2File(raw)
        if self.magic.startswith(b"\xfd7zXZ\0"):
            return "xz", lzma.LZMAFile(raw)
        if self.magic.startswith(b"\x28\xb5\x2f\xfd") or self.magic[1:4] == b"\x2a\x4d\x18":
            return "zstd", pa.CompressedInputStream(pa.PythonFile(raw, mode="r"), "zstd")
        if self.magic.startswith((b"PK\x03\x04", b"PK\x05\x06")):
            if not seekable:
                raise DataError(
                    f"{self.name}: a zip archive cannot be piped. Name the file instead."
                )
            return "zip", self._only_member()
        return None, raw

    def _only_member(self) -> Any:
        try:
            archive = zipfile.ZipFile(self._file)
            names = [
                name
                for name in archive.namelist()
                if not name.endswith("/")
                and not name.startswith("__MACOSX/")
                and not os.path.basename(name).startswith(".")
            ]
            if len(names) == 1:
                return archive.open(names[0])
        except _DECOMPRESSION_ERRORS as error:
            raise self._damaged("zip", error) from None
        if "[Content_Types].xml" in names or "mimetype" in names:
            raise DataError(f"{self.name} is a spreadsheet workbook. Save the sheet as CSV.")
        raise DataError(
            f"{self.name} holds {counted(len(names), 'file')} ({listing(names, 5)}), and only an "
            "archive of one file can be read. Unzip it and name the files."
        )
