"""`Definition`: all that an encoder has learnt, and how a batch arranges it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from tfdata_kit.catalog.schema import Schema
from tfdata_kit.errors import UsageError
from tfdata_kit.features.encodings import ClassIndex, Encoding

DENSE, IDS = "dense", "ids"


class Tensor(NamedTuple):
    """An entry of `x`, with its encodings side by side. `length` is None for one value a row."""

    dtype: str
    length: int | None
    encodings: list[Encoding]

    @property
    def shape(self) -> tuple[int, ...]:
        return () if self.length is None else (self.length,)

    @classmethod
    def of(cls, encoding: Encoding) -> Tensor:
        return cls(encoding.dtype, encoding.length, [encoding])


@dataclass(frozen=True, eq=False)
class Definition:
    """Attributes:
    schema: The columns that are read, labels included, as they were in training.
    serving_types: For each column of `encodings`, the type that an exported model takes.
    class_indices: Of the labels that are text.
    class_counts: Of each label that is a few whole numbers: those, and the rows of each.
    marks: The values of raw rows that are missing ones, by the conversion's `na`.
    notes: What fitting chose that the user may not expect.
    """

    rows: int
    schema: Schema
    serving_types: dict[str, str]
    encodings: dict[str, Encoding]
    label: str | list[str] | None
    class_indices: dict[str, ClassIndex]
    class_counts: dict[str, list[list[int]]]
    marks: list[str]
    notes: list[str]

    @property
    def labels(self) -> list[str]:
        return [self.label] if isinstance(self.label, str) else self.label or []

    def stacked(self, dtype: str) -> list[Encoding]:
        """Lists stay by name, and so do several ids a row, which have one embedding."""
        return [
            encoding
            for encoding in self.encodings.values()
            if encoding.dtype == dtype
            and not self.schema[encoding.sources[0].column].is_list
            and (encoding.length is None or encoding.size is None)
        ]

    def tensors(self, stack: bool) -> dict[str, Tensor]:
        by_name = {name: Tensor.of(encoding) for name, encoding in self.encodings.items()}
        if not stack:
            return by_name
        stacks = {}
        for name, dtype in ((DENSE, "float32"), (IDS, "int32")):
            encodings = self.stacked(dtype)
            stacks[name] = Tensor(dtype, sum(e.width for e in encodings), encodings)
            for encoding in encodings:
                del by_name[encoding.name]
        for name in stacks.keys() & by_name.keys():
            raise UsageError(
                f"stack=True needs the name {name!r}, which a list has. Give that another, as in "
                f"{{'items': Lookup(column={name!r})}}."
            )
        return stacks | by_name
