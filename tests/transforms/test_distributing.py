import contextlib
import json
import socket
import subprocess
from collections import Counter

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import tensorflow as tf

import tfdata_kit as tk
from tests.support import listed, started

pytestmark = pytest.mark.slow
DAYS, FILES, RECORDS = 3, 4, 50
TOTAL = DAYS * FILES * RECORDS
TRAINER = """
import json, sys
import tfdata_kit as tk
target, index, directory = sys.argv[1:]
patterns = tk.PBDataset.gen_patterns(directory, 20240301, None, 20240304)
records = tk.PBDataset(patterns, use_data_service=True).instance_reweight("2,1", "2:3:1,1:1:0")
shared = records.distribute(target, job_name="job", num_worker=2, worker_idx=int(index))
print("ready")
input()
for epoch in range(2):
    print(json.dumps([tk.Instance.FromString(r).fid[0] for r in shared.as_numpy_iterator()]))
    input()
"""


def serve(*arguments):
    command = ("-m", "tfdata_kit", "serve", *arguments, "--json")
    return started(*command, stderr=subprocess.PIPE, cwd="/")


@pytest.fixture(scope="module")
def target():
    with contextlib.ExitStack() as stack:
        dispatcher = stack.enter_context(serve("dispatcher", "--port=0", "--host=127.0.0.1"))
        assert "no authentication" in dispatcher.stderr.readline()
        address = json.loads(dispatcher.stdout.readline())["address"]
        workers = [stack.enter_context(serve("worker", "--dispatcher", address)) for _ in "ab"]
        assert all(json.loads(w.stdout.readline())["role"] == "worker" for w in workers)
        yield address
        workers[0].terminate()
        assert workers[0].wait(30) == 0


@pytest.fixture
def logs(record_file, tmp_path, monkeypatch):
    for file in range(DAYS * FILES):
        numbers = range(file * RECORDS, (file + 1) * RECORDS)
        records = [
            tk.Instance(fid=[n], label=[0], line_id={"actions": [1 + n % 2]}) for n in numbers
        ]
        record_file(records, f"logs/{20240301 + file // FILES}/part-{file}")
    monkeypatch.chdir(tmp_path)  # The workers' is another.
    return "logs"


def fids(records):
    return Counter(tk.Instance.FromString(record).fid[0] for record in listed(records))


def test_two_trainers_share_a_reweighted_dataset(target, logs):
    with contextlib.ExitStack() as stack:
        trainers = [
            stack.enter_context(started("-c", TRAINER, target, i, logs, stdin=subprocess.PIPE))
            for i in (0, 1)
        ]
        assert [trainer.stdout.readline() for trainer in trainers] == ["ready\n"] * 2
        for _ in range(2):
            for trainer in trainers:
                print(file=trainer.stdin, flush=True)
            seen = Counter(n for trainer in trainers for n in json.loads(trainer.stdout.readline()))
            assert seen == {n: 3 if n % 2 else 1 for n in range(TOTAL)}


@pytest.mark.parametrize(
    "mode", [{}, {"use_data_service": True}, {"enable_dynamic_sharding": True}], ids=str
)
def test_a_lone_trainer_gets_every_record_each_epoch(target, logs, mode):
    records = tk.PBDataset([f"{logs}/*/*"], **mode).distribute(target, job_name="a", num_worker=1)
    assert fids(records) == fids(records) == Counter(range(TOTAL))


def test_the_dispatcher_hands_out_single_files(target, logs):
    def number_slowly(count, name):
        return tf.data.Dataset.range(100_000).reduce(count + 1, lambda n, _: n), (count, name)

    names = tk.DynamicMatchingFilesDataset([f"{logs}/*/*"])
    numbered = listed(names.scan(0, number_slowly).distribute(target))
    assert len({name for _, name in numbered}) == len(numbered) == DAYS * FILES
    assert [number for number, _ in numbered].count(0) == 2  # Each worker had a first.


NEGATIVES = {"item_features": ["item_id"], "negative_label": 0, "start_num": 0, "seed": 1}
PIPELINES = {
    "load": (lambda d: tk.load(d, batch_size=7), 1),
    "shuffled": (lambda d: tk.load(d, batch_size=7, shuffle=True, shuffle_blocks=2), 1),
    "repeated": (lambda d: tk.load(d, batch_size=7, shuffle=True).repeat(2), 2),
    "negatives": (lambda d: tk.PBDataset(d).negative_gen(2, **NEGATIVES), 3),
    "catalogue": (
        lambda d: tk.PBDataset(d).negative_gen(2, catalogue=tk.PBDataset(d), **NEGATIVES),
        3,
    ),
    "downsampled": (lambda d: tk.PBDataset(d).downsample({0: 0.5}), 1),
    "merged": (lambda d: tk.PBDataset(d).merge_flow([tk.PBDataset(d).split_flow(["a"], 0)]), 2),
}


@pytest.mark.parametrize("name", PIPELINES)
def test_sources_and_transforms_run_on_the_workers(target, convert, small_pieces, name):
    rows = "".join(f"{i},1,{i % 9},a\n" for i in range(500))
    build, copies = PIPELINES[name]
    remote = build(convert("n,label,item_id,data_source\n" + rows).output).distribute(target)
    batches = (
        remote.to_batches(64, weight=False) if isinstance(remote, tk.RecordDataset) else remote
    )
    seen = Counter(n for batch in listed(batches) for n in batch["n"].tolist())
    assert seen == dict.fromkeys(range(500), copies)


def test_what_would_lose_or_repeat_records_is_refused(target, logs, flags, monkeypatch):
    records = tk.PBDataset([f"{logs}/*/*"])
    with pytest.raises(tk.UsageError, match="only this worker's share"):
        tk.PBDataset([f"{logs}/*/*"], shard_num=2).distribute(target)
    with pytest.raises(tk.UsageError, match="need a job_name"):
        records.distribute(target, num_worker=2)
    with pytest.raises(tk.UsageError, match="cannot save its position"):
        tk.Checkpoint(iter(records.distribute(target)))
    with pytest.raises(tk.UsageError, match="each input of zip"):
        tf.data.Dataset.zip(records, records).distribute(target)
    assert len(fids(records.distribute(target, job_name="run/7"))) == TOTAL
    with pytest.warns(tk.DataWarning, match="an earlier run"):
        assert not fids(records.distribute(target, job_name="run/7"))
    monkeypatch.setattr("tfdata_kit.transforms.distributing._CONNECT_SECONDS", 0)
    with socket.socket() as closed, pytest.raises(ConnectionError, match="No dispatcher"):
        closed.bind(("127.0.0.1", 0))
        records.distribute(f"127.0.0.1:{closed.getsockname()[1]}")
    flags("--kafka_topics=t", "--kafka_group_id=g")
    assert records.distribute(target) is records


def test_in_either_mode(target, convert, read_in_mode):
    path = convert("n\n" + "".join(f"{n}\n" for n in range(100)), shards=4).output
    batches = read_in_mode(lambda: tk.load(path, batch_size=7).distribute(target, num_worker=1))
    assert sorted(n for batch in batches for n in batch["n"]) == list(range(100))


def test_parquet_on_the_workers_and_windows_on_the_trainer(target, tmp_path):
    pq.write_table(pa.table({"n": range(12)}), tmp_path / "a.parquet")
    rows = tk.ParquetDataset(tmp_path / "a.parquet", "example", ["n"], ["int"])
    windows = listed(rows.to_batches(2, features="n").distribute(target, window_size=3))
    assert [own["n"].ravel().tolist() for own in windows] == [[*range(6)], [*range(6, 12)]]
