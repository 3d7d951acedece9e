"""Reads one file of records from start to end: any container, framing, codec and record type."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Any, Protocol

import numpy as np

from tfdata_kit.errors import DamagedData, DataError, excerpt, warn_data
from tfdata_kit.formats import detection
from tfdata_kit.formats.block_codec import BLOCK_BYTES
from tfdata_kit.formats.record_types import CompressionType, FeaturePruningType, PbType
from tfdata_kit.io import decompression, filesystem
from tfdata_kit.io.byte_stream import STDIN, FileStream, StdinStream
from tfdata_kit.native.conversion import SEQUENCE_EXAMPLE, convert_records, score_records
from tfdata_kit.native.framing import TFRECORD_OVERHEAD, Framing, Scan, Stop
from tfdata_kit.native.records import Records

_HEAD_BYTES = 1 << 16
_LONGEST_HEAD = 64 << 20
_SUSPICIOUS_EMPTY_RUN = 16
_RECORDS_PER_BLOCK = 1 << 15
_NOTHING = Records.join([])


@dataclass(frozen=True)
class FileFormat:
    """How to read files. TFRecord files are recognised by content, and need no `framing`.

    Attributes:
        input_type: None to guess it, and then the `output_type` is the usual one for it.
        framing: None to guess it.
        table: For files of a table, the arguments of `TABLE_READERS["parquet"]`.
    """

    input_type: PbType | None = None
    output_type: PbType | None = None
    pruning: FeaturePruningType = FeaturePruningType.PRUNING_RAW_FEATURE
    framing: Framing | None = None
    compression: CompressionType = CompressionType.UNKNOW
    allow_snappy: bool = True
    block_bytes: int = BLOCK_BYTES
    skip_damage: bool = False
    table: dict[str, Any] | None = None

    def to_json(self) -> dict[str, Any]:
        """A cache is named by this, so a field that was added later is there only if it is set."""
        return {name: v for name, v in asdict(self).items() if name != "table" or v is not None}

    @classmethod
    def from_json(cls, values: dict[str, Any]) -> FileFormat:
        kinds = {
            "input_type": PbType,
            "output_type": PbType,
            "pruning": FeaturePruningType,
            "framing": Framing,
            "compression": CompressionType,
        }
        typed: dict[str, Any] = {
            name: kind(values[name]) for name, kind in kinds.items() if values[name] is not None
        }
        return cls(**values | typed)


class BlockReader(Protocol):
    def read(self) -> Records | None:
        """The next block, which may be empty; None at the end."""

    def close(self) -> None: ...


# Tables are a later layer, which enters its readers here.
TABLE_READERS: dict[str, Callable[[str, FileFormat], BlockReader]] = {}


def open_records(path: str, file_format: FileFormat, *, peek: bool = False) -> BlockReader:
    if file_format.table is None:
        return RecordFile(path, file_format, peek=peek)
    return TABLE_READERS["parquet"](path, file_format)


def open_stream(path: str, file_format: FileFormat, peek: bool) -> FileStream | StdinStream:
    def choose(head: bytes) -> str | None:
        stated = file_format.compression
        codec = stated.name.lower() if stated else _detected_codec(path, head)
        return (
            None if codec == "no" or (codec == "snappy" and not file_format.allow_snappy) else codec
        )

    if path == STDIN:
        return StdinStream(choose, peek)
    return FileStream(path, filesystem.open_input(path), choose)


def _detected_codec(path: str, head: bytes) -> str | None:
    return None if detection.is_tfrecord(head) else decompression.detect(path, head, is_text=False)


def usual_output(input_type: PbType) -> PbType:
    return PbType.EXAMPLE if input_type is PbType.EXAMPLEBATCH else input_type


class RecordFile:
    """Good records are all handed out before the damage that follows them is raised.

    Attributes:
        framing: None for a TFRecord file.
    """

    def __init__(self, path: str, file_format: FileFormat, *, peek: bool = False) -> None:
        self._format = file_format
        self._stream = open_stream(path, file_format, peek)
        self.name = self._stream.name
        self.framing = file_format.framing
        self.input_type = file_format.input_type or PbType.TF_EXAMPLE
        self.is_empty = False
        self._data = b""
        self._offset = 0  # Of `_data` in the decompressed file.
        self._position = 0  # In `_data`, of the first frame not yet handed out.
        self._at_end = self._finished = False
        self._empty_run = 0
        self._stream_error: DataError | None = None
        self._head: tuple[bytes, bool] | None = None

    @property
    def codec(self) -> str | None:
        return self._stream.codec

    def close(self) -> None:
        self._finished = True
        self._stream.close()

    def read(self) -> Records | None:
        """The next block, which may be empty; None at the end."""
        try:
            return None if self._finished else self._next_block()
        except DamagedData as damage:
            self.close()
            if not self._format.skip_damage:
                raise
            warn_data(f"Skipped the rest of a file. {damage}")
            return None

    def _fill(self, size: int) -> bool:
        """Reads until `size` bytes are waiting. False if stdin has gone quiet before that."""
        pieces = [self._data[self._position :]]
        have, quiet = len(pieces[0]), False
        while have < size and not self._at_end and not quiet:
            try:
                piece = self._stream.read()
            except DataError as error:
                piece, self._stream_error = None, error
            self._at_end, quiet = (
                piece is None,
                piece == b"" and isinstance(self._stream, StdinStream),
            )
            pieces.append(piece or b"")
            have += len(pieces[-1])
        self._offset += self._position
        self._data, self._position = b"".join(filter(None, pieces)), 0
        return not quiet

    def identify(self) -> bool:
        """Settles the layout from the file's start. False if stdin has not yet sent enough."""
        if self._head is not None:
            return True
        size = _HEAD_BYTES
        while True:
            if not self._fill(size) and len(self._data) < 12:
                return False
            head = (self._data[:size], self._at_end and len(self._data) <= size)
            if self._settle_layout(head, size >= _LONGEST_HEAD or len(self._data) < size):
                self._head = head
                return True
            size *= 16

    def _settle_layout(self, head: tuple[bytes, bool], is_last_try: bool) -> bool:
        stated = self._format
        self.is_empty = not head[0]
        framings: list[Framing | None] = (
            [None] if detection.is_tfrecord(head[0]) else [*detection.FRAMINGS]
        )
        if framings == [None]:
            self.framing = None
        elif stated.framing is not None:
            framings = [stated.framing]
        if self.is_empty or (stated.input_type and len(framings) == 1):
            self._check_no_better_framing(head)
            return True
        types = [stated.input_type] if stated.input_type else detection.RECORD_TYPES
        best = detection.fits(*head, framings, types)[0]
        if best.clean <= 0 and not (is_last_try or detection.is_text(head[0])):
            return False
        if best.clean <= 0:
            best = detection.fits(*head, framings, types, forgiving=True)[0]
        if best.clean <= 0 and len(framings) > 1:
            cause = f"; {self._stream_error}" if self._stream_error else ""
            raise DamagedData(
                self.name,
                0,
                f"this is neither a TFRecord file nor framed records of a known type{cause}",
                _table_advice(head[0]),
            )
        self.framing = best.framing
        self.input_type = best.record_type if best.clean > 0 else types[0]
        if stated.framing is not None:
            self._check_no_better_framing(head)
        if self.framing is None and not stated.input_type:
            first = detection.scan(head[0], 16, None)
            records = Records.inside(head[0], first.starts, first.sizes)
            if score_records(records, SEQUENCE_EXAMPLE) > score_records(records, self.input_type):
                self.input_type = PbType.TF_EXAMPLE  # Whose reader says what these are.
        return True

    def _check_no_better_framing(self, head: tuple[bytes, bool]) -> None:
        """Wrong flags can parse: zero headers pass for empty records, and records for sort ids."""
        if self.framing is None or self.is_empty:
            return
        found = detection.fits(*head, detection.FRAMINGS, [self.input_type])
        own, best = next(fit for fit in found if fit.framing == self.framing), found[0]
        if not (best.rank > own.rank and best.reaches_end and best.clean > 0 and not best.empty):
            return
        self._head = head
        problem = f"it does not have the framing ({self.framing.describe()})"
        if best.clean > 1 or not own.reaches_end or own.clean < 1:
            raise self._damage(0, problem)
        warn_data(f"Perhaps {self._damage(0, problem)}")

    def _next_block(self) -> Records | None:
        if not self.identify():
            return _NOTHING
        limit = self._format.block_bytes
        while True:
            waiting = memoryview(self._data)[self._position :]
            frames = detection.scan(waiting[:limit], _RECORDS_PER_BLOCK, self.framing)
            if len(frames.starts) and (len(waiting) >= limit // 4 or self._at_end or self._is_live):
                return self._hand_out(frames)
            if frames.stop is Stop.BAD_PAYLOAD_CRC and not len(frames.starts):
                return self._reject(frames.claimed + TFRECORD_OVERHEAD, frames.fault())
            if frames.stop not in (Stop.NEEDS_MORE, Stop.OUTPUT_FULL) and not len(frames.starts):
                raise self._damage(self._position, frames.fault())
            if len(waiting) > limit:
                limit *= 2
            elif not self._at_end:
                # Doubling, never the claimed length: a wrong flag can claim anything.
                if not self._fill(max(limit // 2, 2 * len(waiting), 1)) and len(self._data) == len(
                    waiting
                ):
                    return _NOTHING
            elif self._stream_error or waiting:
                raise self._damage(self._position, str(self._stream_error or frames.fault()))
            else:
                self.close()
                if self._empty_run >= _SUSPICIOUS_EMPTY_RUN:
                    warn_data(
                        f"{self.name} ends in {self._empty_run:,} empty records. Frames have no "
                        "checksum, so these may be zeros that a crashed writer left."
                    )
                return None

    @property
    def _is_live(self) -> bool:
        return isinstance(self._stream, StdinStream)

    def _hand_out(self, frames: Scan) -> Records:
        records = Records.inside(self._data, frames.starts + self._position, frames.sizes)
        ends = frames.starts + frames.sizes + (4 if self.framing is None else 0)
        output_type = self._format.output_type or usual_output(self.input_type)
        consumed = len(records)
        if output_type is not PbType.PLAINTEXT:
            types = (self.input_type, output_type, self._format.pruning)
            records, consumed, error = convert_records(records, frames.keys, *types)
            if error and not consumed:
                return self._reject(int(ends[0]), error)
        self._position += int(ends[consumed - 1])
        if self.framing is not None:
            filled = np.flatnonzero(frames.sizes[:consumed])
            self._empty_run = (
                consumed - 1 - int(filled[-1]) if len(filled) else self._empty_run + consumed
            )
        return records

    def _reject(self, size: int, problem: str) -> Records:
        """For a bad record whose frame is intact, so that the next one can still be found."""
        damage = self._damage(self._position, problem)
        if not self._format.skip_damage:
            raise damage
        warn_data(f"Skipped 1 record. {damage}")
        self._position += size
        return _NOTHING

    def _damage(self, position: int, problem: str) -> DamagedData:
        stream, advice = self._stream, ""
        if stream.codec != (detected := _detected_codec(self.name, stream.head)):
            advice = f" By its content, the file's compression is {(detected or 'no').upper()}."
        elif "SequenceExample" in problem:
            advice = (
                " Read it with output_pb_type=PbType.PLAINTEXT and tf.io.parse_sequence_example."
            )
        elif self._head:
            framings = [None] if self.framing is None else detection.FRAMINGS
            found = detection.fits(*self._head, framings, detection.RECORD_TYPES)
            advice = detection.advice(found, self.framing, self.input_type) or _table_advice(
                self._head[0]
            )
        inflated = stream.codec is not None
        return DamagedData(self.name, self._offset + position, problem, advice, inflated)


def _table_advice(head: bytes) -> str:
    if not (detection.is_text(head) or head.startswith((b"PAR1", b"\xff\xfe", b"\xfe\xff"))):
        return ""
    return (
        f" It starts {excerpt(head, 30)}. If it is a table, convert it first, with "
        "`tfdata-kit csv2tfrecord` or csv_to_tfrecord."
    )
