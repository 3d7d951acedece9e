import signal
from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf

import tfdata_kit as tk
from tests.support import ROOT, quick_first, run_python
from tests.training import killed_trainer
from tests.training.test_checkpoint import table


def epochs_of(lengths):
    remaining = iter(lengths)
    batch = np.ones((2, 1), np.float32)
    spec = tf.TensorSpec([2, 1])
    return tf.data.Dataset.from_generator(
        lambda: [(batch, batch)] * next(remaining), output_signature=(spec, spec)
    )


@pytest.fixture
def model():
    model = keras.Sequential([keras.Input((1,)), keras.layers.Dense(1, kernel_initializer="zeros")])
    model.compile(keras.optimizers.SGD(0.01), "mse")
    return model


def test_every_batch_of_every_epoch(model):
    events = []
    callback = keras.callbacks.LambdaCallback(
        on_train_begin=lambda _: events.append("begin"),
        on_epoch_end=lambda epoch, _: events.append(
            (epoch, int(model.optimizer.iterations.numpy()))
        ),
        on_train_end=lambda _: events.append("end"),
    )
    history = tk.fit(
        model,
        epochs_of([5, 8, 3, 8]),
        epochs=4,
        validation_data=epochs_of([1, 4, 2, 4]),
        callbacks=[callback],
        verbose=0,
    )
    assert events == ["begin", (0, 5), (1, 13), (2, 16), (3, 24), "end"]
    assert (history.epoch, len(history.history["val_loss"])) == ([0, 1, 2, 3], 4)
    assert model.history is history


def test_early_stopping_spans_the_epochs(model):
    weights = []
    keep = keras.callbacks.LambdaCallback(
        on_epoch_end=lambda *_: weights.append(model.get_weights())
    )
    stop = keras.callbacks.EarlyStopping("loss", mode="max", patience=2, restore_best_weights=True)
    history = tk.fit(model, epochs_of(range(2, 99)), epochs=9, callbacks=[keep, stop], verbose=0)
    assert history.epoch == [0, 1, 2]
    assert model.get_weights() == weights[0] != weights[2]


@pytest.mark.slow
def test_a_killed_run_ends_as_an_unbroken_one(convert, small_pieces, tmp_path):
    data, directory = convert(table()).output, tmp_path / "run"
    # In mid-epoch; at an epoch's end, with its last step saved; and just after an epoch's end.
    for moment in ([0, 7], [1, -1], [3, 0]):
        result = run_python("-m", killed_trainer.__name__, data, directory, moment, cwd=ROOT)
        assert result.returncode == -signal.SIGKILL, result.stderr.decode()
    events = []
    resumed = killed_trainer.train(data, directory, lambda *now: events.append(now))
    assert events[0] == (3, 0)
    assert resumed == killed_trainer.train(data) == killed_trainer.train(data, directory)


class Crash(Exception):
    pass


def crash_at(step):
    def check(batch, logs):
        if int(callback.model.optimizer.iterations.numpy()) == step:
            raise Crash

    callback = keras.callbacks.LambdaCallback(on_train_batch_end=check)
    return callback


@pytest.mark.parametrize(
    ("repeats", "steps_per_epoch", "steps_per_execution", "crash", "steps"),
    quick_first([(1, None, 1, 8, 18), (1, None, 2, 10, 18), (None, 4, 1, 7, 12), (1, 3, 1, 5, 9)]),
)
def test_ways_to_count_an_epoch(
    tmp_path, repeats, steps_per_epoch, steps_per_execution, crash, steps
):
    def train(**options):
        keras.utils.set_random_seed(0)
        model = keras.Sequential([keras.layers.Dense(1)])
        model.compile("adam", "mse", steps_per_execution=steps_per_execution)
        x = np.arange(12, dtype=np.float32)[:, None]
        batches = tf.data.Dataset.from_tensor_slices((x, x)).batch(2).repeat(repeats)
        history = tk.fit(
            model, batches, epochs=3, steps_per_epoch=steps_per_epoch, verbose=0, **options
        )
        assert int(model.optimizer.iterations.numpy()) == steps
        return model.get_weights(), history.history

    with pytest.raises(Crash):
        train(checkpoint_dir=tmp_path, save_every=1, callbacks=[crash_at(crash)])
    assert train(checkpoint_dir=tmp_path, save_every=1) == train()


