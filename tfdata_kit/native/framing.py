"""Finds the records in a run of frames."""

import enum
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tfdata_kit.native import core
from tfdata_kit.native.library import Buffer
from tfdata_kit.native.records import Records

MAX_RECORD_BYTES = 256 << 20
TFRECORD_HEADER = 12
TFRECORD_OVERHEAD = 16


class Framing(enum.IntFlag):
    """The parts of the header of one of Monolith's frames. Lagrangex replaces the others."""

    has_sort_id = 1
    kafka_dump = 2
    kafka_dump_prefix = 4
    lagrangex_header = 8

    @classmethod
    def of(cls, **flags: bool) -> "Framing":
        framing = cls(sum(cls[name] for name, is_on in flags.items() if is_on))
        return cls.lagrangex_header if cls.lagrangex_header in framing else framing

    def keywords(self) -> dict[str, bool]:
        return {name: flag in self for name, flag in Framing.__members__.items()}

    def describe(self) -> str:
        """As keywords for a file reader, where only `has_sort_id` is on by default."""
        shown = ["lagrangex_header"] if self & 8 else ["has_sort_id"]
        flags = self.keywords().items()
        return ", ".join(f"{name}={is_on}" for name, is_on in flags if is_on or name in shown)


class Stop(enum.IntEnum):
    NEEDS_MORE = 0
    OUTPUT_FULL = 1
    BAD_LENGTH_CRC = 2
    BAD_PAYLOAD_CRC = 3
    TOO_LONG = 4


class Scan(NamedTuple):
    starts: np.ndarray  # Of each payload.
    sizes: np.ndarray
    consumed: int  # The bytes of whole frames.
    stop: Stop
    claimed: int  # The length that the next frame claims, if it is known.
    keys: np.ndarray | None = None  # The data source keys in lagrangex headers.

    def fault(self) -> str:
        """What is wrong with the frame at `consumed`, given that no more bytes follow."""
        if self.stop is Stop.TOO_LONG:
            return f"a record claims {self.claimed:,} bytes, above the limit of 256 MiB"
        if self.stop is Stop.NEEDS_MORE:
            return "the data ends inside a record"
        if self.stop is Stop.OUTPUT_FULL:
            return "there are more records than expected"
        part = "length" if self.stop is Stop.BAD_LENGTH_CRC else "content"
        return f"a record's {part} fails its CRC"


def scan_tfrecords(data: Buffer, capacity: int, *, check_crcs: bool) -> Scan:
    """Finds up to `capacity` records at the start of `data`."""
    starts, sizes = np.empty((2, capacity), np.int64)
    end = np.empty(3, np.uint64)
    limits = (check_crcs, MAX_RECORD_BYTES, capacity)
    count = core.scan_tfrecords(data, len(data), *limits, starts, sizes, end)
    consumed, stop, claimed = end.tolist()
    return Scan(starts[:count], sizes[:count], consumed, Stop(stop), claimed)


def encoded_records(frames: Buffer, count: int) -> Records:
    """Of TFRecord frames that this process has just made, and so need no check."""
    scan = scan_tfrecords(frames, count, check_crcs=False)
    return Records.inside(frames, scan.starts, scan.sizes)


def scan_frames(data: Buffer, capacity: int, framing: Framing) -> Scan:
    """The same for Monolith's frames."""
    starts, sizes, keys = np.empty((3, capacity), np.int64)
    end = np.empty(3, np.uint64)
    limits = (framing, MAX_RECORD_BYTES, capacity)
    count = core.scan_frames(data, len(data), *limits, starts, sizes, keys, end)
    consumed, stop, claimed = end.tolist()
    own_keys = keys[:count] if Framing.lagrangex_header in framing else None
    return Scan(starts[:count], sizes[:count], consumed, Stop(stop), claimed, own_keys)


def frame_tfrecords(records: Sequence[bytes]) -> np.ndarray:
    sizes = np.array([len(record) for record in records], np.int64)
    frames = np.empty(sizes.sum() + TFRECORD_OVERHEAD * len(records), np.uint8)
    core.frame_tfrecords(b"".join(records), sizes, len(records), frames)
    return frames
