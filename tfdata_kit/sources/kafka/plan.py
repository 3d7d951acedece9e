"""`KafkaPlan`: what a Kafka source will read, as a plain value that needs no TensorFlow."""

from typing import Any, NamedTuple

from tfdata_kit.catalog.schema import Schema
from tfdata_kit.errors import UsageError, check_int
from tfdata_kit.sources.kafka.bounds import bound_of
from tfdata_kit.sources.kafka.clients.settings import Connection, warn_unused
from tfdata_kit.sources.kafka.decoding import Decoding
from tfdata_kit.sources.kafka.placement import Placement
from tfdata_kit.sources.kafka.session import Pace
from tfdata_kit.sources.share import Share


class KafkaPlan(NamedTuple):
    placement: Placement
    pace: Pace
    decoder: Decoding
    skips_corrupt: bool
    schema: Schema


def plan_partitions(
    connection: Connection,
    topics: list[str],
    start: Any,
    end: Any,
    max_records: int | None,
    keywords: dict[str, Any],
) -> Placement:
    bounds = (bound_of("start", start, topics), bound_of("end", end, topics))
    if isinstance(start, str) and connection.reset not in (None, start):
        warn_unused("auto.offset.reset", connection.reset, f"start={start!r} decides that")
    limit = None if max_records is None else check_int("max_records", max_records, 1)
    whole = Placement(connection, topics, *bounds, limit, slice(None))
    share = Share.of(keywords, follows_cluster=whole.is_range)
    if share.workers > 1 and not whole.is_range:
        raise UsageError("The group shares the partitions by itself, so leave out shard_num.")
    return Placement(connection, topics, *bounds, limit, share.turns)
