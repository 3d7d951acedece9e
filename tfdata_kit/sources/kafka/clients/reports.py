"""What librdkafka's errors mean, for its consumer and its producer."""

import contextlib
import logging
import re
import time
from collections.abc import Callable
from typing import Any

from confluent_kafka import KafkaError, KafkaException

from tfdata_kit.errors import UsageError, unknown_name
from tfdata_kit.sources.kafka.clients.protocol import Partition
from tfdata_kit.sources.kafka.clients.rdkafka_properties import property_names
from tfdata_kit.sources.kafka.clients.settings import Connection

_log = logging.getLogger("tfdata_kit.kafka")
_REFUSALS = (
    KafkaError._AUTHENTICATION,
    KafkaError._SSL,
    KafkaError.TOPIC_AUTHORIZATION_FAILED,
    KafkaError.GROUP_AUTHORIZATION_FAILED,
)
# librdkafka keeps the token that it has, and asks again after ten seconds.
_NO_TOKEN = "Failed to acquire SASL OAUTHBEARER token"


def refusal_of_settings(connection: Connection, error: Exception) -> UsageError:
    unknown = re.search(r'No such configuration property: "([^"]*)"', str(error))
    if unknown and (known := property_names()):
        return connection.misconfigured(unknown_name("librdkafka setting", unknown[1], known))
    return connection.misconfigured(error)


class Reports:
    """Takes librdkafka's log lines and errors, which it hands over during a poll, and passes them
    on to the `logger` and `error_cb` of the settings."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._last, self._token_failure = "none", ""
        self._final: Exception | None = None

    @property
    def last(self) -> str:
        return self._last + (f". Earlier: {self._token_failure}" if self._token_failure else "")

    def settings(self) -> dict[str, Any]:
        return {"error_cb": self._on_error, "logger": self}

    def log(self, level: int, template: str, *arguments: Any) -> None:
        line = self._connection.scrub(template % arguments)
        if logger := self._connection.settings.get("logger"):
            logger.log(level, "%s", line)
        else:
            _log.info("%s", line)

    def _on_error(self, error: Any) -> None:
        self.note(error)
        if callback := self._connection.settings.get("error_cb"):
            callback(error)

    def note(self, error: Any) -> None:
        code, text = error.code(), self._connection.scrub(error.str())
        if _NO_TOKEN in text:
            self._token_failure = text
            _log.warning("%s. The client tries again.", text)
            return
        if code != KafkaError._ALL_BROKERS_DOWN:
            self._last = text
        # A broker that is shutting down cuts logins short, which is no refusal.
        if code in _REFUSALS and "disconnect" not in text.lower():
            self._final = self._connection.refused(text)
        # A consumer's fatal error comes among its messages, with this code and without the mark.
        elif error.fatal() or code == KafkaError._FATAL:
            self._final = OSError(f"The Kafka client failed for good: {text}")

    def raise_final(self) -> None:
        if self._final:
            raise self._final

    def topic_partitions(
        self, handle: Any, topic: str, serve: Callable[[], object]
    ) -> list[Partition]:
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
                raise self._connection.unknown_topic(topic, _topics(handle, wait))
            if time.monotonic() > deadline:
                if self._token_failure:
                    raise self._connection.refused(self._token_failure)
                raise self._connection.unreachable(self._connection.timeout, self.last)
            wait = min(wait * 1.5, max(deadline - time.monotonic(), 0.1))


def _topics(handle: Any, timeout: float) -> list[str]:
    try:
        return list(handle.list_topics(timeout=timeout).topics)
    except KafkaException:
        return []
