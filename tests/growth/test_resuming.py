import keras
import numpy as np
import pytest
import tensorflow as tf

import tfdata_kit as tk
from tests.growth.logs import DAILY, log
from tests.support import plain, quick_first

SHUFFLED = {"batch_size": 8, "shuffle": True, "seed": 1}


def negatives(path):
    records = tk.PBDataset(path, fields=tk.Fields(label="item", item_id="id"))
    pool = tk.create_item_pool(2, 50)
    options = {"item_features": ["device"], "start_num": 2, "max_item_num": 50, "seed": 1}
    return records.negative_gen(1, item_pool=pool, **options).to_batches(8, weight=False)


PIPELINES = {
    "load": lambda path: tk.load(path, normalize="price", **SHUFFLED),
    "stock steps": lambda path: (
        tk.PBDataset(path).skip(3).to_batches(**SHUFFLED).map(lambda x: x["id"]).enumerate()
    ),
    "joined": lambda path: (
        tk.PBDataset(path).concatenate(tk.PBDataset(path, start="2024-01-02")).batch(8)
    ),
    "patterns": lambda path: tk.PBDataset([f"{path}/2024*"], cycle_length=2).batch(8),
    "dynamic": lambda path: tk.PBDataset([path], enable_dynamic_sharding=True).batch(8),
    "dynamic patterns": lambda path: tk.PBDataset(
        [f"{path}/2024*"], enable_dynamic_sharding=True
    ).batch(8),
    "cache": lambda path: tk.load(path, features=["id"], cache="cache", **SHUFFLED),
    "cached records": lambda path: tk.PBDataset(path).to_batches(
        features=["id"], cache="cache", **SHUFFLED
    ),
    "negatives": negatives,
}


def change(convert, path):
    convert(
        log(3).replace("\n", ",7\n").replace("item,7", "item,new"),
        path,
        append=True,
        add_columns=True,
    )
    convert(log(2, batch=1), path, replace_partitions=True)
    tk.expire(path, "2024-01-02")


@pytest.mark.parametrize("was_grown", quick_first([False, True]))
@pytest.mark.parametrize("name", PIPELINES)
def test_a_checkpoint_goes_on_with_its_own_version(
    convert, place, name, was_grown, monkeypatch, tmp_path
):
    monkeypatch.chdir(tmp_path)
    convert(log(1, 2), place, append=was_grown, **DAILY)
    dataset, saved = PIPELINES[name](place), f"{place}-run"
    iterator = iter(dataset)
    next(iterator)
    tk.Checkpoint(iterator).save(saved)
    change(convert, place)
    wanted = [list(map(plain, elements)) for elements in (iterator, dataset)]
    for _ in range(2):  # Also from a checkpoint that the resumed run has saved.
        dataset = PIPELINES[name](place)
        checkpoint = tk.Checkpoint(iterator := iter(dataset))
        checkpoint.restore(saved)
        checkpoint.save(saved)
        assert [list(map(plain, elements)) for elements in (iterator, dataset)] == wanted


class Crash(keras.callbacks.Callback):
    def on_train_batch_begin(self, batch, logs=None):
        if batch == 3:
            raise KeyboardInterrupt


@pytest.mark.parametrize("counts_steps", [False, True])
def test_fit_resumes_exactly_after_appends(convert, place, counts_steps):
    def run(directory, *callbacks):
        keras.utils.set_random_seed(0)
        options = {"features": ["price"], "label": "item", "stack": True, "normalize": True}
        model = keras.Sequential([keras.Input([1]), keras.layers.Dense(1)])
        model.compile("adam", "mse")
        train, test = (tk.load(place, split=s, **options, **SHUFFLED) for s in ("train", "test"))
        settings = {"epochs": 2, "verbose": 0, "save_every": 1, "callbacks": list(callbacks)}
        if counts_steps:
            train, settings["steps_per_epoch"] = train.repeat(), len(train)
        history = tk.fit(model, train, validation_data=test, checkpoint_dir=directory, **settings)
        return history.history, model.get_weights()

    convert(log(1, 2, count=40), place, **DAILY, split="train=0.7,test=0.3")
    wanted = run(f"{place}-unbroken")
    with pytest.raises(KeyboardInterrupt):
        run(f"{place}-run", Crash())
    change(convert, place)
    np.testing.assert_equal(run(f"{place}-run"), wanted)


def test_a_window_that_no_commit_has_touched_just_goes_on(convert, tmp_path, caplog):
    path = convert(log(1, 2), **DAILY).output
    iterator = iter(tk.load(path, start="2024-01-02", end="2024-01-03", **SHUFFLED))
    next(iterator)
    tk.Checkpoint(iterator).save(tmp_path / "run")
    convert(log(3), path, append=True)
    tk.expire(path, "2024-01-02", keep_days=0)
    resumed = iter(tk.load(path, start="2024-01-02", end="2024-01-03", **SHUFFLED))
    tk.Checkpoint(resumed).restore(tmp_path / "run")
    assert (list(map(plain, resumed)), caplog.text) == (list(map(plain, iterator)), "")


def test_functions_whose_variables_have_changed_are_not_run_again(convert, tmp_path):
    path = convert(log(1, 2), **DAILY).output

    def build(names):
        dataset = tk.load(path, features=(features := ["id", "item"]))
        features.clear()
        for name in names:
            dataset = dataset.map(lambda x: x | {name: x[name] * 10})  # noqa: B023
        return dataset

    for names in (["id"], ["id", "item"]):
        tk.Checkpoint(iter(build(names))).save(tmp_path / names[-1])
    convert(log(3), path, append=True)
    tk.Checkpoint(iterator := iter(build(["id"]))).restore(tmp_path / "id")
    assert next(iterator)["id"].shape == [40]
    with pytest.raises(tk.DataError, match="uses 'name', which .* Pass version=0"):
        tk.Checkpoint(iter(build(["id", "item"]))).restore(tmp_path / "item")


def test_what_cannot_go_back_says_so_and_changes_nothing(convert, tmp_path):
    path = convert(log(1, 2), **DAILY).output

    def zipped(**version):
        return tf.data.Dataset.zip(tk.PBDataset(path, **version), tf.data.Dataset.range(99))

    tk.Checkpoint(iter(zipped())).save(tmp_path / "zipped")
    tk.Checkpoint(iter(tk.PBDataset(path))).save(tmp_path / "plain")
    convert(log(3), path, append=True)
    with pytest.raises(tk.DataError, match="stock TensorFlow .* Pass version=0"):
        tk.Checkpoint(iter(zipped())).restore(tmp_path / "zipped")
    tk.Checkpoint(iter(zipped(version=0))).restore(tmp_path / "zipped")
    tk.expire(path, "2024-01-03", keep_days=0)
    with pytest.raises(tk.DataError, match="has no version 0"):
        tk.Checkpoint(iter(dataset := tk.PBDataset(path))).restore(tmp_path / "plain")
    assert len(dataset) == 20
