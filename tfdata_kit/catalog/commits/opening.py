"""Runs some work on a dataset, again if another run has made it outdated."""

from collections.abc import Callable
from typing import TypeVar

from tfdata_kit.catalog.commits.bucket import bucket_output
from tfdata_kit.catalog.commits.disk import locked_output
from tfdata_kit.catalog.commits.output import Outdated, Output
from tfdata_kit.io import filesystem

Result = TypeVar("Result")
_MOST_RUNS = 10


def with_output(
    path: str, work: Callable[[Output], Result], on_wait: Callable[[], None] = lambda: None
) -> Result:
    for _ in range(_MOST_RUNS):
        opened = bucket_output(path) if filesystem.is_remote(path) else locked_output(path, on_wait)
        try:
            with opened as output:
                return work(output)
        except Outdated:
            continue
    raise OSError(f"Other runs keep changing {path}. Nothing was changed by this one; run again.")
