"""What the source needs of a Kafka client."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, Protocol

from tfdata_kit.sources.kafka.settings import Connection

Partition = tuple[str, int]  # A topic and a number.
Offsets = dict[Partition, int]
EARLIEST, LATEST = -2, -1  # As the protocol has them, in place of a time.

# A dead trainer holds its partitions this long. Kafka's own default is 45 s.
SESSION_TIMEOUT_MS = 10_000
# A request for offsets waits behind a fetch, so that must not wait long.
FETCH_WAIT_MS = 100


def describe(partition: Partition) -> str:
    return f"topic {partition[0]!r}, partition {partition[1]}"


class Messages(NamedTuple):
    """In columns, which are made without a Python loop."""

    values: Sequence[bytes]
    topics: Sequence[str]
    numbers: Sequence[int]
    offsets: Sequence[int]

    def partition(self, index: int) -> Partition:
        return self.topics[index], self.numbers[index]

    def ends(self) -> Offsets:
        """The offset after each partition's last message."""
        if len(set(self.topics)) == 1:
            lasts = dict(zip(self.numbers, self.offsets, strict=True))
            return {(self.topics[0], number): last + 1 for number, last in lasts.items()}
        return {self.partition(i): offset + 1 for i, offset in enumerate(self.offsets)}

    def cut(self, part: slice) -> Messages:
        return Messages(
            self.values[part], self.topics[part], self.numbers[part], self.offsets[part]
        )

    def where(self, wanted: Callable[[Partition, int], bool]) -> Messages:
        rows = [row for row in zip(*self, strict=True) if wanted(row[1:3], row[3])]
        return Messages(*zip(*rows, strict=True)) if rows else NO_MESSAGES


NO_MESSAGES = Messages((), (), (), ())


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

    def partitions(self, topic: str) -> list[Partition]: ...

    def offsets_at(self, partitions: Iterable[Partition], time_ms: int, timeout: float) -> Offsets:
        """Leaves out partitions that have no message at or after that time."""

    def committed(self, partitions: Iterable[Partition]) -> Offsets: ...

    def subscribe(self, topics: list[str], listener: Listener) -> None: ...

    def assign(self, starts: Offsets) -> None: ...

    def poll(self, count: int, timeout: float) -> tuple[Messages, Offsets]:
        """Also gives offsets that it knows were reached, as after a transaction's marker."""

    def set_paused(self, partitions: set[Partition]) -> None: ...

    def commit(self, offsets: Offsets, wait: bool) -> None:
        """A failure is no error: it can only cause repeats."""

    def close(self) -> None: ...


class OffsetGone(Exception):
    """The position in some partition is no longer within its log."""
