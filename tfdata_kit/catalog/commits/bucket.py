"""Commits in an object store.

Nothing is locked, and no file is moved. A run uploads files whose names only it has, and then
puts the manifest on the condition that this is still the one it has read.
"""

import contextlib
import itertools
import os
import random
import tempfile
import time
from collections.abc import Iterator

from tfdata_kit.catalog import naming
from tfdata_kit.catalog.commits.output import Change, Destination, Outdated, Output
from tfdata_kit.catalog.manifest import Manifest, parse_manifest
from tfdata_kit.errors import DamagedData, DataError, UsageError
from tfdata_kit.io.stores import bucket_of

# Files of no commit are taken for a dead run's after this long, so no run may take longer.
ORPHAN_SECONDS = 7 * 86_400
CLAIM = f"{naming.STAGING}/claim"
_MOST_ATTEMPTS = 200


class OutputBucket(Output):
    def __init__(self, path: str, scratch: str) -> None:
        self.path, self.scratch, self._store = path, scratch, bucket_of(path)
        self._manifest_path = os.path.join(path, naming.MANIFEST)
        self._run = naming.new_run()
        self._passing = os.path.join(path, naming.STAGING, self._run)
        self._has_claim = self._has_begun = self._may_be_committed = self._is_published = False
        self._check_conditional_puts()
        self.existing, self._e_tag = self._read()

    def _check_conditional_puts(self) -> None:
        """Some stores take the conditions and ignore them, so only a try can tell."""
        probe, store = f"{self._passing}.probe", self._store
        try:
            store.put_if(probe, b"1", None)
            e_tag = store.read_with_tag(probe)[1]
            has_them = not store.put_if(probe, b"2", None) and not store.put_if(probe, b"3", '"0"')
            has_them = has_them and (
                store.put_if(probe, b"4", e_tag) or store.read_with_tag(probe)[0] == b"4"
            )
        except OSError as error:
            if "NotImplemented" not in str(error).replace(" ", ""):
                raise
            has_them = False
        store.remove(os.path.dirname(probe), [os.path.basename(probe)])
        if not has_them:
            raise UsageError(
                f"The store of {self.path} has no conditional puts (If-None-Match and If-Match), "
                "so two runs could lose each other's rows. Upgrade it, or write to a disk and copy "
                "the dataset there. Reading works."
            )

    def _read(self) -> tuple[Manifest | None, str | None]:
        try:
            content, e_tag = self._store.read_with_tag(self._manifest_path)
        except FileNotFoundError:
            return None, None
        return parse_manifest(content, self.path), e_tag

    def is_behind(self) -> bool:
        return self._read()[1] != self._e_tag

    def begin(self, grows: bool) -> Destination:
        if not (grows or self.existing or self._has_begun):
            self._claim_plain_names()
        self._has_begun = True
        return Destination(self.path, None if self._has_claim else self._run, self._passing)

    def _claim_plain_names(self) -> None:
        """Format 1's names are the same for every run, so only the first ever may use them."""
        claim = os.path.join(self.path, CLAIM)
        if self._store.put_if(claim, self._run.encode(), None) or self._is_claimed_by_this_run():
            names = self._store.files(self.path)
            self._has_claim = not any(n == naming.MANIFEST or is_plain(n) for n in names)
            if not self._has_claim:
                self._store.remove(self.path, [CLAIM])

    def _is_claimed_by_this_run(self) -> bool:
        with contextlib.suppress(FileNotFoundError):
            return self._store.read_with_tag(f"{self.path}/{CLAIM}")[0] == self._run.encode()
        return False

    def publish(self, manifest: Manifest, new_splits: list[str]) -> None:
        if not self._put(content := manifest.serialize(), None):
            now = self._store.read_with_tag(self._manifest_path)[0]
            if now != content and not _has_plain_shards(parse_manifest(now, self.path)):
                self._may_be_committed = False
                raise Outdated
        self._is_published = True

    def commit(self, change: Change) -> Manifest | None:
        current, e_tag = self._read()
        for attempt in itertools.count(1):
            if time.time() - naming.started_at(self._run) > ORPHAN_SECONDS - 86_400:
                raise DataError("This run has taken six days, so its files may be gone. Run again.")
            if (changed := change(current)) is None:
                return None
            manifest = changed
            if current and current.history:  # The run that listed them may have been killed.
                self._store.remove(self.path, current.obsolete)
            if self._put(manifest.serialize(), e_tag):
                break
            current, e_tag = self._read()
            # A put that got through but lost its reply is repeated, and then fails its condition.
            if current and current.history and self._run in current.history.runs:
                break
            self._may_be_committed = False
            if attempt == _MOST_ATTEMPTS:
                raise OSError(
                    f"Other runs keep changing {self.path}. Nothing was added; run again."
                )
            time.sleep(random.SystemRandom().uniform(0, min(0.02 * attempt, 1)))
        with contextlib.suppress(OSError):  # The next commit tries again.
            self._store.remove(self.path, manifest.obsolete)
        return manifest

    def _put(self, content: bytes, e_tag: str | None) -> bool:
        self._may_be_committed = True
        try:
            return self._store.put_if(self._manifest_path, content, e_tag)
        except OSError as error:
            raise OSError(
                f"{error}. That was the commit, so {self.path} is whole, but may be the old "
                "dataset or the new one. Run again: rows that have landed are recognised."
            ) from None

    def end(self) -> None:
        if not self._has_begun:
            return
        self._store.remove(self._passing, self._store.files(self._passing))
        if not self._may_be_committed:
            names = filter(naming.is_dataset_file, self._store.files(self.path))
            own = (None if self._has_claim else self._run, naming.companion(self._run))
            self._store.remove(self.path, [name for name in names if naming.run_of(name) in own])
        # If the commit's outcome is unknown, the claim tells later whose the files are.
        if self._has_claim and (self._is_published or not self._may_be_committed):
            self._store.remove(self.path, [CLAIM])


def is_plain(name: str) -> bool:
    return naming.is_dataset_file(name) and not naming.run_of(name)


def _has_plain_shards(manifest: Manifest) -> bool:
    """Those that came before version 1 can only be the claim's."""
    dropped = manifest.history.dropped if manifest.history else ()
    every = [s.parts for s in manifest.splits.values()] + [
        p for d in dropped for p in d.parts.values()
    ]
    return bool(manifest.history) and any(part.added == 0 for parts in every for part in parts)


@contextlib.contextmanager
def bucket_output(path: str) -> Iterator[OutputBucket]:
    with tempfile.TemporaryDirectory(prefix="tfdata_kit_") as scratch:
        output = OutputBucket(path, scratch)
        try:
            yield output
        except DamagedData:
            if output.is_behind():  # Another run may have deleted what this one was reading.
                raise Outdated from None
            raise
        finally:
            with contextlib.suppress(OSError):  # What is left, expire and compact remove.
                output.end()
