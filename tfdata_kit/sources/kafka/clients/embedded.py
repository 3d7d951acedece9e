"""A broker for trying things out, with no Java and nothing stored."""

import logging
from typing import Any

from confluent_kafka import Consumer, KafkaError, Producer, TopicPartition

from tfdata_kit.sources.kafka.clients.protocol import Offsets

_log = logging.getLogger("tfdata_kit.kafka.embedded")


class EmbeddedBroker:
    """A Kafka broker inside this process, for trying things out.

    It is librdkafka's mock cluster, on 127.0.0.1. It keeps only the last 5 MB of a partition.

    Attributes:
        servers: Its address, for `KafkaDataset` or any other Kafka client.

    Example:
        >>> tk.EmbeddedBroker().servers.partition(":")[0]
        '127.0.0.1'
    """

    def __init__(self) -> None:
        self._owner: Any = Producer({"test.mock.num.brokers": 1, "logger": _log})
        (broker,) = self._owner.list_topics(timeout=10).brokers.values()
        self.servers = f"{broker.host}:{broker.port}"

    def create_topic(self, name: str) -> None:
        """Makes a topic with four partitions.

        Args:
            name: The topic's name.

        Example:
            >>> from confluent_kafka import Producer
            >>> broker = tk.EmbeddedBroker()
            >>> broker.create_topic("clicks")
            >>> producer = Producer({"bootstrap.servers": broker.servers})
            >>> sorted(producer.list_topics(timeout=10).topics["clicks"].partitions)
            [0, 1, 2, 3]
        """
        self._owner.list_topics(name, timeout=10)


def offsets_by_reading(servers: str, lows: Offsets, time_ms: int, timeout: float) -> Offsets:
    """As `Client.offsets_at`, for this broker, which has no index of times and little to read."""
    settings = {"bootstrap.servers": servers, "group.id": "tfdata_kit", "logger": _log}
    settings |= {"enable.auto.commit": False, "auto.offset.reset": "earliest"}
    consumer: Any = Consumer(settings | {"enable.partition.eof": True, "fetch.wait.max.ms": 10})
    found: Offsets = {}
    left = set(lows)
    try:
        consumer.assign([TopicPartition(*partition, low) for partition, low in lows.items()])
        while left:
            if (message := consumer.poll(timeout)) is None:
                raise TimeoutError("no message came while a time was looked up")
            partition, error = (message.topic(), message.partition()), message.error()
            if error and error.code() != KafkaError._PARTITION_EOF:
                raise OSError(f"A time could not be looked up: {error.str()}")
            if partition in left and (error or message.timestamp()[1] >= time_ms):
                left.remove(partition)
                found |= {} if error else {partition: message.offset()}
    finally:
        consumer.close()
    return found
