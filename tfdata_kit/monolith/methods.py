"""Makes the transforms methods of every `tf.data.Dataset`, as programs for Monolith expect."""

from typing import Any

import tensorflow as tf

from tfdata_kit.errors import UsageError, check_int, suggests_keywords
from tfdata_kit.monolith.flags import read_flags
from tfdata_kit.monolith.transform.dataset import TransformDataset
from tfdata_kit.monolith.windows import merged_window
from tfdata_kit.pipeline.runtime.private_tf import attach_method
from tfdata_kit.transforms.distributing import distributed
from tfdata_kit.transforms.downsampling import DownsampleDataset
from tfdata_kit.transforms.flows.merging import MergeFlowDataset
from tfdata_kit.transforms.flows.splitting import SplitFlowDataset
from tfdata_kit.transforms.negatives.dataset import negative_gen
from tfdata_kit.transforms.reweighting import InstanceReweightDataset


@suggests_keywords()
def distribute(
    dataset: tf.data.Dataset,
    target: str,
    *,
    job_name: str | None = None,
    num_worker: int | None = None,
    worker_idx: int = 0,
    queue_device: str = "/device:CPU:0",
    max_outstanding_requests: int | None = None,
    window_size: int | None = None,
) -> tf.data.Dataset:
    """Runs a dataset on the workers of a tf.data service, so each element reaches one trainer.

    `dataset.distribute(...)` does the same. The dispatcher hands each file or block to the worker
    that asks first. The order is not repeatable, and the iterator cannot be checkpointed. Kafka's
    consumer groups divide a topic already, so such a dataset is returned as it is.

    Args:
        dataset: The dataset to run.
        target: The dispatcher, as "host:port" or "grpc://host:port".
        job_name: Trainers that give one name read between them the dataset that the first of them
            gave. The dispatcher remembers which epochs are done, so use a new name for each run.
        num_worker: How many trainers there are. A lone one needs no job name.
        worker_idx: Which of the trainers this is. It is checked, and has no other effect.
        queue_device: Accepted for Monolith's sake. It has no effect.
        max_outstanding_requests: How many elements, or blocks of records, are fetched ahead.
        window_size: Applies `merged_window` to what this trainer receives.

    Returns:
        A dataset of the elements that this trainer receives.

    Example:
        >>> records = tk.PBDataset(["clicks"], use_data_service=True)
        >>> own = records.distribute("HOST:5050", job_name="run-7", num_worker=2)  # doctest: +SKIP
        >>> try:
        ...     records.distribute("127.0.0.1:5050", num_worker=2)
        ... except tk.UsageError as error:
        ...     print(error)
        Several trainers need a job_name, or each would get every record.
    """
    if not isinstance(target, str):
        raise UsageError(f"target must be the dispatcher's host:port, not {target!r}.")
    if num_worker is not None:
        check_int("worker_idx", worker_idx, 0, check_int("num_worker", num_worker, 1) - 1)
    if num_worker == 1:
        job_name = None
    elif num_worker and not job_name:
        raise UsageError("Several trainers need a job_name, or each would get every record.")
    flags = read_flags()
    is_shared = bool(flags.kafka_topics and flags.kafka_group_id)
    if window_size is not None:
        merged_window(dataset, window_size)  # Refuses what it cannot join, before a job begins.
    own = distributed(dataset, target, job_name, max_outstanding_requests, is_shared=is_shared)
    return own if window_size is None else merged_window(own, window_size)


def transform(dataset: tf.data.Dataset, t: Any, *args: Any, **kwargs: Any) -> TransformDataset:
    """Applies a `Transform` to the records, as `TransformDataset` does.

    Args:
        t: The `Transform`.
        *args, **kwargs: `TransformDataset`'s `variant_type` and `fields`.

    Returns:
        A `TransformDataset`.

    Example:
        >>> from tfdata_kit.monolith.transform.transforms import FilterByValue
        >>> len(list(tk.PBDataset("clicks").transform(FilterByValue("user", "eq", "bob"))))
        2
    """
    return TransformDataset(dataset, t, *args, **kwargs)


attach_method("instance_reweight", InstanceReweightDataset)
attach_method("negative_gen", negative_gen)
attach_method("downsample", DownsampleDataset)
attach_method("transform", transform)
attach_method("merged_window", merged_window)
attach_method("distribute", distribute)
attach_method("split_flow", SplitFlowDataset)
attach_method("merge_flow", MergeFlowDataset)
