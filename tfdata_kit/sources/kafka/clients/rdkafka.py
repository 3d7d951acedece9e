"""The `Client` on confluent-kafka."""

import contextlib
import logging
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from confluent_kafka import Consumer, KafkaError, KafkaException, TopicPartition, libversion

from tfdata_kit.sources.kafka.clients import protocol
from tfdata_kit.sources.kafka.clients.protocol import (
    Damage,
    Listener,
    OffsetGone,
    Offsets,
    Partition,
    Polled,
)
from tfdata_kit.sources.kafka.clients.rdkafka_queue import Taken, consumer_with_queue
from tfdata_kit.sources.kafka.clients.reports import Reports, refusal_of_settings
from tfdata_kit.sources.kafka.clients.settings import Connection, word

_log = logging.getLogger("tfdata_kit.kafka")
# Before 2.13.2, a batch poll counts such an event as a message, and so a pause then skips one.
_PAUSE_SKIPS = libversion()[1] < 0x020D0200
_DAMAGE = (KafkaError._BAD_MSG, KafkaError._BAD_COMPRESSION)
# librdkafka would go on after these messages, or ask for them for ever.
_UNREADABLE = (
    KafkaError._NOT_IMPLEMENTED,
    KafkaError.INVALID_MSG,
    KafkaError.MSG_SIZE_TOO_LARGE,
    KafkaError.UNSUPPORTED_COMPRESSION_TYPE,
)
_JOIN_REFUSALS = (
    KafkaError.INVALID_SESSION_TIMEOUT,
    KafkaError.INCONSISTENT_GROUP_PROTOCOL,
    KafkaError.INVALID_GROUP_ID,
    KafkaError.GROUP_MAX_SIZE_REACHED,
)
_DEFAULTS = {
    "check.crcs": True,
    "fetch.wait.max.ms": protocol.FETCH_WAIT_MS,
    "fetch.queue.backoff.ms": 10,  # By default, a full queue stops fetching for a whole second.
    "reconnect.backoff.max.ms": 2000,
    "enable.metrics.push": False,
}
_FORCED = {
    "enable.auto.commit": False,
    "enable.partition.eof": True,
    "auto.offset.reset": "error",
    "allow.auto.create.topics": False,
}


