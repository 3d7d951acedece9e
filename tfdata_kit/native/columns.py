"""Encodes Arrow's columns as framed `tf.train.Example`s."""

import numpy as np
import pyarrow as pa

from tfdata_kit.native import arrays, core
from tfdata_kit.native.library import address

_KINDS = {pa.binary(): 0, pa.float32(): 1, pa.int64(): 2, pa.float64(): 3}


class ExampleEncoder:
    """Measures every row at once, then encodes any choice of rows, from the batch's own memory.

    Columns are of the types in `_KINDS`, or large or fixed-size lists of those with no null item.
    A row lacks the features that are null in it.
    """

    def __init__(self, batch: pa.RecordBatch) -> None:
        self._keep_alive = [
            (name.encode(), column, *arrays.items(column))
            for name, column in zip(batch.schema.names, batch.columns, strict=True)
        ]
        self._structs = np.array([_struct(*parts) for parts in self._keep_alive], np.int64)
        row_count = len(batch)
        self._contents = np.empty(row_count, np.int64)
        self.frame_sizes = np.empty(row_count, np.int64)
        core.measure_examples(
            self._structs, len(self._structs), row_count, self._contents, self.frame_sizes
        )

    def encode(self, rows: np.ndarray) -> np.ndarray:
        frames = np.empty(self.frame_sizes[rows].sum() + 16, np.uint8)
        rows, width = np.ascontiguousarray(rows, np.int64), len(self._structs)
        arguments = (self._structs, width, rows, len(rows), self._contents[rows])
        return frames[: core.encode_examples(*arguments, frames)]


def _struct(
    name: bytes, column: pa.Array, values: pa.Array, splits: np.ndarray | None
) -> list[int]:
    """The fields of the C++ struct `Column`."""
    kind, buffers = _KINDS[values.type], [b.address if b else 0 for b in values.buffers()]
    start = buffers[1] + values.offset * (values.type.byte_width if kind else 4)
    text = [0] * 5 if kind else [buffers[2], start, start + 4, 1, len(values)]
    validity = column.buffers()[0].address if column.null_count else 0
    return [address(name), len(name), kind, start, validity, column.offset, address(splits), *text]
