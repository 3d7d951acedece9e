"""Show the features, statistics and typical values of a dataset or of record files."""

import argparse

from tfdata_kit.cli.output import print_json
from tfdata_kit.cli.targets import (
    add_target_arguments,
    add_window_arguments,
    open_target,
    selection_of,
    splits_of,
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_target_arguments(parser)
    add_window_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    from tfdata_kit.readback.inspection import Inspection

    inspection = Inspection.of(
        open_target(arguments), splits_of(arguments), selection_of(arguments)
    )
    if arguments.json:
        print_json(inspection.to_json())
    else:
        print(inspection)
    return 0
