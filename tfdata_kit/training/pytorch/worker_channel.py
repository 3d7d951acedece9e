"""Deals the elements of each pass out to other processes, in turn, over a private Unix socket."""

from __future__ import annotations

import contextlib
import itertools
import multiprocessing
import os
import secrets
import threading
import weakref
from collections import deque
from collections.abc import Callable, Hashable, Iterator
from multiprocessing.connection import Client, Connection, Listener
from typing import Any

Address = tuple[Any, bytes]  # An address and its key.
_ELEMENTS_PER_REPLY = 4
# Takes a pass's name and its first worker's request. Gives a greeting for all, and the elements.
NewPass = Callable[[Any, Any], tuple[Any, Iterator[Any]]]


class _Pass:
    def __init__(self, greeting: Any, elements: Iterator[Any], workers: int) -> None:
        self.greeting, self.absent = greeting, set(range(workers))
        self._queues: list[deque[Any]] = [deque() for _ in range(workers)]
        self._dealt = zip(elements, itertools.cycle(self._queues))
        self._lock = threading.Lock()

    def take(self, worker: int) -> list[Any]:
        """Nothing at the end."""
        own = self._queues[worker]
        with self._lock:
            while not own and (pair := next(self._dealt, None)):
                pair[1].append(pair[0])
            return [own.popleft() for _ in range(min(len(own), _ELEMENTS_PER_REPLY))]


class WorkerChannel:
    """`new_pass` is a method of the channel's owner, whom the channel does not keep alive."""

    def __init__(self, new_pass: NewPass) -> None:
        method, key = weakref.WeakMethod(new_pass), secrets.token_bytes(32)
        listener = Listener(family="AF_UNIX", backlog=128, authkey=key)
        self.address: Address = (listener.address, key)
        stop = threading.Event()
        threading.Thread(target=_accept, args=(listener, method, stop), daemon=True).start()
        weakref.finalize(self, _close, self.address, stop, os.getpid()).atexit = False


def _close(address: Address, stop: threading.Event, owner: int) -> None:
    if os.getpid() == owner:
        stop.set()
        with contextlib.suppress(OSError):
            Client(address[0]).close()  # Wakes the thread.


def _accept(
    listener: Listener, new_pass: weakref.WeakMethod[NewPass], stop: threading.Event
) -> None:
    forming: dict[Hashable, _Pass] = {}
    with listener:
        while not stop.is_set():
            with contextlib.suppress(OSError, EOFError, multiprocessing.AuthenticationError):
                _admit(listener.accept(), forming, new_pass)


def _admit(
    connection: Connection, forming: dict[Hashable, _Pass], new_pass: weakref.WeakMethod[NewPass]
) -> None:
    epoch, worker, workers, request = connection.recv()
    if epoch not in forming or worker not in forming[epoch].absent:
        try:
            greeting, elements = new_pass()(epoch, request)  # type: ignore[misc]
            forming[epoch] = _Pass(greeting, elements, workers)
        except Exception as error:
            with connection:
                return connection.send(_portable(error))
    shared = forming[epoch]
    shared.absent.remove(worker)
    if not shared.absent:
        del forming[epoch]
    threading.Thread(target=_serve, args=(connection, shared, worker), daemon=True).start()
    return None


def _portable(error: Exception) -> RuntimeError:
    return RuntimeError(f"{type(error).__name__}: {error}")


def _serve(connection: Connection, shared: _Pass, worker: int) -> None:
    with connection, contextlib.suppress(OSError, EOFError):
        connection.send(shared.greeting)
        while connection.recv():
            try:
                reply: Any = shared.take(worker)
            except Exception as error:
                reply = _portable(error)
            connection.send(reply)


def receive(
    address: Address, epoch: Hashable, worker: int, workers: int, request: Any
) -> tuple[Any, Iterator[Any]]:
    """Joins the pass at once: all workers that name one `epoch` share it. See `NewPass`."""
    connection = Client(address[0], authkey=address[1])
    connection.send((epoch, worker, workers, request))
    if isinstance(greeting := connection.recv(), Exception):
        connection.close()
        raise greeting

    def elements() -> Iterator[Any]:
        with connection:
            while True:
                connection.send(True)
                if isinstance(reply := connection.recv(), Exception):
                    raise reply
                if not reply:
                    return
                yield from reply

    return greeting, elements()
