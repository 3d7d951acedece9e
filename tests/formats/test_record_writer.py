import itertools

import pytest
import tensorflow as tf

import tfdata_kit as tk
from tests.formats.samples import CODECS, P, instances, tf_examples, word
from tests.messages import frame
from tests.support import listed, quick_first, stock_records
from tfdata_kit import PbType

FLAGS = ("has_sort_id", "kafka_dump", "kafka_dump_prefix", "lagrangex_header")
FRAMINGS = [
    dict(zip(FLAGS, bits, strict=True)) for bits in itertools.product((False, True), repeat=4)
]


@pytest.mark.parametrize("framing", quick_first(FRAMINGS[::-1], 4))
def test_every_framing_and_codec_round_trips(record_file, framing):
    records = [*instances(40), b"", P]
    for codec in CODECS:
        path = record_file(records, compression=codec, **framing)
        assert listed(tk.FilePBDataset(path, 100, **framing)) == records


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
