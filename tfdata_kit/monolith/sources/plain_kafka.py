"""`create_plain_kafka_dataset`."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import tensorflow as tf

from tfdata_kit.formats.record_types import PbType
from tfdata_kit.monolith.sources.kafka import KafkaDataset
from tfdata_kit.pipeline.batches.dataset import BatchDataset
from tfdata_kit.pipeline.runtime.private_tf import graph_function
from tfdata_kit.sources.kafka.clients.protocol import KEY_DIGITS


class Fetch(NamedTuple):
    message: tf.Tensor
    key: tf.Tensor
    continue_fetch: tf.Tensor


class _KeyedMessages(KafkaDataset):
    _maps_sources, _has_keys = False, True


def create_plain_kafka_dataset(
    topics: Sequence[str] | str,
    group_id: str | None,
    servers: Sequence[str] | str | None,
    stream_timeout: int = -1,
    message_poll_timeout: int = 10_000,
    poll_batch_size: int = 1024,
    configuration: Sequence[str] | Mapping[str, Any] | None = None,
    container: str = "",
    shared_name: str = "",
    kafka_other_metadata: str | None = None,
    **keywords: Any,
) -> tf.data.Dataset:
    """Reads the messages of Kafka topics as they are, with their keys.

    The guarantees are those of `KafkaDataset`.

    Args:
        topics, group_id, servers, stream_timeout, message_poll_timeout: As in `KafkaDataset`.
        poll_batch_size: The most messages in a fetch.
        configuration, kafka_other_metadata: As in `KafkaDataset`.
        container, shared_name: Accepted for Monolith's sake. They have no effect.
        **keywords: Others of `KafkaDataset`, such as `start` and `end`.

    Returns:
        A `tf.data.Dataset` of fetches, none of them empty. Each has the vectors `message` and
        `key`, in which "" stands for none, and `continue_fetch`, which is 1.

    Example:
        >>> from confluent_kafka import Producer
        >>> broker = tk.EmbeddedBroker()
        >>> producer = Producer({"bootstrap.servers": broker.servers})
        >>> producer.produce("notes", b"hello", key=b"ann")
        >>> unsent = producer.flush()
        >>> [fetch] = tk.create_plain_kafka_dataset(
        ...     "notes", None, broker.servers, start="earliest", end="latest"
        ... )
        >>> print(fetch.key.numpy(), fetch.message.numpy())
        [b'ann'] [b'hello']
    """
    messages = _KeyedMessages(
        topics,
        group_id,
        servers,
        has_header=False,
        variant_type=PbType.TF_EXAMPLE,
        output_pb_type=PbType.PLAINTEXT,
        stream_timeout=stream_timeout,
        message_poll_timeout=message_poll_timeout,
        poll_batch_size=poll_batch_size,
        configuration=configuration,
        kafka_other_metadata=kafka_other_metadata,
        **keywords,
    )
    blocks = messages.info.schedule.before_cutting(messages.blocks)
    fetches = blocks.filter(graph_function(lambda block: tf.size(block) > 0)).map(_fetch)
    return BatchDataset(fetches, dataclasses.replace(messages.info, describe=None))


@graph_function
def _fetch(block: tf.Tensor) -> Fetch:
    """Undoes `protocol.with_key`."""
    key_sizes = tf.strings.to_number(tf.strings.substr(block, 0, KEY_DIGITS), tf.int32)
    keys = tf.strings.substr(block, tf.fill(tf.shape(block), KEY_DIGITS), key_sizes)
    values = tf.strings.substr(block, KEY_DIGITS + key_sizes, tf.strings.length(block))
    return Fetch(values, keys, tf.constant(1, tf.int64))
