import warnings
from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf

import tfdata_kit as tk
from tests.support import data_warnings, plain, run_python, shard_paths

GAPS = "n,x,t,a,b,y,w\n1,0.5,u,1,,1,2\n,,,3,4,0,\n5,2.5,v,,8,1,3\n"


def first(path, **options):
    return plain(next(iter(tk.load(path, **options))))


def ids(batches):
    return [i for batch in batches for i in batch["id"].numpy().tolist()]


@pytest.fixture
def gaps(convert):
    return convert(GAPS, pack="v=a,b").output


@pytest.fixture
def numbered(convert, small_pieces):
    """Sorted by its label."""
    return convert("id,y\n" + "".join(f"{i},{i // 2500}\n" for i in range(5000)), shards=4).output


def test_structure_and_default_fills(gaps):
    features = {
        "n": [1, 0, 5],
        "x": [0.5, 0, 2.5],
        "t": [b"u", b"", b"v"],
        "v": [[1, 0], [3, 4], [0, 8]],
    }
    assert first(gaps, label="y", weight="w") == (features, [1, 0, 1], [2, 1, 3])
    assert first(gaps, label=["y"], features=["x", "y"]) == ({"x": [0.5, 0, 2.5]}, {"y": [1, 0, 1]})
    assert list(first(gaps)) == ["n", "x", "t", "y", "w", "v"]
    assert plain(next(iter(tk.PBDataset(gaps).to_batches(3, label="y")))) == first(gaps, label="y")


def test_missing_choices(gaps):
    batch = next(iter(tk.load(gaps, missing="mean")))
    assert plain([batch[n] for n in "nxv"]) == [
        [1, 3, 5],
        [0.5, 1.5, 2.5],
        [[1, 6], [3, 4], [2, 8]],
    ]
    assert (batch["n"].dtype, batch["y"].dtype) == (tf.float32, tf.int64)
    np.testing.assert_array_equal(
        first(gaps, missing="nan")["v"], [[1, np.nan], [3, 4], [np.nan, 8]]
    )
    np.testing.assert_array_equal(first(gaps, missing=np.nan)["n"], [1, np.nan, 5])
    batch = first(gaps, missing={"n": -1, "t": "?", "v": [7, 9], "x": "mean"})
    assert [batch["n"][1], batch["t"][1], batch["x"][1], batch["v"][0]] == [-1, b"?", 1.5, [1, 9]]


def test_a_fill_never_rounds_large_integers(convert):
    assert first(convert("k,n\n1,16777217\n2,\n").output, missing="nan")["n"][0] == 16777217
    with pytest.raises(tk.UsageError, match="no float keeps"):
        tk.load(convert("k,n\n1,9007199254740993\n2,\n").output, missing="mean")


def test_normalize_uses_the_train_split(convert):
    output = convert("t,x,same,y\n1700000001,1,5,7\n1700000003,5,5,7\n").output
    convert("t,x,same,y\n1700000004,103,6,7\n", output, name="test")
    options = {"label": "y", "normalize": True, "stack": True}
    assert first(output, **options) == ([[-1, -1, 0], [1, 1, 0]], [7, 7])
    assert first(output, split="test", clip=5, **options) == ([[2, 5, 1]], [7])
    assert first(output, split="test", normalize="x")["t"] == [1700000004]
    other = convert("x\n7\n").output
    assert first(other, normalize=True, statistics_from=output) == {"x": [2]}


def test_a_constant_column_is_not_scaled_by_rounding_noise(convert):
    output = convert("a,y\n0.1,0\n0.1,1\n0.1,0\n,1\n", types="a=float64").output
    assert first(output, normalize="a")["a"] == pytest.approx([0, 0, 0, -0.1])


def test_warnings_about_changed_values(convert):
    output = convert("big,y\n16777217,1\n2,\n").output
    with pytest.warns(tk.DataWarning, match="label 'y' has 1 missing value"):
        tk.load(output, label="y")
    with pytest.warns(tk.DataWarning, match="rounds the large values of 'big'"):
        tk.load(output, stack=True)


