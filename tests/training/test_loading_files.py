"""`load`, `to_batches` and the file commands on records that have no manifest."""

import json
from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf

import tfdata_kit as tk
from tests.support import plain, tf_example


def table_row(**features):
    kinds = {int: "int64_list", float: "float_list", bytes: "bytes_list"}
    return tf_example({n: {kinds[type(v[0])]: {"value": v}} for n, v in features.items()})


@pytest.fixture
def foreign(record_file, tmp_path):
    record_file([table_row(n=[1], v=[1.0, 2.0], tags=[b"a"])], "d/0.tfrecord.gz")
    record_file(
        [table_row(n=[3], v=[3.0, 6.0], tags=[b"b", b"c"]), table_row(late=[1.5])], "d/1.tfrecord"
    )
    return tmp_path / "d"


def test_schema_length_and_statistics_are_inferred(foreign):
    batches = tk.load(foreign, batch_size=3, missing="mean", normalize="v")
    assert len(batches) == 1
    assert plain(next(iter(batches))) == {
        "late": [1.5, 1.5, 1.5],
        "n": [1, 3, 2],
        "tags": [[b"a", b""], [b"b", b"c"], [b"", b""]],
        "v": [[-1, -1], [1, 1], [0, 0]],
    }
    assert [len(tk.load(foreign, batch_size=1, shard_index=i, shard_num=2)) for i in (0, 1)] == [
        1,
        2,
    ]
    assert (
        sum(len(tk.load(foreign, batch_size=1, shard_index=i, shard_num=3)) for i in range(3)) == 3
    )


def test_a_sampled_schema_is_announced_and_never_cuts(foreign, monkeypatch):
    monkeypatch.setattr("tfdata_kit.sources.files.plan.SAMPLE_BYTES", 1)
    with pytest.warns(tk.DataWarning, match="first 1 records"):
        batches = tk.PBDataset(foreign).to_batches(3)
    with pytest.raises(tf.errors.InvalidArgumentError, match="'tags' has 2 values.*list_length="):
        list(batches)
    stated = tk.PBDataset(foreign).to_batches(
        3, schema={"late": "float32", "tags": "string[]"}, ragged=True
    )
    assert plain(next(iter(stated))) == {"late": [0, 0, 1.5], "tags": [[b"a"], [b"b", b"c"], []]}


def test_shuffling_files(record_file):
    paths = [
        record_file((table_row(n=[100 * f + i]) for i in range(100)), container="tfrecord")
        for f in range(3)
    ]
    batches = tk.load(paths, batch_size=300, shuffle=True, seed=1)
    one, two = (next(iter(batches))["n"].numpy().tolist() for _ in range(2))
    assert one != two
    assert sorted(one) == sorted(two) == list(range(300))


@pytest.mark.parametrize("output", [tk.PbType.INSTANCE, tk.PbType.EXAMPLE])
def test_monolith_records_feed_keras(record_file, output):
    def instance(i):
        column = {"name": "x", "float_value": [i % 2, 1]}
        line_id = {"uid": i, "actions": [1, 2][: i % 3]}
        return tk.Instance(
            fid=[3 << 54 | i],
            feature=[column],
            label=[i % 2],
            line_id=line_id,
            instance_weight=2 if i else None,
        )

    records = tk.PBDataset(record_file(map(instance, range(64))), output_pb_type=output)
    x, y, weight = plain(next(iter(records.to_batches(2, label="label", weight="instance_weight"))))
    slot = "slot_3" if output is tk.PbType.INSTANCE else "fc_slot_3"
    assert (x, y, weight) == ({"x": [[0, 1], [1, 1]], slot: [3 << 54, 3 << 54 | 1]}, [0, 1], [1, 2])
    extras = records.to_batches(3, features=["uid", "actions", "sample_rate"], ragged=True)
    assert plain(next(iter(extras))) == {
        "uid": [0, 1, 2],
        "actions": [[], [1], [1, 2]],
        "sample_rate": [1, 1, 1],
    }

    model = keras.Sequential([keras.Input((2,)), keras.layers.Dense(1)])
    model.compile(keras.optimizers.SGD(0.3), "mse")
    batches = records.repeat().to_batches(8, label="label", features="x", stack=True)
    model.fit(batches, steps_per_epoch=80, verbose=0, shuffle=False)
    np.testing.assert_allclose(model(np.array([[0.0, 1], [1, 1]]))[:, 0], [0, 1], atol=0.01)


