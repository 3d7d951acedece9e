"""`Vocabulary`."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tfdata_kit.errors import UsageError
from tfdata_kit.features.keys import NO_KEY, keys_of
from tfdata_kit.native.ids import FIRST_ID, look_up, lookup_table
from tfdata_kit.native.text import Text


@dataclass(frozen=True, eq=False)
class Vocabulary:
    """The distinct int64 or binary `values` of the ids from 2 on."""

    values: pa.Array

    @classmethod
    def given(cls, values: Sequence[Any]) -> Vocabulary:
        """Also takes what the `get_vocabulary` of a Keras layer returns."""
        for own_tokens in (["", NO_KEY], [NO_KEY]):
            if list(values[: len(own_tokens)]) == own_tokens:
                values = values[len(own_tokens) :]
        result = cls.of([_given_value(value) for value in values])
        counts = result.keys.value_counts()
        for key in counts.filter(pc.greater(counts.field("counts"), 1)).field("values")[:1]:
            raise UsageError(f"vocabulary= has {key.as_py().decode(errors='replace')!r} twice.")
        return result

    @classmethod
    def of(cls, values: Sequence[str | int]) -> Vocabulary:
        """Undoes `tolist`."""
        if values and all(type(value) is int and -(2**63) <= value < 2**63 for value in values):
            return cls(pa.array(values, pa.int64()))
        texts = [str(value).encode(errors="surrogateescape") for value in values]
        return cls(pa.array(texts, pa.binary()))

    def tolist(self) -> list[Any]:
        if pa.types.is_integer(self.values.type):
            return self.values.to_numpy().tolist()
        return [value.decode(errors="surrogateescape") for value in self.values.to_pylist()]

    def take(self, places: np.ndarray) -> Vocabulary:
        return Vocabulary(self.values.take(places))

    @property
    def size(self) -> int:
        return FIRST_ID + len(self.values)

    @functools.cached_property
    def keys(self) -> pa.BinaryArray:
        return keys_of(self.values)

    @functools.cached_property
    def table(self) -> np.ndarray:
        return lookup_table(Text.from_arrow(self.keys))

    def ids(self, keys: pa.BinaryArray) -> np.ndarray:
        return look_up(self.table, Text.from_arrow(keys))


def _given_value(value: Any) -> str | int:
    if isinstance(value, bytes):
        value = value.decode(errors="surrogateescape")
    if isinstance(value, str) and value not in ("", NO_KEY):
        return value
    if isinstance(value, int | float | np.integer | np.floating) and value % 1 == 0:
        return int(value)
    raise UsageError(
        f"vocabulary= takes text and whole numbers, and neither '' nor {NO_KEY!r}, which have the "
        f"ids 0 and 1. It has {value!r}."
    )
