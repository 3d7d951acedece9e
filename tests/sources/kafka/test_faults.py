import base64
import gc
import itertools
import json
import logging
import threading
import time
import zipfile

import pytest
import tensorflow as tf
from confluent_kafka import Producer, TopicPartition
from confluent_kafka.admin import NewPartitions

import tfdata_kit as tk
from tests.sources.kafka.conftest import instance, needs_real_kafka, numbers, wait_for
from tests.support import listed
from tfdata_kit.pipeline.runtime.private_tf import dataset_graph
from tfdata_kit.sources.kafka import session
from tools.kafka_broker import PASSWORD, USER

pytestmark = needs_real_kafka


class Reader(threading.Thread):
    def __init__(self, records):
        super().__init__(daemon=True)
        self.records, self.seen, self.last = records, [], None
        self.start()

    def run(self):
        for record in self.records:
            self.seen += numbers([record])
            if self.last is not None and self.seen[-1] >= self.last:
                break


@pytest.mark.parametrize("strategy", [None, "cooperative-sticky"])
def test_a_second_trainer_joins_and_leaves(topic, strategy):
    is_chosen = strategy and topic.dataset_type is tk.KafkaDataset
    settings = {"partition.assignment.strategy": strategy} if is_chosen else {}
    options = {"stream_timeout": -1, "poll_batch_size": 20, "configuration": settings}
    counter = itertools.count()

    def trickle_until(condition):
        wait_for(lambda: topic.fill(itertools.islice(counter, 60)) or condition())

    first = Reader(topic.dataset(**options))
    trickle_until(lambda: len(first.seen) > 100)
    second = Reader(topic.dataset(**options))
    trickle_until(lambda: len({n % 4 for n in second.seen}) == 2)
    second.last = 0
    trickle_until(lambda: not second.is_alive())
    total = next(counter)
    wait_for(lambda: set(first.seen + second.seen) == set(range(total)))
    assert len(first.seen + second.seen) <= total + 3 * 20
    first.last = 0
    topic.fill([total])
    first.join()


def test_a_broker_restart_skips_nothing(topic, broker):
    topic.fill(range(500))
    iterator = iter(topic.dataset(stream_timeout=3000))
    seen = numbers(itertools.islice(iterator, 500))
    broker.stop()
    time.sleep(4)  # Longer than the silence that would end the dataset.
    broker.start()
    topic.fill(range(500, 1000))
    assert set(seen + numbers(iterator)) == set(range(1000))


def test_a_broker_that_stays_away(topic, broker):
    topic.fill(range(8))
    iterator = iter(topic.dataset(stream_timeout=-1, outage_timeout=3000))
    assert len(numbers(itertools.islice(iterator, 8))) == 8
    broker.stop()
    try:
        with pytest.raises(tf.errors.DeadlineExceededError, match="for 3 s"):
            next(iterator)
    finally:
        broker.start()


def test_an_unknown_topic(topic, record_file, cli):
    with pytest.raises(tf.errors.NotFoundError, match="no topic 'absent'"):
        listed(topic.dataset(topics=[topic.name, "absent"]))
    with pytest.raises(tf.errors.NotFoundError, match=f"Did you mean '{topic.name}'"):
        listed(topic.dataset(topics=[topic.name[1:]]))
    arguments = ("--topic", "absent", "--servers", topic.servers)
    status, _, errors = cli("produce", record_file([instance(1)]), *arguments)
    assert (status, "no topic 'absent'" in errors) == (2, True)


def remove_before(topic, offset):
    (done,) = topic.admin.delete_records([TopicPartition(topic.name, 0, offset)]).values()
    done.result(30)


def test_an_offset_that_retention_has_removed(topic):
    topic.fill(range(10), partition=0)
    assert len(listed(topic.dataset())) == 10
    topic.fill(range(10, 30), partition=0)
    remove_before(topic, 25)
    with pytest.raises(tf.errors.DataLossError, match="removed 15 unread messages"):
        listed(topic.dataset())
    assert numbers(topic.dataset(start={0: 25})) == list(range(25, 30))


