"""What one client does: train or evaluate a model on its own rows."""

from __future__ import annotations

import math
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfdata_kit.errors import UsageError, check_int, warn_data
from tfdata_kit.federated.client_data import ClientData, row_count
from tfdata_kit.pipeline.runtime.private_tf import graph_function
from tfdata_kit.training.variables import held_by

# A client with more than this is streamed, which is about three times slower.
CLIENT_BYTES = 256 << 20
_SHUFFLE_ROWS = 10_000
_TEST_BATCH = 1000


class LocalTrainer:
    """Runs the model's own `train_step` and `test_step`, in loops that are traced once.

    Args:
        batch_size: None for all of a client's rows.
        batched: The clients' elements are batches already.
    """

    def __init__(
        self,
        model: keras.Model,
        spec: Any,
        local_epochs: int = 1,
        batch_size: int | None = 10,
        shuffle: bool = True,
        batched: bool = False,
    ) -> None:
        if getattr(model, "optimizer", None) is None:
            raise UsageError("Compile the model with its loss and the clients' optimizer.")
        if model.run_eagerly:
            warn_data("Local training is always traced, whatever run_eagerly says.")
        leaves = tf.nest.flatten(spec)
        if not batched and all(s.shape.rank and s.shape[0] is None for s in leaves):
            raise UsageError("The clients' elements look like batches. Pass batched=True.")
        self.model, self.spec, self._shuffle, self._batched = model, spec, shuffle, batched
        self._epochs = check_int("local_epochs", local_epochs, 1)
        self._batch_size = (
            2**31 - 1 if batch_size is None else check_int("batch_size", batch_size, 1)
        )
        self._max_rows = 0 if batched else CLIENT_BYTES // _row_bytes(spec)
        batch_spec = tf.nest.map_structure(_any_length, spec) if batched else _batched(spec)
        # Tracing makes all variables, without taking a step.
        tf.function(model.train_step).get_concrete_function(batch_spec)
        self._fresh = _initial_state(model)
        rows, rate = tf.TensorSpec([None, None], tf.int32), tf.TensorSpec([], tf.float32)
        stream = tf.data.DatasetSpec(batch_spec)
        self._train_tensors = tf.function(self._on_tensors, [batch_spec, rows, rate])
        self._train_stream = tf.function(self._on_stream, [stream, rate])
        self._test_batch = tf.function(model.test_step, [batch_spec])

    @graph_function
    def _begin(self, rate: tf.Tensor) -> None:
        """No momentum or step count passes from one client to the next."""
        for variable, value in self._fresh:
            variable.assign(value)
        if isinstance(variable := self.model.optimizer.learning_rate, keras.Variable):
            variable.assign(tf.where(rate < 0, variable, rate))

    def _on_tensors(self, table: Any, orders: tf.Tensor, rate: tf.Tensor) -> None:
        self._begin(rate)
        count = tf.shape(orders)[1]
        size = tf.minimum(self._batch_size, count)
        steps = (count - 1) // size + 1
        for step in tf.range(self._epochs * steps):
            start = step % steps * size
            rows = orders[step // steps, start : start + size]
            self.model.train_step(_gather(table, rows))

    def _on_stream(self, batches: tf.data.Dataset, rate: tf.Tensor) -> tf.Tensor:
        self._begin(rate)
        rows = tf.constant(0, tf.int64)
        for _ in tf.range(self._epochs):
            for batch in iter(batches):
                self.model.train_step(batch)
                rows += _length(batch)
        return rows // self._epochs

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
        self, clients: ClientData, name: str, random: np.random.Generator, rate: float | None = None
    ) -> int:
        """Returns the client's number of rows. Without a `rate`, the optimizer's own applies."""
        own_rate = tf.constant(-1 if rate is None else rate, tf.float32)
        table = clients.tensors_for_client(name, self._max_rows) if self._max_rows else None
        if table is None:
            seed = int(random.integers(2**62)) if self._shuffle else None
            return int(
                self._train_stream(self._stream(clients, name, self._batch_size, seed), own_rate)
            )
        orders = np.tile(np.arange(row_count(table), dtype=np.int32), (self._epochs, 1))
        self._train_tensors(
            table, random.permuted(orders, axis=1) if self._shuffle else orders, own_rate
        )
        return orders.shape[1]

    def test(self, clients: ClientData, name: str) -> int:
        """Adds the client's rows to the model's metrics, and returns their number."""
        table = clients.tensors_for_client(name, _TEST_BATCH) if self._max_rows else None
        rows = 0
        for batch in self._stream(clients, name, _TEST_BATCH, None) if table is None else [table]:
            self._test_batch(batch)
            rows += row_count(batch)
        return rows

    def metrics(self) -> dict[str, float]:
        results = self.model.get_metrics_result().items()
        return {name: float(value) for name, value in results if np.ndim(value) == 0}


def _initial_state(model: keras.Model) -> list[tuple[Any, tf.Tensor]]:
    """The optimizers' variables but the main rate, each with the value it had before any step."""
    used = model.optimizer
    unused = type(used).from_config(used.get_config())
    unused.build(model.trainable_variables)
    pairs = zip(used.variables, unused.variables, strict=False)
    state = [(own, first) for own, first in pairs if own is not used.learning_rate]
    others = [held for held in held_by(model).values() if isinstance(held, keras.Optimizer)]
    state += [(variable, variable) for optimizer in others for variable in optimizer.variables]
    return [(own, tf.identity(first)) for own, first in state]


def _gather(table: Any, rows: tf.Tensor) -> Any:
    return tf.nest.map_structure(lambda column: tf.gather(column, rows), table)


def _length(batch: Any) -> tf.Tensor:
    first = tf.nest.flatten(batch)[0]
    return (
        first.nrows(tf.int64)
        if isinstance(first, tf.RaggedTensor)
        else tf.shape(first, tf.int64)[0]
    )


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
