"""Hands a session's messages on to TensorFlow, and accounts for each."""

from __future__ import annotations

import copy
import math
import threading
from collections import Counter
from collections.abc import Iterable
from typing import Any

import tensorflow as tf

from tfdata_kit.catalog.schema import Schema
from tfdata_kit.errors import DataError, UsageError, warn_data
from tfdata_kit.native.ops.python_callback import (
    PythonCallback,
    Reply,
    Request,
    new_token,
    release_dropped,
)
from tfdata_kit.native.outputs import Output
from tfdata_kit.native.records import Records
from tfdata_kit.pipeline.counters import Counters
from tfdata_kit.pipeline.external_state import ExternalState, Pieces
from tfdata_kit.pipeline.info import RecordInfo
from tfdata_kit.pipeline.runtime.stepping import stepped_blocks
from tfdata_kit.sources.kafka.clients.protocol import Client, Messages, Offsets, describe
from tfdata_kit.sources.kafka.expectation import Expectation
from tfdata_kit.sources.kafka.plan import KafkaPlan
from tfdata_kit.sources.kafka.position import Position
from tfdata_kit.sources.kafka.session import Session

# After this long an empty block goes out, so that saving, Ctrl-C and exit need not wait.
_WAIT_SECONDS = 0.1
_NOTHING = Records.join([])
_ANY_TOKEN = -1


