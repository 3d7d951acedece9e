"""What the source needs of a Kafka client."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any, Protocol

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


class Messages:
    """In columns. Keeping a client's message objects would keep the garbage collector busy.

    Args:
        topics: Of each message, or the one of all.

    Attributes:
        ends: The offset after each partition's last message.
    """

    def __init__(
        self, values: list[bytes], topics: list[str] | str, numbers: list[int], offsets: list[int]
    ) -> None:
        self.values, self._topics, self._numbers, self._offsets = values, topics, numbers, offsets
        if isinstance(topics, str):
            lasts = dict(zip(numbers, offsets, strict=True))
            self.ends: Offsets = {(topics, number): last + 1 for number, last in lasts.items()}
        else:
            self.ends = {(t, n): at + 1 for t, n, at in zip(topics, numbers, offsets, strict=True)}

    def place(self, index: int) -> tuple[Partition, int]:
        topic = self._topics if isinstance(self._topics, str) else self._topics[index]
        return (topic, self._numbers[index]), self._offsets[index]

    def take(self, indices: Sequence[int]) -> Messages:
        columns = (self.values, self._topics, self._numbers, self._offsets)
        parts: Any = (c if isinstance(c, str) else [c[i] for i in indices] for c in columns)
        return Messages(*parts)

    def where(self, wanted: Callable[[Partition, int], bool]) -> Messages:
        return self.take([i for i in range(len(self.values)) if wanted(*self.place(i))])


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
