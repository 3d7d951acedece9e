"""Flattens structs: the field `b` of the column `a` is the column `a.b`."""

from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa

from tfdata_kit.native import arrays
from tfdata_kit.tables.arrow.values import is_list, list_lengths


def _is_nested(kind: pa.DataType) -> bool:
    return pa.types.is_struct(kind.value_type if is_list(kind) else kind)


def leaf_fields(field: pa.Field) -> Iterator[pa.Field]:
    """A list of structs becomes a list of each of their fields."""
    if not _is_nested(kind := field.type):
        yield field
        return
    for child in kind.value_type if is_list(kind) else kind:
        for leaf in leaf_fields(child):
            yield pa.field(
                f"{field.name}.{leaf.name}",
                pa.large_list(leaf.type) if is_list(kind) else leaf.type,
            )


def struct_names(names: Iterable[str]) -> set[str]:
    """What these flattened names may have been fields of."""
    return {name[:at] for name in names for at, mark in enumerate(name) if mark == "."}


def leaves(array: pa.Array) -> Iterator[pa.Array]:
    """In the order of `leaf_fields`."""
    if not _is_nested(array.type):
        yield array
    elif is_list(array.type):
        splits = np.append(0, np.cumsum(list_lengths(array), dtype=np.int64))
        for items in leaves(array.flatten()):
            yield arrays.from_lists(items, splits, arrays.presence(array))
    else:
        for child in array.flatten():
            yield from leaves(child)


def flattened(batch: pa.RecordBatch) -> pa.RecordBatch:
    if not any(map(_is_nested, batch.schema.types)):
        return batch
    names = [leaf.name for field in batch.schema for leaf in leaf_fields(field)]
    return pa.RecordBatch.from_arrays(
        [x for column in batch.columns for x in leaves(column)], names
    )
