"""A Flower app whose two clients each have only one of two labels."""

from typing import Any

import keras
import numpy as np

from tfdata_kit import federated
from tfdata_kit.federated.flower import client_app, server_app


def make_model(context: Any) -> keras.Model:
    keras.utils.set_random_seed(0)
    model = keras.Sequential([keras.Input((4,)), keras.layers.Dense(2, "softmax")])
    model.compile(
        keras.optimizers.SGD(0.2), "sparse_categorical_crossentropy", metrics=["accuracy"]
    )
    return model


def load_clients(context: Any) -> federated.ClientData:
    x = np.random.default_rng(0).normal(size=(1000, 4)).astype(np.float32)
    return federated.from_arrays(x, (x[:, 0] > x[:, 1]).astype(np.int64), federated.OneLabel())


def report(model: keras.Model, result: Any) -> None:
    for number, metrics in result.evaluate_metrics_clientapp.items():
        print(f"round {number}: accuracy {metrics['accuracy']:.3f}")


client = client_app(make_model, load_clients, batch_size=25)
server = server_app(make_model, on_result=report)