class KafkaSource(Counters):
    """The graph holds only its id, and so no secret."""

    shares_itself = repeats_errors = True
    uncacheable = "a topic's records change"

    def __init__(self, client_type: type[Client], plan: KafkaPlan) -> None:
        super().__init__("kafka")
        placement, pace, decoder, skips_corrupt, schema = plan
        share = placement.share
        facts = {"topics": set(placement.topics), "variant_type": decoder.input_type.name}
        self.facts = {**facts, "shard_index": share.start, "shard_num": share.step}.copy
        self.is_whole = placement.is_range and share.step == 1
        self.is_divided = not self.is_whole
        self._client_type, self._placement, self._pace = client_type, placement, pace
        self._decoder, self._skips_corrupt = decoder, skips_corrupt
        self._expected, self._warned = Expectation(decoder.output_type, schema), set[str]()
        self._changed, self._reading = threading.Condition(), threading.RLock()
        self._position, self._tally = Position(), Counter[str]()
        self._session: Session | None = None
        self._token = 0
        self._is_restored = self._is_mid_pass = False
        self._saved: Offsets | None = None  # None unless a checkpoint looks after the offsets.

    def blocks(self) -> tf.data.Dataset:
        def call(state: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            numbers = tf.stack([tf.constant(self.id, tf.int64), state[0]])
            return _READ.with_state({}, tf.zeros([0], tf.string), numbers)

        return self.marked(stepped_blocks(call))

    def on_batches(self, info: RecordInfo, schema: Schema, outputs: Iterable[Output]) -> None:
        self._expected.add(info, schema, outputs)

    def read(self, token: int) -> Reply:
        """`token` is from the iterator's last reply, or 0."""
        with self._reading:
            if token and self._token not in (token, _ANY_TOKEN):
                raise UsageError(
                    "A newer iterator has taken over this Kafka dataset. To read a topic twice at "
                    "once, make two datasets; to divide it, use split_flow."
                )
            records = self._next_block() if token else self._begin_pass()
            if records is None:
                self._end_pass()
            own = self._token = new_token(lambda: self._on_dropped(own))
            return Reply(records or _NOTHING, [own, records is None])

    def _on_dropped(self, token: int) -> None:
        if token == self._token and (session := self._session):
            session.close(0)

    def _close(self) -> None:
        if session := self._session:
            session.close()
            self._tally["repeated"] += sum(session.exposed.values())
        self._session = None

    def _begin_pass(self) -> Records:
        self._close()
        # A copy, since a consumer that is slow to close still uses the old one.
        position = self._position = copy.deepcopy(self._position)
        rewinds = position.replays or (self._placement.is_range and self._placement.is_bounded)
        if not rewinds and self.feeds_buffer and self._is_mid_pass:
            warn_data(
                "A new iterator of this Kafka dataset skips the records that were in the last "
                "one's shuffle buffer. Keep one iterator."
            )
        self._is_mid_pass = False
        if not rewinds:
            self._tally["repeated"] += sum(
                at - position.done[p] for p, at in position.handed.items()
            )
        position.handed = dict(position.firsts if rewinds else position.done)
        position.done, position.records = dict(position.handed), 0
        return _NOTHING

    def _end_pass(self) -> None:
        self._close()
        position, self._is_mid_pass = self._position, False
        if self._placement.is_bounded and not position.replays:
            position.ends, position.replays = position.given_up | position.handed, True

    def _next_block(self) -> Records | None:
        position, limit = self._position, self._placement.max_records
        session = self._session or self._open()
        room = math.inf if limit is None else limit - position.records
        with self._changed:
            position.done |= position.handed
            if room <= 0:
                return None
            if not session.waiting:
                if session.error:
                    raise session.error
                if session.is_finished:
                    return None
                self._changed.wait(_WAIT_SECONDS)
                return _NOTHING
            messages = session.waiting[0]
        records, count = self._decode(messages, room)
        with self._changed:
            if not session.waiting or session.waiting[0] is not messages:
                return _NOTHING  # A rebalance has taken some of them away.
            session.waiting.popleft()
            if count < len(messages):
                session.waiting.appendleft(messages.take(slice(count, None)))
                messages = messages.take(slice(count))
            position.handed |= messages.ends
            position.records += len(records)
            self._is_mid_pass = True
            self._tally.update({"in": count, "out": len(records)})
            self._changed.notify_all()
        return records

    def _open(self) -> Session:
        position = self._position

        def safe_offsets() -> Offsets:
            return position.done if self._saved is None else self._saved

        known_wins, self._is_restored = self._is_restored, False
        reading = (self._client_type, self._placement, self._pace, position, self._changed)
        self._session = Session(*reading, safe_offsets, known_wins, release_dropped)
        return self._session

    def _decode(self, messages: Messages, room: float) -> tuple[Records, int]:
        """The records of the first messages, and how many messages that were."""
        parts: list[Records] = []
        done, size = 0, len(messages)
        while done < len(messages) and room > 0:
            # Halving finds a bad message, or the one that fills the room, in a few tries.
            some = (
                messages
                if size == len(messages) and not done
                else messages.take(slice(done, done + size))
            )
            try:
                records, empty = self._records(some)
                if len(some) > 1 and len(records) + (some is not messages) > room:
                    raise DataError("too many records")
            except DataError as error:
                if len(some) > 1:
                    size = len(some) // 2
                    continue
                place = _place(some, 0)
                if self._skips_corrupt:
                    self._tally["corrupt"] += 1
                    self._warn_once(
                        "corrupt", f"Skipped {place}: {error}. stats() counts any more."
                    )
                elif done:
                    break
                else:
                    raise DataError(f"{place}: {error}, or pass on_corrupt='skip'.") from None
            else:
                parts.append(records)
                self._count_empty(some, empty)
                room, size = room - len(records), 2 * size
            done += len(some)
        return Records.join(parts), done

    def _records(self, messages: Messages) -> tuple[Records, int]:
        """As `Decoder.decode`, but refuses what would fail a whole batch too."""
        if messages.fault:
            raise DataError(f"{messages.fault}. Start after that batch")
        records, empty = self._decoder.decode(messages.values)
        if "misfit" not in self._warned and (misfit := self._expected.misfit(records)):
            if self._skips_corrupt or self._expected.is_certain or len(messages) > 1:
                raise DataError(misfit)
            advice = "It fails its batch, unless a step before that drops or mends it"
            self._warn_once("misfit", f"{_place(messages, 0)}: {misfit}. {advice}.")
        return records, empty

    def _count_empty(self, messages: Messages, count: int) -> None:
        self._tally["empty"] += count
        if count and not self._decoder.drops_empty:
            self._warn_once(
                "empty",
                f"{_place(messages, int(messages.values.sizes.argmin()))} is a tombstone or has "
                "an empty value, so it gives no record. stats() counts any more as dropped. With "
                "filter_empty=True, there is no warning.",
            )

    def _warn_once(self, kind: str, text: str) -> None:
        if kind not in self._warned:
            self._warned.add(kind)
            warn_data(text)

    def stats(self) -> dict[str, Any]:
        """`in` counts messages, and `out` records."""
        tally, session = self._tally, self._session
        counts = {
            "in": tally["in"],
            "out": tally["out"],
            "dropped": tally["empty"] + tally["corrupt"],
        }
        repeated = tally["repeated"] + (sum(list(session.exposed.values())) if session else 0)
        extras = {"generated": 0, "corrupt": tally["corrupt"], "repeated": repeated}
        return {"stage": self.name, **counts, **extras}

    def version(self) -> object:
        return self._tally["in"]

    def save(self) -> Pieces:
        with self._changed:
            return {"progress.json": self._position.to_json()}

    def restore(self, state: Pieces) -> None:
        with self._reading:
            self._close()
            self._position = Position.from_json(state["progress.json"])
            self._token, self._is_restored = _ANY_TOKEN, True
            self.on_saved(state)

    def on_tracked(self) -> None:
        if self._saved is None:
            self._saved = dict(self._position.done)

    def on_saved(self, state: Pieces) -> None:
        self._saved = Position.from_json(state["progress.json"]).done


def _place(messages: Messages, index: int) -> str:
    partition, offset = messages.place(index)
    return f"Kafka's {describe(partition)}, offset {offset}"


def _read(request: Request) -> Reply:
    release_dropped()
    identifier, token = request.numbers.tolist()
    if (source := ExternalState.find(identifier)) is None:
        raise UsageError("A Kafka dataset can be read only in the process that made it.")
    return source.read(token)


_READ = PythonCallback("read_kafka", _read)
