"""Writes a scan as Parquet, CSV or JSON lines, a few megabytes at a time."""

import contextlib
import functools
import os
import sys
from collections.abc import Iterator
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from tfdata_kit.errors import UsageError, counted, listing, unknown_name, warn_data
from tfdata_kit.io import filesystem
from tfdata_kit.io.uris import untagged
from tfdata_kit.readback.rows import Rows
from tfdata_kit.readback.scan import TableScan
from tfdata_kit.readback.texts import are_formulas, csv_lines, defused, json_lines, plain_lists
from tfdata_kit.spelling import both_ways, for_python
from tfdata_kit.tables.arrow.values import is_list, item_type

STDOUT = "-"
FORMATS = ("parquet", "csv", "jsonl")
_SUFFIXES = {f".{name}": name for name in FORMATS} | {".pq": "parquet", ".ndjson": "jsonl"}
_CODECS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}
_ROW_GROUP_BYTES = 16 << 20


class Export:
    """Checks its arguments at once, before any record is read."""

    def __init__(
        self, path: str, format: str | None, escape_formulas: bool, overwrite: bool
    ) -> None:
        stem, suffix = os.path.splitext(untagged(path).lower())
        self._path, self._codec, self._escapes = path, _CODECS.get(suffix), escape_formulas
        self._format = format or _SUFFIXES.get(os.path.splitext(stem)[1] if self._codec else suffix)
        if self._format is None:
            raise UsageError(
                f"End the output's name in .parquet, .csv or .jsonl, or pass {both_ways('format')}."
            )
        if self._format not in FORMATS:
            raise unknown_name("format", self._format, FORMATS)
        if self._format == "parquet" and self._codec:
            raise UsageError(f"Parquet is compressed within. Leave out {suffix}.")
        if suffix in (".xz", ".zip", ".lz4", ".snappy"):
            raise UsageError(f"An export cannot be {suffix}. It can be {', '.join(_CODECS)}.")
        if escape_formulas and self._format != "csv":
            raise UsageError(f"{both_ways('escape_formulas')} is for CSV.")
        if path != STDOUT and filesystem.is_directory(path):
            raise UsageError(f"{path} is a directory. Name a file.")
        if path != STDOUT and not overwrite and filesystem.exists(path):
            raise UsageError(f"{path} exists. To replace it, pass {both_ways('overwrite', True)}.")

    def run(self, rows: Rows, columns: Any) -> int:
        """Returns the number of rows."""
        scan = TableScan(rows, columns)
        gaps = {name for name, own in rows.description.own.items() if own[0].missing}
        if self._path == STDOUT:
            scan.settle()  # What has been printed cannot be taken back.
        return scan.retried(functools.partial(self._write, scan, gaps))

    def _write(self, scan: TableScan, gaps: set[str]) -> int:
        prints = self._path == STDOUT
        with (
            contextlib.nullcontext(sys.stdout.buffer)
            if prints
            else filesystem.writing(self._path) as file
        ):
            if self._format == "parquet":
                return _write_parquet(scan, gaps, file)
            return self._write_text(scan, file)

    def _write_text(self, scan: TableScan, file: BinaryIO) -> int:
        names, rows, formulas = scan.schema.names, 0, 0
        if self._format == "csv":
            data, _, formulas = self._text(pa.record_batch([[name] for name in names], names))
            file.write(data)
        for data, count, found in scan.batches(self._text):
            file.write(data)
            rows, formulas = rows + count, formulas + found
        if formulas and not self._escapes:
            warn_data(
                f"A spreadsheet would run {counted(formulas, 'cell')} as a formula. To keep such "
                f"text as text there, pass {for_python(both_ways('escape_formulas', True))}."
            )
        if coded := [f.name for f in scan.schema if item_type(f.type) == pa.binary()]:
            warn_data(f"Bytes that are no text are written as base64: {listing(coded)}.")
        return rows

    def _text(self, batch: pa.RecordBatch) -> tuple[Any, int, int]:
        """Its bytes, rows and formulas. Each piece is compressed by itself, as all codecs allow."""
        columns, formulas = batch.columns, 0
        for index, column in enumerate(columns) if self._format == "csv" else ():
            if column.type == pa.string():
                formulas += pc.sum(found := are_formulas(column)).as_py() or 0
                columns[index] = defused(column, found) if self._escapes else column
        lines = csv_lines(columns) if self._format == "csv" else json_lines(batch)
        data = pc.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), "")[0].as_buffer()
        if self._codec:
            with pa.CompressedOutputStream(
                packed := pa.BufferOutputStream(), self._codec
            ) as stream:
                stream.write(data)
            data = packed.getvalue()
        return data, len(batch), formulas


def _write_parquet(scan: TableScan, gaps: set[str], file: BinaryIO) -> int:
    """Arrow cannot read back a null in a list of a fixed size, so those lose their size."""

    def loosened(batch: pa.RecordBatch) -> pa.RecordBatch:
        named = zip(batch.schema.names, batch.columns, strict=True)
        return pa.RecordBatch.from_pydict(
            {n: plain_lists(own) if n in gaps and is_list(own.type) else own for n, own in named}
        )

    rows, schema = 0, loosened(pa.RecordBatch.from_pylist([], scan.schema)).schema
    with pq.ParquetWriter(file, schema, compression="zstd") as writer:
        for group in _row_groups(scan.batches(loosened)):
            writer.write_table(pa.Table.from_batches(group))
            rows += sum(map(len, group))
    return rows


def _row_groups(batches: Iterator[pa.RecordBatch]) -> Iterator[list[pa.RecordBatch]]:
    group, size = [], 0
    for batch in batches:
        group.append(batch)
        if (size := size + batch.nbytes) >= _ROW_GROUP_BYTES:
            yield group
            group, size = [], 0
    if group:
        yield group
