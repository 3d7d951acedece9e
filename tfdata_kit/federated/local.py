"""What one client does: train or evaluate a model on its own rows."""

from __future__ import annotations

import math
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfdata_kit.errors import UsageError, check_int
from tfdata_kit.federated.client_data import ClientData, row_count
from tfdata_kit.federated.loops import Loops, Pull

# A client with more than this is streamed, which is about three times slower.
CLIENT_BYTES = 256 << 20
_SHUFFLE_ROWS = 10_000
_TEST_BATCH = 1000


class LocalTrainer:
    """Runs the model's own `train_step` and `test_step`.

    Args:
        batch_size: None for all of a client's rows.
        batched: The clients' elements are batches already.
    """

    def __init__(
        self,
        model: keras.Model,
        spec: Any,
        batch_size: int | None = 10,
        shuffle: bool = True,
        batched: bool = False,
        pull: Pull | None = None,
    ) -> None:
        if getattr(model, "optimizer", None) is None:
            raise UsageError("Compile the model with its loss and the clients' optimizer.")
        leaves = tf.nest.flatten(spec)
        if not batched and all(s.shape.rank and s.shape[0] is None for s in leaves):
            raise UsageError("The clients' elements look like batches. Pass batched=True.")
        self.model, self.spec, self._shuffle, self._batched = model, spec, shuffle, batched
        self._batch_size = (
            2**31 - 1 if batch_size is None else check_int("batch_size", batch_size, 1)
        )
        self._max_rows = 0 if batched else CLIENT_BYTES // _row_bytes(spec)
        batch_spec = tf.nest.map_structure(_any_length, spec) if batched else _batched(spec)
        self._loops = Loops.of(model, batch_spec, self._batch_size, pull)

    def _stream(
        self, clients: ClientData, name: str, size: int, seed: int | None
    ) -> tf.data.Dataset:
        rows = clients.create_tf_dataset_for_client(name)
        if rows.cardinality() == tf.data.INFINITE_CARDINALITY:
            raise UsageError("A client's dataset must end. Use local_epochs instead of repeat().")
        if self._batched:
            return rows
        return (rows if seed is None else rows.shuffle(_SHUFFLE_ROWS, seed)).batch(size)

    def train(
        self,
        clients: ClientData,
        name: str,
        random: np.random.Generator,
        epochs: int,
        rate: float | None = None,
    ) -> int:
        """Returns the client's number of rows. Without a `rate`, the optimizer's own applies."""
        own_rate = np.float32(-1 if rate is None else rate)
        table = clients.tensors_for_client(name, self._max_rows) if self._max_rows else None
        if table is None:
            seed = int(random.integers(2**62)) if self._shuffle else None
            return int(
                self._loops.train_on_stream(
                    self._stream(clients, name, self._batch_size, seed), epochs, own_rate
                )
            )
        orders = np.tile(np.arange(row_count(table), dtype=np.int32), (epochs, 1))
        self._loops.train_on_table(
            table, random.permuted(orders, axis=1) if self._shuffle else orders, own_rate
        )
        return orders.shape[1]

    def test(self, clients: ClientData, name: str) -> int:
        """Adds the client's rows to the model's metrics, and returns their number."""
        table = clients.tensors_for_client(name, _TEST_BATCH) if self._max_rows else None
        rows = 0
        for batch in self._stream(clients, name, _TEST_BATCH, None) if table is None else [table]:
            self._loops.test(batch)
            rows += row_count(batch)
        return rows

    def metrics(self) -> dict[str, float]:
        results = self.model.get_metrics_result().items()
        return {name: float(value) for name, value in results if np.ndim(value) == 0}


def _batched(spec: Any) -> Any:
    nothing = tf.data.Dataset.range(0).map(
        lambda _: tf.experimental.Optional.empty(spec).get_value()
    )
    return nothing.batch(1).element_spec


def _any_length(spec: Any) -> Any:
    is_dense = isinstance(spec, tf.TensorSpec)
    return tf.TensorSpec([None, *spec.shape[1:]], spec.dtype) if is_dense else spec


def _row_bytes(spec: Any) -> int:
    """A guess, for strings and lists."""
    return sum(
        math.prod(size or 32 for size in s.shape) * (32 if s.dtype == tf.string else s.dtype.size)
        for s in tf.nest.flatten(spec)
    )
