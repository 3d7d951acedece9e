import contextlib
import datetime
import itertools
import json
import socket
import time
from unittest.mock import Mock

import pytest
import tensorflow as tf
from confluent_kafka import OFFSET_INVALID, KafkaError

import tfdata_kit as tk
from tests.sources.kafka.conftest import instance, numbers, wait_for
from tests.support import listed, plain
from tfdata_kit.formats.record_writer import frame
from tfdata_kit.native.framing import Framing
from tfdata_kit.native.library import library_path
from tfdata_kit.sources.kafka.clients.rdkafka import RdKafkaClient
from tfdata_kit.sources.kafka.clients.rdkafka_queue import KafkaQueue, Taken
from tfdata_kit.sources.kafka.clients.settings import Connection


def test_every_message_in_partition_order(topic):
    topic.fill(range(3000))
    got = numbers(topic.dataset(poll_batch_size=100))
    assert [[n for n in got if n % 4 == p] for p in range(4)] == [
        list(range(p, 3000, 4)) for p in range(4)
    ]
    assert topic.committed() == 3000


def test_every_framing_and_all_frames_of_a_message(fast_topic):
    for bits in range(9):
        framing = Framing(bits)
        values = [
            b"".join(frame(instance(10 * n + i), framing, b"id") for i in range(n))
            for n in (1, 9, 2)
        ]
        fast_topic.send(values, partition=0)
        span = {"start": {0: 3 * bits}, "end": {0: 3 * bits + 3}}
        records = fast_topic.dataset(has_header=True, **span, **framing.keywords())
        assert numbers(records) == [10, *range(90, 99), 20, 21]


def test_record_types_and_conversions(topic):
    column = {"name": "a", "feature": [{"int64_list": {"value": [n]}} for n in (1, 2)]}
    batch = tk.ExampleBatch(batch_size=2, named_feature_list=[column]).SerializeToString()
    topic.send([frame(batch, Framing(0))])
    assert listed(topic.whole(has_header=None, variant_type="ExampleBatch")) == [batch]
    rows = topic.whole(has_header=True, input_pb_type="example_batch", output_pb_type="example")
    assert plain(next(iter(rows.to_batches(9, schema={"a": "int64"})))) == {"a": [1, 2]}


def test_data_source_keys(fast_topic):
    def keys(**options):
        return [
            tk.Instance.FromString(r).data_source_key for r in listed(fast_topic.whole(**options))
        ]

    fast_topic.send([instance(1, line_id={"chnid": c}, data_source_key=256) for c in (1, 9)], 0)
    assert keys() == [0, 0]
    assert keys(chnids=[1], datasources=["pc"], default_datasource="mobile") == [
        0xDF300,
        0x4A90A200,
    ]
    fast_topic.send([frame(instance(1), Framing.lagrangex_header, key=512)], 0)
    assert keys(start={0: 2}, has_header=True, lagrangex_header=True, default_datasource="pc") == [
        512
    ]


@pytest.mark.parametrize("has_header", [False, True])
def test_empty_messages(topic, has_header):
    values = [frame(r, Framing(0)) if has_header else r for r in (instance(1), b"", instance(2))]
    topic.send([None, *values, b""], partition=0)
    filtered = topic.whole(has_header=has_header, filter_empty=True)
    assert (numbers(filtered), filtered.stats()[0]["dropped"]) == ([1, 2], 3)
    records = topic.whole(has_header=has_header)
    if topic.dataset_type is tk.PyKafkaDataset:
        assert numbers(records) == [1, 2]
        return
    # Only a frame says that an empty record was meant.
    with pytest.warns(tk.DataWarning, match="partition 0, offset 0 is a tombstone"):
        assert listed(records) == [instance(1), *[b""] * has_header, instance(2)]
    assert records.stats()[0].items() >= {"in": 5, "dropped": 3 - has_header}.items()


@pytest.mark.parametrize(
    "bad", [frame(b"\xff\xff", Framing(0)), frame(instance(7), Framing(0))[:-1]]
)
def test_a_corrupt_message_is_named_or_counted(topic, bad):
    good = [frame(instance(n), Framing(0)) for n in range(4)]
    topic.send([*good[:2], bad, *good[2:]], partition=3)
    iterator = iter(topic.whole(has_header=True))
    assert numbers(itertools.islice(iterator, 2)) == [0, 1]
    with pytest.raises(tf.errors.DataLossError, match=f"{topic.name}', partition 3, offset 2: "):
        next(iterator)
    skipping = topic.whole(has_header=True, on_corrupt="skip")
    with pytest.warns(tk.DataWarning, match="offset 2"):
        assert numbers(skipping) == [0, 1, 2, 3]
    assert skipping.stats()[0].items() >= {"in": 5, "out": 4, "corrupt": 1}.items()


def test_a_wrong_framing_is_explained(fast_topic):
    fast_topic.send([frame(instance(1), Framing.has_sort_id, b"abc"), instance(2)], partition=0)
    for offset, advice in enumerate(["has_sort_id=True", "has_header=False"]):
        with pytest.raises(tf.errors.DataLossError, match=advice):
            listed(fast_topic.whole(has_header=True, start={0: offset}))


