"""`FedAvg`."""

import contextlib
import functools
import itertools
import json
import secrets
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import keras
import numpy as np

from tfdata_kit.errors import (
    DataError,
    UsageError,
    check_int,
    check_number,
    listing,
    suggests_keywords,
    warn_data,
)
from tfdata_kit.federated.aggregators import Aggregator, Arrays, Mean, Update, aggregator_of
from tfdata_kit.federated.client_data import ClientData
from tfdata_kit.federated.client_state import ClientState
from tfdata_kit.federated.evaluation import ClientResults
from tfdata_kit.federated.local import LocalTrainer
from tfdata_kit.federated.loops import Pull
from tfdata_kit.federated.optimizers import server_optimizer_of
from tfdata_kit.federated.participation import Participation, Sampler, Visit, as_fact, as_ids
from tfdata_kit.federated.privacy import DifferentialPrivacy, SecretSeeds, check_private
from tfdata_kit.federated.reporting import History, reporter
from tfdata_kit.federated.server import Server
from tfdata_kit.federated.testing import Tester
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
# What a checkpoint of format 1 ran with, where it says nothing.
_PLAIN_FACTS: dict[str, Any] = {
    "proximal_mu": 0,
    "aggregator": "Mean()",
    "dropout": 0,
    "on_client": [],
    "has_privacy_seed": False,
}
_PLAIN_FACTS |= dict.fromkeys(("privacy", "sampler", "on_update"))


