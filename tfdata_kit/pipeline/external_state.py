"""What a pipeline keeps outside its graph, for checkpoints and the tf.data service to know of."""

from __future__ import annotations

import itertools
import secrets
import string
import weakref
from collections.abc import Callable, Iterable
from typing import Any

import tensorflow as tf

from tfdata_kit.errors import DataError
from tfdata_kit.io.json_values import as_json
from tfdata_kit.pipeline.runtime.private_tf import (
    dataset_graph,
    keep_with_dataset,
    keep_with_graph,
    kept_with,
)

# Named pieces of saved state. A name may have slashes.
Pieces = dict[str, bytes]
# The facts that tell a worker's share, and a cache's digest of its steps, which covers those.
SHARE_FACTS, STEPS_FACT = ("shard_num", "shard_index"), "its steps"

_serials = itertools.count()
_live: weakref.WeakValueDictionary[int, ExternalState] = weakref.WeakValueDictionary()


class ExternalState:
    """Something outside the graph, which the graph names by `mark`, or by `id`: the same bytes.

    Args:
        facts: Gives what must stay the same for a saved position to be valid. Checkpoints store
            these keys and `name`, so neither may be reworded. New keys are fine.

    Attributes:
        unsavable: Why a pipeline with this state cannot be checkpointed, if it cannot.
        undistributable: Likewise why it cannot run on the tf.data service.
        uncacheable: Likewise why `cache=` cannot keep its batches.
        shares_itself: Whether trainers share this source without the service.
        is_whole: Whether this is a source that every trainer would read in full.
        is_divided: Whether this is a source that gives each trainer other records.
        dataset_version: If this is a source of converted datasets, what `version=` would take.
    """

    unsavable: str | None = None
    undistributable: str | None = None
    uncacheable: str | None = None
    shares_itself = is_whole = is_divided = False
    dataset_version: Any = None

    def __init__(self, name: str, facts: Callable[[], dict[str, Any]] = dict) -> None:
        self.name, self.facts = name, facts
        self.mark = "".join(secrets.choice(string.ascii_letters) for _ in range(8))
        self.id = int.from_bytes(self.mark.encode(), "little")
        self.serial = next(_serials)
        _live[self.id] = self
        keep_with_graph(self)

    @staticmethod
    def find(identifier: int) -> Any:
        return _live.get(identifier)

    def marked(self, dataset: tf.data.Dataset) -> tf.data.Dataset:
        """For steps whose ops do not hold `id`: adds one that does, which the optimiser removes."""
        return with_state(dataset.skip(0, name=self.mark), self)

    def versioned(self) -> list[ExternalState]:
        """The sources with a `dataset_version` that this is, or that it stands for."""
        return [] if self.dataset_version is None else [self]

    def stored_input(self) -> tuple[Any, Any] | None:
        """For a source's cache: where its input is, and a checksum of what is there now."""
        return None

    def version(self) -> object:
        """Changes whenever `save` would give something else."""
        return None

    def save(self) -> Pieces:
        return {}

    def restore(self, state: Pieces) -> None:
        """Takes what `save` gave, perhaps in another process."""

    def on_tracked(self) -> None:
        """A checkpoint will look after this state from now on."""

    def on_saved(self, state: Pieces) -> None:
        """`state` is safely on disk."""

    def on_worker(self) -> Callable[[tf.Tensor], tf.Tensor] | None:
        """Any function that another process must run first. It gets a number that varies."""
        return None


def with_state(step: tf.data.Dataset, *states: ExternalState) -> tf.data.Dataset:
    """Lists what this new step uses, and keeps that alive as long as the step."""
    return keep_with_dataset(step, *states)


def listed_state(dataset: tf.data.Dataset) -> list[ExternalState]:
    """All there is, if this package has built every step."""
    return [value for value in kept_with(dataset) if isinstance(value, ExternalState)]


def versioned(states: Iterable[ExternalState]) -> list[ExternalState]:
    return [source for state in states for source in state.versioned()]


def searched_state(dataset: tf.data.Dataset) -> list[ExternalState]:
    """For stock steps, such as `interleave` or `sample_from_datasets`. Their functions can build
    or capture any dataset, and only the serialized graph shows those."""
    graph = dataset_graph(dataset)
    return [state for state in list(_live.values()) if state.mark.encode() in graph]


def check_facts(name: str, saved: dict[str, Any], live: dict[str, Any]) -> None:
    """A fact that a later version has added is not compared."""
    for fact, then in saved.items():
        if (now := as_json(live.get(fact))) != then:
            raise DataError(f"{name}: {fact} was {then!r}, and is now {now!r}")


def nested(prefix: str, state: Pieces) -> Pieces:
    return {f"{prefix}/{name}": data for name, data in state.items()}


def below(prefix: str, state: Pieces) -> Pieces:
    """Undoes `nested`."""
    start = prefix + "/"
    return {name[len(start) :]: data for name, data in state.items() if name.startswith(start)}
