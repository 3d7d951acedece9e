"""Converts a CSV and trains a small Keras model on it. Without --csv, on a generated click log."""

import argparse
import os
import shutil
import sys
from pathlib import Path
from typing import Any

import numpy as np

import tfdata_kit as tk
from tfdata_kit.catalog.manifest import Manifest
from tfdata_kit.cli.main import main as command_line
from tfdata_kit.errors import printable

WORK = Path(__file__).resolve().parent.parent / "build" / "demo"
HASH_BINS = 2048
MOST_CLASSES = 20


def write_click_log(path: Path, rows: int = 100_000) -> None:
    random = np.random.default_rng(0)
    item = random.integers(0, 200, rows)
    device = random.integers(0, 3, rows)
    position = random.integers(1, 11, rows)
    price = random.lognormal(3, 0.5, rows).round(2)
    appeal = random.normal(0, 1.2, 200)[item] + 0.5 * device - 0.25 * position - 0.02 * price
    click = random.random(rows) < 1 / (1 + np.exp(-appeal))
    with path.open("w") as file:
        file.write("item,device,position,price,click\n")
        for i in range(rows):
            shown_price = "" if i % 25 == 0 else price[i]
            kind = ("phone", "tablet", "desktop")[device[i]]
            file.write(f"item{item[i]},{kind},{position[i]},{shown_price},{int(click[i])}\n")


def find_classes(dataset: Path, manifest: Manifest, label: str) -> list[Any] | None:
    """The label's values if it is text or a few whole numbers; None if it is to be regressed."""
    figures = manifest.splits["train"].statistics[label][0]
    is_text = manifest.schema[label].type == "string"
    if not is_text and (
        isinstance(figures.min, float) or (figures.max or 0) - (figures.min or 0) >= MOST_CLASSES
    ):
        return None
    batches = tk.PBDataset(dataset).to_batches(65536, features=[label])
    return sorted({value for batch in batches for value in batch[label].numpy().tolist()})


def train(dataset: Path, label: str, epochs: int) -> list[float]:
    import keras
    import tensorflow as tf

    keras.utils.set_random_seed(0)
    manifest = tk.read_manifest(dataset)
    batch_size = min(max(manifest.splits["train"].records // 50, 8), 256)
    batches = tk.load(
        dataset,
        label=label,
        batch_size=batch_size,
        shuffle=True,
        seed=0,
        missing="mean",
        normalize=True,
        clip=5,
    )
    classes = find_classes(dataset, manifest, label)
    figures = manifest.splits["train"].statistics[label][0]
    specs = batches.element_spec[0]
    words = [name for name, spec in specs.items() if spec.dtype == tf.string]

    def prepare(x: dict[str, tf.Tensor], y: tf.Tensor) -> tuple[Any, tf.Tensor]:
        rows = tf.shape(y)[0]
        # A constant column in each group, so that a table of only text or only numbers works too.
        numbers = [tf.ones([rows, 1])] + [
            tf.reshape(x[n], [rows, -1]) for n in specs if n not in words
        ]
        texts = [tf.fill([rows, 1], "")] + [tf.reshape(n + "=" + x[n], [rows, -1]) for n in words]
        if classes is None:
            y = (tf.cast(y, tf.float32) - figures.mean) / ((figures.variance or 1) ** 0.5)
        else:
            y = tf.argmax(
                y[:, None]
                == tf.cast(
                    tf.constant(classes, None if y.dtype == tf.string else tf.int64), y.dtype
                ),
                axis=1,
            )
        return (
            tf.concat(numbers, 1),
            tf.strings.to_hash_bucket_fast(tf.concat(texts, 1), HASH_BINS),
        ), y

    batches = batches.map(prepare)
    numbers, ids = (keras.Input(t.shape[1:], dtype=t.dtype.name) for t in next(iter(batches))[0])
    embedded = keras.layers.Flatten()(keras.layers.Embedding(HASH_BINS, 8)(ids))
    hidden = keras.layers.Dense(32, "relu")(keras.layers.concatenate([numbers, embedded]))
    model = keras.Model((numbers, ids), keras.layers.Dense(len(classes) if classes else 1)(hidden))
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True) if classes else "mse"
    model.compile("adam", loss)
    return model.fit(batches, epochs=epochs, verbose=2, shuffle=False).history["loss"]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--csv", help="your own file")
    parser.add_argument("--label", help="its column to predict")
    parser.add_argument("--epochs", type=int, default=5)
    parser.add_argument("--work", type=Path, default=WORK, help="where the files go")
    arguments = parser.parse_args()
    if bool(arguments.csv) != bool(arguments.label):
        parser.error("give both a file and its label: make demo CSV=file LABEL=column")
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")

    dataset = arguments.work / "dataset"
    if (dataset / "_manifest.json").exists():
        shutil.rmtree(dataset)
    arguments.work.mkdir(parents=True, exist_ok=True)
    if not arguments.csv:
        arguments.csv, arguments.label = str(arguments.work / "clicks.csv"), "click"
        write_click_log(Path(arguments.csv))
    if status := command_line(
        ["csv2tfrecord", "-o", str(dataset), "--shards", "4", "--", arguments.csv]
    ):
        return status
    print(flush=True)
    try:
        losses = train(dataset, arguments.label, arguments.epochs)
    except tk.UsageError as error:
        print(f"error: {printable(str(error))}", file=sys.stderr)
        return 2
    print(f"\nLoss went from {losses[0]:.4f} to {losses[-1]:.4f} in {len(losses)} epochs.")
    return 0


if __name__ == "__main__":
    sys.exit(main())
