"""Whatever happens to a run, the dataset is the old one or the new one."""

import itertools
import json
import os
import random
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import tfdata_kit as tk
from tests.growth.logs import DAILY, assert_whole, files, ids, ids_of, log
from tests.growth.proxy import Proxy
from tests.support import ROOT, run_python
from tfdata_kit.catalog.manifest import has_manifest
from tfdata_kit.io import filesystem

# The inputs so far, the call, and the days that the dataset has before and after it.
COMMITS = {
    "first": ([], "csv_to_tfrecord(source, path, overwrite=True, **DAILY)", None, [2, 3]),
    "first append": ([[1, 2]], "csv_to_tfrecord(source, path, append=True)", [1, 2], [1, 2, 2, 3]),
    "append": ([[1], [2]], "csv_to_tfrecord(source, path, append=True)", [1, 2], [1, 2, 2, 3]),
    "replace": (
        [[1], [2]],
        "csv_to_tfrecord(source, path, replace_partitions=True, keep_days=0)",
        [1, 2],
        [1, 2, 3],
    ),
    "expire": ([[1], [2]], "expire(path, '2024-01-02', keep_days=0)", [1, 2], [2]),
    "compact": ([[1, 2], [2]], "compact(path, keep_days=0)", [1, 2, 2], [1, 2, 2]),
}


def days_of(path):
    if not has_manifest(str(path)):
        return None
    assert_whole(path)
    return [i // 10**6 for i in ids(path)][::20]


def prepare(convert, path, inputs):
    for batch, days in enumerate(inputs):
        convert(log(*days, batch=batch), path, append=batch > 0, **DAILY)


def call(code, source, path):
    return eval(f"tk.{code}", {"tk": tk, "DAILY": DAILY, "source": source, "path": path})


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name in COMMITS if name != "first"])
def test_a_kill_at_each_file_operation(convert, write, tmp_path, name):
    inputs, code, before, after = COMMITS[name]
    prepare(convert, tmp_path / "pristine", inputs)
    source = write(log(2, 3, batch=9))
    result = run_python("-m", "tests.growth.killer", tmp_path, code, source, cwd=ROOT)
    assert result.returncode == 0, result.stderr.decode()
    stopped, repaired, counts, versions = zip(
        *map(json.loads, result.stdout.splitlines()), strict=True
    )
    assert len(stopped) > 20
    assert all(state in (before, after) for state in stopped)
    assert len(set(versions)) == 2
    assert all(state == after for state in repaired)
    assert set(counts) == {counts[-1]}


@pytest.mark.s3
@pytest.mark.filterwarnings("ignore::tfdata_kit.DataWarning")
@pytest.mark.parametrize("name", COMMITS)
def test_a_kill_after_each_request_that_writes(convert, write, bucket, s3_endpoint, name):
    inputs, code, before, after = COMMITS[name]
    source, states = write(log(2, 3, batch=9)), []
    for step in itertools.count():
        prepare(convert, path := f"{bucket}/{step}", inputs)
        with Proxy(s3_endpoint) as proxy:
            names = f"DAILY, source, path = {(DAILY, str(source), path)}"
            program = f"import tfdata_kit as tk; {names}; tk.{code}"
            environment = os.environ | {"AWS_ENDPOINT_URL": proxy.url}
            process = subprocess.Popen([sys.executable, "-c", program], env=environment)

            def kill(request, process=process, step=step, writes=itertools.count()):  # noqa: B008
                if request.command in ("PUT", "POST", "DELETE") and next(writes) == step:
                    process.kill()

            proxy.after = kill
            status = process.wait()
        states.append(days_of(path))
        call(code, source, path)
        assert days_of(path) == after
        if status != -signal.SIGKILL:
            break
    assert (status, states[0], states[-2]) == (0, before, after)
    assert all(state in (before, after) for state in states)


