"""`_manifest.json`: a dataset's schema, statistics and shards. See `docs/formats.md`."""

from __future__ import annotations

import dataclasses
import json
import math
import os
import re
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from tfdata_kit.catalog import naming
from tfdata_kit.catalog.schema import TYPES, Feature, Schema
from tfdata_kit.catalog.statistics import FeatureStatistics, Statistics
from tfdata_kit.errors import DataError, UsageError, excerpt, listing, unknown_name
from tfdata_kit.io import filesystem

FORMAT_VERSION = 1
COMPRESSIONS = ("gzip", "zlib", "none")
_MAX_BLOCK_BYTES = 1 << 29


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
    blocks: list[Block]


@dataclass(frozen=True)
class Split:
    compression: str
    shards: list[Shard]
    statistics: FeatureStatistics
    side_files: list[str] = field(default_factory=list)

    @property
    def records(self) -> int:
        return sum(shard.records for shard in self.shards)

    @property
    def files(self) -> list[str]:
        return [shard.name for shard in self.shards] + self.side_files


class ColumnNotes(NamedTuple):
    """How an input column was read, for later splits whose own rows do not show it."""

    decimal: str | None = None
    time_format: str | None = None
    declared: bool = False
    duration_unit: str | None = None


@dataclass(frozen=True)
class Inputs:
    """What a later conversion needs to read its input as the first one's was read.

    Attributes:
        columns: Every column of the input, whether or not it became a feature.
    """

    columns: dict[str, ColumnNotes] = field(default_factory=dict)
    na: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Manifest:
    """A converted dataset.

    Attributes:
        staged: Files that may still be in the staging directory, while a run is publishing.
        obsolete: Files of replaced splits that may still have to be deleted.
    """

    directory: str
    schema: Schema
    splits: dict[str, Split]
    inputs: Inputs = field(default_factory=Inputs)
    staged: frozenset[str] = frozenset()
    obsolete: frozenset[str] = frozenset()

    def path_of(self, name: str) -> str:
        staged = os.path.join(self.directory, naming.STAGING, name)
        if name in self.staged and filesystem.exists(staged):
            return staged
        return os.path.join(self.directory, name)

    def choose_split(self, name: str | None) -> str:
        """`name`, or by default the only split, or else "train"."""
        if not isinstance(name, str | None):
            raise UsageError(f"split= takes the name of one split, not {name!r}.")
        if name is None and len(self.splits) == 1:
            return next(iter(self.splits))
        if name is None and "train" not in self.splits:
            raise UsageError(
                f"{self.directory} has several splits. Name one: {listing(self.splits)}."
            )
        if name is not None and name not in self.splits:
            raise unknown_name("split", name, self.splits)
        return name or "train"

    def to_json(self) -> dict[str, Any]:
        document = {
            "format_version": FORMAT_VERSION,
            "schema": [_without_empty(dataclasses.asdict(f)) for f in self.schema.values()],
            "inputs": {
                "columns": {
                    name: {key: value for key, value in notes._asdict().items() if value}
                    for name, notes in self.inputs.columns.items()
                },
                "na": self.inputs.na,
            },
            "splits": {name: self._split_json(self.splits[name]) for name in sorted(self.splits)},
        }
        if self.staged or self.obsolete:
            document["pending"] = {"staged": sorted(self.staged), "obsolete": sorted(self.obsolete)}
        return document

    def _split_json(self, split: Split) -> dict[str, Any]:
        statistics: dict[str, Any] = {}
        for name, positions in split.statistics.items():
            entries = [_without_empty(vars(position)) for position in positions]
            statistics[name] = entries if self.schema[name].columns else entries[0]
        return {
            "records": split.records,
            "compression": split.compression,
            "statistics": statistics,
            "side_files": split.side_files,
            "shards": [vars(shard) for shard in split.shards],
        }

    def serialize(self) -> bytes:
        text = json.dumps(self.to_json(), indent=1, allow_nan=False)
        # One line a block instead of seven. JSON strings cannot hold a raw line break.
        text = re.sub(r"\[\n[\d,\s]+\]", lambda match: "".join(match[0].split()), text)
        return text.encode() + b"\n"


def _without_empty(entry: dict[str, Any]) -> dict[str, Any]:
    return {k: v for k, v in entry.items() if k == "shape" or (v is not None and v != ())}


def has_manifest(directory: str) -> bool:
    return filesystem.exists(os.path.join(directory, naming.MANIFEST))


def read_manifest(path: filesystem.PathLike) -> Manifest:
    """Reads and checks the manifest of the dataset in the directory `path`."""
    directory = filesystem.normalize(path)
    if not has_manifest(directory):
        if not filesystem.exists(directory):
            raise filesystem.not_found(directory)
        raise DataError(
            f"{directory} has no {naming.MANIFEST}, so it is not a finished dataset. "
            "Make one with `tfdata-kit csv2tfrecord`."
        )
    return parse_manifest(filesystem.read_all(os.path.join(directory, naming.MANIFEST)), directory)


def parse_manifest(content: bytes, directory: str) -> Manifest:
    where = os.path.join(directory, naming.MANIFEST)
    try:
        document = json.loads(content)
        version = _get(document, "format_version", int)
        if version <= FORMAT_VERSION:
            _require(version >= 1, "its format_version is not valid")
            return _manifest(document, directory)
    except (ValueError, RecursionError) as error:
        raise DataError(
            f"{where} is damaged: {error}. Restore it, or convert again into a new directory."
        ) from None
    raise DataError(
        f"{where} has the newer format version {version}; this tfdata_kit reads up to "
        f"{FORMAT_VERSION}. Upgrade tfdata_kit."
    )


