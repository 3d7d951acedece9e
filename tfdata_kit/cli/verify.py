"""Check every record, CRC, count and checksum of a dataset or of record files."""

import argparse

from tfdata_kit.cli.output import print_json, say
from tfdata_kit.cli.targets import Files, add_target_arguments, open_target
from tfdata_kit.errors import counted

add_arguments = add_target_arguments


def run(arguments: argparse.Namespace) -> int:
    from tfdata_kit.storage.verification import verify_dataset, verify_files

    target = open_target(arguments)
    result = (
        verify_files(*target)
        if isinstance(target, Files)
        else verify_dataset(target, arguments.split)
    )
    if arguments.json:
        problems = [
            {"file": p.path, "offset": p.offset, "problem": p.problem} for p in result.problems
        ]
        print_json({"ok": not problems, **result._asdict(), "problems": problems})
    elif result.problems:
        for problem in result.problems:
            say(str(problem))
        say(
            f"FAILED: {counted(len(result.problems), 'problem')} in {counted(result.files, 'file')}"
        )
    else:
        say(f"OK: {counted(result.records, 'record')} in {counted(result.files, 'file')}")
    return 1 if result.problems else 0
