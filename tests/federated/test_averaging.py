import gzip
import json
import struct

import keras
import numpy as np
import pytest
import tensorflow as tf

import tfdata_kit as tk
from tests.support import public, quick_first
from tfdata_kit import federated as fed
from tfdata_kit.federated.images import load_images
from tfdata_kit.federated.models import build_model

X = np.random.default_rng(0).normal(size=(60, 3)).astype(np.float32)
Y = (X[:, 0] > 0).astype(np.int64) + (X[:, 1] > 1)
LOSS = keras.losses.SparseCategoricalCrossentropy(from_logits=True)


def small_model(*layers, optimizer=None):
    keras.utils.set_random_seed(0)
    model = keras.Sequential(
        [keras.Input((3,)), *(make() for make in layers), keras.layers.Dense(3)]
    )
    model.compile(optimizer or keras.optimizers.SGD(0.1), LOSS, metrics=["accuracy"])
    return model


def assert_close(first, second):
    for a, b in zip(first, second, strict=True):
        np.testing.assert_allclose(a, b, atol=1e-5)


def test_whole_client_batches_equal_a_central_step():
    federated, central = small_model(), small_model()
    clients = fed.from_arrays(X, Y, fed.Dirichlet(5, 0.5))
    entry = fed.FedAvg(federated, clients, fraction=1, batch_size=None).run_round()
    logs = central.train_on_batch(X, Y, return_dict=True)
    assert_close(federated.get_weights(), central.get_weights())
    assert (entry["examples"], entry["train_loss"]) == (60, pytest.approx(logs["loss"]))


@pytest.mark.parametrize("way", quick_first(["tensors", "batched", "streamed"], 2))
@pytest.mark.parametrize("weighted", quick_first([True, False]))
def test_a_round_is_the_mean_of_fresh_clients(way, weighted, monkeypatch):
    def make():
        return small_model(keras.layers.BatchNormalization, optimizer=keras.optimizers.Adam(0.05))

    results = []
    for label in range(3):
        model = make()
        model.fit(X[label == Y], Y[label == Y], batch_size=4, epochs=2, shuffle=False, verbose=0)
        results.append(model.get_weights())
    shares = np.bincount(Y) if weighted else None
    clients = fed.from_arrays(X, Y, fed.OneLabel())
    if way == "streamed":
        monkeypatch.setattr("tfdata_kit.federated.local.CLIENT_BYTES", 20)
    if way == "batched":
        clients = clients.preprocess(lambda rows: rows.batch(4))
    options = {"batch_size": 4, "local_epochs": 2, "shuffle": False, "batched": way == "batched"}
    fedavg = fed.FedAvg(make(), clients, fraction=1, weighted=weighted, **options)
    assert fedavg.run_round()["examples"] == 60
    expected = [np.average(own, 0, shares) for own in zip(*results, strict=True)]
    assert_close(fedavg.model.get_weights(), expected)
    central = fedavg.model.evaluate(X, Y, return_dict=True, verbose=0)
    assert fedavg.evaluate() == fedavg.evaluate() == pytest.approx(central, rel=1e-5)


def test_an_optimizer_that_was_used_before_starts_afresh():
    model = small_model(optimizer=keras.optimizers.SGD(0.5, momentum=0.9))
    start, results = model.get_weights(), []
    for _ in range(2):
        model.set_weights(start)
        fedavg = fed.FedAvg(model, fed.from_arrays(X, Y, fed.Iid(2)), fraction=1)
        model.optimizer.learning_rate = 0.125
        assert fedavg.run_round()["learning_rate"] == 0.125
        results.append(model.get_weights())
    assert_close(*results)
    with pytest.raises(tk.UsageError, match="batched=True"):
        fed.FedAvg(model, fedavg.clients.preprocess(lambda rows: rows.batch(4)))


def test_the_local_loop_is_traced_once():
    model, traces = small_model(), []
    step = model.train_step
    model.train_step = lambda batch: traces.append(1) or step(batch)
    fedavg = fed.FedAvg(model, fed.from_arrays(X, Y, fed.Dirichlet(6, 1, min_size=1)), fraction=0.5)
    fedavg.run_round(["0"])
    count = len(traces)
    assert [entry["clients"] for entry in fedavg.fit(4, verbose=False)] == [1, 3, 3, 3]
    assert len(traces) == count


def test_the_server_optimizer_scales_the_update():
    def update(**options):
        model = small_model()
        before = model.get_weights()
        fed.FedAvg(model, fed.from_arrays(X, Y, fed.Iid(3)), fraction=1, **options).run_round()
        return [after - start for after, start in zip(model.get_weights(), before, strict=True)]

    assert_close(update(server_optimizer=keras.optimizers.SGD(0.25)), [u / 4 for u in update()])


