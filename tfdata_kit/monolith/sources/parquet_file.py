"""Reads one Parquet file as Monolith's records. It needs no TensorFlow."""

import contextlib
from collections.abc import Generator, Iterator

import numpy as np
import pyarrow as pa

from tfdata_kit.errors import DataError, counted, warn_data
from tfdata_kit.formats.batch_encoding import EncodedColumn, example_batch
from tfdata_kit.formats.messages.line_id_pb2 import LineId
from tfdata_kit.formats.record_file import FileFormat
from tfdata_kit.formats.record_types import FeaturePruningType, PbType
from tfdata_kit.monolith.sources.parquet_columns import LINE_ID, Column, bytes_column
from tfdata_kit.native.conversion import convert_records
from tfdata_kit.native.records import Records
from tfdata_kit.tables.parquet import ParquetSource

_FIRST_ID_IN_AN_EXAMPLE = 10_000
_ROWS_AT_ONCE = 2048  # On their way to being Examples.


class ParquetFile:
    """Its columns are checked at once. Rows are encoded as batches, which Examples are cut from."""

    def __init__(self, path: str, file_format: FileFormat) -> None:
        assert file_format.table
        table, self._output_type = file_format.table, file_format.output_type
        self._source, self._gives_rows = (
            ParquetSource(path, False),
            self._output_type is PbType.EXAMPLE,
        )
        selected = zip(table["select_columns"], table["select_columns_type"], strict=True)
        self._columns = [Column.of(self._source, name, kind) for name, kind in selected]
        self._size = _ROWS_AT_ONCE if self._gives_rows else table["batch_size"]
        self._drops = table["drop_remainder"] and self._output_type is PbType.EXAMPLEBATCH
        self._blocks = self._all_blocks()

    def read(self) -> Records | None:
        return next(self._blocks, None)

    def close(self) -> None:
        with contextlib.suppress(ValueError):  # Another thread is reading, and will let go of it.
            self._blocks.close()

    def _all_blocks(self) -> Generator[Records, None, None]:
        first_row = 1
        for rows in self._whole_batches():
            columns = self._encoded(rows, first_row)
            starts = range(0, len(rows), self._size)
            batches = [example_batch(columns, at, min(at + self._size, len(rows))) for at in starts]
            yield from self._examples(batches) if self._gives_rows else [Records.of(batches)]
            first_row += len(rows)

    def _whole_batches(self) -> Iterator[pa.Table]:
        """Multiples of the batch size, whatever the row groups are, and then the rest."""
        held: list[pa.RecordBatch] = []
        count = 0
        for piece in self._source.batches([column.name for column in self._columns]):
            held, count = [*held, piece], count + len(piece)
            if whole := count - count % self._size:
                rows = pa.Table.from_batches(held)
                held, count = rows.slice(whole).to_batches(), count - whole
                yield rows.slice(0, whole)
        if count and self._drops:
            warn_data(
                f"{self._source.name}: drop_remainder leaves out its last {counted(count, 'row')}."
            )
        elif count:
            yield pa.Table.from_batches(held)

    def _encoded(self, rows: pa.Table, first_row: int) -> list[EncodedColumn]:
        arrays = {column: rows[column.name].combine_chunks() for column in self._columns}
        first_id = _FIRST_ID_IN_AN_EXAMPLE * self._gives_rows
        encoded = [
            column.encoded(array, first_id)
            for column, array in arrays.items()
            if not (column.is_field and self._gives_rows)
        ]
        fields = dict(c.field_values(array, first_row) for c, array in arrays.items() if c.is_field)
        if fields:
            each = (
                dict(zip(fields, row, strict=True)) for row in zip(*fields.values(), strict=True)
            )
            try:
                line_ids = pa.array(
                    [LineId(**own).SerializeToString() for own in each], pa.binary()
                )
            except ValueError as error:
                raise DataError(
                    f"{self._source.name}: a LineId's text must be UTF-8: {error}"
                ) from None
            encoded.append(bytes_column(LINE_ID, 0, line_ids, np.arange(len(rows) + 1)))
        return encoded

    def _examples(self, batches: list[bytes]) -> Iterator[Records]:
        types = (PbType.EXAMPLEBATCH, PbType.EXAMPLE, FeaturePruningType.AS_IS)
        for batch in batches:
            examples, _, error = convert_records(Records.of([batch]), None, *types)
            if error:
                raise DataError(f"{self._source.name}: {error}.")
            yield examples
