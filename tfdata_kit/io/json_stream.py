"""Walks a JSON document a little at a time, since Python's objects take many times its size."""

import codecs
import json
from collections.abc import Iterator
from typing import Any, BinaryIO

from tfdata_kit.io import filesystem

_READ_BYTES = 1 << 18
# So few that a batch is freed before the garbage collector runs, and walks the caller's result.
_BATCH_CHARACTERS = 1 << 12
_DECODE = json.JSONDecoder().raw_decode


class JsonStream:
    """Each method takes the next value. Text that is not as expected raises ValueError."""

    def __init__(self, file: BinaryIO) -> None:
        self._file, self._decoder = file, codecs.getincrementaldecoder("utf-8-sig")()
        self._text, self._at = "", 0

    def members(self) -> Iterator[str]:
        """The keys of an object. The caller takes the value after each."""
        self._take("{")
        if self._peek() == "}":
            self._take("}")
            return
        while True:
            key = self.value()
            self._take(":")
            yield key
            if self._take(",}") == "}":
                return

    def value(self) -> Any:
        """A short one, such as a name."""
        self._peek()
        value, end = _DECODE(self._ahead(_READ_BYTES))
        self._at += end
        return value

    def batches(self) -> Iterator[list[Any]]:
        """Of an array of arrays."""
        self._take("[")
        size = _BATCH_CHARACTERS
        while True:
            text = self._ahead(size)
            piece = text[: text.rfind("]") + 1]
            try:
                batch, end = _DECODE(f"[{piece}]" if piece else "")
            except json.JSONDecodeError:
                # The piece ends within a string, or holds no whole item.
                if len(text) < size:
                    raise
                size += size // 8 + 1
                continue
            yield batch
            self._at, size = self._at + end - 2, _BATCH_CHARACTERS
            if self._take(",]") == "]":
                return

    def _ahead(self, size: int) -> str:
        """The next `size` characters, or fewer at the end."""
        while len(self._text) - self._at < size:
            data = filesystem.read_exactly(self._file, max(size, _READ_BYTES))
            self._text, self._at = self._text[self._at :] + self._decoder.decode(data, not data), 0
            if not data:
                break
        return self._text[self._at : self._at + size]

    def _peek(self) -> str:
        while (character := self._ahead(1)).isspace():
            self._at += 1
        return character

    def _take(self, marks: str) -> str:
        if not (mark := self._peek()) or mark not in marks:
            raise ValueError(f"expected one of {marks!r}, not {self._ahead(20)!r}")
        self._at += 1
        return mark