def test_early_stopping_survives_a_restart(tmp_path):
    def train(*callbacks):
        model = keras.Sequential([keras.layers.Dense(1, kernel_initializer="zeros")])
        model.compile("sgd", "mse")
        stop = keras.callbacks.EarlyStopping(
            "loss", mode="max", patience=3, restore_best_weights=True
        )
        batches = tf.data.Dataset.from_tensors(([[1.0]], [[1.0]]))
        history = tk.fit(
            model,
            batches,
            epochs=9,
            callbacks=[stop, *callbacks],
            checkpoint_dir=tmp_path,
            verbose=0,
        )
        return history.epoch, model.get_weights()[1].item()

    with pytest.raises(Crash):
        train(crash_at(3))
    assert train() == train() == ([0, 1, 2, 3], pytest.approx(0.02))


@pytest.mark.parametrize(
    "options",
    [
        lambda: {"class_weight": {0: 1.0, 1: 3.0}},
        lambda: {"use_ema": True},
        lambda: {"callbacks": [keras.callbacks.LearningRateScheduler(lambda _, rate: rate / 2)]},
    ],
)
def test_a_resumed_run_equals_keras_own(tmp_path, options):
    def train(fit, *callbacks, **own):
        keras.utils.set_random_seed(0)
        chosen = options()
        model = keras.Sequential([keras.layers.Dense(1)])
        model.compile(keras.optimizers.SGD(0.01, use_ema=chosen.pop("use_ema", False)), "mse")
        x = np.arange(12, dtype=np.float32)[:, None] / 9
        batches = tf.data.Dataset.from_tensor_slices((x, np.arange(12) % 2)).batch(2)
        chosen["callbacks"] = [*chosen.get("callbacks", ()), *callbacks]
        history = fit(model, batches, epochs=3, verbose=0, shuffle=False, **chosen, **own)
        return model.get_weights(), history.history

    with pytest.raises(Crash):
        train(tk.fit, crash_at(10), checkpoint_dir=tmp_path, save_every=3)
    assert train(tk.fit, checkpoint_dir=tmp_path) == train(keras.Model.fit)


def test_a_stop_in_mid_epoch_is_a_pause(model, tmp_path):
    batches = tf.data.Dataset.from_tensors(([[1.0]], [[1.0]])).repeat(5)
    stop = keras.callbacks.LambdaCallback(
        on_train_batch_end=lambda batch, logs: setattr(model, "stop_training", batch == 2)
    )
    tk.fit(model, batches, epochs=2, callbacks=stop, checkpoint_dir=tmp_path, verbose=0)
    assert int(model.optimizer.iterations.numpy()) == 3
    history = tk.fit(model, batches, epochs=2, checkpoint_dir=tmp_path, verbose=0)
    assert (int(model.optimizer.iterations.numpy()), history.epoch) == (10, [0, 1])


def test_under_a_mirrored_strategy(tmp_path):
    with tf.distribute.MirroredStrategy(["CPU:0"]).scope():
        model = keras.Sequential([keras.layers.Dense(1)])
        model.compile("adam", "mse")
    batches = tf.data.Dataset.from_tensors(([1.0], [1.0])).repeat(10).batch(2)
    for epochs in (1, 3):
        tk.fit(model, batches, epochs=epochs, checkpoint_dir=tmp_path, verbose=0)
        assert int(model.optimizer.iterations.numpy()) == 5 * epochs


def line_model():
    model = keras.Sequential([keras.Input((1,)), keras.layers.Dense(1)])
    model.compile("sgd", "mse")
    return model


def test_no_epoch_is_empty_when_steps_divide_an_unknown_length():
    seen = []
    ones = tf.data.Dataset.from_tensors((tf.ones([2, 1]), tf.ones([2, 1])))
    dataset, model = ones.repeat(4).filter(lambda x, y: x[0, 0] > 0), line_model()
    count = keras.callbacks.LambdaCallback(
        on_epoch_end=lambda *_: seen.append(int(model.optimizer.iterations.numpy()))
    )
    tk.fit(model, dataset, epochs=5, steps_per_epoch=2, callbacks=[count], verbose=0)
    assert seen == [2, 4, 6, 8, 10]
    with pytest.raises(tk.UsageError, match="steps_per_epoch"):
        tk.fit(model, dataset, steps_per_epoch=-1)


