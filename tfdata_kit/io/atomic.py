"""Local files that appear whole or not at all, and outlast a loss of power."""

import contextlib
import errno
import glob
import os
import shutil
import uuid
from collections.abc import Callable, Iterator
from typing import IO, Any, BinaryIO

_EARLIER_FILE = "Any earlier file of that name is whole."


class AtomicFile:
    """Writes a hidden file, which `commit` renames to `path`.

    Feed it through `write`, or in one go: `with AtomicFile(path).committing() as file`.

    Args:
        staging: Where the hidden file goes, on the same file system. By default beside `path`.
        is_only_writer: Removes the hidden files that killed writers of `path` have left.
    """

    def __init__(
        self, path: str, *, staging: str | None = None, is_only_writer: bool = False
    ) -> None:
        directory, name = os.path.split(path)
        self._path, self._directory = path, directory or "."
        prefix = os.path.join(staging or directory, f".{name}." if is_only_writer else ".")
        if is_only_writer:
            for abandoned in glob.glob(glob.escape(prefix) + "*.partial"):
                os.remove(abandoned)
        self._partial = f"{prefix}{uuid.uuid4().hex}.partial"
        with explaining_full_disk(path):
            self._file = open(self._partial, "wb")  # noqa: SIM115

    @property
    def closed(self) -> bool:
        return self._file.closed

    def write(self, data: Any) -> None:
        with self._or_discard():
            self._file.write(data)

    def commit(self) -> None:
        with self._or_discard():
            sync_file(self._file)
            self._file.close()
            os.replace(self._partial, self._path)
        sync_directory(self._directory)

    def discard(self) -> None:
        with contextlib.suppress(OSError):  # After a full disk, closing raises that error again.
            self._file.close()
        with contextlib.suppress(FileNotFoundError):
            os.remove(self._partial)

    @contextlib.contextmanager
    def _or_discard(self) -> Iterator[None]:
        """After a failed write, a commit must not publish a file with a hole in it."""
        try:
            with explaining_full_disk(self._path):
                yield
        except BaseException:
            self.discard()
            raise

    @contextlib.contextmanager
    def committing(self) -> Iterator[BinaryIO]:
        """Gives the open file, and commits it unless the block fails."""
        with self._or_discard():
            yield self._file
        self.commit()


@contextlib.contextmanager
def atomic_directory(path: str) -> Iterator[str]:
    """Gives a hidden directory, which takes the place of `path` unless the block fails."""
    parent, name = os.path.split(os.path.realpath(path))
    path, hidden = os.path.join(parent, name), os.path.join(parent, f".{uuid.uuid4().hex}")
    staging, earlier = f"{hidden}.partial", f"{hidden}.replaced"
    try:
        with explaining_full_disk(path):
            os.makedirs(staging)
            yield staging
        for directory, _, files in os.walk(staging):
            for entry in (*files, ""):
                sync_directory(os.path.join(directory, entry))
        with contextlib.suppress(FileNotFoundError):
            os.rename(path, earlier)
        os.rename(staging, path)
        sync_directory(parent)
        shutil.rmtree(earlier, ignore_errors=True)
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def sync_file(file: IO[Any]) -> None:
    file.flush()
    os.fsync(file.fileno())


def start_syncing(file: IO[Any], offset: int) -> None:
    """Has the disk begin on what was just written from `offset` on, so `sync_file` is short."""
    if hasattr(os, "posix_fadvise"):
        file.flush()
        # Linux then writes the pages out, and keeps them cached since they are still dirty.
        with contextlib.suppress(OSError):
            os.posix_fadvise(file.fileno(), offset, 0, os.POSIX_FADV_DONTNEED)


def sync_directory(path: str) -> None:
    try:
        descriptor = os.open(path, os.O_RDONLY)
    except PermissionError:  # One may be allowed to write a directory but not to read it.
        return
    try:
        with contextlib.suppress(OSError):  # Not every file system can.
            os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextlib.contextmanager
def explaining_full_disk(
    path: str, outcome: Callable[[], str] = lambda: _EARLIER_FILE
) -> Iterator[None]:
    """A write that finds no room does not name its file. `outcome` says what is there now."""
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        reason = os.strerror(error.errno)
        raise OSError(
            error.errno, f"Cannot write {path}: {reason}. {outcome()} Make room, and run again."
        ) from None
