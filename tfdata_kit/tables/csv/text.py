"""An input's text, which is taken from its start in whole rows."""

from typing import NamedTuple

import numpy as np

from tfdata_kit.errors import DataError, excerpt
from tfdata_kit.native.csv import Dialect, count_line_ends, last_row_border
from tfdata_kit.options.declarations import spell
from tfdata_kit.tables.csv.decoding import Utf8Stream
from tfdata_kit.tables.csv.long_separators import Divided
from tfdata_kit.tables.paths import InputStream

READ_BYTES = 1 << 16
_LONGEST_READ = (2 << 20) + 1  # An encoding is judged read by read.
MAX_ROW_BYTES = 64 << 20


class Border(NamedTuple):
    offset: int
    line: int


class LineText:
    """The unread UTF-8 text of an input, and the number of its next line."""

    def __init__(self, stream: InputStream, encoding: str | None) -> None:
        self.stream = stream
        self.decoded = Utf8Stream(stream, encoding)
        self._read = self.decoded.read
        self.buffer = b""
        self.at_end = False
        self.offset = 0
        self.line = 1

    def fill(self, size: int) -> None:
        pieces, lacking = [self.buffer], size - len(self.buffer)
        while lacking > 0 and not self.at_end:
            pieces.append(self._read(min(max(lacking, READ_BYTES), _LONGEST_READ)))
            lacking, self.at_end = lacking - len(pieces[-1]), not pieces[-1]
        self.buffer = b"".join(filter(None, pieces))  # Unlike +, this lets go of the GIL.

    def take(self, size: int) -> np.ndarray:
        data, self.buffer = np.frombuffer(self.buffer, np.uint8)[:size], self.buffer[size:]
        self.offset += len(data)
        self.line += count_line_ends(data)
        return data

    def divide_at(self, separator: str, quote: str | None) -> None:
        """From here on, the text has one character in place of this separator."""
        self._read = Divided(
            self.stream.name, self.buffer, self.decoded.read, separator, quote
        ).read
        self.buffer, self.at_end = b"", False

    def skip_to(self, border: Border) -> None:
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
