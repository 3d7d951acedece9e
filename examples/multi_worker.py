"""Synchronous training on several workers.

Run one of these on each machine, with TF_CONFIG set. Without a dataset, it makes a small one and
starts two workers on this machine.
"""

import argparse
import json
import os
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import tfdata_kit as tk

BATCH = 50


def say(line: str) -> None:
    """In one write, or the two workers' lines could run together."""
    print(line + "\n", end="", flush=True)


def train(path: str, epochs: int, checkpoint_dir: str | None) -> None:
    import keras
    import tensorflow as tf

    with tf.distribute.MultiWorkerMirroredStrategy().scope():
        model = keras.Sequential([keras.Input((1,)), keras.layers.Dense(1)])
        model.compile(keras.optimizers.SGD(0.3), "mse")
    # This worker's rows, as TF_CONFIG says. The global batch is all the workers' together.
    batches = tk.load(path, label="y", batch_size=BATCH, stack=True, shuffle=True, seed=1)
    history = tk.fit(model, batches, epochs=epochs, checkpoint_dir=checkpoint_dir, verbose=0)
    say(
        f"{model.optimizer.iterations.numpy()} steps, losses {np.round(history.history['loss'], 4)}"
    )
    slope, offset = (weight.item() for weight in model.get_weights())
    say(f"y = {slope:.4f} x + {offset:.4f}")


def start_two_workers(epochs: int) -> int:
    with tempfile.TemporaryDirectory() as work:
        # 1001 rows: one worker has 10 batches, and the other 11.
        rows = "".join(f"{x},{3 * x + 1}\n" for x in np.random.default_rng(0).normal(size=1001))
        Path(work, "line.csv").write_text("x,y\n" + rows)
        tk.csv_to_tfrecord(f"{work}/line.csv", f"{work}/line", types={"*": "float32"})
        with (
            socket.create_server(("127.0.0.1", 0)) as a,
            socket.create_server(("127.0.0.1", 0)) as b,
        ):
            cluster = {"worker": [f"127.0.0.1:{s.getsockname()[1]}" for s in (a, b)]}
        command = [
            sys.executable,
            __file__,
            f"{work}/line",
            f"--epochs={epochs}",
            f"--checkpoint-dir={work}/run",
        ]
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
    parser.add_argument("--checkpoint-dir", help="which all workers can read")
    arguments = parser.parse_args()
    if arguments.dataset:
        train(arguments.dataset, arguments.epochs, arguments.checkpoint_dir)
    else:
        sys.exit(start_two_workers(arguments.epochs))