class FedAvg:
    """Trains a Keras model by federated averaging, with all clients simulated in this process.

    The method is that of McMahan et al., 2017, and the arguments give its variants. Between rounds,
    `model` holds the shared weights.

    Args:
        model: Compiled with its loss, its metrics and the clients' optimizer, which starts afresh
            for each client.
        clients: A `ClientData`.
        fraction: The fraction of the clients in each round, which has at least one. It is the
            paper's C.
        local_epochs: How many epochs a client trains in a round, or a function of a `Visit` that
            gives that. It is the paper's E.
        batch_size: The rows in a client's batch, or None for all its rows. It is the paper's B.
        learning_rate: The clients' rate, or a function or Keras schedule of the number of rounds
            done. By default their optimizer's own.
        server_optimizer: Takes the round's update as a negative gradient. By default it is added.
            Besides Keras's names, there are "momentum" and "yogi".
        weighted: Whether the mean weighs each client by its rows.
        shuffle: Whether a client's rows are shuffled for each local epoch.
        batched: The clients' datasets are batched already, as is usual with TFF's `preprocess`.
        seed: Decides the choice of clients and the shuffles.
        proximal_mu: FedProx (Li et al., 2020). A client's loss gains half of this, times the
            squared distance of its weights from the shared ones.
        aggregator: "mean", "median", "trimmed_mean", or any `Aggregator`.
        privacy: A `DifferentialPrivacy`. It needs `weighted=False`.
        sampler: In place of `fraction`: takes the round's number, all ids and a NumPy generator,
            and gives the ids of the round's clients.
        dropout: The chance that a chosen client sends nothing, or a test of a `Visit`.
        on_client: Layers, their names, or variables, of which each client keeps its own values.
        on_update: Takes a `Visit` and that client's arrays, and gives the ones that it sends.

    Attributes:
        history: For each round, a dict: `round`, `clients`, `examples`, `learning_rate`, the ids
            that were `empty` or `non_finite`, and metrics that start with `train_` and `test_`.
            With `dropout` it has the ids that were `dropped`, and with `privacy` the `epsilon`.
        client_state: By id, the values of `on_client` of those clients that have trained.

    Example:
        >>> model = new_model()
        >>> fedavg = federated.FedAvg(model, clients, fraction=1.0)
        >>> entry = fedavg.run_round()
        >>> entry["clients"], entry["examples"], round(model.get_weights()[0].item(), 3)
        (3, 6, 0.133)
    """

    @suggests_keywords()
    def __init__(
        self,
        model: keras.Model,
        clients: ClientData,
        *,
        fraction: float = 0.1,
        local_epochs: int | Callable[[Visit], int] = 1,
        batch_size: int | None = 10,
        learning_rate: float | Callable[[int], Any] | None = None,
        server_optimizer: keras.Optimizer | str | None = None,
        weighted: bool = True,
        shuffle: bool = True,
        batched: bool = False,
        seed: int = 0,
        proximal_mu: float = 0.0,
        aggregator: Aggregator | str = "mean",
        privacy: DifferentialPrivacy | None = None,
        sampler: Sampler | None = None,
        dropout: float | Callable[[Visit], bool] = 0.0,
        on_client: Any = (),
        on_update: Callable[[Visit, Arrays], Arrays] | None = None,
    ) -> None:
        self.model, self.clients, self._ids = model, clients, clients.client_ids
        self._rate, self._weighted, self._seed = learning_rate, weighted, check_int("seed", seed, 0)
        self._who = Participation(self._ids, fraction, sampler, dropout, local_epochs, self._seed)
        self._aggregator, self._on_update = aggregator_of(aggregator), on_update
        if on_update is not None and not callable(on_update):
            raise UsageError(f"on_update takes a function of (visit, arrays), not {on_update!r}.")
        self._privacy = privacy
        mu = check_number("proximal_mu", proximal_mu, 0)
        pull = Pull(mu, lambda: self._server.trainable) if mu else None
        spec = clients.element_type_structure
        self._local = LocalTrainer(model, spec, batch_size, shuffle, batched, pull)
        self._own = ClientState(model, on_client)
        self._tester = Tester(clients, self._local, bool(batched), self._own)
        if privacy is not None:
            is_mean = self._aggregator == Mean()
            check_private(privacy, model, self._who, weighted, is_mean, bool(self._own.variables))
        self._seeds = privacy and SecretSeeds(model)
        self._secret = (
            secrets.randbits(128) if not privacy or privacy.seed is None else privacy.seed
        )
        if learning_rate is not None and not isinstance(
            model.optimizer.learning_rate, keras.Variable
        ):
            raise UsageError("The clients' optimizer has a schedule, so leave out learning_rate.")
        self._optimizer = server_optimizer_of(server_optimizer)
        if self._optimizer is model.optimizer:
            raise UsageError("The server needs an optimizer of its own.")
        self._server = Server(model, self._optimizer, self._own.variables, privacy is not None)
        settings = {
            "local_epochs": local_epochs,
            "batch_size": batch_size,
            "shuffle": shuffle,
            "batched": batched,
            "proximal_mu": mu,
            "aggregator": self._aggregator,
            "privacy": privacy and f"{privacy!r} with fraction={fraction}",
            "has_privacy_seed": privacy is not None and privacy.seed is not None,
            "sampler": sampler,
            "dropout": dropout,
            "on_client": list(map(variables.entry_of, self._own.variables)),
            "on_update": on_update,
        }
        self._settings = {name: as_fact(value) for name, value in settings.items()}
        self.history: History = []

    @property
    def client_state(self) -> dict[str, Arrays]:
        return self._own.values

    def run_round(self, client_ids: Sequence[str] | None = None) -> dict[str, Any]:
        """Trains for one round.

        Args:
            client_ids: The clients that train. By default they are chosen at random, or by
                `sampler`.

        Returns:
            The round's entry in `history`.

        Example:
            >>> entry = federated.FedAvg(new_model(), clients).run_round(["ann", "cy"])
            >>> entry["round"], entry["examples"], entry["train_loss"]
            (1, 4, 0.5)
        """
        done, privacy = len(self.history), self._privacy
        random = np.random.default_rng([self._secret if privacy else self._seed, done])
        if privacy and client_ids is not None:
            raise UsageError("Epsilon holds only for a secret sample, so leave out client_ids.")
        if client_ids is None:
            who = self._who
            client_ids = who.poisson_sample(random) if privacy else who.chosen(done + 1, random)
        entry: dict[str, Any] = {"round": done + 1, "clients": 0, "examples": 0}
        entry |= {"empty": [], "non_finite": []} | ({"dropped": []} if self._who.dropout else {})
        kept: dict[str, Arrays] = {}
        self._server.begin()
        try:
            update = self._aggregated(
                self._updates(as_ids(client_ids, "client_ids must be"), random, entry, kept), random
            )
        except BaseException:
            self._server.reset_model()
            raise
        self._own.values |= kept
        if update is not None:
            self._server.step(update)
        if entry["clients"]:
            entry["learning_rate"] = float(self.model.optimizer.learning_rate.numpy())
            entry |= {f"train_{name}": value for name, value in self._local.metrics().items()}
        if privacy:
            entry["epsilon"] = privacy.epsilon(self._who.fraction, done + 1)
        self.history.append(entry)
        if ids := entry["non_finite"]:
            warn_data(f"Round {done + 1} leaves out the non-finite updates of {listing(ids, 5)}.")
        return entry

    def _updates(
        self,
        ids: Sequence[str],
        random: np.random.Generator,
        entry: dict[str, Any],
        kept: dict[str, Arrays],
    ) -> Iterator[Update]:
        """Trains each client in turn, and notes it in `entry`, and its own state in `kept`."""
        number = entry["round"]
        rate = self._rate(number - 1) if callable(self._rate) else self._rate
        rate = None if rate is None else check_number("learning_rate", float(rate), 0)
        for name in ids:
            if self._who.drops_out(name, number):
                entry["dropped"].append(name)
                continue
            seeds = self._seeds.drawn(random) if self._seeds else contextlib.nullcontext()
            with self._own.of(name), seeds:
                rows = self._local.train(
                    self.clients, name, random, self._who.epochs(name, number), rate
                )
                own = self._own.read()
            if not rows:
                entry["empty"].append(name)
                continue
            arrays = self._server.take_update()
            if self._on_update:
                sent = self._on_update(self._who.visit(name, number), arrays)
                arrays = self._server.like_update(sent, "on_update")
            is_finite = _are_finite([*arrays, *own])
            self._server.settle_metrics(is_finite)
            if not is_finite:
                entry["non_finite"].append(name)
                continue
            entry["clients"], entry["examples"] = entry["clients"] + 1, entry["examples"] + rows
            kept |= {name: own} if own else {}
            yield Update(name, arrays, rows if self._weighted else 1)

    def _aggregated(self, updates: Iterator[Update], random: np.random.Generator) -> Arrays | None:
        if self._privacy:
            expected = self._who.fraction * len(self._ids)
            result = self._privacy.noisy_mean(updates, self._server.shared, expected, random)
        elif first := list(itertools.islice(updates, 1)):
            result = self._aggregator(itertools.chain(first, updates))
        else:
            return None
        if not _are_finite(arrays := self._server.like_update(result, "The aggregator")):
            raise DataError("The round's update is not finite, though each client's was.")
        return arrays

    def evaluate(self, data: Any = None, *, weighted: bool = True) -> dict[str, float]:
        """Measures the shared model's metrics over all rows of all clients.

        Each client uses its own values of `on_client`.

        Args:
            data: Other `ClientData`, a `tf.data.Dataset` of rows or batches, or arrays `(x, y)`. By
                default the clients that train.
            weighted: False gives the mean of the clients' own metrics instead.

        Returns:
            A dict of the loss and the metrics, by name.

        Example:
            >>> federated.FedAvg(new_model(), clients).evaluate()  # It predicts 0, and half are 1.
            {'loss': 0.5}
        """
        results = [metrics for _, metrics in self._tester.results(data, weighted).values()]
        return {name: float(np.mean([result[name] for result in results])) for name in results[0]}

    def evaluate_clients(self, data: ClientData | None = None) -> ClientResults:
        """Measures the shared model's metrics on each client.

        Args:
            data: Other `ClientData`. By default the clients that train.

        Returns:
            A `ClientResults`: a table, with its worst tenth. `plot_clients` draws it.

        Example:
            >>> results = federated.FedAvg(new_model(weight=1), clients).evaluate_clients()
            >>> results.table.slice(1).to_pylist()
            [{'client': 'bob', 'rows': 2, 'loss': 1.0}, {'client': 'cy', 'rows': 1, 'loss': 1.0}]
        """
        return ClientResults(self._tester.results(data, is_pooled=False))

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
        """Trains round after round, with tests and checkpoints if they are asked for.

        Args:
            rounds: How many rounds are done in all when this returns, earlier ones included.
            test_data: What to `evaluate` on. The results go into the history.
            evaluate_every: Evaluates after every so many rounds, and after the last.
            stop_when: Gets each round's entry, and ends the run by returning True.
            checkpoint_dir: Gets the state after each round. A run goes on from what is there.
            log_dir: Gets scalars for TensorBoard.
            history_path: Gets the history as JSON, after each round.
            verbose: Shows the progress.

        Returns:
            The `history`.

        Example:
            >>> fedavg = federated.FedAvg(new_model(), clients, fraction=1.0)
            >>> history = fedavg.fit(3, test_data=clients, verbose=False)
            >>> [round(entry["test_loss"], 2) for entry in history]
            [0.22, 0.14, 0.12]
        """
        check_int("rounds", rounds, 0)
        check_int("evaluate_every", evaluate_every, 1)
        path = checkpoint_dir and archive_path(checkpoint_dir)
        if path and has_archive(path):
            self._restore(str(path))
        if test_data is not None:
            test_data = self._tester.as_clients("test_data", test_data)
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

    def _variables(self) -> dict[str, list[Any]]:
        server = self._optimizer.variables if self._optimizer else []
        return {"model": self.model.variables, "server_optimizer": server}

    @functools.cached_property
    def _facts(self) -> dict[str, Any]:
        return self._settings | {
            "clients": digest([self._ids, self.clients.fingerprint]),
            "clients_per_round": self._who.per_round,
            "seed": self._seed,
            "weighted": self._weighted,
            "client_optimizer": type(self.model.optimizer).__name__,
            "server_optimizer": type(self._optimizer).__name__ if self._optimizer else None,
        }

    def _save(self, path: str) -> None:
        state = {"facts": as_json(self._facts), "history": self.history}
        state |= {"secret": self._secret} if self._privacy else {}
        arrays = nested("variables", variables.save_arrays(self._variables()))
        arrays |= nested("random", backends.random_state()) | nested("clients", self._own.save())
        write_archive(path, _KIND, arrays | {"fedavg.json": json.dumps(state)})

    def _restore(self, path: str) -> None:
        pieces = read_archive(path, _KIND)
        arrays = below("variables", pieces)
        with refusing(path):
            state = json.loads(pieces["fedavg.json"])
            check_facts("FedAvg", _PLAIN_FACTS | state["facts"], self._facts)
            variables.check_variables(arrays, self._variables())
        rate = self._optimizer.learning_rate if self._optimizer else None
        own_rate = rate.numpy() if isinstance(rate, keras.Variable) else None
        variables.assign_variables(arrays, self._variables())
        if rate is not None and own_rate is not None:
            rate.assign(own_rate)
        backends.set_random_state(below("random", pieces))
        self._own.restore(below("clients", pieces))
        self.history, self._secret = state["history"], state.get("secret", self._secret)


def _are_finite(arrays: Arrays) -> bool:
    return all(np.isfinite(array).all() for array in arrays if array.dtype != object)