def test_empty_and_non_finite_clients_are_left_out():
    class Fixed(fed.Partitioner):
        def assign(self, keys):
            return ["good", "bad", "empty"], (np.arange(60) >= 40).astype(int)

    x = np.concatenate([X[:-1], [[np.inf, 0, 0]]]).astype(np.float32)
    clients = fed.from_arrays(x, Y, Fixed())
    both, alone = (fed.FedAvg(small_model(), clients, shuffle=False) for _ in range(2))
    with pytest.warns(tk.DataWarning, match="non-finite updates of 'bad'"):
        entry = both.run_round(["bad", "empty", "good"])
    assert entry == alone.run_round(["good"]) | {"empty": ["empty"], "non_finite": ["bad"]}
    with pytest.warns(tk.DataWarning):
        assert both.run_round(["bad"])["clients"] == 0
    assert_close(both.model.get_weights(), alone.model.get_weights())


def test_resuming_and_reporting(tmp_path):
    def fedavg(partition_seed=0):
        model = small_model(lambda: keras.layers.Dropout(0.3))
        options = {"server_optimizer": "adam", "learning_rate": lambda done: 0.5**done}
        return fed.FedAvg(
            model, fed.from_arrays(X, Y, fed.Iid(6, partition_seed)), fraction=0.5, **options
        )

    outputs = {
        "checkpoint_dir": tmp_path,
        "log_dir": tmp_path / "logs",
        "history_path": tmp_path / "h",
    }
    fedavg().fit(2, test_data=(X, Y), **outputs)
    history = fedavg().fit(4, test_data=(X, Y), **outputs)
    assert history == fedavg().fit(4, test_data=(X, Y)) == json.loads((tmp_path / "h").read_text())
    assert [entry["learning_rate"] for entry in history] == [1, 0.5, 0.25, 0.125]
    events = tf.data.TFRecordDataset([str(path) for path in (tmp_path / "logs").iterdir()])
    events = [tf.compat.v1.Event.FromString(event) for event in events.as_numpy_iterator()]
    logged = {
        e.step: v.simple_value for e in events for v in e.summary.value if v.tag == "test_loss"
    }
    assert logged == {entry["round"]: entry["test_loss"] for entry in history}
    with pytest.raises(tk.DataError, match="clients was"):
        fedavg(5).fit(5, checkpoint_dir=tmp_path)


def test_what_a_restart_may_change(tmp_path):
    def resume(rounds, x=X, server_rate=1.0, optimizer=None):
        server = keras.optimizers.SGD(server_rate)
        clients = fed.from_arrays(x, Y, fed.Iid(2))
        fedavg = fed.FedAvg(small_model(optimizer=optimizer), clients, server_optimizer=server)
        fedavg.fit(rounds, checkpoint_dir=tmp_path)
        return float(server.learning_rate.numpy())

    assert (resume(1), resume(2, server_rate=0.5)) == (1, 0.5)
    with pytest.raises(tk.DataError, match="clients was"):
        resume(3, x=X + 1)
    with pytest.raises(tk.DataError, match="client_optimizer was 'SGD'"):
        resume(3, optimizer=keras.optimizers.Adam())
    with pytest.raises(tk.DataError, match="is a fedavg checkpoint"):
        tk.Checkpoint(iter(tf.data.Dataset.range(1))).restore(tmp_path)


def test_partitions_that_would_misplace_rows_are_refused():
    class TooFew(fed.Partitioner):
        def assign(self, keys):
            return ["a"], np.arange(len(keys)) % 2

    with pytest.raises(tk.UsageError, match="every row"):
        fed.from_arrays(X, Y, TooFew())
    with pytest.raises(tk.UsageError, match="several values a row"):
        fed.from_arrays({"x": X}, Y, fed.ByColumn("x"))


def test_an_archive_of_other_arrays_is_refused(tmp_path):
    np.savez(tmp_path / "mnist.npz", x=X)
    with pytest.raises(tk.DataError, match="needs x_train"):
        load_images("mnist", tmp_path)
    np.savez(tmp_path / "mnist.npz", x_train=X, y_train=Y, x_test=X, y_test=Y)
    with pytest.raises(tk.DataError, match="0 to 255"):
        load_images("mnist", tmp_path)


@pytest.fixture(scope="module")
def digits():
    def one_digit_each(x, y):
        rows = np.concatenate([np.flatnonzero(y == digit)[:1000] for digit in range(10)])
        return fed.from_arrays(x[rows], y[rows], fed.OneLabel())

    return [one_digit_each(*pair) for pair in load_images("mnist", public("data/mnist"))]


def softmax_fedavg(clients, **options):
    model = build_model("softmax", (28, 28, 1), 10)
    model.compile("sgd", LOSS, metrics=["accuracy"])
    fixed = {"fraction": 1, "weighted": False, "shuffle": False}
    return fed.FedAvg(
        model, clients, learning_rate=lambda done: 0.1 * 0.9**done, **fixed, **options
    )


@pytest.mark.slow
def test_one_digit_per_client(digits):
    fedavg = softmax_fedavg(digits[0], batch_size=200, local_epochs=10)
    table = {
        1: (2.128775, 0.6812),
        5: (1.627902, 0.7824),
        10: (1.279707, 0.8116),
        50: (0.753487, 0.8638),
    }
    for rounds, (loss, accuracy) in table.items():
        fedavg.fit(rounds, verbose=False)
        assert fedavg.evaluate() == pytest.approx({"loss": loss, "accuracy": accuracy}, abs=1e-3)
    assert fedavg.evaluate(digits[1]) == pytest.approx(
        {"loss": 0.751439, "accuracy": 0.8647}, abs=1e-3
    )


