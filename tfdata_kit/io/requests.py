"""Has many requests to a store under way at once, since each mostly waits."""

import collections
import functools
import io
import os
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

_AT_ONCE = 64
_PIECE_BYTES = 1 << 20
_MOST_PIECES_AHEAD = 16


def pool() -> ThreadPoolExecutor:
    """Its tasks must not wait for others of its tasks."""
    return _pool_of(os.getpid())


@functools.cache
def _pool_of(process: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(_AT_ONCE, "tfdata_kit_request")


class RangeReader(io.RawIOBase):
    """A file made of range requests. The longer it is read in order, the further it reads ahead."""

    def __init__(self, fetch: Callable[[int, int], bytes], size: int) -> None:
        self._fetch, self._size = fetch, size
        self._position = self._requested = self._streak = 0
        self._piece = memoryview(b"")
        self._ahead: collections.deque[Future[bytes]] = collections.deque()

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._position

    def seek(self, offset: int, whence: int = 0) -> int:
        position = offset + (0, self._position, self._size)[whence]
        if position < 0:
            raise OSError("cannot seek before the start")
        if 0 <= position - self._position <= len(self._piece):
            self._piece = self._piece[position - self._position :]
        else:
            self._forget()
            self._requested = position
        self._position = position
        return position

    def readinto(self, buffer: Any) -> int:
        done, target = 0, memoryview(buffer).cast("B")
        while done < len(target) and self._position < self._size:
            self._piece = self._piece or memoryview(self._next_piece())
            part, self._piece = self._piece[: len(target) - done], self._piece[len(target) - done :]
            target[done : done + len(part)] = part
            done, self._position = done + len(part), self._position + len(part)
        return done

    def _next_piece(self) -> bytes:
        self._streak += 1
        wanted = min(max(self._streak - 1, 1), _MOST_PIECES_AHEAD)
        while len(self._ahead) < wanted and self._requested < self._size:
            size = min(_PIECE_BYTES, self._size - self._requested)
            self._ahead.append(pool().submit(self._fetch, self._requested, size))
            self._requested += size
        return self._ahead.popleft().result()

    def _forget(self) -> None:
        while self._ahead:
            self._ahead.pop().cancel()
        self._piece, self._streak = memoryview(b""), 0

    def close(self) -> None:
        self._forget()
        super().close()
