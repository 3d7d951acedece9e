import json
import warnings
from collections import Counter

import pytest
import tensorflow as tf

import tfdata_kit as tk
from tests.support import data_warnings, listed, quick_first, tf_example
from tfdata_kit.catalog import shards


def example(number):
    return tf_example({"n": {"int64_list": {"value": [number]}}})


def numbers(batches):
    return [n for batch in listed(batches) for n in batch["n"].tolist()]


def table(rows):
    return "n\n" + "".join(f"{i}\n" for i in range(rows))


def tf_config(index, workers=2, kind="worker"):
    cluster = {"worker": [f"127.0.0.1:{9000 + i}" for i in range(workers)]}
    return json.dumps({"cluster": cluster, "task": {"type": kind, "index": index}})


@pytest.fixture
def make(convert, record_file, tmp_path, small_pieces):
    def make(kind, sizes):
        if kind == "converted":
            return convert(table(sum(sizes)), shards=len(sizes)).output
        for i, size in enumerate(sizes):
            first = sum(sizes[:i])
            record_file(map(example, range(first, first + size)), f"files/{i}.tfrecord")
        return tmp_path / "files"

    return make


@pytest.mark.parametrize("remainder", quick_first(["pad", "keep", "drop"]))
@pytest.mark.parametrize("sizes", quick_first([[60, 0, 1, 37, 5], [101], [3]]), ids=str)
@pytest.mark.parametrize("kind", ["converted", "files"])
def test_shares_are_disjoint_and_complete(make, kind, sizes, remainder):
    path, total = make(kind, sizes), sum(sizes)
    for workers in range(1, 8):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", tk.DataWarning)
            options = {"batch_size": 5, "shard_num": workers, "remainder": remainder}
            datasets = [tk.load(path, shard_index=i, **options) for i in range(workers)]
        shares = [listed(dataset) for dataset in datasets]
        assert list(map(len, shares)) == list(map(len, datasets))
        seen = Counter(n for share in shares for batch in share for n in batch["n"].tolist())
        dropped = total % workers if remainder == "drop" else 0
        repeated = -total % workers if remainder == "pad" else 0
        assert (len(seen), seen.total()) == (total - dropped, total - dropped + repeated)
        assert remainder == "keep" or len(set(map(len, shares))) == 1
        texts = data_warnings(caught)
        assert len(texts) == workers * bool(dropped or repeated)
        assert all(f"s {dropped or repeated} record" in text for text in texts)


@pytest.mark.parametrize("sizes", [[90], [30, 30, 30]], ids=str)
@pytest.mark.parametrize("kind", ["converted", "files"])
def test_unseeded_shuffles_keep_the_shares_apart(make, kind, sizes):
    path = make(kind, sizes)
    shares = [numbers(tk.load(path, shuffle=True, shard_index=i, shard_num=2)) for i in (0, 1)]
    assert sorted(shares[0] + shares[1]) == list(range(90))


def test_a_worker_inflates_only_its_own_blocks(make, monkeypatch):
    path, inflated, read_block = make("converted", [4000]), [], shards.read_block
    monkeypatch.setattr(shards, "read_block", lambda *a: inflated.append(a[2]) or read_block(*a))
    assert numbers(tk.load(path, shard_index=2, shard_num=4)) == list(range(2000, 3000))
    assert 1000 <= sum(block.records for block in set(inflated)) < 1100


def test_an_input_context_or_tf_config_names_the_share(make, monkeypatch):
    path = make("converted", [10])
    assert numbers(tk.load(path, input_context=tf.distribute.InputContext(5, 1))) == [2, 3]
    monkeypatch.setenv("TF_CONFIG", tf_config(1))
    assert numbers(tk.load(path)) == numbers(tk.PBDataset([path]).to_batches()) == [5, 6, 7, 8, 9]
    assert len(numbers(tk.load(path, shard_num=1))) == 10
    assert numbers(tk.load(path, shard_num=2)) == [5, 6, 7, 8, 9]
    with pytest.raises(tk.UsageError, match="needs shard_index"):
        tk.load(path, shard_num=3)
    monkeypatch.setenv("TF_CONFIG", tf_config(0, kind="evaluator"))
    assert len(numbers(tk.load(path))) == 10
    monkeypatch.setenv("TF_CONFIG", tf_config(2))
    with pytest.raises(tk.UsageError, match="TF_CONFIG must be"):
        tk.load(path)


@pytest.mark.parametrize("shard_num", [None, 1])
@pytest.mark.parametrize("kind", ["converted", "files"])
def test_auto_sharding_happens_once(make, monkeypatch, kind, shard_num):
    from tensorflow.python.distribute.input_ops import auto_shard_dataset

    path, seen = make(kind, [40, 40]), []
    for index in (0, 1):
        monkeypatch.setenv("TF_CONFIG", tf_config(index))
        batches = tk.load(path, batch_size=8, shuffle=True, shard_num=shard_num)
        seen += numbers(auto_shard_dataset(batches, 2, index))
    assert sorted(seen) == list(range(80))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"remainder": "trim"}, "no remainder choice"),
        ({"shard_num": 2, "input_context": tf.distribute.InputContext()}, "not both"),
        ({"shard_num": 2, "remainder": "pad", "on_corrupt": "skip"}, "would undo"),
    ],
)
def test_bad_arguments(make, options, message):
    with pytest.raises(tk.UsageError, match=message):
        tk.load(make("converted", [3]), **options)
