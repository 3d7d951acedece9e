"""`fit` under MultiWorkerMirroredStrategy, in real processes."""

import contextlib
import json
import os
import signal
import socket

import numpy as np
import pytest
import tensorflow as tf

import tfdata_kit as tk
from tests.support import ROOT, started
from tests.training import worker_trainer
from tests.training.worker_trainer import ROWS, batches, train

pytestmark = pytest.mark.slow


@pytest.fixture
def data(written):
    x = np.random.default_rng(0).normal(size=ROWS).astype(np.float32)
    return written({"n": np.arange(ROWS), "x": x, "y": 3 * x})


def run_workers(count, data, *jobs):
    """Each one's exit status and results."""
    with contextlib.ExitStack() as stack:
        servers = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        ]
        cluster = {"worker": [f"127.0.0.1:{server.getsockname()[1]}" for server in servers]}
    with contextlib.ExitStack() as stack:
        workers = []
        for index in range(count):
            config = json.dumps({"cluster": cluster, "task": {"type": "worker", "index": index}})
            command = ("-m", worker_trainer.__name__, data, json.dumps(jobs))
            process = started(*command, cwd=ROOT, env=os.environ | {"TF_CONFIG": config})
            workers.append(stack.enter_context(process))
        outputs = [worker.communicate(timeout=200)[0] for worker in workers]
        return [
            (w.returncode, out and json.loads(out)) for w, out in zip(workers, outputs, strict=True)
        ]


def joined(datasets):
    """The global batches of these workers."""

    def one_pass():
        iterators = list(map(iter, datasets))
        while parts := [batch for it in iterators if (batch := next(it, None))]:
            yield tf.nest.map_structure(lambda *own: tf.concat(own, 0), *parts)

    passes = iter([list(one_pass()), list(one_pass())])
    spec = datasets[0].element_spec
    return tf.data.Dataset.from_generator(lambda: next(passes), output_signature=spec)


def test_two_processes_train_as_one_on_the_same_global_batches(data):
    tf.random.set_seed(None)
    # Shares of 101 and 102 rows: in batches of 101, one worker has a step that the other lacks.
    loads = [{}, {"batch_size": 101}, {"shard_num": 1, "batch_size": 101}]
    (status, first), (_, second) = run_workers(2, data, *({"load": load} for load in loads))
    assert (status, first) == (0, second)
    for load, together in zip(loads, first, strict=True):
        shares = [{"shard_index": i, "shard_num": 2} for i in range(2)]
        own = [batches(data, **load | share) for share in ([{}] if "shard_num" in load else shares)]
        alone = train(joined(own), validation_data=tk.load(data, label="y"))
        assert together["weights"] == pytest.approx(alone["weights"], abs=1e-5)
        assert (together["steps"], together["seen"]) == (alone["steps"], [[1] * ROWS] * 2)
        for name, values in alone["history"].items():
            assert together["history"][name] == pytest.approx(values, rel=1e-4), name


def test_two_are_killed_and_three_go_on(data, tmp_path):
    job = {"checkpoint_dir": str(tmp_path / "run"), "save_every": 2}
    killed = run_workers(2, data, job | {"ends": dict.fromkeys("01", ("SIGKILL", 5))})
    assert [status for status, _ in killed] == [-signal.SIGKILL] * 2
    # One worker's SIGTERM makes all save and exit.
    ended = run_workers(3, data, job | {"ends": {"1": ("SIGTERM", 7)}})
    assert [status for status, _ in ended] == [143] * 3
    assert os.listdir(tmp_path / "run") == ["checkpoint.tdk"]
    (status, [result]), _ = run_workers(2, data, job)
    assert status == 0
    assert np.round(result["seen"], 4).tolist() == [[1] * ROWS] * 2
    # Steps of 2 and of 3 workers leave 33 rows, and the second epoch is whole.
    assert result["steps"] == 4 + 3 + 2 + 11
