"""Commits on a disk.

A run holds the directory's lock and writes into a staging directory. Renaming the manifest into
place is the commit. In format 1, that manifest says which files are still staged and which are
obsolete, so readers find a whole dataset at every later step, and the next run can finish those
steps. In format 2 no name is used twice, so the files move first, after a note that lists them.
"""

import contextlib
import dataclasses
import json
import os
import shutil
from collections.abc import Callable, Iterator

from tfdata_kit.catalog import naming
from tfdata_kit.catalog.commits.output import Change, Destination, Output
from tfdata_kit.catalog.manifest import Manifest, has_manifest, read_manifest
from tfdata_kit.errors import UsageError, listing
from tfdata_kit.io import filesystem
from tfdata_kit.io.atomic import AtomicFile, explaining_full_disk, sync_directory
from tfdata_kit.io.locking import locked

_MOVES = "_moves.json"


class OutputDirectory(Output):
    """A locked dataset directory."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.staging = self.scratch = os.path.join(path, naming.STAGING)
        self.existing = self.tidy()
        self.is_committed = False
        self._run: str | None = None

    def begin(self, grows: bool) -> Destination:
        shutil.rmtree(self.staging, ignore_errors=True)
        os.mkdir(self.staging)
        run = naming.new_run() if grows or (self.existing and self.existing.history) else None
        self._run, staging = run, os.path.abspath(self.staging)
        return Destination(staging, run, staging)

    def tidy(self) -> Manifest | None:
        """Finishes a committed run, removes an uncommitted one, and returns the dataset."""
        manifest = read_manifest(self.path) if has_manifest(self.path) else None
        history = manifest.history if manifest else None
        if manifest and history:
            filesystem.remove(self.path, manifest.obsolete)
        elif manifest and (manifest.staged or manifest.obsolete):
            manifest = self._finish(manifest)
        if os.path.exists(note := os.path.join(self.staging, _MOVES)):
            run, *names = json.loads(filesystem.read_all(note))
            if not (history and run in history.runs):
                filesystem.remove(self.path, filter(naming.is_dataset_file, names))
            os.remove(note)
        shutil.rmtree(self.staging, ignore_errors=True)
        return manifest

    def commit(self, change: Change) -> Manifest | None:
        if (manifest := change(self.existing)) is None:
            return None
        names = sorted(filter(naming.is_dataset_file, filesystem.all_files(self.staging)))
        self._check_way_is_clear(set(names))
        with filesystem.writing(os.path.join(self.staging, _MOVES)) as file:
            file.write(json.dumps([self._run, *names]).encode())
        self._move(names)
        self._replace_manifest(manifest)
        self.is_committed = True
        filesystem.remove(self.path, manifest.obsolete)
        os.remove(os.path.join(self.staging, _MOVES))
        return manifest

    def _move(self, names: list[str]) -> None:
        for name in names:
            place = os.path.join(self.path, name)
            os.makedirs(os.path.dirname(place), exist_ok=True)
            os.replace(os.path.join(self.staging, name), place)
        folders = {os.path.dirname(name) for name in names}
        for directory in folders | set(map(os.path.dirname, folders)):
            sync_directory(os.path.join(self.path, directory))

    def end(self) -> None:
        """Reads the manifest again only if this run has left something to tidy."""
        if self.is_committed and self._run and not os.path.exists(f"{self.staging}/{_MOVES}"):
            shutil.rmtree(self.staging, ignore_errors=True)
        else:
            self.tidy()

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
        sync_directory(self.staging)
        path = os.path.join(self.path, naming.MANIFEST)
        with AtomicFile(path, staging=self.staging).committing() as file:
            file.write(manifest.serialize())

    def _finish(self, manifest: Manifest) -> Manifest:
        waiting = [
            n for n in sorted(manifest.staged) if os.path.exists(os.path.join(self.staging, n))
        ]
        # Old files go first, so that a program that globs the shards never sees old beside new.
        filesystem.remove(self.path, [*sorted(manifest.obsolete), *waiting])
        self._move(waiting)
        finished = dataclasses.replace(manifest, staged=frozenset(), obsolete=frozenset())
        self._replace_manifest(finished)
        return finished


@contextlib.contextmanager
def locked_output(path: str, on_wait: Callable[[], None]) -> Iterator[OutputDirectory]:
    """Waits for any other run on `path`, and leaves nothing of this one behind unless published."""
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
                    output.end()
    finally:
        if created:
            with contextlib.suppress(OSError):
                os.rmdir(path)
