"""`RecordWriter`."""

from __future__ import annotations

import os
import struct
from typing import Any

import pyarrow as pa

from tfdata_kit.errors import DataError, UsageError, suggests_keywords, unknown_name
from tfdata_kit.formats.block_codec import BLOCK_BYTES, BlockCodec, PackedBlock
from tfdata_kit.formats.record_types import CompressionType, data_source_key, member_of
from tfdata_kit.io import filesystem, snappy
from tfdata_kit.io.decompression import SUFFIXES
from tfdata_kit.native.framing import MAX_RECORD_BYTES, Framing, frame_tfrecords

_WORD = struct.Struct("<Q")
_BLOCK_CODECS = {CompressionType.GZIP: "gzip", CompressionType.ZLIB: "zlib"}


class RecordWriter:
    """Writes a file of records, in a `with` block or until `close`.

    The file appears, replacing any other of its name, only once it is closed without an error.

    Args:
        path: The file to write.
        container: "framed" for Monolith's frames, or "tfrecord". By default "tfrecord" if the
            file's name holds "tfrec", and else "framed", which then refuses `tf.train.Example`s.
        compression: "none", "snappy" (Hadoop's), "gzip", "zlib" or "zstd". By default it follows
            the suffix: .snappy, .gz, .zlib or .zst.
        has_sort_id, kafka_dump, kafka_dump_prefix, lagrangex_header: What each frame's header
            holds, as in `FilePBDataset`, and with the same defaults.

    Example:
        >>> with tk.RecordWriter("notes.tfrecord.gz") as writer:
        ...     writer.write(b"hello")
        >>> [record.numpy() for record in tf.data.TFRecordDataset("notes.tfrecord.gz", "GZIP")]
        [b'hello']
    """

    @suggests_keywords()
    def __init__(
        self,
        path: filesystem.PathLike,
        *,
        container: str | None = None,
        compression: str | CompressionType | None = None,
        has_sort_id: bool | None = None,
        kafka_dump: bool = False,
        kafka_dump_prefix: bool = False,
        lagrangex_header: bool = False,
    ) -> None:
        self._path = filesystem.normalize(path)
        if not (name := os.path.basename(self._path)):
            raise UsageError(f"RecordWriter writes a file, which {self._path!r} is not.")
        flags = (has_sort_id is not None, kafka_dump, kafka_dump_prefix, lagrangex_header)
        asked = container or ("tfrecord" if "tfrec" in name.lower() else None)
        self._is_framed_by_default = not (asked or any(flags))
        container = asked or "framed"
        if container not in ("framed", "tfrecord"):
            raise unknown_name("container", container, ("framed", "tfrecord"))
        if container == "tfrecord" and (
            has_sort_id or kafka_dump or kafka_dump_prefix or lagrangex_header
        ):
            raise UsageError("A TFRecord file has no header flags. Pass container='framed'.")
        self._framing = (
            None
            if container == "tfrecord"
            else Framing.of(
                has_sort_id=has_sort_id is None or has_sort_id,
                kafka_dump=kafka_dump,
                kafka_dump_prefix=kafka_dump_prefix,
                lagrangex_header=lagrangex_header,
            )
        )
        by_name = SUFFIXES.get(os.path.splitext(name)[1].lower(), "none")
        self._compression = member_of(
            CompressionType, "compression", compression or 0
        ) or member_of(CompressionType, "compression", by_name)
        self._codec = BlockCodec(_BLOCK_CODECS.get(self._compression, "none"))
        self._blocks: list[PackedBlock] = []
        self._waiting: list[bytes] = []
        self._waiting_bytes = 0
        self._file = filesystem.new_file(self._path)
        self._file.write(self._codec.header())

    def write(
        self, record: Any, *, sort_id: bytes | str = b"", data_source: str | None = None
    ) -> None:
        """Adds one record to the file.

        Args:
            record: A protobuf message, or its bytes.
            sort_id: The frame's sort id, for a framing that has one.
            data_source: The source's name, for a lagrangex header. By default the header takes the
                message's `data_source_key`, or 0 for bytes.

        Example:
            >>> with tk.RecordWriter("events", lagrangex_header=True) as writer:
            ...     writer.write(tk.Instance(fid=[7]), data_source="pc")
            >>> [record] = tk.PBDataset("events", lagrangex_header=True)
            >>> tk.Instance.FromString(record.numpy()).data_source_key == tk.data_source_key("pc")
            True
        """
        if self._file.closed:
            raise UsageError(f"The writer of {self._path} is closed.")
        is_message = hasattr(record, "SerializeToString")
        if isinstance(record, str):
            raise TypeError("write takes a protobuf message or bytes, not text.")
        descriptor = getattr(record, "DESCRIPTOR", None)
        if (
            self._is_framed_by_default
            and descriptor
            and descriptor.full_name.startswith("tensorflow.")
        ):
            raise UsageError(
                f"TensorFlow could not read {self._path}. Pass container='tfrecord', or 'framed'."
            )
        payload = record.SerializeToString() if is_message else bytes(memoryview(record))
        if len(payload) > MAX_RECORD_BYTES:
            raise DataError(f"A record of {len(payload):,} bytes is above the limit of 256 MiB.")
        framing = self._framing or Framing(0)
        for given, flag in (
            (sort_id, Framing.has_sort_id),
            (data_source is not None, Framing.lagrangex_header),
        ):
            if given and flag not in framing:
                raise UsageError(f"Only a file with {flag.name}=True has a place for that.")
        if self._framing is not None:
            key = (
                getattr(record, "data_source_key", 0)
                if data_source is None
                else data_source_key(data_source)
            )
            sort_id = sort_id.encode() if isinstance(sort_id, str) else sort_id
            payload = frame(payload, framing, sort_id, key)
        self._waiting.append(payload)
        self._waiting_bytes += len(payload) + 16
        if self._waiting_bytes >= BLOCK_BYTES:
            self._flush()

    def _flush(self) -> None:
        frames: Any = (
            frame_tfrecords(self._waiting) if self._framing is None else b"".join(self._waiting)
        )
        if self._compression is CompressionType.SNAPPY:
            data = snappy.compress(bytes(frames))
        elif self._compression is CompressionType.ZSTD:
            data = pa.compress(frames, "zstd")
        else:
            block, data = self._codec.pack(frames, len(self._waiting))
            self._blocks.append(block)
        self._file.write(data)
        self._waiting, self._waiting_bytes = [], 0

    def close(self) -> None:
        """Finishes the file, and makes it appear under its name.

        Example:
            >>> import os
            >>> writer = tk.RecordWriter("events")
            >>> os.path.exists("events")
            False
            >>> writer.close()
            >>> os.path.exists("events")
            True
        """
        if not self._file.closed:
            with self._file.committing() as file:
                if self._waiting:
                    self._flush()
                file.write(self._codec.trailer(self._blocks))

    def __enter__(self) -> RecordWriter:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind is None:
            self.close()
        else:
            self._file.discard()


def frame(payload: bytes, framing: Framing, sort_id: bytes = b"", key: int = 0) -> bytes:
    return _header(framing, sort_id, key) + _WORD.pack(len(payload)) + payload


def _header(framing: Framing, sort_id: bytes, key: int) -> bytes:
    if Framing.lagrangex_header in framing:
        if key & 0xFF:
            raise DataError(f"A lagrangex header has no room for the low byte of the key {key:#x}.")
        return _WORD.pack(key)
    prefix = bytes(16) if Framing.kafka_dump_prefix in framing else b""
    identifier = _WORD.pack(len(sort_id)) + sort_id if Framing.has_sort_id in framing else b""
    return prefix + identifier + (bytes(8) if Framing.kafka_dump in framing else b"")
