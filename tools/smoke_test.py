"""Converts, trains, is interrupted, resumes and exports, with whatever tfdata_kit is installed."""

import random
import subprocess
import sys
import tempfile
from importlib import metadata, resources
from pathlib import Path
from typing import Any

import keras
import tensorflow as tf

import tfdata_kit as tk


def train(dataset: Path, checkpoint_dir: Path, crash_at: int = -1) -> tuple[list[float], Any]:
    keras.utils.set_random_seed(0)
    records = tk.PBDataset(dataset).negative_gen(
        1, item_features=["item_id", "price"], negative_label=0, start_num=10, seed=1
    )
    batches = records.to_batches(
        64, label="label", features=["price"], weight=False, stack=True, shuffle=True, seed=1
    )
    model = keras.Sequential([keras.layers.Dense(1, "sigmoid")])
    model.compile(keras.optimizers.Adam(0.05), "binary_crossentropy")
    crash = keras.callbacks.LambdaCallback(on_train_batch_end=lambda i, logs: 1 / (i - crash_at))
    options: dict[str, Any] = {"epochs": 2, "verbose": 0, "callbacks": [crash], "save_every": 10}
    history = tk.fit(model, batches, checkpoint_dir=checkpoint_dir, **options)
    return history.history["loss"], [weights.tolist() for weights in model.get_weights()]


def serve(dataset: Path, work: Path) -> None:
    encoder = tk.Encoder.fit(
        dataset, {"price": "auto", "item_id": tk.features.Lookup()}, label="label"
    )
    inputs = encoder.keras_inputs()
    item = keras.layers.Embedding(encoder.sizes["item_id"], 2)(inputs["item_id"])
    model = keras.Model(inputs, keras.layers.Dense(1)(item * inputs["price"][:, None]))
    table = tk.predict(model, tk.load(dataset, encode=encoder, cache=work / "cache"))
    tk.export(model, encoder, work / "serving")
    signature = tf.saved_model.load(str(work / "serving")).signatures["examples"]
    served = signature(examples=next(iter(tk.PBDataset(dataset).batch(3000))))["prediction"]
    assert abs(served.numpy().ravel() - table["prediction"].to_numpy()).max() < 1e-6


def main(work: Path) -> None:
    random.seed(0)
    prices = [random.gauss(0, 1) for _ in range(3000)]
    rows = "".join(f"{int(price > 0)},{i},{price:.3f}\n" for i, price in enumerate(prices))
    (work / "a.csv").write_text("label,item_id,price\n" + rows)
    command: list[Any] = [
        Path(sys.executable).with_name("tfdata-kit"),
        "csv2tfrecord",
        work / "a.csv",
    ]
    subprocess.run([*command, "-o", work / "data"], check=True, stdout=subprocess.DEVNULL)
    losses, weights = train(work / "data", work / "unbroken")
    assert losses[1] < losses[0], losses
    try:
        train(work / "data", work / "broken", crash_at=25)
        raise AssertionError("The run was not interrupted.")
    except ZeroDivisionError:
        assert train(work / "data", work / "broken") == (losses, weights)
    serve(work / "data", work)
    assert resources.files(tk).joinpath("py.typed").is_file()
    others = (
        f"{name} {metadata.version(name)}" for name in ("keras", "protobuf", "numpy", "pyarrow")
    )
    print(
        f"Converted, trained, resumed and served on TensorFlow {tf.__version__},", ", ".join(others)
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        main(Path(directory))
