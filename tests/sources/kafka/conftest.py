"""The tests run on the embedded broker, or with TFDATA_KIT_REAL_KAFKA=1 on Apache Kafka."""

import os
import time
import uuid

import pytest
from confluent_kafka import Consumer, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewTopic

import tfdata_kit as tk
from tools.kafka_broker import Broker

IS_REAL = bool(os.environ.get("TFDATA_KIT_REAL_KAFKA"))
PARTITIONS = 4
needs_real_kafka = pytest.mark.skipif(not IS_REAL, reason="needs TFDATA_KIT_REAL_KAFKA=1")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if report.skipped and IS_REAL:
        report.outcome, report.longrepr = "failed", "No Kafka test may be skipped on a real broker."
    return report


@pytest.fixture(scope="session")
def broker(tmp_path_factory):
    if IS_REAL:
        with Broker(tmp_path_factory.mktemp("kafka")) as broker:
            yield broker
    else:
        yield tk.EmbeddedBroker()


def instance(number, **parts):
    return tk.Instance(fid=[number], label=[number % 2], **parts).SerializeToString()


def numbers(records):
    return [tk.Instance.FromString(record.numpy()).fid[0] for record in records]


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


class Topic:
    def __init__(self, broker, dataset_type):
        self.name, self.group = uuid.uuid4().hex, uuid.uuid4().hex
        self.servers, self.dataset_type = broker.servers, dataset_type
        quiet = {"bootstrap.servers": self.servers, "log_level": 0}
        self.admin = AdminClient(quiet)
        if IS_REAL:
            self.admin.create_topics([NewTopic(self.name, PARTITIONS)])[self.name].result(30)
        else:
            broker.create_topic(self.name)
        settings = quiet | {
            "topic.metadata.refresh.fast.interval.ms": 20,
        }
        self._producer = Producer(settings | {"enable.idempotence": IS_REAL})

    def send(self, values, partition=None, **options):
        for i, value in enumerate(values):
            where = i % PARTITIONS if partition is None else partition
            self._producer.produce(self.name, value, partition=where, **options)
        assert self._producer.flush(60) == 0

    def producer(self, **settings):
        return Producer({"bootstrap.servers": self.servers, "log_level": 0} | settings)

    def fill(self, wanted, **options):
        self.send(map(instance, wanted), **options)

    def options(self, **changes):
        """Of a dataset that ends with the first silence."""
        settings = {"session.timeout.ms": 3000, "heartbeat.interval.ms": 300}
        usual = {"topics": [self.name], "group_id": self.group, "servers": self.servers}
        usual |= {"has_header": False, "start": "earliest"}
        usual |= {"stream_timeout": 200, "message_poll_timeout": 200}
        return usual | changes | {"configuration": settings | changes.get("configuration", {})}

    def dataset(self, **changes):
        return self.dataset_type(**self.options(**changes))

    def whole(self, **changes):
        """Without the group, which takes the embedded broker three seconds to form."""
        return self.dataset(**{"end": "latest"} | changes)

    def committed(self):
        consumer = Consumer({"bootstrap.servers": self.servers, "group.id": self.group})
        found = consumer.committed([TopicPartition(self.name, i) for i in range(PARTITIONS)], 30)
        consumer.close()
        return sum(max(partition.offset, 0) for partition in found)


@pytest.fixture(params=["KafkaDataset", "PyKafkaDataset"])
def topic(request, broker):
    return Topic(broker, getattr(tk, request.param))


@pytest.fixture
def fast_topic(broker):
    """For what does not depend on the client."""
    return Topic(broker, tk.KafkaDataset)
