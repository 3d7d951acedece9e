"""Reads files that have no index, each from its start.

The iterator's state is a small vector: a token, whether the end has come, and a position. The token
names the open reader in this process. A state restored from a checkpoint finds none, and opens one
at its position.
"""

import os
from typing import Any

import tensorflow as tf

from tfdata_kit.formats.interleave import Cycle, Interleaver
from tfdata_kit.formats.record_file import FileFormat
from tfdata_kit.io import filesystem, uris
from tfdata_kit.native.ops.python_callback import (
    PythonCallback,
    Reply,
    Request,
    new_token,
    release_dropped,
)
from tfdata_kit.native.records import Records
from tfdata_kit.pipeline.runtime.stepping import stepped_blocks

_readers: dict[int, Interleaver] = {}


def _read_files(request: Request) -> Reply:
    release_dropped()
    token, _, *position = request.numbers.tolist()
    if not token:  # So that even an error in the first block has a token to keep its reader under.
        return Reply(Records.join([]), [_new_token(), False, *position])

    def path_of(index: int) -> str:
        path = request.path(index)
        return path and uris.normalized(filesystem.absolute(path, request.settings["directory"]))

    reader = _readers.pop(token, None)
    if reader is None:
        file_format, cycle = (
            FileFormat.from_json(request.settings["format"]),
            Cycle(*request.settings["cycle"]),
        )
        reader = Interleaver(file_format, cycle, request.path_count, position, path_of)
    try:
        records = reader.read(path_of, request.settings["unit"])
    except BaseException:
        # The state stays as it was, and `ignore_errors` must not meet the same damage for ever.
        _readers[token] = reader
        raise
    token = _new_token()
    if records is not None:
        _readers[token] = reader
    state = [token, records is None, *reader.position()]
    return Reply(records or Records.join([]), state, request.settings["bundle_size"])


def _new_token() -> int:
    def close() -> None:
        if abandoned := _readers.pop(token, None):
            abandoned.close()

    token = new_token(close)
    return token


_READ_FILES = PythonCallback("read_files", _read_files)


def stream_blocks(
    paths: tf.Tensor, file_format: FileFormat, cycle: Cycle, bundle_size: int = 0, unit: int = 1
) -> tf.data.Dataset:
    """The blocks of the files in the vector `paths`, each of a multiple of `unit` records."""
    settings: dict[str, Any] = {
        "format": file_format.to_json(),
        "cycle": cycle,
        "directory": os.getcwd(),
    }
    settings |= {"bundle_size": bundle_size, "unit": unit}
    blocks = stepped_blocks(
        lambda state: _READ_FILES(settings, paths, state), Interleaver.start(cycle)
    )
    return blocks.prefetch(1)
