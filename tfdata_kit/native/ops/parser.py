"""Describes the tensors that the parse op fills, and runs it."""

import enum
from collections.abc import Sequence
from dataclasses import dataclass

import tensorflow as tf

from tfdata_kit.native import ops
from tfdata_kit.native.locations import NAMED, Location, ValueKind
from tfdata_kit.native.ops.config import Config, pack

RAGGED = -1
SCALAR = 0
_EXAMPLE_BATCH = 2


class LengthRule(enum.IntEnum):
    """What a dense output does with a record that has some values, but not `width` of them."""

    EXACT = 0  # An error.
    CUT_OR_PAD = 1
    EXACT_OR_FILL = 2  # Read as missing.
    PAD_ONLY = 3  # More is an error.


class Quirk(enum.IntFlag):
    FILL_NAN = 1  # A stored NaN counts as missing.
    FIDS_TO_V2 = 2
    IGNORE_SEQUENCES = 4  # Instead of flattening them.
    TINY_FOR_EMPTY_FLOATS = 8  # An empty float list reads as the smallest normal float.


@dataclass(frozen=True)
class Output:
    """One feature's tensor: `[rows]`, `[rows, width]` or ragged.

    Attributes:
        accepted: The kinds that are read. Bytes read as floats must be decimal text.
        ignored: The kinds that count as missing. Any other kind is an error.
        fills: The value for each position of a missing feature; the last one repeats.
    """

    name: str
    dtype: tf.DType
    width: int
    accepted: ValueKind
    ignored: ValueKind = ValueKind(0)
    length_rule: LengthRule = LengthRule.EXACT
    fills: Sequence[float] | Sequence[int] | Sequence[bytes] = ()
    quirks: Quirk = Quirk(0)
    location: Location = NAMED

    def config(self) -> Config:
        floats = [float(fill) for fill in self.fills] if self.dtype.is_floating else []
        integers = list(self.fills) if self.dtype == tf.int64 else []
        return {
            "name": self.name,
            **self.location._asdict(),
            "dtype": self.dtype.as_datatype_enum,
            "width": self.width,
            "length_rule": self.length_rule,
            "accepted": self.accepted,
            "ignored": self.ignored,
            "quirks": self.quirks,
            "float_fills": floats or [0.0],
            "int_fills": integers or [0],
            "text_fill": self.fills[0] if self.fills and self.dtype == tf.string else b"",
        }


def parse(
    records: tf.Tensor,
    record_type: int,
    outputs: Sequence[Output],
    bundled: bool = False,
    checked: bool = False,
) -> list[tf.Tensor | tf.RaggedTensor]:
    """Parses a vector of records, or a bundle of them, into one tensor per output."""
    types = []
    for output in outputs:
        types += [output.dtype, tf.int64] if output.width == RAGGED else [output.dtype]
    config = pack(
        type=record_type, bundled=bundled, checked=checked, outputs=[o.config() for o in outputs]
    )
    tensors = iter(ops.wrappers.tdk_parse(records, types=types, config=config))
    one_row_each = not bundled and record_type != _EXAMPLE_BATCH
    rows = records.shape[0] if records.shape.rank == 1 and one_row_each else None
    results = []
    for output in outputs:
        values = next(tensors)
        if output.width == RAGGED:
            splits = next(tensors)
            values.set_shape([None])
            splits.set_shape([None if rows is None else rows + 1])
            values = tf.RaggedTensor.from_row_splits(values, splits, validate=False)
        else:
            values.set_shape([rows] if output.width == SCALAR else [rows, output.width])
        results.append(values)
    return results
