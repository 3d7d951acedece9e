"""Print the first records of a dataset or of record files."""

import argparse
import itertools
import json
import sys
from collections.abc import Iterator
from typing import Any

from tfdata_kit.cli.output import print_json, say
from tfdata_kit.cli.targets import add_target_arguments, open_target, selection_of
from tfdata_kit.errors import check_int


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_target_arguments(parser)
    parser.add_argument("-n", "--records", type=int, default=5, metavar="N", help="default: 5")
    parser.add_argument(
        "--table",
        action=argparse.BooleanOptionalAction,
        help="a table in place of a line of JSON for each record (default: in a terminal)",
    )


def run(arguments: argparse.Namespace) -> int:
    count = check_int("-n", arguments.records, 0)
    if not arguments.json and (sys.stdout.isatty() if arguments.table is None else arguments.table):
        from tfdata_kit.readback.first_rows import Head
        from tfdata_kit.readback.rows import Rows
        from tfdata_kit.readback.scan import TableScan

        first = Rows.first(count, open_target(arguments), arguments.split, selection_of(arguments))
        print(Head(TableScan(first).table()))
        return 0
    rows = itertools.islice(_rows(arguments), count)
    if arguments.json:
        print_json(list(rows))
    for row in rows:
        say(json.dumps(row, ensure_ascii=False))
    return 0


def _rows(arguments: argparse.Namespace) -> Iterator[dict[str, Any]]:
    from tfdata_kit.catalog.file_scan import iter_blocks, with_guessed_type
    from tfdata_kit.catalog.indexed_files import find_index
    from tfdata_kit.catalog.readable import record_as_dict
    from tfdata_kit.catalog.shards import iter_split
    from tfdata_kit.formats.record_types import PbType
    from tfdata_kit.readback.targets import Files

    target = open_target(arguments)
    if isinstance(target, Files):
        file_format, index = with_guessed_type(*target), find_index(target.paths)
        blocks = (block for path in target.paths for block in iter_blocks(path, file_format))
        record_type, schema = file_format.output_type, index.description.schema if index else {}
        records = itertools.chain.from_iterable(blocks)
    else:
        record_type, schema = PbType.TF_EXAMPLE, target.schema
        records = itertools.chain.from_iterable(
            iter_split(target, target.choose_split(arguments.split))
        )
    return (record_as_dict(record, record_type, schema) for record in records)
