"""The only file that touches TensorFlow's private names."""

from typing import Any

import tensorflow as tf

# Our functions have no tensor-dependent control flow, and AutoGraph takes long over each.
graph_function = tf.autograph.experimental.do_not_convert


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
