import shutil

import keras
import numpy as np
import pytest
import tensorflow as tf

import tfdata_kit as tk
from tests.support import FIXTURES, quick_first
from tfdata_kit import features as ft

# By falling count, so that each value that stays has another id.
DAYS = [
    {"item": list("aaaabbbccd" * 2), "user": [1, 1, 1, 2, 2] * 4},
    {"item": list("ccccceeeeaaaffgbbbbb"), "user": [2, 2, 2, 3, 1] * 4},
]
STEPS = {"item": ft.Lookup(min_count=1), "user": ft.Lookup(min_count=1)}


@pytest.fixture
def days(written):
    paths = [written(day | {"y": [0, 1] * 10}) for day in DAYS]
    return [(path, tk.Encoder.fit(path, STEPS, label="y")) for path in paths]


def by_name(encoder, room=lambda size: size):
    inputs = encoder.keras_inputs()
    tables = {
        n: keras.layers.Embedding(room(size), 2, name=f"of_{n}")
        for n, size in encoder.sizes.items()
    }
    joined = keras.layers.Concatenate()([tables[name](inputs[name]) for name in tables])
    return keras.Model(inputs, keras.layers.Dense(1)(joined))


class OneTable(keras.Model):
    def __init__(self, encoder, is_shifted=True):
        super().__init__()
        sizes = [encoder.sizes[name] for name in encoder.ids]
        self.offsets = np.cumsum([0, *sizes[:-1]]).astype("int32") * is_shifted
        self.table, self.top = keras.layers.Embedding(sum(sizes), 2), keras.layers.Dense(1)

    def call(self, x):
        return self.top(
            keras.ops.reshape(self.table(keras.ops.add(x["ids"], self.offsets)), (-1, 4))
        )


MODELS = {
    "by name": by_name,
    "one table": OneTable,
    "fixed room": lambda encoder: by_name(encoder, lambda _: 20),
}


def run(day, build, optimizer="adam", **options):
    path, encoder = day
    model = build(encoder)
    model.compile(optimizer, "mse")
    batches = tk.load(path, encode=encoder, stack=isinstance(model, OneTable), batch_size=5)
    return model, tk.fit(model, batches, verbose=0, **options)


def rows_by_value(model, encoder):
    """Of each embedding, with its row of both of Adam's slots."""
    found, weights = {}, [weight.path for weight in model.trainable_variables]
    for name, size in encoder.sizes.items():
        table = model.table if isinstance(model, OneTable) else model.get_layer(f"of_{name}")
        offset = model.offsets[encoder.ids.index(name)] if isinstance(model, OneTable) else 0
        at, adam = weights.index(table.embeddings.path), model.optimizer
        rows = np.hstack(
            [v.numpy() for v in (table.embeddings, adam._momentums[at], adam._velocities[at])]
        )
        values = ["missing", "rare", *encoder.vocabulary(name)]
        found |= dict(zip(values, rows[offset : offset + size].tolist(), strict=True))
    return found


@pytest.mark.parametrize("kind", quick_first(list(MODELS), 2))
def test_embeddings_follow_their_values(days, tmp_path, kind, caplog):
    old, _ = run(days[0], MODELS[kind], checkpoint_dir=tmp_path / "0", epochs=2)
    new, history = run(days[1], MODELS[kind], warm_start=tmp_path / "0", epochs=0)
    then, now = rows_by_value(old, days[0][1]), rows_by_value(new, days[1][1])
    for value in ("a", "b", "c", "1", "2", "missing", "rare"):
        assert now[value] == then[value], value
    for value in "efg3":
        assert now[value][2:] == [0] * 4 and now[value][:2] not in [
            row[:2] for row in then.values()
        ]
    assert history.warm_start.ids == {
        "item": {"kept": 3, "new": 3, "dropped": 1},
        "user": {"kept": 2, "new": 1, "dropped": 0},
    }
    assert ["item", "3", "3", "1"] in [line.split() for line in caplog.text.splitlines()]
    assert int(new.optimizer.iterations) == 8
    rows, stack = {"item": list("abc"), "user": [1, 2, 1]}, kind == "one table"
    assert np.array_equal(
        *(
            model.predict_on_batch(encoder(rows, stack=stack))
            for model, (_, encoder) in zip((old, new), days, strict=True)
        )
    )


