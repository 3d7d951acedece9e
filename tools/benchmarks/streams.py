"""300-byte messages from a real broker on the same cores, to parsed batches of 1024."""

import itertools
import random
import statistics
import tempfile
import time
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from kafka_broker import Broker

from benchmarks.harness import Bench, python_call, run_process, steady_rate
from benchmarks.reading import BATCH, count_labels

TOPIC, MESSAGE_BYTES, PARTITIONS = "bench", 300, 4
SCHEMA = {"label": "int64", "text": "string", "dense": "float32[16]"}
SCHEMA |= {f"id{i}": "int64" for i in range(6)}
SECONDS = 5
POLLS = (1024, 8192)  # The default, and a size for throughput.


def run(bench: Bench) -> None:
    count = int(bench.megabytes * 8) * BATCH
    with tempfile.TemporaryDirectory(dir=bench.work) as work, Broker(Path(work)) as broker:
        run_process(python_call(fill, broker.servers, count))
        run_process(python_call(bare_loop, broker.servers, count, BATCH))  # Warms the broker up.
        runs = bench.in_turn(
            *(python_call(f, broker.servers, count, n) for n in POLLS for f in (ours, bare_loop)),
            python_call(generator, broker.servers, count),
            *(python_call(slow_trainer, broker.servers, seconds) for seconds in (20, 5)),
        )
    own, bare, own_large, bare_large, python = (
        statistics.median(r.result["rate"] for r in side) / 1000 for side in runs[:5]
    )
    bare = max(bare, bare_large)
    bench.report("Kafka against a bare consume loop", own, bare, "k records/s", at_least=0.8)
    case = f"Kafka with poll_batch_size={POLLS[1]} against that loop"
    bench.report(case, own_large, bare, "k records/s", at_least=0.8)
    bench.report("Kafka against a Python generator", own, python, "k records/s", at_least=5)
    longer, shorter = (statistics.median(run.peak_megabytes for run in side) for side in runs[5:])
    bench.report(
        "peak memory of a slow trainer, 20 s against 5", longer, shorter, "MB", at_most=1.1
    )


def _message() -> bytes:
    from tfdata_kit.formats.messages.tf_example_pb2 import Example

    example = Example()
    feature = example.features.feature
    feature["label"].int64_list.value.append(random.getrandbits(1))
    feature["dense"].float_list.value.extend(random.random() for _ in range(16))
    for i in range(6):
        feature[f"id{i}"].int64_list.value.append(random.getrandbits(30))
    feature["text"].bytes_list.value.append(b"")
    feature["text"].bytes_list.value[0] = random.randbytes(MESSAGE_BYTES - example.ByteSize())
    return example.SerializeToString()


def fill(servers: str, count: int) -> int:
    from confluent_kafka.admin import AdminClient, NewTopic

    from tfdata_kit.sources.kafka.clients.producing import produce
    from tfdata_kit.sources.kafka.clients.settings import Connection

    admin = AdminClient({"bootstrap.servers": servers})
    admin.create_topics([NewTopic(TOPIC, PARTITIONS)])[TOPIC].result(30)
    random.seed(0)
    values = itertools.islice(itertools.cycle([_message() for _ in range(10_007)]), count)
    return produce(values, TOPIC, Connection(servers, None, None))


def _batches(servers: str, poll_size: int) -> Any:
    import tfdata_kit as tk

    options: dict[str, Any] = {"variant_type": "tf_example", "schema": SCHEMA, "start": "earliest"}
    records = tk.KafkaDataset(
        [TOPIC], uuid.uuid4().hex, servers, poll_batch_size=poll_size, **options
    )
    return records.to_batches(BATCH)


def ours(servers: str, count: int, poll_size: int) -> dict[str, float]:
    return steady_rate(itertools.islice(_batches(servers, poll_size), count // BATCH), count_labels)


def slow_trainer(servers: str, seconds: int) -> None:
    for _ in itertools.islice(_batches(servers, POLLS[0]), 10 * seconds):
        time.sleep(0.1)


def bare_loop(servers: str, count: int, poll_size: int) -> dict[str, float]:
    """Takes each message's value, and parses nothing."""
    from confluent_kafka import Consumer

    settings = {"auto.offset.reset": "earliest", "fetch.queue.backoff.ms": 10}
    consumer = Consumer(settings | {"bootstrap.servers": servers, "group.id": uuid.uuid4().hex})
    consumer.subscribe([TOPIC])

    def polls() -> Iterator[list[bytes]]:
        left = count
        while left:
            if values := [
                m.value() for m in consumer.consume(min(poll_size, left), 1) if not m.error()
            ]:
                left -= len(values)
                yield values

    return steady_rate(polls(), len)


def generator(servers: str, count: int) -> dict[str, float]:
    import tensorflow as tf
    from kafka import KafkaConsumer

    consumer = KafkaConsumer(
        TOPIC, bootstrap_servers=servers, auto_offset_reset="earliest", max_poll_records=BATCH
    )
    spec = {
        name: tf.io.FixedLenFeature([], kind) for name, kind in SCHEMA.items() if name != "dense"
    }
    spec["dense"] = tf.io.FixedLenFeature([16], tf.float32)
    values = tf.data.Dataset.from_generator(
        lambda: (message.value for message in consumer),
        output_signature=tf.TensorSpec([], tf.string),
    )
    batches = values.batch(BATCH).map(lambda batch: tf.io.parse_example(batch, spec))
    return steady_rate(batches.take(count // BATCH), count_labels, SECONDS)