def test_a_range_replays_and_commits_nothing(topic):
    topic.fill(range(40))
    ranges = [
        topic.whole(),
        topic.dataset(max_records=7),
        topic.dataset(start={1: 8}, end={0: 1, 2: 0, 3: 0}),
    ]
    first = [sorted(numbers(records)) for records in ranges]
    assert (first[0], len(first[1]), first[2]) == (list(range(40)), 7, [0, 33, 37])
    topic.fill(range(40, 80))
    assert [sorted(numbers(records.repeat(2))) for records in ranges] == [
        sorted(f * 2) for f in first
    ]
    assert topic.committed() == 0
    shares = [numbers(topic.whole(shard_index=i, shard_num=3)) for i in range(3)]
    assert sorted(itertools.chain(*shares)) == list(range(80))


def test_a_bounded_pass_of_a_group_commits_and_replays(topic):
    topic.fill(range(40))
    records = topic.dataset(
        start=None, max_records=25, configuration={"auto.offset.reset": "earliest"}
    )
    first = sorted(numbers(records))
    assert (len(first), topic.committed(), sorted(numbers(records))) == (25, 25, first)


def test_times_as_bounds(topic):
    now = datetime.datetime.now().replace(microsecond=0)
    times = [now + datetime.timedelta(seconds=i) for i in range(3)]
    for i, moment in enumerate(times):
        topic.fill(range(8 * i, 8 * i + 8), timestamp=int(moment.timestamp() * 1000))
    assert sorted(numbers(topic.dataset(start=times[1], end=times[2]))) == list(range(8, 16))
    before, after = now - datetime.timedelta(days=1), now + datetime.timedelta(seconds=9)
    assert sorted(numbers(topic.dataset(start=before, end=after))) == list(range(24))


def test_a_new_group_says_that_it_starts_at_the_end(fast_topic, caplog):
    fast_topic.fill(range(10))
    options = fast_topic.options(start=None)
    records = tk.PBDataset(*map(options.pop, ("topics", "group_id", "servers")), **options)
    assert (type(records), listed(records)) == (tk.KafkaDataset, [])
    assert "after 10 messages. To read those too, pass start='earliest'" in caplog.text
    assert len(listed(fast_topic.dataset())) == 10


@pytest.mark.filterwarnings("ignore:negative_gen overwrites the weights")
def test_no_stage_waits_for_a_block_to_fill(topic):
    live = topic.dataset(group_id=None, stream_timeout=-1, default_datasource="pc")
    records = live.instance_reweight("1", "1:1:1").downsample({5: 0.5}).split_flow(["pc"], 0)
    records = records.negative_gen(1, item_features=[0], start_num=0, negative_label=0).filter(
        tk.has_variant
    )
    idle = topic.dataset(group_id=None, stream_timeout=-1, start="latest").filter_blocks(
        lambda b: b == b""
    )
    iterator = iter(records.merge_flow([idle]).prefetch(2))
    for number in (2, 4, 6):
        topic.fill([number])
        assert numbers([next(iterator)]) == [number]


def test_flows_of_a_range_come_again_each_epoch(fast_topic):
    fast_topic.send([instance(n, line_id={"chnid": n % 2}) for n in range(50)])
    records = fast_topic.whole(chnids=[0, 1], datasources=["pc", "mobile"])
    pc, mobile = (records.split_flow(["pc", "mobile"], i, 8) for i in (0, 1))
    merged = pc.merge_flow([mobile])
    assert sorted(numbers(merged)) == sorted(numbers(merged)) == list(range(50))


@pytest.mark.parametrize("header", ["--header", "--no-header"])
def test_a_produced_dataset_feeds_keras(topic, convert, cli, header):
    path = convert("x,y\n" + "".join(f"{i},{i % 2}\n" for i in range(100))).output
    arguments = ("--topic", topic.name, "--servers", topic.servers, header, "--json")
    assert json.loads(cli("produce", path, *arguments)[1])["messages"] == 100
    batches = listed(topic.whole(has_header=None, schema=path).to_batches(32, label="y"))
    assert [len(y) for _, y in batches] == [32, 32, 32, 4]
    rows = sorted(row for x, y in batches for row in zip(x["x"], y, strict=True))
    assert rows == [(i, i % 2) for i in range(100)]


def test_produce_keeps_to_its_rate_and_the_readers_defaults(
    fast_topic, record_file, cli, monkeypatch
):
    waits, sleep = [], time.sleep
    monkeypatch.setattr(time, "sleep", lambda seconds: waits.append(seconds) or sleep(0))
    arguments = ("--topic", fast_topic.name, "--servers", fast_topic.servers, "--rate", 0.01)
    assert cli("produce", record_file(map(instance, range(3))), *arguments)[0] == 0
    monkeypatch.undo()
    assert [round(wait, -2) for wait in waits if wait > 9] == [100, 200]
    assert sorted(numbers(fast_topic.whole(has_header=None))) == [0, 1, 2]


