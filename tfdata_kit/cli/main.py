"""The entry point. Commands import what they need when they run, so `--help` is instant."""

import argparse
import os
import sys
from collections.abc import Sequence
from importlib.util import find_spec

from tfdata_kit import __version__
from tfdata_kit.cli import (
    compact,
    csv2tfrecord,
    expire,
    export,
    fedavg,
    head,
    inspect,
    patterns,
    produce,
    serve,
    verify,
)
from tfdata_kit.cli.output import plain_warnings, print_json
from tfdata_kit.cli.repeats import Parser
from tfdata_kit.errors import DataError, UsageError, printable
from tfdata_kit.spelling import errors_spelled, for_command_line

_COMMANDS = (
    csv2tfrecord,
    inspect,
    head,
    export,
    verify,
    expire,
    compact,
    patterns,
    produce,
    serve,
    fedavg,
)


def build_parser() -> argparse.ArgumentParser:
    parser = Parser(
        prog="tfdata-kit",
        description="Makes, checks, serves and trains on TFRecord datasets.",
        epilog="Exit status: 0 done, 1 bad data or a failed check, 2 bad usage.",
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    commands = parser.add_subparsers(title="commands", required=True, metavar="COMMAND")
    for module in _COMMANDS:
        name = module.__name__.rpartition(".")[2]
        command = commands.add_parser(
            name, help=module.__doc__, description=module.__doc__, allow_abbrev=False
        )
        module.add_arguments(command)
        command.add_argument("--json", action="store_true", help="print the result as JSON")
        command.set_defaults(run=module.run)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    for stream in (sys.stdout, sys.stderr):
        # Under LC_ALL=C, a name in another script must not end the run.
        if reconfigure := getattr(stream, "reconfigure", None):
            reconfigure(errors="backslashreplace")
    arguments = build_parser().parse_args(argv)
    # `!tfdata-kit ...` in a notebook inherits this, and then matplotlib, and so Keras, cannot load.
    if "inline" in os.environ.get("MPLBACKEND", "") and not find_spec("matplotlib_inline"):
        del os.environ["MPLBACKEND"]
    try:
        with plain_warnings(), errors_spelled(for_command_line):
            status = arguments.run(arguments)
        sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        # A check that was cut short has not passed. 141 is what a shell gives for SIGPIPE.
        return 0 if arguments.run in (head.run, inspect.run) else 141
    except KeyboardInterrupt:
        return _fail(arguments, "Interrupted.", 130)
    except UsageError as error:
        return _fail(arguments, str(error), 2)
    except DataError as error:
        return _fail(arguments, str(error), 1)
    except OSError as error:
        message = f"{error.strerror}: {error.filename}" if error.filename else str(error)
        return _fail(arguments, message, 2 if isinstance(error, FileNotFoundError) else 1)
    return status


def _fail(arguments: argparse.Namespace, message: str, status: int) -> int:
    print(f"error: {printable(message)}", file=sys.stderr)
    if arguments.json:
        print_json({"ok": False, "error": message})
    return status
