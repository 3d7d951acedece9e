"""`fit` and its checkpoints, on *dense*, shuffled, with a small model that hides no overhead."""

import statistics
import tempfile
import time
from pathlib import Path
from typing import Any

from benchmarks.harness import Bench, python_call, run_process
from benchmarks.workloads import convert_command, csv_file

BATCH = 1024


def run(bench: Bench) -> None:
    data = bench.work / f"dense-{bench.megabytes:g}MB-training"
    run_process(convert_command("dense", csv_file(bench.work, "dense", bench.megabytes), data))

    def medians(*commands: list[str]) -> list[float]:
        sides = bench.in_turn(*commands)
        return [1000 * statistics.median(run.result for run in side) for side in sides]

    saving, ours, stock = medians(
        *(python_call(epoch, data, way) for way in ("saving", "tk", "keras"))
    )
    bench.report(
        "a shuffled epoch with save_every=100, against none", saving, ours, "ms", at_most=1.05
    )
    bench.report("tk.fit against model.fit", ours, stock, "ms", at_most=1.05)
    late, early = medians(*(python_call(resume, data, part) for part in (0.9, 0.1)))
    bench.report("resuming on 3 workers after 2: at 90% against 10%", late, early, "ms", at_most=2)
    milliseconds, size = run_process(python_call(save, data)).result
    print(f"| saving a position alone | {milliseconds:.1f} ms, {size:,} bytes | | | |")


def _batches(data: str, **share: Any) -> Any:
    import tfdata_kit as tk

    return tk.load(data, label="label", stack=True, batch_size=BATCH, shuffle=True, seed=1, **share)


def epoch(data: str, way: str) -> float:
    """The second, which has no tracing in it."""
    import keras

    import tfdata_kit as tk

    model = keras.Sequential([keras.layers.Dense(64, "relu"), keras.layers.Dense(1, "sigmoid")])
    model.compile("adam", "binary_crossentropy")
    times: list[float] = []
    clock = keras.callbacks.LambdaCallback(
        on_epoch_begin=lambda *_: times.append(time.perf_counter()),
        on_train_end=lambda _: times.append(time.perf_counter()),
    )
    options: dict[str, Any] = {"epochs": 2, "verbose": 0, "callbacks": [clock], "shuffle": False}
    with tempfile.TemporaryDirectory(dir=Path(data).parent) as directory:
        options |= {"checkpoint_dir": directory, "save_every": 100} if way == "saving" else {}
        (keras.Model.fit if way == "keras" else tk.fit)(model, _batches(data), **options)
    return times[2] - times[1]


def resume(data: str, part: float) -> float:
    """From `restore` to the first batch."""
    import tfdata_kit as tk

    old = _batches(data, shard_index=0, shard_num=2)
    iterator = iter(old)
    for _ in range(int(part * len(old))):
        next(iterator)
    with tempfile.TemporaryDirectory() as directory:
        tk.Checkpoint(iterator).save(directory)
        del iterator
        checkpoint = tk.Checkpoint(iter(_batches(data, shard_index=1, shard_num=3)))
        started = time.perf_counter()
        checkpoint.restore(directory)
        next(checkpoint.iterator)
        return time.perf_counter() - started


def save(data: str) -> tuple[float, int]:
    import tfdata_kit as tk

    checkpoint, times = tk.Checkpoint(iter(_batches(data))), []
    with tempfile.TemporaryDirectory(dir=Path(data).parent) as directory:
        for _ in range(50):
            next(checkpoint.iterator)
            started = time.perf_counter()
            path = checkpoint.save(directory)
            times.append(time.perf_counter() - started)
        return 1000 * statistics.median(times), Path(path).stat().st_size
