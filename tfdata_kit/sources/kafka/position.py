"""How far a Kafka dataset has come. It outlives consumers, and is what a checkpoint holds."""

from __future__ import annotations

import json
from dataclasses import dataclass, field, fields

from tfdata_kit.sources.kafka.clients.protocol import Offsets


@dataclass
class Position:
    """Each offset is that of the next message.

    Attributes:
        handed: After the last block that was handed on.
        done: The same, but without a block that may still be in use. Only this is committed.
        firsts: Where the first pass began.
        given_up: How far partitions were read that another trainer now has.
        ends: Where a bounded pass ends.
        records: Handed on in this pass.
        replays: Whether a bounded pass was completed, so that each one reads `firsts` to `ends`.
    """

    handed: Offsets = field(default_factory=dict)
    done: Offsets = field(default_factory=dict)
    firsts: Offsets = field(default_factory=dict)
    given_up: Offsets = field(default_factory=dict)
    ends: Offsets = field(default_factory=dict)
    records: int = 0
    replays: bool = False

    def to_json(self) -> bytes:
        values = {f.name: getattr(self, f.name) for f in fields(self)}
        rows = {
            name: sorted([*partition, offset] for partition, offset in value.items())
            for name, value in values.items()
            if isinstance(value, dict)
        }
        return json.dumps(values | rows).encode()

    @classmethod
    def from_json(cls, text: bytes) -> Position:
        values = json.loads(text)
        offsets = {
            name: {(topic, number): offset for topic, number, offset in rows}
            for name, rows in values.items()
            if isinstance(rows, list)
        }
        return cls(**values | offsets)
