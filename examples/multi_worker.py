"""Synchronous training on several workers, with a custom loop.

Keras 3's own `fit` fails under MultiWorkerMirroredStrategy. Run one of these on each machine, with
TF_CONFIG set. Without TF_CONFIG it makes a small dataset and starts two workers on this machine.
"""

import argparse
import json
import os
import socket
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

import tfdata_kit as tk

BATCH = 50


def say(line: str) -> None:
    """In one write, or the two workers' lines could run together."""
    print(line + "\n", end="", flush=True)


def train(path: str, epochs: int) -> None:
    import keras
    import tensorflow as tf

    strategy = tf.distribute.MultiWorkerMirroredStrategy()

    def own_share(context: tf.distribute.InputContext) -> tf.data.Dataset:
        # A worker with one more step than the others would wait for them for ever.
        sharding: dict[str, Any] = {"input_context": context, "remainder": "pad"}
        return tk.load(path, label="y", batch_size=BATCH, stack=True, shuffle=True, **sharding)

    batches = strategy.distribute_datasets_from_function(own_share)
    with strategy.scope():
        model = keras.Sequential([keras.Input((1,)), keras.layers.Dense(1)])
        optimizer = keras.optimizers.SGD(0.3)
        optimizer.build(model.trainable_variables)

    def step(x: tf.Tensor, y: tf.Tensor) -> tf.Tensor:
        with tf.GradientTape() as tape:
            loss = tf.nn.compute_average_loss((model(x)[:, 0] - y) ** 2)
        optimizer.apply(tape.gradient(loss, model.trainable_variables), model.trainable_variables)
        return loss

    @tf.function
    def train_step(batch: Any) -> tf.Tensor:
        return strategy.reduce("SUM", strategy.run(step, batch), axis=None)

    for epoch in range(epochs):
        losses = [float(train_step(batch)) for batch in batches]
        say(f"epoch {epoch}: {len(losses)} steps, loss {np.mean(losses):.4f}")
    slope, offset = (weight.item() for weight in model.get_weights())
    say(f"y = {slope:.4f} x + {offset:.4f}")


def start_two_workers(epochs: int) -> int:
    with tempfile.TemporaryDirectory() as work:
        # 1001 rows: without padding, one worker would have 10 steps and the other 11.
        rows = "".join(f"{x},{3 * x + 1}\n" for x in np.random.default_rng(0).normal(size=1001))
        Path(work, "line.csv").write_text("x,y\n" + rows)
        tk.csv_to_tfrecord(f"{work}/line.csv", f"{work}/line", types={"*": "float32"})
        with (
            socket.create_server(("127.0.0.1", 0)) as a,
            socket.create_server(("127.0.0.1", 0)) as b,
        ):
            cluster = {"worker": [f"127.0.0.1:{s.getsockname()[1]}" for s in (a, b)]}
        command = [sys.executable, __file__, f"{work}/line", f"--epochs={epochs}"]
        configs = [{"cluster": cluster, "task": {"type": "worker", "index": i}} for i in (0, 1)]
        workers = [
            subprocess.Popen(command, env=os.environ | {"TF_CONFIG": json.dumps(config)})
            for config in configs
        ]
        return max(abs(worker.wait()) for worker in workers)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", nargs="?", help="with the features x and y")
    parser.add_argument("--epochs", type=int, default=2)
    arguments = parser.parse_args()
    if arguments.dataset:
        train(arguments.dataset, arguments.epochs)
    else:
        sys.exit(start_two_workers(arguments.epochs))
