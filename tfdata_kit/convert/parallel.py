"""Runs work on threads or on a cluster, in order and with little of it in memory."""

import contextlib
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from typing import NamedTuple, TypeVar

from tfdata_kit.errors import UsageError
from tfdata_kit.options.declarations import spell

Item = TypeVar("Item")
Result = TypeVar("Result")
_CONNECT_SECONDS = 15


class Workers(NamedTuple):
    """Without an executor, `size` threads."""

    size: int
    executor: Executor | None = None


def ordered_map(
    function: Callable[[Item], Result], items: Iterable[Item], workers: Workers
) -> Generator[Result, None, None]:
    """Like `map`. Errors come in input order too, so the one reported never depends on timing."""
    pending: deque[Future[Result]] = deque()
    pool = workers.executor or ThreadPoolExecutor(workers.size, "tfdata_kit")
    iterator = iter(items)
    try:
        while True:
            try:
                item = next(iterator)
            except StopIteration:
                break
            except Exception as error:
                failed: Future[Result] = Future()
                failed.set_exception(error)
                pending.append(failed)
                break
            pending.append(pool.submit(function, item))
            if len(pending) > 2 * workers.size:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()
        if not workers.executor:
            pool.shutdown()


@contextlib.contextmanager
def dask_workers(address: str) -> Iterator[Workers]:
    try:
        from distributed import Client
        from distributed import TimeoutError as DaskTimeout  # The built-in only from Python 3.11.
    except ImportError:
        raise UsageError(f'{spell("scheduler")} needs Dask: pip install ".[dask]"') from None
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, DaskTimeout) as error:
        raise OSError(f"No Dask scheduler answers at {address}: {error}") from None
    with client:
        try:
            client.wait_for_workers(1, _CONNECT_SECONDS)
        except DaskTimeout:
            raise OSError(f"The Dask scheduler at {address} has no workers.") from None
        yield Workers(sum(client.nthreads().values()), client.get_executor(pure=False))
