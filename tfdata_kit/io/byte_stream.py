"""The decompressed bytes of a file, or of stdin."""

import itertools
import os
import select
import sys
import threading
import zipfile
from collections.abc import Callable, Iterator
from typing import BinaryIO

from tfdata_kit.errors import DataError, UsageError
from tfdata_kit.io import decompression, filesystem

STDIN = ""
_HEAD_BYTES = 1 << 16
_LEAST_HEAD_BYTES = 12
_STORED_BYTES = 1 << 18
# A reader that waits must come back now and then, or Ctrl-C and exit would wait with it.
_STDIN_WAIT_SECONDS = 0.2

# Gives the codec, if any, of the data that starts with these bytes.
CodecChoice = Callable[[bytes], str | None]


class _Stored:
    """Passes on a file's pieces, and counts their bytes."""

    def __init__(self, pieces: Iterator[bytes]) -> None:
        self._pieces, self.count = pieces, 0

    def __iter__(self) -> "_Stored":
        return self

    def __next__(self) -> bytes:
        piece = next(self._pieces)
        self.count += len(piece)
        return piece


class ByteStream:
    """`head` and then `rest`, decompressed piece by piece."""

    def __init__(self, name: str, head: bytes, rest: Iterator[bytes], codec: str | None) -> None:
        self.name, self.head, self.codec = name, head, codec
        self._stored = _Stored(itertools.chain(filter(None, [head]), rest))
        self._pieces: Iterator[bytes] = self._stored
        if codec == "zip":
            self._pieces = self._unzipped()
        elif codec and head:
            self._pieces = decompression.decompressed(codec, head, self._stored)

    def _unzipped(self) -> Iterator[bytes]:
        raise DataError(f"{self.name}: a zip archive cannot be piped. Name the file instead.")

    @property
    def position(self) -> int:
        """How much of the file, as it is stored, has been read."""
        return self._stored.count

    def read(self) -> bytes | None:
        """The next piece; None at the end."""
        try:
            return next(self._pieces, None)
        except decompression.ERRORS as error:
            if self.codec is None or getattr(error, "errno", None):
                raise
            raise DataError(
                f"the {self.codec} data is damaged or cut off "
                f"before byte {self.position} of the file ({error})"
            ) from None


class FileStream(ByteStream):
    def __init__(self, name: str, file: BinaryIO, choose: CodecChoice) -> None:
        self._file, self.close = file, file.close
        head = filesystem.read_exactly(file, _HEAD_BYTES)
        codec = choose(head)
        # Each read of a remote file is a request.
        size = _STORED_BYTES if codec and not filesystem.is_remote(name) else 4 * _STORED_BYTES
        super().__init__(name, head, decompression.pieces_of(file, size), codec)

    def _unzipped(self) -> Iterator[bytes]:
        if not self._file.seekable():
            return super()._unzipped()
        try:
            archive = zipfile.ZipFile(self._file)
            return decompression.pieces_of(
                archive.open(decompression.only_member(self.name, archive))
            )
        except (zipfile.BadZipFile, RuntimeError) as error:
            raise DataError(
                f"{self.name}: the zip data is damaged or cut off ({error}). Fetch the file again."
            ) from None

    def skip_to(self, offset: int) -> None:
        """In a file that is not compressed."""
        self._file.seek(offset)
        self._pieces = self._stored = _Stored(
            decompression.pieces_of(self._file, 4 * _STORED_BYTES)
        )
        self._stored.count = offset

    @property
    def position(self) -> int:
        return self._file.tell() if self.codec == "zip" else super().position


class StdinStream:
    """It can be read once; before that, a `peek` leaves what it read."""

    name = "<stdin>"
    _lock = threading.Lock()
    _peeked: list[bytes] = []
    _taken = False

    def __init__(self, choose: CodecChoice, peek: bool) -> None:
        with self._lock:
            if StdinStream._taken:
                raise UsageError("stdin can be read only once. For several epochs, add .cache().")
            StdinStream._taken = not peek
            self._stored = itertools.chain(list(self._peeked), self._new_pieces(peek))
        self._choose, self.head = choose, b""
        self.codec: str | None = None
        self._stream: ByteStream | None = None

    @classmethod
    def _new_pieces(cls, peek: bool) -> Iterator[bytes]:
        descriptor = sys.stdin.fileno()
        while True:
            if not select.select([descriptor], [], [], _STDIN_WAIT_SECONDS)[0]:
                yield b""
            elif piece := os.read(descriptor, decompression.PIECE_BYTES):
                cls._peeked += [piece] * peek
                yield piece
            else:
                return

    def close(self) -> None:
        pass

    def read(self) -> bytes | None:
        """The next piece, which is empty if nothing came for a moment; None at the end."""
        while self._stream is None:
            if (piece := next(self._stored, None)) == b"":
                return piece
            self.head += piece or b""
            if piece is None or len(self.head) >= _LEAST_HEAD_BYTES:
                self.codec = self._choose(self.head)
                self._stream = ByteStream(self.name, self.head, self._stored, self.codec)
        return self._stream.read()
