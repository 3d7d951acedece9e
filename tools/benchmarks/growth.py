"""Datasets that grow: appending, opening a window, reading from S3, and Dask's driver."""

import contextlib
import datetime
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from benchmarks import reading
from benchmarks.harness import Bench, python_call, run_process
from benchmarks.workloads import CATEGORIES, convert_command, csv_file

DAY_MEGABYTES = 10
HOURS, YEAR_BYTES = 365 * 24, 10**12
DELAY_SECONDS = 0.03
_FIRST_DAY = datetime.date(2023, 1, 1)


def run(bench: Bench) -> None:
    _appending(bench)
    _opening(bench)
    _reading_from_s3(bench)
    _through_the_driver(bench)


def _day(source: Path, number: int) -> Path:
    """The same rows under another date."""
    path = source.parent / "days" / f"date={_FIRST_DAY + datetime.timedelta(number)}" / "rows.csv"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)
    path.symlink_to(source)
    return path


def append_days(source: str, output: str, count: int) -> None:
    """Those that are not there yet, since a year takes minutes."""
    import tfdata_kit as tk

    options: dict[str, Any] = {"partition_by_time": "date", "vocab": CATEGORIES}
    for number in range(tk.read_manifest(output).version if Path(output).exists() else 0, count):
        day = _day(Path(source), number)
        tk.csv_to_tfrecord(day, output, append=True, hive_columns=True, **options)


def _appending(bench: Bench) -> None:
    source = csv_file(bench.work, "wide", DAY_MEGABYTES)
    year, day = (bench.work / f"grow-{name}" for name in ("year", "day"))
    for dataset, days in ((year, 365), (day, 1)):
        run_process(python_call(append_days, source, dataset, days))
    commands = [python_call(append_to_copy, source, dataset) for dataset in (year, day)]
    times = [statistics.median(r.result for r in side) * 1000 for side in bench.in_turn(*commands)]
    bench.report("append a day to 365 days, against to one", times[0], times[1], "ms", at_most=1.3)


def append_to_copy(source: str, dataset: str) -> float:
    import os

    import tfdata_kit as tk

    times = []
    for _ in range(4):  # The first pays for imports.
        shutil.rmtree(f"{dataset}-copy", ignore_errors=True)
        copy = shutil.copytree(dataset, f"{dataset}-copy", copy_function=os.link)
        os.sync()
        day, started = _day(Path(source), 400), time.perf_counter()
        if not tk.csv_to_tfrecord(day, copy, append=True).rows:
            raise RuntimeError("nothing was appended")
        times.append(time.perf_counter() - started)
    return statistics.median(times[1:])