def test_batches_are_cut_into_rows(record_file):
    column = {"name": "x", "feature": [{"double_value": i / 10} for i in range(3)]}
    path = record_file([tk.ExampleBatch(batch_size=3, named_feature_list=[column])] * 2)
    whole = tk.PBDataset(path, None, tk.PbType.EXAMPLEBATCH, tk.PbType.EXAMPLEBATCH)
    for batches in (whole.to_batches(4), tk.load(path, batch_size=4)):
        assert [plain(batch)["x"] for batch in batches] == [[0, 0.1, 0.2, 0], [0.1, 0.2]]


def test_file_commands(cli, foreign, record_file):
    summary = json.loads(cli("inspect", foreign, "--json")[1])
    assert (summary["records"], summary["compression"], summary["container"]) == (
        3,
        "gzip",
        "tfrecord",
    )
    assert "float32[2]" in cli("inspect", foreign)[1]
    assert json.loads(cli("head", foreign, "-n", 1)[1]) == {"n": 1, "tags": "a", "v": [1, 2]}
    assert cli("verify", f"{foreign}/*")[:2] == (0, "OK: 3 records in 2 files\n")

    framed = Path(
        record_file([tk.Instance(label=[0.1], line_id={"uid": 2**63})] * 3, kafka_dump=True)
    )
    assert (
        json.loads(cli("head", framed, "--json")[1])
        == [{"label": [0.1], "line_id": {"uid": 2**63}}] * 3
    )
    assert "(has_sort_id=True, kafka_dump=True)" in cli("inspect", framed)[1]
    assert cli("verify", framed, "--framing", "none")[0] == 1
    data = framed.read_bytes()
    framed.write_bytes(data[:-1])
    status, text, _ = cli("verify", framed, foreign)
    assert (status, f"{framed}, byte {len(data) // 3 * 2}: the data ends inside" in text) == (
        1,
        True,
    )


def test_an_unfinished_conversion_does_not_load(foreign):
    (foreign / "_tfdata_kit_staging").mkdir()
    with pytest.raises(tk.DataError, match="has not finished"):
        tk.load(foreign)


def test_side_files_are_passed_over_unless_they_hold_records(record_file, write, tmp_path):
    for name in ("logs/part-0", "logs/part-1.log"):
        record_file([tk.Instance(fid=[1], label=[1])], name)
    for name in ("README", "dataset_info.json", "part-0.idx", "label.labels.txt"):
        write("0 30\n", f"logs/{name}")
    for pattern in ("logs", "logs/*"):
        with pytest.warns(tk.DataWarning, match="Skipped 4 files .*README"):
            assert len(tk.load(tmp_path / pattern, batch_size=1)) == 2
    write("<Error>AccessDenied</Error>", "logs/part-2")
    with (
        pytest.warns(tk.DataWarning, match="Skipped"),
        pytest.raises(tk.DataError, match="part-2, byte 0"),
    ):
        tk.load(tmp_path / "logs")


@pytest.mark.parametrize("content", [b"a,b\n1,2\n3,4\n5,6\n", b"PAR1\x15\0\x15" + b"\1" * 20])
def test_a_table_is_to_be_converted_first(write, content):
    with pytest.raises(tk.DataError, match="convert it first.*csv_to_tfrecord"):
        tk.load(write(content))
    with pytest.raises(tf.errors.DataLossError, match="convert it first"):
        list(tk.PBDataset(write(content)))
