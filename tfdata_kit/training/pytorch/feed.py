"""`to_torch`.

TensorFlow cannot run in a forked process, and its datasets cannot be pickled. So the dataset stays
in the process that made it, and a `DataLoader`'s workers fetch their elements from there.
"""

from __future__ import annotations

import gc
import itertools
from collections.abc import Iterator
from typing import Any

import torch

from tfdata_kit.errors import UsageError
from tfdata_kit.training.pytorch.elements import as_tensors
from tfdata_kit.training.pytorch.loader_progress import LoaderProgress
from tfdata_kit.training.pytorch.worker_channel import WorkerChannel, receive


class TorchDataset(torch.utils.data.IterableDataset):
    def __init__(self, dataset: Any) -> None:
        from tfdata_kit.training.pytorch.passes import Passes  # Not in a worker: it has TensorFlow.

        self._passes = Passes(dataset)
        self._length = self._passes.length()
        self._channel = WorkerChannel(self._begin_for_workers)
        self._address, self._pass_count = self._channel.address, 0
        # A worker's own state, for torchdata: the pass's start, and how many elements it has given.
        self._in_worker: dict[str, Any] = {"start": None, "given": 0}
        self._resumes = False

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_channel": None, "_passes": None}

    def __len__(self) -> int:
        if self._length < 0:
            raise TypeError("The dataset's length is not known.")
        return self._length

    def __iter__(self) -> Iterator[Any]:
        worker = torch.utils.data.get_worker_info()
        if worker is None:
            return map(as_tensors, self._passes.begin())
        # Collecting an inherited TensorFlow object would wait for threads that are gone.
        gc.freeze()
        self._pass_count += 1
        epoch = (worker.seed - worker.id, self._pass_count)
        saved = self._in_worker if self._resumes else {"start": None, "given": 0}
        start, elements = receive(
            self._address, epoch, worker.id, worker.num_workers, saved["start"]
        )
        own = self._in_worker = {"start": start, "given": saved["given"]}
        self._resumes = False

        def counted(element: Any) -> Any:
            own["given"] += 1
            return as_tensors(element)

        return map(counted, itertools.islice(elements, own["given"], None))

    def _begin_for_workers(self, epoch: tuple[int, int], start: Any) -> tuple[Any, Iterator[Any]]:
        progress = LoaderProgress.find(self, epoch[0])
        if start:
            self._passes.load(start)
        elif progress and progress.asks_workers:
            start = self._passes.state_of_next()
        begun = self._passes.begin()
        begun.progress, begun.is_followed = progress, progress is not None
        return start, begun

    def state_dict(self) -> dict[str, Any]:
        """Returns the position after the last element that the trainer has got, for `torch.save`.

        What a `DataLoader`'s workers have fetched beyond that will come again. Once a loop over the
        dataset has ended, this is the start of the next epoch.

        Example:
            >>> batches = tk.to_torch(tk.load("clicks", batch_size=2))
            >>> loop = iter(batches)
            >>> first = next(loop)
            >>> restarted = tk.to_torch(tk.load("clicks", batch_size=2))
            >>> restarted.load_state_dict(batches.state_dict())
            >>> [x["item"].tolist() for x in restarted]
            [[9, 7], [8, 7]]
        """
        return dict(self._in_worker) if torch.utils.data.get_worker_info() else self._passes.state()

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Makes the next loop over the dataset go on from a saved position.

        The `DataLoader` may have any number of workers.

        Args:
            state: What `state_dict` returned.

        Example:
            >>> batches = tk.to_torch(tk.load("clicks", batch_size=2))
            >>> loop = iter(batches)
            >>> first = next(loop)
            >>> batches.load_state_dict(batches.state_dict())
            >>> len(list(batches)), len(list(batches))  # The rest of that epoch, and a whole one.
            (2, 3)
        """
        if torch.utils.data.get_worker_info():
            self._in_worker, self._resumes = state, True
        else:
            self._passes.load(state)
            self._length = self._passes.length()


def to_torch(dataset: Any) -> TorchDataset:
    """Makes a PyTorch `IterableDataset` of a `tf.data.Dataset`.

    Under a `DataLoader`, each element goes to exactly one worker. Give it `batch_size=None` if the
    elements are batches; their order is then kept.

    Args:
        dataset: Any `tf.data.Dataset` without sparse tensors.

    Returns:
        A dataset of PyTorch tensors, in the same structure. Strings stay `bytes`, and a ragged
        tensor becomes a list of its rows. Its `state_dict` and `load_state_dict` resume a loop as
        `Checkpoint` does.

    Example:
        >>> for x, y in tk.to_torch(tk.load("clicks", label="click", batch_size=4)):
        ...     print(x["item"], y)
        tensor([7, 8, 9, 7]) tensor([0, 1, 1, 0])
        tensor([8, 7]) tensor([1, 0])
    """
    if not hasattr(dataset, "element_spec"):
        raise UsageError(f"to_torch takes a tf.data.Dataset, not {type(dataset).__name__}.")
    return TorchDataset(dataset)
