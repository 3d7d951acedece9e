"""Keras's steps under `MultiWorkerMirroredStrategy`, where its own loop fails.

The workers tell each other how many rows they have. So each weighs its gradient by its part of the
global batch, and one that has run out of rows takes the others' remaining steps with a part of 0.
"""

import contextlib
import zlib
from collections.abc import Callable
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf

from tfdata_kit.errors import UsageError
from tfdata_kit.pipeline.runtime.private_tf import graph_function, layers_of
from tfdata_kit.pipeline.tracked import external_state_of
from tfdata_kit.training import backends
from tfdata_kit.training.checkpoints.variables import held_by
from tfdata_kit.training.gradients import changing_gradients
from tfdata_kit.training.runs.epochs import Epochs
from tfdata_kit.training.runs.feeds import Feed, StandIn
from tfdata_kit.training.team import Workers

_USUAL_BATCH_SIZE = 32  # Keras's, for arrays.


class Turn(NamedTuple):
    """Attributes:
    spans: For each replica of all workers, its rows of its worker's batch.
    """

    batch: Any
    spans: np.ndarray


class Dealer:
    """Divides the batches of a dataset among the replicas."""

    def __init__(self, dataset: tf.data.Dataset, team: Workers) -> None:
        self._team, self._is_whole = team, _is_whole(dataset)
        self._last = backends.made_up(dataset.element_spec)

    def turn(self, batch: Any, is_first: bool) -> Turn | None:
        """Of this worker's next batch, if it has one. None if no worker has."""
        rows = 0 if batch is None else int(tf.nest.flatten(batch)[0].shape[0])
        mark = _checksum(batch) if self._is_whole and is_first and rows else 0
        told = self._team.gather([batch is not None, rows, mark])
        if not told[:, 0].any():
            return None
        if self._is_whole and (told != told[0]).any():
            raise UsageError(
                "The workers divide each batch of a dataset that all of them read, but they have "
                "different batches. Give every shuffle a seed. If each has data of its own, set "
                "its options' experimental_distribute.auto_shard_policy to OFF."
            )
        if self._is_whole:
            spans = _equal_spans(rows, self._team.size * self._team.replicas)
        else:
            spans = np.vstack([_equal_spans(own, self._team.replicas) for own in told[:, 1]])
        self._last = batch if rows else self._last
        return Turn(self._last, spans)


def _is_whole(dataset: tf.data.Dataset) -> bool:
    """Whether every worker reads all of it, which is what Keras assumes."""
    states = external_state_of(dataset)
    policy = dataset.options().experimental_distribute.auto_shard_policy
    is_divided = policy == tf.data.experimental.AutoShardPolicy.OFF
    return not is_divided and not any(state.is_divided for state in states)


def _equal_spans(rows: int, parts: int) -> np.ndarray:
    borders = np.arange(parts + 1) * rows // parts
    return np.column_stack([borders[:-1], borders[1:]])


def _checksum(batch: Any) -> int:
    leaves = tf.nest.flatten(batch, expand_composites=True)
    return zlib.crc32(b"".join(tf.io.serialize_tensor(leaf).numpy() for leaf in leaves))


class WorkerEpochs(Epochs):
    """Gives `Turn`s, as many on each worker."""

    def __init__(
        self, dataset: tf.data.Dataset, steps_per_epoch: int | None, team: Workers
    ) -> None:
        super().__init__(dataset, steps_per_epoch, team)
        self._dealer, self._is_first = Dealer(dataset, team), True

    def _fetch(self) -> Turn | None:
        is_first, self._is_first = self._is_first or not self.step, False
        return self._dealer.turn(super()._fetch(), is_first)


