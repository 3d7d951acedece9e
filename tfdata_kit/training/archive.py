"""The checkpoint file: a ZIP of named pieces, which appears whole or not at all."""

import json
import os
import zipfile
import zlib
from typing import Any

from tfdata_kit.errors import DataError, UsageError
from tfdata_kit.io import filesystem
from tfdata_kit.io.atomic import AtomicFile

FORMAT_VERSION = 1
FILE_NAME = "checkpoint.tdk"
_HEADER = "checkpoint.json"


def archive_path(path: filesystem.PathLike) -> str:
    """Any name but one that ends in .tdk is a directory, and stands for the checkpoint in it."""
    text = filesystem.normalize(path)
    if filesystem.is_remote(text):
        raise UsageError(f"A checkpoint needs a local or mounted path, unlike {text!r}.")
    return text if text.endswith(".tdk") else os.path.join(text, FILE_NAME)


def write_archive(path: str, kind: str, pieces: dict[str, Any]) -> None:
    os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
    with (
        AtomicFile(path, is_only_writer=True).committing() as file,
        zipfile.ZipFile(file, "w") as archive,
    ):
        archive.writestr(_HEADER, json.dumps({"format_version": FORMAT_VERSION, "kind": kind}))
        for piece, data in pieces.items():
            archive.writestr(piece, data)


def read_archive(path: str, kind: str) -> dict[str, bytes]:
    try:
        with zipfile.ZipFile(path) as archive:
            pieces = {name: archive.read(name) for name in archive.namelist()}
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
