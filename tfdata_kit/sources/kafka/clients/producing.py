"""Replays records into a topic."""

import time
from collections import Counter
from collections.abc import Iterable
from typing import Any

from confluent_kafka import KafkaException, Producer

from tfdata_kit.sources.kafka.clients.reports import Reports, refusal_of_settings
from tfdata_kit.sources.kafka.clients.settings import Connection, warn_unused


def produce(
    values: Iterable[bytes], topic: str, connection: Connection, rate: float | None = None
) -> int:
    """Returns the number of messages, once the brokers have confirmed all of them."""
    reports, failures = Reports(connection), Counter[str]()

    def note_failure(error: Any, _: Any) -> None:
        failures[error.str()] += 1

    connection.overrule("delivery.report.only.error", True, "only failures are looked at")
    if partitioner := connection.settings.get("partitioner"):
        warn_unused("partitioner", partitioner, "records are dealt over the partitions in turn")
    # Idempotence keeps a retry from repeating or reordering messages.
    defaults = {"enable.idempotence": True, "message.timeout.ms": 120_000}
    own = {"bootstrap.servers": connection.servers, "delivery.report.only.error": True}
    try:
        settings: dict[str, Any] = defaults | connection.settings | own | reports.settings()
        producer = Producer(settings | {"on_delivery": note_failure})
    except (KafkaException, TypeError, ValueError) as error:
        raise refusal_of_settings(connection, error) from None
    count = len(reports.topic_partitions(producer, topic, lambda: producer.poll(0)))
    sent, started = 0, time.monotonic()
    try:
        for value in values:
            if rate and (early := started + sent / rate - time.monotonic()) > 0:
                time.sleep(early)
            while not failures and not _offer(producer, topic, value, sent % count):
                producer.poll(0.1)
            if failures:
                break
            sent += 1
            if sent % 1024 == 0:
                producer.poll(0)
    except KafkaException as error:
        sent += 1
        note_failure(error.args[0], None)
    finally:
        while producer.flush(0.2):  # In short waits, so that Ctrl-C is heard.
            pass
    if failures:
        raise OSError(
            f"Kafka took only {sent - failures.total():,} messages, and the rest were not sent: "
            + connection.scrub("; ".join(failures))
        )
    return sent


def _offer(producer: Any, topic: str, value: bytes, partition: int) -> bool:
    try:
        producer.produce(topic, value, partition=partition)
    except BufferError:
        return False
    return True
