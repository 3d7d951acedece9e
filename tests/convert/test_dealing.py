from collections import Counter

import numpy as np
import pytest

import tfdata_kit as tk


def column(path, split, name="id"):
    return tk.read_table(path, split)[name].to_pylist()


def test_each_split_has_its_share_of_each_value(written):
    data = {"id": range(1000), "y": np.random.default_rng(0).permutation([0] * 980 + [1] * 20)}
    options = {"split": {"train": 0.8, "test": 0.2}, "stratify": "y"}
    path = written(data, **options)
    assert Counter(column(path, "test", "y")) == {0: 196, 1: 4}
    assert sorted(column(path, ["train", "test"])) == list(range(1000))
    assert column(written(data, workers=1, **options), "test") == column(path, "test")


def test_folds_are_even_and_load_together(written):
    path = written({"id": range(103), "y": [1] * 103}, folds=5, stratify="y")
    folds = [column(path, f"fold{number}") for number in range(5)]
    assert sorted(map(len, folds)) == [20, 20, 21, 21, 21]
    rest, ids = [f"fold{number}" for number in range(1, 5)], sum(folds[1:], [])
    [batch] = tk.load(path, split=rest, normalize=True)
    np.testing.assert_allclose(batch["id"], (ids - np.mean(ids)) / np.std(ids), atol=1e-6)
    [held_out] = tk.load(path, split="fold0", normalize=True, statistics_from=rest)
    np.testing.assert_allclose(held_out["id"], (folds[0] - np.mean(ids)) / np.std(ids), atol=1e-6)
    encoder = tk.Encoder.fit(path, {"id": tk.features.Lookup()}, split=rest)
    assert encoder.counts("id").sum() == len(ids)


def test_each_users_last_events(written):
    data = {"id": range(8), "user": list("aabababc"), "t": [9, 1, 5, 3, 7, 2, 6, 0]}
    with pytest.warns(tk.DataWarning, match="1 user of 3"):
        path = written(data, split_by="user", split_last={"t": [1, 1]})
    assert [column(path, name) for name in ("train", "valid", "test")] == [
        [1, 2, 5],
        [3, 6],
        [0, 4, 7],
    ]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"stratify": "id"}, "needs split"),
        ({"split_last": {"id": 1}}, "needs split_by"),
        ({"folds": 2, "split": {"a": 0.5, "b": 0.5}}, "exclude each other"),
    ],
)
def test_rules_that_do_not_go_together(written, options, message):
    with pytest.raises(tk.UsageError, match=message):
        written({"id": [1]}, **options)


def test_a_rare_value_reaches_several_folds_over_appends(tmp_path):
    for day in range(8):
        rows = {"y": [1, 0, 0, 0], "id": np.arange(4) + 4 * day}
        tk.write(rows, tmp_path, folds=3, stratify="y", append=True)
    assert sum(1 in column(tmp_path, f"fold{number}", "y") for number in range(3)) > 1
