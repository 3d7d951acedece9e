import dataclasses
import threading
from collections import Counter

import pytest
import tensorflow as tf

import tfdata_kit as tk
from tests.support import plain
from tests.transforms.samples import TYPES, Sample, dataset, decode, encode, read

FLOWS = ["pc", "mobile", "cloud"]


def from_sources(names):
    return [Sample(item_id=i, source=name) for i, name in enumerate(names, 1)]


def ids(kind, records):
    return [s.item_id for s in read(kind, records)]


def read_once(records):
    return tk.RecordDataset(
        records.pipeline.with_info(dataclasses.replace(records.info, replayable=False))
    )


@pytest.mark.parametrize("kind", TYPES)
def test_worked_example(kind):
    samples = from_sources(["pc", "mobile", "pc", "cloud"])
    flows = [dataset(kind, samples).split_flow(FLOWS, i) for i in range(3)]
    assert [ids(kind, flows[i]) for i in (2, 0, 1, 0)] == [[4], [1, 3], [2], [1, 3]]
    merged = read(kind, flows[0].merge_flow(flows[1:]))
    assert [s.item_id for s in merged] == [1, 2, 4, 3]
    assert merged[0] == dataclasses.replace(samples[0], source_name="data_source914176")


def test_unlisted_sources_are_counted_and_warned_about():
    flow = dataset("example", from_sources(["pc", "", "cloud", "mobile"])).split_flow(FLOWS[:2], 0)
    with pytest.warns(tk.DataWarning, match="sources other than 'pc', 'mobile'"):
        assert ids("example", flow) == [1]
    assert flow.stats() == [
        {"stage": "split_flow[pc]", "in": 4, "out": 1, "dropped": 2, "generated": 0}
    ]


def test_input_read_once_is_shared_through_queues():
    source = read_once(dataset("instance", from_sources(FLOWS * 200), 50))
    flows = [source.split_flow(FLOWS, i, 4) for i in range(3)]
    merged = read("instance", flows[0].merge_flow(flows[1:]))
    for i, name in enumerate(FLOWS):
        assert [s.item_id for s in merged if s.source == name] == list(range(i + 1, 601, 3))
    assert flows[0].stats()[0]["in"] == 600


def test_an_unread_flow_of_such_input_is_an_error(monkeypatch):
    monkeypatch.setattr("tfdata_kit.transforms.flows.queues.STALL_SECONDS", 0.2)
    source = read_once(dataset("example", from_sources(FLOWS[:2] * 50)))
    with pytest.raises(tf.errors.InvalidArgumentError, match="nobody reads flow 'mobile'"):
        list(source.split_flow(FLOWS, 0, 4))


def test_an_idle_stream_holds_nothing_up():
    release = threading.Event()

    def idle():
        yield encode("example", Sample(item_id=0))
        assert release.wait(60)
        yield encode("example", Sample(item_id=99))

    stream = tf.data.Dataset.from_generator(idle, output_signature=tf.TensorSpec([], tf.string))
    merged = stream.merge_flow([dataset("example", from_sources(["pc"] * 50))]).as_numpy_iterator()
    assert sorted(decode("example", next(merged)).item_id for _ in range(51)) == list(range(51))
    release.set()
    assert [decode("example", record).item_id for record in merged] == [99]


@pytest.mark.slow
def test_weights_set_the_mix_and_nothing_is_lost():
    pc, mobile = (dataset("example", from_sources([name] * 3000), 100) for name in FLOWS[:2])
    merged = [s.source for s in read("example", pc.merge_flow([mobile], weights=[3, 1]))]
    assert Counter(merged[:400]) == {"pc": 300, "mobile": 100}
    assert Counter(merged) == {"pc": 3000, "mobile": 3000}


@pytest.mark.parametrize("change", [lambda d: d, read_once])
def test_errors_of_an_input_are_raised(write, change):
    broken = tk.PBDataset(write(b"\1"), input_pb_type="example")
    with pytest.raises(tf.errors.DataLossError, match="ends inside"):
        list(dataset("example", from_sources(FLOWS)).merge_flow([change(broken)]))
    with pytest.raises(TypeError, match="EXAMPLE and INSTANCE"):
        broken.merge_flow([dataset("instance", [])])


