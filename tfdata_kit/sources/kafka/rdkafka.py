"""The `Client` on confluent-kafka."""

import contextlib
import logging
import time
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from confluent_kafka import Consumer, KafkaError, KafkaException, TopicPartition, cimpl

from tfdata_kit.native.kafka_queue import Taken, consumer_with_queue
from tfdata_kit.sources.kafka import client
from tfdata_kit.sources.kafka.client import Listener, Messages, OffsetGone, Offsets, Partition
from tfdata_kit.sources.kafka.settings import Connection

_log = logging.getLogger("tfdata_kit.kafka")
# An error or the end of a partition. These come among the messages.
_Event = tuple[Any, Partition, int]
_REFUSALS = (
    KafkaError._AUTHENTICATION,
    KafkaError._SSL,
    KafkaError.TOPIC_AUTHORIZATION_FAILED,
    KafkaError.GROUP_AUTHORIZATION_FAILED,
)
_JOIN_REFUSALS = (
    KafkaError.INVALID_SESSION_TIMEOUT,
    KafkaError.INCONSISTENT_GROUP_PROTOCOL,
    KafkaError.INVALID_GROUP_ID,
    KafkaError.GROUP_MAX_SIZE_REACHED,
)
_DEFAULTS = {
    "session.timeout.ms": client.SESSION_TIMEOUT_MS,
    "fetch.wait.max.ms": client.FETCH_WAIT_MS,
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


class Reports:
    """Takes librdkafka's log lines and errors, which it hands over during a poll."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self.last: object = "none"
        self._final: Exception | None = None

    def settings(self) -> dict[str, Any]:
        return {"error_cb": self.note, "logger": self}

    def log(self, level: int, template: str, *arguments: Any) -> None:
        _log.info("%s", self._connection.scrub(template % arguments))

    def note(self, error: Any) -> None:
        if error.code() != KafkaError._ALL_BROKERS_DOWN:
            self.last = error.str()
        # A broker that is shutting down cuts logins short, which is no refusal.
        if error.code() in _REFUSALS and "disconnect" not in error.str().lower():
            self._final = self._connection.refused(error.str())
        elif error.fatal():
            self._final = OSError(f"The Kafka client failed: {self._connection.scrub(error.str())}")

    def raise_final(self) -> None:
        if self._final:
            raise self._final

    def topic_partitions(self, handle: Any, topic: str, serve: Any) -> list[Partition]:
        """In short tries, between which `serve` lets a failed login show."""
        deadline, wait = time.monotonic() + self._connection.timeout, 0.5
        while True:
            error = None
            with contextlib.suppress(KafkaException):
                found = handle.list_topics(topic, wait).topics[topic]
                if not (error := found.error) and found.partitions:
                    return [(topic, number) for number in sorted(found.partitions)]
            if error:
                self.note(error)
                time.sleep(wait)
            serve()
            self.raise_final()
            # A topic that was only just made takes a moment to be known.
            if error and wait > 1 and error.code() != KafkaError.LEADER_NOT_AVAILABLE:
                raise self._connection.unknown_topic(topic)
            if time.monotonic() > deadline:
                raise self._connection.unreachable(self._connection.timeout, self.last)
            wait = min(wait * 1.5, max(deadline - time.monotonic(), 0.1))


class RdKafkaClient:
    def __init__(self, connection: Connection, connects: bool = True) -> None:
        self._connection, self._reports = connection, Reports(connection)
        self._paused: set[Partition] = set()
        settings = _DEFAULTS | connection.settings | _FORCED | self._reports.settings()
        settings["group.id"] = connection.group_id or "tfdata_kit"
        settings |= {"bootstrap.servers": connection.servers} if connects else {}
        try:
            self._consumer, self._queue = consumer_with_queue(Consumer, settings, cimpl.__file__)
        except (KafkaException, TypeError, ValueError) as error:
            raise connection.misconfigured(error) from None

    @staticmethod
    def check(connection: Connection) -> None:
        RdKafkaClient(connection, connects=False).close()

    @contextlib.contextmanager
    def _asking(self) -> Iterator[None]:
        try:
            yield
        except KafkaException as error:
            self._reports.note(error.args[0])
            self._reports.raise_final()
            raise TimeoutError(self._reports.last) from None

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
        settings = self._connection.settings
        is_incremental = settings.get("group.protocol") == "consumer" or "cooperative" in str(
            settings.get("partition.assignment.strategy")
        )

        def on_assign(consumer: Any, given: list[Any]) -> None:
            starts = self._followed(listener.on_assigned([(p.topic, p.partition) for p in given]))
            (consumer.incremental_assign if is_incremental else consumer.assign)(starts)

        def on_revoke(_: Any, taken: list[Any]) -> None:
            self.set_paused(set())  # A pause would outlast the assignment.
            self.commit(listener.on_revoked([(p.topic, p.partition) for p in taken]), True)

        self._consumer.subscribe(topics, on_assign=on_assign, on_revoke=on_revoke)

    def assign(self, starts: Offsets) -> None:
        self._consumer.assign(self._followed(starts))

    def _followed(self, starts: Offsets) -> list[Any]:
        if self._queue:
            for partition in starts:
                self._queue.follow(*partition)
        return _listed(starts)

    def poll(self, count: int, timeout: float) -> tuple[Messages, Offsets]:
        # The consumer's own poll is still what serves rebalances and reports.
        batch = self._consumer.consume(count, 0 if self._queue else timeout)
        if self._queue and not batch:
            messages, events = _split_taken(self._queue.take(count, timeout))
        else:
            messages, events = _split_objects(batch)
        reached = {}
        for error, partition, offset in events:
            if error.code() == KafkaError._PARTITION_EOF:
                reached[partition] = offset
            else:
                self._note_fetch_error(error, partition[0])
        self._reports.raise_final()
        return messages, reached

    def _note_fetch_error(self, error: Any, topic: str) -> None:
        if error.code() == KafkaError._AUTO_OFFSET_RESET:
            raise OffsetGone
        if error.code() in (KafkaError.UNKNOWN_TOPIC_OR_PART, KafkaError._UNKNOWN_TOPIC):
            raise self._connection.unknown_topic(topic)
        if error.code() in (
            KafkaError._BAD_MSG,
            KafkaError._BAD_COMPRESSION,
            KafkaError._NOT_IMPLEMENTED,
        ):
            # librdkafka would go on after these messages.
            raise OSError(f"Messages of topic {topic!r} cannot be unpacked: {error.str()}")
        if error.code() in _JOIN_REFUSALS:
            raise self._connection.misconfigured(error.str())
        _log.warning("%s", self._connection.scrub(error.str()))
        self._reports.note(error)

    def set_paused(self, partitions: set[Partition]) -> None:
        for change, chosen in (
            (self._consumer.pause, partitions - self._paused),
            (self._consumer.resume, self._paused - partitions),
        ):
            if chosen:
                change([TopicPartition(*partition) for partition in chosen])
        self._paused = partitions

    def commit(self, offsets: Offsets, wait: bool) -> None:
        with contextlib.suppress(KafkaException):
            if offsets:
                self._consumer.commit(offsets=_listed(offsets), asynchronous=not wait)

    def close(self) -> None:
        if queue := self._queue:
            self._queue = None
            queue.close()
        self._consumer.close()


def _split_objects(batch: list[Any]) -> tuple[Messages, list[_Event]]:
    rows = [(m.error(), m.value(), (m.topic(), m.partition()), m.offset()) for m in batch]
    events = [(error, partition, offset) for error, _, partition, offset in rows if error]
    return Messages.of([row[1:] for row in rows if not row[0]]), events


def _split_taken(taken: Taken) -> tuple[Messages, list[_Event]]:
    messages = Messages(taken.values, taken.partitions, taken.owners, taken.offsets)
    if not (indices := np.flatnonzero(taken.errors)).size:
        return messages, []
    events = [
        (
            KafkaError(int(taken.errors[i]), text.decode(errors="replace") or None),
            *messages.place(i),
        )
        for i, text in zip(indices.tolist(), taken.values.take(indices), strict=True)
    ]
    return messages.take(taken.errors == 0), events


def _listed(offsets: Offsets) -> list[Any]:
    return [TopicPartition(*partition, offset) for partition, offset in offsets.items()]


def _offsets(answers: list[Any]) -> Offsets:
    for answer in answers:
        if answer.error:
            raise KafkaException(answer.error)
    return {(a.topic, a.partition): a.offset for a in answers if a.offset >= 0}
