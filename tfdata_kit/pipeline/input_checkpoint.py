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
    ExternalState,
    Pieces,
    below,
    check_facts,
    nested,
    versioned,
)
from tfdata_kit.pipeline.reopening import reopen
from tfdata_kit.pipeline.runtime import private_tf
from tfdata_kit.pipeline.tracked import external_state_of

_SETTLE_SECONDS = 60
FACTS, VERSIONS = "parts.json", "versions.json"


class InputCheckpoint:
    """Of a dataset, and all its external state.

    Args:
        others: Datasets that have no iterator under way, but whose later passes must be the same.
    """

    def __init__(self, dataset: tf.data.Dataset, others: Sequence[tf.data.Dataset] = ()) -> None:
        self.dataset = dataset
        self._states = external_state_of(dataset, *others)
        for state in self._states:
            if state.unsavable:
                raise UsageError(f"This dataset cannot be checkpointed: {state.unsavable}.")
        if dataset.options().experimental_warm_start:
            raise UsageError("experimental_warm_start would read on before a restore is complete.")
        if random_ops := _random_ops(private_tf.dataset_graph(dataset)):
            warn_data(
                f"A checkpoint cannot hold the state of {listing(random_ops)} in this dataset's "
                "functions, so their draws will differ after a restart. Use tf.random.stateless_*."
            )

    def version(self) -> list[object]:
        return [state.version() for state in self._states]

    def save(self, iterator: Any) -> Pieces:
        """Threads that read ahead stop once their buffers are full, and then both halves agree."""
        deadline = time.monotonic() + _SETTLE_SECONDS
        while time.monotonic() < deadline:
            before = self.version()
            try:
                pieces = {"iterator": private_tf.save_iterator(iterator)}
            except (tf.errors.UnimplementedError, tf.errors.FailedPreconditionError) as error:
                raise UsageError(f"This dataset cannot be checkpointed: {error.message}") from None
            for index, state in enumerate(self._states):
                pieces |= nested(f"part{index}", state.save())
            if self.version() == before:
                versions = [state.dataset_version for state in versioned(self._states)]
                facts = {FACTS: _facts(self._states), VERSIONS: versions}
                return pieces | {name: json.dumps(value).encode() for name, value in facts.items()}
        raise UsageError(
            "The dataset cannot be checkpointed, because a stage keeps reading in the background. "
            "Remove the prefetch that follows its filter."
        )

    def on_tracked(self) -> None:
        for state in self._states:
            state.on_tracked()

    def on_saved(self, pieces: Pieces) -> None:
        for index, state in enumerate(self._states):
            state.on_saved(below(f"part{index}", pieces))

    def restore(self, iterator: Any, pieces: Pieces) -> None:
        _check(self._states, pieces)
        try:
            # First: it stops the iterator's threads, and it draws from the pass keys.
            private_tf.restore_iterator(iterator, pieces["iterator"])
        except tf.errors.OpError as error:
            raise DataError(
                "its input position is of a pipeline with other steps or options, or of another "
                f"TensorFlow version ({error.message.splitlines()[0]})"
            ) from None
        for index, state in enumerate(self._states):
            state.restore(below(f"part{index}", pieces))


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
    for (name, then), (_, now) in zip(saved, live, strict=True):
        check_facts(name, then, now)


def _facts(states: Sequence[ExternalState]) -> list[tuple[str, dict[str, Any]]]:
    return [(state.name, as_json(state.facts())) for state in states]


def _random_ops(serialized: bytes) -> list[str]:
    graph = tf.compat.v1.GraphDef.FromString(serialized)
    nodes = itertools.chain.from_iterable(f.node_def for f in graph.library.function)
    return sorted({n.op for n in nodes if "seed2" in n.attr and "Dataset" not in n.op})