def test_converted_datasets_with_differing_features(convert):
    first = tk.PBDataset(convert("data_source,x\npc,1\nmobile,2\n").output).split_flow(FLOWS, 1)
    second = tk.PBDataset(convert("x,y\n0.5,7\n").output)
    batch = plain(next(iter(first.merge_flow([second]).to_batches(9))))
    assert batch == {"data_source": [b"mobile", b""], "x": [2, 0.5], "y": [0, 7]}


def generated(restarts, count=3000):
    records = [encode("example", sample) for sample in from_sources(FLOWS * (count // 3))]
    once = iter(records)
    return tf.data.Dataset.from_generator(
        lambda: records if restarts else once, output_signature=tf.TensorSpec([], tf.string)
    )


@pytest.mark.parametrize("restarts", [False, True])
def test_the_flows_of_a_generator_lose_nothing(restarts):
    source = generated(restarts)
    for i in (2, 0, 1):
        assert ids("example", source.split_flow(FLOWS, i)) == list(range(i + 1, 3001, 3))
    assert len(ids("example", source.split_flow(FLOWS, 0))) == 1000 * restarts
    source = generated(restarts).filter(lambda _: True)
    first, *others = (source.split_flow(FLOWS, i) for i in range(3))
    assert ids("example", first.merge_flow(others)) == list(range(1, 3001))


def test_a_flow_that_falls_far_behind_its_generator_says_so(monkeypatch):
    # More than a flow reads ahead by itself, which would leave the other one behind.
    limit = 6 * 1024 * len(encode("example", next(iter(from_sources(FLOWS)))))
    monkeypatch.setattr("tfdata_kit.transforms.flows.generator_passes.MOST_WAITING_BYTES", limit)
    source = generated(restarts=True, count=15_000)
    first, second = (source.split_flow(FLOWS, i) for i in range(2))
    behind = second.as_numpy_iterator()
    found = [next(behind)]
    with pytest.warns(tk.DataWarning, match="'mobile' fell more than 256 MiB behind"):
        assert len(ids("example", first)) == 5000
        found += behind
    assert [decode("example", record).item_id for record in found] == list(range(2, 15_001, 3))


def test_a_flow_left_behind_by_a_generator_that_is_used_up(monkeypatch):
    monkeypatch.setattr("tfdata_kit.transforms.flows.generator_passes.MOST_WAITING_BYTES", 100)
    source = generated(restarts=False, count=1200)
    assert [len(ids("example", source.split_flow(FLOWS, 0))) for _ in range(2)] == [400, 0]
    with pytest.warns(tk.DataWarning, match="'mobile' fell more than 256 MiB behind"):
        assert ids("example", source.split_flow(FLOWS, 1)) == []


def test_a_flow_gets_the_latest_pass_that_has_records():
    records, count = [encode("example", s) for s in from_sources(FLOWS * 9)], 3
    source = tf.data.Dataset.from_generator(
        lambda: records[:count], output_signature=tf.TensorSpec([], tf.string)
    )
    for count in (3, 6, 0):  # noqa: B007
        list(source.split_flow(FLOWS, 0))
    assert ids("example", source.split_flow(FLOWS, 1)) == [2, 5]
    count = 3
    assert len(list(tf.data.Dataset.range(2).flat_map(lambda _: source.split_flow(FLOWS, 0)))) == 2


def test_flows_that_cannot_share_their_generator_say_so():
    inner = generated(restarts=False, count=3300)
    source = tf.data.Dataset.range(1).flat_map(lambda _: inner)
    first, second = (source.split_flow(FLOWS, i) for i in range(2))
    with pytest.warns(tk.DataWarning, match="different datasets over one generator"):
        source.prefetch(1).split_flow(FLOWS, 2)
    assert [len(ids("example", flow)) for flow in (first, second)] == [1100, 1100]


def test_a_look_at_one_flow_that_costs_another_its_records_is_named():
    source = generated(restarts=False, count=9000)
    first, second = (source.split_flow(FLOWS, i) for i in range(2))
    next(iter(first))
    ids("example", first)
    with pytest.warns(tk.DataWarning, match="flow 'mobile' lacks that epoch's records"):
        ids("example", second)