class RdKafkaClient:
    def __init__(self, connection: Connection, connects: bool = True) -> None:
        self._connection, self._reports = connection, Reports(connection)
        self._paused: set[Partition] = set()
        self._restarts: Offsets = {}
        self._unsettled: Offsets = {}  # Those that a restart may have stopped.
        self._is_subscribed = False
        settings = _DEFAULTS | connection.settings | _FORCED | self._reports.settings()
        self._is_incremental = word(settings.get("group.protocol")) == "consumer"
        if not self._is_incremental:  # With that protocol, the broker decides.
            settings.setdefault("session.timeout.ms", protocol.SESSION_TIMEOUT_MS)
        self._is_incremental |= "cooperative" in word(settings.get("partition.assignment.strategy"))
        settings["group.id"] = connection.group_id or "tfdata_kit"
        settings |= {"bootstrap.servers": connection.servers} if connects else {}
        try:
            # The queue copies only values.
            self._consumer, self._queue = (
                (Consumer(settings), None) if connection.has_keys else consumer_with_queue(settings)
            )
        except (KafkaException, TypeError, ValueError) as error:
            raise refusal_of_settings(connection, error) from None

    @staticmethod
    def check(connection: Connection) -> None:
        connection.overrule("enable.partition.eof", True, "a range's end could then be missed")
        RdKafkaClient(connection, connects=False).close()

    @contextlib.contextmanager
    def _asking(self) -> Iterator[None]:
        try:
            yield
        except KafkaException as error:
            self._reports.note(error.args[0])
            self._reports.raise_final()
            raise TimeoutError(self._reports.last) from None

    def cluster_id(self) -> str:
        with self._asking():
            return self._consumer.list_topics(timeout=self._connection.timeout).cluster_id or ""

    def partitions_now(self, topic: str, timeout: float) -> list[Partition]:
        with self._asking():
            found = self._consumer.list_topics(topic, timeout).topics[topic]
        return [(topic, number) for number in sorted(found.partitions)]

    def partitions(self, topic: str) -> list[Partition]:
        return self._reports.topic_partitions(self._consumer, topic, lambda: self._consumer.poll(0))

    def offsets_at(self, partitions: Iterable[Partition], time_ms: int, timeout: float) -> Offsets:
        with self._asking():
            queries = _listed(dict.fromkeys(partitions, time_ms))
            return _offsets(self._consumer.offsets_for_times(queries, timeout)) if queries else {}

    def committed(self, partitions: Iterable[Partition]) -> Offsets:
        with self._asking():
            queries = [TopicPartition(*partition) for partition in partitions]
            return _offsets(self._consumer.committed(queries, self._connection.timeout))

    def subscribe(self, topics: list[str], listener: Listener) -> None:
        def on_assign(consumer: Any, given: list[Any]) -> None:
            starts = self._followed(listener.on_assigned([(p.topic, p.partition) for p in given]))
            (consumer.incremental_assign if self._is_incremental else consumer.assign)(starts)

        def on_revoke(_: Any, taken: list[Any]) -> None:
            self.set_paused({})  # A pause would outlast the assignment.
            self.commit(listener.on_revoked([(p.topic, p.partition) for p in taken]), True)

        self._is_subscribed = True
        self._consumer.subscribe(topics, on_assign=on_assign, on_revoke=on_revoke)

    def assign(self, starts: Offsets) -> None:
        self._consumer.incremental_assign(self._followed(starts))

    def restart(self, partition: Partition, positions: Offsets) -> None:
        # Not a seek: librdkafka may have stopped, at a wild offset from the damaged batch.
        offset = self._restarts[partition] = positions[partition]
        self._unsettled |= positions
        if self._is_subscribed and not self._is_incremental:
            self._consumer.assign(self._followed(positions))
        else:
            self._consumer.incremental_unassign([TopicPartition(*partition)])
            self.assign({partition: offset})

    def _followed(self, starts: Offsets) -> list[Any]:
        if self._queue:
            for partition in starts:
                self._queue.follow(*partition)
        return _listed(starts)

    def poll(self, count: int, timeout: float) -> Polled:
        self._followed(self._unsettled)  # A stop undoes that, at a time that is not known.
        # The consumer's own poll serves rebalances and reports, and hands over the group's errors
        # and the messages of any partition that the queue does not follow.
        batch = self._consumer.consume(count, 0 if self._queue else timeout)
        taken = (
            self._queue.take(count, timeout)
            if self._queue and not batch
            else Taken.of(batch, self._connection.has_keys)
        )
        messages, events = taken.split()
        reached: Offsets = {}
        damage: dict[Partition, Damage] = {}
        is_sound = np.ones(len(messages), bool)
        for error, partition, offset, before in events:
            if partition in damage:
                continue
            if error.code() == KafkaError._PARTITION_EOF:
                reached[partition] = offset
            elif error.code() in _DAMAGE and partition[1] >= 0:
                damage[partition] = Damage(partition, offset, error.str())
                # librdkafka has gone on, but what follows must wait its turn.
                is_other = np.array([p != partition for p in messages.partitions], bool)
                is_sound[before:] &= is_other[messages.owners[before:]]
            elif error.code() == KafkaError._AUTO_OFFSET_RESET and self._is_wild(partition, offset):
                damage[partition] = Damage(partition, offset, "")
            else:
                self._note_fetch_error(error, partition[0])
        self._reports.raise_final()
        return Polled(messages.take(is_sound) if damage else messages, reached, [*damage.values()])

    def _is_wild(self, partition: Partition, offset: int) -> bool:
        """An offset that is really gone fails again, as the very one of the next restart."""
        return self._restarts.get(partition, offset) != offset

    def _note_fetch_error(self, error: Any, topic: str) -> None:
        if error.code() == KafkaError._AUTO_OFFSET_RESET:
            raise OffsetGone
        if error.code() in (KafkaError.UNKNOWN_TOPIC_OR_PART, KafkaError._UNKNOWN_TOPIC):
            raise self._connection.unknown_topic(topic)
        if error.code() in _DAMAGE + _UNREADABLE:
            raise OSError(f"Messages of topic {topic!r} cannot be unpacked: {error.str()}")
        if error.code() in _JOIN_REFUSALS:
            raise self._connection.misconfigured(error.str())
        _log.warning("%s", self._connection.scrub(error.str()))
        self._reports.note(error)

    def set_paused(self, positions: Offsets) -> None:
        new, old = positions.keys() - self._paused, self._paused - positions.keys()
        for change, chosen in ((self._consumer.pause, new), (self._consumer.resume, old)):
            if chosen:
                change([TopicPartition(*partition) for partition in chosen])
        for partition in new if _PAUSE_SKIPS else ():
            with contextlib.suppress(KafkaException):  # Not fetched from yet, so it has not moved.
                self._consumer.seek(TopicPartition(*partition, positions[partition]))
        self._paused = set(positions)

    def commit(self, offsets: Offsets, wait: bool) -> None:
        with contextlib.suppress(KafkaException):
            if offsets:
                self._consumer.commit(offsets=_listed(offsets), asynchronous=not wait)

    def close(self) -> None:
        if queue := self._queue:
            self._queue = None
            queue.close()
        self._consumer.close()


def _listed(offsets: Offsets) -> list[Any]:
    return [TopicPartition(*partition, offset) for partition, offset in offsets.items()]


def _offsets(answers: list[Any]) -> Offsets:
    for answer in answers:
        if answer.error:
            raise KafkaException(answer.error)
    return {(a.topic, a.partition): a.offset for a in answers if a.offset >= 0}
