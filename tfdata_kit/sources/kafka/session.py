"""One consumer, on its own thread, which keeps a few polls ready."""

from __future__ import annotations

import atexit
import contextlib
import threading
import time
import weakref
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

from tfdata_kit.errors import DataError, UsageError
from tfdata_kit.sources.kafka.bounds import check_kept
from tfdata_kit.sources.kafka.clients.protocol import (
    EARLIEST,
    LATEST,
    Client,
    Damage,
    Messages,
    OffsetGone,
    Offsets,
    Partition,
)
from tfdata_kit.sources.kafka.placement import Placement
from tfdata_kit.sources.kafka.position import Position

_POLL_SECONDS = 0.05
_POLLS_AHEAD = 8
# Pausing throws away what the client has fetched, so it waits until the trainer is clearly busy.
_PAUSE_AFTER_SECONDS = 1.0
_PROBE_SECONDS = 2.0
_CLOSE_SECONDS = 3.0
_GROWTH_SECONDS = 5.0  # Between looks for new partitions, where no group does that.
_sessions: weakref.WeakSet[Session] = weakref.WeakSet()


@dataclass(frozen=True)
class Pace:
    """`silence` ends the dataset, and `outage` fails it. Both are seconds."""

    poll_size: int
    silence: float
    outage: float


