"""A wide-and-deep model of income, fed by an Encoder and then by Keras's FeatureSpace.

PATH is `adult.data` from the UCI repository (Becker and Kohavi, 1996; CC BY 4.0).
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import keras
import tensorflow as tf

import tfdata_kit as tk
from tfdata_kit import features as ft

COLUMNS = [
    *("age", "workclass", "fnlwgt", "education", "years", "marital", "occupation", "relationship"),
    *("race", "sex", "gain", "loss", "hours", "country", "income"),
]
NUMBERS = ["age", "years", "gain", "loss", "hours"]
CATEGORIES = ["workclass", "education", "marital", "occupation", "relationship", "country"]
CROSSES = {
    f"{a}_X_{b}": (a, b) for a, b in (("education", "occupation"), ("marital", "occupation"))
}
CROSS_SIZE, BATCH = 1000, 256

# The batches of each split, and the number of ids of each input that has ids.
Inputs = tuple[tf.data.Dataset, tf.data.Dataset, dict[str, int]]


def with_encoder(dataset: Path) -> Inputs:
    steps: dict[str, Any] = dict.fromkeys(NUMBERS, ft.Numeric())
    steps |= dict.fromkeys(CATEGORIES, ft.Lookup())
    steps |= {name: ft.Cross(pair, CROSS_SIZE) for name, pair in CROSSES.items()}
    encoder = tk.Encoder.fit(dataset, steps, label="income")
    cache = dataset.with_name("cache")
    train = tk.load(dataset, encode=encoder, batch_size=BATCH, shuffle=True, seed=0, cache=cache)
    return train, tk.load(dataset, split="test", encode=encoder, batch_size=4096), encoder.sizes


def with_feature_space(dataset: Path) -> Inputs:
    """At its best: it adapts on large batches in memory, and its results are cached there too."""
    space = keras.utils.FeatureSpace
    features = {name: space.float_normalized() for name in NUMBERS}
    features |= {name: space.string_categorical(output_mode="int") for name in CATEGORIES}
    crosses = [space.cross(pair, CROSS_SIZE, output_mode="int") for pair in CROSSES.values()]
    layer = space(features, crosses=crosses, output_mode="dict")
    raw_train, raw_test = (
        tk.load(dataset, split=split, label="income", features=list(features), batch_size=4096)
        for split in ("train", "test")
    )
    raw_train = raw_train.cache()
    layer.adapt(raw_train.map(lambda x, _: x))

    def encode(x: dict[str, tf.Tensor], y: tf.Tensor) -> Any:
        flat = {name: tf.reshape(values, [-1]) for name, values in layer(x).items()}
        return flat, tf.cast(y == ">50K", tf.int32)

    rows = raw_train.map(encode).unbatch().cache()
    sizes = {name: layer.preprocessors[name].vocabulary_size() for name in CATEGORIES}
    train = rows.shuffle(50_000, seed=0).batch(BATCH).prefetch(tf.data.AUTOTUNE)
    return train, raw_test.map(encode), sizes | dict.fromkeys(CROSSES, CROSS_SIZE)


def wide_and_deep(sizes: dict[str, int]) -> keras.Model:
    inputs = {n: keras.Input((), name=n) for n in NUMBERS}
    inputs |= {n: keras.Input((), dtype="int32", name=n) for n in sizes}
    wide = [keras.layers.Embedding(size, 1, "zeros")(inputs[n]) for n, size in sizes.items()]
    parts = [keras.layers.Embedding(sizes[n], 8)(inputs[n]) for n in CATEGORIES]
    deep = keras.layers.concatenate(parts + [inputs[n][:, None] for n in NUMBERS])
    for units in (64, 32):
        deep = keras.layers.Dense(units, "relu")(deep)
    logit = keras.layers.add([keras.layers.Dense(1)(deep), *wide])
    return keras.Model(inputs, keras.activations.sigmoid(logit))


def train_and_test(prepare: Callable[[Path], Inputs], dataset: Path, epochs: int) -> str:
    keras.utils.set_random_seed(0)
    started = time.perf_counter()
    train, test, sizes = prepare(dataset)
    prepared = time.perf_counter()
    model = wide_and_deep(sizes)
    model.compile("adam", "binary_crossentropy", metrics=[keras.metrics.AUC(1000)])
    tk.fit(model, train, epochs=epochs, verbose=0)
    trained = time.perf_counter()
    return (
        f"test AUC {model.evaluate(test, verbose=0)[1]:.4f}, "
        f"{prepared - started:.1f} s to prepare and {trained - prepared:.1f} s to train"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", metavar="PATH", type=Path)
    parser.add_argument("--epochs", type=int, default=10)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as work:
        dataset, split = Path(work, "adult"), {"train": 0.8, "test": 0.2}
        tk.csv_to_tfrecord(arguments.path, dataset, header=False, names=COLUMNS, split=split)
        for name, prepare in (("Encoder", with_encoder), ("FeatureSpace", with_feature_space)):
            print(f"{name}: {train_and_test(prepare, dataset, arguments.epochs)}", flush=True)


if __name__ == "__main__":
    main()
