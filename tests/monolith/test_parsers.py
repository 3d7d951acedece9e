import random

import numpy as np
import pytest
import tensorflow as tf

import tfdata_kit as tk
from tests import messages, reference
from tests.reference import padded, signed, to_v2
from tests.support import listed, plain
from tfdata_kit.pipeline.blocks import BlockPipeline

LONG = messages.NAMES[3]
EXTRA = {
    "uid": 1,
    "actions": 2,
    "sample_rate": 1,
    "chnid": 1,
    "cid": 1,
    "rank": 1,
    "special_strategies": 3,
}
EXTRA_ARGUMENTS = {"extra_features": list(EXTRA), "extra_feature_shapes": list(EXTRA.values())}


def expected_extras(samples):
    def values(value):
        if isinstance(value, str):
            return [value.encode()]
        return [signed(value)] if isinstance(value, int | float) else value

    return {
        n: [padded(values(getattr(s.line_id, n)), w, 0) for s in samples] for n, w in EXTRA.items()
    }


@pytest.mark.parametrize("with_v2", [False, True])
def test_instances(with_v2):
    rng = random.Random(0)
    kinds = ["fid", "fid_list", "float_value", "int64_value", "bytes_value", "float_list"]
    samples = [
        messages.random_instance(rng, dict(zip(messages.NAMES, kinds, strict=True)))
        for _ in range(300)
    ]
    dense = {"größe": (2, tf.float32, 0), LONG: (1, tf.int64, 0), "e": (3, tf.string, b"")}
    parsed = tk.parse_instances(
        [messages.encode(rng, sample) for sample in samples],
        [1, 600, 7],
        ["a", "b"] if with_v2 else None,
        [*dense, "label", "instance_weight"],
        [*(width for width, *_ in dense.values()), 2, 1],
        [*(dtype for _, dtype, _ in dense.values()), tf.float32, tf.float32],
        **EXTRA_ARGUMENTS,
    )

    def column(sample, name):
        found = next((c for c in sample.feature if c.name == name), tk.Instance().feature.add())
        fids = [*found.fid, *(fid for step in found.fid_list for fid in step.value)]
        return [*map(signed, fids), *found.float_value, *found.int64_value, *found.bytes_value]

    expected = expected_extras(samples)
    for slot in (1, 600, 7):
        convert = to_v2 if with_v2 else signed
        expected[f"slot_{slot}"] = [[convert(f) for f in s.fid if f >> 54 == slot] for s in samples]
    expected |= {name: [column(s, name) for s in samples] for name in "ab" if with_v2}
    for name, (width, _, fill) in dense.items():
        expected[name] = [
            v if len(v := column(s, name)) == width else [fill] * width for s in samples
        ]
    expected["label"] = [padded(s.label, 2, 0) for s in samples]
    expected["instance_weight"] = [
        [s.instance_weight if s.HasField("instance_weight") else 1] for s in samples
    ]
    assert plain(parsed) == expected


@pytest.mark.parametrize("batched", [False, True])
def test_examples_and_batches(batched):
    rng = random.Random(1)
    kinds = [
        "fid_v1_list",
        "fid_v2_list",
        "double_list",
        "int64_list",
        "bytes_list",
        "fid_v2_lists",
    ]
    members = dict(zip(messages.NAMES, kinds, strict=True))
    inputs = [
        (messages.random_batch if batched else messages.random_example)(rng, members)
        for _ in range(300)
    ]
    samples = (
        [r for b in inputs for r in reference.rows(b)]
        if batched
        else list(map(reference.lift, inputs))
    )
    dense = {"größe": (2, tf.float32, 0), LONG: (3, tf.int64, 0), "e": (1, tf.string, b"")}
    parsed = (tk.parse_example_batch if batched else tk.parse_examples)(
        [messages.encode(rng, message) for message in inputs],
        ["a", "b", "f"],
        [*dense, "label", "instance_weight"],
        [*(width for width, *_ in dense.values()), 2, 1],
        [*(dtype for _, dtype, _ in dense.values()), tf.float32, tf.float32],
        **EXTRA_ARGUMENTS,
    )

    def values(sample, name):
        return next(
            (reference.flat_values(e.feature) for e in sample.named_feature if e.name == name), []
        )

    expected = expected_extras(samples)
    expected["a"] = [list(map(to_v2, values(s, "a"))) for s in samples]
    expected["b"] = [list(map(signed, values(s, "b"))) for s in samples]
    expected["f"] = [[] for _ in samples]
    for name, (width, _, fill) in dense.items():
        expected[name] = [padded(values(s, name), width, fill) for s in samples]
    expected["label"] = [padded(s.label, 2, 0 if batched else tk.INVALID_LABEL) for s in samples]
    expected["instance_weight"] = [
        [s.instance_weight if s.instance_weight > 0 else 1] for s in samples
    ]
    assert plain(parsed) == expected