@pytest.mark.parametrize("exists", [True, False])
def test_eight_writers_at_once(convert, write, place, exists):
    if exists:
        convert(log(1), place, **DAILY)
    sources = [write(log(1 + number % 3, batch=number)) for number in range(1, 9)]
    gate = threading.Barrier(10)

    def append(source):
        gate.wait()
        return tk.csv_to_tfrecord(source, place, append=True, **DAILY).rows

    with ThreadPoolExecutor(10) as pool, pytest.warns(tk.DataWarning, match="already taken"):
        assert sorted(pool.map(append, sources + sources[:2])) == [0, 0] + [20] * 8
    wanted = [i for n in range(not exists, 9) for i in ids_of(1 + n % 3, batch=n)]
    assert sorted(ids(place)) == sorted(wanted)
    assert sum(tk.value_counts(place, "item").values()) == len(wanted)
    assert len([name for name in files(place) if name.endswith(".gz")]) == 8 + exists
    assert_whole(place)


@pytest.mark.slow
def test_eight_processes_while_another_compacts_and_one_reads(convert, write, place):
    convert(log(1), place, **DAILY)
    command = [sys.executable, "-m", "tfdata_kit", "csv2tfrecord", "--append", "-o", place]
    writers = [
        subprocess.Popen([*command, write(log(1, batch=n))], stdout=subprocess.DEVNULL)
        for n in range(1, 9)
    ]
    while any(writer.poll() is None for writer in writers):
        tk.compact(place)
        found = ids(place)
        assert (len(found) % 20, len(set(found))) == (0, len(found))
    assert [writer.returncode for writer in writers] == [0] * 8
    assert sorted(ids(place)) == [i for n in range(9) for i in ids_of(1, batch=n)]
    assert_whole(place)


def once(action):
    """A `progress=` that lets another run in, after this one has read its input."""
    actions = [action]
    return lambda step: step.stage == "Writing shards" and actions and actions.pop()()


@pytest.mark.s3
def test_a_run_starts_over_if_the_schema_has_changed_meanwhile(convert, bucket):
    other = once(lambda: convert("id\n1.5\n", bucket, append=True))
    convert("id\n2\n", bucket, append=True, progress=other)
    assert (ids(bucket), len([n for n in files(bucket) if n.endswith(".gz")])) == ([1.5, 2], 2)


@pytest.mark.s3
def test_of_two_plain_conversions_one_wins_whole(convert, bucket):
    with pytest.raises(tk.UsageError, match="already has the split"):
        convert(log(1), bucket, progress=once(lambda: convert(log(2), bucket)))
    assert (ids(bucket), len([n for n in files(bucket) if n.endswith(".gz")])) == (ids_of(2), 1)
    assert_whole(bucket)


@pytest.mark.s3
@pytest.mark.parametrize("when", ["before", "after"])
@pytest.mark.parametrize("status", [500, 503])
def test_every_request_may_fail_once(convert, bucket, proxy, when, status):
    """After the server has acted, the repeated put fails its condition against itself."""
    failing = set()

    def every_other(request):
        key = (request.command, request.path, request.headers["Range"])
        failing.symmetric_difference_update([key])
        return status if key in failing else None

    setattr(proxy, when, every_other)
    convert(log(1), bucket, **DAILY)
    assert tk.read_manifest(bucket).history is None
    assert convert(log(2), bucket, append=True, take_again=True).version == 1
    assert ids(bucket) == ids_of(1, 2)
    proxy.before = proxy.after = lambda request: None
    assert_whole(bucket)


@pytest.mark.s3
@pytest.mark.parametrize("victim", [".gz", "_index", "_manifest"])
@pytest.mark.parametrize("when", ["before", "after"])
def test_a_store_that_keeps_failing(convert, write, bucket, proxy, victim, when):
    convert(log(1), bucket, append=True, **DAILY)
    before, source = files(bucket), write(log(2))
    setattr(
        proxy, when, lambda request: request.command == "PUT" and victim in request.path and 503
    )
    with pytest.raises(OSError, match="503"):
        convert(source, bucket, append=True, storage_options={"max_retries": 0})
    setattr(proxy, when, lambda request: None)
    assert days_of(bucket) == ([1, 2] if (victim, when) == ("_manifest", "after") else [1])
    assert victim == "_manifest" or files(bucket) == before
    convert(source, bucket, append=True)
    assert days_of(bucket) == [1, 2]


