"""Shows a run's rounds: on a progress bar, in TensorBoard and in a JSON file."""

import contextlib
import json
import math
import os
import sys
from collections.abc import Callable, Iterator
from typing import Any

import tensorflow as tf
from rich import progress
from rich.console import Console

from tfdata_kit.io.atomic import AtomicFile
from tfdata_kit.io.filesystem import PathLike

History = list[dict[str, Any]]


def json_ready(history: History) -> History:
    """JSON has no NaN."""
    return [
        {k: None if isinstance(v, float) and not math.isfinite(v) else v for k, v in entry.items()}
        for entry in history
    ]


def summary(entry: dict[str, Any]) -> str:
    shown = (name for name in entry if name.startswith(("train_", "test_", "epsilon")))
    return ", ".join(f"{name} {entry[name]:.4f}" for name in shown)


@contextlib.contextmanager
def reporter(
    rounds: int, done: int, verbose: bool, log_dir: PathLike | None, history_path: PathLike | None
) -> Iterator[Callable[[History], None]]:
    """Gives a function to call after each round."""
    writer = log_dir and tf.summary.create_file_writer(os.fspath(log_dir))
    columns = (progress.BarColumn(), progress.MofNCompleteColumn(), progress.TimeRemainingColumn())
    text = progress.TextColumn("{task.description}", markup=False)
    has_bar = verbose and sys.stderr.isatty()
    bar = progress.Progress(*columns, text, console=Console(stderr=True), disable=not has_bar)
    task = bar.add_task("", total=rounds, completed=done)

    def report(history: History) -> None:
        entry = history[-1]
        bar.update(task, completed=entry["round"], description=summary(entry))
        if verbose and not has_bar:
            print(f"round {entry['round']}: {summary(entry)}", file=sys.stderr)
        if writer:
            # tf.summary.scalar would need the tensorboard package.
            scalars = [
                {"tag": k, "simple_value": v} for k, v in entry.items() if isinstance(v, float)
            ]
            with writer.as_default():
                message = tf.compat.v1.Summary(value=scalars).SerializeToString()
                tf.summary.experimental.write_raw_pb(message, entry["round"])
            writer.flush()
        if history_path:
            with AtomicFile(os.fspath(history_path), is_only_writer=True).committing() as file:
                file.write(json.dumps(json_ready(history), indent=1).encode())

    with bar if has_bar else contextlib.nullcontext():
        yield report
