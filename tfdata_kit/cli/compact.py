"""Join the small shards that many appends leave."""

import argparse

from tfdata_kit.cli.upkeep import add_upkeep_arguments, print_upkeep
from tfdata_kit.display import byte_size
from tfdata_kit.errors import counted

add_arguments = add_upkeep_arguments


def run(arguments: argparse.Namespace) -> int:
    from tfdata_kit.convert.growth.compaction import compact

    result = compact(arguments.path, dry_run=arguments.dry_run, keep_days=arguments.keep_days)
    summary = f"{result.output} has no small shards to join."
    if result.shards:
        summary = (
            f"{'Would join' if result.dry_run else 'Joined'} {counted(result.shards, 'shard')} "
            f"into {result.new_shards:,}: {counted(result.rows, 'row')}, {byte_size(result.bytes)}"
        )
    return print_upkeep(result, summary, arguments.json)