@pytest.mark.s3
def test_the_server_restarts_in_the_middle_of_an_upload(convert, write, tmp_path, s3_endpoint):
    from tools.s3_server import BUCKET, Server, options_for

    draw, path = random.Random(0), f"s3://{BUCKET}/clicks"
    large = write(
        "id,text\n" + "".join(f"{i},x{draw.randbytes(500).hex()}\n" for i in range(1, 40_001))
    )
    (tmp_path / "server").mkdir()
    # The server ends with the thread that has started it.
    with (
        ThreadPoolExecutor(1) as keeper,
        Server(tmp_path / "server") as server,
        Proxy(server.options["endpoint_url"]) as proxy,
    ):
        settings = {"storage_options": options_for(proxy.url), "compression": "none"}
        convert("id,text\n0,a\n", path, **settings)
        restarts = []

        def restart(request):
            if "partNumber=2" in request.path and not restarts:
                server.stop()
                restarts.append(keeper.submit(server.start))

        proxy.before = restart
        assert convert(large, path, append=True, **settings).rows == 40_000
        restarts[0].result()
        assert ids(tagged := filesystem.normalize(path, server.options)) == list(range(40_001))
        assert_whole(tagged)


@pytest.mark.s3
def test_what_killed_runs_have_left_goes_after_a_week(convert, bucket):
    convert(log(1), bucket, append=True, **DAILY)
    before, shard = files(bucket), "20240101/train_00000-of-00001.{}-0badf00d.tfrecord.gz"
    young = shard.format("29990101T000000")
    for name in (
        shard.format("20200101T000000"),
        "_tfdata_kit_staging/20200101T000000-0badf00d/_a",
        young,
        "mine.txt",
    ):
        with filesystem.writing(f"{bucket}/{name}"):
            pass
    assert_whole(bucket)
    assert tk.compact(bucket, keep_days=0).deleted_files == 2
    assert files(bucket) == sorted([*before, young, "mine.txt"])


@pytest.mark.s3
def test_a_first_runs_plain_names_go_too_but_no_other_dataset(convert, bucket, proxy, monkeypatch):
    proxy.before = lambda request: request.command == "PUT" and "_manifest" in request.path and 503
    with pytest.raises(OSError, match="That was the commit"):
        convert(log(1), bucket, storage_options={"max_retries": 0}, **DAILY)
    proxy.before = lambda request: None
    convert(log(1), bucket, **DAILY)
    convert(log(2), f"{bucket}/20240102", append=True)
    monkeypatch.setattr("tfdata_kit.catalog.commits.bucket.ORPHAN_SECONDS", -1)
    assert tk.compact(bucket).deleted_files == 3  # The shard, the vocabulary and the claim.
    assert (days_of(bucket), days_of(f"{bucket}/20240102")) == ([1], [2])


@pytest.mark.s3
def test_an_overwrite_does_not_change_the_schema_of_a_split_that_came_meanwhile(convert, bucket):
    convert("x\n1\n", bucket)
    other = once(lambda: convert("x\n2\n", bucket, name="valid"))
    with pytest.raises(tk.DataError, match="'a' is not a number"):
        convert("x\na\n", bucket, overwrite=True, progress=other)


@pytest.mark.s3
def test_an_append_lands_though_another_has_deleted_what_it_needed(convert, bucket):
    convert(log(1), bucket, append=True, **DAILY)
    actions = [lambda: convert(log(2), bucket, append=True, keep_days=0)]
    convert(log(3), bucket, append=True, progress=lambda step: actions and actions.pop()())
    assert days_of(bucket) == [1, 2, 3]
