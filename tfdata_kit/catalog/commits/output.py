"""What a run that writes needs of a dataset's place, whichever kind that is."""

import abc
import contextlib
import os
from collections.abc import Callable
from typing import BinaryIO, NamedTuple

from tfdata_kit.catalog.manifest import Manifest
from tfdata_kit.io import filesystem


class Outdated(Exception):
    """Another run has changed what this one started from, so its work must be done again."""


class Destination(NamedTuple):
    """Where any process puts a run's files.

    Attributes:
        run: For their names. None in format 1.
        passing: For files that are needed only until the commit.
    """

    directory: str
    run: str | None
    passing: str

    def writing(self, name: str) -> contextlib.AbstractContextManager[BinaryIO]:
        return filesystem.writing(os.path.join(self.directory, name))


# From the dataset as it is now to its next version, or to None if nothing is to change.
Change = Callable[[Manifest | None], Manifest | None]


class Output(abc.ABC):
    """Attributes:
    existing: The dataset that was there when this run began.
    scratch: A local directory, once `begin` has been called.
    """

    path: str
    existing: Manifest | None
    scratch: str

    @abc.abstractmethod
    def begin(self, grows: bool) -> Destination:
        """Starts afresh. Unless the run `grows` the dataset, format 1 is kept where it can be."""

    @abc.abstractmethod
    def publish(self, manifest: Manifest, new_splits: list[str]) -> None:
        """Commits format 1."""

    @abc.abstractmethod
    def commit(self, change: Change) -> Manifest | None:
        """Commits format 2. `change` is called again whenever another run has come first."""
