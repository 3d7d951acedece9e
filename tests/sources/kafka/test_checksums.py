"""A real broker refuses a damaged batch, so these always use the embedded one."""

import itertools
import socket
import struct
import time

import pytest
import tensorflow as tf
from kafka.record.default_records import DefaultRecordBatchBuilder

import tfdata_kit as tk
from tests.sources.kafka.conftest import instance, numbers
from tfdata_kit.native.library import library_path
from tfdata_kit.sources.kafka import session

READERS = {
    "bulk": (tk.KafkaDataset, {}),
    "plain": (tk.KafkaDataset, {"plugin.library.paths": library_path("core")}),
    "python": (tk.PyKafkaDataset, {}),
}


def store(broker, partition, wanted, is_damaged=False):
    builder = DefaultRecordBatchBuilder(2, 0, False, -1, -1, -1, 10**6)
    for index, number in enumerate(wanted):
        # librdkafka takes a damaged batch's last bytes for a header, and zeros there can abort it.
        builder.append(index, None, None, instance(number), [("pad", b"x" * 24)])
    batch = builder.build()
    batch[-31] ^= is_damaged  # In the last label, so that it still parses.
    header = struct.pack(">hhih", 0, 3, 0, -1)  # Produce, version 3.
    body = struct.pack(">hhiih1siii", -1, 1, 9000, 1, 1, b"t", 1, partition, len(batch)) + batch
    with socket.create_connection(("127.0.0.1", int(broker.servers.split(":")[1]))) as link:
        link.sendall(struct.pack(">i", len(header + body)) + header + body)
        link.recv(100)


@pytest.fixture(scope="module")
def damaged():
    broker = tk.EmbeddedBroker()
    broker.create_topic("t")
    for wanted, is_damaged in [([0, 1], False), ([2, 3, 4], True), ([5], False), ([6], True)]:
        store(broker, 0, wanted, is_damaged)
    store(broker, 1, [10, 11])
    return broker


@pytest.fixture(params=READERS)
def read(request, damaged):
    kind, settings = READERS[request.param]
    usual = {"has_header": False, "start": "earliest", "end": "latest", "configuration": settings}
    return lambda **options: kind("t", None, damaged.servers, **usual | options)


def test_a_damaged_batch_is_named_after_the_messages_before_it(read):
    iterator = iter(read(shard_index=0, shard_num=2))
    assert numbers(itertools.islice(iterator, 2)) == [0, 1]
    for _ in range(2):
        with pytest.raises(tf.errors.DataLossError, match="partition 0, offset 2: .*CRC"):
            next(iterator)


def test_a_damaged_batch_costs_only_its_messages(read):
    records = read(on_corrupt="skip")
    with pytest.warns(tk.DataWarning, match="offset 2: .*CRC"):
        assert sorted(numbers(records)) == [0, 1, 5, 10, 11]
    assert records.stats()[0].items() >= {"in": 9, "out": 5, "corrupt": 4}.items()


@pytest.mark.slow
@pytest.mark.parametrize("strategy", ["range", "cooperative-sticky"])
def test_a_group_passes_the_damage(damaged, strategy):
    settings = {"partition.assignment.strategy": strategy, "auto.offset.reset": "earliest"}
    options = {"has_header": False, "end": "latest", "on_corrupt": "skip"}
    records = tk.KafkaDataset("t", strategy, damaged.servers, configuration=settings, **options)
    with pytest.warns(tk.DataWarning, match="CRC"):
        assert sorted(numbers(records)) == [0, 1, 5, 10, 11]
    assert records.stats()[0]["corrupt"] == 4


@pytest.mark.slow
def test_a_pause_does_not_hide_the_damage(read, monkeypatch):
    monkeypatch.setattr(session, "_POLLS_AHEAD", 1)
    monkeypatch.setattr(session, "_PAUSE_AFTER_SECONDS", 0)
    seen = []
    with pytest.warns(tk.DataWarning, match="CRC"):
        for record in read(on_corrupt="skip", shard_index=0, shard_num=2):
            seen += numbers([record])
            time.sleep(0.1)
    assert seen == [0, 1, 5]
