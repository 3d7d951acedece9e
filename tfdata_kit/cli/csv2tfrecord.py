"""Convert CSV or Parquet files into TFRecord shards."""

from __future__ import annotations

import argparse
import contextlib
import dataclasses
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

from tfdata_kit.cli.output import byte_size, print_json, print_table, say, warn
from tfdata_kit.errors import counted
from tfdata_kit.spelling import errors_spelled, for_command_line

if TYPE_CHECKING:
    from tfdata_kit.convert.report import Progress, Report

_MESSAGES_SHOWN = 40


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("inputs", nargs="+", metavar="INPUT", help="file, glob, directory, or -")

    add = parser.add_argument_group("output").add_argument
    add("-o", "--output", required=True, metavar="DIR", help="the dataset's directory")
    add("--name", default="train", help="the split to write (default: train)")
    add("--shards", type=int, metavar="N", help="default: about 128 MB each")
    add("--compression", default="gzip", type=str.lower, choices=["gzip", "zlib", "none"])
    add("--level", type=int, metavar="1-9", help="1 is fastest (default), 9 smallest")
    add("--workers", type=int, metavar="N", help="default: one for each core")
    add("--scheduler", metavar="ADDRESS", help="do the work on this Dask cluster")
    add("--overwrite", action="store_true", help="replace the split if it exists")

    add = parser.add_argument_group("features").add_argument
    add("--columns", metavar="COL,COL", help="keep only these, besides packed ones")
    add(
        "--type",
        dest="types",
        action="append",
        metavar="COL=TYPE",
        help="int64, float32, float64, string, bool, timestamp or timestamp_ms|us|ns; COL may be *",
    )
    add("--pack", action="append", metavar="NAME=COL,COL", help="make one float vector of these")
    add("--list", dest="lists", action="append", metavar="COL=SEP", help="divide cells into lists")
    add("--vocab", metavar="COL,COL", help="store value counts for Keras's lookup layers")
    add("--schema", metavar="DIR", help="use an earlier dataset's features and types")
    add(
        "--allow-missing-columns", action="store_true", help="read absent columns as missing values"
    )

    add = parser.add_argument_group("reading (detected unless given)").add_argument
    add("--separator", "--delimiter", "--sep", metavar="CHAR", help="such as ';' or tab")
    add("--quote", default='"', metavar="CHAR", help="or none, if quotes are plain text")
    add(
        "--escapes",
        choices=["none", "spark", "mysql"],
        help="by backslash: inside quotes, or everywhere",
    )
    add("--encoding", metavar="NAME", help="such as utf-16 or cp1252")
    add("--decimal", choices=[".", ","], metavar="MARK", help="the decimal mark: . or ,")
    add(
        "--time-format",
        action="append",
        metavar="[COL=]STYLE",
        help="day-first, month-first, compact, unix-s|ms|us|ns or a strptime pattern",
    )
    add("--na", action="append", metavar="TEXT", help="means missing in every column; repeatable")
    add("--header", action="store_const", const=True, help="the first row names the columns")
    add(
        "--no-header",
        dest="header",
        action="store_const",
        const=False,
        help="the first row is data",
    )
    add("--names", metavar="NAME,NAME", help="names for the columns, in order")
    add("--skip-rows", type=int, metavar="N", help="lines above the table")
    add("--header-rows", type=int, metavar="N", help="rows that the header takes")
    add("--skip-footer", type=int, metavar="N", help="rows to drop from the end of each file")
    add("--pad-short-rows", action="store_true", help="read a row's absent last cells as missing")
    add(
        "--on-bad-row",
        default="error",
        choices=["error", "skip"],
        help="skip keeps them in a rejects file",
    )

    add = parser.add_argument_group("shaping").add_argument
    add("--split", metavar="NAME=SHARE,...", help="such as train=0.8,valid=0.1,test=0.1")
    add("--split-by", metavar="COL,COL", help="keep rows that agree in these in one split")
    add("--split-at", metavar="COL=T1[,T2]", help="cut by time into train, [valid,] test")
    add("--shuffle", action="store_true", help="shuffle all rows, through the disk")
    add("--seed", type=int, metavar="N", help="of the shuffle (default: 0)")
    add("--partition-by-time", metavar="COL", help="write a YYYYMMDD/ directory for each UTC day")
    add("--hourly", action="store_true", help="and an HH/ directory for each hour")


