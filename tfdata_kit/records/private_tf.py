"""The only file that touches TensorFlow's private names."""

import functools
from collections.abc import Callable
from typing import Any

import tensorflow as tf

# Our functions have no tensor-dependent control flow, and AutoGraph takes long over each.
graph_function = tf.autograph.experimental.do_not_convert


def attach_method(name: str, build: Callable[..., tf.data.Dataset]) -> None:
    """Makes `dataset.name(...)` call `build(dataset, ...)`."""

    @functools.wraps(build, assigned=("__doc__",), updated=())
    def method(dataset: tf.data.Dataset, *args: Any, **kwargs: Any) -> tf.data.Dataset:
        return build(dataset, *args, **kwargs)

    method.__name__ = name
    # The class that `tf.compat.v1`'s datasets derive from too.
    setattr(tf.data.Dataset, name, method)


def keep_with_graph(value: object) -> None:
    """Keeps `value` alive as long as the function being traced, if there is one."""
    if not tf.executing_eagerly():
        vars(tf.compat.v1.get_default_graph()).setdefault("_tfdata_kit_keeps", []).append(value)


class WrappedDataset(tf.data.Dataset):
    """A real `tf.data.Dataset` with the elements of `inner`, for subclasses to add to."""

    def __init__(self, inner: tf.data.Dataset) -> None:
        self._inner = inner
        super().__init__(inner._variant_tensor)

    def _inputs(self) -> list[tf.data.Dataset]:
        return [self._inner]

    @property
    def element_spec(self) -> Any:
        return self._inner.element_spec
