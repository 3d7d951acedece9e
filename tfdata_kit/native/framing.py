"""Finds the records in a run of frames."""

import enum
from typing import NamedTuple

import numpy as np

from tfdata_kit.native.library import Buffer, call

MAX_RECORD_BYTES = 256 << 20
TFRECORD_HEADER = 12
TFRECORD_OVERHEAD = 16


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
    count = call("scan_tfrecords", data, len(data), *limits, starts, sizes, end)
    consumed, stop, claimed = end.tolist()
    return Scan(starts[:count], sizes[:count], consumed, Stop(stop), claimed)
