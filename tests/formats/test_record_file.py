import gzip
import itertools
import re
import zlib
from pathlib import Path

import pyarrow as pa
import pytest
import tensorflow as tf

import tfdata_kit as tk
from tests.formats.samples import CODECS, P, instances, tf_examples, word
from tests.messages import frame
from tests.support import data_warnings, listed, quick_first
from tfdata_kit import PbType


def read_until_error(dataset):
    records = []
    with pytest.raises(tf.errors.DataLossError) as caught:
        records.extend(dataset.as_numpy_iterator())
    return records, caught.value.message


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


@pytest.mark.parametrize("container", quick_first(["framed", "tfrecord"]))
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
    assert [text.partition(".")[0] for text in data_warnings(caught)] == [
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
