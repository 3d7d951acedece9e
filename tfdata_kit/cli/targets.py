"""What `inspect`, `head` and `verify` take: a converted dataset, or any record files."""

from __future__ import annotations

import argparse
from typing import TYPE_CHECKING, NamedTuple

from tfdata_kit.cli.output import warn
from tfdata_kit.errors import UsageError

if TYPE_CHECKING:
    from tfdata_kit.catalog.manifest import Manifest
    from tfdata_kit.formats.record_file import FileFormat

_FRAMING_PARTS = ("none", "has_sort_id", "kafka_dump", "kafka_dump_prefix", "lagrangex_header")


class Files(NamedTuple):
    paths: list[str]
    format: FileFormat


def add_target_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "paths", nargs="+", metavar="DIR_OR_FILE", help="a dataset, record files, or - for stdin"
    )
    parser.add_argument("--split", help="of a converted dataset")
    parser.add_argument(
        "--record-type",
        metavar="TYPE",
        help="tf_example, instance, example or example_batch (default: detected)",
    )
    parser.add_argument(
        "--framing",
        nargs="+",
        choices=list(_FRAMING_PARTS),
        metavar="PART",
        help=f"of a frame's header: {', '.join(_FRAMING_PARTS)} (default: detected)",
    )


def open_target(arguments: argparse.Namespace, only: list[str] | None = None) -> Manifest | Files:
    from tfdata_kit.catalog.manifest import has_manifest, read_manifest
    from tfdata_kit.catalog.patterns import expand_patterns
    from tfdata_kit.formats.record_file import FileFormat
    from tfdata_kit.formats.record_types import FeaturePruningType, PbType, member_of
    from tfdata_kit.io import filesystem
    from tfdata_kit.io.byte_stream import STDIN
    from tfdata_kit.native.framing import Framing

    patterns = [filesystem.normalize(path) for path in only or arguments.paths]
    if len(patterns) == 1 and has_manifest(patterns[0]):
        if arguments.framing or arguments.record_type not in (None, "tf_example"):
            warn(f"--record-type and --framing do not apply to the dataset {patterns[0]}.")
        return read_manifest(patterns[0])
    if arguments.split is not None:
        raise UsageError("--split needs the directory of one converted dataset.")
    paths = []
    for pattern in patterns:
        if not (matches := [STDIN] if pattern == "-" else expand_patterns([pattern])):
            raise filesystem.not_found(pattern, "No file matches")
        paths += matches
    parts = arguments.framing
    framing = parts and Framing.of(**{part: True for part in parts if part != "none"})
    record_type = arguments.record_type and member_of(PbType, "record type", arguments.record_type)
    if record_type is PbType.PLAINTEXT:
        raise UsageError("--record-type must name a message type, which plaintext does not.")
    return Files(paths, FileFormat(record_type, pruning=FeaturePruningType.AS_IS, framing=framing))
