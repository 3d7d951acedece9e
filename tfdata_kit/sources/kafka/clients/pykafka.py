"""The `Client` on kafka-python."""

import contextlib
import logging
import re
import threading
import time
from collections.abc import Iterable, Iterator
from typing import Any

from kafka import ConsumerRebalanceListener, KafkaConsumer, TopicPartition, errors
from kafka.coordinator.assignors.range import RangePartitionAssignor
from kafka.coordinator.assignors.roundrobin import RoundRobinPartitionAssignor
from kafka.structs import OffsetAndMetadata

from tfdata_kit.errors import DataError, UsageError, unknown_name
from tfdata_kit.sources.kafka.clients import protocol
from tfdata_kit.sources.kafka.clients.protocol import (
    Damage,
    Listener,
    Messages,
    OffsetGone,
    Offsets,
    Partition,
    Polled,
)
from tfdata_kit.sources.kafka.clients.settings import (
    Connection,
    truth,
    warn_unused,
    whole_number,
    word,
)

# librdkafka's names, where they differ by more than dots for underscores.
_NAMES = {
    "sasl.mechanisms": "sasl_mechanism",
    "sasl.username": "sasl_plain_username",
    "sasl.password": "sasl_plain_password",
    "ssl.ca.location": "ssl_cafile",
    "ssl.certificate.location": "ssl_certfile",
    "ssl.key.location": "ssl_keyfile",
    "ssl.key.password": "ssl_password",
    "ssl.crl.location": "ssl_crlfile",
    "ssl.cipher.suites": "ssl_ciphers",
    "fetch.wait.max.ms": "fetch_max_wait_ms",
    "topic.metadata.refresh.interval.ms": "metadata_max_age_ms",
}
_ASSIGNORS = {"range": RangePartitionAssignor, "roundrobin": RoundRobinPartitionAssignor}
# Settings that would do nothing here, and the argument that does their job.
_ARGUMENTS = {
    "bootstrap.timeout.ms": "connect_timeout",
    "consumer.timeout.ms": "stream_timeout",
    "max.poll.records": "poll_batch_size",
}
_DEFAULTS = {
    "session_timeout_ms": protocol.SESSION_TIMEOUT_MS,
    "fetch_max_wait_ms": protocol.FETCH_WAIT_MS,
    "reconnect_backoff_max_ms": 2000,
    "isolation_level": "read_committed",  # As librdkafka.
    "metrics_enabled": False,
}
_FORCED = {
    "enable_auto_commit": False,
    "auto_offset_reset": "none",
    "allow_auto_create_topics": False,
}
_JOIN_POLL_MS = 400
# The embedded broker garbles its answer to a later version's first request.
_EMBEDDED_API = (2, 3)
_FAILED_CRC = re.compile(r"topic='(.+)', partition=(\d+)\) at offset (\d+) failed crc")
_REFUSALS = ("SaslAuthenticationFailed", "UnsupportedSaslMechanism", "CERTIFICATE_VERIFY_FAILED")


class _ConnectionLog(logging.Filter):
    """kafka-python only logs why a connection failed; at DEBUG, it logs the login's bytes too."""

    def __init__(self) -> None:
        super().__init__()
        self.failures: list[str] = []  # The first ones since a client was made.

    def filter(self, record: logging.LogRecord) -> bool:
        if record.levelno >= logging.WARNING and len(self.failures) < 50:
            self.failures.append(record.getMessage())
        arguments = record.args if isinstance(record.args, tuple) else ()
        return not any(
            isinstance(a, bytes | bytearray) or "SaslAuthenticate" in type(a).__name__
            for a in arguments
        )


_connection_log = _ConnectionLog()
for _name in ("kafka.net.connection", "kafka.net.manager", "kafka.protocol.parser"):
    logging.getLogger(_name).addFilter(_connection_log)


def _keywords(connection: Connection) -> dict[str, Any]:
    known, keywords = KafkaConsumer.DEFAULT_CONFIG, dict[str, Any](_DEFAULTS)
    for key, value in connection.settings.items():
        if key == "ssl.endpoint.identification.algorithm":
            key, value = "ssl.check.hostname", value != "none"
        if key == "group.protocol":
            if word(value) != "classic":
                raise UsageError("kafka-python has only group.protocol=classic. Use KafkaDataset.")
            continue
        name = _NAMES.get(key, key.replace(".", "_"))
        if name not in known:
            dotted = [other.replace("_", ".") for other in known]
            raise unknown_name("kafka-python setting", key, [*_NAMES, *dotted])
        keywords[name] = _from_text(name, key, value) if isinstance(value, str) else value
    own = {"bootstrap_servers": connection.servers.split(","), "group_id": connection.group_id}
    return keywords | _FORCED | own | {"bootstrap_timeout_ms": int(connection.timeout * 1000)}