def _require(condition: object, problem: str) -> None:
    if not condition:
        raise ValueError(problem)


def _is_count(value: Any) -> bool:
    return type(value) is int and 0 <= value < 2**63


def _get(entry: Any, key: str, kind: type, default: Any = None) -> Any:
    value = entry.get(key, default) if isinstance(entry, dict) else None
    _require(_is_count(value) if kind is int else isinstance(value, kind), f"{key!r} is not valid")
    return value


def _strings(entry: Any, key: str) -> list[str]:
    values = _get(entry, key, list, [])
    _require(all(isinstance(value, str) for value in values), f"{key!r} is not valid")
    return values


def _file_names(entry: Any, key: str) -> list[str]:
    names = _strings(entry, key)
    for name in names:
        _require(naming.is_dataset_file(name), f"{excerpt(name)} is not a file of the dataset")
    return names


def _manifest(document: dict[str, Any], directory: str) -> Manifest:
    features = [_feature(entry) for entry in _get(document, "schema", list)]
    schema = {feature.name: feature for feature in features}
    _require(0 < len(schema) == len(features), "its schema is empty or repeats a name")
    splits = {
        name: _split(name, entry, schema) for name, entry in _get(document, "splits", dict).items()
    }
    _require(splits, "it lists no split")
    pending = _get(document, "pending", dict, {})
    staged, obsolete = (frozenset(_file_names(pending, key)) for key in ("staged", "obsolete"))
    return Manifest(
        directory, schema, splits, _inputs(_get(document, "inputs", dict)), staged, obsolete
    )


def _inputs(entry: dict[str, Any]) -> Inputs:
    columns = {}
    for name, notes in _get(entry, "columns", dict).items():
        keys = ("decimal", "time_format", "duration_unit")
        decimal, style, unit = (_get(notes, key, str, "") or None for key in keys)
        _require(decimal in (None, ".", ","), "a decimal mark is not valid")
        columns[name] = ColumnNotes(decimal, style, _get(notes, "declared", bool, False), unit)
    return Inputs(columns, _strings(entry, "na"))


def _feature(entry: Any) -> Feature:
    name, type_name = _get(entry, "name", str), _get(entry, "type", str)
    name.encode()  # Refuses lone surrogates.
    shape, columns = tuple(_get(entry, "shape", list)), tuple(_strings(entry, "columns"))
    _require(type_name in TYPES, f"the type {excerpt(type_name)} is unknown")
    shapes = [(len(columns),)] if columns else [(), (None,)]
    _require(shape in shapes, f"the shape of {excerpt(name)} is not valid")
    separator = _get(entry, "separator", str, "") or None
    return Feature(name, type_name, shapes[shapes.index(shape)], columns, separator)


def _split(name: str, entry: Any, schema: Schema) -> Split:
    _require(naming.is_split_name(name), f"{excerpt(name)} cannot name a split")
    compression = _get(entry, "compression", str)
    _require(compression in COMPRESSIONS, f"the compression {excerpt(compression)} is unknown")
    statistics = {}
    for feature in schema.values():
        figures = _get(
            _get(entry, "statistics", dict), feature.name, list if feature.columns else dict
        )
        statistics[feature.name] = list(map(_statistics, figures if feature.columns else [figures]))
        _require(len(statistics[feature.name]) == feature.width, "some statistics are missing")
    shards = [_shard(shard, name) for shard in _get(entry, "shards", list)]
    split = Split(compression, shards, statistics, _file_names(entry, "side_files"))
    _require(len(set(split.files)) == len(split.files), f"split {name!r} lists a file twice")
    _require(split.records == _get(entry, "records", int), f"the counts of {name!r} do not add up")
    return split


def _statistics(entry: Any) -> Statistics:
    figures = {key: _get(entry, key, int) for key in ("count", "missing", "infinite")}
    for key in ("min", "max", "mean", "variance"):
        value = figures[key] = entry.get(key)
        is_float = type(value) is float and math.isfinite(value)
        is_int = type(value) is int and abs(value) <= 2**63
        _require(value is None or is_float or is_int, f"{key!r} is not valid")
    _require((figures["variance"] or 0) >= 0, "a variance is negative")
    longest = _get(entry, "max_length", int) if "max_length" in entry else None
    return Statistics(**figures, max_length=longest)


def _shard(entry: Any, split: str) -> Shard:
    name = _get(entry, "name", str)
    _require(naming.split_of_shard(name) == split, f"{excerpt(name)} is not a shard of {split!r}")
    records, size = _get(entry, "records", int), _get(entry, "bytes", int)
    blocks: list[Block] = []
    problem = f"the block index of {name} is not valid"
    for row in _get(entry, "blocks", list):
        _require(isinstance(row, list) and len(row) == 5 and all(map(_is_count, row)), problem)
        block = Block(*row)
        _require(not blocks or block.offset == blocks[-1].offset + blocks[-1].size, problem)
        _require(block.offset + block.size <= size and block.size <= _MAX_BLOCK_BYTES, problem)
        _require(0 < 16 * block.records <= block.raw_size <= _MAX_BLOCK_BYTES, problem)
        blocks.append(block)
    _require(sum(block.records for block in blocks) == records, problem)
    return Shard(name, records, size, _get(entry, "sha256", str), blocks)