def test_an_unreachable_broker(topic, record_file, cli):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        with pytest.raises(tf.errors.DeadlineExceededError, match=f"answered at {address} for 1 s"):
            listed(topic.dataset(servers=[address], connect_timeout=1000))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"stream_timeout": -2}, "stream_timeout must be"),
        ({"poll_batch_size": 0}, "poll_batch_size must be"),
        ({"start": "yesterday"}, "start= takes"),
        ({"variant_type": "exampel"}, "no variant_type"),
        ({"shard_num": 2}, "by itself"),
        ({"configuration": {"sasl.pasword": "x"}}, "sasl.pasword"),
        ({"max_record": 1}, "Did you mean 'max_records'"),
    ],
)
def test_bad_arguments_raise_at_once(topic, options, message):
    with pytest.raises((tk.UsageError, TypeError), match=message):
        topic.dataset(**options)


def test_a_malformed_setting_is_not_shown():
    with pytest.raises(tk.UsageError, match="^Entry 1 of the configuration is not 'key=value'.$"):
        tk.KafkaDataset("t", "g", "127.0.0.1:1", configuration=["sasl.password: c2VjcmV0=="])


@pytest.mark.parametrize("codec", ["gzip", "snappy", "lz4", "zstd"])
def test_compressed_topics(topic, codec):
    producer = topic.producer(**{"compression.type": codec})
    for _ in range(200):
        producer.produce(topic.name, instance(7), partition=1)
    assert producer.flush(30) == 0
    assert numbers(topic.whole()) == [7] * 200


def test_a_pause_at_a_partitions_end_skips_nothing(fast_topic):
    client, partition = (
        RdKafkaClient(Connection(fast_topic.servers, None, None)),
        (fast_topic.name, 0),
    )
    fast_topic.fill(range(3), partition=0)
    with contextlib.closing(client):
        client.assign({partition: 0})
        wait_for(lambda: client.poll(10, 0.05).reached == {partition: 3})
        client.set_paused({partition: 3})
        fast_topic.fill([3, 4], partition=0)
        client.set_paused({})
        offsets = []
        wait_for(lambda: offsets.extend(client.poll(10, 0.05).messages.offsets) or 4 in offsets)
    assert offsets == [3, 4]


def test_a_future_start_is_refused(fast_topic):
    with pytest.raises(tf.errors.InvalidArgumentError, match="in the future"):
        listed(fast_topic.whole(start=datetime.datetime.now() + datetime.timedelta(hours=1)))


@pytest.mark.parametrize("has_own_plugin", [False, True])
def test_both_ways_out_of_librdkafka_agree(fast_topic, monkeypatch, has_own_plugin):
    taken, take = [], KafkaQueue.take
    monkeypatch.setattr(KafkaQueue, "take", lambda *a: taken.append(take(*a)) or taken[-1])
    values = [instance(n) for n in range(1, 200)]
    fast_topic.send([*values, None, b""], partition=2)
    settings = {"plugin.library.paths": library_path("core")} if has_own_plugin else {}
    records = fast_topic.whole(configuration=settings, poll_batch_size=64, filter_empty=True)
    assert (list(records.as_numpy_iterator()), records.stats()[0]["dropped"]) == (values, 2)
    assert sum(int((t.errors == 0).sum()) for t in taken) == (0 if has_own_plugin else 201)


def test_an_error_without_a_place_is_split_from_the_messages():
    def message(**fields):
        empty = dict.fromkeys(("error", "value", "topic", "partition", "offset"))
        return Mock(**{f"{name}.return_value": v for name, v in (empty | fields).items()})

    sound = [message(value=b"%d" % n, topic="t", partition=0, offset=n) for n in range(2)]
    failure = message(error=KafkaError(KafkaError._FATAL, "fenced"))
    messages, [(error, *place)] = Taken.of([sound[0], failure, sound[1]]).split()
    assert (list(messages.values), messages.ends) == ([b"0", b"1"], {("t", 0): 2})
    assert (error.code(), error.str()) == (KafkaError._FATAL, "fenced")
    assert place == [("", -1), OFFSET_INVALID, 1]


def test_distribute_refuses_what_every_trainer_would_get(fast_topic, record_file):
    def distributed(dataset):
        return dataset.distribute("127.0.0.1:1", job_name="job", num_worker=2)

    group, share = fast_topic.dataset(), fast_topic.whole(shard_index=0, shard_num=2)
    assert distributed(group) is group and distributed(share) is share
    for whole in (fast_topic.whole(), group.merge_flow(tk.PBDataset(record_file([instance(1)])))):
        with pytest.raises(tk.UsageError, match="the same records"):
            distributed(whole)


def test_ignore_errors_is_refused(fast_topic):
    for dataset in (fast_topic.whole(), fast_topic.whole().batch(2)):
        with pytest.raises(tk.UsageError, match="on_corrupt='skip'"):
            dataset.ignore_errors()
