"""Publishes a conversion whole or not at all.

A run holds the directory's lock and writes into a staging directory. Renaming the manifest into
place is the commit. That manifest says which files are still staged and which are obsolete, so
readers find a whole dataset at every later step, and the next run can finish those steps.
"""

import contextlib
import dataclasses
import os
import shutil
from collections.abc import Callable, Iterator

from tfdata_kit.catalog import naming
from tfdata_kit.catalog.manifest import Manifest, has_manifest, read_manifest
from tfdata_kit.errors import UsageError, listing
from tfdata_kit.io import filesystem
from tfdata_kit.io.atomic import durable_file, explaining_full_disk, sync_directory
from tfdata_kit.io.locking import locked


class OutputDirectory:
    """A locked dataset directory. `existing` is the dataset that it already holds, if any."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.staging = os.path.join(path, naming.STAGING)
        self.existing = self.tidy()
        self.is_committed = False

    def reset_staging(self) -> None:
        shutil.rmtree(self.staging, ignore_errors=True)
        os.mkdir(self.staging)

    def tidy(self) -> Manifest | None:
        """Finishes a committed run, removes an uncommitted one, and returns the dataset."""
        manifest = read_manifest(self.path) if has_manifest(self.path) else None
        if manifest and (manifest.staged or manifest.obsolete):
            manifest = self._finish(manifest)
        shutil.rmtree(self.staging, ignore_errors=True)
        return manifest

    def publish(self, manifest: Manifest, new_splits: list[str]) -> None:
        """Commits `manifest`, whose `new_splits` have their files in the staging directory."""
        old = self.existing.splits if self.existing else {}
        listed = {name for split in old.values() for name in split.files}
        staged = {name for split in new_splits for name in manifest.splits[split].files}
        self._check_way_is_clear(staged - listed)
        kept = {name for split in manifest.splits.values() for name in split.files}
        pending = dataclasses.replace(
            manifest, staged=frozenset(staged), obsolete=frozenset(listed - kept)
        )
        for directory in {os.path.dirname(name) for name in staged} - {""}:
            sync_directory(os.path.join(self.staging, directory))
        self._replace_manifest(pending)
        self.is_committed = True
        self._finish(pending)

    def _check_way_is_clear(self, names: set[str]) -> None:
        places = {name: os.path.join(self.path, name) for name in names}
        in_the_way = {name for name, place in places.items() if os.path.lexists(place)}
        for name in names:
            while name := os.path.dirname(name):
                place = os.path.join(self.path, name)
                if os.path.lexists(place) and not os.path.isdir(place):
                    in_the_way.add(name)
        if in_the_way:
            raise UsageError(
                f"{self.path} has files that its manifest does not list, where new ones must go: "
                f"{listing(sorted(in_the_way), 5)}. Move them away, or choose another directory."
            )

    def _replace_manifest(self, manifest: Manifest) -> None:
        os.makedirs(self.staging, exist_ok=True)
        temporary = os.path.join(self.staging, naming.MANIFEST)
        with durable_file(temporary) as file:
            file.write(manifest.serialize())
        sync_directory(self.staging)
        os.replace(temporary, os.path.join(self.path, naming.MANIFEST))
        sync_directory(self.path)

    def _finish(self, manifest: Manifest) -> Manifest:
        waiting = [
            n for n in sorted(manifest.staged) if os.path.exists(os.path.join(self.staging, n))
        ]
        # Old files go first, so that a program that globs the shards never sees old beside new.
        for name in [*sorted(manifest.obsolete), *waiting]:
            with contextlib.suppress(FileNotFoundError):
                os.remove(os.path.join(self.path, name))
        for name in waiting:
            place = os.path.join(self.path, name)
            os.makedirs(os.path.dirname(place), exist_ok=True)
            os.replace(os.path.join(self.staging, name), place)
        for directory in {os.path.dirname(name) for name in waiting}:
            sync_directory(os.path.join(self.path, directory))
        for name in manifest.obsolete:
            while name := os.path.dirname(name):
                with contextlib.suppress(OSError):
                    os.rmdir(os.path.join(self.path, name))
        finished = dataclasses.replace(manifest, staged=frozenset(), obsolete=frozenset())
        self._replace_manifest(finished)
        return finished


@contextlib.contextmanager
def locked_output(path: str, on_wait: Callable[[], None]) -> Iterator[OutputDirectory]:
    """Waits for any other run on `path`, and leaves nothing of this one behind unless published."""
    if filesystem.is_remote(path):
        raise UsageError(
            f"The output {path} must be a local or mounted directory. Copy it afterwards."
        )
    if not path or (os.path.lexists(path) and not os.path.isdir(path)):
        raise UsageError(f"The output {path!r} is not a directory.")
    created = not os.path.exists(path)
    output = None

    def outcome() -> str:
        if output and output.is_committed:
            return "The new data is whole, and the next run tidies up."
        return "Nothing was published." if created else "The earlier data there is whole."

    try:
        with explaining_full_disk(path, outcome), locked(os.path.join(path, naming.LOCK), on_wait):
            output = OutputDirectory(path)
            try:
                yield output
            finally:
                with contextlib.suppress(OSError):  # What is left, the next run tidies.
                    output.tidy()
    finally:
        if created:
            with contextlib.suppress(OSError):
                os.rmdir(path)
