"""`FedAvg`."""

import json
from collections.abc import Callable, Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfdata_kit.errors import (
    UsageError,
    check_int,
    check_number,
    listing,
    suggests_keywords,
    warn_data,
)
from tfdata_kit.federated.client_data import ClientData
from tfdata_kit.federated.local import LocalTrainer
from tfdata_kit.federated.partitioned import from_arrays
from tfdata_kit.federated.partitioners import Partitioner
from tfdata_kit.federated.reporting import History, reporter
from tfdata_kit.federated.server import Server
from tfdata_kit.io.filesystem import PathLike
from tfdata_kit.io.json_values import as_json, digest
from tfdata_kit.pipeline.external_state import below, check_facts, nested
from tfdata_kit.training import backends
from tfdata_kit.training.checkpoints import variables
from tfdata_kit.training.checkpoints.archive import (
    archive_path,
    has_archive,
    read_archive,
    refusing,
    write_archive,
)

_KIND = "fedavg"


class FedAvg:
    """Federated averaging (McMahan et al., 2017), simulated in this process.

    Between rounds, `model` holds the shared weights.

    Args:
        model: Compiled with its loss, its metrics and the clients' optimizer, which starts afresh
            for each client.
        fraction: C, the share of the clients in each round; at least one.
        local_epochs: E.
        batch_size: B; None for all of a client's rows.
        learning_rate: The clients', or a function or Keras schedule of the number of rounds done.
            By default their optimizer's own.
        server_optimizer: Takes the mean update as a negative gradient. By default it is added.
        weighted: Whether the mean weighs each client by its rows.
        shuffle: Whether a client's rows are shuffled for each local epoch.
        batched: The clients' datasets are batched already, as is usual with TFF's `preprocess`.
        seed: Of the choice of clients and the shuffles.

    Attributes:
        history: For each round, a dict: `round`, `clients`, `examples`, `learning_rate`, the ids
            that were `empty` or `non_finite`, and metrics that start with `train_` and `test_`.
    """

    @suggests_keywords()
    def __init__(
        self,
        model: keras.Model,
        clients: ClientData,
        *,
        fraction: float = 0.1,
        local_epochs: int = 1,
        batch_size: int | None = 10,
        learning_rate: float | Callable[[int], Any] | None = None,
        server_optimizer: keras.Optimizer | str | None = None,
        weighted: bool = True,
        shuffle: bool = True,
        batched: bool = False,
        seed: int = 0,
    ) -> None:
        self.model, self.clients, self._ids = model, clients, clients.client_ids
        self._per_round = max(round(check_number("fraction", fraction, 0, 1) * len(self._ids)), 1)
        self._rate, self._weighted, self._seed = learning_rate, weighted, check_int("seed", seed, 0)
        self._is_batched = bool(batched)
        self._settings = (local_epochs, batch_size, shuffle, batched)
        self._local = self._tester = LocalTrainer(
            model, clients.element_type_structure, *self._settings
        )
        if learning_rate is not None and not isinstance(
            model.optimizer.learning_rate, keras.Variable
        ):
            raise UsageError("The clients' optimizer has a schedule, so leave out learning_rate.")
        self._optimizer = (
            None if server_optimizer is None else keras.optimizers.get(server_optimizer)
        )
        if self._optimizer is model.optimizer:
            raise UsageError("The server needs an optimizer of its own.")
        self._server = Server(model, self._optimizer)
        self.history: History = []

    def run_round(self, client_ids: Sequence[str] | None = None) -> dict[str, Any]:
        """One round, with these clients or a random choice. Returns its entry in `history`."""
        done = len(self.history)
        random = np.random.default_rng([self._seed, done])
        if client_ids is None:
            places = random.choice(len(self._ids), self._per_round, replace=False)
            client_ids = [self._ids[place] for place in sorted(places)]
        rate = self._rate(done) if callable(self._rate) else self._rate
        rate = None if rate is None else check_number("learning_rate", float(rate), 0)
        sizes, empty, non_finite = [], [], []
        self._server.begin()
        try:
            for name in client_ids:
                if not (size := self._local.train(self.clients, name, random, rate)):
                    empty.append(name)
                elif self._server.collect(size if self._weighted else 1):
                    sizes.append(size)
                else:
                    non_finite.append(name)
        except BaseException:
            self._server.reset_model()
            raise
        entry: dict[str, Any] = {"round": done + 1, "clients": len(sizes), "examples": sum(sizes)}
        entry |= {"empty": empty, "non_finite": non_finite}
        if sizes:
            self._server.finish(sum(sizes) if self._weighted else len(sizes))
            entry["learning_rate"] = float(self.model.optimizer.learning_rate.numpy())
            entry |= {f"train_{name}": value for name, value in self._local.metrics().items()}
        self.history.append(entry)
        if non_finite:
            warn_data(
                f"Round {done + 1} leaves out the non-finite updates of {listing(non_finite, 5)}."
            )
        return entry

    def evaluate(self, data: Any = None, *, weighted: bool = True) -> dict[str, float]:
        """The shared model's metrics over all rows of all clients.

        Args:
            data: Other `ClientData`, a `tf.data.Dataset` of rows or batches, or arrays `(x, y)`.
            weighted: False gives the mean of the clients' own metrics instead.
        """
        clients = self.clients if data is None else self._as_clients("data", data)
        if (spec := clients.element_type_structure) != self._tester.spec:
            is_own = spec == self._local.spec
            self._tester = self._local if is_own else LocalTrainer(self.model, spec)
        results = []
        for group in [clients.client_ids] if weighted else [[name] for name in clients.client_ids]:
            self.model.reset_metrics()
            if sum(self._tester.test(clients, name) for name in group):
                results.append(self._tester.metrics())
        if not results:
            raise UsageError("There are no rows to evaluate on.")
        return {name: float(np.mean([result[name] for result in results])) for name in results[0]}

    @suggests_keywords()
    def fit(
        self,
        rounds: int,
        *,
        test_data: Any = None,
        evaluate_every: int = 1,
        stop_when: Callable[[dict[str, Any]], bool] | None = None,
        checkpoint_dir: PathLike | None = None,
        log_dir: PathLike | None = None,
        history_path: PathLike | None = None,
        verbose: bool = True,
    ) -> History:
        """Runs until `rounds` are done in all, and returns the history.

        Args:
            test_data: For `evaluate`, after every `evaluate_every` rounds and the last.
            stop_when: Gets each round's entry, and ends the run by returning True.
            checkpoint_dir: Gets the state after each round. A run goes on from what is there.
            log_dir: Gets scalars for TensorBoard.
            history_path: Gets the history as JSON, after each round.
        """
        check_int("rounds", rounds, 0)
        check_int("evaluate_every", evaluate_every, 1)
        path = checkpoint_dir and archive_path(checkpoint_dir)
        if path and has_archive(path):
            self._restore(str(path))
        if test_data is not None:
            test_data = self._as_clients("test_data", test_data)
        with reporter(rounds, len(self.history), verbose, log_dir, history_path) as report:
            while len(self.history) < rounds:
                if stop_when and self.history and stop_when(self.history[-1]):
                    break
                entry = self.run_round()
                is_due = entry["round"] % evaluate_every == 0 or entry["round"] == rounds
                if test_data is not None and is_due:
                    entry |= {f"test_{k}": v for k, v in self.evaluate(test_data).items()}
                if path:
                    self._save(str(path))
                report(self.history)
        return self.history

    def _as_clients(self, argument: str, data: Any) -> ClientData:
        if isinstance(data, ClientData):
            return data
        if isinstance(data, tf.data.Dataset):
            ours, theirs = (
                tf.nest.flatten(spec)[0].shape.rank
                for spec in (self._local.spec, data.element_spec)
            )
            rows = data.unbatch() if theirs + self._is_batched > ours else data
            return ClientData([argument], lambda _: rows)
        if not isinstance(data, tuple | list) or not all(
            isinstance(p, Partitioner) for p in data[2:]
        ):
            raise UsageError(
                f"{argument} takes ClientData, a tf.data.Dataset or arrays (x, y), not "
                f"{type(data).__name__}. For weights, pass a dataset of (x, y, weight)."
            )
        return from_arrays(*data)

    def _variables(self) -> dict[str, list[Any]]:
        server = self._optimizer.variables if self._optimizer else []
        return {"model": self.model.variables, "server_optimizer": server}

    def _facts(self) -> dict[str, Any]:
        names = ("local_epochs", "batch_size", "shuffle", "batched")
        return dict(zip(names, self._settings, strict=True)) | {
            "clients": digest([self._ids, self.clients.fingerprint]),
            "clients_per_round": self._per_round,
            "seed": self._seed,
            "weighted": self._weighted,
            "client_optimizer": type(self.model.optimizer).__name__,
            "server_optimizer": type(self._optimizer).__name__ if self._optimizer else None,
        }

    def _save(self, path: str) -> None:
        state = json.dumps({"facts": as_json(self._facts()), "history": self.history})
        arrays = nested("variables", variables.save_arrays(self._variables()))
        arrays |= nested("random", backends.random_state())
        write_archive(path, _KIND, arrays | {"fedavg.json": state})

    def _restore(self, path: str) -> None:
        pieces = read_archive(path, _KIND)
        arrays = below("variables", pieces)
        with refusing(path):
            variables.check_variables(arrays, self._variables())
            state = json.loads(pieces["fedavg.json"])
            check_facts("FedAvg", state["facts"], self._facts())
        rate = self._optimizer.learning_rate if self._optimizer else None
        own_rate = rate.numpy() if isinstance(rate, keras.Variable) else None
        variables.assign_variables(arrays, self._variables())
        if rate is not None and own_rate is not None:
            rate.assign(own_rate)
        backends.set_random_state(below("random", pieces))
        self.history = state["history"]
