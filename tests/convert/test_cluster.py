import multiprocessing
import os
import signal
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import pytest

import tfdata_kit as tk
from tests.support import snapshot

# The last row widens a column, so the types are surveyed on the cluster too.
TABLE = "n,word\n" + "".join(f"{i},w{i % 7}\n" for i in range(6000)) + "0.5,w\n"


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    monkeypatch.setattr("tfdata_kit.tables.csv.source.CHUNK_BYTES", 1024)
    monkeypatch.setattr("tfdata_kit.tables.csv.source.READ_BYTES", 256)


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


@pytest.mark.slow
def test_a_dask_worker_may_die(convert, cli, write, tmp_path):
    distributed = pytest.importorskip("distributed")
    source = write(TABLE)
    local = snapshot(convert(source, shards=3).output)
    settings = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with distributed.LocalCluster(n_workers=2, **settings) as cluster:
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
