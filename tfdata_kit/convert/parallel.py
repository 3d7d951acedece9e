"""Runs work on threads or on a cluster, in order and with little of it in memory."""

from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from typing import NamedTuple, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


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
