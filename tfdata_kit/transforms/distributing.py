"""`distribute`."""

import dataclasses
import socket
import time
from typing import Any

import tensorflow as tf

from tfdata_kit.errors import UsageError, check_int, suggests_keywords
from tfdata_kit.monolith.flags import or_flag
from tfdata_kit.pipeline.dataset import RecordDataset
from tfdata_kit.pipeline.external_state import ExternalState, digest, external_state_of
from tfdata_kit.pipeline.runtime.graph_mode import value_of
from tfdata_kit.pipeline.runtime.private_tf import graph_function, keep_with_dataset
from tfdata_kit.pipeline.runtime.service_graph import for_service, safe_zip
from tfdata_kit.transforms.transform import Transform

_service = tf.data.experimental.service
_CONNECT_SECONDS = 30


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
) -> tf.data.Dataset:
    """Runs the dataset on the workers of a tf.data service. Each element reaches one trainer.

    The dispatcher hands each file or block to the worker that asks first. The order is not
    repeatable, and the iterator cannot be checkpointed. Kafka's consumer groups share a topic
    already, so such a dataset is returned as it is.

    Args:
        target: The dispatcher, as "host:port" or "grpc://host:port".
        job_name: Trainers that pass one name share the dataset that the first of them passed.
            The dispatcher remembers which passes are done, so use a new name for each run.
        num_worker: How many trainers there are. A lone one needs no job name.
        queue_device: Accepted for Monolith's sake. It has no effect.
        max_outstanding_requests: Elements, or blocks of records, that are fetched ahead.
    """
    if not isinstance(target, str):
        raise UsageError(f"target must be the dispatcher's host:port, not {target!r}.")
    if num_worker is not None:
        check_int("worker_idx", worker_idx, 0, check_int("num_worker", num_worker, 1) - 1)
    if num_worker == 1:
        job_name = None
    elif num_worker and not job_name:
        raise UsageError("Several trainers need a job_name, or each would get every record.")
    parts = external_state_of(dataset)
    if job_name and any(p.shares_itself for p in parts) and any(p.is_whole for p in parts):
        raise UsageError(
            "The service cannot read Kafka, and only a consumer group shares itself, so each "
            "trainer would get the same records. Give the other sources shard_index and shard_num."
        )
    has_kafka_flags = all(or_flag(None, flag) for flag in ("kafka_topics", "kafka_group_id"))
    if has_kafka_flags or any(part.shares_itself for part in parts):
        return dataset
    for part in parts:
        if part.undistributable:
            raise UsageError(f"This dataset cannot be distributed: {part.undistributable}.")

    elements = dataset.blocks if isinstance(dataset, RecordDataset) else dataset
    elements = for_service(_after_preparation(elements, parts))
    _wait_for_dispatcher(target)
    registered = _service.register_dataset(
        target, elements, dataset_id=job_name and digest(job_name)
    )
    remote = _service.from_dataset_id(
        _service.ShardingPolicy.DYNAMIC,
        target,
        value_of(registered).decode(),
        elements.element_spec,
        job_name,
        max_outstanding_requests=max_outstanding_requests,
    )
    if job_name:
        remote = _warning_if_empty(remote, job_name)
    part = ExternalState("distribute")
    part.unsavable = "the tf.data service cannot save its position"
    part.undistributable = "it is distributed already"
    # Workers in this process use the very counters.
    remote = part.marked(keep_with_dataset(remote, dataset))
    if isinstance(dataset, RecordDataset):
        return RecordDataset(remote, dataclasses.replace(dataset.info, counters=()))
    return remote


def _wait_for_dispatcher(target: str) -> None:
    """TensorFlow would try for ever, and ignore Ctrl-C."""
    host, _, port = target.rpartition("://")[2].rpartition(":")
    if not host or not port.isdecimal():
        raise UsageError(f"target must be the dispatcher's host:port, not {target!r}.")
    deadline = time.monotonic() + _CONNECT_SECONDS
    while True:
        try:
            return socket.create_connection((host.strip("[]"), int(port)), 5).close()
        except OSError as error:
            if time.monotonic() > deadline:
                raise ConnectionError(
                    f"No dispatcher has answered at {target} for {_CONNECT_SECONDS} s ({error}). "
                    "Start one with `tfdata-kit serve dispatcher`."
                ) from None
            time.sleep(0.2)


def _warning_if_empty(remote: tf.data.Dataset, job_name: str) -> tf.data.Dataset:
    stage = Transform("distribute", None)
    text = f"the job {job_name!r} has given this trainer nothing. Did an earlier run use that name?"
    stage.at_end = lambda counts: None if counts["in"] else text

    @graph_function
    def count(*element: Any) -> tf.Tensor:
        # By a value that varies, or the count would be folded away.
        return stage.count_verdicts(tf.timestamp() > 0)

    counted = stage.then_warn(remote.filter(count))
    return keep_with_dataset(counted, stage)


def _after_preparation(elements: tf.data.Dataset, parts: list[ExternalState]) -> tf.data.Dataset:
    # Every worker reads all of a random dataset, and `zip` asks its inputs in order.
    steps = [tf.data.Dataset.random(0).map(step) for part in parts if (step := part.on_worker())]
    if not steps:
        return elements

    @graph_function
    def last(*zipped: Any) -> Any:
        return zipped[-1]

    return safe_zip(*steps, elements).map(last)
