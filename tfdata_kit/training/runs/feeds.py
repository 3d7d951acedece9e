"""How the batches of `Epochs` reach `model.fit`, which makes iterators as it likes, and may read
ahead of its steps."""

import contextlib
import itertools
from collections.abc import Callable, Iterator
from typing import Any

import keras
import tensorflow as tf

from tfdata_kit.pipeline.runtime import private_iterators
from tfdata_kit.pipeline.runtime.private_tf import WrappedDataset, graph_function
from tfdata_kit.training import backends
from tfdata_kit.training.runs.epochs import Epochs

_ENDLESS = 2**62


class _Endless(WrappedDataset):
    def cardinality(self) -> tf.Tensor:
        """Keras would take an unknown length from the first epoch, and cut later ones to it."""
        return tf.constant(_ENDLESS, tf.int64)


class StandIn(_Endless, tf.distribute.DistributedDataset):
    """Keras takes it for a dataset that needs no distributing, and gets what `batches` gives."""

    def __init__(self, sample: Any, batches: Callable[[], Iterator[Any]] | None = None) -> None:
        super().__init__(tf.data.Dataset.from_tensors(sample))
        self._batches = batches or (lambda: itertools.repeat(sample))

    def __iter__(self) -> Iterator[Any]:
        return self._batches()


class Feed:
    """Python hands over one batch at a time. As it is, that serves PyTorch.

    Attributes:
        reads_ahead: Whether `epochs.step` may be beyond the steps that have been trained.
        is_idle: Whether the step under way has no batch, and so is none.
        before_step: Fetches a step's batch, unless Keras or the step does.
        on_first_read: Runs once, when Keras has made its iterator.
    """

    reads_ahead = is_idle = False
    before_step: Callable[[], None] | None = None

    def __init__(self, model: keras.Model, epochs: Epochs, weighted: Callable[[Any], Any]) -> None:
        self._model, self._epochs, self._weighted = model, epochs, weighted
        self._sample = backends.for_model(weighted(backends.made_up(epochs.dataset.element_spec)))
        self._has_begun = False
        self.on_first_read: Callable[[], None] | None = None

    def dataset(self) -> tf.data.Dataset:
        """Keras may take a batch for its shapes. So until training begins, all are made up."""
        return StandIn(
            self._sample,
            lambda: self._batches() if self._has_begun else itertools.repeat(self._sample),
        )

    def _batches(self) -> Iterator[Any]:
        if action := self.on_first_read:
            self.on_first_read = None
            action()
        for batch in self._epochs:
            yield backends.for_model(self._weighted(batch))

    def begin(self, undo: contextlib.ExitStack) -> None:
        """Keras has built the model, and its train function."""
        self._has_begun = True

    def build_all(self) -> None:
        """Makes the variables that Keras would leave to the first step."""

    def catch_up(self) -> None:
        """Brings the numbers of `epochs` up to date."""

    def restart(self) -> None:
        """Hears that `epochs` is at the start of an epoch, or was restored."""

    def _replace(self, name: str, value: Any, undo: contextlib.ExitStack) -> None:
        """An attribute of the model, unless a callback has compiled it anew meanwhile."""
        model, before = self._model, getattr(self._model, name)
        setattr(model, name, value)

        @undo.callback
        def put_back() -> None:
            if getattr(model, name) is value:
                setattr(model, name, before)

    @contextlib.contextmanager
    def around_fit(self) -> Iterator[None]:
        """Sets `steps_per_execution` aside, for which Keras would read several batches at once."""
        model, steps = self._model, self._model.steps_per_execution

        def set_steps(count: int) -> None:
            if steps != 1:
                model.steps_per_execution = count
                model.train_function = model.test_function = model.predict_function = None

        set_steps(1)
        try:
            yield
        finally:
            set_steps(steps)