def run(arguments: argparse.Namespace) -> int:
    from tfdata_kit.convert.api import convert
    from tfdata_kit.options.declarations import Options

    values = {name: getattr(arguments, name) for name in Options.__dataclass_fields__}
    values = {k: v if k in ("name", "schema") else _utf8(v) for k, v in values.items()}
    with errors_spelled(for_command_line), _progress_display() as progress:
        options = Options(**values)
        report = convert(
            arguments.inputs, arguments.output, options, progress, scheduler=arguments.scheduler
        ).spelled(for_command_line)
    for text in _first_few(report.warnings):
        warn(text)
    if arguments.json:
        print_json(dataclasses.asdict(report))
    else:
        _print_summary(report)
    return 0


def _utf8(value: Any) -> Any:
    """Column names are UTF-8, even where the locale had Python decode the arguments as ASCII."""
    if isinstance(value, list):
        return list(map(_utf8, value))
    if isinstance(value, str):
        return value.encode(errors="surrogateescape").decode(errors="replace")
    return value


@contextlib.contextmanager
def _progress_display() -> Iterator[Callable[[Progress], None]]:
    if not sys.stderr.isatty():
        # Silence while waiting for a lock would look like a hang.
        yield (
            lambda step: (
                print(step.stage, file=sys.stderr) if step.stage.startswith("Wait") else None
            )
        )
        return
    from rich import progress as bars
    from rich.console import Console

    columns = (
        bars.BarColumn(),
        bars.DownloadColumn(),
        bars.TransferSpeedColumn(),
        bars.TimeRemainingColumn(),
    )
    with bars.Progress(
        "{task.description}", *columns, console=Console(stderr=True), transient=True
    ) as bar:
        task = bar.add_task("Starting", total=None)
        yield lambda step: bar.update(
            task, description=step.stage, completed=step.done, total=step.total
        )


def _first_few(messages: list[str]) -> list[str]:
    hidden = len(messages) - _MESSAGES_SHOWN
    return messages[:_MESSAGES_SHOWN] + [f"... and {hidden:,} more; --json lists all."] * (
        hidden > 0
    )


def _describe_input(detected: dict[str, Any]) -> str:
    if detected["format"] != "csv":
        return "Parquet"
    line = detected["header_line"]
    parts = [
        detected["compression"],
        detected["encoding"],
        f"separator {detected['separator']!r}",
        f"header on line {line}" if line else "no header",
    ]
    return ", ".join(filter(None, parts))


def _print_summary(report: Report) -> None:
    rows, shards = counted(report.rows, "row"), counted(report.shards, "shard")
    say(f"Wrote {rows} to {shards} in {report.output}")
    say(
        f"{byte_size(report.bytes_in)} in, {byte_size(report.bytes_out)} out, "
        f"{report.seconds:.2f} s ({report.rows / report.seconds:,.0f} rows/s, "
        f"{byte_size(report.bytes_in / report.seconds)}/s)"
    )
    for description, count in Counter(map(_describe_input, report.inputs)).items():
        say(f"Read {counted(count, 'file')} as: {description}")
    say()
    splits = [(n, s["rows"], s["shards"], byte_size(s["bytes"])) for n, s in report.splits.items()]
    print_table(("split", "rows", "shards", "size"), splits)
    say()
    print_table(("feature", "type"), report.features.items())
    if report.notices:
        say()
    for text in _first_few(report.notices):
        say(f"note: {text}")
