"""Check every CRC, count and checksum of a dataset."""

import argparse

from tfdata_kit.cli.output import print_json, say
from tfdata_kit.errors import counted


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("path", metavar="DIR")
    parser.add_argument("--split", help="check only this split")


def run(arguments: argparse.Namespace) -> int:
    from tfdata_kit.storage.manifest import read_manifest
    from tfdata_kit.storage.verification import verify_dataset

    result = verify_dataset(read_manifest(arguments.path), arguments.split)
    if arguments.json:
        problems = [problem._asdict() for problem in result.problems]
        print_json({"ok": not problems, **result._asdict(), "problems": problems})
    elif result.problems:
        for problem in result.problems:
            say(problem.describe())
        say(
            f"FAILED: {counted(len(result.problems), 'problem')} in {counted(result.files, 'file')}"
        )
    else:
        say(f"OK: {counted(result.records, 'record')} in {counted(result.files, 'file')}")
    return 1 if result.problems else 0
