"""One CSV input: its layout, found from its first rows, and its text in chunks of whole rows."""

import contextlib
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tfdata_kit.errors import DataError, UsageError, counted
from tfdata_kit.io import filesystem
from tfdata_kit.native.csv import Dialect, Grid, count_line_ends
from tfdata_kit.options.checks import SPACES
from tfdata_kit.options.declarations import Options, spell
from tfdata_kit.tables.batch import Notice
from tfdata_kit.tables.csv.chunk import CsvChunk, CsvLayout, Origin
from tfdata_kit.tables.csv.dialect import detect_escapes, detect_separator
from tfdata_kit.tables.csv.footer import FooterFinder
from tfdata_kit.tables.csv.header import HeadingFinder
from tfdata_kit.tables.csv.likeness import Likeness
from tfdata_kit.tables.csv.long_separators import STAND_IN, as_written, is_long
from tfdata_kit.tables.csv.other_formats import text_format
from tfdata_kit.tables.csv.sample import non_blank_rows, sample_rows
from tfdata_kit.tables.csv.text import Border, LineText
from tfdata_kit.tables.names import index_columns
from tfdata_kit.tables.paths import InputStream, is_replayable
from tfdata_kit.tables.source import Source

CHUNK_BYTES = 2 << 20

_HEAD_BYTES = 1 << 17
_HEAD_ROWS = 200
_HEAD_CELLS = 20_000
_LINE = re.compile(rb"[^\r\n]*(?:\r\n|\r|\n|$)")
_SEP_LINE = re.compile(rb'"?sep=([\t -~])"?[,;\t|]*(?:\r\n|\r|\n)', re.IGNORECASE)


