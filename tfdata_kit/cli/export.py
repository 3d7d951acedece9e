"""Write the rows of a dataset or of record files as Parquet, CSV or JSON lines."""

import argparse

from tfdata_kit.cli.output import print_json, say, warn
from tfdata_kit.cli.targets import (
    add_target_arguments,
    add_window_arguments,
    open_target,
    selection_of,
    splits_of,
)
from tfdata_kit.errors import UsageError, counted, listing


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_target_arguments(parser)
    add_window_arguments(parser)
    add = parser.add_argument
    add(
        "-o",
        "--output",
        required=True,
        metavar="FILE",
        help="ending in .parquet, .csv or .jsonl, the last two also in .gz, .bz2 or .zst; or -",
    )
    add("--format", metavar="FORMAT", help="parquet, csv or jsonl, if the name does not say")
    add("--columns", action="extend", nargs="+", metavar="COL", help="names or globs")
    add(
        "--escape-formulas",
        action="store_true",
        help="put an apostrophe before CSV text that a spreadsheet would run",
    )
    add("--overwrite", action="store_true", help="replace the file if it exists")


def run(arguments: argparse.Namespace) -> int:
    from tfdata_kit.io.filesystem import normalize
    from tfdata_kit.readback.exporting import STDOUT, Export
    from tfdata_kit.readback.rows import Rows
    from tfdata_kit.readback.targets import Files

    output = normalize(arguments.output)
    if output == STDOUT and arguments.json:
        raise UsageError("--json and -o - would both print. For rows as JSON, use --format jsonl.")
    export = Export(output, arguments.format, arguments.escape_formulas, arguments.overwrite)
    target, split = open_target(arguments), splits_of(arguments)
    rows = Rows.of(target, split, selection_of(arguments))
    columns = arguments.columns and [
        name
        for given in arguments.columns
        for name in ([given] if given in rows.description.schema else given.split(","))
    ]
    count = export.run(rows, columns)
    if not (split or isinstance(target, Files)) and len(target.splits) > 1:
        others = listing([name for name in target.splits if name != "train"])
        warn(f"This is the split 'train', without {others}. --split takes several: a,b.")
    if arguments.json:
        print_json({"output": output, "rows": count})
    elif output != STDOUT:
        say(f"Wrote {counted(count, 'row')} to {output}.")
    return 0
