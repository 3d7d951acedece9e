"""What differs between Keras's backends."""

from typing import Any

import keras
import numpy as np
import tensorflow as tf

from tfdata_kit.errors import UsageError
from tfdata_kit.pipeline.external_state import Pieces

NAME: str = keras.backend.backend()
IS_TENSORFLOW = NAME == "tensorflow"


def require_tensorflow(what: str, remedy: str = "") -> None:
    if not IS_TENSORFLOW:
        raise UsageError(
            f"{what} needs Keras's TensorFlow backend, not {NAME}. Run it with "
            f"KERAS_BACKEND=tensorflow.{remedy}"
        )


def for_model(batch: Any) -> Any:
    """TensorFlow's tensors as the backend takes them."""
    return batch if IS_TENSORFLOW else tf.nest.map_structure(_array, batch)


def _array(tensor: Any) -> np.ndarray | None:
    if tensor is None:
        return None
    if isinstance(tensor, tf.RaggedTensor | tf.SparseTensor):
        require_tensorflow("A ragged or sparse input", " Or leave out ragged=, to pad lists.")
    if tensor.dtype == tf.string:
        require_tensorflow("Text as a model's input", " Or make ids of it, with encode=.")
    return tensor.numpy()


def made_up(spec: Any) -> Any:
    """A batch of zeros, for building a model without reading any data."""

    def zeros(leaf: Any) -> Any:
        if not isinstance(leaf, tf.TensorSpec | tf.RaggedTensorSpec | tf.SparseTensorSpec):
            return None
        sizes = leaf.shape.as_list() if leaf.shape.rank is not None else [None]
        shape = [size or 64 for size in sizes[:1]] + [1 if n is None else n for n in sizes[1:]]
        dense = tf.zeros(shape, leaf.dtype)
        if isinstance(leaf, tf.RaggedTensorSpec):
            splits = leaf.row_splits_dtype
            return tf.RaggedTensor.from_tensor(dense, None, None, leaf.ragged_rank, None, splits)
        return tf.sparse.from_dense(dense) if isinstance(leaf, tf.SparseTensorSpec) else dense

    return tf.nest.map_structure(zeros, spec)


def random_state() -> Pieces:
    """On PyTorch, a Dropout without a seed draws from the global generator, not from a variable."""
    if NAME != "torch":
        return {}
    import torch

    return {"torch": torch.get_rng_state().numpy().tobytes()}


def set_random_state(state: Pieces) -> None:
    if NAME == "torch" and "torch" in state:
        import torch

        torch.set_rng_state(torch.frombuffer(bytearray(state["torch"]), dtype=torch.uint8))


def reseed(seed: int) -> None:
    """The generator of `random_state`."""
    if NAME == "torch":
        import torch

        torch.default_generator.manual_seed(seed)


def settle(model: keras.Model) -> None:
    """While JAX trains, the values are not in the model's variables."""
    if NAME == "jax":
        model.jax_state_sync()


def as_tensors(batch: Any) -> Any:
    """The backend's own, of what `for_model` gives."""
    return tf.nest.map_structure(
        lambda leaf: keras.ops.convert_to_tensor(leaf) if isinstance(leaf, np.ndarray) else leaf,
        batch,
    )