class WorkerFeed(Feed):
    def __init__(
        self, model: keras.Model, epochs: Epochs, weighted: Callable[[Any], Any], team: Workers
    ) -> None:
        super().__init__(model, epochs, weighted)
        self._team, self._validation = team, None
        if getattr(model.optimizer, "gradient_accumulation_steps", None):
            raise UsageError(
                "Keras cannot use gradient_accumulation_steps on several workers. Leave it out, "
                "and raise batch_size."
            )

    def dataset(self) -> tf.data.Dataset:
        return StandIn(self._sample)

    def validation(self, data: Any, batch_size: int | None) -> Any:
        """What Keras gets in its place."""
        if not isinstance(data, tf.data.Dataset):
            rows = tf.data.Dataset.from_tensor_slices(tuple(data))
            data = rows.batch(batch_size or _USUAL_BATCH_SIZE)
        self._validation = data
        return StandIn(backends.made_up(data.element_spec))

    def begin(self, undo: contextlib.ExitStack) -> None:
        model, epochs = self._model, self._epochs
        train = self._traced(lambda batch: model.train_step(self._weighted(batch)), epochs.dataset)
        self._replace("train_function", lambda _: train(*next(epochs)), undo)
        if self._validation is not None:
            self._replace("test_function", self._test_function(self._validation), undo)

    def _test_function(self, dataset: tf.data.Dataset) -> Callable[[Any], Any]:
        test, dealer = self._traced(self._model.test_step, dataset), Dealer(dataset, self._team)
        current: dict[str, Any] = {"keras": None}

        def test_function(stand_in: Any) -> Any:
            if is_first := stand_in is not current["keras"]:  # Keras has begun another pass.
                current.update(keras=stand_in, own=iter(dataset))
            if (turn := dealer.turn(next(current["own"], None), is_first)) is None:
                raise StopIteration
            return test(*turn)

        return test_function

    def _traced(self, step: Callable[[Any], Any], dataset: tf.data.Dataset) -> Callable[..., Any]:
        """Once and for all: a worker that traced again would lose the others' collectives."""
        model, strategy = self._model, self._team.strategy

        @graph_function
        def on_replica(batch: Any, spans: tf.Tensor) -> Any:
            start, end = tf.unstack(spans[_replica()])
            has_rows = end > start
            # Layers such as batch normalisation cannot take no rows, so an idle replica takes all.
            start, end = tf.where(has_rows, start, 0), tf.where(has_rows, end, 2**31 - 1)
            sums = [(variable, tf.identity(variable.value)) for variable in model.metrics_variables]
            statistics = [(weight, tf.identity(weight.value)) for weight in _statistics(model)]
            logs = step(tf.nest.map_structure(lambda column: column[start:end], batch))
            for weight, before in statistics:  # Else each worker would end with another model.
                change = tf.where(has_rows, tf.identity(weight.value) - before, 0)
                change *= tf.cast(_part(spans), change.dtype)
                weight.assign(
                    before + tf.distribute.get_replica_context().all_reduce("SUM", change)
                )
            for variable, before in sums:
                variable.value.assign(tf.where(has_rows, tf.identity(variable.value), before))
            return {name: tf.cast(value, tf.float32) * _part(spans) for name, value in logs.items()}

        @graph_function
        def on_all(batch: Any, spans: tf.Tensor) -> Any:
            def weighed(gradient: Any, _: Any) -> Any:
                # Keras has divided the loss by the number of replicas.
                factor = _part(spans) * strategy.num_replicas_in_sync
                return tf.math.scalar_mul(tf.cast(factor, gradient.dtype), gradient)

            held = [model.optimizer, *held_by(model).values()]
            optimizers = [value for value in held if isinstance(value, keras.Optimizer)]
            with changing_gradients(model, optimizers, weighed):
                logs = strategy.run(on_replica, (batch, spans))
            with strategy.scope():
                metrics = model.get_metrics_result()
            return {
                name: metrics[name] if name in metrics else strategy.reduce("SUM", value, None)
                for name, value in logs.items()
            }

        spans = tf.TensorSpec([strategy.num_replicas_in_sync, 2], tf.int64)
        function = tf.function(on_all, input_signature=[dataset.element_spec, spans])
        function.get_concrete_function()
        return function


def _statistics(model: keras.Model) -> list[keras.Variable]:
    """Those of batch normalisation, which each replica takes from its own rows."""
    layers = [own for own in layers_of(model) if isinstance(own, keras.layers.BatchNormalization)]
    return [weight for own in layers if own.trainable for weight in own.non_trainable_weights]


def _replica() -> Any:
    return tf.distribute.get_replica_context().replica_id_in_sync_group


def _part(spans: tf.Tensor) -> tf.Tensor:
    """This replica's part of the global batch."""
    rows = tf.cast(spans[:, 1] - spans[:, 0], tf.float32)
    return tf.math.divide_no_nan(rows[_replica()], tf.reduce_sum(rows))
