"""Separators of several characters. The splitter takes one, so another stands in for them."""

import re
from collections.abc import Callable

import numpy as np

from tfdata_kit.errors import DataError
from tfdata_kit.options.checks import SPACES

STAND_IN = "\x1f"
_STAND_IN = STAND_IN.encode()
# A quote that is still open after so much text is taken for a stray one.
_LONGEST_QUOTED = 1 << 22


def is_long(separator: str) -> bool:
    return len(separator.encode()) > 1


def as_written(row: str, separator: str) -> str:
    return row.replace(STAND_IN, " " if separator == SPACES else separator) if separator else row


class Divided:
    """`start`, and then what `read` gives."""

    def __init__(
        self,
        name: str,
        start: bytes,
        read: Callable[[int], bytes],
        separator: str,
        quote: str | None,
    ) -> None:
        self._name, self._unread, self._read = name, start, read
        self._separator, self._quote = separator.encode(), (quote or "").encode()
        self._is_spaces = separator == SPACES
        between = rb"[ \t]" if self._is_spaces else re.escape(self._separator)
        before = rb"(?<![^\s])" if self._is_spaces else rb"(?:(?<![^\r\n])|(?<=%s)) *" % between
        mark = re.escape(self._quote or b'"')
        quoted = rb"%s(?:[^%s]|%s%s)*%s" % ((mark,) * 5)
        self._quoted = re.compile(rb"(%s%s)(?= *(?:%s|[\r\n]|$))" % (before, quoted, between))

    def read(self, size: int) -> bytes:
        """Whole lines; none only at the end."""
        while True:
            more = self._read(max(size, len(self._unread)))
            data = self._unread + more
            end = max(data.rfind(b"\n"), data.rfind(b"\r")) + 1 if more else len(data)
            is_open = self._quote and more and data.count(self._quote, 0, end) % 2
            end = 0 if is_open and end < _LONGEST_QUOTED else end
            self._unread = data[end:]
            if (divided := self._divided(data[:end])) or not more:
                return divided
            if len(self._unread) > 32 * _LONGEST_QUOTED:  # No line ends; the caller says so.
                divided, self._unread = self._unread, b""
                return divided

    def _divided(self, lines: bytes) -> bytes:
        if _STAND_IN in lines:
            raise DataError(f"{self._name} has the control character {STAND_IN!r}. Remove it.")
        if not self._quote or self._quote not in lines:
            return self._plain(lines)
        parts = self._quoted.split(lines)
        # One byte keeps the place of each quoted cell meanwhile.
        rest = self._plain(b"\xff".join(parts[::2])).split(b"\xff")
        if len(rest) != len(parts[::2]):  # No UTF-8 has that byte, so the row is refused anyway.
            return self._plain(lines)
        parts[::2] = rest
        return b"".join(parts)

    def _plain(self, lines: bytes) -> bytes:
        if not self._is_spaces:
            return lines.replace(self._separator, _STAND_IN)
        text = np.frombuffer(b"\n" + lines + b"\n", np.uint8)
        is_space = (text == ord(" ")) | (text == ord("\t"))
        first_of_run = ~is_space | np.append(True, ~is_space[:-1])
        text, is_space = text[first_of_run], is_space[first_of_run]
        is_end = (text == ord("\n")) | (text == ord("\r"))
        text[is_space] = _STAND_IN[0]
        at_an_end = is_space[1:-1] & (is_end[:-2] | is_end[2:])
        return text[1:-1][~at_an_end].tobytes()
