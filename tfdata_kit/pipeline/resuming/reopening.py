"""Takes a pipeline back to the versions of the datasets that its checkpoint was saved with.

A restarted program opens the latest version. A saved position means nothing there, and a built
graph cannot change, so the calls that built it are made again.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import tensorflow as tf

from tfdata_kit.errors import DataError, listing
from tfdata_kit.pipeline.external_state import ExternalState, listed_state, versioned
from tfdata_kit.pipeline.origins import HasOrigin
from tfdata_kit.pipeline.runtime.private_tf import become
from tfdata_kit.pipeline.tracked import external_state_of


def reopen(
    datasets: Sequence[tf.data.Dataset],
    versions: Mapping[ExternalState, Any],
    check: Callable[[list[tf.data.Dataset]], None],
) -> None:
    """Changes the datasets, and those they were made of, in place; but only if `check` passes."""
    made_again: dict[int, Any] = {}

    def current(value: Any) -> Any:
        if type(value) in (list, tuple):
            return type(value)(map(current, value))
        return made_again.get(id(value), value)

    every = _ancestors(datasets)
    for dataset in every:
        _, function, arguments, keywords, _ = dataset.origin
        inputs = _inputs(dataset)
        own = (
            []
            if inputs
            else [versions[s] for s in versioned(listed_state(dataset)) if s in versions]
        )
        # Only the calls that users make are noted with what they were given.
        is_source = own and not any(hasattr(argument, "blocks") for argument in arguments)
        if is_source or any(id(each) in made_again for each in inputs):
            if changed := dataset.origin.changed_variables():
                raise DataError(
                    f"its pipeline cannot be built again, since a function of it uses "
                    f"{listing(changed)}, which the program has changed meanwhile"
                )
            keywords = {name: current(value) for name, value in keywords.items()}
            pin = {"version": own[0]} if is_source else {}
            made_again[id(dataset)] = function(*current(arguments), **keywords | pin)
    new = current(list(datasets))
    before, after = external_state_of(*datasets), external_state_of(*new)
    if not versions.keys().isdisjoint(versioned(after)):
        raise DataError(
            "stock TensorFlow has joined its datasets, so they cannot be opened again as they were"
        )
    # A checkpoint holds states in the order of their making, among which a user's pool may be.
    gone, fresh = ([s for s in a if s not in b] for a, b in ((before, after), (after, before)))
    for old, state in zip(gone, fresh, strict=False):
        state.serial = old.serial
    check(new)
    for dataset in every:
        if (again := made_again.get(id(dataset))) is not None:
            origin = dataset.origin
            become(dataset, again)
            dataset.origin = origin


def _inputs(dataset: HasOrigin) -> list[Any]:
    values = [*dataset.origin.arguments, *dataset.origin.keywords.values()]
    flat = (v for value in values for v in (value if type(value) in (list, tuple) else [value]))
    return [value for value in flat if isinstance(value, tf.data.Dataset)]


def _ancestors(datasets: Sequence[Any]) -> list[Any]:
    """With the datasets themselves, oldest first."""
    found, waiting = {}, list(datasets)
    while waiting:
        if isinstance(dataset := waiting.pop(), HasOrigin) and id(dataset) not in found:
            found[id(dataset)] = dataset
            waiting += _inputs(dataset)
    return sorted(found.values(), key=lambda dataset: dataset.origin.serial)
