"""What the commands that read records take: a converted dataset, or any record files."""

from __future__ import annotations

import argparse
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tfdata_kit.catalog.selection import Selection
    from tfdata_kit.readback.targets import Target

_FRAMING_PARTS = ("none", "has_sort_id", "kafka_dump", "kafka_dump_prefix", "lagrangex_header")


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


def add_window_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--start", metavar="DAY", help="the first day or hour, such as 2024-01-02")
    parser.add_argument("--end", metavar="DAY", help="the day or hour to stop before")


def splits_of(arguments: argparse.Namespace) -> list[str] | None:
    return None if arguments.split is None else arguments.split.split(",")


def selection_of(arguments: argparse.Namespace) -> Selection:
    from tfdata_kit.catalog.selection import Selection

    return Selection.of(getattr(arguments, "start", None), getattr(arguments, "end", None))


def open_target(arguments: argparse.Namespace, only: list[str] | None = None) -> Target:
    from tfdata_kit.native.framing import Framing
    from tfdata_kit.readback.targets import find_target

    parts = arguments.framing
    framing = parts and Framing.of(**{part: True for part in parts if part != "none"})
    paths, selection = only or arguments.paths, selection_of(arguments)
    return find_target(paths, arguments.split, selection, arguments.record_type, framing)
