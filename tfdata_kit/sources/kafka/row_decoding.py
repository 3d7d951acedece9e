"""Turns messages that are rows of JSON or CSV into records, as a conversion would."""

import dataclasses
import re
from collections.abc import Iterator, Mapping

import numpy as np

from tfdata_kit.catalog.manifest import ColumnNotes, Inputs, Manifest
from tfdata_kit.catalog.schema import Schema
from tfdata_kit.errors import DataError, UsageError, excerpt, listing, warn_data
from tfdata_kit.formats.record_types import PbType
from tfdata_kit.native.columns import ExampleEncoder
from tfdata_kit.native.csv import Dialect
from tfdata_kit.native.framing import encoded_records
from tfdata_kit.native.records import Records
from tfdata_kit.options.declarations import Options
from tfdata_kit.spelling import errors_spelled, for_python
from tfdata_kit.tables.arrow.structs import struct_names
from tfdata_kit.tables.batch import BadRow, Batch
from tfdata_kit.tables.csv.chunk import CsvChunk, CsvLayout, Origin
from tfdata_kit.tables.json.parsing import parse_lines
from tfdata_kit.tables.json.source import JsonChunk, JsonLayout
from tfdata_kit.tables.reader import TableReader, map_here
from tfdata_kit.tables.source import Chunk, Source

VALUE_FORMATS = ("json", "csv")
_NAME = "Kafka"
# JSON allows a tab wherever it allows a line end, and nowhere else.
_ONE_LINE = bytes.maketrans(b"\r\n", b"\t\t")
# In a file, a row of only commas is blank. Here it is a row, so each gets a cell before its own.
_FIRST_CELL = b"0,"


class _Topic(Source):
    """Has the columns, and no rows."""

    format = _NAME

    def __init__(self, columns: list[str]) -> None:
        super().__init__(_NAME, None, False)
        self.columns = columns

    def chunks(self, positions: Mapping[str, int]) -> Iterator[Chunk]:
        return iter(())


class RowDecoder:
    """With the attributes of `Decoder`.

    Args:
        inputs: How the dataset that gives the schema was read, if there is one.
    """

    input_type = output_type = PbType.TF_EXAMPLE

    def __init__(
        self, value_format: str, schema: Schema, inputs: Inputs | None, drops_empty: bool
    ) -> None:
        self.drops_empty, self._is_json, self._warned = (
            drops_empty,
            value_format == "json",
            set[str](),
        )
        self._is_first = True
        inputs = inputs or Inputs({name: ColumnNotes(declared=True) for name in schema})
        self._columns = list(inputs.columns)
        tensors = {name: feature.tensor for name, feature in schema.items() if feature.tensor}
        if embedded := [name for name, notes in inputs.columns.items() if notes.embedded]:
            raise UsageError(f"A message cannot hold the embedded files of {listing(embedded)}.")
        if tensors and not self._is_json:
            raise UsageError(f"A CSV cannot hold the tensors of {listing(tensors)}. Send JSON.")
        self._widths = {
            n: f.width for n, f in schema.items() if f.shape and f.shape[0] and not f.columns
        }
        read = {
            name: dataclasses.replace(f, shape=(None,), separator=f.separator or ",")
            if f.shape and not f.columns
            else f
            for name, f in schema.items()
        }
        with errors_spelled(for_python):
            earlier = Manifest(_NAME, read, {}, inputs)
            reader = TableReader(
                [_Topic(self._columns)], earlier, Options(), map_here, lambda _: None
            )
            self._cast = reader.guessed().cast
        used = [column for f in schema.values() for column in f.columns or [f.name]]
        self._positions = {name: self._columns.index(name) + 1 for name in used}
        kinds = {
            name: name in schema and bool(schema[name].shape or name in tensors) for name in used
        }
        texts = frozenset(
            name for name, f in schema.items() if not f.has_numbers or "time" in f.type
        )
        keys = {name: name for name in used}
        self._json = JsonLayout(_NAME, keys, kinds, tensors, texts, is_open=True)
        header = _FIRST_CELL + ",".join(self._columns).encode()
        self._csv = CsvLayout(Dialect(",", '"'), len(self._columns) + 1, header)

    def decode(self, values: Records) -> tuple[Records, int]:
        """As `Decoder.decode`."""
        texts = [value.removeprefix(b"\xef\xbb\xbf") for value in values if value]
        if not texts:
            return Records.join([]), len(values)
        try:
            batch = self._cast(self._chunk(texts))
        except DataError as error:
            # Its place is the message, and its remedy a conversion's.
            problem = re.sub(rf"^{_NAME}, \w+ \d+: ", "", str(error)).partition(". ")[0]
            raise DataError(f"{for_python(problem)}. Check schema= and value_format=") from None
        if batch.bad_rows:
            raise DataError(self._described(batch.bad_rows[0], texts[0]))
        if len(batch.features) != len(texts):
            what = "the header" if batch.tally.repeated_headers else "not one row"
            raise DataError(f"{excerpt(texts[0])} is {what}. Send one row in each message")
        self._check_widths(batch)
        self._warn(batch, texts[0])
        frames = ExampleEncoder(batch.features).encode(np.arange(len(texts)))
        return encoded_records(frames, len(texts)), len(values) - len(texts)

    def _chunk(self, texts: list[bytes]) -> Chunk:
        if self._is_json:
            return JsonChunk(
                b"".join(text.strip().translate(_ONE_LINE) + b"\n" for text in texts), 1, self._json
            )
        lines = [_FIRST_CELL + text.rstrip(b"\r\n") + b"\n" for text in texts]
        data = b"".join(lines)
        chunk = CsvChunk(
            np.frombuffer(data, np.uint8), [Origin(_NAME, 1)], self._csv, self._positions, 0
        )
        if len(texts) > 1 and len(data.splitlines()) != len(texts):
            sizes = list(map(len, lines))
            if not np.array_equal(chunk.grid().rows["start"], np.cumsum(sizes) - sizes):
                raise DataError("a row runs on into the next message")
        return chunk

    def _check_widths(self, batch: Batch) -> None:
        for name, width in self._widths.items():
            if set(batch.features.column(name).value_lengths().unique().to_pylist()) - {
                width,
                None,
            }:
                raise DataError(f"column {name!r} must have {width} values. Mend its producer")

    def _warn(self, batch: Batch, first: bytes) -> None:
        """Once for each column."""
        doubts = dict(batch.tally.doubts)
        if self._is_json and self._is_first:
            self._is_first = False
            keys = parse_lines(first.strip().translate(_ONE_LINE), None, ()).batch.schema.names
            if others := sorted({*keys} - {"", *self._columns, *struct_names(self._columns)}):
                warn_data(f"schema= lacks {listing(others)} of the first message: left out.")
        for name in doubts.keys() - self._warned:
            self._warned.add(name)
            warn_data(for_python(doubts[name]))

    def _described(self, row: BadRow, message: bytes) -> str:
        """Without its line, and without the remedies of a conversion."""
        if row.column is not None:
            problem = f"column {row.column!r}: {excerpt(row.value or '')} {row.problem}"
        elif self._is_json:
            problem = f"{excerpt(message)} {row.problem}"
        else:
            problem = f"{excerpt(message)} is no CSV row of {len(self._columns):,} cells in UTF-8"
        return f"{problem}. Check schema= and value_format="
