"""Show the features and statistics of a dataset or of record files."""

from __future__ import annotations

import argparse
import dataclasses
from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING

from tfdata_kit.cli.output import byte_size, print_json, print_table, say
from tfdata_kit.cli.targets import Files, add_target_arguments, open_target
from tfdata_kit.errors import UsageError, counted

if TYPE_CHECKING:
    from tfdata_kit.catalog.manifest import Manifest
    from tfdata_kit.catalog.schema import Schema
    from tfdata_kit.catalog.statistics import FeatureStatistics

_MOST_POSITIONS_SHOWN = 16


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_target_arguments(parser)
    parser.add_argument("--start", metavar="DAY", help="the first day or hour, such as 2024-01-02")
    parser.add_argument("--end", metavar="DAY", help="the day or hour to stop before")


def run(arguments: argparse.Namespace) -> int:
    from tfdata_kit.catalog.selection import Selection

    target, selection = open_target(arguments), Selection.of(arguments.start, arguments.end)
    if isinstance(target, Files):
        if selection.is_window:
            raise UsageError("--start and --end need the directory of one converted dataset.")
        _inspect_files(target, arguments.json)
        return 0
    names = [name for name, split in target.splits.items() if split.period] or [*target.splits]
    target = selection.apply(target, names if arguments.split is None else [arguments.split])
    if selection.is_window and arguments.split is None:
        target = dataclasses.replace(target, splits={name: target.splits[name] for name in names})
    if arguments.split is not None:
        name = target.choose_split(arguments.split)
        target = dataclasses.replace(target, splits={name: target.splits[name]})
    if arguments.json:
        records = sum(split.records for split in target.splits.values())
        print_json({"records": records, "partitions": _partitions(target), **target.to_json()})
    else:
        _print_dataset(target)
    return 0


def _partitions(manifest: Manifest) -> dict[str, int]:
    """The records of each day or hour."""
    from tfdata_kit.catalog.naming import readable_partition

    records: Counter[str] = Counter()
    for part in (p for split in manifest.splits.values() for p in split.parts if p.partition):
        records[readable_partition(part.partition)] += part.records
    return dict(sorted(records.items()))


def _print_dataset(manifest: Manifest) -> None:
    say(manifest.directory + f", version {manifest.version}" * bool(manifest.history))
    if names := list(_partitions(manifest)):
        ends = " to ".join(dict.fromkeys([names[0], names[-1]]))
        say(f"{counted(len(names), 'partition')}: {ends}")
    dropped = manifest.history.dropped if manifest.history else ()
    if kept := sum(len(entry.files) for entry in dropped if entry.parts):
        say(f"{counted(kept, 'dropped file')} kept for runs that still read them")
    say()
    splits = [
        (name, s.records, len(s.shards), byte_size(s.bytes), s.compression)
        for name, s in manifest.splits.items()
    ]
    print_table(("split", "records", "shards", "size", "compression"), splits)
    for name, split in manifest.splits.items():
        say()
        say(f"Features of {name}:")
        _print_features(manifest.schema, split.statistics)


def _inspect_files(target: Files, as_json: bool) -> None:
    from tfdata_kit.catalog.file_scan import first_identified, scan_files, with_guessed_type

    file_format = with_guessed_type(*target)
    first = first_identified(target.paths, file_format)
    description, counts = scan_files(target.paths, file_format)
    assert first
    schema = {n: f for n, f in description.schema.items() if n not in description.on_request}
    compression = first.codec or "none"
    if as_json:
        print_json(
            {
                "records": sum(counts),
                "record_type": first.input_type.to_name(),
                "container": "tfrecord" if first.framing is None else "framed",
                "framing": None if first.framing is None else first.framing.keywords(),
                "compression": compression,
                "files": [
                    {"name": p or "-", "records": n}
                    for p, n in zip(target.paths, counts, strict=True)
                ],
                "schema": [
                    {"name": n, "type": f.type, "shape": f.shape} for n, f in schema.items()
                ],
                "statistics": {n: [vars(p) for p in description.overall[n]] for n in schema},
            }
        )
        return
    container = "TFRecord" if first.framing is None else f"framed ({first.framing.describe()})"
    say(f"{counted(sum(counts), 'record')} in {counted(len(counts), 'file')}")
    say(
        f"The first is {container}, of {first.input_type.name} records; compression: {compression}."
    )
    say()
    _print_features(schema, description.overall)


def _print_features(schema: Schema, statistics: FeatureStatistics) -> None:
    print_table(
        ("feature", "type", "missing", "min", "max", "mean", "std"), _rows(schema, statistics)
    )


def _rows(schema: Schema, statistics: FeatureStatistics) -> Iterator[tuple[object, ...]]:
    for name, feature in schema.items():
        labels = [(name, feature.describe())]
        if feature.columns or feature.width > 1:
            yield name, feature.describe(), *[None] * 5
            positions = feature.columns or range(min(feature.width, _MOST_POSITIONS_SHOWN))
            labels = [(f"  {position}", "") for position in positions]
        for label, figures in zip(labels, statistics[name], strict=False):
            deviation = None if figures.variance is None else figures.variance**0.5
            yield *label, figures.missing, figures.min, figures.max, figures.mean, deviation
