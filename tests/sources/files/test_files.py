import gc
import gzip
import itertools
import os
import random
import re
import struct
import subprocess
import sys
import zlib
from pathlib import Path

import pyarrow as pa
import pytest
import tensorflow as tf

import tfdata_kit as tk
from tests.messages import frame
from tests.support import listed, run_python, stock_records, tf_example
from tfdata_kit import PbType
from tfdata_kit.io import filesystem
from tfdata_kit.sources.files import reader

FLAGS = ("has_sort_id", "kafka_dump", "kafka_dump_prefix", "lagrangex_header")
FRAMINGS = [
    dict(zip(FLAGS, bits, strict=True)) for bits in itertools.product((False, True), repeat=4)
]
CODECS = ["none", "snappy", "gzip", "zlib", "zstd"]
P = bytes.fromhex("1a040000803f")


def instances(count, seed=0):
    rng = random.Random(seed)
    fids = ([rng.getrandbits(64) for _ in range(rng.randrange(9))] for _ in range(count))
    return [tk.Instance(label=[i], fid=fid).SerializeToString() for i, fid in enumerate(fids)]


def tf_examples(count):
    features = ({"n": {"int64_list": {"value": [i]}}} for i in range(count))
    return [tf_example(f).SerializeToString() for f in features]


def read_until_error(dataset):
    records = []
    with pytest.raises(tf.errors.DataLossError) as caught:
        records.extend(dataset.as_numpy_iterator())
    return records, caught.value.message


@pytest.mark.parametrize("framing", FRAMINGS)
def test_every_framing_and_codec_round_trips(record_file, framing):
    records = [*instances(40), b"", P]
    for codec in CODECS:
        path = record_file(records, compression=codec, **framing)
        assert listed(tk.FilePBDataset(path, 100, **framing)) == records


def word(value):
    return struct.pack("<Q", value)


@pytest.mark.parametrize(
    ("content", "options"),
    [
        (frame(P), {"has_sort_id": False}),
        (frame(P, word(2) + b"ab"), {}),
        (
            frame(P, word(0) * 2 + word(2) + b"ab" + word(0)),
            {"kafka_dump": True, "kafka_dump_prefix": True},
        ),
        (frame(P, word(2) + b"ab" + word(0)), {"kafka_dump": True, "kafka_dump_prefix": True}),
        (bytes.fromhex("0000000e 00000010 0e34") + frame(P) + bytes(4), {"has_sort_id": False}),
        (
            gzip.compress(frame(P)[:5], mtime=0) + gzip.compress(frame(P)[5:], mtime=0),
            {"has_sort_id": False},
        ),
        (
            zlib.compress(frame(P)),
            {"has_sort_id": False, "compression_type": tk.CompressionType.ZLIB},
        ),
        (pa.compress(frame(P), "zstd", asbytes=True), {"has_sort_id": False}),
    ],
)
def test_bytes_written_by_hand(write, content, options):
    assert listed(tk.PBDataset(write(content), **options)) == [P]


@pytest.mark.parametrize("size", [0x0178, 0x9C78, 0x088B1F, 3 << 20])
def test_plain_files_that_start_like_a_codec_and_records_above_the_buffer(write, size):
    record = next(
        r
        for n in range(size - 12, size)
        if len(r := tk.Instance(feature=[{"bytes_value": [b"x" * n]}]).SerializeToString()) == size
    )
    assert listed(tk.PBDataset(write(frame(record) * 2), 64, has_sort_id=False)) == [record] * 2


@pytest.mark.parametrize("compression", ["", "GZIP", "ZLIB"])
def test_tfrecords_to_and_from_stock_tensorflow(tmp_path, record_file, compression):
    records = tf_examples(30_000)
    with tf.io.TFRecordWriter(theirs := str(tmp_path / "part-0"), compression) as writer:
        for record in records:
            writer.write(record)
    dataset = tk.PBDataset(theirs)
    assert (dataset.record_type, listed(dataset.batch(10**5))[0].tolist()) == (
        PbType.TF_EXAMPLE,
        records,
    )
    name = "ours.tfrecord" + {"": "", "GZIP": ".gz", "ZLIB": ".zlib"}[compression]
    assert stock_records([record_file(records * 2, name)]) == records * 2


def test_empty_files_have_no_records(record_file):
    for codec in CODECS:
        assert listed(tk.PBDataset(record_file([], compression=codec))) == []


def test_the_writer_publishes_only_a_finished_file(tmp_path):
    with pytest.raises(TypeError), tk.RecordWriter(tmp_path / "f") as writer:
        writer.write("text is not a record")
    assert list(tmp_path.iterdir()) == []
    with tk.RecordWriter(tmp_path / "f", lagrangex_header=True) as writer:
        writer.write(P, data_source="pc")
    assert (tmp_path / "f").read_bytes() == frame(P, word(0xDF300))


@pytest.mark.parametrize("container", ["framed", "tfrecord"])
def test_a_file_cut_anywhere_gives_its_whole_records_and_then_the_offset(
    record_file, write, container
):
    records = instances(3)
    data = Path(record_file(records, container=container)).read_bytes()
    ends = list(itertools.accumulate((len(record) + 16 for record in records), initial=0))
    for size in sorted(set(range(1, len(data), 5)) - set(ends)):
        path = write(data[:size])
        found, message = read_until_error(tk.FilePBDataset(path, input_pb_type=PbType.INSTANCE))
        assert found == records[: sum(end < size for end in ends) - 1]
        assert f"{path}, byte {ends[len(found)]}: " in message


