"""CSV to GZIP shards, against a per-row `tf.train.Example` loop on every core."""

import csv
import multiprocessing
import os
import statistics
from collections.abc import Iterator

from benchmarks.harness import Bench, Run, python_call
from benchmarks.workloads import CATEGORIES, INTEGERS, WORKLOADS, convert_command, csv_file


def run(bench: Bench) -> None:
    for workload in WORKLOADS:
        source = csv_file(bench.work, workload, bench.megabytes)
        tenth = csv_file(bench.work, workload, bench.megabytes / 10)
        ours, loop, small = bench.in_turn(
            convert_command(workload, source, bench.work / "converted"),
            python_call(row_loop, workload, source, bench.work / "loop", bench.cores),
            convert_command(workload, tenth, bench.work / "converted-tenth"),
        )
        if ours[0].result["rows"] != loop[0].result["rows"]:
            raise RuntimeError("The contestants wrote different numbers of rows.")
        bench.report(f"convert, {workload}", _rate(ours), _rate(loop), "k rows/s", at_least=8)
        sizes = (runs[0].result["bytes_out"] / 1e6 for runs in (ours, loop))
        bench.report(f"size of the shards, {workload}", next(sizes), next(sizes), "MB", at_most=1.5)
        peaks = (statistics.median(run.peak_megabytes for run in runs) for runs in (ours, small))
        case = f"peak memory against a tenth of the input, {workload}"
        bench.report(case, next(peaks), next(peaks), "MB", at_most=1.25)


def _rate(runs: list[Run]) -> float:
    return statistics.median(run.result["rows"] / run.seconds for run in runs) / 1000


def row_loop(workload: str, source: str, prefix: str, processes: int) -> dict[str, int]:
    size = os.path.getsize(source)
    jobs = [
        (workload, source, size * i // processes, size * (i + 1) // processes, f"{prefix}-{i}.gz")
        for i in range(processes)
    ]
    with multiprocessing.Pool(processes) as pool:
        rows = sum(pool.starmap(_write_part, jobs))
    return {"rows": rows, "bytes_out": sum(os.path.getsize(job[-1]) for job in jobs)}


def _lines(source: str, start: int, end: int) -> Iterator[str]:
    with open(source, "rb") as file:
        file.seek(start)
        position = start + len(file.readline())  # The header, or a line of the part before.
        for line in file:
            if position > end:
                return
            position += len(line)
            yield line.decode()


def _write_part(workload: str, source: str, start: int, end: int, output: str) -> int:
    import tensorflow as tf

    rows = 0
    with tf.io.TFRecordWriter(output, "GZIP") as writer:
        for row in csv.reader(_lines(source, start, end)):
            # Filling the message in place is faster than the tutorials' nested constructors.
            example = tf.train.Example()
            feature = example.features.feature
            feature["label"].int64_list.value.append(int(row[0]))
            if workload == "dense":
                feature["input_features"].float_list.value.extend(map(float, row[1:]))
            else:
                for name, cell in zip(INTEGERS, row[1:14], strict=True):
                    if cell:
                        feature[name].int64_list.value.append(int(cell))
                for name, cell in zip(CATEGORIES, row[14:], strict=True):
                    if cell:
                        feature[name].bytes_list.value.append(cell.encode())
            writer.write(example.SerializeToString())
            rows += 1
    return rows
