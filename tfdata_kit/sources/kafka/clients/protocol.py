"""What the source needs of a Kafka client."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from tfdata_kit.native.records import Records
from tfdata_kit.sources.kafka.clients.settings import Connection

Partition = tuple[str, int]  # A topic and a number.
Offsets = dict[Partition, int]
EARLIEST, LATEST = -2, -1  # As the protocol has them, in place of a time.

# A dead trainer holds its partitions this long. Kafka's own default is 45 s.
SESSION_TIMEOUT_MS = 10_000
# A request for offsets waits behind a fetch, so that must not wait long.
FETCH_WAIT_MS = 100
KEY_DIGITS = 10
EMBEDDED_ID = "mockCluster"  # How the embedded broker's cluster id starts.


def describe(partition: Partition) -> str:
    return f"topic {partition[0]!r}, partition {partition[1]}"


def with_key(key: bytes | None, value: bytes | None) -> bytes:
    """One string of both: the key's length in `KEY_DIGITS` digits, the key, and the value."""
    return b"%0*d%b%b" % (KEY_DIGITS, len(key or b""), key or b"", value or b"")


@dataclass(frozen=True)
class Messages:
    """In columns: message i is of `partitions[owners[i]]`, at `offsets[i]`.

    Attributes:
        fault: Why these messages have no values, if they could not be unpacked.
    """

    values: Records
    partitions: list[Partition]
    owners: np.ndarray
    offsets: np.ndarray
    fault: str = ""

    @classmethod
    def of(cls, rows: Sequence[tuple[bytes | None, Partition, int]], fault: str = "") -> Messages:
        known: dict[Partition, int] = {}
        owners = [known.setdefault(partition, len(known)) for _, partition, _ in rows]
        values = Records.of([value or b"" for value, _, _ in rows])
        offsets = np.array([offset for _, _, offset in rows], np.int64)
        return cls(values, list(known), np.array(owners, np.int64), offsets, fault)

    def __len__(self) -> int:
        return len(self.offsets)

    @functools.cached_property
    def ends(self) -> Offsets:
        """The offset after each partition's last message."""
        last_of_runs = np.flatnonzero(self.owners[1:] != self.owners[:-1]).tolist()
        places = map(self.place, [*last_of_runs, -1] if len(self) else [])
        return {partition: offset + 1 for partition, offset in places}

    def place(self, index: int) -> tuple[Partition, int]:
        return self.partitions[self.owners[index]], int(self.offsets[index])

    def take(self, which: slice | np.ndarray) -> Messages:
        owners, offsets = self.owners[which], self.offsets[which]
        return Messages(self.values.take(which), self.partitions, owners, offsets, self.fault)

    def where(self, wanted: Callable[[Partition, int], bool]) -> Messages:
        return self.take(np.array([wanted(*self.place(i)) for i in range(len(self))], bool))


class Damage(NamedTuple):
    """A batch of messages that fails its checksum or does not unpack, and its first offset.

    Without a `fault`, no message is at fault: an earlier batch has made the client lose its place.
    """

    partition: Partition
    offset: int
    fault: str


class Polled(NamedTuple):
    """Attributes:
    reached: Offsets that are known to be reached, as after a transaction's marker.
    damage: What follows the messages. Such a partition goes on only after a `restart`.
    """

    messages: Messages
    reached: Offsets
    damage: Sequence[Damage] = ()


class Listener(Protocol):
    def on_assigned(self, partitions: list[Partition]) -> Offsets:
        """Returns where to read each from. It may call the client."""

    def on_revoked(self, partitions: list[Partition]) -> Offsets:
        """Returns what to commit. It may run on any thread, and must not call the client."""


class Client(Protocol):
    """Used by one thread. A method raises `TimeoutError` if the brokers did not answer, and one
    of `Connection`'s errors or `OffsetGone` if trying again is useless."""

    def __init__(self, connection: Connection) -> None: ...

    @staticmethod
    def check(connection: Connection) -> None:
        """Refuses unknown settings, without connecting."""

    def cluster_id(self) -> str: ...

    def partitions(self, topic: str) -> list[Partition]:
        """At the first contact, so it explains why there is no answer."""

    def partitions_now(self, topic: str, timeout: float) -> list[Partition]:
        """Asks the brokers once more, without disturbing the reading."""

    def offsets_at(self, partitions: Iterable[Partition], time_ms: int, timeout: float) -> Offsets:
        """Leaves out partitions that have no message at or after that time."""

    def committed(self, partitions: Iterable[Partition]) -> Offsets: ...

    def subscribe(self, topics: list[str], listener: Listener) -> None: ...

    def assign(self, starts: Offsets) -> None:
        """Adds to the partitions that are read."""

    def restart(self, partition: Partition, positions: Offsets) -> None:
        """Fetches the partition anew. `positions` are where all that are assigned go on."""

    def poll(self, count: int, timeout: float) -> Polled: ...

    def set_paused(self, positions: Offsets) -> None:
        """Pauses these partitions, which will go on at these offsets, and resumes all others."""

    def commit(self, offsets: Offsets, wait: bool) -> None:
        """A failure is no error: it can only cause repeats."""

    def close(self) -> None: ...


class OffsetGone(Exception):
    """The position in some partition is no longer within its log."""