def test_a_slow_trainer_is_paused_and_then_overtaken_by_retention(topic):
    topic.fill(range(200), partition=0)
    records = topic.dataset(poll_batch_size=2, configuration={"max.poll.interval.ms": 3000})
    iterator = iter(records)
    seen = numbers([next(iterator)])
    time.sleep(4)
    assert seen + numbers(itertools.islice(iterator, 199)) == list(range(200))
    for start in range(200, 300, 2):
        topic.fill([start, start + 1], partition=0)
    time.sleep(2)
    topic.fill(range(300, 400), partition=0)
    remove_before(topic, 390)
    with pytest.raises(tf.errors.DataLossError, match="retention has removed"):
        list(iterator)


def test_a_range_ends_after_a_transactions_marker(topic):
    producer = Producer({"bootstrap.servers": topic.servers, "transactional.id": topic.group})
    producer.init_transactions(60)
    for number, finish in enumerate([producer.commit_transaction, producer.abort_transaction]):
        producer.begin_transaction()
        producer.produce(topic.name, instance(number), partition=0)
        producer.flush(30)
        finish(30)
    assert numbers(topic.whole(stream_timeout=-1)) == numbers(topic.dataset()) == [0]


def test_tls(topic, broker):
    topic.fill(range(5))
    settings = {"security.protocol": "ssl", "ssl.ca.location": broker.certificate}
    assert len(listed(topic.dataset(servers=broker.tls_servers, configuration=settings))) == 5
    untrusting = {"configuration": {"security.protocol": "ssl"}, "connect_timeout": 2000}
    with pytest.raises(tf.errors.PermissionDeniedError, match="(?i)certificate.verify.failed"):
        listed(topic.dataset(servers=broker.tls_servers, **untrusting))


def test_a_login_and_its_secret(topic, broker, caplog, capfd, tmp_path):
    def dataset(password):
        settings = ["security.protocol=SASL_PLAINTEXT", "sasl.mechanisms=PLAIN"]
        settings += [f"sasl.username={USER}", f"sasl.password={password}"]
        settings += ["debug=all"] * (topic.dataset_type is tk.KafkaDataset)
        options = topic.options(servers=broker.sasl_servers, connect_timeout=5000)
        return topic.dataset_type(**options | {"configuration": settings})

    topic.fill(range(5))
    caplog.set_level(logging.DEBUG)
    records = dataset(PASSWORD)
    iterator = iter(records)
    assert len(list(itertools.islice(iterator, 5))) == 5
    with zipfile.ZipFile(tk.Checkpoint(iterator).save(tmp_path)) as saved:
        traces = [str(saved.read(name)) for name in saved.namelist()]
    with pytest.raises(tf.errors.PermissionDeniedError, match="refused the login") as error:
        listed(dataset(PASSWORD + "!"))
    traces += [repr(records), repr(vars(records)), str(dataset_graph(records)), str(error.value)]
    del iterator
    gc.collect()
    assert "sasl" in caplog.text.lower()
    lines = "\n".join([*traces, caplog.text, *capfd.readouterr()]).splitlines()
    assert not [line for line in lines if PASSWORD in line]


def test_a_regained_partition_is_not_rewound(fast_topic, tmp_path):
    topic, counter = fast_topic, itertools.count()
    iterator = iter(topic.dataset(stream_timeout=-1, poll_batch_size=10))
    checkpoint = tk.Checkpoint(iterator)
    topic.fill(itertools.islice(counter, 400))
    seen = set(numbers(itertools.islice(iterator, 400)))
    second = Reader(topic.dataset(stream_timeout=2000))
    wait_for(lambda: len(second.seen) == 200)
    checkpoint.save(tmp_path)
    second.join()
    time.sleep(2.5)  # The first trainer takes all partitions back, and commits.
    assert len(seen) - 10 <= topic.committed() <= 400


def test_latest_skips_nothing_that_comes_later(fast_topic):
    fast_topic.fill(range(8))
    assert listed(fast_topic.dataset(start="latest")) == []
    fast_topic.fill(range(8, 12))
    settings = {"topic.metadata.refresh.interval.ms": 500}
    iterator = iter(fast_topic.dataset(start="latest", stream_timeout=-1, configuration=settings))
    assert sorted(numbers(itertools.islice(iterator, 4))) == [8, 9, 10, 11]
    fast_topic.admin.create_partitions([NewPartitions(fast_topic.name, 5)])[fast_topic.name].result(
        30
    )
    producer = Producer({"bootstrap.servers": fast_topic.servers})
    wait_for(
        lambda: len(producer.list_topics(fast_topic.name).topics[fast_topic.name].partitions) == 5
    )
    producer.produce(fast_topic.name, instance(12), partition=4)
    producer.flush(30)
    assert numbers([next(iterator)]) == [12]


