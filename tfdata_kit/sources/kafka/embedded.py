"""A broker for trying things out, with no Java and nothing stored."""

import logging
from typing import Any

from confluent_kafka import Producer


class EmbeddedBroker:
    """librdkafka's mock cluster, on 127.0.0.1. It keeps only the last 5 MB of a partition."""

    def __init__(self) -> None:
        log = logging.getLogger("tfdata_kit.kafka.embedded")
        self._owner: Any = Producer({"test.mock.num.brokers": 1, "logger": log})
        (broker,) = self._owner.list_topics(timeout=10).brokers.values()
        self.servers = f"{broker.host}:{broker.port}"

    def create_topic(self, name: str) -> None:
        """With four partitions."""
        self._owner.list_topics(name, timeout=10)
