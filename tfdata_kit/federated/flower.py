"""Flower's clients and server, for training across machines."""

import zlib
from collections.abc import Callable
from typing import Any

import keras
import numpy as np
from flwr.client import NumPyClient

from tfdata_kit.errors import DataError, UsageError, check_int, check_number
from tfdata_kit.federated.client_data import ClientData
from tfdata_kit.federated.local import LocalTrainer
from tfdata_kit.federated.loops import Pull


class FlowerClient(NumPyClient):
    """A Flower `NumPyClient` that trains as a client of `FedAvg` does.

    The server may send a `learning_rate` in a round's config. A non-finite update is raised instead
    of sent, so Flower counts it as a failure.

    Args:
        model, clients, local_epochs, batch_size, shuffle, batched, proximal_mu: As in `FedAvg`.
        client_id: Which of `clients` this is.
        test_data: A `ClientData` that holds this client's rows to evaluate on. By default those it
            trains on.
        seed: Decides the shuffles.

    Example:
        >>> from tfdata_kit.federated.flower import FlowerClient
        >>> client = FlowerClient(new_model(), clients, "bob")
        >>> weights, rows, metrics = client.fit([np.zeros((1, 1))], {"learning_rate": 0.5})
        >>> weights[0].item(), rows, metrics
        (1.0, 2, {'loss': 0.5})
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
        proximal_mu: float = 0.0,
    ) -> None:
        self._model, self._id, self._random = model, client_id, np.random.default_rng(seed)
        self._train, self._test = (
            data.subset([client_id]) for data in (clients, test_data or clients)
        )
        spec, self._epochs = (
            clients.element_type_structure,
            check_int("local_epochs", local_epochs, 1),
        )
        mu = check_number("proximal_mu", proximal_mu, 0)
        pull = Pull(mu, lambda: model.trainable_weights) if mu else None
        self._local = LocalTrainer(model, spec, batch_size, shuffle, batched, pull)

    def get_parameters(self, config: dict[str, Any]) -> list[np.ndarray]:
        return self._model.get_weights()

    def fit(self, parameters: list[np.ndarray], config: dict[str, Any]) -> tuple[Any, ...]:
        self._model.set_weights(parameters)
        self._model.reset_metrics()
        rows = self._local.train(
            self._train, self._id, self._random, self._epochs, config.get("learning_rate")
        )
        weights = self._model.get_weights()
        if not all(np.isfinite(weight).all() for weight in weights):
            raise DataError(f"The update of client {self._id!r} is not finite.")
        return weights, rows, self._local.metrics()

    def evaluate(self, parameters: list[np.ndarray], config: dict[str, Any]) -> tuple[Any, ...]:
        self._model.set_weights(parameters)
        self._model.reset_metrics()
        rows, metrics = self._local.test(self._test, self._id), self._local.metrics()
        return metrics["loss"], rows, metrics


def client_app(
    make_model: Callable[[Any], keras.Model],
    load_clients: Callable[[Any], ClientData | tuple[ClientData, ClientData]],
    *,
    seed: int = 0,
    **settings: Any,
) -> Any:
    """Makes a Flower `ClientApp` that trains and evaluates as `FlowerClient` does.

    A node is the client that its config names, by `client-id` or by its place, `partition-id`. If
    there is only one client, it is that. The server may send a `learning-rate`, `local-epochs`, and
    as Flower's FedProx does, `proximal-mu`.

    Args:
        make_model: Takes Flower's `Context`, and gives a compiled model.
        load_clients: Takes it too, and gives the clients, or those to train and to evaluate on.
        seed: Decides the shuffles, which differ by client and round.
        **settings: `FlowerClient`'s `local_epochs`, `batch_size`, `shuffle` and `batched`.

    Returns:
        The app, for a Flower project to name as its `clientapp`.

    Example:
        >>> from flwr.app import ArrayRecord, Context, Message, Metadata, RecordDict
        >>> from tfdata_kit.federated.flower import client_app
        >>> app = client_app(lambda context: new_model(), lambda context: clients)
        >>> node = Context(1, 1, {"client-id": "bob"}, RecordDict(), {})  # Flower does the rest.
        >>> metadata = Metadata(1, "1", 0, 1, "", "", 2e9, 60, "train")
        >>> content = RecordDict({"arrays": ArrayRecord([np.zeros((1, 1))])})
        >>> app(Message(content, metadata=metadata), node).content["metrics"]["num-examples"]
        2
    """
    from flwr.app import ArrayRecord, Message, MetricRecord, RecordDict
    from flwr.clientapp import ClientApp

    def client_for(message: Any, context: Any) -> tuple[FlowerClient, Any, dict[str, Any]]:
        """Flower may start a new process for each message."""
        loaded, config = load_clients(context), message.content.get("config", {})
        train, test = loaded if isinstance(loaded, tuple) else (loaded, None)
        sent = {name.replace("-", "_"): value for name, value in config.items()}
        name = _client_of_node(context.node_config, train.client_ids)
        own = settings | {key: sent[key] for key in ("local_epochs", "proximal_mu") if key in sent}
        # Another shuffle for each client in each round.
        own["seed"] = zlib.crc32(repr((seed, name, sent.get("server_round"))).encode())
        client = FlowerClient(make_model(context), train, name, test_data=test, **own)
        return client, message.content["arrays"].to_numpy_ndarrays(), sent

    def reply(message: Any, rows: int, metrics: dict[str, float], **records: Any) -> Any:
        records["metrics"] = MetricRecord(metrics | {"num-examples": rows})
        return Message(RecordDict(records), reply_to=message)

    app = ClientApp()

    @app.train()
    def train(message: Any, context: Any) -> Any:
        client, weights, config = client_for(message, context)
        weights, rows, metrics = client.fit(weights, config)
        return reply(message, rows, metrics, arrays=ArrayRecord(weights))

    @app.evaluate()
    def evaluate(message: Any, context: Any) -> Any:
        client, weights, config = client_for(message, context)
        return reply(message, *client.evaluate(weights, config)[1:])

    return app


def server_app(
    make_model: Callable[[Any], keras.Model],
    *,
    rounds: int = 3,
    strategy: Any = None,
    config: dict[str, Any] | None = None,
    on_result: Callable[[keras.Model, Any], None] | None = None,
) -> Any:
    """Makes a Flower `ServerApp` that starts from a new model's weights.

    Args:
        make_model: Takes Flower's `Context`, and gives a model that is built.
        rounds: How many rounds to train, unless the run's config has `num-server-rounds`.
        strategy: One of `flwr.serverapp.strategy`. By default its `FedAvg`.
        config: What to send the clients in each round of training, such as a `learning-rate`.
        on_result: Gets the trained model, and Flower's `Result`.

    Returns:
        The app, for a Flower project to name as its `serverapp`.

    Example:
        >>> from flwr.app import Context, RecordDict
        >>> from tfdata_kit.federated.flower import server_app
        >>> def show(model, result):
        ...     print(model.get_weights()[0].item())
        >>> app = server_app(lambda context: new_model(weight=3), rounds=0, on_result=show)
        >>> app(None, Context(1, 0, {}, RecordDict(), {}))  # Flower makes this call.
        3.0
    """
    from flwr.app import ArrayRecord, ConfigRecord
    from flwr.serverapp import ServerApp
    from flwr.serverapp.strategy import FedAvg

    app = ServerApp()

    @app.main()
    def main(grid: Any, context: Any) -> None:
        model, count = make_model(context), int(context.run_config.get("num-server-rounds", rounds))
        if not model.weights:
            raise UsageError("The server's model has no weights yet. Begin it with a keras.Input.")
        result = (strategy or FedAvg()).start(
            grid, ArrayRecord(model.get_weights()), count, train_config=ConfigRecord(config or {})
        )
        if count and not result.arrays:
            raise DataError("No client has sent an update. Flower's log has their errors.")
        if result.arrays:
            model.set_weights(result.arrays.to_numpy_ndarrays())
        if on_result:
            on_result(model, result)

    return app


def _client_of_node(config: dict[str, Any], ids: list[str]) -> str:
    if "client-id" in config:
        return str(config["client-id"])
    if len(ids) == 1:
        return ids[0]
    if "partition-id" not in config:
        raise UsageError("Give each node a client-id or a partition-id, with --node-config.")
    return ids[check_int("partition-id", config["partition-id"], 0, len(ids) - 1)]
