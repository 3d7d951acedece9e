"""Convert CSV, JSON lines, Parquet or Arrow files into TFRecord shards."""

from __future__ import annotations

import argparse
import contextlib
import dataclasses
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from tfdata_kit.cli.output import print_json, print_table, say, warn
from tfdata_kit.display import byte_size
from tfdata_kit.errors import counted, excerpt
from tfdata_kit.options.declarations import OPTIONS, Options
from tfdata_kit.options.option import Option
from tfdata_kit.spelling import for_command_line

if TYPE_CHECKING:
    from tfdata_kit.convert.report import Progress, Report

_MESSAGES_SHOWN = 40
_DRIFT_SHOWN = 60
_FLAGGED = [option for option in OPTIONS.values() if option.flags]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("inputs", nargs="+", metavar="INPUT", help="file, glob, directory, or -")
    sections = {"output": parser.add_argument_group("output")}
    section = sections["output"]
    section.add_argument(
        "-o",
        "--output",
        required=True,
        metavar="DIR",
        help="The dataset's directory, or its s3:// URI.",
    )
    for option in _FLAGGED:
        if title := option.section:
            section = sections[title] = sections.get(title) or parser.add_argument_group(title)
        section.add_argument(
            *option.flags or (), dest=option.keyword, default=option.default, **_settings(option)
        )


def _settings(option: Option) -> dict[str, Any]:
    if option.is_switch:
        action = argparse.BooleanOptionalAction if option.default is None else "store_true"
        return {"action": action, "help": option.help}
    return {
        "action": option.repeats.value,
        "type": option.from_text,
        "choices": option.choices or None,
        "metavar": option.metavar,
        "help": option.help + " (default: %(default)s)" * bool(option.default),
    }


def run(arguments: argparse.Namespace) -> int:
    from tfdata_kit.convert.api import convert

    every = ((option, getattr(arguments, option.keyword)) for option in _FLAGGED)
    typed = getattr(arguments, "given", ())
    given = ((o, value) for o, value in every if value != o.default or o.keyword in typed)
    values = {option.keyword: value if option.is_path else _utf8(value) for option, value in given}
    with _progress_display() as progress:
        options = Options.of(values | {"progress": progress})
        report = convert(arguments.inputs, arguments.output, options).spelled(for_command_line)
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
        return "JSON lines" if detected["format"] == "jsonl" else detected["format"].capitalize()
    line = detected["header_line"]
    parts = [
        detected["compression"],
        detected["encoding"],
        f"separator {detected['separator']!r}",
        f"header on line {line}" if line else "no header",
    ]
    return ", ".join(filter(None, parts))


def _print_drift(entries: Sequence[dict[str, Any]], types: dict[str, str]) -> None:
    def row(entry: dict[str, Any]) -> tuple[object, ...]:
        unseen = entry["unseen"]
        text = ""
        if unseen:
            text = f"{'about ' * unseen['is_estimate']}{unseen['values']:,}"
            examples = ", ".join(
                excerpt(v, 20) if isinstance(v, str) else str(v) for v in unseen["examples"]
            )
            text += f" ({unseen['share']:.0%}): {examples}" if unseen["values"] else ""
        shares = (f"{entry[key]:.1%}" for key in ("missing", "rest_missing"))
        means, odd = (entry["mean"], entry["rest_mean"]), ", ".join(entry["stands_out"])
        if types.get(entry["column"], "").startswith("timestamp"):
            means = None, None
        return entry["day"] or "new rows", entry["column"], *shares, *means, text, odd

    shown = sorted(entries, key=lambda entry: not entry["stands_out"])[:_DRIFT_SHOWN]
    say("Drift against the rest:")
    header = ("day", "column", "missing", "rest", "mean", "rest", "unseen values", "stands out")
    print_table(header, map(row, entries if len(shown) == len(entries) else shown))
    if hidden := len(entries) - len(shown):
        say(f"  ... and {hidden:,} more; --json lists all.")


def _print_summary(report: Report) -> None:
    if not report.rows:
        say(f"Added nothing to {report.output}")
        return
    rows, shards = counted(report.rows, "row"), counted(report.shards, "shard")
    partitions = f" ({counted(len(report.partitions), 'partition')})" * bool(report.partitions)
    say(f"Wrote {rows} to {shards} in {report.output}{partitions}")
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
    if report.drift:
        _print_drift(report.drift, report.features)
    else:
        print_table(("feature", "type"), report.features.items())
    if report.notices:
        say()
    for text in _first_few(report.notices):
        say(f"note: {text}")
