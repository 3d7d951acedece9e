"""Decides which partitions a consumer reads, and from where to where."""

import logging
from dataclasses import dataclass

from tfdata_kit.errors import DataError, UsageError, counted
from tfdata_kit.sources.kafka.bounds import Bound, check_kept, check_known, is_in_future, resolve
from tfdata_kit.sources.kafka.clients.protocol import (
    EARLIEST,
    LATEST,
    Client,
    Offsets,
    Partition,
    describe,
)
from tfdata_kit.sources.kafka.clients.settings import Connection
from tfdata_kit.sources.kafka.position import Position

_log = logging.getLogger("tfdata_kit.kafka")


@dataclass(frozen=True)
class Placement:
    """Attributes:
    share: Of the partitions, for a range.
    """

    connection: Connection
    topics: list[str]
    start: Bound | None
    end: Bound | None
    max_records: int | None
    share: slice

    @property
    def is_bounded(self) -> bool:
        return self.end is not None or self.max_records is not None

    @property
    def is_range(self) -> bool:
        """A range is read without the group: every pass is the same, and nothing is committed."""
        return self.connection.group_id is None or (self.start is not None and self.is_bounded)

    def partitions(self, client: Client) -> list[Partition]:
        partitions = [p for topic in self.topics for p in client.partitions(topic)]
        check_known(self.start, partitions)
        check_known(self.end, partitions)
        return partitions

    def share_of_added(self, first: list[Partition], added: list[Partition]) -> list[Partition]:
        """Each topic's turns go on, so trainers agree whenever each of them notices."""
        number, workers = self.share.start, self.share.step
        return [p for p in added if (first.index((p[0], 0)) + p[1]) % workers == number]

    def ends(self, client: Client, partitions: list[Partition]) -> Offsets:
        if self.end is None:
            return {}
        if is_in_future(self.end):
            _log.warning("end= is in the future, so reading stops at the messages there are now.")
        latest = resolve(LATEST, partitions, client, self.connection)
        return latest | resolve(self.end, partitions, client, self.connection)

    def starts(
        self, client: Client, partitions: list[Partition], known: Position, known_wins: bool
    ) -> Offsets:
        """`known_wins` over the group's offsets, which another trainer may have moved on."""
        timeout, in_group = self.connection.timeout, not (self.is_range or known.replays)
        starts = client.committed(partitions) if in_group and partitions else {}
        is_first = not known.firsts
        if self.start not in (None, EARLIEST, LATEST) and (is_first or not in_group):
            assert self.start is not None
            if is_in_future(self.start):
                raise UsageError("start= is in the future, where Kafka has no offsets yet.")
            starts |= resolve(self.start, partitions, client, self.connection)
        for partition in known.handed.keys() & partitions:
            own = known.handed[partition]
            starts[partition] = (
                own
                if known_wins or not self.connection.commits
                else max(own, starts.get(partition, 0))
            )
        new = [partition for partition in partitions if partition not in starts]
        starts |= self._new_starts(client, new, is_first) if new else {}
        check_kept(starts, client, timeout)
        return starts

    def _new_starts(self, client: Client, partitions: list[Partition], is_first: bool) -> Offsets:
        connection = self.connection
        lows = resolve(EARLIEST, partitions, client, connection)
        # A partition that was added to the topic under way has only new messages.
        is_added = not is_first and not any(lows.values())
        wants_all = (
            self.start != LATEST if self.start is not None else connection.reset == "earliest"
        )
        if wants_all or is_added:
            return lows
        if self.start is None and connection.reset == "error":
            raise DataError(f"The group has no offset for {describe(partitions[0])}. Pass start=.")
        highs = resolve(LATEST, partitions, client, connection)
        if self.start is None and (waiting := sum(highs[p] - lows[p] for p in partitions)):
            _log.warning(
                "%s starts at the end of %s, after %s. To read those too, pass start='earliest'.",
                f"The new group {connection.group_id!r}" if connection.group_id else "Reading",
                ", ".join(map(repr, self.topics)),
                counted(waiting, "message"),
            )
        return highs
