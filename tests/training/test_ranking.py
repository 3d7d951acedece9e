import datetime

import keras
import numpy as np
import pytest

import tfdata_kit as tk


@pytest.fixture
def ratings(written):
    """Each of 30 users has 10 of 40 items."""
    random = np.random.default_rng(0)
    items = np.concatenate([random.permutation(40)[:10] for _ in range(30)]) * 3
    data = {"user": np.arange(300) // 10, "item": items, "t": np.arange(300), "price": items * 2}
    return written(data, split_by="user", split_last={"t": 1}), items.reshape(30, 10)


@pytest.mark.parametrize("count", [5, 30])
def test_negatives_are_distinct_fixed_and_outside_the_positives(ratings, count):
    path, liked = ratings
    candidates = tk.ranking_candidates(path, "user", "item", negatives=count)
    assert candidates.items[:, 0].tolist() == liked[:, -1].tolist()
    for user, items in zip(candidates.users, candidates.items, strict=True):
        assert len(set(items[1:]) & (set(liked.ravel()) - set(liked[user]))) == count
    again, other = (
        tk.ranking_candidates(path, "user", "item", negatives=count, seed=s) for s in (0, 1)
    )
    assert np.array_equal(again.items, candidates.items)
    assert np.array_equal(other.items, candidates.items) == (count == 30)


def test_metrics(ratings):
    candidates = tk.ranking_candidates(ratings[0], "user", "item", negatives=3)
    scores = [[9, 1, 2, 3], [2, 1, 2, 3], [0, 1, 2, 3]] * 10
    assert candidates.metrics(scores, k=3) == pytest.approx({"hit_rate": 2 / 3, "ndcg": 1.5 / 3})
    with pytest.raises(tk.DataError, match="NaN"):
        candidates.metrics(np.full(120, np.nan))


def test_models_get_each_items_own_columns(ratings):
    candidates = tk.ranking_candidates(
        ratings[0], "user", "item", negatives=20, item_features=["price"]
    )
    expected = candidates.metrics(candidates.items)
    assert candidates.evaluate(lambda x: x["price"]) == expected
    price = keras.Input((), name="price")
    assert candidates.evaluate(keras.Model({"price": price}, price * 2)) == expected
    encoder = tk.Encoder.fit(ratings[0], {"price": tk.features.Numeric()})
    assert candidates.evaluate(lambda x: x["price"], encode=encoder) == expected


def test_only_positive_rows_count(tmp_path):
    tk.write({"u": ["a", "a", "b"], "i": ["x", "y", "z"], "y": [1, 0, 1]}, tmp_path)
    tk.write({"u": ["a", "a"], "i": ["w", "z"], "y": [1, 0]}, tmp_path, name="test")
    candidates = tk.ranking_candidates(tmp_path, "u", "i", negatives=2, label="y")
    assert candidates.items.tolist() == [["w", "y", "z"]]
    with pytest.raises(tk.DataError, match="'a' has only 2 of 4 items"):
        tk.ranking_candidates(tmp_path, "u", "i", label="y")


def test_models_get_columns_as_load_gives_them(tmp_path):
    rows = {
        "u": [1, 2],
        "i": [5, 6],
        "big": [2**60 + 1, None],
        "s": ["a", None],
        "h": [[1, 2], None],
    }
    rows |= {
        "v": np.ones((2, 3), np.float32),
        "x": [0.5, None],
        "day": [datetime.date(2024, 1, 2), None],
    }
    tk.write(rows, tmp_path, name="test")
    candidates, seen = tk.ranking_candidates(tmp_path, "u", "i", negatives=1), {}
    candidates.evaluate(lambda x: seen.update(x) or x["i"])
    [batch] = tk.load(tmp_path)
    assert seen.pop("s")[::2].tolist() == ["a", ""]
    for name, values in seen.items():
        np.testing.assert_array_equal(values[::2], batch[name].numpy(), strict=True)
    with pytest.raises(tk.UsageError, match="shape"):
        candidates.metrics(np.zeros((1, 4)))
