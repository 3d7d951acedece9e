"""Interleaves the records of several files exactly as `tf.data.Dataset.interleave` would.

Done here, it moves whole arrays of records at a time, whatever the block length.
"""

import sys
import zlib
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from tfdata_kit.errors import DataError
from tfdata_kit.formats.record_file import BlockReader, FileFormat, open_records
from tfdata_kit.native.records import Records

_pool = ThreadPoolExecutor(thread_name_prefix="tfdata_kit")
_EMPTY = -1
_LOW_BYTES = 1 << 18


class Cycle(NamedTuple):
    length: int = 1
    block_length: int = 1
    parallel_reads: int = 1


class _Slot:
    """An open file, and the records that were read from it and not yet taken."""

    def __init__(
        self, index: int, path: str, file_format: FileFormat, taken: int, last_crc: int
    ) -> None:
        self.index, self.taken, self.last_crc = index, taken, last_crc
        self._path, self._format = path, file_format
        self._file: BlockReader | None = None
        self._to_skip = taken
        self._parts: deque[Records] = deque()
        self.waiting = 0
        self.at_end = False
        self.error: Exception | None = None

    def is_low(self, block_length: int) -> bool:
        few_bytes = sum(int(part.sizes.sum()) for part in self._parts) < _LOW_BYTES
        return not self.at_end and (
            self.waiting < block_length or (few_bytes and len(self._parts) < 2)
        )

    def refill(self) -> None:
        try:
            self._file = self._file or open_records(self._path, self._format)
            records = self._file.read()
        except Exception as error:  # Raised in its turn, after the records before it.
            records, self.error = None, error
        self.at_end = records is None
        if self.at_end and self._to_skip and not self.error:
            self.error = DataError(
                f"{self._path} has fewer records than when the position was saved."
            )
        if records is not None:
            skipped = min(self._to_skip, len(records))
            self._to_skip -= skipped
            if skipped and not self._to_skip and zlib.crc32(records[skipped - 1]) != self.last_crc:
                self.at_end = True
                self.error = DataError(f"{self._path} has changed since the position was saved.")
            elif skipped < len(records):
                self._parts.append(records.take(slice(skipped, None)))
                self.waiting += len(records) - skipped

    def close(self) -> None:
        if self._file:
            self._file.close()

    def take(self, count: int) -> Records:
        self.taken, self.waiting = self.taken + count, self.waiting - count
        parts = []
        while count:
            part = self._parts.popleft()
            if len(part) > count:
                self._parts.appendleft(part.take(slice(count, None)))
            parts.append(part.take(slice(count)))
            count -= len(parts[-1])
        self.last_crc = zlib.crc32(parts[-1][-1])
        return Records.join(parts)


class Interleaver:
    """Reads `file_count` files. `path_of` is passed to each call, as its source may not last."""

    def __init__(
        self,
        file_format: FileFormat,
        cycle: Cycle,
        file_count: int,
        position: Sequence[int],
        path_of: Callable[[int], str],
    ) -> None:
        self._format, self._cycle, self._file_count = file_format, cycle, file_count
        self._next_file, self._turn, self._used, *slots = position
        self._slots = [
            None if index == _EMPTY else _Slot(index, path_of(index), file_format, taken, crc)
            for index, taken, crc in zip(slots[::3], slots[1::3], slots[2::3], strict=True)
        ]

    @staticmethod
    def start(cycle: Cycle) -> list[int]:
        return [0, 0, 0, *[_EMPTY, 0, 0] * cycle.length]

    def position(self) -> list[int]:
        """Enough to go on from here, at the cost of reading the open files again up to here."""
        slots = [
            (slot.index, slot.taken, slot.last_crc) if slot else (_EMPTY, 0, 0)
            for slot in self._slots
        ]
        return [self._next_file, self._turn, self._used, *(n for pair in slots for n in pair)]

    def close(self) -> None:
        for slot in filter(None, self._slots):
            slot.close()

    def read(self, path_of: Callable[[int], str], unit: int = 1) -> Records | None:
        """The next records, perhaps none; None at the end.

        Their number is a multiple of `unit`, unless the end or an error comes next.
        """
        self._refill()
        parts: list[Records] = []
        size, count, has_enough = 0, 0, False
        while self._goes_on():
            has_enough |= size >= self._format.block_bytes
            if not (room := -count % unit if has_enough else sys.maxsize):
                break
            slot = self._slots[self._turn]
            if slot is None and self._next_file < self._file_count:
                self._open(path_of)
            elif slot is None:
                self._advance()
            elif slot.waiting:
                parts.append(self._take_rounds(room) or self._take_turn(slot, room))
                size += int(parts[-1].sizes.sum()) + len(parts[-1])
                count += len(parts[-1])
            elif not slot.at_end:
                has_enough = True
                if count % unit:
                    self._refill()
            elif slot.error and parts:
                break
            else:
                self._slots[self._turn] = None
                self._advance()
                if slot.error:
                    raise slot.error
        return Records.join(parts) if parts or self._goes_on() else None

    def _goes_on(self) -> bool:
        return any(self._slots) or self._next_file < self._file_count

    def _open(self, path_of: Callable[[int], str]) -> None:
        index, self._next_file = self._next_file, self._next_file + 1
        slot = self._slots[self._turn] = _Slot(index, path_of(index), self._format, 0, 0)
        slot.refill()

    def _advance(self) -> None:
        self._turn, self._used = (self._turn + 1) % self._cycle.length, 0

    def _refill(self) -> None:
        low = [slot for slot in self._slots if slot and slot.is_low(self._cycle.block_length)]
        step = self._cycle.parallel_reads
        for start in range(0, len(low), step):
            mine, *others = low[start : start + step]
            futures = [_pool.submit(slot.refill) for slot in others]
            mine.refill()
            for future in futures:
                future.result()

    def _take_turn(self, slot: _Slot, room: int) -> Records:
        count = min(slot.waiting, self._cycle.block_length - self._used, room)
        self._used += count
        if self._used == self._cycle.block_length:
            self._advance()
        return slot.take(count)

    def _take_rounds(self, room: int) -> Records | None:
        """As many whole rounds of the cycle as every open file has records for."""
        slots = [slot for slot in self._slots[self._turn :] + self._slots[: self._turn] if slot]
        if self._used or (len(slots) < self._cycle.length and self._next_file < self._file_count):
            return None
        block = self._cycle.block_length
        rounds = min(room // len(slots), *(slot.waiting for slot in slots)) // block
        if not rounds:
            return None
        records = Records.join([slot.take(rounds * block) for slot in slots])
        if len(slots) == 1:
            return records
        return records.take(
            np.arange(len(records)).reshape(len(slots), rounds, block).swapaxes(0, 1).ravel()
        )