class JaxFeed(Feed):
    """Keras reads two batches ahead there, so it gets made-up ones, which its step exchanges."""

    def dataset(self) -> tf.data.Dataset:
        return StandIn(self._sample)

    def begin(self, undo: contextlib.ExitStack) -> None:
        train, self.before_step = self._model.train_function, self._fetch

        def step(state: Any, _: Any) -> Any:
            return ({}, state) if self.is_idle else train(state, iter([self._batch]))

        self._replace("train_function", step, undo)

    def restart(self) -> None:
        self._is_first = True

    def _fetch(self) -> None:
        """Not in the step: Keras has emptied the model's variables by then."""
        batch, is_first, self._is_first = next(self._epochs, None), self._is_first, False
        self.is_idle = batch is None
        if batch is not None:
            self._batch = backends.for_model(self._weighted(batch))
        elif not is_first:  # Keras fails on an epoch without any step.
            raise StopIteration


class TensorFlowFeed(Feed):
    @contextlib.contextmanager
    def around_fit(self) -> Iterator[None]:
        yield

    def begin(self, undo: contextlib.ExitStack) -> None:
        super().begin(undo)
        if self._model.steps_per_execution == 1:
            # Keras 3.12 fetches inside the step, so the data's end would count as one.
            train = self._model.train_function
            self._replace("train_function", lambda batches: train(iter([next(batches)])), undo)

    def build_all(self) -> None:
        """Tracing a step makes all variables, without taking it and without using up a batch."""
        model = self._model

        def step(batch: Any) -> Any:
            return model.distribute_strategy.run(model.train_step, (self._weighted(batch),))

        if not (model.run_eagerly or tf.config.functions_run_eagerly()):
            tf.function(step).get_concrete_function(self._epochs.dataset.element_spec)
        elif (batch := next(self._epochs.iterator, None)) is not None:
            step(batch)  # This step may not be traceable. The restore undoes it, and the read.


class GraphFeed(TensorFlowFeed):
    """A real dataset that pulls from ours, for a strategy to distribute or a graph to read."""

    def __init__(self, model: keras.Model, epochs: Epochs, weighted: Callable[[Any], Any]) -> None:
        super().__init__(model, epochs, weighted)
        self.reads_ahead = _has_strategy(model)
        with tf.device("CPU"):  # A limit of -1 means that training has not begun.
            self._step, self._limit = (tf.Variable(n, dtype=tf.int64) for n in (0, -1))

    def dataset(self) -> tf.data.Dataset:
        epochs, step, limit = self._epochs, self._step, self._limit

        def first_of_next_pass() -> tf.experimental.Optional:
            with tf.control_dependencies([tf.py_function(epochs.next_pass, [], [])]):
                return private_iterators.uncounted_next(epochs.iterator)

        @graph_function
        def pull(_: tf.Tensor) -> tf.experimental.Optional:
            batch = private_iterators.uncounted_next(epochs.iterator)
            if epochs.may_end_unseen:
                batch = tf.cond(batch.has_value() | (step > 0), lambda: batch, first_of_next_pass)
            step.assign_add(tf.cast(batch.has_value(), tf.int64))
            return batch

        turns = tf.data.Dataset.range(_ENDLESS).take_while(graph_function(lambda _: step < limit))
        batches = turns.map(pull).take_while(graph_function(lambda batch: batch.has_value()))
        batches = batches.map(graph_function(lambda batch: self._weighted(batch.get_value())))
        if self.reads_ahead:
            # Only one: TensorFlow can crash if Keras drops an iterator that is still prefetching.
            once = tf.data.Dataset.range(1).filter(graph_function(lambda _: limit < 0))
            batches = once.map(graph_function(lambda _: self._sample)).concatenate(batches)
        options = tf.data.Options()
        options.autotune.enabled = False
        options.experimental_optimization.apply_default_optimizations = False
        options.experimental_optimization.inject_prefetch = False
        return _Endless(batches.with_options(options))

    def catch_up(self) -> None:
        step = int(self._step)
        private_iterators.tally_of(self._epochs.iterator).taken += step - self._epochs.step
        self._epochs.step = step

    def restart(self) -> None:
        self._step.assign(self._epochs.step)
        self._limit.assign(self._epochs.length or _ENDLESS)


def kind_for(model: keras.Model) -> type[Feed]:
    if not backends.IS_TENSORFLOW:
        return JaxFeed if backends.NAME == "jax" else Feed
    return GraphFeed if model.steps_per_execution != 1 or _has_strategy(model) else TensorFlowFeed


def _has_strategy(model: keras.Model) -> bool:
    with model.distribute_strategy.scope():
        return tf.distribute.has_strategy()
