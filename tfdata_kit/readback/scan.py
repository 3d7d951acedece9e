"""Makes Arrow's batches of records, in the types that their columns were written in."""

import contextlib
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar

import numpy as np
import pyarrow as pa

from tfdata_kit.catalog.record_columns import present_rows, stored_outputs, tensor_column
from tfdata_kit.catalog.schema import TIME_UNITS, Feature
from tfdata_kit.convert.parallel import Workers, ordered_map
from tfdata_kit.errors import DataError, UsageError, listing, warn_data
from tfdata_kit.formats.record_types import PbType
from tfdata_kit.native import arrays
from tfdata_kit.native.library import available_cores
from tfdata_kit.native.record_columns import column_reader
from tfdata_kit.native.records import Records
from tfdata_kit.readback.rows import Reader, Rows
from tfdata_kit.tables.arrow.exact import NO_CAST, parse_type, restored
from tfdata_kit.tables.names import matching

# More at once are faster, as each batch costs calls under the GIL, and take more memory.
_BLOCKS_AT_ONCE, _BLOCKS_FOR_A_TABLE = 4, 16
_MOST_THREADS = 8
Result = TypeVar("Result")


class _Unfit(Exception):
    """Some value does not fit the type that its column was given."""


class TableScan:
    """Text is taken for UTF-8, and a frame's columns for what they were, until a value says no."""

    def __init__(self, rows: Rows, columns: str | Sequence[str] | None = None) -> None:
        description, self._rows = rows.description, rows
        if not (names := list(description.schema)):
            raise DataError("These records have no feature with a value, so they make no table.")
        if columns is not None:
            is_one = isinstance(columns, str) or not isinstance(columns, Iterable)
            if not (names := matching([str(columns)] if is_one else columns, names)):
                raise UsageError("columns= names no column.")
        self._features = [description.schema[name] for name in names]
        self._read = column_reader(rows.record_type, stored_outputs(description, self._features))
        self._types = {feature.name: self._wanted_type(feature) for feature in self._features}

    def _wanted_type(self, feature: Feature) -> pa.DataType | None:
        notes = self._rows.notes.get(feature.name)
        if feature.tensor or (notes and notes.embedded):
            return None
        if notes and notes.arrow_type and not feature.columns:
            return parse_type(notes.arrow_type)
        return None if feature.is_numeric else pa.string()

    @property
    def schema(self) -> pa.Schema:
        return self.batch(Records.join([])).schema

    def batch(self, records: Records, unfit: set[str] | None = None) -> pa.RecordBatch:
        """With `unfit`, the columns that do not fit are added to it, instead of raising."""
        columns = {}
        for feature, lists in zip(self._features, self._read(records), strict=True):
            values = _as_stored(feature, lists.values)
            try:
                values = restored(values, kind) if (kind := self._types[feature.name]) else values
            except NO_CAST:
                if unfit is None:
                    raise _Unfit from None
                unfit.add(feature.name)
            columns[feature.name] = self._shaped(feature, values, lists, records)
        return pa.RecordBatch.from_pydict(columns)

    def _shaped(
        self, feature: Feature, values: pa.Array, lists: pa.Array, records: Records
    ) -> pa.Array:
        lengths = arrays.lengths_of(lists)
        present = lengths > 0
        if feature.is_list:
            if self._rows.record_type is PbType.TF_EXAMPLE:
                present = present_rows(feature, lengths, records)
            splits = arrays.numbers(lists.offsets).astype(np.int32)
            kind = pa.list_(values.type)
            return arrays.from_buffers(kind, len(present), present, splits, items=values)
        if feature.shape:
            values = pa.FixedSizeListArray.from_arrays(values, feature.width)
        values = arrays.spread(values, present)
        return tensor_column(feature, values) if feature.tensor else values

    def _mapped(
        self, function: Callable[[Records], Result], size: int = _BLOCKS_AT_ONCE
    ) -> Iterator[Result]:
        def work(readers: list[Reader]) -> Result:
            return function(Records.join([read() for read in readers]))

        blocks = iter(self._rows.blocks())
        groups = iter(lambda: list(itertools.islice(blocks, size)), [])
        return ordered_map(work, groups, Workers(min(available_cores(), _MOST_THREADS)))

    def batches(self, change: Callable[[pa.RecordBatch], Result]) -> Iterator[Result]:
        """`change` runs on several threads. Call this through `retried`, or after `settle`."""
        return self._mapped(lambda records: change(self.batch(records)))

    def settle(self) -> None:
        """A pass that finds the columns that must stay as they are stored."""
        unfit: set[str] = set()
        for _ in self._mapped(lambda records: self.batch(records, unfit)):
            pass
        if lost := [name for name in sorted(unfit) if self._types[name] != pa.string()]:
            warn_data(
                f"Some values of {listing(lost)} do not fit the type that the first frame had, so "
                "all come as they are stored."
            )
        self._types |= dict.fromkeys(unfit)

    def retried(self, consume: Callable[[], Result]) -> Result:
        with contextlib.suppress(_Unfit):
            return consume()
        self.settle()
        return consume()

    def table(self) -> pa.Table:
        return self.retried(
            lambda: pa.Table.from_batches(
                list(self._mapped(self.batch, _BLOCKS_FOR_A_TABLE)), self.schema
            )
        )


def _as_stored(feature: Feature, values: pa.Array) -> pa.Array:
    if feature.type in TIME_UNITS:
        return values.view(pa.timestamp(TIME_UNITS[feature.type]))
    return values.cast(feature.type) if feature.type in ("float32", "bool") else values
