"""Takes messages from librdkafka in bulk, through its public C API.

confluent-kafka would make three Python objects of each, under the GIL.
"""

from __future__ import annotations

import ctypes
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from tfdata_kit.native import core
from tfdata_kit.native.library import address, function_address, library_path
from tfdata_kit.native.records import Records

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
    """Message i is of `partitions[owners[i]]`. Where it has an error, its value is the text."""

    values: Records
    partitions: list[tuple[str, int]]
    owners: np.ndarray
    offsets: np.ndarray
    errors: np.ndarray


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
        return Taken(values, partitions, is_first.cumsum() - 1, offsets, errors)

    def _name_of(self, topic: int) -> str:
        return self._api["topic_name"](topic).decode() if topic else ""

    def close(self) -> None:
        """Call it before the consumer is closed, which would wait for it."""
        self._api["queue_destroy"](self._queue)


def consumer_with_queue(
    make: Callable[[dict[str, Any]], Any], settings: dict[str, Any], extension: str
) -> tuple[Any, KafkaQueue | None]:
    """There is no queue if librdkafka cannot be reached through the `extension` that links it."""
    plugin = library_path("core")
    try:
        library = ctypes.CDLL(extension)
        api = {
            name: ctypes.CFUNCTYPE(*signature)((f"rd_kafka_{name}", library))
            for name, signature in _SIGNATURES.items()
        }
    except (AttributeError, OSError):
        return make(settings), None
    if _PLUGINS in settings or ";" in plugin:  # Which separates the paths.
        return make(settings), None
    hook = function_address(api["conf_interceptor_add_on_new"])
    core.kafka_new_client(hook)
    consumer = make(settings | {_PLUGINS: plugin})
    client = core.kafka_new_client(0)
    return consumer, KafkaQueue(api, client) if client else None