def test_a_runs_own_checkpoint_wins(days, tmp_path):
    run(days[0], by_name, checkpoint_dir=tmp_path / "0")
    options = {"checkpoint_dir": tmp_path / "1", "warm_start": tmp_path / "0"}
    model, history = run(days[1], by_name, keras.optimizers.Adam(0.5), **options)
    assert (history.epoch, int(model.optimizer.iterations)) == ([0], 8)
    assert float(model.optimizer.learning_rate) == 0.5
    shutil.rmtree(tmp_path / "0")
    model, history = run(days[1], by_name, epochs=2, **options)
    assert (history.epoch, int(model.optimizer.iterations), history.warm_start) == (
        [0, 1],
        12,
        None,
    )
    with pytest.raises(FileNotFoundError, match="0/checkpoint.tdk"):
        run(days[1], by_name, warm_start=tmp_path / "0")


def test_what_cannot_follow_is_named(days, tmp_path):
    def unshifted(encoder):
        return OneTable(encoder, is_shifted=False)

    def one_hot(encoder):
        inputs = encoder.keras_inputs()
        return keras.Model(inputs, keras.layers.Dense(1)(keras.ops.one_hot(inputs["item"], 9)))

    run(days[0], unshifted, checkpoint_dir=tmp_path / "a")
    with pytest.raises(tk.DataError, match="has the same rows for ids that have changed"):
        run(days[1], unshifted, warm_start=tmp_path / "a")
    with pytest.raises(tk.DataError, match=r"was float32\[10, 2\], and is float32\[6, 2\]"):
        run(days[0], by_name, warm_start=tmp_path / "a")
    run(days[0], one_hot, checkpoint_dir=tmp_path / "b")
    with pytest.warns(tk.DataWarning, match="ids of 'item', 'user' have changed, but no Embedding"):
        run(days[1], one_hot, warm_start=tmp_path / "b", epochs=0)
    with pytest.warns(tk.DataWarning, match='nothing that fits "model.s optimizer"'):
        model, _ = run(days[0], one_hot, "adamax", warm_start=tmp_path / "b", epochs=0)
    assert int(model.optimizer.iterations) == 0


def test_buckets_follow_their_middles_and_hashes_stay(written, tmp_path):
    path = written({"x": np.arange(40.0), "h": np.arange(40), "y": [0, 1] * 20})
    steps = [{"x": ft.Buckets(b), "h": ft.Hash(9)} for b in ([10, 20], [5, 9, 12, 30])]
    first, second = ((path, tk.Encoder.fit(path, own, label="y")) for own in steps)
    old, _ = run(first, by_name, checkpoint_dir=tmp_path)
    new, history = run(second, by_name, warm_start=tmp_path, epochs=0)
    then, now = (model.get_weights() for model in (old, new))
    assert np.array_equal(
        new.get_layer("of_x").embeddings.numpy(),
        old.get_layer("of_x").embeddings.numpy()[[0, 1, 1, 2, 3, 3]],
    )
    assert np.array_equal(*(model.get_layer("of_h").embeddings.numpy() for model in (new, old)))
    assert np.array_equal(then[-2], now[-2])
    assert history.warm_start.ids["h"] == {"kept": 8, "new": 0, "dropped": 0}


def test_pools_go_on_but_a_catalogue_is_the_new_one(written, tmp_path):
    def negatives(items, is_catalogue=False, features=("item_id",)):
        records = tk.PBDataset(written({"item_id": items, "label": [1] * len(items)}))
        own = {"catalogue": records} if is_catalogue else {"start_num": 1}
        return records.negative_gen(1, item_features=features, negative_label=0, **own)

    def pooled(dataset):
        return [item.gid for item in dataset.item_pool.channels()[-1].feature_datas]

    old, weight = negatives([1, 2, 3]), tf.Variable(5.0)
    list(old)
    tk.Checkpoint(iter(old), weight=weight).save(tmp_path)
    for new, expected in [(negatives([7]), [1, 2, 3, 7]), (negatives([7, 8], True), [7, 8])]:
        checkpoint = tk.Checkpoint(iter(new), weight=(weight := tf.Variable(0.0)))
        checkpoint.warm_start(tmp_path)
        list(checkpoint.iterator)
        assert (pooled(new), float(weight)) == (expected, 5)
    other = tk.Checkpoint(iter(negatives([7], features=["item_id", "label"])), weight=weight)
    with pytest.warns(tk.DataWarning, match="nothing that fits 'item pool 1'"):
        other.warm_start(tmp_path)


