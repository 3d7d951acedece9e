"""Print the first records of a dataset."""

import argparse
import itertools
import json

from tfdata_kit.cli.output import print_json, say
from tfdata_kit.errors import check_int


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("path", metavar="DIR")
    parser.add_argument("-n", "--records", type=int, default=5, metavar="N", help="default: 5")
    parser.add_argument("--split", help="default: the only split, or train")


def run(arguments: argparse.Namespace) -> int:
    from tfdata_kit.storage.manifest import read_manifest
    from tfdata_kit.storage.readable import example_as_dict
    from tfdata_kit.storage.shards import iter_split

    count = check_int("-n", arguments.records, 0)
    manifest = read_manifest(arguments.path)
    blocks = iter_split(manifest, manifest.choose_split(arguments.split))
    records = itertools.islice(itertools.chain.from_iterable(blocks), count)
    rows = (example_as_dict(record, manifest.schema) for record in records)
    if arguments.json:
        print_json(list(rows))
    for row in rows:
        say(json.dumps(row, ensure_ascii=False))
    return 0
