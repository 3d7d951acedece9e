import gzip
import json
import multiprocessing
import os
import signal
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import pyarrow.csv
import pyarrow.parquet as pq
import pytest

import tfdata_kit as tk
from tests.growth.logs import assert_same_figures, assert_whole, files, rows
from tests.support import ROOT, run_python, snapshot
from tfdata_kit.catalog.selection import Selection
from tfdata_kit.io.filesystem import read_all

# The last row widens a column, so the types are surveyed on the cluster too.
TABLE = "n,word\n" + "".join(f"{i},w{i % 7}\n" for i in range(6000)) + "0.5,w\n"
SETTINGS = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
DAILY = {"partition_by_time": "day"}
MULTILINE = pyarrow.csv.ParseOptions(newlines_in_values=True)
AS_TEXT = pyarrow.csv.ConvertOptions(column_types={"day": "string"})


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    monkeypatch.setattr("tfdata_kit.tables.csv.source.CHUNK_BYTES", 1024)
    monkeypatch.setattr("tfdata_kit.tables.csv.text.READ_BYTES", 256)


class Retrying(ThreadPoolExecutor):
    def submit(self, function, item):
        return super().submit(lambda: [function(item), function(item)][1])


@pytest.mark.parametrize("options", [{"vocab": "word"}, {"shuffle": True, "split": "a=0.5,b=0.5"}])
def test_any_executor_gives_the_same_bytes(convert, write, options):
    source = write(TABLE)
    local = snapshot(convert(source, shards=3, **options).output)
    for executor in (Retrying(2), ProcessPoolExecutor(2, multiprocessing.get_context("spawn"))):
        with executor:
            assert snapshot(convert(source, shards=3, executor=executor, **options).output) == local


@pytest.fixture(scope="module")
def scheduler():
    distributed = pytest.importorskip("distributed")
    with distributed.LocalCluster(n_workers=2, **SETTINGS) as cluster:
        yield cluster.scheduler_address


def clicks(rows):
    notes = ("", '"two\nlines"', "é")
    lines = (f"{i},2024-01-0{1 + i * 7 % 5},{i % 11 / 4},{notes[i % 3]}\n" for i in range(rows))
    return "id,day,price,note\n" + "".join(lines)


@pytest.mark.slow
@pytest.mark.parametrize(
    "options", [{}, DAILY | {"split": "train=0.6,test=0.4", "shards": 2}], ids=str
)
def test_workers_read_and_write_any_input(convert, write, scheduler, place, options, monkeypatch):
    monkeypatch.setattr("tfdata_kit.tables.parquet._LEAST_RANGE_BYTES", 0)
    text = clicks(1500)
    pq.write_table(
        pyarrow.csv.read_csv(write(text), parse_options=MULTILINE, convert_options=AS_TEXT),
        parquet := write("", "a.parquet"),
        row_group_size=100,
    )
    sources = [
        write("\ufeff" + text.replace("\n", "\r\n") + "1,2\n" + clicks(9)[18:]),
        write(clicks(1000).replace("é", "e").encode() + "7,2024-01-01,1,é\n".encode("cp1252")),
        write(gzip.compress(clicks(700).encode())),
        parquet,
    ]
    options = options | {"on_bad_row": "skip", "vocab": "note"}
    monkeypatch.chdir(parquet.parent)
    sources = [source.name for source in sources]
    local, report = (
        convert(sources, **options),
        convert(sources, place, scheduler=scheduler, **options),
    )
    assert (report.notices, report.inputs, report.bytes_in) == (
        local.notices,
        local.inputs,
        local.bytes_in,
    )
    assert read_all(report.rejects_file) == read_all(local.rejects_file)
    assert files(place) == files(local.output)
    for output, more in ((local.output, {}), (place, {"scheduler": scheduler})):
        assert (
            convert(
                [*sources, write(clicks(800))], output, append=True, on_bad_row="skip", **more
            ).rows
            == 800
        )
    for name in local.splits:
        assert rows(place, name) == rows(local.output, name)
        window = {"start": "2024-01-02", "end": "2024-01-04"} if "split" in options else {}
        views = [Selection.of(**window).apply(tk.read_manifest(p)) for p in (place, local.output)]
        assert_same_figures(*(view.splits[name].statistics for view in views))
        counts = [tk.value_counts(p, "note", split=name, **window) for p in (place, local.output)]
        assert counts[0] == counts[1]
    assert_whole(place)


@pytest.mark.slow
def test_the_bytes_through_the_driver_do_not_grow(write, scheduler, tmp_path):
    """The driver has a process of its own, in which the system counts files and Dask messages."""
    row = "1,0.25,some words that make a row longer\n"
    sources = [write("a,b,c\n" + row * (millions * 10**6 // len(row))) for millions in (40, 200)]
    command = ("-m", "benchmarks.harness", "benchmarks.growth", "drive")
    calls = (json.dumps([str(s), str(tmp_path / s.stem), scheduler]) for s in sources)
    small, large = (int(run_python(*command, call, cwd=ROOT / "tools").stdout) for call in calls)
    assert tk.read_manifest(tmp_path / sources[1].stem).splits["train"].records == 2 * 10**8 // len(
        row
    )
    assert large < 1.1 * small


@pytest.mark.slow
def test_workers_that_cannot_reach_the_files_get_the_rows_from_here(convert, scheduler, write):
    private = f"/proc/self/fd/{os.open(write(TABLE), os.O_RDONLY)}"
    report = convert([private], scheduler=scheduler)
    os.close(int(private.rpartition("/")[2]))
    assert "cannot reach the input" in str(report.notices)
    assert snapshot(report.output) == snapshot(convert(TABLE).output)


@pytest.mark.slow
def test_a_dask_worker_may_die(convert, cli, write, tmp_path):
    distributed = pytest.importorskip("distributed")
    source = write(TABLE)
    local = snapshot(convert(source, shards=3).output)
    with distributed.LocalCluster(n_workers=2, **SETTINGS) as cluster:
        address, victims = cluster.scheduler_address, [cluster.workers[0].pid]

        def kill_one(progress):
            if victims and progress.done > 10_000:
                os.kill(victims.pop(), signal.SIGKILL)

        report = convert(source, shards=3, scheduler=address, progress=kill_one)
        assert (victims, snapshot(report.output)) == ([], local)
        arguments = ("csv2tfrecord", "--scheduler", address, "--shards", 3, "-o")
        assert cli(*arguments, tmp_path / "cli", source)[0] == 0
        assert snapshot(tmp_path / "cli") == local
        status, _, errors = cli(*arguments, tmp_path / "bad", write(TABLE + "1,2,3\n" + TABLE[7:]))
        assert (status, "line 6003" in errors) == (1, True)


def test_an_executor_must_be_one(convert):
    with pytest.raises(tk.UsageError, match="executor= takes"):
        convert(TABLE, executor="tcp://127.0.0.1:1")
