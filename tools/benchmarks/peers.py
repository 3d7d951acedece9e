"""Against the tools that a user would pick instead: polars, DuckDB and LitData."""

import os
import statistics

from benchmarks import peer_tools, reading
from benchmarks.harness import Bench, Run, python_call, rows_a_second, run_process
from benchmarks.workloads import WORKLOADS, convert_command, csv_file

PACKAGES = ("polars~=2.2", "duckdb~=2.0", "litdata~=0.2.78")
_CODECS = ("zstd", "lz4", "snappy")  # polars's default comes first.


def run(bench: Bench) -> None:
    python = bench.environment("peers", *PACKAGES)
    for workload in (*WORKLOADS, "plain"):
        _compare_conversions(bench, python, workload)
    _compare_reading(bench, python)


def _compare_conversions(bench: Bench, python: str, workload: str) -> None:
    source, parquet = csv_file(bench.work, workload, bench.megabytes), bench.work / "peer.parquet"
    ours, *others = bench.in_turn(
        convert_command(workload, source, bench.work / "converted"),
        *(
            python_call(tool, source, parquet, codec, python=python)
            for tool in (peer_tools.with_polars, peer_tools.with_duckdb)
            for codec in _CODECS
        ),
    )
    rate, *rates = rows_a_second(ours, *others)
    polars, duckdb = rates[: len(_CODECS)], rates[len(_CODECS) :]
    for peer, own, target in (
        ("polars", polars[0], 0.85),
        ("polars with its fastest codec", max(polars), 0.85),
        ("DuckDB with its fastest codec", max(duckdb), 0),
    ):
        bench.report(f"convert {workload}, against {peer}", rate, own, "k rows/s", at_least=target)
    case = f"size of {workload}'s shards, against polars's Parquet"
    bench.report(case, _megabytes(ours), _megabytes(others[0]), "MB")


def _megabytes(runs: list[Run]) -> float:
    return statistics.median(run.result["bytes_out"] for run in runs) / 1e6


def _compare_reading(bench: Bench, python: str) -> None:
    os.environ["LITDATA_DISABLE_VERSION_CHECK"] = "1"  # It would ask PyPI.
    source = csv_file(bench.work, "wide", bench.megabytes)
    chunks, dataset = bench.work / "litdata", reading.converted(bench, "wide", "none")
    run_process(python_call(peer_tools.litdata_write, source, chunks, python=python))
    bench.compare_rates(
        "read wide, uncompressed and shuffled, against LitData",
        python_call(reading.ours, dataset, True),
        python_call(peer_tools.litdata_read, chunks, reading.BATCH, python=python),
    )
