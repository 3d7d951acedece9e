"""Check every record, CRC, count and checksum of a dataset or of record files."""

import argparse

from tfdata_kit.cli.output import print_json, say
from tfdata_kit.cli.targets import add_target_arguments, open_target
from tfdata_kit.errors import counted

add_arguments = add_target_arguments


def run(arguments: argparse.Namespace) -> int:
    from tfdata_kit.catalog.verification import Verification, verify_dataset, verify_files
    from tfdata_kit.readback.targets import Files

    # One by one, so that each dataset is checked whole.
    targets = [open_target(arguments, [path]) for path in arguments.paths]
    loose = [target for target in targets if isinstance(target, Files)]
    parts = [verify_dataset(t, arguments.split) for t in targets if not isinstance(t, Files)]
    if loose:
        parts.append(verify_files([path for t in loose for path in t.paths], loose[0].format))
    result = Verification(
        sum(part.files for part in parts),
        sum(part.records for part in parts),
        [problem for part in parts for problem in part.problems],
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
