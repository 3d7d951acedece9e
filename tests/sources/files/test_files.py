import gc
import itertools
import os
import subprocess
import sys

import pytest
import tensorflow as tf

import tfdata_kit as tk
from tests.formats.samples import P, instances, word
from tests.messages import frame
from tests.support import listed, run_python
from tfdata_kit import PbType
from tfdata_kit.io import filesystem
from tfdata_kit.sources.files import reader


def test_in_functions_and_interleave(record_file):
    paths = [record_file(instances(5, seed)) for seed in range(3)]
    names = tf.data.Dataset.from_tensor_slices(paths)
    assert listed(names.interleave(tk.FilePBDataset, 3, 5)) == [
        r for s in range(3) for r in instances(5, s)
    ]

    @tf.function
    def count(path):
        return tk.PBDataset(path).batch(2).reduce(0, lambda n, batch: n + tf.size(batch))

    assert count(tf.constant(paths[0])) == count(paths[1]) == 5
    with pytest.raises(tf.errors.NotFoundError):
        count(tf.constant(paths[0] + "x"))
    for kind in (FileNotFoundError, tf.errors.NotFoundError):
        with pytest.raises(kind, match="No file matches"):
            tk.PBDataset(paths[0] + "x")


def test_a_checkpoint_resumes_inside_a_batch_of_a_compressed_file(record_file, tmp_path):
    column = {"name": "__LABEL__"}
    batches = [
        tk.ExampleBatch(
            batch_size=4,
            named_feature_list=[
                column | {"feature": [{"float_value": 4 * b + i} for i in range(4)]}
            ],
        )
        for b in range(5)
    ]
    dataset = tk.PBDataset([record_file(batches, compression="gzip")] * 2, 80, PbType.EXAMPLEBATCH)
    everything = listed(dataset)
    assert len(everything) == 40
    for step in range(0, 41, 3):
        iterator, fresh = iter(dataset), iter(dataset)
        for _ in range(step):
            next(iterator)
        tf.train.Checkpoint(it=fresh).read(tf.train.Checkpoint(it=iterator).write(tmp_path / "c"))
        assert [r.numpy() for r in fresh] == [r.numpy() for r in iterator] == everything[step:]


def test_a_file_is_opened_once_and_closed_with_its_iterator(record_file, monkeypatch):
    dataset = tk.PBDataset(record_file(instances(2000), compression="gzip"), 500)
    opened = []
    real = filesystem.open_input
    monkeypatch.setattr(
        filesystem, "open_input", lambda path: opened.append(real(path)) or opened[-1]
    )
    assert (len(listed(dataset)), len(opened)) == (2000, 1)
    for _ in range(20):
        next(iter(dataset))
    gc.collect()
    listed(dataset)
    assert all(file.closed for file in opened)
    assert reader._readers == {}


@pytest.mark.slow
def test_stdin():
    script = (
        "import tfdata_kit as tk; d = tk.PBDataset(has_sort_id=False)\n"
        "print([b['label'].numpy().tolist() for b in d.to_batches(3)])\n"
        "try: list(d)\n"
        "except Exception as e: print('only once' in str(e))"
    )
    result = run_python("-c", script, input=b"".join(map(frame, instances(4))))
    assert result.stdout == b"[[0.0, 1.0, 2.0], [3.0]]\nTrue\n"


@pytest.mark.slow
def test_a_quiet_stdin_delivers_what_came_and_does_not_block_exit():
    script = "import tfdata_kit as tk; it = iter(tk.PBDataset()); print(next(it).numpy().hex())"
    ours, theirs = os.pipe()[::-1]
    os.write(ours, frame(P, word(0)))
    result = subprocess.run(
        [sys.executable, "-c", script], stdin=theirs, capture_output=True, timeout=120
    )
    os.close(ours)
    os.close(theirs)
    assert (result.returncode, result.stdout) == (0, P.hex().encode() + b"\n")


@pytest.mark.parametrize("batch_size", [100, 513, 1500])
@pytest.mark.parametrize("options", [{}, {"block_length": 7, "buffer_size": 3000}], ids=str)
def test_parsed_batches_are_full_across_files_and_passes(record_file, batch_size, options):
    numbers = iter(range(10_000))
    paths = [
        record_file(tk.Instance(label=[n]) for n in itertools.islice(numbers, count))
        for count in (700, 0, 1, 2100, 513, 1200)
    ]
    records = tk.PBDataset(paths, **options)
    for dataset in (records, records.repeat(2)):
        expected = [
            [tk.Instance.FromString(record).label[0] for record in batch]
            for batch in listed(dataset.batch(batch_size))
        ]
        assert [b["label"].tolist() for b in listed(dataset.to_batches(batch_size))] == expected