def test_without_commits_a_second_pass_ignores_the_group(fast_topic):
    fast_topic.fill(range(40))
    assert len(listed(fast_topic.dataset())) == 40
    settings = {"configuration": {"enable.auto.commit": "false"}, "poll_batch_size": 5}
    records = fast_topic.dataset(start=dict.fromkeys(range(4), 0), **settings)
    assert set(numbers(records.take(12)) + numbers(records)) == set(range(40))


def add_partitions(topic, total):
    """Puts the number of each new partition into it."""
    topic.admin.create_partitions([NewPartitions(topic.name, total)])[topic.name].result(30)
    producer = topic.producer()
    wait_for(lambda: len(producer.list_topics(topic.name).topics[topic.name].partitions) == total)
    for number in range(4, total):
        producer.produce(topic.name, instance(number), partition=number)
    assert producer.flush(30) == 0


def test_added_partitions_are_dealt_out_without_a_group(topic):
    topic.fill(range(4))
    options = {"group_id": None, "stream_timeout": -1, "shard_num": 2}
    shares = [iter(topic.dataset(shard_index=i, **options)) for i in (0, 1)]
    assert [sorted(numbers(itertools.islice(s, 2))) for s in shares] == [[0, 2], [1, 3]]
    add_partitions(topic, 6)
    assert [numbers([next(share)]) for share in shares] == [[4], [5]]
    topic.fill([8, 9])
    assert [numbers([next(share)]) for share in shares] == [[8], [9]]


def test_silence_is_no_end_while_an_added_partition_waits(topic, monkeypatch):
    monkeypatch.setattr(session, "_GROWTH_SECONDS", 3600)
    topic.fill([0])
    iterator = iter(topic.dataset(group_id=None, stream_timeout=5000))
    next(iterator)
    add_partitions(topic, 5)
    assert numbers(iterator) == [4]


def test_a_fenced_trainer_fails(fast_topic):
    fast_topic.fill([1])
    options = {"stream_timeout": -1, "configuration": {"group.instance.id": "twin"}}
    first, second = (iter(fast_topic.dataset(**options)) for _ in range(2))
    next(first)
    next(second)
    with pytest.raises(tf.errors.UnknownError, match="(?i)failed for good.*fenced"):
        list(first)


def test_a_failed_token_refresh_is_tried_again(fast_topic, broker, caplog):
    asked = []

    def token(_):
        asked.append(now := time.time())
        if caplog.text.count("tries again") == 0 and now > asked[0] + 1:
            raise ConnectionError("The login service is busy.")
        parts = [{"alg": "none"}, {"sub": USER, "iat": now - 1, "exp": now + 600}]
        encoded = (base64.urlsafe_b64encode(json.dumps(p).encode()).rstrip(b"=") for p in parts)
        return b".".join([*encoded, b""]).decode(), now + 3

    settings = {"security.protocol": "SASL_PLAINTEXT", "sasl.mechanisms": "OAUTHBEARER"}
    options = {"servers": broker.sasl_servers, "group_id": None, "stream_timeout": -1}
    records = fast_topic.dataset(configuration=settings | {"oauth_cb": token}, **options)
    asked.clear()
    fast_topic.fill([1])
    iterator = iter(records)
    next(iterator)
    wait_for(lambda: "tries again" in caplog.text, 20)
    failed = len(asked)
    wait_for(lambda: len(asked) > failed, 20)
    fast_topic.fill([2])
    assert numbers([next(iterator)]) == [2]


def test_a_token_that_never_comes(fast_topic, broker):
    settings = {"security.protocol": "SASL_PLAINTEXT", "sasl.mechanisms": "OAUTHBEARER"}
    settings |= {"enable.sasl.oauthbearer.unsecure.jwt": True, "sasl.oauthbearer.config": "a=b"}
    options = {"servers": broker.sasl_servers, "connect_timeout": 1000}
    with pytest.raises(tf.errors.PermissionDeniedError, match="Failed to acquire"):
        listed(fast_topic.dataset(configuration=settings, **options))


def test_a_refused_join_is_an_error(topic):
    settings = {"session.timeout.ms": 500, "heartbeat.interval.ms": 100}
    with pytest.raises(tf.errors.OpError, match="(?i)invalid.?session.?timeout"):
        listed(topic.dataset(configuration=settings))