class _ChunkSizes(NamedTuple):
    """Python's cost is per column and chunk, so a wider table gets larger chunks.

    They grow only past `border`, so that guessing types is quick and a small file still keeps
    every core busy. They go to a cluster with their source, so all its workers cut alike.
    """

    usual: int
    grown: int
    border: int

    @classmethod
    def of(cls, width: int) -> "_ChunkSizes":
        most, wanted = 8 * CHUNK_BYTES, (width << 10, (width + 8) * CHUNK_BYTES // 12)
        usual, grown = (max(CHUNK_BYTES, min(size, most)) for size in wanted)
        return cls(usual, grown, most)

    def at(self, offset: int) -> int:
        return self.usual if offset < self.border else self.grown


class CsvSource(Source):
    """Attributes:
    likeness: What the next file may be opened with, as `before`.
    """

    format = "CSV"

    def __init__(
        self,
        path: str,
        text: LineText,
        known: Sequence[str],
        options: Options,
        before: Likeness | None = None,
    ) -> None:
        replayable, stream = is_replayable(path), text.stream
        super().__init__(stream.name, filesystem.size(path) if replayable else None, replayable)
        self._path, self._options = filesystem.absolute(path), options
        self.detected["compression"] = stream.compression
        self._long: tuple[int, str] | None = None  # Where such a separator begins to hold.
        self.likeness: Likeness | None = None
        self._layout = self._layout_like(before, text) or self._find_layout(text, known)
        if self.notices or self._long or self._layout.likely_cause or self.index_columns:
            self.likeness = None
        if self._long:
            self.detected["separator"] = self._long[1]
            self._layout = replace(self._layout, long_separator=self._long[1])
        self._data_offset, self._sizes = text.offset, _ChunkSizes.of(self._layout.width)
        # Thousands of inputs must not hold a handle each.
        self._open_text = None if self.replayable else text

    def _layout_like(self, before: Likeness | None, text: LineText) -> CsvLayout | None:
        text.fill(_HEAD_BYTES)
        if not before or (offset := before.data_offset(text.buffer[: 2 * _HEAD_BYTES])) is None:
            return None
        self.likeness, self.columns = before, before.columns
        self._note_dialect(before.layout.dialect, text)
        self.detected["header_line"] = 1 if offset else None
        text.take(offset)
        return before.layout

    def _note_dialect(self, dialect: Dialect, text: LineText) -> None:
        self.detected |= {
            "separator": dialect.separator,
            "encoding": text.decoded.encoding or "utf-8",
        }

    def _find_layout(self, text: LineText, known: Sequence[str]) -> CsvLayout:
        separator = self._skip_preamble(text)
        if separator and is_long(separator):
            return self._long_layout(text, separator, known)
        head = self._head(text, separator or ",")
        if not (other := text_format(head, separator)):
            return self._csv_layout(text, head, separator, known)
        options = self._options
        is_one_column = "*" in options.types or len(known) == 1 or len(options.names or ()) == 1
        if other.separator and not (
            separator or is_one_column or (options.lists and other.separator == SPACES)
        ):
            layout = self._long_layout(text, other.separator, known)
            if layout.width == 2 and not layout.header and not (known or options.names):
                said = f"{self.name} is read as two columns, with "
                said += spell("separator", other.separator)
                remedy = f"If it has one, pass {spell('separator', ',')}"
                self.notices.append(Notice(f"{said}. {remedy}.", True))
            return layout
        cause = other.describe(self.name)
        if other.is_garbled and not separator:
            raise DataError(f"{cause} To read it as CSV anyway, pass {spell('separator')}.")
        try:
            layout = self._csv_layout(text, head, separator, known)
        except DataError as error:
            raise DataError(f"{cause} Read as CSV: {error}") from None
        is_settled = other.only_lacks_header and (
            self._options.header is not None or self._options.names
        )
        if is_settled or (layout.width > 1 and other.is_undivided):
            return layout
        if layout.width > 1:
            self.notices.append(Notice(f"{cause} It is read as CSV.", True))
        elif layout.width == 1 and not (self._options.types or self._options.lists or known):
            declare = spell("types", "*", "string")
            self.notices.append(
                Notice(
                    f"{cause} It is read as one column; {declare} says that this is meant.", True
                )
            )
        return replace(layout, likely_cause=f"{cause} ")

    def _long_layout(self, text: LineText, separator: str, known: Sequence[str]) -> CsvLayout:
        if self._options.escapes not in (None, "none"):
            raise UsageError(f"{spell('escapes')} needs a {spell('separator')} of one character.")
        self._long = text.offset, separator
        text.divide_at(separator, self._options.quote)
        try:
            return self._csv_layout(text, self._head(text, STAND_IN), STAND_IN, known)
        except DataError as error:
            shown = as_written(STAND_IN, separator)
            raise DataError(str(error).replace(repr(STAND_IN)[1:-1], shown)) from None

    def _dialect(self, head: bytes, separator: str | None) -> Dialect:
        quote, stated = self._options.quote, self._options.escapes
        escapes = "none" if self._long else stated or detect_escapes(head, separator, quote)
        if escapes != "none" and not stated:
            text = (
                f"{self.name}: backslashes are read as escapes, as with "
                f"{spell('escapes', escapes)}. {spell('escapes', 'none')} keeps them."
            )
            # Writers differ on what a backslash means before anything but a quote or separator.
            self.notices.append(Notice(text, bool(re.search(rb"\\[ntr0\\\r\n]", head))))
        return Dialect(
            separator or detect_separator(head, quote, escapes, self.name), quote, escapes
        )

    def _csv_layout(
        self, text: LineText, head: bytes, separator: str | None, known: Sequence[str]
    ) -> CsvLayout:
        options, dialect = self._options, self._dialect(head, separator)
        grid = Grid(head, dialect)
        indices = non_blank_rows(grid)
        self._note_dialect(dialect, text)
        if len(indices) == 0:
            return CsvLayout(dialect, 0, None)

        count = min(_HEAD_ROWS, max(20, _HEAD_CELLS // int(grid.rows["width"][indices].max())))
        rows = sample_rows(grid, indices[:count])
        is_whole_file = text.at_end and len(head) == len(text.buffer) and len(indices) <= count
        heading = HeadingFinder(rows, self.name, text.line, known, options, is_whole_file).find()
        self.columns, self.notices = heading.columns, self.notices + heading.notices
        self.index_columns = index_columns(self.columns, heading.starts_with_index)
        self.detected["header_line"] = heading.header and text.line + heading.header.line
        widths = {n for r in rows for n in (r.width, r.filled)}
        if options.names and not options.pad_short_rows and len(options.names) not in widths:
            raise UsageError(
                f"{spell('names')} gives {counted(len(options.names), 'name')}, but {self.name} "
                f"has {counted(rows[-1].width, 'column')}."
            )
        above = indices[: heading.rows_above_data]
        if len(above):
            starts = grid.rows["start"]
            text.take(int(starts[above[-1] + 1]) if above[-1] + 1 < len(starts) else len(head))
        header = grid.raw(heading.header.index) if heading.header else None
        layout = CsvLayout(dialect, len(self.columns), header, options.pad_short_rows)
        is_certain = rows[0].filled == rows[0].width if header else options.header is False
        if is_certain and layout.width > 1 and text.line == 1 + bool(header):
            self.likeness = Likeness(layout, self.columns)
        return layout

    def _skip_preamble(self, text: LineText) -> str | None:
        """Takes Excel's `sep=` line and those of `--skip-rows`; returns any known separator."""
        separator = self._options.separator
        text.fill(_HEAD_BYTES)
        if match := _SEP_LINE.match(text.buffer):
            separator = separator or match[1].decode()
            text.take(match.end())
        while text.line <= (self._options.skip_rows or 0) and (
            size := text.whole_rows(_HEAD_BYTES, Dialect(",", None))
        ):
            lines = _LINE.findall(text.buffer, 0, size)
            text.take(sum(map(len, lines[: (self._options.skip_rows or 0) + 1 - text.line])))
            if text.at_end and not text.buffer:
                break
        return separator

    def _head(self, text: LineText, separator: str) -> bytes:
        """Enough whole lines to judge by. A row cut inside its quotes only looks malformed."""
        size = _HEAD_BYTES
        while True:
            length = text.whole_rows(size, Dialect(separator, None))
            head = text.buffer[:length]
            if (
                length == len(text.buffer)
                or size >= 8 << 20
                or len(re.findall(rb"[^\s,;|][\r\n]", head)) >= 20
            ):
                return head
            size *= 4

    def chunks(self, positions: Mapping[str, int]) -> Iterator[CsvChunk]:
        return self.chunks_between(positions, None, None)

    def borders(self, size: int) -> list[Border]:
        """Only a pass can tell whether a line break is inside quotes."""
        text = self._reopen()
        borders = [Border(text.offset, text.line)]
        with contextlib.closing(text.stream):
            for _ in self._chunks(text, {}, None):
                if self._long or not text.decoded.is_as_stored:
                    return []
                if text.buffer and text.offset - borders[-1].offset >= size:
                    borders.append(Border(text.offset, text.line))
        return borders[1:]

    def chunks_between(
        self, positions: Mapping[str, int], start: Border | None, end: Border | None
    ) -> Iterator[CsvChunk]:
        text = self._open_text or self._reopen()
        if start:
            text.skip_to(start)
        yield from self._chunks(text, positions, end, text.stream.position if start else 0)

    def _chunks(
        self, text: LineText, positions: Mapping[str, int], end: Border | None, position: int = 0
    ) -> Iterator[CsvChunk]:
        layout = self._layout
        # A footer must lie within the last chunk, so that one is never short.
        tail_lines = 2 * (self._options.skip_footer or 0)
        with contextlib.closing(text.stream):
            while not (end and text.offset >= end.offset):
                first_line, whole_file = text.line, text.offset == self._data_offset
                size = self._sizes.at(text.offset)
                data = text.take(text.whole_rows(size, layout.dialect))
                text.fill(size // 8)
                while tail_lines and not text.at_end and count_line_ends(text.buffer) < tail_lines:
                    text.fill(2 * len(text.buffer))
                is_short = len(text.buffer) < size // 8
                is_last = text.at_end and (is_short or count_line_ends(text.buffer) < tail_lines)
                if is_last and text.buffer:
                    data = np.concatenate([data, text.take(len(text.buffer))])
                reached = end.offset if end and text.offset >= end.offset else text.stream.position
                read, position = reached - position, reached
                chunk = CsvChunk(data, [Origin(self.name, first_line)], layout, positions, read)
                if is_last:
                    self.detected["encoding"] = text.decoded.encoding or "utf-8"
                    chunk = self._without_footer(chunk, whole_file)
                    chunk.notices += text.decoded.notices
                    yield chunk
                    return
                yield chunk

    def _reopen(self) -> LineText:
        text = LineText(InputStream(self._path, self.name), self._options.encoding)
        if self._long:
            self._skip_to(text, self._long[0])
            text.divide_at(self._long[1], self._options.quote)
        return self._skip_to(text, self._data_offset)

    def _skip_to(self, text: LineText, offset: int) -> LineText:
        while left := offset - text.offset:
            size = min(left, CHUNK_BYTES)
            text.fill(size + 1)
            if not text.buffer:
                raise DataError(f"{self.name} changed while it was being read. Run again.")
            # Half of a CRLF would count as a line of its own.
            text.take(size + (text.buffer[size - 1 : size + 1] == b"\r\n"))
        return text

    def _without_footer(self, chunk: CsvChunk, whole_file: bool) -> CsvChunk:
        count = self._options.skip_footer
        if count == 0:
            return chunk
        grid = chunk.grid()
        if count is None:
            line = chunk.origins[0].line
            # One negative value hides a total, so a larger chunk must not put more rows in view.
            usual = self._sizes.usual
            start = (
                len(chunk.data) - usual // 8
                if len(chunk.data) > usual * 9 // 8 and not whole_file
                else 0
            )
            finder = FooterFinder(grid, start, self._layout.width, self.name, line, whole_file)
            try:
                first, chunk.notices = finder.find()
            except DataError as error:
                raise DataError(f"{self._layout.likely_cause}{error}") from None
        else:
            dropped = non_blank_rows(grid)[-count:]
            if len(dropped) < count and not whole_file:
                raise UsageError(
                    f"{spell('skip_footer', count)} reaches too far back into {self.name}."
                )
            first = int(dropped[0]) if len(dropped) else None
            chunk.notices = [
                Notice(f"{self.name}: dropped the last {counted(len(dropped), 'row')}.")
            ]
        if first is not None:
            chunk.data = chunk.data[: grid.rows["start"][first]]
        return chunk
