"""What it takes to build datasets for a `tf.compat.v1.Session` that give what eager ones give.

There, `==` on tensors compares the objects, so all code that builds datasets uses `tf.equal`.
"""

import uuid
from collections.abc import Callable, Iterator
from typing import Any

import tensorflow as tf

v1 = tf.compat.v1


def is_on() -> bool:
    return not v1.executing_eagerly_outside_functions()


def is_at_top() -> bool:
    """Inside a function, a dataset is made anew at each call, as in eager mode."""
    return is_on() and not tf.inside_function()


def stands_alone(tensor: tf.Tensor) -> bool:
    """Whether it has a value now, which needs no function's argument, placeholder or variable."""
    if tf.executing_eagerly() or tf.inside_function():
        return not tf.inside_function()
    seen, waiting = set(), [tensor.op]
    while waiting:
        if (op := waiting.pop()) not in seen:
            seen.add(op)
            waiting += [source.op for source in op.inputs]
    return not any(op.type.startswith(("Placeholder", "Var")) for op in seen)


def _own_session(graph: tf.Graph) -> tf.compat.v1.Session:
    return v1.Session(graph=graph, config=v1.ConfigProto(device_count={"GPU": 0}))


def value_of(tensor: tf.Tensor) -> Any:
    """Of a tensor that `stands_alone`."""
    if tf.executing_eagerly():
        return tensor.numpy()
    with _own_session(tensor.graph) as session:
        return session.run(tensor)


def when_run(make: Callable[[tf.Tensor], tf.data.Dataset], argument: Any = 0) -> tf.data.Dataset:
    """Inside a function, ops are neither folded, nor refused by a one-shot iterator as stateful."""
    makers = tf.data.Dataset.from_tensors(argument)
    return makers.map(tf.autograph.experimental.do_not_convert(make)).get_single_element()


def once_a_session(make: Callable[[], tf.data.Dataset], spec: Any) -> tf.data.Dataset:
    """Running an iterator's initializer would make the dataset again, and so forget its passes."""
    name = uuid.uuid4().hex

    def kept(_: tf.Tensor) -> tf.data.Dataset:
        handle = tf.raw_ops.VarHandleOp(dtype=tf.variant, shape=[], shared_name=name)

        def keep() -> Any:
            variant = tf.data.experimental.to_variant(make())
            return tf.raw_ops.AssignVariableOp(resource=handle, value=variant)

        tf.cond(tf.raw_ops.VarIsInitializedOp(resource=handle), tf.no_op, keep)
        variant = tf.raw_ops.ReadVariableOp(resource=handle, dtype=tf.variant)
        return tf.data.experimental.from_variant(variant, spec)

    return when_run(kept)


def known_cardinality(dataset: tf.data.Dataset) -> int:
    cardinality = dataset.cardinality()
    return int(value_of(cardinality)) if stands_alone(cardinality) else tf.data.UNKNOWN_CARDINALITY


class _SessionIterator:
    def __init__(self, session: tf.compat.v1.Session, element: Any) -> None:
        self._session, self._element = session, element

    def __iter__(self) -> "_SessionIterator":
        return self

    def __next__(self) -> Any:
        try:
            return self._session.run(self._element)
        except tf.errors.OutOfRangeError:
            raise StopIteration from None


def numpy_passes(dataset: tf.data.Dataset) -> Callable[[], Iterator[Any]]:
    """Like `dataset.as_numpy_iterator`. Calling it adds nothing to a graph, which may be final."""
    if not is_on():
        return dataset.as_numpy_iterator
    iterator = v1.data.make_initializable_iterator(dataset)
    element, steps = iterator.get_next(), [v1.tables_initializer(), iterator.initializer]

    def new_pass() -> Iterator[Any]:
        session = _own_session(steps[0].graph)
        for step in steps:
            session.run(step)
        return _SessionIterator(session, element)

    return new_pass
