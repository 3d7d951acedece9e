"""The checkpoint file: a ZIP of named pieces, which appears whole or not at all."""

import io
import json
import os
import zipfile
import zlib
from collections.abc import Collection
from typing import Any

from tfdata_kit.errors import DataError
from tfdata_kit.io import filesystem
from tfdata_kit.io.stores import bucket_of

FORMAT_VERSION = 1
FILE_NAME = "checkpoint.tdk"
_HEADER = "checkpoint.json"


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
        archive.writestr(_HEADER, json.dumps({"format_version": FORMAT_VERSION, "kind": kind}))
        for piece, data in pieces.items():
            archive.writestr(piece, data)


def has_archive(path: str) -> bool:
    return filesystem.exists(path) and not filesystem.is_directory(path)


def read_archive(path: str, kind: str, only: Collection[str] | None = None) -> dict[str, bytes]:
    try:
        stored: Any = filesystem.open_input(path)
        with io.BufferedReader(stored) as file, zipfile.ZipFile(file) as archive:
            names = (n for n in archive.namelist() if only is None or n in (*only, _HEADER))
            pieces = {name: archive.read(name) for name in names}
        header = json.loads(pieces.pop(_HEADER))
        version = int(header["format_version"])
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, ValueError, TypeError) as error:
        raise DataError(f"{path} is damaged, or not a checkpoint of tfdata_kit: {error}") from None
    if version > FORMAT_VERSION:
        raise DataError(f"{path} has the newer format {version}. Upgrade tfdata_kit.")
    if header.get("kind") != kind:
        raise DataError(
            f"{path} is a {header.get('kind')} checkpoint, not a {kind} one. Use another path."
        )
    return pieces
