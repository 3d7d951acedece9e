"""One client of `ClientData` as a Flower client, for training across machines."""

from typing import Any

import keras
import numpy as np
from flwr.client import NumPyClient

from tfdata_kit.errors import DataError
from tfdata_kit.federated.client_data import ClientData
from tfdata_kit.federated.local import LocalTrainer


class FlowerClient(NumPyClient):
    """Trains as a client of `FedAvg` does, whose arguments these are.

    The server may send a `learning_rate` in a round's config. A non-finite update is raised
    instead of sent, so Flower counts it as a failure.

    Args:
        test_data: Holds this client's rows to evaluate on. By default those it trains on.
    """

    def __init__(
        self,
        model: keras.Model,
        clients: ClientData,
        client_id: str,
        *,
        test_data: ClientData | None = None,
        local_epochs: int = 1,
        batch_size: int | None = 10,
        shuffle: bool = True,
        batched: bool = False,
        seed: int = 0,
    ) -> None:
        self._model, self._id, self._random = model, client_id, np.random.default_rng(seed)
        self._train, self._test = (
            data.subset([client_id]) for data in (clients, test_data or clients)
        )
        spec = clients.element_type_structure
        self._local = LocalTrainer(model, spec, local_epochs, batch_size, shuffle, batched)

    def get_parameters(self, config: dict[str, Any]) -> list[np.ndarray]:
        return self._model.get_weights()

    def fit(self, parameters: list[np.ndarray], config: dict[str, Any]) -> tuple[Any, ...]:
        self._model.set_weights(parameters)
        self._model.reset_metrics()
        rows = self._local.train(self._train, self._id, self._random, config.get("learning_rate"))
        weights = self._model.get_weights()
        if not all(np.isfinite(weight).all() for weight in weights):
            raise DataError(f"The update of client {self._id!r} is not finite.")
        return weights, rows, self._local.metrics()

    def evaluate(self, parameters: list[np.ndarray], config: dict[str, Any]) -> tuple[Any, ...]:
        self._model.set_weights(parameters)
        self._model.reset_metrics()
        rows, metrics = self._local.test(self._test, self._id), self._local.metrics()
        return metrics["loss"], rows, metrics
