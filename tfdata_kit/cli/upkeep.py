"""What `expire` and `compact` share."""

from __future__ import annotations

import argparse
import dataclasses
from typing import TYPE_CHECKING

from tfdata_kit.cli.output import print_json, say
from tfdata_kit.errors import counted

if TYPE_CHECKING:
    from tfdata_kit.catalog.commits.upkeep import Upkeep


def add_upkeep_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("path", metavar="DIR", help="a converted dataset")
    parser.add_argument("--dry-run", action="store_true", help="only tell what would be done")
    parser.add_argument(
        "--keep-days",
        type=float,
        metavar="DAYS",
        help="how long dropped files stay for runs that still read them (default: 7); a value "
        "holds for files that were dropped earlier too",
    )


def print_upkeep(result: Upkeep, summary: str, as_json: bool) -> int:
    if as_json:
        print_json(dataclasses.asdict(result))
        return 0
    say(summary)
    if result.kept_until:
        say(f"The old files stay until {result.kept_until}, for runs that still read them.")
    if result.deleted_files:
        verb = "Would delete" if result.dry_run else "Deleted"
        say(f"{verb} {counted(result.deleted_files, 'file')} that nothing needs any more.")
    return 0
