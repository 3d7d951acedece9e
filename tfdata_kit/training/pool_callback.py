"""`ItemPoolCheckpoint`."""

from typing import Any

import keras

from tfdata_kit.errors import check_int
from tfdata_kit.io.filesystem import PathLike
from tfdata_kit.transforms.negatives.pool_files import (
    Pools,
    each_pool,
    pool_files,
    restore_item_pool,
    save_item_pool,
)


class ItemPoolCheckpoint(keras.callbacks.Callback):
    """A Keras callback that saves item pools during training and at its end.

    At the start it restores those of the optimizer's step, so load the model's checkpoint first.

    Args:
        pools: A pool, such as `dataset.item_pool`, or a list of pools.
        model_path: The directory for the files of `save_item_pool`.
        save_steps: Saves every so many optimizer steps. By default it saves only at the end.

    Example:
        >>> import os
        >>> saving = tk.ItemPoolCheckpoint(tk.create_item_pool(1, 1000), "run", save_steps=2)
        >>> batches = tk.load("clicks", batch_size=2, **columns)
        >>> history = tk.fit(new_model(), batches, callbacks=[saving], verbose=0)
        >>> sorted(os.listdir("run"))
        ['model.ckpt-2_item_pool_0_0_1', 'model.ckpt-3_item_pool_0_0_1']
    """

    def __init__(self, pools: Pools, model_path: PathLike, save_steps: int | None = None) -> None:
        super().__init__()
        self._pools, self._path = each_pool(pools), model_path
        self._save_steps = None if save_steps is None else check_int("save_steps", save_steps, 1)
        self._saved_step: int | None = None

    def _step(self) -> int:
        return int(self.model.optimizer.iterations.numpy())

    def _save(self) -> None:
        self._saved_step = self._step()
        save_item_pool(self._pools, self._saved_step, self._path)

    def on_train_begin(self, logs: Any = None) -> None:
        # In a second `fit`, or one that resumes, the live pool already holds what was saved.
        is_filled = self._saved_step is not None or all(p.is_from_checkpoint for p in self._pools)
        if not is_filled and self._step() and pool_files(self._path):
            restore_item_pool(self._pools, self._step(), self._path)
        self._saved_step = self._step()

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        if (
            self._save_steps
            and self._step() // self._save_steps > (self._saved_step or 0) // self._save_steps
        ):
            self._save()

    def on_train_end(self, logs: Any = None) -> None:
        self._save()
