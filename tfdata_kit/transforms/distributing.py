"""Runs a dataset on the tf.data service."""

import dataclasses
import socket
import time
from typing import Any

import tensorflow as tf

from tfdata_kit.errors import UsageError
from tfdata_kit.io.json_values import digest
from tfdata_kit.pipeline.blocks import BlockPipeline
from tfdata_kit.pipeline.dataset import RecordDataset
from tfdata_kit.pipeline.external_state import ExternalState
from tfdata_kit.pipeline.runtime.graph_mode import value_of
from tfdata_kit.pipeline.runtime.private_tf import graph_function, keep_with_dataset
from tfdata_kit.pipeline.runtime.service_graph import for_service, safe_zip
from tfdata_kit.pipeline.tracked import external_state_of
from tfdata_kit.transforms.transform import Transform

_service = tf.data.experimental.service
_CONNECT_SECONDS = 30


def distributed(
    dataset: tf.data.Dataset,
    target: str,
    job_name: str | None,
    max_outstanding_requests: int | None,
    *,
    is_shared: bool,
) -> tf.data.Dataset:
    """`is_shared` says that the trainers have divided the input already."""
    states = external_state_of(dataset)
    if job_name and any(p.shares_itself for p in states) and any(p.is_whole for p in states):
        raise UsageError(
            "The service cannot read Kafka, and only a consumer group shares itself, so each "
            "trainer would get the same records. Give the other sources shard_index and shard_num."
        )
    if is_shared or any(state.shares_itself for state in states):
        return dataset
    for state in states:
        if state.undistributable:
            raise UsageError(f"This dataset cannot be distributed: {state.undistributable}.")

    elements = dataset.blocks if isinstance(dataset, RecordDataset) else dataset
    elements = for_service(_after_preparation(elements, states))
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
    state = ExternalState("distribute")
    state.is_divided = job_name is not None
    state.unsavable = "the tf.data service cannot save its position"
    state.undistributable = "it is distributed already"
    state.uncacheable = "the tf.data service gives each trainer other records in each epoch"
    # Workers in this process use the very counters.
    remote = state.marked(keep_with_dataset(remote, dataset))
    if isinstance(dataset, RecordDataset):
        info = dataclasses.replace(dataset.info, counters=())
        return RecordDataset(BlockPipeline.of_blocks(remote, info))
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
    step = Transform("distribute", None)
    text = f"the job {job_name!r} has given this trainer nothing. Did an earlier run use that name?"
    step.at_end = lambda counts: None if counts["in"] else text

    @graph_function
    def count(*element: Any) -> tf.Tensor:
        # By a value that varies, or the count would be folded away.
        return step.count_verdicts(tf.timestamp() > 0)

    counted = step.then_warn(remote.filter(count))
    return keep_with_dataset(counted, step)


def _after_preparation(elements: tf.data.Dataset, states: list[ExternalState]) -> tf.data.Dataset:
    # Every worker reads all of a random dataset, and `zip` asks its inputs in order.
    steps = [tf.data.Dataset.random(0).map(step) for state in states if (step := state.on_worker())]
    if not steps:
        return elements

    @graph_function
    def last(*zipped: Any) -> Any:
        return zipped[-1]

    return safe_zip(*steps, elements).map(last)
