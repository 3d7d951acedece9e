"""What is kept of the types that frames have: their exact values, and their arrays' shapes."""

from collections.abc import Mapping

from tfdata_kit.catalog.schema import FLOAT_TYPES, Schema, Tensor
from tfdata_kit.errors import DataError, UsageError
from tfdata_kit.options.declarations import spell
from tfdata_kit.tables.input_set import InputSet


def exact_types(inputs: InputSet) -> tuple[dict[str, str], dict[str, str]]:
    """By column, the feature's type and the Arrow type, where all inputs agree on them."""
    found: dict[str, tuple[set[str | None], set[str | None]]] = {}
    if any(source.exact_types or source.arrow_types for source in inputs.sources):
        for source in inputs.sources:
            for column, own in inputs.source_names(source).items():
                exact, arrow = found.setdefault(column, (set(), set()))
                exact.add(source.exact_types.get(own))
                arrow.add(source.arrow_types.get(own))
    for exact, _ in found.values():
        exact -= {"float32"} if exact == set(FLOAT_TYPES) else set()
    first, second = (
        {
            column: str(*own[i])
            for column, own in found.items()
            if len(own[i]) == 1 and None not in own[i]
        }
        for i in (0, 1)
    )
    return first, second


def check_kept(column: str, stored: str, needed: str | None) -> None:
    """A dataset that has kept a frame's values exactly must not begin to round them."""
    if stored in FLOAT_TYPES and needed in ("float64", "string") and needed != stored:
        raise DataError(
            f"Column {column!r} has values that the dataset's {stored} would round. Write all rows "
            f"again with {spell('types', column, needed)}, or accept the rounding with "
            f"{spell('types', column, stored)}."
        )


def choose_tensors(
    inputs: InputSet, inherited: Schema, declared: Mapping[str, str]
) -> dict[str, Tensor]:
    """By column. Also tells each source which of its own to read so."""
    wanted = {name: feature.tensor for name, feature in inherited.items() if name not in declared}
    named = [
        (s, inputs.source_names(s))
        for s in inputs.sources
        if s.list_columns or any(wanted.values())
    ]
    for source, names in named:
        for column, own in names.items():
            shapes = {None: source.tensors, "tensor": source.shapes}.get(declared.get(column), {})
            if own in shapes:
                wanted.setdefault(column, shapes[own])
    for column in (c for c, kind in declared.items() if kind == "tensor" and c not in wanted):
        raise UsageError(
            f"{spell('types', column, 'tensor')} needs a column of fixed-size lists of numbers."
        )
    tensors = {column: tensor for column, tensor in wanted.items() if tensor}
    for source, names in named:
        source.tensors.clear()
        for column in tensors.keys() & names.keys():
            if source.format == "CSV":
                raise DataError(
                    f"{source.name}: column {column!r} is a tensor, which a CSV cannot hold."
                )
            source.tensors[names[column]] = tensors[column]
    return tensors
