"""Works out which framing and record type the start of a file fits."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tfdata_kit.formats.record_types import PbType
from tfdata_kit.native.conversion import score_records
from tfdata_kit.native.framing import Framing, Scan, Stop, scan_frames, scan_tfrecords
from tfdata_kit.native.records import Records

# Likeliest first: framings whose headers have the same size cannot be told apart.
FRAMINGS = [Framing(bits) for bits in (1, 0, 3, 8, 2, 7, 5, 6, 4)]
RECORD_TYPES = [PbType.TF_EXAMPLE, PbType.EXAMPLE, PbType.INSTANCE, PbType.EXAMPLEBATCH]

_BYTES_JUDGED = 1 << 15
_MOST_FRAMES = 1 << 12


def is_tfrecord(head: bytes) -> bool:
    return len(head) >= 12 and scan(head[:12], 1, None).stop is not Stop.BAD_LENGTH_CRC


def is_text(head: bytes) -> bool:
    """Every record's length has zeros in it, and compressed data soon has some."""
    return bool(head) and b"\0" not in head


def scan(data: bytes | memoryview, capacity: int, framing: Framing | None) -> Scan:
    """A `framing` of None stands for TFRecord."""
    if framing is None:
        return scan_tfrecords(data, capacity, check_crcs=True)
    return scan_frames(data, capacity, framing)


class Fit(NamedTuple):
    framing: Framing | None
    record_type: PbType
    reaches_end: bool  # Nothing in the head speaks against the framing.
    clean: int  # Records that are plainly of the type; -1 if any is malformed.
    empty: int

    @property
    def rank(self) -> tuple[bool, int, int]:
        return self.reaches_end, self.clean, -self.empty


def fits(
    head: bytes,
    is_whole: bool,
    framings: Sequence[Framing | None],
    types: Sequence[PbType],
    forgiving: bool = False,
) -> list[Fit]:
    """How well each pair fits, best first. If `forgiving`, a few records may be malformed."""
    found = []
    for framing in framings:
        frames = scan(head, _MOST_FRAMES, framing)
        stopped_early = frames.stop is Stop.OUTPUT_FULL or (
            frames.stop is Stop.NEEDS_MORE and not is_whole
        )
        reaches_end = frames.consumed == len(head) or stopped_early
        judged = max(int(np.searchsorted(frames.starts, _BYTES_JUDGED)), 1)
        records = Records.inside(head, frames.starts[:judged], frames.sizes[:judged])
        empty = int((records.sizes == 0).sum())
        for record_type in types:
            clean = score_records(records, record_type) if len(records) else 0
            if clean < 0 and forgiving:
                scores = (
                    score_records(records.take(slice(i, i + 1)), record_type)
                    for i in range(len(records))
                )
                clean = sum(scores) - len(records) // 2
            found.append(Fit(framing, record_type, reaches_end, clean, empty))
    return sorted(found, key=lambda fit: (fit.clean > 0, fit.rank), reverse=True)


def advice(best: Sequence[Fit], framing: Framing | None, record_type: PbType) -> str:
    """Names the keywords under which a file would read, if they are not the ones it was given."""
    top = [fit for fit in best if fit.rank == best[0].rank and fit.clean > 0]
    if not top or any((fit.framing, fit.record_type) == (framing, record_type) for fit in top):
        return ""
    framings = list(dict.fromkeys(fit.framing for fit in top))
    parts = []
    if framing not in framings and best[0].reaches_end:
        parts.append(" or ".join(f"({f.describe()})" for f in framings if f is not None))
    if record_type not in [fit.record_type for fit in top]:
        parts.append(f"input_pb_type=PbType.{top[0].record_type.name}")
    return f" The file reads with {' and '.join(parts)}." if parts else ""