def simulate_year(real: str, output: str) -> int:
    """An append for each hour, with the figures of a real dataset and shards that are all holes."""
    import dataclasses

    import tfdata_kit as tk
    from tfdata_kit.catalog import naming
    from tfdata_kit.catalog.manifest import Block, Part, Shard, fields
    from tfdata_kit.catalog.manifest.model import Contents, History
    from tfdata_kit.catalog.manifest.part_index import with_parts, write_index

    manifest = tk.read_manifest(real)
    split, parts = manifest.splits["train"], []
    typical, figures = split.shards[0].blocks[0], fields.figures_json(split.statistics)
    count = -(-YEAR_BYTES // HOURS // typical.size)
    blocks = [Block(i * typical.size, *typical[1:]) for i in range(count)]
    for hour in range(HOURS):
        partition = f"{_FIRST_DAY + datetime.timedelta(hour // 24):%Y%m%d}/{hour % 24:02d}"
        run = naming.new_run()
        name = naming.shard_name(partition, "train", 0, 1, "gzip", run)
        shard = Shard(name, count * typical.records, count * typical.size, "0" * 64, blocks)
        Path(output, partition).mkdir(parents=True)
        with open(Path(output, name), "wb") as file:
            file.truncate(shard.bytes)
        part = Part.of(Contents([shard], figures, None))._replace(rank=hour + 1, added=hour + 1)
        with open(Path(output, naming.index_name("train", run)), "wb") as file:
            parts += write_index(file, run, [part])
    taken = [f"{number:032x}" for number in range(2 * HOURS)]
    year = with_parts(dataclasses.replace(split, taken=taken), output, "train", parts)
    grown = dataclasses.replace(manifest, splits={"train": year}, history=History(HOURS))
    Path(output, naming.MANIFEST).write_bytes(grown.serialize())
    return year.bytes


def open_week(real: str, year: str) -> dict[str, float]:
    """The time and further memory of `load`, once TensorFlow has started."""
    import tfdata_kit as tk

    def megabytes(field: str) -> float:
        lines = Path("/proc/self/status").read_text().splitlines()
        return int(next(line for line in lines if line.startswith(field)).split()[1]) * 1024 / 1e6

    tk.load(real, shuffle=True)
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
    before, started = megabytes("VmRSS"), time.perf_counter()
    week = tk.load(year, start="2023-06-01", end="2023-06-08", shuffle=True)
    figures = {"batches": len(week), "milliseconds": 1000 * (time.perf_counter() - started)}
    return figures | {"megabytes": megabytes("VmHWM") - before}


def _opening(bench: Bench) -> None:
    real, year = bench.work / "grow-real", bench.work / "grow-simulated"
    run_process(convert_command("wide", csv_file(bench.work, "wide", DAY_MEGABYTES), real))
    shutil.rmtree(year, ignore_errors=True)
    size = run_process(python_call(simulate_year, real, year)).result
    (runs,) = bench.in_turn(python_call(open_week, real, year))
    for key, unit, limit in (("milliseconds", "ms", 1000), ("megabytes", "MB", 100)):
        case = f"open a week of {HOURS:,} hours and {size / 1e12:.1f} TB, against the limit"
        bench.report(case, statistics.median(r.result[key] for r in runs), limit, unit, at_most=1)
    shutil.rmtree(year)


def read_remote(dataset: str, options: dict[str, str]) -> dict[str, float]:
    from tfdata_kit.io import filesystem

    return reading.ours(filesystem.normalize(dataset, options), True)


def upload(dataset: str, target: str, options: dict[str, str]) -> None:
    from tfdata_kit.io import filesystem

    for path in Path(dataset).iterdir():
        with filesystem.writing(filesystem.normalize(f"{target}/{path.name}", options)) as file:
            file.write(path.read_bytes())


def _reading_from_s3(bench: Bench) -> None:
    from s3_server import BUCKET, Server, options_for

    with (
        tempfile.TemporaryDirectory(dir=bench.work) as work,
        Server(Path(work)) as server,
        subprocess.Popen(
            [sys.executable, "-m", "benchmarks.slow_link", str(server.port), str(DELAY_SECONDS)],
            stdout=subprocess.PIPE,
        ) as link,
        contextlib.ExitStack() as stack,
    ):
        stack.callback(link.kill)
        assert link.stdout
        delayed = options_for(f"http://127.0.0.1:{int(link.stdout.readline())}")
        for workload in ("dense", "wide"):
            local, remote = reading.converted(bench, workload, "gzip"), f"s3://{BUCKET}/{workload}"
            run_process(python_call(upload, local, remote, server.options))
            bench.compare_rates(
                f"read shuffled from S3 with 30 ms a request, {workload}, against from disk",
                python_call(read_remote, remote, delayed),
                python_call(reading.ours, local, True),
                0.7,
            )


def drive(source: str, output: str, scheduler: str) -> int:
    """The bytes that this process reads and writes: of files, and on its sockets."""
    import socket

    import distributed  # noqa: F401

    import tfdata_kit as tk

    def of_files() -> int:
        return sum(
            int(line.split()[1]) for line in Path("/proc/self/io").read_text().splitlines()[:2]
        )

    def counting(name: str) -> None:
        method = getattr(socket.socket, name)

        def counted(*arguments: Any) -> Any:
            result = method(*arguments)
            on_sockets.append(len(result) if isinstance(result, bytes) else result)
            return result

        setattr(socket.socket, name, counted)

    on_sockets: list[int] = []
    for name in ("send", "sendmsg", "recv", "recv_into"):
        counting(name)
    with tempfile.TemporaryDirectory(dir=Path(output).parent) as work:  # Imports are reads too.
        Path(work, "a.csv").write_text("a\n1\n")
        tk.csv_to_tfrecord(Path(work, "a.csv"), Path(work, "out"), scheduler=scheduler)
    before = of_files() + sum(on_sockets)
    tk.csv_to_tfrecord(source, output, scheduler=scheduler, overwrite=True)
    return of_files() + sum(on_sockets) - before


def _through_the_driver(bench: Bench) -> None:
    from distributed import LocalCluster

    sizes = (bench.megabytes, bench.megabytes / 10)
    with LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    ) as cluster:
        sources = [csv_file(bench.work, "wide", size) for size in sizes]
        calls = (
            python_call(drive, s, bench.work / "grow-dask", cluster.scheduler_address)
            for s in sources
        )
        large, small = (run_process(call).result / 1000 for call in calls)
    case = f"bytes through Dask's driver, {sizes[0]:g} MB against {sizes[1]:g} MB"
    bench.report(case, large, small, "kB", at_most=1.1)
