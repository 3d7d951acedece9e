"""List the file patterns of a range of days or hours, and what each matches."""

import argparse

from tfdata_kit.cli.output import print_json, print_table, say
from tfdata_kit.display import byte_size
from tfdata_kit.errors import counted


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("input_path", metavar="DIR", help="holds the YYYYMMDD directories")
    add("--start-date", "--start", required=True, metavar="YYYYMMDD")
    add("--start-hour", type=int, default=0, metavar="H")
    add("--end-date", "--end", metavar="YYYYMMDD", help="not included (default: today)")
    add("--end-hour", type=int, default=0, metavar="H", help="not included")
    add("--hourly", action="store_true", help="one pattern an hour instead of a day")
    add("--wildcard", default="*", help="what follows the partition (default: *)")
    add("--check", action="store_true", help="exit with 1 if a partition has no files")


def run(arguments: argparse.Namespace) -> int:
    from tfdata_kit.catalog.patterns import date_patterns, match_files
    from tfdata_kit.io import filesystem

    patterns = date_patterns(
        filesystem.normalize(arguments.input_path),
        arguments.start_date,
        arguments.start_hour,
        arguments.end_date,
        arguments.end_hour,
        arguments.hourly,
        arguments.wildcard,
    )
    sizes = {pattern: list(map(filesystem.size, match_files(pattern))) for pattern in patterns}
    missing = [pattern for pattern in patterns if not sizes[pattern]]
    if arguments.json:
        partitions = [{"pattern": p, "files": len(s), "bytes": sum(s)} for p, s in sizes.items()]
        print_json({"patterns": patterns, "partitions": partitions, "missing": missing})
    else:
        rows = [(p, len(s), byte_size(sum(s)) if s else "missing") for p, s in sizes.items()]
        print_table(("pattern", "files", "size"), rows)
        files = counted(sum(map(len, sizes.values())), "file")
        say(f"{files} in {counted(len(patterns), 'partition')}, of which {len(missing):,} missing.")
    return 1 if missing and arguments.check else 0
