"""`Tester`."""

from typing import Any

import numpy as np
import tensorflow as tf

from tfdata_kit.errors import UsageError
from tfdata_kit.federated.client_data import ClientData
from tfdata_kit.federated.client_state import ClientState
from tfdata_kit.federated.local import LocalTrainer
from tfdata_kit.federated.partitioned import from_arrays
from tfdata_kit.federated.partitioners import Partitioner


class Tester:
    """Evaluates a run's model on its own clients, or on other data of any form."""

    def __init__(
        self, clients: ClientData, local: LocalTrainer, is_batched: bool, own: ClientState
    ) -> None:
        self.clients, self._is_batched, self._own = clients, is_batched, own
        self.model, self._local, self._tester = local.model, local, local

    def results(self, data: Any, is_pooled: bool) -> dict[str, tuple[int, dict[str, float]]]:
        """The rows and the metrics of each client that has rows, or of all as the first one's."""
        clients = self.clients if data is None else self.as_clients("data", data)
        if (spec := clients.element_type_structure) != self._tester.spec:
            is_own = spec == self._local.spec
            self._tester = self._local if is_own else LocalTrainer(self.model, spec)
        results = {}
        for group in [clients.client_ids] if is_pooled else [[name] for name in clients.client_ids]:
            self.model.reset_metrics()
            rows = 0
            for name in group:
                with self._own.of(name):
                    rows += self._tester.test(clients, name)
            if rows:
                results[group[0]] = rows, self._tester.metrics()
        if not results:
            raise UsageError("There are no rows to evaluate on.")
        return results

    def as_clients(self, argument: str, data: Any) -> ClientData:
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
        if data[2:]:
            return from_arrays(*data)
        return from_arrays(data[0], data[1] if data[1:] else None, _Whole(argument))


class _Whole(Partitioner):
    """One client, which is not taken for the client "0" and given that one's state."""

    needs_keys = False

    def __init__(self, name: str) -> None:
        self._name = name

    def assign(self, keys: np.ndarray) -> tuple[list[str], np.ndarray]:
        return [self._name], np.zeros(len(keys), np.int64)
