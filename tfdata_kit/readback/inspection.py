"""What `inspect` tells of a dataset or of record files."""

from __future__ import annotations

import abc
import functools
import itertools
import math
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from tfdata_kit.catalog.description import Description
from tfdata_kit.catalog.file_scan import first_identified, scan_files, with_guessed_type
from tfdata_kit.catalog.manifest import Block, Manifest
from tfdata_kit.catalog.naming import readable_partition
from tfdata_kit.catalog.schema import TIME_UNITS, Schema
from tfdata_kit.catalog.selection import Selection, SplitNames
from tfdata_kit.catalog.shards import read_block
from tfdata_kit.catalog.statistics import FeatureStatistics
from tfdata_kit.display import Grid, Shown, byte_size
from tfdata_kit.errors import DataError, counted
from tfdata_kit.formats.block_codec import BLOCK_BYTES
from tfdata_kit.formats.record_types import PbType
from tfdata_kit.io.byte_stream import STDIN
from tfdata_kit.native.records import Records
from tfdata_kit.readback.rows import Reader, Rows, file_readers, sample_format
from tfdata_kit.readback.targets import Files, Target, narrowed

_MOST_POSITIONS_SHOWN = 16
_SAMPLE_BLOCKS = 8
_SPREAD_BLOCKS = 64  # Of a dataset, a sample of that size is drawn from so many.
_HEADER = ("feature", "type", "missing", "min", "max", "mean", "std", "values")


class Inspection(Shown):
    """The features and statistics of some records. It displays as tables.

    Attributes:
        records: Their number.
        schema: Each feature, by name.
        statistics: For each feature, those of each of its positions.
    """

    records: int
    schema: Schema
    statistics: FeatureStatistics

    @staticmethod
    def of(target: Target, split: SplitNames, selection: Selection) -> Inspection:
        if isinstance(target, Files):
            return _OfFiles(target)
        return _OfDataset(narrowed(target, split, selection))

    @abc.abstractmethod
    def _own_json(self) -> dict[str, Any]: ...

    def to_json(self) -> dict[str, Any]:
        """Returns what `inspect` found as a dict, which `tfdata-kit inspect --json` prints too.

        Example:
            >>> [feature["type"] for feature in tk.inspect("clicks").to_json()["features"]]
            ['string', 'int64', 'float32', 'int64']
        """
        features = [
            {
                "name": name,
                "type": feature.tensor.dtype if feature.tensor else feature.type,
                "shape": list((feature.tensor or feature).shape),
                "statistics": [dict(vars(position)) for position in self.statistics[name]],
            }
            for name, feature in self.schema.items()
        ]
        return {"records": self.records, "features": features} | self._own_json()

    def _features(
        self, statistics: FeatureStatistics, records: int, sample: Rows
    ) -> Iterator[str | Grid]:
        from tfdata_kit.readback.glances import glance  # JSON needs neither Arrow nor records.
        from tfdata_kit.readback.scan import TableScan

        try:
            table = TableScan(sample, list(self.schema) or None).table()
        except DataError as error:
            glances, remark = {}, f"No values are shown: {error}"
        else:
            glances = {name: glance(table[name]) for name in self.schema}
            remark = f"The values are those of a sample of {len(table):,} records." * (
                0 < len(table) < records
            )
        yield Grid(_HEADER, list(_feature_rows(self.schema, statistics, glances)))
        yield from filter(None, [remark])