def test_from_a_released_run(written):
    model = keras.Sequential([keras.Input((2,)), keras.layers.Dropout(0.2), keras.layers.Dense(1)])
    model.compile("adam", "mse")
    batches = tk.load(written({"a": [1.0], "b": [2.0], "y": [1]}), label="y", stack=True)
    tk.fit(model, batches, warm_start=FIXTURES / "release_0_1_0/runs/fit", verbose=0)
    assert int(model.optimizer.iterations) == 21


@pytest.mark.parametrize("ending", ["best weights", "averages"])
def test_the_weights_are_those_that_the_run_ended_with(days, tmp_path, ending):
    def optimizer():
        return keras.optimizers.Adam(0.1, use_ema=ending == "averages")

    first_epoch = keras.callbacks.EarlyStopping("loss", 9, 9, restore_best_weights=True)
    callbacks = [first_epoch] if ending == "best weights" else []
    old, _ = run(
        days[0], by_name, optimizer(), checkpoint_dir=tmp_path / "0", epochs=2, callbacks=callbacks
    )
    new = by_name(days[0][1])
    new.compile(optimizer(), "mse")
    batches = tk.load(days[0][0], encode=days[0][1])
    tk.Checkpoint(iter(batches), model=new).warm_start(tmp_path / "0")
    for then, now in zip(old.get_weights(), new.get_weights(), strict=True):
        np.testing.assert_array_equal(now, then)


def test_ids_that_are_used_outside_embeddings_too_are_named(days, tmp_path):
    def wide_and_deep(encoder):
        deep = by_name(encoder)
        one_hot = keras.layers.CategoryEncoding(20, "one_hot")(deep.input["item"])
        wide = keras.layers.Dense(1, kernel_initializer="zeros")(one_hot)
        return keras.Model(deep.input, deep.output + wide)

    run(days[0], wide_and_deep, checkpoint_dir=tmp_path / "0")
    with pytest.warns(tk.DataWarning, match="ids of 'item' have changed, and the model uses them"):
        run(days[1], wide_and_deep, warm_start=tmp_path / "0", epochs=0)


@pytest.mark.filterwarnings("ignore:Encoder.fit")
def test_columns_that_fitting_chose_otherwise_are_named(written, tmp_path):
    def start(columns, steps=None, **directories):
        path = written(columns | {"y": [0, 1] * 10})
        model = keras.Sequential([keras.layers.Lambda(lambda x: x["dense"]), keras.layers.Dense(1)])
        model.compile("sgd", "mse")
        batches = tk.load(path, encode=tk.Encoder.fit(path, steps, label="y"), stack=True)
        tk.fit(model, batches, verbose=0, **directories)

    varies, constant = np.linspace(0.5, 3, 20), np.zeros(20)
    start({"a": constant, "price": varies, "b": varies}, checkpoint_dir=tmp_path / "0")
    with pytest.raises(tk.DataError, match="'dense'. has gained 'a' and has lost 'b'"):
        start({"a": varies, "price": varies, "b": constant}, warm_start=tmp_path / "0")
    steps = {"price": ft.Numeric(log=True), "b": ft.Numeric(log=False)}
    with pytest.warns(tk.DataWarning, match="step of 'price' was .*, and is .*log=True"):
        start({"price": varies, "b": varies}, steps, warm_start=tmp_path / "0")
    with pytest.raises(FileNotFoundError, match="warm_start: there is no"):
        start({"price": varies}, warm_start=tmp_path / "none")
