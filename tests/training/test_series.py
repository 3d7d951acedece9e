import os
import signal

import keras
import pytest
import tensorflow as tf

import tfdata_kit as tk
from tests.support import data_warnings
from tfdata_kit.training.runs.termination import Termination


def counting(**options):
    return tk.Checkpoint(iter(tf.data.Dataset.range(3)), count=tf.Variable(0), **options)


def saves(checkpoint, directory, count):
    paths = []
    for _ in range(count):
        checkpoint.values["n"] = checkpoint.values.get("n", 0) + 1
        paths.append(checkpoint.save(directory))
    return paths


def test_the_last_ones_are_kept(tmp_path):
    (tmp_path / "checkpoint-1.tdk").write_text("the user's own")
    saves(counting(), tmp_path, 1)
    paths = saves(counting(max_to_keep=2), tmp_path, 4)
    assert sorted(map(str, tmp_path.iterdir())) == [str(tmp_path / "checkpoint-1.tdk"), *paths[2:]]
    (again := counting()).restore(tmp_path)
    assert again.values == {"n": 4}
    again.restore(paths[2])
    assert again.values == {"n": 3}
    last = saves(again, tmp_path, 1)
    assert sorted(map(str, tmp_path.glob("checkpoint.*"))) == last


def test_damage_anywhere_is_harmless_or_falls_back(tmp_path, recwarn):
    checkpoint = counting(max_to_keep=2)
    newest = tmp_path / saves(checkpoint, tmp_path, 2)[1]
    whole, found = newest.read_bytes(), set()
    for at in range(0, len(whole), 3):
        for damaged in (whole[:at] + bytes([whole[at] ^ 0x81]) + whole[at + 1 :], whole[:at]):
            newest.write_bytes(damaged)
            with pytest.warns() as caught:
                checkpoint.restore(tmp_path)
                tk.errors.warn_data("The end.")
            has_warned = "is damaged" in data_warnings(caught)[0]
            found.add((checkpoint.values["n"], has_warned))
    assert found == {(1, True), (2, False)}


def test_a_damaged_one_does_not_take_a_good_ones_place(tmp_path):
    checkpoint = counting(max_to_keep=2)
    good, bad = saves(checkpoint, tmp_path, 2)
    os.truncate(bad, 100)
    with pytest.warns(tk.DataWarning, match=f"{bad} is damaged.*from the earlier {good}"):
        checkpoint.restore(tmp_path)
    new = checkpoint.save(tmp_path)
    assert sorted(map(str, tmp_path.iterdir())) == [good, new]
    os.truncate(good, 0), os.truncate(new, 0)
    with pytest.raises(tk.DataError, match=f"{new} is damaged.*{good} is damaged"):
        checkpoint.restore(tmp_path)


def train(data, directory, signal_at=None, strategy=None, steps_per_execution=1, **options):
    keras.utils.set_random_seed(0)
    with (strategy or tf.distribute.get_strategy()).scope():
        model = keras.Sequential([keras.layers.Dense(1)])
        model.compile("adam", "mse", steps_per_execution=steps_per_execution)

    def send(batch, logs):
        if int(model.optimizer.iterations.numpy()) == signal_at:
            assert signal.getsignal(signal.SIGTERM) is not signal.SIG_DFL
            signal.raise_signal(signal.SIGTERM)

    batches = tk.load(data, label="y", stack=True, batch_size=4, shuffle=True, seed=1)
    callbacks = [keras.callbacks.LambdaCallback(on_train_batch_end=send)]
    options |= {"epochs": 2, "verbose": 0, "callbacks": callbacks}
    history = tk.fit(model, batches, checkpoint_dir=directory, **options)
    return [weight.tolist() for weight in model.get_weights()], history.history


@pytest.fixture
def line(convert):
    return convert("x,y\n" + "".join(f"{n / 40},{n / 20}\n" for n in range(40))).output


@pytest.mark.parametrize("how", ["plain", "several steps at once", "strategy"])
def test_sigterm_saves_and_exits(line, tmp_path, how):
    options = {
        "strategy": tf.distribute.MirroredStrategy(["CPU:0"]) if how == "strategy" else None,
        "steps_per_execution": 2 if how == "several steps at once" else 1,
    }
    with pytest.raises(SystemExit, match="143"):
        train(line, tmp_path / "run", 14, **options)
    assert signal.getsignal(signal.SIGTERM) is signal.SIG_DFL
    # A run that took step 14 again would exit again.
    assert train(line, tmp_path / "run", 14, **options) == train(line, None, **options)


@pytest.mark.filterwarnings("ignore:.*use of fork")
def test_a_forked_process_still_ends_on_sigterm():
    with Termination().deferred():
        if not (child := os.fork()):
            signal.raise_signal(signal.SIGTERM)
            os._exit(0)
        assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == -signal.SIGTERM


def test_a_programs_own_handler_stays(line, tmp_path):
    heard = []
    before = signal.signal(signal.SIGTERM, lambda *_: heard.append(1))
    try:
        assert len(train(line, tmp_path / "run", 3)[1]["loss"]) == 2
    finally:
        signal.signal(signal.SIGTERM, before)
    assert heard == [1]


def test_fit_goes_on_from_the_one_before_a_damaged_one(line, tmp_path):
    unbroken = train(line, tmp_path / "run", max_to_keep=3, save_every=3)
    *_, newest = files = sorted((tmp_path / "run").iterdir())
    assert len(files) == 3
    os.truncate(newest, 500)
    with pytest.warns(tk.DataWarning, match="is damaged"):
        assert train(line, tmp_path / "run", max_to_keep=3) == unbroken
    with pytest.raises(tk.UsageError, match="max_to_keep needs checkpoint_dir"):
        train(line, None, max_to_keep=2)
