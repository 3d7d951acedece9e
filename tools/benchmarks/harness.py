"""Runs contestants as whole processes on the same cores, and reports on them."""

import importlib
import json
import math
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NamedTuple


class Run(NamedTuple):
    seconds: float
    peak_megabytes: float
    result: Any  # The last line printed, as JSON.


def python_call(
    function: Callable[..., Any], *arguments: Any, python: str = sys.executable
) -> list[str]:
    """The command that calls `function` in a new process and prints its result."""
    target = [function.__module__, function.__name__, json.dumps(arguments, default=str)]
    return [python, "-m", __name__, *target]


def run_process(command: list[str], prints: bool = True) -> Run:
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
        started = time.perf_counter()
        process = subprocess.Popen(command, stdout=output, stderr=errors)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        errors.seek(0)
        if process.returncode:
            raise RuntimeError(f"{command} failed:\n{errors.read().decode(errors='replace')}")
        result = json.loads(output.readlines()[-1]) if prints else None
        return Run(seconds, usage.ru_maxrss * 1024 / 1e6, result)


def rows_a_second(*contestants: list[Run]) -> list[float]:
    """In thousands, and with start-up."""
    if len({run.result["rows"] for runs in contestants for run in runs}) > 1:
        raise RuntimeError("The contestants wrote different numbers of rows.")
    return [
        statistics.median(r.result["rows"] / r.seconds for r in runs) / 1000 for runs in contestants
    ]


def steady_rate(
    batches: Iterable[Any], count_rows: Callable[[Any], int], seconds: float = math.inf
) -> dict[str, float]:
    """Rows a second from the first batch to the last, so without start-up and tear-down."""
    iterator = iter(batches)
    first = count_rows(next(iterator))
    rows, started = 0, time.perf_counter()
    now = started
    for batch in iterator:
        rows, now = rows + count_rows(batch), time.perf_counter()
        if now - started > seconds:
            break
    return {"rate": rows / (now - started), "rows": first + rows}


def warm_rate(batches: Iterable[Any], count_rows: Callable[[Any], int]) -> dict[str, float]:
    """A whole pass, after a short one that pays for tracing and for first touches of memory."""
    steady_rate(batches, count_rows, 0.5)
    return steady_rate(batches, count_rows)


class Bench:
    def __init__(self, work: Path, megabytes: float, repeats: int, cores: int) -> None:
        self.work, self.megabytes, self.repeats = work.resolve(), megabytes, repeats
        self.work.mkdir(parents=True, exist_ok=True)
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:cores])
        self.cores = len(os.sched_getaffinity(0))
        print(f"{self.cores} cores, {megabytes:g} MB of CSV a workload, median of {repeats}\n")
        print(
            "| case | tfdata_kit | baseline | ratio | target |\n|---|---|---|---|---|", flush=True
        )

    def environment(self, name: str, *packages: str) -> str:
        """The Python of a virtual environment for tools that have pins of their own."""
        python = self.work / name / "bin" / "python"
        if not (done := self.work / name / "installed").exists():
            subprocess.run([sys.executable, "-m", "venv", "--clear", done.parent], check=True)
            subprocess.run([python, "-m", "pip", "install", "--quiet", *packages], check=True)
            done.touch()
        return str(python)

    def in_turn(self, *commands: list[str]) -> list[list[Run]]:
        """For each command, its runs. They alternate, so that drift hits all alike."""
        rounds = [[run_process(command) for command in commands] for _ in range(self.repeats)]
        return [list(runs) for runs in zip(*rounds, strict=True)]

    def compare_rates(
        self, case: str, ours: list[str], baseline: list[str], target: float = 0
    ) -> None:
        """Compares two commands that each print a `steady_rate`."""
        runs = self.in_turn(ours, baseline)
        if len({run.result["rows"] for side in runs for run in side}) != 1:
            raise RuntimeError(f"{case}: the contestants read different numbers of rows")
        rates = [statistics.median(run.result["rate"] for run in side) / 1000 for side in runs]
        self.report(case, rates[0], rates[1], "k records/s", at_least=target)

    def report(
        self,
        case: str,
        ours: float,
        baseline: float,
        unit: str,
        *,
        at_least: float = 0,
        at_most: float = 0,
    ) -> None:
        ratio = ours / baseline
        met = ratio >= at_least if at_least else ratio <= at_most
        target = (f"≥ {at_least:g}x" if at_least else f"≤ {at_most:g}x") + (
            "" if met else ", missed"
        )
        target = target if at_least or at_most else "none"
        print(
            f"| {case} | {ours:,.0f} {unit} | {baseline:,.0f} {unit} | {ratio:.2f}x | {target} |",
            flush=True,
        )


if __name__ == "__main__":
    module, name, encoded = sys.argv[1:]
    print(json.dumps(getattr(importlib.import_module(module), name)(*json.loads(encoded))))
