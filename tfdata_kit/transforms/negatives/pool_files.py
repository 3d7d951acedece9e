"""Saves and restores item pools, under Monolith's file names."""

import os
import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf
from google.protobuf.message import DecodeError

from tfdata_kit.catalog.file_scan import iter_blocks
from tfdata_kit.errors import DataError, UsageError, check_int, warn_data
from tfdata_kit.formats.messages.item_pool_pb2 import ChannelCache
from tfdata_kit.formats.record_file import FileFormat
from tfdata_kit.formats.record_types import PbType
from tfdata_kit.formats.record_writer import RecordWriter
from tfdata_kit.io import filesystem
from tfdata_kit.pipeline.runtime.cluster import current_cluster
from tfdata_kit.transforms.negatives.item_pool import ItemPool

_NAME = re.compile(r"(?:model\.ckpt-(\d+)_)?item_pool_(\d+)_(\d+)_(\d+)(?:\.(\d+))?")
_PAYLOADS = FileFormat(PbType.TF_EXAMPLE, PbType.PLAINTEXT)
_NO_STEP = -1

Pools = ItemPool | Sequence[ItemPool]


class PoolFile(NamedTuple):
    path: str
    step: int
    worker: int
    shard: int
    workers: int
    pool: int  # Of several pools saved together, those after the first have a suffix.


def pool_files(model_path: filesystem.PathLike) -> list[PoolFile]:
    files = []
    for path in filesystem.glob(os.path.join(filesystem.normalize(model_path), "*item_pool_*")):
        if match := _NAME.fullmatch(os.path.basename(path)):
            step, worker, shard, workers, pool = match.groups()
            files.append(
                PoolFile(
                    path,
                    int(step or _NO_STEP),
                    int(worker),
                    int(shard),
                    int(workers),
                    int(pool or 0),
                )
            )
    return files


def each_pool(pools: Pools) -> Sequence[ItemPool]:
    listed = list(pools) if isinstance(pools, Sequence) else [pools]
    if not all(isinstance(pool, ItemPool) for pool in listed):
        raise UsageError(f"This takes item pools, such as dataset.item_pool, not {pools!r}.")
    return listed


def _is_in_graph(step: Any) -> bool:
    return tf.is_tensor(step) and not tf.executing_eagerly()


def _op(action: Callable[[Any], Any], step: Any) -> tf.Tensor:
    count = tf.numpy_function(lambda value: np.int64(action(value) or 0), [step], tf.int64)
    return tf.reshape(count, [])


def save_item_pool(
    pool: Pools, global_step: Any, model_path: filesystem.PathLike, nshards: int = 1
) -> tf.Operation | None:
    """Writes the items that `negative_gen` has pooled to files.

    The files are `<model_path>/model.ckpt-<step>_item_pool_<worker>_<shard>_<workers>`. The pool
    may be ahead of the training loop by the records that were prefetched.

    Args:
        pool: A pool, such as `dataset.item_pool`, or a list of pools.
        global_step: The training step, for the files' names.
        model_path: The directory to write into.
        nshards: How many files a pool's channels are spread over.

    Returns:
        None. If `global_step` is a tensor or variable of a graph, the op that saves.

    Example:
        >>> import os
        >>> tk.save_item_pool(tk.create_item_pool(1, 1000), 50, "run", nshards=2)
        >>> sorted(os.listdir("run"))
        ['model.ckpt-50_item_pool_0_0_1', 'model.ckpt-50_item_pool_0_1_1']
    """
    if _is_in_graph(global_step):
        return _op(lambda step: save_item_pool(pool, step, model_path, nshards), global_step).op
    step, (worker, workers) = check_int("global_step", int(global_step), 0), current_cluster()[:2]
    check_int("nshards", nshards, 1)
    earlier = [
        f
        for f in pool_files(model_path)
        if (f.step, f.worker, f.workers) == (step, worker, workers)
    ]
    for index, one in enumerate(each_pool(pool)):
        caches = one.channels()
        for shard in range(nshards):
            name = f"model.ckpt-{step}_item_pool_{worker}_{shard}_{workers}" + f".{index}" * bool(
                index
            )
            with RecordWriter(os.path.join(model_path, name), container="tfrecord") as writer:
                for cache in caches:
                    if cache.channel_id % 2**64 % nshards == shard:
                        writer.write(cache)
        stale = (f.path for f in earlier if f.pool == index and f.shard >= nshards)
        filesystem.remove(filesystem.normalize(model_path), map(os.path.basename, stale))
    return None


def restore_item_pool(
    pool: Pools,
    global_step: Any,
    model_path: filesystem.PathLike,
    nshards: int = 1,
    buffer_size: int = 10 << 20,
) -> int | tf.Tensor:
    """Adds the items that `save_item_pool` has written to a pool.

    Worker i reads the files of worker i modulo the saved count: those of `global_step`, or else its
    latest before that. Finding none is a warning.

    Args:
        pool, global_step, model_path: As in `save_item_pool`.
        nshards, buffer_size: Accepted for Monolith's sake. All shards are read, whatever these say.

    Returns:
        The number of items read. If `global_step` is a tensor or variable of a graph, a tensor of
        that number, and the items are added when it is run.

    Example:
        >>> records = tk.PBDataset("clicks", fields=tk.Fields(label="click", item_id="item"))
        >>> samples = records.negative_gen(1, item_features=["item"], negative_label=0, start_num=1)
        >>> epoch = list(samples)
        >>> tk.save_item_pool(samples.item_pool, 50, "run")
        >>> tk.restore_item_pool(tk.create_item_pool(1, 1000), 50, "run")
        3
    """
    if _is_in_graph(global_step):
        return _op(lambda step: restore_item_pool(pool, step, model_path), global_step)
    step, files = int(global_step), pool_files(model_path)
    counts = [f.workers for f in files if f.step == step] or [
        f.workers for f in files if f.step == _NO_STEP
    ]
    has_step = any(f.step == step for f in files)
    own = [
        f
        for f in files
        if counts
        and (f.workers, f.worker) == (counts[0], current_cluster().rank % max(counts[0], 1))
        and f.step <= (step if has_step else _NO_STEP)
    ]
    if not own:
        warn_data(f"{os.fspath(model_path)} has no item pool of step {step}.")
        return 0
    latest, total = max(f.step for f in own), 0
    for index, one in enumerate(each_pool(pool)):
        caches = [
            cache for f in own if (f.step, f.pool) == (latest, index) for cache in _read(f.path)
        ]
        one.add(caches)
        total += sum(len(cache.feature_datas) for cache in caches if cache.channel_id)
    return total


def _read(path: str) -> list[ChannelCache]:
    try:
        return [
            ChannelCache.FromString(record)
            for block in iter_blocks(path, _PAYLOADS)
            for record in block
        ]
    except DecodeError:
        raise DataError(f"{path} is not an item pool.") from None
