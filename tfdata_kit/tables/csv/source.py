"""One CSV input: its layout, found from its first rows, and its text in chunks of whole rows."""

import contextlib
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from tfdata_kit.errors import DataError, UsageError, counted, excerpt
from tfdata_kit.io import filesystem
from tfdata_kit.native.csv import Dialect, Grid, count_line_ends, last_row_border
from tfdata_kit.options.declarations import Options, spell
from tfdata_kit.tables.batch import Notice
from tfdata_kit.tables.csv.chunk import CsvChunk, CsvLayout
from tfdata_kit.tables.csv.decoding import Utf8Stream
from tfdata_kit.tables.csv.dialect import detect_escapes, detect_separator
from tfdata_kit.tables.csv.footer import FooterFinder
from tfdata_kit.tables.csv.header import HeadingFinder
from tfdata_kit.tables.csv.other_formats import text_format
from tfdata_kit.tables.csv.sample import non_blank_rows, sample_rows
from tfdata_kit.tables.names import index_columns
from tfdata_kit.tables.paths import InputStream, is_replayable
from tfdata_kit.tables.source import Source

CHUNK_BYTES = 2 << 20
READ_BYTES = 1 << 16
MAX_ROW_BYTES = 64 << 20

_HEAD_BYTES = 1 << 17
_HEAD_ROWS = 200
_HEAD_CELLS = 20_000
_LINE = re.compile(rb"[^\r\n]*(?:\r\n|\r|\n|$)")
_SEP_LINE = re.compile(rb'"?sep=([\t -~])"?[,;\t|]*(?:\r\n|\r|\n)', re.IGNORECASE)


class _Border(NamedTuple):
    offset: int
    line: int


class _Text:
    """The unread UTF-8 text of an input, and the number of its next line."""

    def __init__(self, stream: InputStream, encoding: str | None) -> None:
        self.stream = stream
        self.decoded = Utf8Stream(stream, encoding)
        self.buffer = b""
        self.at_end = False
        self.offset = 0
        self.line = 1

    def fill(self, size: int) -> None:
        while len(self.buffer) < size and not self.at_end:
            data = self.decoded.read(max(size - len(self.buffer), READ_BYTES))
            self.buffer += data
            self.at_end = not data

    def take(self, size: int) -> bytes:
        data, self.buffer = self.buffer[:size], self.buffer[size:]
        self.offset += len(data)
        self.line += count_line_ends(data)
        return data

    def skip_to(self, border: "_Border") -> None:
        self.decoded.skip_to(border.offset)
        self.buffer, self.at_end, (self.offset, self.line) = b"", False, border

    def whole_rows(self, size: int, dialect: Dialect) -> int:
        """The length of the whole rows within `size` bytes, or within more if that holds none."""
        while True:
            self.fill(size + 1)
            if self.at_end and len(self.buffer) <= size:
                return len(self.buffer)
            if border := last_row_border(memoryview(self.buffer)[:size], dialect):
                return border
            if size > MAX_ROW_BYTES:
                raise DataError(
                    f"{self.stream.name}, line {self.line}: the row that starts "
                    f"{excerpt(self.buffer)} is longer than 64 MiB, the limit. Look for a quote "
                    f"that is never closed, or pass {spell('quote', None)} if quotes here are "
                    "plain text."
                )
            size = min(2 * size, MAX_ROW_BYTES + 2)


class CsvSource(Source):
    format = "CSV"

    def __init__(
        self, path: str, stream: InputStream, known: Sequence[str], options: Options
    ) -> None:
        replayable = is_replayable(path)
        super().__init__(stream.name, filesystem.size(path) if replayable else None, replayable)
        self._path, self._options = filesystem.absolute(path), options
        self.detected["compression"] = stream.compression
        text = _Text(stream, options.encoding)
        self._layout = self._find_layout(text, known)
        self._data_offset = text.offset
        # Python's cost is per column and chunk, so very wide tables get larger chunks.
        self._chunk_bytes = max(CHUNK_BYTES, min(self._layout.width << 10, 8 * CHUNK_BYTES))
        # Thousands of inputs must not hold a handle each.
        self._open_text = None if self.replayable else text

    def _find_layout(self, text: _Text, known: Sequence[str]) -> CsvLayout:
        separator = self._skip_preamble(text)
        head = self._head(text, separator or ",")
        if not (other := text_format(head, separator)):
            return self._csv_layout(text, head, separator, known)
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

    def _dialect(self, head: bytes, separator: str | None) -> Dialect:
        quote, stated = self._options.quote, self._options.escapes
        escapes = stated or detect_escapes(head, separator, quote)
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
        self, text: _Text, head: bytes, separator: str | None, known: Sequence[str]
    ) -> CsvLayout:
        options, dialect = self._options, self._dialect(head, separator)
        grid = Grid(head, dialect)
        indices = non_blank_rows(grid)
        self.detected |= {
            "separator": dialect.separator,
            "encoding": text.decoded.encoding or "utf-8",
        }
        if len(indices) == 0:
            return CsvLayout(self.name, dialect, 0, None)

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
        return CsvLayout(self.name, dialect, len(self.columns), header, options.pad_short_rows)

    def _skip_preamble(self, text: _Text) -> str | None:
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

    def _head(self, text: _Text, separator: str) -> bytes:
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

    def borders(self, size: int) -> list[_Border]:
        """Only a pass can tell whether a line break is inside quotes."""
        text = self._reopen()
        borders = [_Border(text.offset, text.line)]
        with contextlib.closing(text.stream):
            for _ in self._chunks(text, {}, None):
                if not text.decoded.is_as_stored:
                    return []
                if text.buffer and text.offset - borders[-1].offset >= size:
                    borders.append(_Border(text.offset, text.line))
        return borders[1:]

    def chunks_between(
        self, positions: Mapping[str, int], start: _Border | None, end: _Border | None
    ) -> Iterator[CsvChunk]:
        text = self._open_text or self._reopen()
        if start:
            text.skip_to(start)
        yield from self._chunks(text, positions, end, text.stream.position if start else 0)

    def _chunks(
        self, text: _Text, positions: Mapping[str, int], end: _Border | None, position: int = 0
    ) -> Iterator[CsvChunk]:
        layout, size = self._layout, self._chunk_bytes
        # A footer must lie within the last chunk, so that one is never short.
        tail_lines = 2 * (self._options.skip_footer or 0)
        with contextlib.closing(text.stream):
            while not (end and text.offset >= end.offset):
                first_line, whole_file = text.line, text.offset == self._data_offset
                data = text.take(text.whole_rows(size, layout.dialect))
                text.fill(size // 8)
                while tail_lines and not text.at_end and count_line_ends(text.buffer) < tail_lines:
                    text.fill(2 * len(text.buffer))
                is_short = len(text.buffer) < size // 8
                is_last = text.at_end and (is_short or count_line_ends(text.buffer) < tail_lines)
                if is_last:
                    data += text.take(len(text.buffer))
                reached = end.offset if end and text.offset >= end.offset else text.stream.position
                read, position = reached - position, reached
                chunk = CsvChunk(data, first_line, layout, positions, read)
                if is_last:
                    self.detected["encoding"] = text.decoded.encoding or "utf-8"
                    chunk = self._without_footer(chunk, whole_file)
                    chunk.notices += text.decoded.notices
                    yield chunk
                    return
                yield chunk

    def _reopen(self) -> _Text:
        text = _Text(InputStream(self._path, self.name), self._options.encoding)
        while left := self._data_offset - text.offset:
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
            finder = FooterFinder(grid, self._layout.width, self.name, chunk.first_line, whole_file)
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