def test_lists_have_one_length_in_every_split(convert):
    output = convert("k,g\n1,a|b\n2,\n", lists="g=|").output
    convert("k,g\n3,a|b|c\n", output, name="test")
    assert first(output)["g"] == [[b"a", b"b", b""], [b"", b"", b""]]
    assert first(output, list_length=1)["g"] == [[b"a"], [b""]]
    assert first(output, ragged=True)["g"] == [[b"a", b"b"], []]
    assert tk.load(output).element_spec["g"].shape.as_list() == [None, 3]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"label": "yy"}, "no feature 'yy'. Did you mean 'y'. Choose from: 'n', 'x', 't'"),
        ({"features": ["n", "zzz"]}, "no feature 'zzz'"),
        ({"missing": {"zzz": 1}}, "no feature 'zzz'"),
        ({"missing": "median"}, "missing= takes"),
        ({"split": "valid"}, "no split 'valid'.*Choose from: 'train'"),
        ({"stack": True}, "unlike 't'"),
        ({"weight": "w"}, "needs label="),
        ({"features": "n", "normalize": "x"}, "not among features="),
        ({"ragged": "v", "normalize": True}, "must keep its length"),
        ({"batch_size": 0}, "batch_size must be"),
        ({"shard_index": 2, "shard_num": 2}, "shard_index must be below"),
    ],
)
def test_bad_arguments_raise_at_once(gaps, options, message):
    with pytest.raises(tk.UsageError, match=message):
        tk.load(gaps, **options)


@pytest.mark.parametrize("shuffle", [False, True])
@pytest.mark.parametrize("batch_size", [7, 600, 5000, 9999])
def test_length_and_batch_sizes_are_exact(numbered, batch_size, shuffle):
    options = {"batch_size": batch_size, "shuffle": shuffle, "shuffle_blocks": 8}
    batches = tk.load(numbered, **options)
    full, rest = divmod(5000, batch_size)
    assert [len(batch["id"]) for batch in batches] == [batch_size] * full + [rest] * bool(rest)
    assert len(batches) == full + bool(rest)
    assert (sorted if shuffle else list)(ids(batches)) == list(range(5000))
    dropped = tk.load(numbered, drop_remainder=True, **options)
    assert len(dropped) == len(list(dropped)) == full


def test_shuffle_mixes_a_sorted_file_anew_each_epoch_and_repeatably(numbered):
    def epochs(seed):
        batches = tk.load(numbered, batch_size=100, shuffle=True, seed=seed, shuffle_blocks=16)
        return [ids(batches) for _ in range(2)]

    one, two = epochs(1)
    assert one != two
    assert epochs(1) == [one, two] != epochs(2)
    shares = (np.array(one) >= 2500).reshape(-1, 100).mean(axis=1)
    assert shares.min() > 0.25 < 1 - shares.max()


def test_a_single_block_is_reshuffled_too(convert):
    batches = tk.load(
        convert("id\n" + "".join(f"{i}\n" for i in range(50))).output, shuffle=True, seed=0
    )
    assert ids(batches) != ids(batches)


@pytest.mark.parametrize("shuffle", [False, True])
def test_workers_get_disjoint_equal_stretches(numbered, convert, shuffle):
    parts = [ids(tk.load(numbered, shard_index=i, shard_num=3, shuffle=shuffle)) for i in range(3)]
    assert sorted(sum(parts, [])) == list(range(5000))
    assert {len(part) for part in parts} == {1666, 1667}
    nothing = tk.load(convert("id\n1\n").output, shard_num=2, shuffle=shuffle)
    assert (len(nothing), list(nothing)) == (0, [])


def test_fit_sees_every_batch_of_every_epoch(numbered):
    model = keras.Sequential([keras.Input((1,)), keras.layers.Dense(1, "sigmoid")])
    model.compile(keras.optimizers.SGD(0.5), "binary_crossentropy")
    batches = tk.load(numbered, label="y", shuffle=True, normalize=True, stack=True)
    with warnings.catch_warnings():
        warnings.filterwarnings("error", ".*ran out of data")
        losses = model.fit(batches, epochs=3, verbose=0, shuffle=False).history["loss"]
    assert int(model.optimizer.iterations.numpy()) == 3 * len(batches) == 60
    assert losses[2] < losses[0]


@pytest.mark.parametrize("damage", ["flip", "cut", "remove"])
def test_damage_is_named_or_skipped_and_counted(numbered, damage):
    shard = Path(shard_paths(numbered)[1])
    data = shard.read_bytes()
    if damage == "remove":
        shard.unlink()
    else:
        shard.write_bytes(data[:999] + (bytes([data[999] ^ 1]) + data[1000:]) * (damage == "flip"))
    with pytest.raises((tk.DataError, tf.errors.DataLossError), match=shard.name):
        ids(tk.load(numbered))
    with pytest.warns(tk.DataWarning, match=shard.name) as caught:
        kept = ids(tk.load(numbered, on_corrupt="skip"))
    lost = sum(int(text.split()[1]) for text in data_warnings(caught))
    assert 0 < lost == 5000 - len(set(kept)) <= 1250


@pytest.mark.slow
def test_exit_is_clean_while_prefetching(numbered):
    script = "import sys, tfdata_kit as tk; it = iter(tk.load(sys.argv[1]).repeat()); next(it)"
    result = run_python("-c", script, numbered)
    assert result.returncode == 0
    assert b"Traceback" not in result.stderr
