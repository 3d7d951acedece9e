"""`Termination`."""

import contextlib
import os
import signal
import socket
import threading
from collections.abc import Iterator
from typing import Any, NoReturn

from tfdata_kit.pipeline.runtime import interrupts


class Termination:
    """Puts SIGTERM off until the run has saved itself."""

    is_requested = False

    @contextlib.contextmanager
    def deferred(self) -> Iterator[None]:
        """A program that has a handler of its own keeps it."""
        is_main = threading.current_thread() is threading.main_thread()
        if not is_main or signal.getsignal(signal.SIGTERM) is not signal.SIG_DFL:
            yield
            return
        with contextlib.ExitStack() as undo:
            # The handler cannot run while a stream waits, but the signal's number is sent at once.
            reader, writer = map(undo.enter_context, socket.socketpair())
            writer.setblocking(False)
            undo.callback(signal.set_wakeup_fd, signal.set_wakeup_fd(writer.fileno()))
            interrupts.other_reasons.append(lambda: _has_come(reader))
            undo.callback(interrupts.other_reasons.pop)
            undo.callback(signal.signal, signal.SIGTERM, signal.signal(signal.SIGTERM, self._note))
            yield
        if self.is_requested:
            self.exit()

    def _note(self, *_: Any) -> None:
        self.is_requested = True

    def exit(self) -> NoReturn:
        """With the status that a shell gives a process which the signal has ended."""
        raise SystemExit(128 + signal.SIGTERM)


def _reset_in_child() -> None:
    """A forked process has no run to save, and must not speak for its parent."""
    if isinstance(getattr(signal.getsignal(signal.SIGTERM), "__self__", None), Termination):
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        signal.set_wakeup_fd(-1)


os.register_at_fork(after_in_child=_reset_in_child)


def _has_come(reader: socket.socket) -> bool:
    try:
        return signal.SIGTERM in reader.recv(1 << 16, socket.MSG_PEEK | socket.MSG_DONTWAIT)
    except OSError:
        return False
