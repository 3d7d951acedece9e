"""Runs a model's own `train_step` and `test_step` over a client's rows, on each backend."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf

from tfdata_kit.errors import warn_data
from tfdata_kit.pipeline.runtime.private_tf import graph_function
from tfdata_kit.training import backends
from tfdata_kit.training.checkpoints.variables import array_of, held_by
from tfdata_kit.training.gradients import changing_gradients


class Pull(NamedTuple):
    """FedProx's term: `mu / 2` times the squared distance that `weights` have gone."""

    mu: float
    weights: Callable[[], list[Any]]  # Once the model is built.


class Loops:
    """A negative rate leaves the optimizer's own. Each subclass first makes all variables."""

    def __init__(self, model: keras.Model, batch_size: int, pull: Pull | None) -> None:
        self._model, self._batch_size, self._pull = model, batch_size, pull
        self._fresh = _initial_state(model)

    @staticmethod
    def of(model: keras.Model, spec: Any, batch_size: int, pull: Pull | None) -> Loops:
        kinds = {"tensorflow": _TracedLoops, "jax": _JaxLoops}
        return kinds.get(backends.NAME, _TorchLoops)(model, spec, batch_size, pull)

    def _anchors(self) -> list[Any]:
        """Copies of the pulled weights as they are now."""
        return (
            [keras.ops.copy(weight.value) for weight in self._pull.weights()] if self._pull else []
        )

    def _pulled_to(self, anchors: list[Any]) -> contextlib.AbstractContextManager[None]:
        if not (pull := self._pull):
            return contextlib.nullcontext()
        optimizer = self._model.optimizer
        anchor_of = dict(zip(map(id, pull.weights()), anchors, strict=True))

        def pulled(gradient: Any, weight: Any) -> Any:
            if id(weight) not in anchor_of:
                return gradient
            term = optimizer.scale_loss(pull.mu * (weight.value - anchor_of[id(weight)]))
            return keras.ops.convert_to_tensor(gradient, sparse=False) + term

        return changing_gradients(self._model, [optimizer], pulled)

    @graph_function
    def _begin(self, rate: Any) -> None:
        """No momentum or step count passes from one client to the next."""
        for variable, value in self._fresh:
            variable.assign(value)
        if isinstance(variable := self._model.optimizer.learning_rate, keras.Variable):
            variable.assign(keras.ops.where(rate < 0, variable.value, rate))

    def train_on_table(self, table: Any, orders: Any, rate: Any) -> None:
        """`orders` has the rows of each epoch."""
        raise NotImplementedError

    def train_on_stream(self, batches: tf.data.Dataset, epochs: Any, rate: Any) -> Any:
        """Returns the number of rows."""
        raise NotImplementedError

    def test(self, batch: Any) -> None:
        raise NotImplementedError


