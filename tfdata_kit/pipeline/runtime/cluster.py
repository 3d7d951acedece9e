"""This process's place in the cluster that `TF_CONFIG` describes."""

import json
import os
import zlib
from typing import NamedTuple

from tfdata_kit.errors import UsageError

_TRAINERS = ("chief", "master", "worker")


class Cluster(NamedTuple):
    """Attributes:
    rank: Among the trainers, with the chief first. 0 for a process that is no trainer.
    seed: A number that all trainers agree on.
    """

    rank: int = 0
    trainers: int = 1
    is_trainer: bool = True
    has_parameter_servers: bool = False
    seed: int = 0


def current_cluster() -> Cluster:
    text = os.environ.get("TF_CONFIG") or "{}"
    try:
        config = json.loads(text)
        jobs, task = config.get("cluster", {}), config.get("task", {})
        trainers = [(job, i) for job in _TRAINERS for i in range(len(jobs.get(job, ())))]
        if not trainers:
            return Cluster()
        own = (task.get("type"), int(task.get("index", 0)))
        rank = trainers.index(own) if own[0] in _TRAINERS else 0
    except (ValueError, TypeError, AttributeError):
        raise UsageError(
            f"TF_CONFIG must be JSON with a cluster, and a task that is in it, unlike {text!r}."
        ) from None
    seed = zlib.crc32(json.dumps(jobs, sort_keys=True).encode())
    return Cluster(rank, len(trainers), own in trainers, "ps" in jobs, seed)