class _OfDataset(Inspection):
    def __init__(self, manifest: Manifest) -> None:
        self._manifest, self._description = manifest, Description.of_manifest(manifest)
        self.records = sum(split.records for split in manifest.splits.values())
        self.schema, self.statistics = manifest.schema, self._description.overall

    def _partitions(self) -> dict[str, int]:
        """The records of each day or hour."""
        records: Counter[str] = Counter()
        for split in self._manifest.splits.values():
            for part in (part for part in split.parts if part.partition):
                records[readable_partition(part.partition)] += part.records
        return dict(sorted(records.items()))

    def _own_json(self) -> dict[str, Any]:
        splits = self._manifest.splits.values()
        return {
            "record_type": PbType.TF_EXAMPLE.to_name(),
            "container": "tfrecord",
            "framing": None,
            "compression": next(iter(splits)).compression,
            "files": [{"name": s.name, "records": s.records} for own in splits for s in own.shards],
            "partitions": self._partitions(),
            **self._manifest.to_json(),
        }

    def _sample(self, name: str) -> Iterator[Reader]:
        """Records from blocks all over the split."""
        split, draw = self._manifest.splits[name], np.random.default_rng(0)
        shards = [split.shards[i] for i in _spread(len(split.shards), _SPREAD_BLOCKS, draw)]
        places = [
            (self._manifest.path_of(shard.name), shard.blocks[index])
            for shard in shards
            for index in _spread(len(shard.blocks), _SPREAD_BLOCKS // len(shards), draw)
        ]
        kept = _SAMPLE_BLOCKS * BLOCK_BYTES / max(sum(block.raw_size for _, block in places), 1)

        def read(path: str, block: Block, rows: np.ndarray) -> Records:
            return read_block(path, split.compression, block).take(rows)

        for path, block in places:
            rows = _spread(block.records, math.ceil(kept * block.records), draw)
            yield functools.partial(read, path, block, rows)

    def parts(self) -> Iterator[str | Grid]:
        manifest = self._manifest
        yield manifest.directory + f", version {manifest.version}" * bool(manifest.history)
        if names := list(self._partitions()):
            ends = " to ".join(dict.fromkeys([names[0], names[-1]]))
            yield f"{counted(len(names), 'partition')}: {ends}"
        dropped = manifest.history.dropped if manifest.history else ()
        if kept := sum(len(entry.files) for entry in dropped if entry.parts):
            yield f"{counted(kept, 'dropped file')} kept for runs that still read them"
        splits = [
            (name, s.records, len(s.shards), byte_size(s.bytes), s.compression)
            for name, s in manifest.splits.items()
        ]
        yield from ("", Grid(("split", "records", "shards", "size", "compression"), splits))
        for name, split in manifest.splits.items():
            yield from ("", f"Features of {name}:")
            blocks = functools.partial(self._sample, name)
            sample = Rows(self._description, PbType.TF_EXAMPLE, blocks, manifest.inputs.columns)
            yield from self._features(split.statistics, split.records, sample)


class _OfFiles(Inspection):
    def __init__(self, files: Files) -> None:
        file_format = with_guessed_type(*files)
        first = first_identified(files.paths, file_format)
        self._description, self._counts = scan_files(files.paths, file_format)
        assert first
        self._files, self._first = Files(files.paths, file_format), first
        self.records, self.statistics = sum(self._counts), self._description.overall
        hidden = self._description.on_request
        self.schema = {n: f for n, f in self._description.schema.items() if n not in hidden}

    def _own_json(self) -> dict[str, Any]:
        first, counts = self._first, zip(self._files.paths, self._counts, strict=True)
        return {
            "record_type": first.input_type.to_name(),
            "container": "tfrecord" if first.framing is None else "framed",
            "framing": None if first.framing is None else first.framing.keywords(),
            "compression": first.codec or "none",
            "files": [{"name": path or "-", "records": count} for path, count in counts],
            "partitions": {},
            "schema": [
                {"name": n, "type": f.type, "shape": f.shape} for n, f in self.schema.items()
            ],
            "statistics": {n: [vars(p) for p in self.statistics[n]] for n in self.schema},
        }

    def parts(self) -> Iterator[str | Grid]:
        first, file_format = self._first, sample_format(self._files)
        container = "TFRecord" if first.framing is None else f"framed ({first.framing.describe()})"
        yield f"{counted(self.records, 'record')} in {counted(len(self._counts), 'file')}"
        yield (
            f"The first is {container}, of {first.input_type.name} records; compression: "
            f"{first.codec or 'none'}."
        )
        yield ""
        paths = [path for path in self._files.paths if path != STDIN]

        def blocks() -> Iterable[Reader]:
            return itertools.islice(file_readers(paths, file_format), _SAMPLE_BLOCKS)

        assert file_format.output_type
        sample = Rows(self._description, file_format.output_type, blocks, {})
        yield from self._features(self.statistics, self.records, sample)


def _spread(total: int, count: int, draw: np.random.Generator) -> np.ndarray:
    """One from each of `count` ranges. Even steps could fall on one day of each week."""
    if total <= count:
        return np.arange(total)
    borders = np.arange(count + 1) * total // count
    return draw.integers(borders[:-1], borders[1:])


def _feature_rows(
    schema: Schema, statistics: FeatureStatistics, glances: dict[str, str]
) -> Iterator[tuple[object, ...]]:
    for name, feature in schema.items():
        labels, values = [(name, feature.describe())], glances.get(name)
        if feature.columns or feature.width > 1:
            yield name, feature.describe(), *[None] * 5, values
            positions = feature.columns or range(min(feature.width, _MOST_POSITIONS_SHOWN))
            labels, values = [(f"  {position}", "") for position in positions], None
        for label, figures in zip(labels, statistics[name], strict=False):
            deviation = None if figures.variance is None else figures.variance**0.5
            shown: list[object] = [figures.min, figures.max, figures.mean, deviation]
            if (unit := TIME_UNITS.get(feature.type)) and figures.count:
                shown = [_time(figures.min, unit), _time(figures.max, unit), None, None]
            yield *label, figures.missing, *shown, values


def _time(ticks: Any, unit: str) -> str:
    return str(np.array(ticks, f"datetime64[{unit}]")).replace("T", " ")
