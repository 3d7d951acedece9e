import contextlib
import json
import os
import shutil

import numpy as np
import pytest
import tensorflow as tf

import tfdata_kit as tk
from tests.compatibility.programs import forget_global_seed
from tests.features.samples import OPTIONS, as_rows, assert_agree, clicks, joined
from tests.support import FIXTURES, started, tf_example
from tfdata_kit.pipeline.batches import cache, cache_file


@pytest.fixture
def directory(tmp_path):
    return tmp_path / "cache [1]"


@pytest.fixture
def writes(monkeypatch):
    paths, original = [], cache_file._write
    monkeypatch.setattr(cache_file, "_write", lambda *own: (paths.append(own[0]), original(*own)))
    return paths


def rows_of(batches):
    return np.concatenate([batch["row"] for batch in batches]).tolist()


@pytest.mark.parametrize("stack", [False, True])
def test_it_holds_the_same_batches_and_is_written_once(stack, path, encoder, directory, writes):
    options = {"encode": encoder, "stack": stack, "keep": "row", "batch_size": 64}
    plain = tk.load(path, **options)
    for _ in range(2):
        cached = tk.load(path, cache=directory, **options)
        assert (len(cached), cached.element_spec) == (5, plain.element_spec)
        assert_agree(joined(cached)[0], joined(plain)[0])
    assert joined(cached)[1].tolist() == joined(plain)[1].tolist()
    assert cached.stats()[0]["values"]["item"] == 273
    whole = tk.load(path, cache=directory, drop_remainder=True, shuffle=True, **options)
    assert [len(y) for _, y in whole] == [64] * 4
    assert [str(directory / name) for name in os.listdir(directory)] == writes


@pytest.mark.parametrize(("run_bytes", "window_runs"), [(1 << 20, 1024), (56, 8), (8, 1000)])
def test_each_pass_is_another_permutation(run_bytes, window_runs, path, directory, monkeypatch):
    monkeypatch.setattr(cache, "RUN_BYTES", run_bytes)
    monkeypatch.setattr(cache, "WINDOW_RUNS", window_runs)

    def passes(seed):
        options = {"features": ["row"], "batch_size": 32, "shuffle": True, "seed": seed}
        batches = tk.load(path, cache=directory, **options)
        return [rows_of(batches) for _ in range(3)]

    orders = passes(1)
    assert orders == passes(1) != passes(2)
    assert len(set(map(tuple, orders))) == 3
    for order in orders:
        assert sorted(order) == list(range(300))
        assert np.ptp(order[:32]) > 100 and np.mean(np.abs(np.diff(order)) == 1) < 0.1


def test_every_row_is_as_likely_anywhere(convert, directory):
    path = convert("row\n0\n1\n2\n3\n4\n5\n6\n").output
    orders = joined(tk.load(path, cache=directory, shuffle=True, seed=0).repeat(1400))["row"]
    counts = [np.bincount(place) for place in orders.reshape(-1, 7).T]
    assert np.min(counts) > 150 and np.max(counts) < 250


def test_stale_ones_are_replaced(convert, path, encoder, directory, writes):
    tk.load(path, encode=encoder, cache=directory)
    convert(clicks(50), path, name="valid", **OPTIONS)
    tk.load(path, encode=encoder, cache=directory, split="valid")
    convert(clicks(seed=1), path, overwrite=True, **OPTIONS)
    x, _ = joined(tk.load(path, encode=encoder, cache=directory))
    assert_agree(x, encoder(as_rows(clicks(seed=1))))
    assert sorted(str(file) for file in directory.iterdir()) == sorted(writes[1:])


def test_a_growing_pattern_keeps_one(record_file, tmp_path, directory):
    record = tf_example({"n": {"int64_list": {"value": [1]}}}).SerializeToString()
    for count in (1, 2):
        record_file([record], f"logs/{count}.tfrecord")
        assert len(tk.load(tmp_path / "logs" / "*", cache=directory, batch_size=1)) == count
    assert len(os.listdir(directory)) == 1


def test_whatever_changes_a_row_changes_the_key(convert, record_file, directory):
    def numbers(records, **options):
        return joined(records.to_batches(cache=directory, **options))["n"].tolist()

    one, two = convert("n\n1\n3\n").output, convert("n\n5\n").output
    first, second = tk.PBDataset(one), tk.PBDataset(two)
    assert numbers(first.concatenate(second)) == [1, 3, 5]
    assert numbers(second.concatenate(first)) == [5, 1, 3]
    assert numbers(first) == [1, 3]
    assert numbers(first.concatenate(first)) == [1, 3, 1, 3]
    for index in range(2):
        assert numbers(tk.PBDataset(one, shard_index=index, shard_num=2)) == [1 + 2 * index]
    convert("n\n2\n", one, name="valid")
    assert numbers(tk.PBDataset(one, split="valid"), normalize=True) == [0]
    convert("n\n2\n4\n", one, overwrite=True)
    assert numbers(tk.PBDataset(one, split="valid"), normalize=True) == [-1]
    for value in (7, 8):
        record = tf_example({"n": {"int64_list": {"value": [value]}}}).SerializeToString()
        assert numbers(tk.PBDataset(record_file([record], "same.tfrecord"))) == [value]


