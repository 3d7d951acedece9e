"""Checks and converts blocks of records."""

import ctypes
import weakref
from typing import NamedTuple

import numpy as np

from tfdata_kit.native import core
from tfdata_kit.native.records import Records

SEQUENCE_EXAMPLE = 6


class Converted(NamedTuple):
    records: Records
    consumed: int  # Input records. A call stops early at a bad one, or once it has made 16 MB.
    error: str | None  # What is wrong with the next input record.


class _Memory:
    """Owns the native buffers that converted records point into."""

    def __init__(self, handle: int) -> None:
        # Not at exit: a prefetching thread may still be copying from them.
        weakref.finalize(self, core.converted_free, handle).atexit = False


def convert_records(
    records: Records, keys: np.ndarray | None, from_type: int, to_type: int, pruning: int
) -> Converted:
    """`keys` replace the records' data source keys."""
    outcome, types = np.empty(4, np.int64), (from_type, to_type, pruning)
    handle = core.convert_records(*types, *records.arguments(), keys, len(records), outcome)
    memory = _Memory(handle)
    consumed, count, error, error_size = outcome.tolist()
    addresses, sizes = np.empty((2, count), np.int64)
    core.converted_spans(handle, addresses, sizes)
    message = ctypes.string_at(error, error_size).decode(errors="backslashreplace")
    return Converted(
        Records(addresses, sizes, (*records.buffers, memory)), consumed, message or None
    )


def score_records(records: Records, record_type: int) -> int:
    """How many records are cleanly of the type and not empty; -1 if any does not parse as it."""
    return core.score_records(record_type, *records.arguments(), len(records))
