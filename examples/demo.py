"""From a CSV to an exported model of all its columns. Without --csv, of a generated click log."""

import argparse
import shutil
import sys
from pathlib import Path
from typing import Any

from click_log import COLUMNS, write_day

import tfdata_kit as tk
from tfdata_kit.catalog.manifest import Manifest
from tfdata_kit.catalog.readable import record_as_dict
from tfdata_kit.cli.main import main as command_line
from tfdata_kit.cli.output import plain_warnings
from tfdata_kit.cli.quiet_start import load_tensorflow
from tfdata_kit.errors import printable

WORK = Path(__file__).resolve().parent.parent / "build" / "demo"


def build_model(encoder: tk.Encoder, manifest: Manifest) -> Any:
    """An embedding for each column of ids, and a head that suits the label."""
    import keras

    inputs, parts = encoder.keras_inputs(), []
    for name, x in inputs.items():
        if name in encoder.sizes:
            x = keras.layers.Embedding(encoder.sizes[name], 8)(x)
        parts.append(keras.layers.Flatten()(x))
    hidden = keras.layers.Dense(32, "relu")(keras.ops.hstack(parts))
    label = manifest.schema[str(encoder.label)]
    if not label.is_numeric:
        output = keras.layers.Dense(len(encoder.classes), "softmax")(hidden)
        loss = keras.losses.SparseCategoricalCrossentropy(ignore_class=-1)
    elif encoder.classes == [0, 1]:
        output, loss = keras.layers.Dense(1, "sigmoid")(hidden), "binary_crossentropy"
    else:
        figures = manifest.splits["train"].statistics[label.name][0]
        deviation = (figures.variance or 1) ** 0.5
        output, loss = keras.layers.Dense(1)(hidden) * deviation + figures.mean, "mse"
    model = keras.Model(inputs, output)
    model.compile("adam", loss)
    return model


def train_and_export(dataset: Path, label: str, epochs: int, serving: Path) -> None:
    import keras

    keras.utils.set_random_seed(0)
    manifest, encoder = tk.read_manifest(dataset), tk.Encoder.fit(dataset, label=label)
    print(f"\n{encoder}\n", flush=True)
    batch_size = min(max(manifest.splits["train"].records // 50, 8), 256)
    batches = tk.load(dataset, encode=encoder, batch_size=batch_size, shuffle=True, seed=0)
    model = build_model(encoder, manifest)
    losses = tk.fit(model, batches, epochs=epochs, verbose=2).history["loss"]
    print(f"\nLoss went from {losses[0]:.4f} to {losses[-1]:.4f} in {len(losses)} epochs.")
    tk.export(model, encoder, serving)
    print(f"The exported model in {serving} needs only TensorFlow, and takes raw rows:")
    score_first_row(dataset, encoder, serving)


def score_first_row(dataset: Path, encoder: tk.Encoder, serving: Path) -> None:
    import tensorflow as tf

    record = next(iter(tk.PBDataset(dataset).batch(1)))
    row = record_as_dict(record.numpy()[0], tk.PbType.TF_EXAMPLE, encoder.definition.schema)
    results = tf.saved_model.load(str(serving)).signatures["examples"](examples=record)
    print(" ", printable(str({name: row[name] for name in encoder.columns})))
    for name, values in results.items():
        print(f"  {name}: {printable(str(tf.compat.as_str_any(values.numpy()[0])))}")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--csv", help="your own file")
    parser.add_argument("--label", help="its column to predict")
    parser.add_argument("--epochs", type=int, default=5)
    parser.add_argument("--work", type=Path, default=WORK, help="where the files go")
    arguments = parser.parse_args()
    if bool(arguments.csv) != bool(arguments.label):
        parser.error("give both a file and its label: make demo CSV=file LABEL=column")

    dataset = arguments.work / "dataset"
    if (dataset / "_manifest.json").exists():
        shutil.rmtree(dataset)
    arguments.work.mkdir(parents=True, exist_ok=True)
    options = ["-o", str(dataset), "--shards", "4"]
    if not arguments.csv:
        arguments.csv, arguments.label = str(arguments.work / "clicks.csv"), "click"
        write_day(Path(arguments.csv), rows=100_000)
        # The encoder would leave the time out, with a warning.
        options += ["--columns", ",".join(name for name in COLUMNS if name != "time")]
    if status := command_line(["csv2tfrecord", *options, "--", arguments.csv]):
        return status
    load_tensorflow()
    try:
        with plain_warnings():
            train_and_export(dataset, arguments.label, arguments.epochs, arguments.work / "serving")
    except (tk.UsageError, tk.DataError) as error:
        print(f"error: {printable(str(error))}", file=sys.stderr)
        return 2
    return 0


if __name__ == "__main__":
    sys.exit(main())
