"""Matches the keys of `Encoder.fit`'s steps to columns."""

import fnmatch
from collections.abc import Collection, Iterable, Mapping
from typing import Any, NamedTuple

from tfdata_kit.catalog.schema import Schema
from tfdata_kit.errors import UsageError, listing, unknown_name
from tfdata_kit.features.steps import Buckets, Cross, Numeric, Step

AUTO = "auto"


class Assignment(NamedTuple):
    """`step` is None for the default one. A cross's `columns` are those behind any buckets."""

    step: Step | None
    columns: list[str]


def label_names(label: Any, schema: Schema) -> list[str]:
    if not isinstance(label, Iterable | None):
        raise UsageError(f"label= takes a column's name or a list of them, not {label!r}.")
    labels = [label] if isinstance(label, str) else list(dict.fromkeys(label or ()))
    return [_known(name, schema) for name in labels]


def assign(
    steps: Any, schema: Schema, labels: list[str], on_request: Collection[str]
) -> dict[str, Assignment]:
    """By the name of each result, in the order of the keys and then of the schema."""
    steps = _as_mapping(steps)
    chosen: dict[str, Any] = {}
    for key, step in steps.items():
        if key in schema or isinstance(step, Cross) or getattr(step, "column", None):
            chosen[key] = step
            continue
        if not (matches := [name for name in schema if fnmatch.fnmatchcase(name, key)]):
            raise unknown_name("column", key, schema)
        for name in matches:
            if not (name in steps or name in labels or name in on_request):
                chosen.setdefault(name, step)
    assigned = {
        name: _assignment(name, None if step == AUTO else step, chosen, schema)
        for name, step in chosen.items()
        if step is not None
    }
    for name, (_, columns) in assigned.items():
        if leaked := [column for column in (name, *columns) if column in labels]:
            raise UsageError(
                f"{leaked[0]!r} is the label, so no step may read it or have its name."
            )
    return assigned


def _as_mapping(steps: Any) -> Mapping[str, Any]:
    if steps is None or isinstance(steps, str):
        steps = [steps or "*"]
    if not isinstance(steps, Iterable):
        raise UsageError(f"The steps must be a dict such as {{'price': Numeric()}}, not {steps!r}.")
    if not isinstance(steps, Mapping):
        steps = dict.fromkeys(steps, AUTO)
    for key, step in steps.items():
        if not (key and isinstance(key, str)):
            raise UsageError(f"A step's key is a column's name or a glob, not {key!r}.")
        if not (isinstance(step, Step | None) or step == AUTO):
            raise UsageError(
                f"The step of {key!r} must be Numeric(), Lookup(), Hash(n), Buckets(n), "
                f"Cross(columns, n), 'auto' or None, not {step!r}."
            )
    return steps


def _assignment(
    name: str, step: Step | None, chosen: Mapping[str, Any], schema: Schema
) -> Assignment:
    if isinstance(step, Cross):
        columns = [
            _known(
                chosen[part].column or part if isinstance(chosen.get(part), Buckets) else part,
                schema,
            )
            for part in step.columns
        ]
        if several := [column for column in columns if schema[column].shape]:
            raise UsageError(
                f"The cross {name!r} needs one value a row, unlike {listing(several)}."
            )
        return Assignment(step, columns)
    feature = schema[_known(step and step.column or name, schema)]
    if isinstance(step, Numeric | Buckets) and not feature.is_numeric:
        raise UsageError(
            f"{feature.name!r} is text, and {type(step).__name__} needs numbers. Use Lookup or "
            "Hash, or convert the column with a type."
        )
    if step and step.length and feature.width > 1:
        raise UsageError(
            f"{feature.name!r} is a vector, which keeps its length. Leave out length=."
        )
    if step and step.length and not feature.shape:
        raise UsageError(f"length= is for lists, and {feature.name!r} has one value a row.")
    return Assignment(step, [feature.name])


def _known(name: Any, schema: Schema) -> str:
    if not isinstance(name, str) or name not in schema:
        raise unknown_name("column", name, schema)
    return name


def refuse_tensors(names: Iterable[str], schema: Schema) -> None:
    for name in (name for name in names if name in schema and schema[name].tensor):
        raise UsageError(
            f"{name!r} is a tensor, which no step takes. Load it without an encoder, or write it "
            f"as a list with types={{{name!r}: 'float32'}}."
        )