def _from_text(name: str, key: str, text: str) -> Any:
    default = KafkaConsumer.DEFAULT_CONFIG[name]
    if name == "api_version":
        return tuple(whole_number(key, part) for part in text.split("."))
    if name == "partition_assignment_strategy":
        chosen = [word(part) for part in text.split(",")]
        for part in set(chosen) - _ASSIGNORS.keys():
            raise unknown_name(key, part, _ASSIGNORS)
        return [_ASSIGNORS[part] for part in chosen]
    if isinstance(default, bool):
        return truth(key, text)
    if isinstance(default, int) or name.endswith("_bytes"):
        return whole_number(key, text)
    # librdkafka leaves out the spaces after "key =" too.
    return text.strip().upper() if name == "security_protocol" else text.lstrip(" ")


class PyKafkaClient(ConsumerRebalanceListener):
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._listener: Listener | None = None
        self._unplaced: list[Partition] | None = None
        self._lock, self._is_joining = threading.Lock(), False
        _connection_log.failures.clear()
        try:
            keywords = _keywords(connection)
            if not self._connect_if_embedded(keywords):
                self._connect(keywords)
        except (errors.KafkaConfigurationError, ValueError, FileNotFoundError) as error:
            raise connection.misconfigured(error) from None
        except errors.KafkaError as error:
            causes = [*_connection_log.failures, repr(error)]
            logs_in = "sasl" in str(connection.settings.get("security.protocol")).lower()
            for cause in causes:
                # The broker hangs up after a refusal, which may be noticed before its reason.
                hung_up = logs_in and "broker_version=(" in cause and "Connection lost" in cause
                if hung_up or any(word in cause for word in _REFUSALS):
                    raise connection.refused(cause) from None
            raise connection.unreachable(connection.timeout, causes[0]) from None

    def _connect(self, keywords: dict[str, Any]) -> None:
        self._consumer = KafkaConsumer(**keywords)
        with self._within_timeout():
            self._consumer.bootstrap(self._connection.timeout * 1000)

    def _connect_if_embedded(self, keywords: dict[str, Any]) -> bool:
        is_plain = keywords.get("security_protocol", "PLAINTEXT") == "PLAINTEXT"
        is_local = re.fullmatch(r"(127\.0\.0\.1|localhost):\d+", self._connection.servers)
        if keywords.get("api_version") or not (is_plain and is_local):
            return False
        self._connect(keywords | {"api_version": _EMBEDDED_API})
        if not (is_embedded := self.cluster_id().startswith(protocol.EMBEDDED_ID)):
            self.close()
        return is_embedded

    @staticmethod
    def check(connection: Connection) -> None:
        for key in _ARGUMENTS.keys() & connection.settings.keys():
            warn_unused(key, connection.settings.pop(key), f"{_ARGUMENTS[key]}= decides that")
        _keywords(connection)

    @contextlib.contextmanager
    def _within_timeout(self) -> Iterator[None]:
        """For calls that can wait for ever. Closing the consumer makes them fail."""
        timer = threading.Timer(self._connection.timeout + 0.5, self.close)
        timer.daemon = True
        timer.start()
        try:
            yield
        finally:
            timer.cancel()

    @contextlib.contextmanager
    def _asking(self) -> Iterator[None]:
        try:
            yield
        except (errors.OffsetOutOfRangeError, errors.LogTruncationError):
            raise OffsetGone from None
        except (errors.AuthorizationError, errors.SaslAuthenticationFailedError) as error:
            raise self._connection.refused(error) from None
        except errors.UnsupportedCodecError as error:
            extras = "kafka-python[lz4,snappy,zstd]"
            raise OSError(f"{error}. Install them: pip install '{extras}'") from None
        except errors.CorruptRecordError as error:
            raise DataError(f"Kafka's messages are damaged: {error}") from None
        except errors.KafkaError as error:
            if error.retriable or isinstance(error, errors.KafkaTimeoutError):
                raise TimeoutError(error) from None
            raise OSError(f"The Kafka client failed: {self._connection.scrub(error)}") from None

    def cluster_id(self) -> str:
        return self._consumer._cluster.cluster_id or ""

    def partitions_now(self, topic: str, timeout: float) -> list[Partition]:
        # The public `topics` would ask for every topic, and without a time limit.
        consumer = self._consumer
        with self._asking():
            update = consumer._cluster.request_update()
            consumer._net.run(consumer._manager.wait_for, update, timeout * 1000)
        return [(topic, n) for n in sorted(consumer._cluster.partitions_for_topic(topic) or ())]

    def partitions(self, topic: str) -> list[Partition]:
        # A topic that was only just made takes a moment to be known.
        for wait in (0, 0.5, 1):
            time.sleep(wait)
            with self._asking(), self._within_timeout():
                if numbers := self._consumer.partitions_for_topic(topic):
                    return [(topic, number) for number in sorted(numbers)]
        raise self._connection.unknown_topic(topic, self._consumer._cluster.topics())

    def offsets_at(self, partitions: Iterable[Partition], time_ms: int, timeout: float) -> Offsets:
        consumer, own = self._consumer, _own(partitions)
        edges = {
            protocol.EARLIEST: consumer.beginning_offsets,
            protocol.LATEST: consumer.end_offsets,
        }
        with self._asking():
            if time_ms in edges:
                return dict(edges[time_ms](own, timeout * 1000)) if own else {}
            found = consumer.offsets_for_times(dict.fromkeys(own, time_ms), timeout * 1000)
            return {partition: at.offset for partition, at in found.items() if at}

    def committed(self, partitions: Iterable[Partition]) -> Offsets:
        timeout = self._connection.timeout * 1000
        with self._asking():
            found = {p: self._consumer.committed(p, timeout_ms=timeout) for p in _own(partitions)}
        return {partition: at for partition, at in found.items() if at is not None and at >= 0}

    def subscribe(self, topics: list[str], listener: Listener) -> None:
        self._listener = listener
        self._consumer.subscribe(topics, listener=self)
        # Metadata that first arrives after the join begins a second one, which repeats records.
        with contextlib.suppress(TimeoutError):
            self.partitions_now(topics[0], self._connection.timeout)

    def on_partitions_assigned(self, assigned: Iterable[Any]) -> None:
        """This runs on the client's network thread, so `poll` asks for the offsets later."""
        self._is_joining = False
        with self._lock:
            self._unplaced = [*(self._unplaced or ()), *assigned]
            for partition in assigned:
                self._consumer.pause(partition)
                self._consumer.seek(partition, 0)

    def on_partitions_revoked(self, revoked: Iterable[Any]) -> None:
        assert self._listener
        # kafka-python 3.0 never finishes a join that new metadata began and that ends between two
        # polls, unless the join was also asked for.
        self._consumer._coordinator.request_rejoin()
        self._is_joining = True
        with self._lock:
            self._unplaced = [p for p in self._unplaced or () if p not in revoked] or None
            self.commit(self._listener.on_revoked(list(revoked)), False)

    def assign(self, starts: Offsets) -> None:
        self._consumer.assign(_own(self._consumer.assignment() | starts.keys()))
        self._seek(starts)

    def restart(self, partition: Partition, positions: Offsets) -> None:
        with self._lock:
            if partition not in (self._unplaced or ()):
                self._seek({partition: positions[partition]})

    def _seek(self, starts: Offsets) -> None:
        for partition in self._consumer.assignment() & starts.keys():
            self._consumer.seek(TopicPartition(*partition), starts[partition])
            self._consumer.resume(TopicPartition(*partition))

    def poll(self, count: int, timeout: float) -> Polled:
        if self._listener and (unplaced := self._unplaced) is not None:
            starts = self._listener.on_assigned(list(unplaced))
            with self._lock:
                if self._unplaced is unplaced:
                    self._unplaced = None
                    self._seek(starts)
                else:  # Another rebalance came meanwhile.
                    self._listener.on_revoked(list(unplaced))
        with self._asking():
            # A join that ends between two polls is begun again.
            wait = _JOIN_POLL_MS if self._is_joining else timeout * 1000
            try:
                batches = self._consumer.poll(wait, count).items()
            except errors.CorruptRecordError as error:
                if not (place := _FAILED_CRC.search(str(error))):
                    raise
                fault = f"the batch at offset {place[3]} failed its CRC check"
                damage = Damage((place[1], int(place[2])), int(place[3]), fault)
                return Polled(Messages.of([]), {}, [damage])
            messages = Messages.of(
                [(m.value, tuple(p), m.offset) for p, batch in batches for m in batch]
            )
            if messages:
                return Polled(messages, {})
            reached = {}
            with contextlib.suppress(
                errors.IllegalStateError, ValueError, KeyError
            ):  # Just revoked.
                for partition in self._consumer.assignment() - self._consumer.paused():
                    reached[partition] = self._consumer.position(partition, timeout_ms=1) or 0
            return Polled(messages, reached)

    def set_paused(self, positions: Offsets) -> None:
        if self._consumer._fetcher._next_in_line_exception_metadata:
            return  # A pause would make kafka-python forget this error, and later spin on it.
        partitions = set(positions)
        with self._lock, contextlib.suppress(KeyError):  # Just revoked.
            placed = self._consumer.assignment() - set(self._unplaced or ())
            self._consumer.pause(*_own(placed & partitions))
            self._consumer.resume(*_own(placed & self._consumer.paused() - partitions))

    def commit(self, offsets: Offsets, wait: bool) -> None:
        own = {TopicPartition(*p): OffsetAndMetadata(at, "", -1) for p, at in offsets.items()}
        with contextlib.suppress(errors.KafkaError):
            if own and wait:
                self._consumer.commit(own, timeout_ms=2000)
            elif own:
                self._consumer.commit_async(own)

    def close(self) -> None:
        self._consumer.close(autocommit=False, timeout_ms=2000)


def _own(partitions: Iterable[Partition]) -> list[Any]:
    return [TopicPartition(*partition) for partition in partitions]
