"""Encodes columns as an ExampleBatch's lists of features."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from tfdata_kit.formats.messages.example_pb2 import ExampleBatch, Feature, NamedFeatureList
from tfdata_kit.native import core


class EncodedColumn(NamedTuple):
    """Row r is one entry, from `borders[r]` to `borders[r + 1]` of `entries`."""

    head: bytes
    entries: memoryview
    borders: np.ndarray

    @classmethod
    def of(
        cls,
        name: str,
        id: int,
        member: str,
        values: np.ndarray,
        offsets: np.ndarray | None,
        splits: np.ndarray,
    ) -> "EncodedColumn":
        """`member` names a list of `Feature`. `cc/core/tables/encode_features.cc` has the rest."""
        number, borders = Feature.DESCRIPTOR.fields_by_name[member].number, np.zeros_like(splits)
        arguments = (number, values, offsets, splits, len(splits) - 1, borders[1:])
        entries = np.empty(core.encode_features(*arguments, None), np.uint8)
        core.encode_features(*arguments, entries)
        return cls(NamedFeatureList(name=name, id=id).SerializeToString(), entries.data, borders)


def example_batch(columns: Iterable[EncodedColumn], start: int, end: int) -> bytes:
    """Of these rows."""
    pieces: list[bytes | memoryview] = []
    for head, entries, borders in columns:
        own = entries[borders[start] : borders[end]]
        pieces += [b"\n", _varint(len(head) + len(own)), head, own]
    return b"".join([*pieces, ExampleBatch(batch_size=end - start).SerializeToString()])


def _varint(number: int) -> bytes:
    more = [number >> shift & 0x7F | 0x80 for shift in range(0, number.bit_length() or 1, 7)]
    return bytes([*more[:-1], more[-1] & 0x7F])
