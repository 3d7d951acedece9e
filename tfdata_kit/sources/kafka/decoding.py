"""Turns the values of messages into checked records."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from tfdata_kit.errors import DataError
from tfdata_kit.formats import detection
from tfdata_kit.formats.record_types import FeaturePruningType, PbType
from tfdata_kit.native.conversion import convert_records
from tfdata_kit.native.framing import Framing, scan_frames
from tfdata_kit.native.records import Records


class Decoding(Protocol):
    @property
    def input_type(self) -> PbType: ...
    @property
    def output_type(self) -> PbType: ...
    @property
    def drops_empty(self) -> bool: ...
    def decode(self, values: Records) -> tuple[Records, int]: ...


@dataclass(frozen=True)
class Decoder:
    """Attributes:
    has_header: None if a value may be frames or a bare record.
    clears_keys: Whether records lose their data source key, unless a header gives one.
    """

    input_type: PbType
    output_type: PbType
    pruning: FeaturePruningType
    has_header: bool | None
    framing: Framing
    drops_empty: bool
    clears_keys: bool

    def decode(self, values: Records) -> tuple[Records, int]:
        """The records, and the number of empty values and empty records dropped.

        Raises `DataError` for a bad value, and perhaps for several that are not all alike. Only
        for a single value does it say what is wrong.
        """
        # A tombstone or an empty value would parse, as a record that nobody sent.
        if dropped := len(values) - int(np.count_nonzero(values.sizes)):
            values = values.take(np.flatnonzero(values.sizes))
        payloads, keys = self._payloads(values)
        if self.drops_empty and not payloads.sizes.all():
            dropped += len(payloads) - int(np.count_nonzero(payloads.sizes))
            kept = np.flatnonzero(payloads.sizes)
            payloads, keys = payloads.take(kept), None if keys is None else keys[kept]
        if self.output_type is PbType.PLAINTEXT:
            return payloads, dropped
        if keys is None and self.clears_keys:
            keys = np.zeros(len(payloads), np.int64)
        parts, types = [], (self.input_type, self.output_type, self.pruning)
        while len(payloads):
            records, consumed, error = convert_records(payloads, keys, *types)
            if error:
                raise DataError(f"{error}. {self._advice(values[0])}")
            parts.append(records)
            payloads = payloads.take(slice(consumed, None))
            keys = None if keys is None else keys[consumed:]
        return Records.join(parts), dropped

    def _payloads(self, values: Records) -> tuple[Records, np.ndarray | None]:
        if self.has_header is False or not len(values):
            return values, None
        # A bare tf.train.Example starts with a tag and a length, which no frame's header does.
        if self.has_header is None and not self._is_frames(values[0]):
            return values, None
        data = values.joined()
        capacity = min(len(data) // 8, max(4 * len(values), len(data) // 8 // len(values))) + 1
        frames = scan_frames(data, capacity, self.framing)
        # If every value ends where a frame does, each would give the same frames alone.
        borders, ends = frames.starts + frames.sizes, np.cumsum(values.sizes)
        if frames.consumed < len(data):
            raise DataError(f"{frames.fault()}. {self._advice(data)}")
        if len(values) > 1 and (borders[np.searchsorted(borders, ends)] != ends).any():
            raise DataError("a frame runs on into the next message")
        return Records.inside(data, frames.starts, frames.sizes), frames.keys

    def _is_frames(self, value: bytes) -> bool:
        return scan_frames(value, len(value) // 8 + 1, self.framing).consumed == len(value)

    def _advice(self, value: bytes) -> str:
        best = detection.fits(value, True, detection.FRAMINGS, detection.RECORD_TYPES)[0]
        if best.reaches_end and best.clean > 0:
            flags, kind = Framing(best.framing or 0).describe(), best.record_type.to_name()
            return f"Read it with has_header=True, {flags}, variant_type={kind!r}"
        return "Check variant_type; for bare records, pass has_header=False"
