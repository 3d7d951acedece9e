"""Tables in and out: frames, vectors in Parquet, JSON lines, `read_table`, and streams' memory."""

import statistics
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from benchmarks.harness import Bench, python_call, run_process
from benchmarks.workloads import CATEGORIES, convert_command, csv_file

VECTOR = 768


def run(bench: Bench) -> None:
    source, output = csv_file(bench.work, "wide", bench.megabytes), bench.work / "tables-out"
    small = csv_file(bench.work, "wide", bench.megabytes / 10)
    dataset, lines, vectors = (
        bench.work / f"tables-{n}" for n in ("wide", "wide.jsonl", "v.parquet")
    )
    run_process(convert_command("wide", source, dataset))
    run_process(python_call(generate, dataset, lines, vectors, bench.megabytes))
    cases: list[tuple[str, Any, Any, float]] = [
        (
            "write a wide Arrow table, against its CSV",
            (write_table, source, output),
            (convert, source, output),
            1.3,
        ),
        (
            "Parquet of 768 floats, against pyarrow and ISA-L",
            (convert, vectors, output),
            (read_and_deflate, vectors),
            0.5,
        ),
        (
            "the same as tensors",
            (convert, vectors, output, {"v": "tensor"}),
            (read_and_deflate, vectors),
            0.5,
        ),
        (
            "JSON lines, against pyarrow's reader alone",
            (convert, lines, output),
            (read_json, lines),
            0.5,
        ),
        ("read_table, against load", (read_table, dataset), (load, dataset), 0.8),
    ]
    for case, ours, baseline, target in cases:
        bench.compare_rates(case, python_call(*ours), python_call(*baseline), target)
    for case, function, sizes in (
        ("write a stream", write_stream, (source, small)),
        ("export to Parquet", export, (dataset, bench.work / "tables-small")),
    ):
        if function is export:
            run_process(convert_command("wide", small, sizes[1]))
        runs = bench.in_turn(*(python_call(function, own, output) for own in sizes))
        peaks = [statistics.median(run.peak_megabytes for run in side) for side in runs]
        bench.report(
            f"peak memory to {case}, at ten times the rows", peaks[0], peaks[1], "MB", at_most=1.25
        )


def generate(dataset: str, lines: str, vectors: str, megabytes: float) -> None:
    import numpy as np
    import pyarrow as pa
    import pyarrow.parquet as pq

    import tfdata_kit as tk

    tk.export_table(dataset, lines, overwrite=True)
    rows = int(megabytes * 1e6 / 4 / VECTOR)
    values = np.random.default_rng(0).standard_normal(rows * VECTOR, np.float32)
    table = pa.table(
        {"id": np.arange(rows), "v": pa.FixedSizeListArray.from_arrays(values, VECTOR)}
    )
    pq.write_table(table, vectors, row_group_size=10_000, use_dictionary=False)


def _timed(work: Callable[[], int]) -> dict[str, float]:
    started = time.perf_counter()
    rows = work()
    return {"rate": rows / (time.perf_counter() - started), "rows": rows}


def _csv_options() -> dict[str, Any]:
    import pyarrow.csv

    types = dict.fromkeys(CATEGORIES, "string")
    return {
        "convert_options": pyarrow.csv.ConvertOptions(column_types=types, strings_can_be_null=True)
    }


def convert(source: Any, output: str, types: Any = None) -> dict[str, float]:
    import shutil

    from tfdata_kit import write

    shutil.rmtree(output, ignore_errors=True)
    return _timed(lambda: write(source, output, types=types).rows)


def write_table(source: str, output: str) -> dict[str, float]:
    import pyarrow.csv

    return convert(pyarrow.csv.read_csv(source, **_csv_options()), output)


def write_stream(source: str, output: str) -> dict[str, float]:
    import pyarrow.csv

    return convert(pyarrow.csv.open_csv(source, **_csv_options()), output)


def export(dataset: str, output: str) -> int:
    import tfdata_kit as tk

    return tk.export_table(dataset, Path(output).with_suffix(".parquet"), overwrite=True)


def read_and_deflate(source: str) -> dict[str, float]:
    """A row group on each of two threads, deflated by the megabyte at level 1 and thrown away."""
    import pyarrow.parquet as pq
    from isal import isal_zlib

    def group(number: int) -> int:
        table = pq.ParquetFile(source).read_row_group(number, use_threads=False)
        for chunk in table["v"].chunks:
            data = memoryview(chunk.values.buffers()[1])
            for start in range(0, len(data), 1 << 20):
                isal_zlib.compress(data[start : start + (1 << 20)], 1)
        return len(table)

    with ThreadPoolExecutor(2) as pool:
        return _timed(lambda: sum(pool.map(group, range(pq.ParquetFile(source).num_row_groups))))


def read_json(source: str) -> dict[str, float]:
    import pyarrow.json

    return _timed(lambda: len(pyarrow.json.read_json(source)))


def read_table(dataset: str) -> dict[str, float]:
    from tfdata_kit import read_table

    return _timed(lambda: len(read_table(dataset)))


def load(dataset: str) -> dict[str, float]:
    from benchmarks.harness import warm_rate
    from tfdata_kit import load

    return warm_rate(load(dataset, batch_size=4096), lambda batch: len(batch["label"]))
