"""What must work on every backend of Keras. `test_backends.py` runs this under each."""

import os
import signal
from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf

import tfdata_kit as tk
from tests.federated import linear
from tests.support import FIXTURES
from tests.training.test_warm_start import (  # noqa: F401
    days,
    test_a_runs_own_checkpoint_wins,
    test_embeddings_follow_their_values,
)


def test_the_backend():
    assert keras.backend.backend() == os.environ["KERAS_BACKEND"] != "tensorflow"


@pytest.fixture
def data(written):
    x = np.random.default_rng(0).normal(size=60).astype(np.float32)
    return written({"x": x, "item_id": np.arange(60) % 9, "label": (x > 0).astype(int)})


def network(dropout_seed=None, **options):
    keras.utils.set_random_seed(0)
    layers = [
        keras.layers.Dense(8),
        keras.layers.BatchNormalization(),
        keras.layers.Dropout(0.3, seed=dropout_seed),
    ]
    model = keras.Sequential([*layers, keras.layers.Dense(1, "sigmoid")])
    model.compile("adam", "binary_crossentropy", metrics=["accuracy"], **options)
    return model


def train(data, has_pool, end_at=None, fit=tk.fit, dropout_seed=None, **options):
    model, records = network(dropout_seed), tk.PBDataset(data)
    if has_pool:
        records = records.negative_gen(
            1, item_features=["item_id"], negative_label=0, start_num=3, seed=1
        )
    layout = {"label": "label", "features": ["x", "item_id"], "stack": True, "weight": False}

    def end(batch, logs):
        if int(callback.model.optimizer.iterations.numpy()) == end_at:
            signal.raise_signal(signal.SIGTERM)

    callback = keras.callbacks.LambdaCallback(on_train_batch_end=end)
    batches = records.to_batches(10, shuffle=has_pool, seed=1, **layout)
    options |= {"validation_data": tk.load(data, **layout), "class_weight": {0: 1, 1: 2}}
    history = fit(model, batches, epochs=3, verbose=0, callbacks=[callback], **options)
    return [weight.tolist() for weight in model.get_weights()], history.history


def test_fit_is_keras_own(data):
    own = train(data, False, fit=keras.Model.fit, dropout_seed=1, shuffle=False)
    assert train(data, False, dropout_seed=1) == own


@pytest.mark.parametrize("has_pool", [False, True])
def test_exact_resume(data, tmp_path, has_pool):
    for step in (4, 6, 13):  # Without a pool, the second is an epoch's last.
        with pytest.raises(SystemExit):
            train(data, has_pool, step, checkpoint_dir=tmp_path / "run")
    assert train(data, has_pool, checkpoint_dir=tmp_path / "run") == train(data, has_pool)


@pytest.mark.parametrize("steps_per_execution", [1, 2])
def test_every_batch_of_every_epoch(steps_per_execution):
    lengths, batch = iter([5, 8, 3]), (np.ones((2, 1), np.float32),) * 2
    spec = (tf.TensorSpec([2, 1]),) * 2
    dataset = tf.data.Dataset.from_generator(lambda: [batch] * next(lengths), output_signature=spec)
    model = network(steps_per_execution=steps_per_execution)
    tk.fit(model, dataset, epochs=3, verbose=0)
    assert (int(model.optimizer.iterations.numpy()), model.steps_per_execution) == (
        16,
        steps_per_execution,
    )


def test_a_run_of_tensorflows_backend_goes_on(tmp_path, monkeypatch):
    from tests.compatibility import programs

    monkeypatch.chdir(programs.RELEASE)
    saved = Path(FIXTURES, "release_0_1_0/runs/fit/checkpoint.tdk")
    (tmp_path / saved.name).write_bytes(saved.read_bytes())
    model = programs.model("adam", True)
    batches = programs.batches(
        programs.records(), "user", label="label", normalize=True, stack=True, **programs.SHUFFLED
    )
    tk.fit(model, batches, epochs=3, checkpoint_dir=tmp_path, verbose=0)
    assert int(model.optimizer.iterations.numpy()) == 45
    assert np.abs(model.get_weights()[0]).max() < 5


def test_predict_and_what_needs_tensorflow(data, tmp_path):
    encoder = tk.Encoder.fit(data, {"x": "auto", "item_id": tk.features.Lookup()}, label="label")
    inputs = encoder.keras_inputs()
    item = keras.layers.Embedding(encoder.sizes["item_id"], 2)(inputs["item_id"])
    model = keras.Model(inputs, keras.layers.Dense(1)(item * inputs["x"][:, None]))
    table = tk.predict(model, tk.load(data, encode=encoder, keep="item_id", batch_size=25))
    expected = model.predict(encoder(tk.read_table(data)), verbose=0).ravel()
    assert table["prediction"].to_numpy() == pytest.approx(expected, abs=1e-6)
    assert table["item_id"].to_pylist() == [n % 9 for n in range(60)]
    with pytest.raises(tk.UsageError, match="export needs Keras's TensorFlow backend"):
        tk.export(model, encoder, tmp_path / "serving")
    ragged = tk.load(data, label="label", features="x", ragged=["x"])
    with pytest.raises(tk.UsageError, match="ragged .* needs Keras's TensorFlow backend"):
        tk.fit(network(), ragged)


def test_fedavg_is_the_mean_of_the_clients_steps():
    x = np.linspace(-1, 1, 24, dtype=np.float32).reshape(12, 2)
    y = x.sum(1, keepdims=True)
    clients = tk.federated.from_arrays(x, y, tk.federated.Iid(3, seed=0))
    model = keras.Sequential([keras.layers.Dense(1, use_bias=False, kernel_initializer="zeros")])
    model.compile(keras.optimizers.SGD(0.1), "mse")
    run = tk.federated.FedAvg(model, clients, fraction=1, batch_size=None)
    assert run.run_round()["train_loss"] == pytest.approx(np.mean(y**2))
    weights = 0.1 * 2 * x.T @ y / len(x)
    assert model.get_weights()[0] == pytest.approx(weights)
    assert run.evaluate()["loss"] == pytest.approx(np.mean((x @ weights - y) ** 2))


def test_fedprox_and_a_server_optimizer():
    run, expected = linear.fedavg(proximal_mu=2.0, server_optimizer="momentum"), linear.START
    step = 0
    for _ in range(2):
        run.run_round()
        step = 0.9 * step + linear.mean_update(expected, mu=2.0)
        expected = expected + step
    linear.assert_near(linear.weights(run), expected)


@pytest.mark.parametrize("batched", [False, True])
def test_fedavg_resumes_exactly(tmp_path, batched):
    def weights_after(rounds, directory):
        x = np.linspace(-1, 1, 48, dtype=np.float32).reshape(24, 2)
        clients = tk.federated.from_arrays(x, (x[:, :1] > 0) * 1, tk.federated.Iid(4, seed=0))
        clients = clients.preprocess(lambda rows: rows.batch(3)) if batched else clients
        options = {"fraction": 0.5, "batch_size": 3, "server_optimizer": "adam", "batched": batched}
        run = tk.federated.FedAvg(network(), clients, learning_rate=0.01, **options)
        history = run.fit(rounds, checkpoint_dir=directory, verbose=False)
        return [weight.tolist() for weight in run.model.get_weights()], history

    weights_after(2, tmp_path)
    assert weights_after(4, tmp_path) == weights_after(4, None)
