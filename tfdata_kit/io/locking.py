"""Lets one process at a time write a directory."""

import contextlib
import errno
import fcntl
import glob
import os
import random
import socket
import time
import uuid
from collections.abc import Callable, Iterator

from tfdata_kit.errors import UsageError

# As Lustre without its flock option, NFS without its lock manager and some FUSE mounts answer.
_NO_FLOCK = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP, errno.EINVAL)
_RETRY_SECONDS = 0.2


@contextlib.contextmanager
def locked(path: str, on_wait: Callable[[], None]) -> Iterator[None]:
    """Waits for any other holder. The file `path` and its directory are made as needed."""
    with contextlib.ExitStack() as stack:
        try:
            stack.callback(os.close, _flock(path, on_wait))
        except OSError as error:
            if error.errno not in _NO_FLOCK:
                raise
            stack.callback(_remove, _claim(path, on_wait))
        stack.callback(_remove, path)
        yield


def _remove(path: str) -> None:
    with contextlib.suppress(OSError):
        os.remove(path)


def _flock(path: str, on_wait: Callable[[], None]) -> int:
    """The system releases this lock when its holder dies, so it cannot go stale."""
    while True:
        os.makedirs(os.path.dirname(path), exist_ok=True)
        with contextlib.ExitStack() as stack, contextlib.suppress(FileNotFoundError):
            lock = os.open(path, os.O_RDWR | os.O_CREAT, 0o666)
            stack.callback(os.close, lock)
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                on_wait()
                fcntl.flock(lock, fcntl.LOCK_EX)
            # The last holder deletes the file, and a lock on a deleted file excludes nobody.
            if os.path.samestat(os.fstat(lock), os.stat(path)):
                stack.pop_all()
                return lock


def _claim(path: str, on_wait: Callable[[], None]) -> str:
    """Without `flock`: makes a file that names this process, and goes on if no other has one."""
    own, has_waited = f"{path}.{uuid.uuid4().hex}.{os.getpid()}.{socket.gethostname()}", False
    while True:
        os.makedirs(os.path.dirname(path), exist_ok=True)
        with contextlib.ExitStack() as stack, contextlib.suppress(FileNotFoundError):
            open(own, "x").close()
            stack.callback(_remove, own)
            others = set(glob.glob(glob.escape(path) + ".*.*.*")) - {own}
            if not [claim for claim in others if _is_held(claim, claim[len(path) :])]:
                stack.pop_all()
                return own
        if not has_waited:
            on_wait()
        has_waited = True
        time.sleep(random.SystemRandom().uniform(0, _RETRY_SECONDS))


def _is_held(claim: str, suffix: str) -> bool:
    _, _, process, host = suffix.split(".", 3)
    if host != socket.gethostname():
        raise UsageError(
            f"Process {process} on {host} is writing {os.path.dirname(claim)}, or died doing so. "
            f"This file system has no locks to tell. Try again later, or delete {claim}."
        )
    try:
        os.kill(int(process), 0)
    except ProcessLookupError:
        _remove(claim)
        return False
    except PermissionError:  # Another user's.
        pass
    return True
