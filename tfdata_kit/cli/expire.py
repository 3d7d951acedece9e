"""Remove the old days or hours of a dataset."""

import argparse

from tfdata_kit.cli.upkeep import add_upkeep_arguments, print_upkeep
from tfdata_kit.display import byte_size
from tfdata_kit.errors import counted

_PARTITIONS_NAMED = 10


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--before",
        required=True,
        metavar="DAY",
        help="the first day or hour that stays, in UTC, such as 2024-01-02 or 2024-01-02T09",
    )
    add_upkeep_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    from tfdata_kit.catalog.commits.expiry import expire

    result = expire(
        arguments.path, arguments.before, dry_run=arguments.dry_run, keep_days=arguments.keep_days
    )
    summary = f"{result.output} has nothing before {arguments.before}."
    if names := result.partitions:
        named = f"{names[0]} to {names[-1]}" if names[_PARTITIONS_NAMED:] else ", ".join(names)
        summary = (
            f"{'Would remove' if result.dry_run else 'Removed'} {counted(result.rows, 'row')} "
            f"({byte_size(result.bytes)}) in {counted(len(names), 'partition')}: {named}"
        )
    return print_upkeep(result, summary, arguments.json)
