"""`start=` and `end=`."""

from __future__ import annotations

import datetime
import time
from collections.abc import Mapping
from typing import Any

from tfdata_kit.errors import DataError, UsageError, check_int, closest, unknown_name
from tfdata_kit.sources.kafka.clients.protocol import (
    EARLIEST,
    EMBEDDED_ID,
    LATEST,
    Client,
    Offsets,
    Partition,
    describe,
)
from tfdata_kit.sources.kafka.clients.settings import Connection

# A time in milliseconds, EARLIEST, LATEST, or offsets.
Bound = int | Offsets


def bound_of(name: str, value: Any, topics: list[str]) -> Bound | None:
    if value is None:
        return None
    if isinstance(value, str) and value in ("earliest", "latest"):
        return EARLIEST if value == "earliest" else LATEST
    if isinstance(value, datetime.datetime):
        return max(round(value.timestamp() * 1000), 0)
    if isinstance(value, Mapping) and value:
        keys = [key if isinstance(key, tuple) else (*topics, key) for key in value]
        if all(len(key) == 2 and key[0] in topics for key in keys):
            return {
                (topic, check_int(f"A partition in {name}", number, 0)): check_int(
                    f"An offset in {name}", offset, 0
                )
                for (topic, number), offset in zip(keys, value.values(), strict=True)
            }
        for key in keys:
            if len(key) == 2 and key[0] not in topics:
                raise UsageError(f"{name}=: {unknown_name('topic', key[0], topics)}")
    close = closest(str(value).lower(), ("earliest", "latest"), cutoff=0.7)
    raise UsageError(
        f"{name}= takes 'earliest', 'latest', a datetime, or offsets as {{(topic, partition): "
        f"offset}} or for one topic {{partition: offset}}, not {value!r}."
        + (f" Did you mean {close!r}?" if close else "")
    )


def is_in_future(bound: Bound) -> bool:
    """By more than clocks usually differ."""
    return isinstance(bound, int) and bound / 1000 > time.time() + 60


def resolve(
    bound: Bound, partitions: list[Partition], client: Client, connection: Connection
) -> Offsets:
    """Only stated offsets may leave out a partition."""
    timeout = connection.timeout
    if not isinstance(bound, int):
        return {partition: bound[partition] for partition in partitions if partition in bound}
    if bound < 0:
        return client.offsets_at(partitions, bound, timeout)
    # The end first: a message that comes between the two requests is then not passed over.
    ends = client.offsets_at(partitions, LATEST, timeout)
    if not client.cluster_id().startswith(EMBEDDED_ID):
        return ends | client.offsets_at(partitions, bound, timeout)
    from tfdata_kit.sources.kafka.clients.embedded import (
        offsets_by_reading,  # Needs confluent-kafka.
    )

    lows = client.offsets_at(partitions, EARLIEST, timeout)
    return ends | offsets_by_reading(connection.servers, lows, bound, timeout)


def check_known(bound: Bound | None, partitions: list[Partition]) -> None:
    for partition in bound if isinstance(bound, dict) else ():
        if partition not in partitions:
            raise UsageError(f"There is no {describe(partition)}.")


def check_kept(offsets: Offsets, client: Client, timeout: float) -> None:
    lows, highs = (client.offsets_at(offsets, edge, timeout) for edge in (EARLIEST, LATEST))
    for partition, offset in offsets.items():
        low, high = lows[partition], highs[partition]
        if not low <= offset <= high:
            cause = f"retention has removed {low - offset:,} unread messages"
            raise DataError(
                f"Kafka's {describe(partition)} has the offsets {low} to {high}, but reading was "
                f"to go on at {offset}: {cause if offset < low else 'that is past its end'}. To go "
                f"on anyway, pass start={{{partition!r}: {low}}}, without an old checkpoint."
            )
