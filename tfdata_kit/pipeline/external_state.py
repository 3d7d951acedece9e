"""The parts of a pipeline that checkpoints and the tf.data service must know of."""

from __future__ import annotations

import hashlib
import itertools
import json
import secrets
import string
import weakref
from collections.abc import Callable, Collection, Mapping, Set
from typing import Any

import tensorflow as tf

from tfdata_kit.errors import DataError
from tfdata_kit.pipeline.runtime.private_tf import dataset_graph, keep_with_dataset, keep_with_graph

# Named pieces of saved state. A name may have slashes.
Pieces = dict[str, bytes]

_numbers = itertools.count()
_live: weakref.WeakValueDictionary[int, ExternalState] = weakref.WeakValueDictionary()


class ExternalState:
    """Something outside the graph, which the graph names by `mark`, or by `id`: the same bytes.

    Args:
        facts: Gives what must stay the same for a saved position to be valid. Checkpoints store
            these keys and `name`, so neither may be reworded. New keys are fine.

    Attributes:
        unsavable: Why a pipeline with this part cannot be checkpointed, if it cannot.
        undistributable: Likewise why it cannot run on the tf.data service.
        shares_itself: Whether trainers share this source without the service.
        is_whole: Whether this is a source that every trainer would read in full.
    """

    unsavable: str | None = None
    undistributable: str | None = None
    shares_itself = is_whole = False

    def __init__(self, name: str, facts: Callable[[], dict[str, Any]] = dict) -> None:
        self.name, self.facts = name, facts
        self.mark = "".join(secrets.choice(string.ascii_letters) for _ in range(8))
        self.id = int.from_bytes(self.mark.encode(), "little")
        self._number = next(_numbers)
        _live[self.id] = self
        keep_with_graph(self)

    @staticmethod
    def find(identifier: int) -> Any:
        return _live.get(identifier)

    def marked(self, dataset: tf.data.Dataset) -> tf.data.Dataset:
        """The same elements, from a dataset that has this part. The optimiser removes the step."""
        return keep_with_dataset(dataset.skip(0, name=self.mark), self)

    def version(self) -> object:
        """Changes whenever `save` would give something else."""
        return None

    def save(self) -> Pieces:
        return {}

    def restore(self, state: Pieces) -> None:
        """Takes what `save` gave, perhaps in another process."""

    def on_tracked(self) -> None:
        """A checkpoint will look after this part from now on."""

    def on_saved(self, state: Pieces) -> None:
        """`state` is safely on disk."""

    def on_worker(self) -> Callable[[tf.Tensor], tf.Tensor] | None:
        """Any function that another process must run first. It gets a number that varies."""
        return None


def external_state_of(*datasets: tf.data.Dataset) -> list[ExternalState]:
    """Oldest first. The graph also shows the parts that are inside a dataset's functions."""
    return parts_in(b"".join(map(dataset_graph, datasets)))


def parts_in(graphs: bytes) -> list[ExternalState]:
    found = [part for part in list(_live.values()) if part.mark.encode() in graphs]
    return sorted(found, key=lambda part: part._number)


def as_json(value: Any) -> Any:
    """One form for values that mean the same, such as a list, a tuple and an array."""
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, Mapping):
        return {str(key): as_json(item) for key, item in value.items()}
    if isinstance(value, Collection) and not isinstance(value, str | bytes):
        items = list(map(as_json, value))
        return sorted(items, key=repr) if isinstance(value, Set) else items
    is_plain = value is None or (isinstance(value, str | int | float) and value == value)
    return value if is_plain else repr(value)


def check_facts(name: str, saved: dict[str, Any], live: dict[str, Any]) -> None:
    """A fact that a later version has added is not compared."""
    for fact, then in saved.items():
        if (now := as_json(live.get(fact))) != then:
            raise DataError(f"{name}: {fact} was {then!r}, and is now {now!r}")


def digest(value: Any) -> str:
    """A short stand-in for a long fact."""
    return hashlib.sha256(json.dumps(value, default=repr).encode()).hexdigest()[:16]


def nested(prefix: str, state: Pieces) -> Pieces:
    return {f"{prefix}/{name}": data for name, data in state.items()}


def below(prefix: str, state: Pieces) -> Pieces:
    """Undoes `nested`."""
    start = prefix + "/"
    return {name[len(start) :]: data for name, data in state.items() if name.startswith(start)}
