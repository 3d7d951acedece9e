"""CSV to GZIP shards, against a per-row loop and tfx-bsl on every core, and against the floor."""

import csv
import multiprocessing
import os
import statistics
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.csv_readers import column_types, compare_readers, mapped, pieces
from benchmarks.harness import Bench, python_call, rows_a_second, run_process
from benchmarks.workloads import CATEGORIES, INTEGERS, WORKLOADS, convert_command, csv_file

_PIECE_BYTES = 1 << 20


def run(bench: Bench) -> None:
    for workload in WORKLOADS:
        source = csv_file(bench.work, workload, bench.megabytes)
        tenth = csv_file(bench.work, workload, bench.megabytes / 10)
        plain = bench.work / "converted-plain"
        run_process(convert_command(workload, source, plain, "--compression", "none"))
        script = Path(__file__).with_name("tfx_encoder.py")
        tfx_command = [
            bench.environment("tfx-bsl", "tfx-bsl"),
            script,
            workload,
            source,
            bench.work / "tfx",
            bench.cores,
        ]
        ours, loop, small, tfx, least = bench.in_turn(
            convert_command(workload, source, bench.work / "converted"),
            python_call(row_loop, workload, source, bench.work / "loop", bench.cores),
            convert_command(workload, tenth, bench.work / "converted-tenth"),
            list(map(str, tfx_command)),
            python_call(floor, source, plain, bench.cores),
        )
        rate, of_loop, of_tfx, _ = rows_a_second(ours, loop, tfx, least)
        bench.report(f"convert, {workload}", rate, of_loop, "k rows/s", at_least=8)
        bench.report(f"convert against tfx-bsl, {workload}", rate, of_tfx, "k rows/s", at_least=1)
        times = [1000 * statistics.median(run.seconds for run in runs) for runs in (ours, least)]
        bench.report(
            f"convert's time against the floor, {workload}", times[0], times[1], "ms", at_most=1.5
        )
        sizes = (runs[0].result["bytes_out"] / 1e6 for runs in (ours, loop))
        bench.report(f"size of the shards, {workload}", next(sizes), next(sizes), "MB", at_most=1.5)
        peaks = (statistics.median(run.peak_megabytes for run in runs) for runs in (ours, small))
        case = f"peak memory against a tenth of the input, {workload}"
        bench.report(case, next(peaks), next(peaks), "MB", at_most=1.25)
        compare_readers(bench, workload, source)


def floor(source: str, uncompressed: str, threads: int) -> dict[str, int]:
    """Parses the CSV with pyarrow, deflates the finished records with ISA-L, and nothing else."""
    from isal import isal_zlib

    parsers = pieces(source, _PIECE_BYTES, column_types=column_types(source))
    with ThreadPoolExecutor(threads) as pool:
        rows = sum(pool.map(lambda parse: len(parse()), parsers))
        for path in Path(uncompressed).glob("train_*"):
            data = memoryview(mapped(path))
            blocks = (data[at : at + _PIECE_BYTES] for at in range(0, len(data), _PIECE_BYTES))
            sum(pool.map(lambda block: len(isal_zlib.compress(block, 1, 31)), blocks))
    return {"rows": rows}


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
