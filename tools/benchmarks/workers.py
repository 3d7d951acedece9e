"""How shares, resuming and planning scale."""

import collections
import itertools
import statistics
import time
from pathlib import Path

from benchmarks import reading
from benchmarks.harness import Bench, python_call
from benchmarks.reading import BATCH


def run(bench: Bench) -> None:
    dataset, files = reading.converted(bench, "wide", "gzip"), _hourly_files(bench.work)
    checkpoint = bench.work / "checkpoint"
    for case, function, larger, smaller, limit in (
        ("an eighth of a dataset against all of it", share, [dataset, 8], [dataset, 1], 0.2),
        (
            "resuming at 90% against 10%",
            resume,
            [dataset, checkpoint, 0.9],
            [dataset, checkpoint, 0.1],
            2,
        ),
        ("planning 100,000 files against 10,000", plan_files, [files, 100], [files, 10], 12),
        ("planning a year of hours against a tenth", plan_hours, [files, 8760], [files, 876], 12),
    ):
        runs = bench.in_turn(python_call(function, *larger), python_call(function, *smaller))
        first, second = (1000 * statistics.median(run.result for run in side) for side in runs)
        bench.report(case, first, second, "ms", at_most=limit)


def _hourly_files(work: Path) -> Path:
    """A year of hours with a file each, and 100 directories of 1,000 files."""
    from tfdata_kit.catalog.patterns import date_patterns

    root = work / "many-files"
    if not (root / "done").exists():
        hours = date_patterns(str(root), 20230101, 0, 20240101, 0, True, "/part")
        parts = (root / f"d{i // 1000:02}" / f"part{i}" for i in range(100_000))
        for path in itertools.chain(map(Path, hours), parts, [root / "done"]):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.touch()
    return root


def share(dataset: str, workers: int) -> float:
    """A pass, from making its iterator, after one that pays for tracing."""
    import tfdata_kit as tk

    batches = tk.load(dataset, batch_size=BATCH, shard_index=workers // 2, shard_num=workers)
    collections.deque(batches.take(20), 0)
    started = time.perf_counter()
    collections.deque(batches, 0)
    return time.perf_counter() - started


def resume(dataset: str, path: str, fraction: float) -> float:
    """From restoring to the 100th batch, which is past all that the checkpoint holds."""
    import tfdata_kit as tk

    batches = tk.load(dataset, batch_size=BATCH)
    iterator = iter(batches)
    collections.deque(itertools.islice(iterator, int(fraction * len(batches))), 0)
    tk.Checkpoint(iterator).save(path)
    iterator = iter(tk.load(dataset, batch_size=BATCH))
    started = time.perf_counter()
    tk.Checkpoint(iterator).restore(path)
    collections.deque(itertools.islice(iterator, 100), 0)
    return time.perf_counter() - started


def _plan(patterns: list[str]) -> float:
    import tfdata_kit as tk

    options = {"input_pb_type": "instance", "shard_num": 8}
    iter(tk.PBDataset(patterns[:1], **options))
    started = time.perf_counter()
    iter(tk.PBDataset(patterns, **options))
    return time.perf_counter() - started


def plan_files(root: str, directories: int) -> float:
    return _plan([f"{root}/d{i:02}/*" for i in range(directories)])


def plan_hours(root: str, hours: int) -> float:
    import tfdata_kit as tk

    return _plan(tk.PBDataset.gen_patterns(root, 20230101, 0, 20240101, 0, True, "/*")[:hours])
