"""Which records belong to this worker."""

from __future__ import annotations

import logging
import sys
from typing import Any, NamedTuple

from tfdata_kit.errors import UsageError, check_int, counted, unknown_name, warn_data
from tfdata_kit.pipeline.runtime.cluster import current_cluster

SHARE_KEYWORDS = ("shard_index", "shard_num", "input_context", "remainder")
_REMAINDERS = ("keep", "drop", "pad")


class Share(NamedTuple):
    """This worker is number `number` of `workers`."""

    number: int = 0
    workers: int = 1
    remainder: str = "keep"

    @classmethod
    def of(cls, keywords: dict[str, Any], follows_cluster: bool) -> Share:
        number, workers, context, remainder = map(keywords.get, SHARE_KEYWORDS)
        remainder = remainder or "keep"
        if remainder not in _REMAINDERS:
            raise unknown_name("remainder choice", remainder, _REMAINDERS)
        if context is not None:
            if not hasattr(context, "input_pipeline_id"):
                raise UsageError(f"input_context= takes an InputContext, not {context!r}.")
            if (number, workers) != (None, None):
                raise UsageError("Pass input_context, or shard_index and shard_num, not both.")
            number, workers = context.input_pipeline_id, context.num_input_pipelines
        elif None in (number, workers) and workers != 1 and follows_cluster:
            number, workers = _from_cluster(number, workers)
        workers = check_int("shard_num", 1 if workers is None else workers, 1)
        number = check_int("shard_index", 0 if number is None else number, 0)
        if number >= workers:
            raise UsageError(f"shard_index must be below shard_num ({workers}), not {number}.")
        return cls(number, workers, remainder)

    @property
    def is_even(self) -> bool:
        return self.workers > 1 and self.remainder != "keep"

    @property
    def turns(self) -> slice:
        """This worker's part of things that are dealt out one by one."""
        return slice(self.number, None, self.workers)

    def span(self, total: int) -> tuple[int, int]:
        """This worker's stretch of `total` records."""
        start, end = (total * i // self.workers for i in (self.number, self.number + 1))
        size, left_over = divmod(total, self.workers)
        if self.remainder == "keep" or not left_over:
            return start, end
        if self.remainder == "drop":
            return self.number * size, (self.number + 1) * size
        start = min(start, total - size - 1)
        return start, start + size + 1

    def announced_span(self, total: int) -> tuple[int, int]:
        """`span`, with a warning that counts the records that the workers drop or repeat."""
        start, end = self.span(total)
        if self.remainder != "keep" and (extra := (end - start) * self.workers - total):
            verb = "drops" if extra < 0 else "repeats"
            warn_data(
                f"remainder={self.remainder!r} {verb} {counted(abs(extra), 'record')} of "
                f"{total:,}, so that each of {self.workers} workers reads {end - start:,}."
            )
        return start, end


def _from_cluster(number: Any, workers: Any) -> tuple[Any, Any]:
    cluster = current_cluster()
    # ParameterServerStrategy's chief traces one dataset function for all workers.
    tf = sys.modules.get("tensorflow")
    is_for_others = cluster.has_parameter_servers and tf and not tf.executing_eagerly()
    if cluster.trainers == 1 or not cluster.is_trainer or is_for_others:
        return number, workers
    if workers not in (None, cluster.trainers):
        raise UsageError(
            f"TF_CONFIG has {cluster.trainers} trainers, so shard_num={workers} needs shard_index."
        )
    number = cluster.rank if number is None else number
    logging.getLogger("tfdata_kit").warning(
        "Reading as worker %s of %d, as TF_CONFIG says. Pass shard_num=1 to read everything.",
        number,
        cluster.trainers,
    )
    return number, cluster.trainers
