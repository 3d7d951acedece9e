"""The datasets that one reader opens. Each is read once, so that it sees one version of it."""

import functools
import os
import re
from collections.abc import Mapping, Sequence

from tfdata_kit.catalog import naming
from tfdata_kit.catalog.manifest import Manifest, Shard, has_manifest, is_format_1, read_manifest
from tfdata_kit.catalog.manifest.part_index import contents_of
from tfdata_kit.catalog.selection import WHOLE, Selection, SplitNames


def dataset_root(directory: str) -> str | None:
    """The converted dataset that `directory` is, or is a day or hour of."""
    partition = re.search(r"(^|/)\d{8}(/\d\d)?/?$", directory)
    for root in (
        directory,
        directory[: partition.start() + len(partition[1])] if partition else None,
    ):
        if root is not None and has_manifest(root):
            return root
    return None


class Snapshot:
    """Args:
    split: The one to be read, for which a window is checked.
    """

    def __init__(self, selection: Selection = WHOLE, split: SplitNames = None) -> None:
        self.selection, self._split = selection, split
        self._manifests: dict[str, Manifest] = {}
        self._listed: dict[tuple[str, str, str], dict[str, Shard]] = {}
        self.root_of = functools.cache(dataset_root)
        self._is_format_1 = functools.cache(is_format_1)

    def manifest(self, root: str) -> Manifest:
        if (root := _canonical(root)) not in self._manifests:
            self._manifests[root] = self.selection.apply(read_manifest(root), [self._split])
        return self._manifests[root]

    @property
    def version(self) -> int | Mapping[str, int] | None:
        """What `version=` takes to open the same again. None if no dataset was opened."""
        versions = {root: manifest.version for root, manifest in self._manifests.items()}
        return versions if len(versions) > 1 else next(iter(versions.values()), None)

    @property
    def has_grown(self) -> bool:
        return any(manifest.version for manifest in self._manifests.values())

    def place(self, path: str) -> tuple[str, str] | None:
        """The dataset that a file is named like a shard of, and that name."""
        if not naming.split_of_shard(os.path.basename(path)):
            return None
        root = self.root_of(os.path.dirname(naming.unstaged(path)))
        return None if root is None else (root, naming.unstaged(path)[len(root) :].lstrip("/"))

    def shard(self, root: str, name: str) -> Shard | None:
        manifest, split = self.manifest(root), naming.split_of_shard(name) or ""
        key = (manifest.directory, split, partition := naming.partition_of(name))
        if key not in self._listed:
            entry = manifest.splits.get(split)
            parts = [p for p in entry.parts if p.partition == partition] if entry else []
            every = contents_of(manifest.directory, split, parts)
            self._listed[key] = {shard.name: shard for own in every for shard in own.shards}
        return self._listed[key].get(name)

    def opens_any(self, paths: Sequence[str]) -> bool:
        """Reads the manifests of those of the files that have grown, and tells if any was new."""
        count = len(self._manifests)
        for root in {place[0] for place in map(self.place, paths) if place}:
            if not self._is_format_1(root):
                self.manifest(root)
        return len(self._manifests) > count

    def is_current(self, path: str) -> bool:
        """False for a shard that a commit has dropped, or that none has taken in yet."""
        if not (place := self.place(path)):
            return True
        if self._is_format_1(place[0]):
            return not naming.run_of(place[1])
        return self.shard(*place) is not None


def _canonical(root: str) -> str:
    return root.rstrip("/") or root or "."