@pytest.mark.parametrize("codec", CODECS[1:])
def test_cut_or_altered_compressed_files(record_file, write, codec):
    data = Path(record_file(instances(500), compression=codec)).read_bytes()
    for damaged in (data[:-1], data[: len(data) // 2], data + b"junk"):
        path = write(damaged)
        assert re.search(f"{path}, byte \\d+", read_until_error(tk.PBDataset(path))[1])


@pytest.mark.parametrize("sort_id", [b"", b"some-id"])
def test_wrong_framing_flags_name_the_right_ones(write, sort_id):
    layouts = {
        "has_sort_id=False": ({"has_sort_id": False}, b""),
        "has_sort_id=True": ({}, word(len(sort_id)) + sort_id),
        "has_sort_id=True, kafka_dump=True": (
            {"kafka_dump": True},
            word(len(sort_id)) + sort_id + word(0),
        ),
    }
    for right, wrong in itertools.permutations(layouts, 2):
        path = write(b"".join(frame(record, layouts[right][1]) for record in instances(6)))
        found, message = read_until_error(tk.PBDataset(path, **layouts[wrong][0]))
        assert found == []
        assert f"{path}, byte 0" in message
        assert f"({right})" in message.partition("The file reads with")[2]


def test_a_wrong_record_type_names_the_right_one(record_file):
    feature = {"name": "a", "feature": {"fid_v2_list": {"value": [1]}}}
    samples = {
        PbType.INSTANCE: tk.Instance(label=[1]).SerializeToString(),
        PbType.EXAMPLE: tk.Example(named_feature=[feature], label=[1]).SerializeToString(),
        PbType.EXAMPLEBATCH: tk.ExampleBatch(
            named_feature_list=[feature | {"feature": [feature["feature"]]}], batch_size=1
        ).SerializeToString(),
        PbType.TF_EXAMPLE: tf_examples(1)[0],
    }
    for (right, wrong), container in itertools.product(
        itertools.permutations(samples, 2), ("framed", "tfrecord")
    ):
        path = record_file([samples[right]] * 3, container=container)
        message = read_until_error(tk.FilePBDataset(path, input_pb_type=wrong))[1]
        assert f"{path}, byte 0" in message
        assert f"input_pb_type=PbType.{right.name}." in message


def test_sequence_examples_are_named(record_file, cli):
    steps = {"feature_list": {"t": {"feature": [{"int64_list": {"value": [1]}}]}}}
    path = record_file([tf.train.SequenceExample(feature_lists=steps)], container="tfrecord")
    assert "tf.io.parse_sequence_example" in read_until_error(tk.PBDataset(path))[1]
    with pytest.raises(tk.DataError, match="SequenceExample"):
        tk.load(path)
    assert "SequenceExample" in cli("inspect", path)[2]
    assert len(listed(tk.PBDataset(path, output_pb_type=PbType.PLAINTEXT))) == 1


@pytest.mark.parametrize("length", [0xFEFEFEFE, 2**64 - 1, 200 << 20])
def test_absurd_lengths(write, length):
    path = write(frame(P) * 3 + word(length) + b"x")
    found, message = read_until_error(tk.PBDataset(path, has_sort_id=False))
    assert (found, f"{path}, byte 42" in message) == ([P] * 3, True)


def test_corrupt_payloads_raise_or_are_skipped(write, record_file):
    path = write(frame(P) + frame(b"\x1a\x09") + frame(P) + b"\1")
    found, message = read_until_error(tk.PBDataset(path, has_sort_id=False))
    assert (found, "byte 14: the record is not a valid Instance" in message) == ([P], True)
    with pytest.warns(tk.DataWarning) as caught:
        assert listed(tk.PBDataset(path, has_sort_id=False, on_corrupt="skip")) == [P, P]
    assert [str(w.message).partition(".")[0] for w in caught] == [
        "Skipped 1 record",
        "Skipped the rest of a file",
    ]
    assert listed(tk.PBDataset([path, path], has_sort_id=False).ignore_errors()) == [P, P]

    data = bytearray(Path(record_file(tf_examples(3), container="tfrecord")).read_bytes())
    data[len(data) // 3 + 20] ^= 1
    assert (
        f"byte {len(data) // 3}: a record's content fails its CRC"
        in read_until_error(tk.PBDataset(write(data)))[1]
    )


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


def test_stdin():
    script = (
        "import tfdata_kit as tk; d = tk.PBDataset(has_sort_id=False)\n"
        "print([b['label'].numpy().tolist() for b in d.to_batches(3)])\n"
        "try: list(d)\n"
        "except Exception as e: print('only once' in str(e))"
    )
    result = run_python("-c", script, input=b"".join(map(frame, instances(4))))
    assert result.stdout == b"[[0.0, 1.0, 2.0], [3.0]]\nTrue\n"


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


def test_one_bad_record_does_not_defeat_detection(record_file):
    records = [tk.Instance(fid=[n], label=[1]).SerializeToString() for n in range(100)]
    path = record_file([*records[:3], b"\xff" * 9, *records[3:]])
    with pytest.raises(tk.DataError, match=f"byte {3 * (16 + len(records[0]))}: .*valid Instance"):
        tk.load(path)


def test_a_tail_of_zeros_draws_a_warning(record_file):
    path = record_file([tk.Instance(fid=[n], label=[1]) for n in range(100)])
    with open(path, "ab") as file:
        file.write(bytes(4096))
    with pytest.warns(tk.DataWarning, match="ends in 256 empty records"):
        listed(tk.PBDataset(path))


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
