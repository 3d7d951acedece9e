"""Show a dataset's splits, features and statistics."""

from __future__ import annotations

import argparse
from collections.abc import Iterator
from typing import TYPE_CHECKING

from tfdata_kit.cli.output import byte_size, print_json, print_table, say

if TYPE_CHECKING:
    from tfdata_kit.storage.manifest import Manifest


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("path", metavar="DIR")
    parser.add_argument("--split", help="show only this split")


def run(arguments: argparse.Namespace) -> int:
    import dataclasses

    from tfdata_kit.storage.manifest import read_manifest

    manifest = read_manifest(arguments.path)
    if arguments.split is not None:
        name = manifest.choose_split(arguments.split)
        manifest = dataclasses.replace(manifest, splits={name: manifest.splits[name]})
    if arguments.json:
        records = sum(split.records for split in manifest.splits.values())
        print_json({"records": records, **manifest.to_json()})
        return 0
    say(manifest.directory)
    say()
    print_table(
        ("split", "records", "shards", "size", "compression"),
        [
            (
                name,
                s.records,
                len(s.shards),
                byte_size(sum(x.bytes for x in s.shards)),
                s.compression,
            )
            for name, s in manifest.splits.items()
        ],
    )
    for name in manifest.splits:
        say()
        say(f"Features of {name}:")
        print_table(
            ("feature", "type", "missing", "min", "max", "mean", "std"), _rows(manifest, name)
        )
    return 0


def _rows(manifest: Manifest, split: str) -> Iterator[tuple[object, ...]]:
    for name, feature in manifest.schema.items():
        if feature.columns:
            yield name, feature.describe(), *[None] * 5
        labels = [(f"  {column}", "") for column in feature.columns] or [(name, feature.describe())]
        for label, figures in zip(labels, manifest.splits[split].statistics[name], strict=True):
            deviation = None if figures.variance is None else figures.variance**0.5
            yield *label, figures.missing, figures.min, figures.max, figures.mean, deviation