@pytest.mark.slow
def test_tffs_published_rounds(digits):
    fedavg = softmax_fedavg(digits[0], batch_size=100)

    def summed_loss(clients):
        batches = (b for rows in clients.datasets() for b in rows.batch(100))
        return sum(float(LOSS(y, fedavg.model(x))) for x, y in batches) / 10

    losses = [summed_loss(digits[1]), summed_loss(digits[0])]
    for _ in range(5):
        fedavg.run_round()
        losses.append(summed_loss(digits[0]))
    published = [
        22.795593,
        23.025852,
        21.605524,
        20.365679,
        19.274801,
        18.311110,
        17.457256,
        17.278767,
    ]
    assert [*losses, summed_loss(digits[1])] == pytest.approx(published, abs=1e-3)


def test_the_papers_models():
    assert [build_model(name, (28, 28, 1), 10).count_params() for name in ("mlp", "cnn")] == [
        199_210,
        1_663_370,
    ]


@pytest.mark.parametrize(
    ("dataset", "model", "partition"),
    [
        ("fashion-mnist", "mlp", "shards"),
        ("mnist", "softmax", "dirichlet"),
        ("cifar10", "cnn", "iid"),
    ],
)
@pytest.mark.slow
def test_the_command_on_images(cli, write, tmp_path, dataset, model, partition):
    labels = np.arange(40, dtype=np.uint8) % 2
    images = np.zeros((40, 2, 512), np.uint8)
    images[np.arange(40), labels] = 255
    for part, name in (("train", "data_batch_1"), ("t10k", "test_batch")):
        write(
            gzip.compress(struct.pack(">4I", 0x803, 40, 32, 32) + images.tobytes()),
            f"{part}-images-idx3-ubyte.gz",
        )
        write(struct.pack(">2I", 0x801, 40) + labels.tobytes(), f"{part}-labels-idx1-ubyte")
        write(np.hstack([labels[:, None], *[images.reshape(40, -1)] * 3]).tobytes(), f"{name}.bin")
    flags = [
        "--dataset",
        dataset,
        "--data-dir",
        tmp_path,
        "--model",
        model,
        "--partition",
        partition,
    ]
    flags += ["--clients", 2, "--fraction", 1, "--lr", 0.03, "--target-accuracy", 1, "--json"]
    status, output, _ = cli("fedavg", *flags, "--plot", tmp_path / "plots" / "curves.png")
    result = json.loads(output)
    assert (status, result["test_accuracy"], len(result["history"]) < 30) == (0, 1, True)
    assert (tmp_path / "plots" / "curves.png").exists()


@pytest.mark.slow
def test_the_command_on_a_table(cli, convert):
    rows = "".join(f"u{i % 20},{x[0]},{'yes' if x[0] > 0 else 'no'}\n" for i, x in enumerate(X))
    flags = ["--dataset", convert("user,x,y\n" + rows).output, "--model", "softmax", "--rounds", 5]
    assert cli("fedavg", *flags)[0] == 2
    flags += ["--label", "y", "--partition", "column", "--by", "user", "--fraction", 1, "--json"]
    assert json.loads(cli("fedavg", *flags)[1])["test_accuracy"] > 0.8


def test_a_cut_off_image_file_is_named(write, tmp_path):
    write(struct.pack(">4I", 0x803, 40, 28, 28) + b"abc", "train-images-idx3-ubyte")
    with pytest.raises(tk.DataError, match="train-images-idx3-ubyte is not a whole"):
        load_images("mnist", tmp_path)


def test_test_data_may_be_a_dataset_of_rows_or_batches():
    x = np.linspace(-1, 1, 10, dtype=np.float32)[:, None]
    model = keras.Sequential([keras.Input((1,)), keras.layers.Dense(1)])
    model.compile("sgd", "mse")
    run = tk.federated.FedAvg(model, tk.federated.from_arrays(x, x + 1, tk.federated.Iid(2)))
    rows = tf.data.Dataset.from_tensor_slices((x, x + 1))
    (entry,) = run.fit(1, test_data=rows.batch(4), verbose=False)
    expected = pytest.approx(np.mean((model(x).numpy() - x - 1) ** 2), rel=1e-5)
    assert entry["test_loss"] == expected
    for data in (rows, rows.batch(5, drop_remainder=True), (x, x + 1)):
        assert run.evaluate(data)["loss"] == expected
    with pytest.raises(tk.UsageError, match="test_data takes ClientData"):
        run.fit(2, test_data=(x, x, x))


def test_a_plot_shows_in_a_notebook_and_chooses_no_backend():
    import matplotlib

    before = dict.__getitem__(matplotlib.rcParams, "backend")
    figure = tk.federated.plot_labels(tk.federated.from_arrays(np.zeros(2), np.arange(2)))
    assert figure._repr_png_().startswith(b"\x89PNG")
    assert dict.__getitem__(matplotlib.rcParams, "backend") is before