def test_tf_examples_in_any_encoding(record_file):
    rng = random.Random(2)
    members = dict(zip(messages.NAMES, ["bytes_list", "float_list", "int64_list"] * 2, strict=True))
    examples = [messages.random_tf_example(rng, members) for _ in range(500)]
    path = record_file((messages.encode(rng, e) for e in examples), container="tfrecord")
    expected = {
        n: [list(getattr(e.features.feature[n], m).value) for e in examples]
        for n, m in members.items()
    }
    assert plain(next(iter(tk.load(path, batch_size=500, ragged=True)))) == expected
    unchecked = tk.PBDataset(path).map(tf.identity).info
    raw = tk.RecordDataset(
        BlockPipeline.of_blocks(tf.data.TFRecordDataset(path).batch(500), unchecked)
    )
    assert plain(next(iter(raw.to_batches(500, ragged=True)))) == expected


def example(**features):
    return tk.Example(
        named_feature=[{"name": n, "feature": f} for n, f in features.items()], label=[5]
    ).SerializeToString()


def test_example_special_cases():
    records = [example(x={"float_list": {}}, label={"float_list": {"value": [7]}}), example()]
    parsed = plain(tk.parse_examples(records, [], ["x", "label"], [1, 1]))
    assert parsed == {"x": [[np.finfo(np.float32).tiny], [0]], "label": [[7], [5]]}
    with pytest.raises(tf.errors.InvalidArgumentError, match="'x' holds float"):
        tk.parse_examples([example(x={"float_value": 1})], [], ["x"], [1], [tf.int64])
    with pytest.raises(tf.errors.InvalidArgumentError, match="of the type Example, not Instance"):
        tk.parse_instances(records, [1])
    assert plain(tk.parse_examples(tf.zeros([0], tf.string), ["a"])) == {"a": []}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"sparse_features": ["a", "a"]}, "once"),
        ({"sparse_features": "a"}, "takes a list"),
        ({"dense_features": ["a"]}, "one entry for each"),
        ({"dense_features": ["a"], "dense_feature_shapes": [0]}, "shape of 'a'"),
        (
            {
                "dense_features": ["a"],
                "dense_feature_shapes": [2],
                "dense_feature_types": [tf.string],
            },
            "must be 1",
        ),
        (
            {
                "dense_features": ["a"],
                "dense_feature_shapes": [1],
                "dense_feature_types": [tf.int32],
            },
            "as int32",
        ),
        ({"extra_features": ["is_draw"], "extra_feature_shapes": [1]}, "no LineId field"),
        ({}, "at least one"),
    ],
)
def test_misuse_raises_at_once(arguments, message):
    with pytest.raises(ValueError, match=message):
        tk.parse_examples([b""], **arguments)


def test_slots_are_named_by_the_feature_list(flags, write):
    conf = "# x\ncolumn_name : a, b\nfeed_name=a; shared=true\n"
    conf += "feature_name=f_city; depend=a, b; slot=3;\n"
    record = tk.Instance(fid=[3 << 54, 4 << 54], label=[1]).SerializeToString()
    with pytest.raises(ValueError, match="feature_list flag"):
        tk.parse_instances([record], ["city"])
    flags(f"--feature_list={write(conf)}")
    assert plain(tk.parse_instances([record], ["city", 4])) == {
        "f_city": [[3 << 54]],
        "slot_4": [[4 << 54]],
    }
    assert tk.FeatureList.from_text(conf)[3].depend == ("a", "b")
    with pytest.raises(tk.DataError, match="line 1.*slot that is not"):
        tk.FeatureList.from_text("feature_name=a slot=x")


def test_string_to_variant():
    def keys(strings, **options):
        records = tk.string_to_variant(strings, "instance", **options)
        assert records.shape == np.shape(np.array(strings, object))
        return [tk.Instance.FromString(r).data_source_key for r in records.numpy().ravel()]

    one, nine = (tk.Instance(line_id={"chnid": n}).SerializeToString() for n in (1, 9))
    mapping = {"chnids": [1], "datasources": ["pc"], "default_datasource": "mobile"}
    assert keys([[one], [nine], [b""]], **mapping) == [0x000DF300, 0x4A90A200, 0]
    framed = messages.frame(one, (0xA5DE3500).to_bytes(8, "little"))
    assert keys([framed], has_header=True, lagrangex_header=True, **mapping) == [
        tk.data_source_key("cloud")
    ]
    for bad, problem in ((framed[:-1], "shorter"), (framed * 2, "goes on")):
        with pytest.raises(tf.errors.InvalidArgumentError, match=f"string 0: .*{problem}"):
            keys([bad], has_header=True, lagrangex_header=True)
    lifted = tk.string_to_variant(tk.string_to_variant(example(__LABEL__={"float_value": 6})))
    assert tk.Example.FromString(lifted.numpy()) == tk.Example(label=[5, 6])
    assert plain(tk.has_variant([b"", one])) == [False, True]


def test_operations_default_to_the_datasets_type(record_file):
    path = record_file([tk.Instance(label=[1]), b"", tk.Instance(label=[2])])
    records = tk.PBDataset(path).map(tk.string_to_variant).filter(tk.has_variant)
    parsed = records.batch(2).map(
        lambda batch: tk.parse_instances(batch, None, None, ["label"], [1])
    )
    assert [batch["label"].tolist() for batch in listed(parsed)] == [[[1], [2]]]