@pytest.mark.parametrize(
    "damage",
    [lambda b: b"", lambda b: b[:-1], lambda b: b[:99] + b"\x55" + b[100:], lambda b: b * 2]
    + [lambda b: bytes(20)],
)
def test_a_damaged_one_is_written_again(damage, path, directory):
    tk.load(path, features=["row"], cache=directory)
    (file,) = directory.iterdir()
    file.write_bytes(damage(file.read_bytes()))
    with pytest.warns(tk.DataWarning, match="is damaged, so it is written again"):
        assert rows_of(tk.load(path, features=["row"], cache=directory)) == list(range(300))


def test_a_failed_pass_leaves_none(path, directory):
    shard = next(
        file for file in sorted(os.scandir(path), key=str) if file.name.startswith("train")
    )
    with open(shard, "r+b") as file:
        file.seek(-40, os.SEEK_END)
        file.write(b"damage")
    with pytest.raises(tf.errors.DataLossError):
        tk.load(path, features=["row"], cache=directory)
    assert not os.listdir(directory)


def test_a_reader_outlives_the_file(path, directory):
    batches = tk.load(path, features=["row"], cache=directory)
    shutil.rmtree(directory)
    assert rows_of(batches) == list(range(300))


def test_warnings_are_given_again_and_no_rows_are_fine(convert, encoder, directory):
    path = convert("price,user,item,seen,site\n" + "1,u,3,1,new\n" * 30, **OPTIONS).output
    for _ in range(2):
        with pytest.warns(tk.DataWarning, match="values of 'site' are not in"):
            assert len(tk.load(path, encode=encoder, cache=directory)) == 1
    nothing = tk.load(path, encode=encoder, cache=directory, shard_index=39, shard_num=40)
    assert len(nothing) == len(list(nothing)) <= 1


def test_format_1(directory, writes, monkeypatch):
    """Its name holds its dataset's path, so the key is given."""
    shutil.copytree(FIXTURES / "cache_v1", directory)
    monkeypatch.setattr(cache, "_key", lambda *_: cache_file.CacheKey("a", "b", "c"))
    forget_global_seed()
    options = {"features": ["n"], "label": "label", "shuffle": True, "seed": 1}
    x, _ = joined(tk.load(FIXTURES / "checkpoint_v1" / "dataset", cache=directory, **options))
    assert (x["n"].tolist(), writes) == (json.loads((directory / "order.json").read_text()), [])


@pytest.mark.parametrize(
    ("steps", "reason"),
    [
        (lambda r: r.downsample("0:0.5"), "downsample draws anew in each epoch"),
        (lambda r: r.negative_gen(1, item_features=["item"]), "negative_gen draws anew"),
        (lambda r: r.shuffle(9), "random in each epoch"),
        (lambda r: r.filter(lambda _: True), "nothing tells whether its map, filter"),
        (lambda r: r.repeat(2), "Repeat the batches instead"),
    ],
)
@pytest.mark.filterwarnings("ignore::tfdata_kit.DataWarning")
def test_what_could_differ_is_refused(steps, reason, path, encoder, directory):
    records = tk.PBDataset(path, fields=tk.Fields(label="click", item_id="item"))
    with pytest.raises(tk.UsageError, match=reason):
        steps(records).to_batches(encode=encoder, cache=directory)
    assert not directory.exists()


def test_other_mistakes(path, encoder, directory):
    for options, reason in [
        ({"cache": True}, "takes a directory"),
        ({"cache": "s3://bucket/cache"}, "local directory"),
        ({"cache": directory, "keep": "site"}, "no fixed size: 'site'"),
        ({"cache": directory, "on_corrupt": "skip"}, "leave records out"),
    ]:
        with pytest.raises(tk.UsageError, match=reason):
            tk.load(path, encode=encoder, **options)


@pytest.mark.slow
def test_several_trainers_write_it_once_also_after_one_is_killed(path, directory):
    code = """
import sys, time, tfdata_kit as tk
from tfdata_kit.pipeline.batches import cache_file
crc32 = cache_file.isal_zlib.crc32
class Slow:
    def crc32(*arguments):
        print("writing")
        time.sleep(float(sys.argv[3]))
        return crc32(*arguments)
cache_file.isal_zlib = Slow
batches = tk.load(sys.argv[1], features=["row"], cache=sys.argv[2])
print(sum(int(batch["row"].numpy().sum()) for batch in batches))
"""
    with started("-c", code, path, directory, 999) as killed:
        assert killed.stdout.readline() == "writing\n"
    with contextlib.ExitStack() as stack:
        trainers = [stack.enter_context(started("-c", code, path, directory, 2)) for _ in range(3)]
        outputs = sorted(trainer.stdout.read() for trainer in trainers)
    assert outputs == ["44850\n", "44850\n", "writing\nwriting\n44850\n"]
    assert len(os.listdir(directory)) == 1
