"""What a manifest says, in either format."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from tfdata_kit.catalog import naming
from tfdata_kit.catalog.schema import Schema
from tfdata_kit.catalog.statistics import FeatureStatistics
from tfdata_kit.errors import UsageError, listing, unknown_name
from tfdata_kit.io import filesystem

COMPRESSIONS = ("gzip", "zlib", "none")


class Block(NamedTuple):
    """Whole records that can be read without the rest of their shard."""

    offset: int
    size: int
    raw_size: int
    records: int
    crc32: int


@dataclass(frozen=True)
class Shard:
    name: str
    records: int
    bytes: int
    sha256: str
    blocks: Sequence[Block]


class Span(NamedTuple):
    """Some bytes of a file."""

    offset: int
    size: int
    crc32: int


class Counts(NamedTuple):
    """Where a part's value counts are.

    Attributes:
        sharers: The parts whose sum the file's totals are.
        spans: By feature. None if the file has only the totals.
    """

    file: str
    sharers: int = 1
    spans: dict[str, Span] | None = None


class Contents(NamedTuple):
    """Attributes:
    figures: The statistics, still as JSON. Release 0.1.0 kept none by partition.
    """

    shards: list[Shard]
    figures: dict[str, Any] | None
    counts: Counts | None


class Part(NamedTuple):
    """The rows that one run has added to one partition of a split.

    Attributes:
        rank: Orders the parts of a partition. It is the version that added the first row.
        added: The first version that has this part.
        run: Names the index file in which `span` holds the `contents`, unless those are at hand.
    """

    partition: str
    records: int
    bytes: int
    shard_count: int
    rank: int = 0
    added: int = 0
    run: str = ""
    span: Span = Span(0, 0, 0)
    contents: Contents | None = None

    @classmethod
    def of(cls, contents: Contents) -> Part:
        shards = contents.shards
        records, size = sum(s.records for s in shards), sum(s.bytes for s in shards)
        partition = naming.partition_of(shards[0].name)
        return cls(partition, records, size, len(shards), contents=contents)

    @property
    def identity(self) -> tuple[str, int, int]:
        """Within its split, in every version and format."""
        return self.partition, self.rank, self.added


@dataclass(frozen=True)
class Split:
    """Attributes:
    shards: In format 2 they are looked up at first use, and so are the blocks of each.
    recipe: The options that an append follows. Release 0.1.0 kept none; once such a split is
        in format 2, this has just what its files showed, and says that it is `unstated`.
    taken: Fingerprints of the inputs so far.
    """

    compression: str
    shards: Sequence[Shard]
    statistics: FeatureStatistics
    side_files: list[str] = field(default_factory=list)
    parts: Sequence[Part] = field(default=(), compare=False, repr=False)
    recipe: dict[str, Any] | None = field(default=None, compare=False)
    taken: Sequence[str] = field(default=(), compare=False, repr=False)

    @property
    def records(self) -> int:
        return sum(piece.records for piece in self.parts or self.shards)

    @property
    def bytes(self) -> int:
        return sum(piece.bytes for piece in self.parts or self.shards)

    @property
    def files(self) -> list[str]:
        return [shard.name for shard in self.shards] + self.side_files

    @property
    def has_recipe(self) -> bool:
        return self.recipe is not None and "unstated" not in self.recipe

    @property
    def period(self) -> str | None:
        """Of its partitions: "day" or "hour". None if it has none."""
        if self.recipe and self.recipe.keys() & {"partition_by_time", "partitioned"}:
            return "hour" if self.recipe.get("hourly") else "day"
        name = next((part.partition for part in self.parts if part.partition), None)
        return name and ("hour" if "/" in name else "day")


class ColumnNotes(NamedTuple):
    """How an input column was read, for later splits whose own rows do not show it.

    Attributes:
        added: It came with an append, so no row's split depends on it.
        arrow_type: That of its values in a frame, which `read_table` gives back.
        embedded: It holds the paths of files, whose bytes are stored.
    """

    decimal: str | None = None
    time_format: str | None = None
    declared: bool = False
    duration_unit: str | None = None
    added: bool = False
    arrow_type: str | None = None
    embedded: bool = False


@dataclass(frozen=True)
class Inputs:
    """What a later conversion needs to read its input as the first one's was read.

    Attributes:
        columns: Every column of the input, whether or not it became a feature.
    """

    columns: dict[str, ColumnNotes] = field(default_factory=dict)
    na: list[str] = field(default_factory=list)


class Dropped(NamedTuple):
    """What the commit of `version` took out, `at` a Unix time. The files stay `until` another."""

    version: int
    at: int
    until: int
    files: list[str]
    parts: dict[str, list[Part]]


class Terms(NamedTuple):
    """What a dataset had up to its version `last`. The recipes are by split."""

    last: int
    schema: Schema
    inputs: Inputs
    recipes: dict[str, dict[str, Any]]


@dataclass(frozen=True)
class History:
    """What format 2 adds.

    Attributes:
        oldest: The first version whose files are all still there.
        runs: Those of the last commits, so that a run can tell whether its own has landed.
        writer_version: A release whose format is older may read the dataset, but not change it.
        seen: The file with a sample of the values so far.
    """

    version: int = 0
    oldest: int = 0
    runs: Sequence[str] = ()
    dropped: Sequence[Dropped] = ()
    earlier: Sequence[Terms] = ()
    seen: str | None = None
    writer_version: int = 2


@dataclass(frozen=True)
class Manifest:
    """A converted dataset.

    Attributes:
        staged: Files that may still be in the staging directory, while a run is publishing.
        obsolete: Files that nothing needs, and that may still have to be deleted.
        history: None in format 1.
    """

    directory: str
    schema: Schema
    splits: dict[str, Split]
    inputs: Inputs = field(default_factory=Inputs)
    staged: frozenset[str] = frozenset()
    obsolete: frozenset[str] = frozenset()
    history: History | None = None

    @property
    def version(self) -> int:
        """Each commit to a dataset that grows adds one. Format 1 is always version 0."""
        return self.history.version if self.history else 0

    def path_of(self, name: str) -> str:
        staged = os.path.join(self.directory, naming.STAGING, name)
        if name in self.staged and filesystem.exists(staged):
            return staged
        return os.path.join(self.directory, name)

    def choose_split(self, name: str | None) -> str:
        """`name`, or by default the only split, or else "train"."""
        if not isinstance(name, str | None):
            raise UsageError(f"split= takes the name of a split, not {name!r}.")
        if name is None and len(self.splits) == 1:
            return next(iter(self.splits))
        if name is None and "train" not in self.splits:
            raise UsageError(
                f"{self.directory} has several splits. Name one: {listing(self.splits)}."
            )
        if name is not None and name not in self.splits:
            raise unknown_name("split", name, self.splits)
        return name or "train"

    def choose_splits(self, names: str | Sequence[str] | None) -> list[str]:
        several = names if isinstance(names, list | tuple) and names else [names]
        return list(dict.fromkeys(map(self.choose_split, several)))  # type: ignore[arg-type]

    def to_json(self) -> dict[str, Any]:
        """With every shard and block, as format 1 has them."""
        from tfdata_kit.catalog.manifest import format1

        numbers = {"format_version": 2, "version": self.version} if self.history else {}
        return format1.document(self) | numbers

    def serialize(self) -> bytes:
        from tfdata_kit.catalog.manifest import format1, format2

        return (format2 if self.history else format1).serialize(self)
