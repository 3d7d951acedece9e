"""The native reader and converters against the protobuf library, on random messages."""

import random

import numpy as np
import pytest
import tensorflow as tf
from google.protobuf.message import DecodeError

import tfdata_kit as tk
from tests import messages, reference
from tests.support import listed, tf_example
from tfdata_kit import PbType
from tfdata_kit.native.conversion import convert_records, score_records
from tfdata_kit.native.records import Records

INSTANCE, EXAMPLE, BATCH = PbType.INSTANCE, PbType.EXAMPLE, PbType.EXAMPLEBATCH
TF_EXAMPLE = PbType.TF_EXAMPLE
CLASSES = {INSTANCE: tk.Instance, EXAMPLE: tk.Example, BATCH: tk.ExampleBatch}
MAKERS = {
    INSTANCE: messages.random_instance,
    EXAMPLE: messages.random_example,
    BATCH: messages.random_batch,
}


def pruned_batch(batch, pruning):
    result = reference.copy(batch)
    kept = [c for c in batch.named_feature_list if pruning != 1 or c.name not in messages.NAMES]
    del result.named_feature_list[:]
    result.named_feature_list.extend(kept)
    if pruning == 2:
        del result.named_raw_feature_list[:]
    return result


REFERENCES = {
    (INSTANCE, INSTANCE): lambda m, _: [m],
    (INSTANCE, EXAMPLE): lambda m, _: [reference.to_example(m)],
    (EXAMPLE, EXAMPLE): lambda m, pruning: [reference.lift(m, pruning)],
    (EXAMPLE, INSTANCE): lambda m, pruning: [reference.to_instance(reference.lift(m, pruning))],
    (BATCH, EXAMPLE): reference.rows,
    (BATCH, INSTANCE): lambda m, _: list(map(reference.to_instance, reference.rows(m))),
    (BATCH, BATCH): lambda m, pruning: [pruned_batch(m, pruning)],
}


@pytest.mark.parametrize("pruning", [0, 1, 2])
@pytest.mark.parametrize(("source", "target"), REFERENCES)
def test_conversions(record_file, source, target, pruning):
    rng = random.Random(pruning)
    inputs = [MAKERS[source](rng) for _ in range(300)]
    path = record_file(messages.encode(rng, message) for message in inputs)
    found = listed(tk.FilePBDataset(path, 4096, source, target, pruning))
    expected = [
        result for message in inputs for result in REFERENCES[source, target](message, pruning)
    ]
    assert list(map(CLASSES[target].FromString, found)) == expected


def one(data):
    return Records.inside(data, np.zeros(1, np.int64), np.array([len(data)]))


@pytest.mark.parametrize("record_type", CLASSES)
def test_mutated_records_are_accepted_exactly_when_protobuf_accepts_them(record_type):
    rng = random.Random(0)
    verdicts = []
    for _ in range(1500):
        data = bytearray(messages.encode(rng, MAKERS[record_type](rng)) + b"\xf8\x07\x00")
        data[rng.randrange(len(data))] = rng.choice([0, 1, 0x80, 0xFF, rng.randrange(256)])
        data = bytes(data[: rng.choice([len(data), rng.randrange(1, len(data))])])
        try:
            CLASSES[record_type].FromString(data)
            verdicts.append(True)
        except DecodeError:
            verdicts.append(False)
        assert (score_records(one(data), record_type) >= 0) == verdicts[-1], data
        for source, target in REFERENCES:
            if source is record_type:
                for record in convert_records(one(data), None, source, target, 0).records:
                    CLASSES[target].FromString(record)
    assert 100 < sum(verdicts) < 1400


def test_a_header_key_replaces_the_payloads_even_with_zero(write):
    for record_type, message in (
        (INSTANCE, tk.Instance(label=[1])),
        (EXAMPLE, tk.Example(label=[1])),
    ):
        message.data_source_key = 512
        words = (bytes.fromhex("07f30d00ffffffff"), bytes(8))
        path = write(b"".join(messages.frame(message.SerializeToString(), word) for word in words))
        records = listed(tk.FilePBDataset(path, input_pb_type=record_type, lagrangex_header=True))
        assert [type(message).FromString(r).data_source_key for r in records] == [0xDF300, 0]


@pytest.mark.parametrize(
    ("message", "target", "error"),
    [
        (
            tk.Example(named_feature=[{"name": "d", "feature": {"double_value": 0.1}}]),
            INSTANCE,
            "'d' has a double",
        ),
        (tk.Example.FromString(b"\xaa\x06\x04\0\0\0\0\x48\x01"), INSTANCE, "unknown field 9"),
        (
            tk.Example(named_feature=[{"name": "__LABEL__", "feature": {"int64_value": 1}}]),
            EXAMPLE,
            "holds int64",
        ),
        (
            tk.ExampleBatch(batch_size=2, named_feature_list=[{"name": "c", "feature": [{}]}]),
            EXAMPLE,
            "'c' of a batch has 1",
        ),
        (
            tk.ExampleBatch(batch_size=2**31 - 1, data_source_key=256),
            EXAMPLE,
            "claims 2147483647 rows",
        ),
    ],
)
def test_what_cannot_be_carried_over_is_refused(record_file, message, target, error):
    source = BATCH if isinstance(message, tk.ExampleBatch) else EXAMPLE
    with pytest.raises(tf.errors.DataLossError, match=f"byte 0: .*{error}"):
        listed(tk.FilePBDataset(record_file([message]), None, source, target))


def test_the_quick_check_of_tf_examples_accepts_only_what_the_full_one_does():
    rng = random.Random(0)
    verdicts = []
    for _ in range(20_000):
        size = rng.choice([0, 1, 1, 1, 2, 40])
        kind, values = rng.choice(
            [
                ("int64_list", [rng.getrandbits(rng.randrange(1, 63)) - 1 for _ in range(size)]),
                ("float_list", [rng.random() for _ in range(size)]),
                ("bytes_list", [rng.randbytes(rng.choice([0, 1, 8, 127])) for _ in range(size)]),
            ]
        )
        name = "n" * rng.randrange(12)
        data = bytearray(tf_example({name: {kind: {"value": values}}}).SerializeToString())
        data[rng.randrange(len(data))] = rng.choice([0, 10, 0x80, 0xFF, rng.randrange(256)])
        record = one(bytes(data))
        verdicts.append(convert_records(record, None, TF_EXAMPLE, TF_EXAMPLE, 0).error is None)
        assert not verdicts[-1] or score_records(record, TF_EXAMPLE) >= 0, data
    assert 2000 < sum(verdicts) < 18_000
