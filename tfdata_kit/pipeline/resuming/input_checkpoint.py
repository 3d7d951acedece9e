"""Saves and restores an iterator together with what its pipeline keeps outside the graph."""

import itertools
import json
import logging
import time
from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from tfdata_kit.errors import DataError, UsageError, listing, warn_data
from tfdata_kit.io.json_values import as_json
from tfdata_kit.pipeline.external_state import (
    SHARE_FACTS,
    STEPS_FACT,
    ExternalState,
    Pieces,
    below,
    check_facts,
    nested,
    versioned,
)
from tfdata_kit.pipeline.resuming.cursor import Cursor, other_steps
from tfdata_kit.pipeline.resuming.reopening import reopen
from tfdata_kit.pipeline.resuming.route import not_for_others
from tfdata_kit.pipeline.runtime import private_iterators, private_tf
from tfdata_kit.pipeline.tracked import external_state_of

_SETTLE_SECONDS = 60
FACTS, VERSIONS = "parts.json", "versions.json"
_PLACE, _ITERATOR, _ORIGIN = "place.json", "iterator", "origin.json"


class InputCheckpoint:
    """Of a dataset, and all its external state.

    Args:
        others: Datasets that have no iterator under way, but whose later passes must be the same.
    """

    def __init__(self, dataset: tf.data.Dataset, others: Sequence[tf.data.Dataset] = ()) -> None:
        self.dataset = dataset
        self.states = external_state_of(dataset, *others)
        for state in self.states:
            if state.unsavable:
                raise UsageError(f"This dataset cannot be checkpointed: {state.unsavable}.")
        if dataset.options().experimental_warm_start:
            raise UsageError("experimental_warm_start would read on before a restore is complete.")
        if random_ops := _random_ops(private_tf.dataset_graph(dataset)):
            warn_data(
                f"A checkpoint cannot hold the state of {listing(random_ops)} in this dataset's "
                "functions, so their draws will differ after a restart. Use tf.random.stateless_*."
            )

    @classmethod
    def fitted(
        cls, iterator: Any, others: Sequence[tf.data.Dataset], pieces: Pieces
    ) -> "InputCheckpoint | None":
        """If the data has grown since `pieces` were saved, takes the iterator's dataset and the
        others back, and returns their new checkpoint."""
        dataset = private_iterators.dataset_of(iterator)
        if not reopen_as_saved([dataset, *others], pieces):
            return None
        private_tf.become(iterator, iter(dataset))
        return cls(dataset, others)

    def version(self) -> list[object]:
        return [state.version() for state in self.states]

    def save(self, iterator: Any, ahead: int = 0) -> Pieces:
        """Threads that read ahead stop once their buffers are full, and then both halves agree.

        Args:
            ahead: As in `Cursor.place`. Only for an iterator whose cursor tells every place.
        """
        deadline = time.monotonic() + _SETTLE_SECONDS
        while time.monotonic() < deadline:
            before = self.version()
            pieces = _position(iterator, ahead)
            for index, state in enumerate(self.states):
                pieces |= nested(f"part{index}", state.save())
            if self.version() == before:
                versions = [state.dataset_version for state in versioned(self.states)]
                facts = {FACTS: _facts(self.states), VERSIONS: versions}
                return pieces | {name: json.dumps(value).encode() for name, value in facts.items()}
        raise UsageError(
            "The dataset cannot be checkpointed, because a stage keeps reading in the background. "
            "Remove the prefetch that follows its filter."
        )

    def on_tracked(self) -> None:
        for state in self.states:
            state.on_tracked()

    def on_saved(self, pieces: Pieces) -> None:
        for index, state in enumerate(self.states):
            state.on_saved(below(f"part{index}", pieces))

    def restore(self, iterator: Any, pieces: Pieces) -> None:
        def restore_states() -> None:
            for index, state in enumerate(self.states):
                state.restore(below(f"part{index}", pieces))

        _check(self.states, pieces)
        cursor, origin = Cursor.of(iterator), json.loads(pieces.get(_ORIGIN, b"null"))
        if not cursor and (origin or _PLACE in pieces):
            raise other_steps()
        if cursor and _PLACE in pieces:
            cursor.move(iterator, cursor.own(json.loads(pieces[_PLACE])), restore_states)
            return
        try:
            # First: it stops the iterator's threads, and it draws from the pass keys.
            if cursor:
                cursor.take_state(iterator, origin, pieces[_ITERATOR])
            else:
                private_iterators.restore_iterator(iterator, pieces[_ITERATOR])
        except tf.errors.OpError as error:
            cause = error.message.splitlines()[0]
            raise other_steps(f", or of another TensorFlow version ({cause})") from None
        restore_states()


