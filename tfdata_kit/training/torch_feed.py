"""`to_torch`.

TensorFlow cannot run in a forked process, and its datasets cannot be pickled. So the dataset stays
in the process that made it, and a `DataLoader`'s workers fetch their elements from there.
"""

from __future__ import annotations

import gc
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import torch

from tfdata_kit.errors import UsageError
from tfdata_kit.training.worker_channel import WorkerChannel, receive


class TorchDataset(torch.utils.data.IterableDataset):
    def __init__(self, dataset: Any) -> None:
        self._length = int(dataset.cardinality())
        self._channel = WorkerChannel(lambda: map(_as_arrays, dataset))
        self._address, self._passes = self._channel.address, 0

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_channel": None}

    def __len__(self) -> int:
        if self._length < 0:
            raise TypeError("The dataset's length is not known.")
        return self._length

    def __iter__(self) -> Iterator[Any]:
        worker = torch.utils.data.get_worker_info()
        if worker is None:
            return map(_as_tensors, self._channel.new_pass())
        # Collecting an inherited TensorFlow object would wait for threads that are gone.
        gc.freeze()
        self._passes += 1
        epoch = (worker.seed - worker.id, self._passes)
        return map(_as_tensors, receive(self._address, epoch, worker.id, worker.num_workers))


def to_torch(dataset: Any) -> TorchDataset:
    """A `tf.data.Dataset` as an `IterableDataset` of tensors, in the same structure.

    Under a `DataLoader`, each element goes to exactly one worker. Pass `batch_size=None` there if
    the elements are batches; their order is then kept. Strings stay `bytes`, and a ragged tensor
    becomes a list of its rows.
    """
    if not hasattr(dataset, "element_spec"):
        raise UsageError(f"to_torch takes a tf.data.Dataset, not {type(dataset).__name__}.")
    return TorchDataset(dataset)


def _as_arrays(value: Any) -> Any:
    if isinstance(value, Mapping | tuple):
        return _each(_as_arrays, value)
    if hasattr(value, "row_splits"):
        return [_as_arrays(row) for row in value]
    if value is None:
        return None
    if not hasattr(value, "numpy"):
        raise UsageError(f"to_torch cannot convert a {type(value).__name__}. Make it dense first.")
    array = value.numpy()
    array = array.astype(np.float32) if value.dtype.name == "bfloat16" else array
    if isinstance(array, bytes):
        return array
    return array.tolist() if array.dtype == object else np.asarray(array)


def _as_tensors(value: Any) -> Any:
    if isinstance(value, Mapping | tuple | list):
        return _each(_as_tensors, value)
    return torch.from_numpy(value) if isinstance(value, np.ndarray) else value


def _each(function: Any, structure: Any) -> Any:
    if isinstance(structure, Mapping):
        return {name: function(value) for name, value in structure.items()}
    return getattr(structure, "_make", type(structure))(map(function, structure))