class _TracedLoops(Loops):
    def __init__(self, model: keras.Model, spec: Any, batch_size: int, pull: Pull | None) -> None:
        if model.run_eagerly:
            warn_data("Local training is always traced, whatever run_eagerly says.")
        tf.function(model.train_step).get_concrete_function(spec)  # Without taking a step.
        super().__init__(model, batch_size, pull)
        rows, rate = tf.TensorSpec([None, None], tf.int32), tf.TensorSpec([], tf.float32)
        vars(self).update(
            train_on_table=tf.function(self.train_on_table, [spec, rows, rate]),
            train_on_stream=tf.function(
                self.train_on_stream, [tf.data.DatasetSpec(spec), tf.TensorSpec([], tf.int64), rate]
            ),
            test=tf.function(model.test_step, [spec]),
        )

    def train_on_table(self, table: Any, orders: Any, rate: Any) -> None:
        self._begin(rate)
        count = tf.shape(orders)[1]
        size = tf.minimum(self._batch_size, count)
        steps = (count - 1) // size + 1
        with self._pulled_to(self._anchors()):
            for step in tf.range(tf.shape(orders)[0] * steps):
                start = step % steps * size
                rows = orders[step // steps, start : start + size]
                self._model.train_step(_gather(table, rows))

    def train_on_stream(self, batches: tf.data.Dataset, epochs: Any, rate: Any) -> Any:
        self._begin(rate)
        rows = tf.constant(0, tf.int64)
        with self._pulled_to(self._anchors()):
            for _ in tf.range(epochs):
                for batch in iter(batches):
                    self._model.train_step(batch)
                    rows += _length(batch)
        return rows // epochs


class _PythonLoops(Loops):
    def __init__(self, model: keras.Model, spec: Any, batch_size: int, pull: Pull | None) -> None:
        sample = backends.for_model(backends.made_up(spec))
        model.test_on_batch(*keras.utils.unpack_x_y_sample_weight(sample))
        model.reset_metrics()
        if not model.optimizer.built:
            model.optimizer.build(model.trainable_variables)
        super().__init__(model, batch_size, pull)

    def _train(self, batches: Iterable[Any]) -> None:
        raise NotImplementedError

    def train_on_table(self, table: Any, orders: Any, rate: Any) -> None:
        self._begin(rate)
        table, size = backends.for_model(table), self._batch_size
        picks = (order[at : at + size] for order in orders for at in range(0, len(order), size))
        self._train(keras.tree.map_structure(lambda c, rows=rows: c[rows], table) for rows in picks)

    def train_on_stream(self, batches: tf.data.Dataset, epochs: Any, rate: Any) -> Any:
        def counted(batch: Any) -> Any:
            lengths.append(int(_length(batch)))
            return backends.for_model(batch)

        self._begin(rate)
        lengths: list[int] = []
        self._train(counted(batch) for _ in range(epochs) for batch in batches)
        return sum(lengths) // epochs


class _TorchLoops(_PythonLoops):
    def _train(self, batches: Iterable[Any]) -> None:
        self._model.train()
        with self._pulled_to([anchor.detach() for anchor in self._anchors()]):
            for batch in batches:
                self._model.train_step(backends.as_tensors(batch))

    def test(self, batch: Any) -> None:
        import torch

        self._model.eval()
        with torch.no_grad():
            self._model.test_step(backends.as_tensors(backends.for_model(batch)))


class _JaxLoops(_PythonLoops):
    """JAX compiles a step for each length of a batch."""

    @functools.cached_property
    def _steps(self) -> list[Any]:
        import jax

        def train(anchors: list[Any], state: Any, batch: Any) -> Any:
            with self._pulled_to(anchors):
                return self._model.train_step(state, batch)

        steps = [train, self._model.test_step]
        return steps if self._model.run_eagerly else list(map(jax.jit, steps))

    def _run(self, step: Any, batches: Iterable[Any], *optimizer: list[Any]) -> None:
        model = self._model
        weights = (model.trainable_variables, model.non_trainable_variables)
        groups = (*weights, *optimizer, model.metrics_variables)
        state = tuple([variable.value for variable in group] for group in groups)
        for batch in batches:
            _, state = step(state, batch)
        for group, values in zip(groups, state, strict=True):
            for variable, value in zip(group, values, strict=True):
                variable.assign(value)

    def _train(self, batches: Iterable[Any]) -> None:
        step = functools.partial(self._steps[0], self._anchors())
        self._run(step, batches, self._model.optimizer.variables)

    def test(self, batch: Any) -> None:
        self._run(self._steps[1], [backends.for_model(batch)])


def _initial_state(model: keras.Model) -> list[tuple[Any, Any]]:
    """The optimizers' variables but the main rate, each with the value it had before any step."""
    used = model.optimizer
    unused = type(used).from_config(used.get_config())
    unused.build(model.trainable_variables)
    pairs = zip(used.variables, unused.variables, strict=False)
    state = [(own, first) for own, first in pairs if own is not used.learning_rate]
    others = [held for held in held_by(model).values() if isinstance(held, keras.Optimizer)]
    state += [(variable, variable) for optimizer in others for variable in optimizer.variables]
    return [(own, keras.ops.convert_to_tensor(np.array(array_of(first)))) for own, first in state]


def _gather(table: Any, rows: tf.Tensor) -> Any:
    return tf.nest.map_structure(lambda column: tf.gather(column, rows), table)


def _length(batch: Any) -> tf.Tensor:
    first = tf.nest.flatten(batch)[0]
    return (
        first.nrows(tf.int64)
        if isinstance(first, tf.RaggedTensor)
        else tf.shape(first, tf.int64)[0]
    )
