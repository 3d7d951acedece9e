"""Trains a click model online from a Kafka topic, while a click log is replayed into it.

Without --servers it starts an embedded broker. With --checkpoint-dir and a real broker, kill it
and run it again with --no-replay: it goes on where its last checkpoint was.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import keras
import numpy as np

import tfdata_kit as tk


def make_clicks(directory: Path, rows: int) -> Path:
    random = np.random.default_rng(0)
    position, price = random.integers(1, 10, rows), random.lognormal(0, 0.5, rows).round(2)
    click = random.random(rows) < 1 / (1 + np.exp(position + 2 * price - 5))
    lines = (f"{int(c)},{p},{x}\n" for c, p, x in zip(click, position, price, strict=True))
    (directory / "clicks.csv").write_text("click,position,price\n" + "".join(lines))
    tk.csv_to_tfrecord(directory / "clicks.csv", directory / "clicks")
    return directory / "clicks"


def train(dataset: Path, arguments: argparse.Namespace) -> None:
    records = tk.KafkaDataset(
        [arguments.topic],
        arguments.group,
        arguments.servers,
        schema=dataset,
        start="earliest",
        stream_timeout=3000,
        message_poll_timeout=1000,
    )
    batches = records.to_batches(64, label="click", normalize=True, stack=True)
    model = keras.Sequential([keras.layers.Dense(1, "sigmoid")])
    model.compile(keras.optimizers.Adam(0.03), "binary_crossentropy")

    def report(batch: int, logs: dict[str, float]) -> None:
        if batch % 50 == 0:
            print(f"step {batch}: mean loss {logs['loss']:.4f}", flush=True)

    tk.fit(
        model,
        batches,
        verbose=0,
        callbacks=[keras.callbacks.LambdaCallback(on_train_batch_end=report)],
        checkpoint_dir=arguments.checkpoint_dir,
        save_every=50 if arguments.checkpoint_dir else None,
    )
    print(f"The topic has gone quiet after {records.stats()[0]['out']} records.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--servers", help="of a cluster on which the topic exists")
    parser.add_argument("--topic", default="clicks")
    parser.add_argument("--group", default="streaming-example")
    parser.add_argument("--rows", type=int, default=20_000)
    parser.add_argument("--rate", type=int, default=4000, help="messages a second")
    parser.add_argument("--checkpoint-dir")
    parser.add_argument("--no-replay", action="store_true", help="only read the topic")
    arguments = parser.parse_args()
    if not arguments.servers:
        broker = tk.EmbeddedBroker()
        broker.create_topic(arguments.topic)
        arguments.servers = broker.servers
    with tempfile.TemporaryDirectory() as work:
        dataset = make_clicks(Path(work), arguments.rows)
        if arguments.no_replay:
            return train(dataset, arguments)
        flags = [f"--{name}={getattr(arguments, name)}" for name in ("topic", "servers", "rate")]
        with subprocess.Popen([sys.executable, "-m", "tfdata_kit", "produce", dataset, *flags]):
            return train(dataset, arguments)


if __name__ == "__main__":
    main()
