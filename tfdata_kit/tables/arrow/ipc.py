"""One Arrow IPC input: a file, which Feather 2 is too, or a stream."""

import contextlib
import functools
import tempfile
import weakref
from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from tfdata_kit.errors import DataError
from tfdata_kit.io import filesystem
from tfdata_kit.tables.arrow.frame_source import FrameSource
from tfdata_kit.tables.paths import IPC_FILE_MAGIC, InputStream, is_replayable


def ipc_source(path: str, stream: InputStream) -> FrameSource:
    copy, size = None, filesystem.size(path) if is_replayable(path) else None
    if stream.compression or size is None:  # A file's schema is at its end.
        copy = tempfile.NamedTemporaryFile(prefix="tfdata_kit_")  # noqa: SIM115
        while piece := stream.read(1 << 20):
            copy.write(piece)
        copy.flush()
    place = copy.name if copy else filesystem.absolute(path)
    with _opened(stream.name, place) as reader:
        schema = reader.schema
    source = FrameSource(stream.name, schema, functools.partial(_batches, stream.name, place), size)
    source.is_portable = copy is None
    if copy:
        weakref.finalize(source, copy.close)
    return source


@contextlib.contextmanager
def _opened(name: str, path: str) -> Iterator[Any]:
    with filesystem.open_input(path) as file:
        is_file = file.read(len(IPC_FILE_MAGIC)) == IPC_FILE_MAGIC
        file.seek(0)
        try:
            yield (pa.ipc.open_file if is_file else pa.ipc.open_stream)(file)
        except (pa.ArrowException, OSError) as error:
            raise DataError(
                f"{name} is not a readable Arrow IPC file: {error}. If it is damaged, fetch or "
                "write it again."
            ) from None


def _batches(name: str, path: str, _: list[str]) -> Iterator[pa.RecordBatch]:
    with _opened(name, path) as reader:
        is_file = isinstance(reader, pa.ipc.RecordBatchFileReader)
        for batch in map(reader.get_batch, range(reader.num_record_batches)) if is_file else reader:
            batch.validate(full=True)  # The format has no checksum, and native code reads it next.
            yield batch
