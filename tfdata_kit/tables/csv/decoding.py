"""Finds a text file's encoding and yields it as UTF-8."""

import codecs
import itertools
import re

from tfdata_kit.errors import DataError, listing
from tfdata_kit.options.declarations import spell
from tfdata_kit.tables.batch import Notice
from tfdata_kit.tables.csv.other_formats import binary_format
from tfdata_kit.tables.paths import InputStream

# UTF-32's mark begins with UTF-16's, so it comes first.
_BYTE_ORDER_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)
_FIRST_READ = 1 << 16
_FALLBACK = "cp1252"
_ACCENTED_WORD = re.compile(rb"[A-Za-z]{0,15}[\x80-\xff][A-Za-z\x80-\xff]{0,15}")


class Utf8Stream:
    """An input as UTF-8 without a byte-order mark. Invalid UTF-8 is passed on for rows to refuse.

    While only ASCII has been seen, `encoding` is None: UTF-8 and Windows-1252 agree on it, so the
    choice can wait for the first other byte, however far into the file that is.
    """

    def __init__(self, stream: InputStream, encoding: str | None) -> None:
        self._stream = stream
        self._unread = stream.read(_FIRST_READ)
        if other := binary_format(self._unread):
            raise DataError(other.describe(stream.name))
        self.notices: list[Notice] = []
        self._offset = 0
        self._decoder: codecs.IncrementalDecoder | None = None
        self._guessed_fallback = False
        self.encoding = encoding
        for mark, name in _BYTE_ORDER_MARKS:
            if self._unread.startswith(mark) and (not encoding or encoding[:6] in name + "-"):
                self._unread, self._offset, self.encoding = (
                    self._unread[len(mark) :],
                    len(mark),
                    name,
                )
                break
        self._mark_size = self._offset
        if self.encoding is None:
            self.encoding = self._encoding_of_nul_bytes(self._unread)

    @property
    def is_as_stored(self) -> bool:
        """Whether the text so far is the file's own bytes, so that `skip_to` can find any of it."""
        return self.encoding in (None, "utf-8") and not self._stream.compression

    def skip_to(self, offset: int) -> None:
        self._offset, self._unread, self.encoding = self._mark_size + offset, b"", "utf-8"
        self._stream.skip_to(self._offset)

    def read(self, size: int) -> bytes:
        """About `size` bytes; none only at the end."""
        data, self._unread = self._unread + self._stream.read(max(size - len(self._unread), 0)), b""
        if self.encoding is None and not data.isascii():
            data += self._stream.read(_FIRST_READ)
            self.encoding = self._guess(data)
        self._offset += len(data)
        if self.encoding in (None, "utf-8"):
            return data
        text = self._transcode(data)
        return text if text or not data else self.read(size)

    def _transcode(self, data: bytes) -> bytes:
        if self._guessed_fallback and data.isascii():
            return data
        if self._guessed_fallback and _looks_like_utf8(data):
            raise self._refusal("mixes UTF-8 with another encoding")
        self._decoder = self._decoder or codecs.getincrementaldecoder(str(self.encoding))()
        try:
            return self._decoder.decode(data, final=not data).encode()
        except UnicodeError as error:
            offset = self._offset - len(data) + getattr(error, "start", 0)
            raise self._refusal(f"is not valid {self.encoding} near byte {offset}") from None

    def _guess(self, data: bytes) -> str:
        if _looks_like_utf8(data):
            return "utf-8"
        # Western text has accents here and there; other scripts have little else.
        runs = [len(run) for run in re.findall(rb"[\x80-\xff]+", data)]
        if 2 * sum(run for run in runs if run > 2) > sum(runs):
            raise self._refusal("is neither UTF-8 nor, by the look of it, Windows-1252")
        self._guessed_fallback = True
        words = (m[0].decode(_FALLBACK, "replace") for m in _ACCENTED_WORD.finditer(data))
        sample = list(dict.fromkeys(itertools.islice(words, 50)))[:3]
        text = (
            f"{self._stream.name} is not UTF-8, and is read as Windows-1252, which gives "
            f"{listing(sample)}. Confirm that with {spell('encoding', _FALLBACK)}, or name "
            "another encoding."
        )
        self.notices.append(Notice(text, True))
        return _FALLBACK

    def _encoding_of_nul_bytes(self, head: bytes) -> str | None:
        if b"\0" not in head:
            return None
        even, odd = head[0::2].count(0), head[1::2].count(0)
        if 20 * (even + odd) <= len(head):
            return None
        for name, mostly in (("utf-16-le", odd > 4 * even), ("utf-16-be", even > 4 * odd)):
            if mostly and 10 * (even + odd) > len(head) and even + odd > 1:
                return name
        if even + odd < 4:
            return None
        raise self._refusal("holds binary data, not CSV text")

    def _refusal(self, problem: str) -> DataError:
        return DataError(
            f"{self._stream.name} {problem}. Save it as UTF-8 CSV, or name its encoding with "
            f"{spell('encoding')} (such as cp1252, cp1251, shift_jis or gb18030)."
        )


def _looks_like_utf8(data: bytes) -> bool:
    """Valid multi-byte sequences hardly ever arise by chance, so a fair share settles it."""
    ascii_bytes = len(data.decode("ascii", "ignore"))
    text = data.decode("utf-8", "ignore")
    valid, invalid = len(text) - ascii_bytes, len(data) - len(text.encode())
    return valid > 0 and 4 * valid >= invalid
