"""How much of a conversion and of a read cannot be spread over cores.

Each job runs once and then several times in one process, so that the difference has no start-up.
"""

import re
import statistics
import time
from collections.abc import Callable
from typing import Any

from benchmarks import reading
from benchmarks.harness import Bench, python_call, run_process
from benchmarks.workloads import csv_file

_SAMPLES_A_SECOND = 200
_MORE_RUNS = 3


def run(bench: Bench) -> None:
    spy = [bench.environment("py-spy", "py-spy").removesuffix("python") + "py-spy", "record"]
    spy += ["--gil", "--nonblocking", "--rate", str(_SAMPLES_A_SECOND), "--format", "raw"]
    source, stacks = csv_file(bench.work, "wide", bench.megabytes), bench.work / "stacks.txt"
    dataset = reading.converted(bench, "wide", "gzip")

    def milliseconds(*job: Any) -> tuple[float, float, float]:
        """Of all threads, of the calling one, and with the GIL."""
        times = run_process(python_call(*job)).result
        run_process([*spy, "--output", str(stacks), "--", *python_call(*job)], prints=False)
        samples = sum(map(int, re.findall(rb"(?m) (\d+)$", stacks.read_bytes())))
        return 1000 * times[0], 1000 * times[1], 1000 * samples / _SAMPLES_A_SECOND

    for name, job in (
        ("converting", (convert, source, bench.work / "converted")),
        ("reading shuffled GZIP", (read, dataset)),
        ("the same in a tf.function", (read_in_graph, dataset)),
    ):
        pairs = [
            (milliseconds(*job, 1 + _MORE_RUNS), milliseconds(*job, 1))
            for _ in range(bench.repeats)
        ]
        total, calling, locked = (
            statistics.median(more[i] - once[i] for more, once in pairs) / _MORE_RUNS
            for i in range(3)
        )
        parts = {"on the calling thread": calling, "under the GIL": locked}
        if job[0] is read_in_graph:  # Its caller only waits.
            del parts["on the calling thread"]
        for part, own in parts.items():
            bench.report(f"{name}: {part}, against all CPU time", own, total, "ms", at_most=0.05)


def _cpu_seconds(job: Callable[[], Any], runs: int) -> tuple[float, float]:
    for _ in range(runs):
        job()
    return time.process_time(), time.thread_time()


def convert(source: str, output: str, runs: int) -> tuple[float, float]:
    import tfdata_kit as tk

    # With more threads than cores, one that waits for a core would seem to be using the GIL.
    return _cpu_seconds(lambda: tk.csv_to_tfrecord(source, output, overwrite=True, workers=1), runs)


def read(dataset: str, runs: int) -> tuple[float, float]:
    import tfdata_kit as tk

    batches = tk.load(dataset, batch_size=reading.BATCH, shuffle=True)
    return _cpu_seconds(lambda: sum(1 for _ in batches), runs)


def read_in_graph(dataset: str, runs: int) -> tuple[float, float]:
    """As `model.fit` does, which makes no Python objects of a batch."""
    import tensorflow as tf

    import tfdata_kit as tk

    batches = tk.load(dataset, batch_size=reading.BATCH, shuffle=True)

    @tf.function
    def count(batches: Any) -> Any:
        total = 0
        for _ in batches:
            total += 1
        return total

    return _cpu_seconds(lambda: count(batches), runs)