class Session:
    """Other threads use `waiting`, `owned` and `position` while holding `changed`.

    Args:
        safe_offsets: What may be committed.
        known_wins: The offsets of `position` are a checkpoint's.
        on_turn: Called between polls.

    Attributes:
        exposed: By partition, messages that were handed on here and will be by another trainer.
    """

    def __init__(
        self,
        client_type: type[Client],
        placement: Placement,
        pace: Pace,
        position: Position,
        changed: threading.Condition,
        safe_offsets: Callable[[], Offsets],
        known_wins: bool,
        on_turn: Callable[[], None],
    ) -> None:
        self._client_type, self._placement, self._pace = client_type, placement, pace
        self._connection, self._position, self._changed = placement.connection, position, changed
        self._safe_offsets, self._known_wins, self._on_turn = safe_offsets, known_wins, on_turn
        self._in_group = not (placement.is_range or position.replays)
        self.waiting: deque[Messages] = deque()
        self.owned: Offsets = {}  # With the next offset to fetch.
        self.exposed: Offsets = {}
        self._floors: Offsets = {}  # Where partitions were taken over.
        self.is_placed = self.is_finished = self._is_closing = False
        self._may_commit = placement.start == LATEST
        self.error: Exception | None = None
        self._heard = self._contact = self._probed = self._committed = time.monotonic()
        self._looked = self._heard
        self._thread = threading.Thread(target=self._run, name="tfdata_kit kafka", daemon=True)
        _sessions.add(self)
        self._thread.start()

    def close(self, wait: float = _CLOSE_SECONDS) -> None:
        """Commits and leaves the group. A dead broker cannot hold up the caller for long."""
        with self._changed:
            self._is_closing = True
            self._changed.notify_all()
        if self._thread is not threading.current_thread():
            self._thread.join(wait)

    def _run(self) -> None:
        client = None
        try:
            client = self._client = self._client_type(self._connection)
            self._open()
            while not self._is_closing:
                self._turn()
        except Exception as error:
            with self._changed:
                self.error = self._explained(error)
                self._changed.notify_all()
        if client:
            self._is_closing = True
            with contextlib.suppress(Exception):
                client.commit(self._committable(), True)
            with contextlib.suppress(Exception):
                client.close()

    def _explained(self, error: Exception) -> Exception:
        if isinstance(error, TimeoutError):
            return self._connection.unreachable(self._connection.timeout, error)
        if isinstance(error, OffsetGone):
            try:
                check_kept(dict(self.owned), self._client, self._connection.timeout)
            except (DataError, OSError) as explained:
                return explained
            return DataError("Kafka's log was cut short under the reader, so messages are lost.")
        if isinstance(error, OSError | DataError | UsageError):
            return error
        return OSError(f"The Kafka client failed: {self._connection.scrub(repr(error))}")

    def _open(self) -> None:
        placement, position, client = self._placement, self._position, self._client
        self._partitions = placement.partitions(client)
        self._known = set(self._partitions)
        ends = position.ends or placement.ends(client, self._partitions)
        with self._changed:
            position.ends = ends
        if self._in_group:
            client.subscribe(placement.topics, self)
        else:
            own = list(position.firsts) if position.replays else self._partitions[placement.share]
            client.assign(self.on_assigned(own))

    def on_assigned(self, partitions: list[Partition]) -> Offsets:
        position, deadline = self._position, time.monotonic() + self._pace.outage
        while True:
            try:
                starts = self._placement.starts(
                    self._client, partitions, position, self._known_wins
                )
                break
            except TimeoutError:
                if self._is_closing or time.monotonic() > deadline:
                    raise
                time.sleep(_POLL_SECONDS)
        return self._own(starts)

    def _own(self, starts: Offsets) -> Offsets:
        position = self._position
        with self._changed:
            for partition, start in starts.items():
                if position.handed.get(partition) == start:
                    self.exposed.pop(partition, None)
                else:
                    position.handed[partition] = position.done[partition] = start
                    self._floors[partition] = start
                position.firsts.setdefault(partition, start)
            self.owned |= starts
            for partition in position.handed.keys() - self.owned.keys():
                position.given_up[partition] = position.handed.pop(partition)
                del position.done[partition]
            self.is_placed, self._known_wins = True, False
        self._heard = self._contact = time.monotonic()
        return starts

    def on_revoked(self, partitions: list[Partition]) -> Offsets:
        with self._changed:
            # The next owner must start where this one did, even if nothing has come yet.
            self._may_commit |= not self._is_closing
            offsets = {p: at for p, at in self._committable().items() if p in partitions}
            for partition in self.owned.keys() & partitions:
                del self.owned[partition]
                if partition in offsets and not self._is_closing:
                    self.exposed[partition] = self._position.handed[partition] - offsets[partition]
            kept = (messages.where(lambda p, _: p in self.owned) for messages in self.waiting)
            self.waiting = deque(messages for messages in kept if messages)
            self.is_placed = self.is_placed and bool(self.owned or not partitions)
            return offsets

    def _committable(self) -> Offsets:
        """By default a group stays new until it has read, so that `start="earliest"` works."""
        if not (self._in_group and self._connection.commits and self._may_commit):
            return {}
        with self._changed:
            safe, floors = self._safe_offsets(), self._floors
            known = self.owned.keys() & (safe.keys() | floors.keys())
            return {p: max(safe.get(p, 0), floors.get(p, 0)) for p in known}

    def _turn(self) -> None:
        self._on_turn()
        with self._changed:
            has_room = self._changed.wait_for(
                lambda: len(self.waiting) < _POLLS_AHEAD or self._is_closing, _PAUSE_AFTER_SECONDS
            )
            wanted = self._unfinished() if has_room else set()
            paused = {p: at for p, at in self.owned.items() if p not in wanted}
        # Polling goes on while paused: it answers rebalances and keeps the membership.
        self._client.set_paused(paused)
        with contextlib.suppress(TimeoutError):
            messages, reached, damage = self._client.poll(self._pace.poll_size, _POLL_SECONDS)
            self._accept(messages, reached)
            for batch in damage:
                self._step_over(batch)
        if time.monotonic() - self._looked > _GROWTH_SECONDS:
            with contextlib.suppress(TimeoutError):
                self._take_added()
        now = time.monotonic()
        if now - self._committed > self._connection.commit_seconds:
            self._committed = now
            self._client.commit(self._committable(), False)
        if not has_room:
            self._heard = self._contact = now
        elif self.is_placed and self._position.ends and not self._unfinished():
            self._finish()
        elif now - max(self._contact, self._probed) > min(_PROBE_SECONDS, self._pace.silence / 4):
            self._probe()

    def _unfinished(self) -> set[Partition]:
        ends = self._position.ends
        is_open = {p for p, at in list(self.owned.items()) if not ends or at < ends.get(p, 0)}
        return set() if self.is_finished else is_open

    def _accept(self, messages: Messages, reached: Offsets) -> None:
        after, ends = messages.ends, self._position.ends
        with self._changed:
            if any(
                p not in self.owned or (ends and at > ends.get(p, 0)) for p, at in after.items()
            ):
                messages = messages.where(
                    lambda p, at: p in self.owned and (not ends or at < ends.get(p, 0))
                )
            for partition, offset in [*reached.items(), *after.items()]:
                if partition in self.owned:
                    self.owned[partition] = max(self.owned[partition], offset)
            if messages:
                self.waiting.append(messages)
                self._changed.notify_all()
                self._heard = self._contact = time.monotonic()
                if not self._may_commit:
                    self._may_commit, self._committed = True, 0

    def _step_over(self, damage: Damage) -> None:
        """By one message, since a damaged batch cannot be trusted to say where it ends."""
        partition = damage.partition
        if damage.fault and (own := self.owned.get(partition)) is not None:
            offset = max(own, damage.offset)
            self._accept(Messages.of([(None, partition, offset)], damage.fault), {})
        with self._changed:
            positions = dict(self.owned)
        if partition in positions:
            self._client.restart(partition, positions)

    def _take_added(self) -> bool:
        """Whether it now reads partitions that were added to a topic, from their start."""
        self._looked = time.monotonic()
        if self._in_group or self._position.ends or self._position.replays:
            return False
        client, placement = self._client, self._placement
        found = [p for t in placement.topics for p in client.partitions_now(t, _PROBE_SECONDS)]
        added = [partition for partition in found if partition not in self._known]
        if own := placement.share_of_added(self._partitions, added):
            client.assign(self._own(client.offsets_at(own, EARLIEST, _PROBE_SECONDS)))
        self._known.update(added)
        return bool(own)

    def _probe(self) -> None:
        """Tells a quiet topic from a dead broker, and ends the dataset only for the former."""
        self._probed = asked = time.monotonic()
        try:
            wanted = self._unfinished() or self._partitions[:1]
            latest = self._client.offsets_at(wanted, LATEST, _PROBE_SECONDS)
        except TimeoutError as error:
            self._probed = self._heard = time.monotonic()
            if self._probed - self._contact > self._pace.outage:
                raise self._connection.unreachable(self._pace.outage, error) from None
            return
        self._contact = time.monotonic()
        is_behind = any(self.owned.get(p, at) < at for p, at in latest.items())
        if self.is_placed and not is_behind and asked - self._heard >= self._pace.silence:
            with contextlib.suppress(TimeoutError):
                if not self._take_added():
                    self._finish()

    def _finish(self) -> None:
        with self._changed:
            self.is_finished = True
            self._changed.notify_all()


@atexit.register
def _close_all() -> None:
    for wait in (0, _CLOSE_SECONDS):
        for session in list(_sessions):
            session.close(wait)