def _position(iterator: Any, ahead: int) -> Pieces:
    cursor = Cursor.of(iterator)
    if cursor and (place := cursor.place(ahead)):
        return {_PLACE: json.dumps(place).encode()}
    if ahead:
        raise UsageError("This dataset was read ahead, and its position cannot be taken back.")
    try:
        pieces = {_ITERATOR: private_iterators.save_iterator(iterator)}
    except (tf.errors.UnimplementedError, tf.errors.FailedPreconditionError) as error:
        raise UsageError(f"This dataset cannot be checkpointed: {error.message}") from None
    return pieces | (
        {_ORIGIN: json.dumps(cursor.origin).encode()} if cursor and cursor.origin else {}
    )


def is_of_another_worker(iterator: Any, pieces: Pieces) -> bool:
    cursor = Cursor.of(iterator)
    return bool(cursor and _PLACE in pieces and not cursor.is_own(json.loads(pieces[_PLACE])))


def saved_states(pieces: Pieces, name: str) -> list[tuple[dict[str, Any], Pieces]]:
    """The facts and the pieces of each state of that name."""
    parts = enumerate(json.loads(pieces[FACTS]))
    return [(facts, below(f"part{i}", pieces)) for i, (own, facts) in parts if own == name]


def reopen_as_saved(datasets: Sequence[tf.data.Dataset], pieces: Pieces) -> bool:
    """If commits since the checkpoint have changed what `datasets` read, takes them back."""
    sources = versioned(states := external_state_of(*datasets))
    # Before there were versions, every dataset was what is now version 0.
    saved = json.loads(pieces.get(VERSIONS, b"null")) or [0] * len(sources)
    versions = {
        state: then
        for state, then in zip(sources, saved, strict=False)
        if then != state.dataset_version
    }
    if not versions or len(saved) != len(sources) or _fits(states, pieces):
        return False
    named = ", ".join(dict.fromkeys(f"version={then}" for then in versions.values()))
    try:
        reopen(datasets, versions, lambda new: _check(external_state_of(*new), pieces))
    except DataError as reason:
        advice = "" if "has no version" in str(reason) else f" Pass {named} wherever it is opened."
        text = f"it is of an earlier version of the data, and {str(reason).rstrip('.')}.{advice}"
        raise DataError(text) from None
    logging.getLogger("tfdata_kit").warning(
        "The data has changed since the checkpoint. This run goes on with its own: %s.", named
    )
    return True


def _fits(states: Sequence[ExternalState], pieces: Pieces) -> bool:
    try:
        _check(states, pieces)
    except DataError:
        return False
    return True


def _check(states: Sequence[ExternalState], pieces: Pieces) -> None:
    saved, live = json.loads(pieces[FACTS]), _facts(states)
    names = [[name for name, _ in facts] for facts in (saved, live)]
    if names[0] != names[1]:
        raise DataError(
            f"its pipeline had [{listing(names[0])}], but this one has [{listing(names[1])}]"
        )
    pairs = [(name, then, now) for (name, then), (_, now) in zip(saved, live, strict=True)]
    changed = {f for _, then, now in pairs for f in SHARE_FACTS if f in then and then[f] != now[f]}
    # A place is counted in records, and its route knows whether another worker can take it over.
    free = [*SHARE_FACTS, STEPS_FACT] if changed and _PLACE in pieces else []
    free += ["batch_size"] if free and "shard_num" in changed else []
    for name, then, now in pairs:
        try:
            check_facts(name, {fact: then[fact] for fact in then if fact not in free}, now)
        except DataError as reason:
            if changed and not free:
                raise not_for_others(f"it holds that worker's own state ({reason})") from None
            raise


def _facts(states: Sequence[ExternalState]) -> list[tuple[str, dict[str, Any]]]:
    return [(state.name, as_json(state.facts())) for state in states]


def _random_ops(serialized: bytes) -> list[str]:
    graph = tf.compat.v1.GraphDef.FromString(serialized)
    nodes = itertools.chain.from_iterable(f.node_def for f in graph.library.function)
    return sorted({n.op for n in nodes if "seed2" in n.attr and "Dataset" not in n.op})
