"""The checkpoint file: a ZIP of named pieces, which appears whole or not at all."""

import contextlib
import errno
import io
import json
import os
import zipfile
import zlib
from collections.abc import Iterator
from typing import Any

from tfdata_kit.errors import DataError
from tfdata_kit.io import filesystem
from tfdata_kit.io.stores import bucket_of
from tfdata_kit.io.uris import untagged

FORMAT_VERSION = 2
FILE_NAME = "checkpoint.tdk"
_HEADER = "checkpoint.json"
_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
# `zipfile` raises a RuntimeError for flags that it does not know.
_SIGNS_OF_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    KeyError,
    ValueError,
    OverflowError,
    TypeError,
    RuntimeError,
)


class DamagedArchive(DataError):
    pass


def archive_path(path: filesystem.PathLike, options: filesystem.StorageOptions = None) -> str:
    """Any name but one that ends in .tdk is a directory, and stands for the checkpoint in it."""
    text = filesystem.normalize(path, options)
    if filesystem.is_remote(text):
        bucket_of(text)  # Refuses a store that cannot be written, before any training.
    return text if text.endswith(".tdk") else os.path.join(text, FILE_NAME)


def write_archive(path: str, kind: str, pieces: dict[str, Any]) -> None:
    with (
        filesystem.writing(path, is_only_writer=True) as file,
        zipfile.ZipFile(file, "w") as archive,
    ):
        header = {"format_version": FORMAT_VERSION, "kind": kind, "pieces": len(pieces)}
        archive.writestr(_HEADER, json.dumps(header))
        for piece, data in pieces.items():
            archive.writestr(piece, data)


def has_archive(path: str) -> bool:
    return filesystem.exists(path) and not filesystem.is_directory(path)


def read_archive(path: str, kind: str) -> dict[str, bytes]:
    try:
        stored: Any = filesystem.open_input(path)
        with io.BufferedReader(stored) as file, zipfile.ZipFile(file) as archive:
            # Each other method has errors of its own, and LZMA takes any memory that it is told to.
            if any(entry.compress_type not in _METHODS for entry in archive.infolist()):
                raise ValueError("it is compressed in an unknown way")
            pieces = {name: archive.read(name) for name in archive.namelist()}
        header = json.loads(pieces.pop(_HEADER))
        version = int(header["format_version"])
        if header.get("pieces", len(pieces)) != len(pieces):  # A ZIP's directory has no checksum.
            raise ValueError("some of it is missing")
    except (*_SIGNS_OF_DAMAGE, OSError) as error:
        if isinstance(error, OSError) and error.errno != errno.EINVAL:  # As of a negative offset.
            raise
        text = f"{untagged(path)} is damaged, or not a checkpoint of tfdata_kit: {error}"
        raise DamagedArchive(text) from None
    if version > FORMAT_VERSION:
        raise DataError(f"{path} has the newer format {version}. Upgrade tfdata_kit.")
    if header.get("kind") != kind:
        raise DataError(
            f"{path} is a {header.get('kind')} checkpoint, not a {kind} one. Use another path."
        )
    return pieces


@contextlib.contextmanager
def refusing(path: str, way_out: str = "start afresh with another path") -> Iterator[None]:
    """Makes a whole message of the reason why a checkpoint does not fit."""
    try:
        yield
    except DataError as reason:
        advice = "" if str(reason).endswith(".") else f". Undo that change, or {way_out}."
        raise DataError(f"The checkpoint {untagged(path)} does not fit: {reason}{advice}") from None