def test_an_epoch_without_batches_has_no_loss():
    batches, spec = iter([(np.ones((2, 1), np.float32),) * 2]), (tf.TensorSpec([2, 1]),) * 2
    once = tf.data.Dataset.from_generator(lambda: batches, output_signature=spec)
    with pytest.warns(tk.DataWarning, match="Epoch 2 had no batches"):
        losses = tk.fit(line_model(), once, epochs=2, verbose=0).history["loss"]
    assert np.isnan(losses).tolist() == [False, True]


def test_a_pool_is_restored_once_beside_its_own_callback(convert, tmp_path):
    path = convert("label,item_id\n" + "".join(f"1,{i % 5}\n" for i in range(20))).output

    def times_stored(epochs):
        samples = tk.PBDataset(path).negative_gen(
            1, item_features=["item_id"], negative_label=0, start_num=1
        )
        batches = samples.to_batches(8, label="label", features="item_id", stack=True, weight=False)
        callbacks = [tk.ItemPoolCheckpoint(samples.item_pool, tmp_path / "pools")]
        options = {"checkpoint_dir": tmp_path / "run", "callbacks": callbacks, "verbose": 0}
        tk.fit(line_model(), batches, epochs=epochs, **options)
        return sum(item.origin_cnt for item in samples.item_pool.channels()[-1].feature_datas)

    assert [times_stored(1), times_stored(2)] == [20, 40]


class TwoOptimizers(keras.Model):
    def __init__(self):
        super().__init__()
        self.first, self.second = keras.layers.Dense(2), keras.layers.Dense(1)
        self.others = {"second": keras.optimizers.SGD(0.1, momentum=0.9)}
        self.pace = tf.Variable(1.0)
        self(np.zeros((1, 1)))
        self.compile("adam", "mse")

    def call(self, x):
        return self.second(self.first(x))

    def train_step(self, batch):
        if self.run_eagerly:
            assert batch[0].numpy().any()
        self.pace.assign(self.pace * 0.9)
        for optimizer, layer in [
            (self.optimizer, self.first),
            (self.others["second"], self.second),
        ]:
            with tf.GradientTape() as tape:
                loss = self.pace * tf.reduce_mean((self(batch[0]) - batch[1]) ** 2)
            optimizer.apply(tape.gradient(loss, layer.weights), layer.weights)
        return {"loss": loss}


@pytest.mark.parametrize("run_eagerly", [False, True])
def test_whatever_a_model_holds_is_resumed(tmp_path, run_eagerly):
    def weights_after(epochs, directory):
        keras.utils.set_random_seed(0)
        model, x = TwoOptimizers(), np.linspace(0.1, 1, 8, dtype=np.float32)[:, None]
        model.run_eagerly = run_eagerly
        batches = tf.data.Dataset.from_tensor_slices((x, 1 - x)).batch(4)
        tk.fit(model, batches, epochs=epochs, checkpoint_dir=directory, verbose=0)
        return [weight.tolist() for weight in model.get_weights()]

    weights_after(1, tmp_path)
    assert weights_after(2, tmp_path) == weights_after(2, None)


def test_what_a_checkpoint_lacks_of_a_model_is_named(tmp_path):
    iterator, model = iter(tf.data.Dataset.range(1)), TwoOptimizers()
    tk.Checkpoint(iterator, model=model).save(tmp_path)
    model.others["third"] = keras.optimizers.Adam()
    with pytest.warns(tk.DataWarning, match="nothing that fits 'model.others.third'"):
        tk.Checkpoint(iterator, model=model).restore(tmp_path)


def test_errors_start_with_their_cause(convert):
    path = convert("x,y\n1,2\n").output
    batches = tk.load(path, label="y", stack=True)
    (shard,) = Path(path).glob("*.gz")
    shard.unlink()
    with pytest.raises(TypeError, match="Did you mean 'checkpoint_dir'"):
        tk.fit(TwoOptimizers(), batches, checkpoints_dir="run")
    with pytest.raises(tf.errors.DataLossError) as raised:
        tk.fit(TwoOptimizers(), batches.map(lambda x, y: (x, tf.cast(y, "float32"))), verbose=0)
    assert str(raised.value).startswith(f"{shard}: the shard is missing.")
