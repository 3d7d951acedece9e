import errno
import json
import resource
import socket
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import tfdata_kit as tk
from tests.support import run_python, snapshot, stock_rows


def rows(count):
    return "id,t\n" + "".join(f"{i},{10**9 + i % 2 * 86400}\n" for i in range(count))


@pytest.mark.parametrize(
    ("how", "old", "new"),
    [
        ("kill", None, {"shards": 2}),
        ("kill", {"shards": 2}, {"shards": 2}),
        ("kill", {"partition_by_time": "t"}, {"shards": 2, "vocab": "t"}),
        ("interrupt", {"shards": 3}, {"partition_by_time": "t"}),
        ("full disk", {"shards": 2}, {"shards": 2}),
    ],
)
@pytest.mark.slow
def test_a_run_stopped_anywhere_leaves_one_whole_dataset(convert, write, tmp_path, how, old, new):
    write(rows(50), "new.csv")
    before, after = None, {"train": 50}
    if old:
        convert(rows(30), tmp_path / "pristine", **old)
        convert(rows(5), tmp_path / "pristine", name="test")
        before, after = {"train": 30, "test": 5}, {"train": 50, "test": 5}
    options = json.dumps({**new, "overwrite": True, "workers": 1})
    result = run_python(Path(__file__).with_name("interrupter.py"), tmp_path, how, options)
    assert result.returncode == 0, result.stderr.decode()
    stopped, repaired, files = zip(*map(json.loads, result.stdout.splitlines()), strict=True)
    assert len(stopped) > 20
    assert all(state in (before, after) for state in stopped)
    assert stopped.count(before) > 5 < stopped.count(after)
    assert all(state == after for state in repaired)
    assert all(listing == files[-1] for listing in files)
    assert not [name for name in files[-1] if "tfdata_kit" in name]


def test_a_real_write_failure_keeps_the_earlier_dataset(convert, write):
    output = convert(rows(10)).output
    before = snapshot(output)
    result = run_python(
        *("-m", "tfdata_kit", "csv2tfrecord", write(rows(50_000)), "-o", output, "--overwrite"),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000)),
    )
    assert result.returncode == 1
    assert b"Traceback" not in result.stderr
    assert f"{output}: File too large. The earlier data there is whole." in result.stderr.decode()
    assert snapshot(output) == before


def test_overwrite_is_needed_and_touches_only_listed_files(convert):
    output = Path(convert(rows(9), shards=3, vocab="t").output)
    (output / "notes.txt").write_text("mine")
    (output / "train_00000-of-00002.tfrecord.gz").write_text("mine")
    with pytest.raises(tk.UsageError, match="--overwrite"):
        convert(rows(4), output)
    with pytest.raises(tk.UsageError, match="does not list.*train_00000-of-00002"):
        convert(rows(4), output, shards=2, overwrite=True)
    convert("other\nx\n", output, overwrite=True)
    assert sorted(snapshot(output)) == [
        "_manifest.json",
        "notes.txt",
        "train_00000-of-00001.tfrecord.gz",
        "train_00000-of-00002.tfrecord.gz",
    ]


@pytest.fixture
def without_flock(monkeypatch):
    def refuse(*_):
        raise OSError(errno.ENOSYS, "Function not implemented")

    monkeypatch.setattr("fcntl.flock", refuse)


def test_without_flock_a_dead_run_holds_nothing_up(without_flock, convert, write):
    dead = int(run_python("-c", "import os; print(os.getpid())").stdout)
    output = write("", f"out/_tfdata_kit_lock.1.{dead}.{socket.gethostname()}").parent
    convert(rows(3), output)
    assert sorted(snapshot(output)) == ["_manifest.json", "train_00000-of-00001.tfrecord.gz"]
    claim = write("", "out/_tfdata_kit_lock.1.7.other.host")
    with pytest.raises(tk.UsageError, match=f"Process 7 on other.host .* delete {claim}"):
        convert(rows(4), output, overwrite=True)


@pytest.mark.parametrize("has_flock", [True, False])
def test_simultaneous_runs_take_turns(write, tmp_path, request, has_flock):
    if not has_flock:
        request.getfixturevalue("without_flock")
    source = write(rows(3000))
    names = [f"s{i}" for i in range(6)]
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda name: tk.csv_to_tfrecord(source, tmp_path / "out", name=name), names))
    assert sorted(tk.read_manifest(tmp_path / "out").splits) == names
    assert all(len(stock_rows(tmp_path / "out", name)) == 3000 for name in names)
