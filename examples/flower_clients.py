"""Federated training across processes: a Flower server and two clients, on 127.0.0.1.

Each client has only one of two labels. Flower's connection is not encrypted unless you give it
certificates, so do that before you use other machines.
"""

import argparse
import os
import socket
import subprocess
import sys
from typing import Any

import numpy as np

os.environ["FLWR_TELEMETRY_ENABLED"] = "0"
ROUNDS = 5


def run_client(address: str, client_id: str) -> None:
    import flwr
    import keras

    from tfdata_kit import federated
    from tfdata_kit.federated.flower import FlowerClient

    x = np.random.default_rng(0).normal(size=(1000, 4)).astype(np.float32)
    clients = federated.from_arrays(x, (x[:, 0] > x[:, 1]).astype(np.int64), federated.OneLabel())
    keras.utils.set_random_seed(0)
    model = keras.Sequential([keras.Input((4,)), keras.layers.Dense(2, "softmax")])
    model.compile(
        keras.optimizers.SGD(0.1), "sparse_categorical_crossentropy", metrics=["accuracy"]
    )
    client = FlowerClient(model, clients, client_id, batch_size=50).to_client()
    flwr.client.start_client(server_address=address, client=client, insecure=True)


def pooled_accuracy(results: list[tuple[int, Any]]) -> dict[str, Any]:
    correct = sum(rows * metrics["accuracy"] for rows, metrics in results)
    return {"accuracy": correct / sum(rows for rows, _ in results)}


def run_server() -> None:
    import flwr

    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    command = [sys.executable, __file__, "--server", address, "--client"]
    clients = [subprocess.Popen([*command, client_id]) for client_id in "01"]
    try:
        history = flwr.server.start_server(
            server_address=address,
            config=flwr.server.ServerConfig(ROUNDS),
            strategy=flwr.server.strategy.FedAvg(evaluate_metrics_aggregation_fn=pooled_accuracy),
        )
    finally:
        for client in clients:
            client.terminate()
            client.wait()
    for number, accuracy in history.metrics_distributed["accuracy"]:
        print(f"round {number}: accuracy {accuracy:.3f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--server", metavar="HOST:PORT", help="run only a client, of this server")
    parser.add_argument("--client", default="0", choices=["0", "1"])
    arguments = parser.parse_args()
    if arguments.server:
        run_client(arguments.server, arguments.client)
    else:
        run_server()
