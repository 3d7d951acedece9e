"""`LoaderProgress`: the only use of PyTorch's private names."""

from __future__ import annotations

import gc
from typing import Any

from torch.utils.data import dataloader


class LoaderProgress:
    """How far the trainer is in one pass of a `DataLoader` with workers, who are further.

    Only the loader's iterator knows, and it tells its dataset nothing. So this finds it, and keeps
    its attributes, which outlast it when a loop is left with `break`.
    """

    def __init__(self, iterator: Any) -> None:
        self._live = vars(iterator)
        sampler = self._live["_index_sampler"]
        self._per_batch, self._workers = getattr(sampler, "batch_size", 1), iterator._num_workers
        self.asks_workers = type(iterator).__module__.startswith("torchdata.")

    @classmethod
    def find(cls, dataset: Any, seed: int) -> LoaderProgress | None:
        """Of the loader that has given its workers this base seed, if it keeps their order."""
        for found in gc.get_objects():
            if issubclass(type(found), dataloader._BaseDataLoaderIter):
                own = vars(found)
                is_it = own.get("_dataset") is dataset and own.get("_base_seed") == seed
                if is_it and own.get("_in_order", True):
                    return cls(found)
        return None

    def has_used(self, index: int) -> bool:
        """The workers get the elements in turn, and the loader takes their batches in turn."""
        turn, worker = divmod(index, self._workers)
        return turn // self._per_batch * self._workers + worker < self._live["_num_yielded"]

    @property
    def has_ended(self) -> bool:
        """Until it has told the trainer so, it waits for some reply."""
        return 0 < self._live["_send_idx"] <= self._live["_rcvd_idx"]
