"""Takes messages from librdkafka in bulk, through its public C API.

confluent-kafka would make three Python objects of each, under the GIL.
"""

from __future__ import annotations

import ctypes
from typing import Any, NamedTuple

import numpy as np
from confluent_kafka import OFFSET_INVALID, Consumer, KafkaError, cimpl

from tfdata_kit.native import core
from tfdata_kit.native.library import address, function_address, library_path
from tfdata_kit.native.records import Records
from tfdata_kit.sources.kafka.clients.protocol import Messages, Partition, with_key

# An error or the end of a partition, and how many of the poll's messages came before it.
Event = tuple[Any, Partition, int, int]

_PLUGINS = "plugin.library.paths"
_pointer, _int = ctypes.c_void_p, ctypes.c_int
_SIGNATURES: dict[str, tuple[Any, ...]] = {
    "conf_interceptor_add_on_new": (_int,),
    "queue_new": (_pointer, _pointer),
    "queue_get_partition": (_pointer, _pointer, ctypes.c_char_p, ctypes.c_int32),
    "queue_forward": (None, _pointer, _pointer),
    "queue_destroy": (None, _pointer),
    "consume_batch_queue": (ctypes.c_ssize_t, _pointer, _int, _pointer, ctypes.c_size_t),
    "topic_name": (ctypes.c_char_p, _pointer),
    "message_destroy": (None, _pointer),
}


class Taken(NamedTuple):
    """Where a message has an error's code, its value is the error's text."""

    messages: Messages
    errors: np.ndarray

    @classmethod
    def of(cls, batch: list[Any], has_keys: bool = False) -> Taken:
        """From confluent-kafka's objects, which have None for a place that is not known."""
        rows, errors = [], np.zeros(len(batch), np.int64)
        for index, message in enumerate(batch):
            value, number, offset = message.value(), message.partition(), message.offset()
            if error := message.error():
                errors[index], value = error.code(), error.str().encode()
            elif has_keys:
                value = with_key(message.key(), value)
            partition = (message.topic() or "", -1 if number is None else number)
            rows.append((value, partition, OFFSET_INVALID if offset is None else offset))
        return cls(Messages.of(rows), errors)

    def split(self) -> tuple[Messages, list[Event]]:
        messages, errors = self
        events = []
        for n, i in enumerate(np.flatnonzero(errors).tolist()):
            error = KafkaError(int(errors[i]), messages.values[i].decode(errors="replace") or None)
            events.append((error, *messages.place(i), i - n))
        return messages.take(errors == 0) if events else messages, events


class KafkaQueue:
    """Gets the messages of the partitions that it follows, in place of their consumer."""

    def __init__(self, api: dict[str, Any], client: int) -> None:
        self._api, self._client = api, client
        self._queue = api["queue_new"](client)

    def follow(self, topic: str, number: int) -> None:
        """Call it before the partition is assigned."""
        if source := self._api["queue_get_partition"](self._client, topic.encode(), number):
            self._api["queue_forward"](source, self._queue)
            self._api["queue_destroy"](source)

    def take(self, most: int, timeout: float) -> Taken:
        messages = np.empty(most, np.int64)
        wanted = (int(timeout * 1000), address(messages), most)
        count = self._api["consume_batch_queue"](self._queue, *wanted)
        if count < 0:
            raise OSError("The Kafka client could not hand over its messages.")
        data = None
        try:
            errors, topics, numbers, offsets, sizes = columns = np.empty((5, count), np.int64)
            data = np.empty(core.kafka_describe(messages, count, columns), np.uint8)
            # Messages come in long runs of one partition.
            is_first = np.ones(count, bool)
            is_first[1:] = (topics[1:] != topics[:-1]) | (numbers[1:] != numbers[:-1])
            runs = zip(topics[is_first].tolist(), numbers[is_first].tolist(), strict=True)
            partitions = [(self._name_of(topic), number) for topic, number in runs]
        finally:
            core.kafka_drain(messages, count, data, function_address(self._api["message_destroy"]))
        values = Records.inside(data, sizes.cumsum() - sizes, sizes)
        return Taken(Messages(values, partitions, is_first.cumsum() - 1, offsets), errors)

    def _name_of(self, topic: int) -> str:
        return self._api["topic_name"](topic).decode() if topic else ""

    def close(self) -> None:
        """Call it before the consumer is closed, which would wait for it."""
        self._api["queue_destroy"](self._queue)


def consumer_with_queue(settings: dict[str, Any]) -> tuple[Any, KafkaQueue | None]:
    """There is no queue if librdkafka's functions are hidden, or the user has plugins too."""
    plugin = library_path("core")
    try:
        library = ctypes.CDLL(cimpl.__file__)
        api = {
            name: ctypes.CFUNCTYPE(*signature)((f"rd_kafka_{name}", library))
            for name, signature in _SIGNATURES.items()
        }
    except (AttributeError, OSError):
        return Consumer(settings), None
    if _PLUGINS in settings or ";" in plugin:  # Which separates the paths.
        return Consumer(settings), None
    hook = function_address(api["conf_interceptor_add_on_new"])
    core.kafka_new_client(hook)
    consumer = Consumer(settings | {_PLUGINS: plugin})
    client = core.kafka_new_client(0)
    return consumer, KafkaQueue(api, client) if client else None
