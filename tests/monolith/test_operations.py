import math

import numpy as np
import pytest
import tensorflow as tf

import tfdata_kit as tk
from tests.support import listed, tf_example
from tests.transforms.samples import TYPES, Sample, dataset, decode, encode, read
from tfdata_kit.formats.messages.example_pb2 import FilterValues
from tfdata_kit.monolith import feature_utils as fu

INVALID = tk.INVALID_LABEL
every_type = pytest.mark.parametrize("kind", TYPES)


def labels_after(kind, operation, *samples):
    """Also checks that nothing else has changed."""
    changed = read(kind, dataset(kind, samples).map_blocks(operation))
    before = [decode(kind, encode(kind, sample)) for sample in samples]
    for new, old in zip(changed, before, strict=True):
        assert vars(new) | {"labels": ()} == vars(old) | {"labels": ()}
    return [list(sample.labels) for sample in changed]


def with_event(kind, labels=(), **fields):
    if kind != "tf_example":
        message = tk.Instance if kind == "instance" else tk.Example
        return message(label=labels, line_id=fields).SerializeToString()
    lists = {str: "bytes_list", float: "float_list"}
    features = {"label": {"float_list": {"value": labels}}}
    for name, value in fields.items():
        values = (
            value if isinstance(value, list) else [value.encode() if type(value) is str else value]
        )
        features[name] = {
            lists.get(type(value), "int64_list"): {
                "value": [v + 0 if type(v) is bool else v for v in values]
            }
        }
    return tf_example(features).SerializeToString()


def labels_of(kind, record):
    if kind == "tf_example":
        return list(
            tf.train.Example.FromString(record.numpy()).features.feature["label"].float_list.value
        )
    return list(
        (tk.Instance if kind == "instance" else tk.Example).FromString(record.numpy()).label
    )


@every_type
def test_label_upper_bound(kind):
    samples = [Sample(labels=labels) for labels in [(5, 0.25, 9), (0.5, 3), (7,), ()]]
    capped = labels_after(kind, lambda block: fu.label_upper_bound(block, [1, 2]), *samples)
    assert capped == [[1, 0.25, 9], [0.5, 2], [7], []]


@every_type
@pytest.mark.parametrize(
    ("methods", "values", "labels", "expected"),
    [
        (["scale", "repow"], [0.5, 3], (0, 1, -1, INVALID), [0, 8, 0, INVALID]),
        (["scale2int"], [2], (5, -5), [2, -2]),
        (["log"], [1], (math.e - 1, -3), [1, -math.inf]),
        (["scalelog"], [2], (2, -9), [math.log(2), -math.inf]),
        (["pow"], [2], (2,), [9]),
    ],
)
def test_label_normalization(kind, methods, values, labels, expected):
    [got] = labels_after(kind, lambda b: fu.label_normalization(b, methods, values), Sample(labels))
    assert got == pytest.approx(expected)


@every_type
def test_use_field_as_label(kind):
    def after(record, *arguments):
        return labels_of(kind, fu.use_field_as_label(record, *arguments, variant_type=kind))

    record = with_event(kind, [0, 0.5], sample_rate=1.0, rank=7300)
    assert after(record, "sample_rate", True, 1.1) == [1, 1]
    assert after(record, "sample_rate", True, 0.9) == [0, 0.5]
    assert (after(record, "rank"), after(record, "rank", True)) == ([7300] * 2, [0, 0.5])


@every_type
def test_multi_label_gen(kind):
    def after(heads, field, event, **options):
        record = with_event(kind, [0.25], **event)
        return labels_of(
            kind, fu.multi_label_gen(record, heads, field, variant_type=kind, **options)
        )

    by_action = {"pos_actions": [2], "neg_actions": [1]}
    ios = ({"ios": 1, "wp": 2}, "device_type", {"device_type": "ios", "actions": [1, 2]})
    assert after(*ios, **by_action, action_priority="2,1") == [INVALID, 1, INVALID]
    assert after(*ios, **by_action) == [INVALID, 0, INVALID]
    assert after(*ios, pos_actions=[5]) == [INVALID] * 3
    assert after(*ios, use_origin_label=True, task_num=4) == [INVALID, 0.25, INVALID, INVALID]
    assert after({"a,b:c": 0}, "cid", {"cid": "a,b:c", "actions": [2, 0]}, **by_action) == [1]
    assert after({2**40: 0}, "uid", {"uid": 2**40, "actions": [2]}, **by_action) == [1]
    assert after({"-3": 0, 4: 1}, "rank", {"rank": -3, "actions": [1]}, **by_action) == [0, INVALID]
    assert after({5: 0}, "chnid", {"chnid": 6, "actions": [2]}, **by_action) == [INVALID]


@every_type
def test_fill_multi_rank_output(kind):
    def after(switches, **event):
        record = with_event(kind, [9], **event)
        return labels_of(kind, fu.fill_multi_rank_output(record, *switches, variant_type=kind))[1:]

    assert [after([1, 1], is_draw=draw, chnid=5) for draw in (True, False)] == [[1], [0]]
    assert [after([0, 1], chnid=c) for c in (0, 1, -1, 2**32 + 1)] == [[0], [1], [2], [2]]
    assert [after([0, 0, 1, 5], rank=rank) for rank in (3, 7)] == [[3], [4]]


def example(**features):
    named = [{"name": n, "feature": f, "id": 7} for n, f in features.items()]
    return tk.Example(named_feature=named).SerializeToString()


def holding(member, *values):
    return {member: {"value": values}}


def test_filter_by_feature_value(tmp_path):
    def verdicts(features, *test, **options):
        records = [example(f=feature) if feature is not None else example() for feature in features]
        return fu.filter_by_feature_value(records, "f", *test, **options).numpy().tolist()

    def ints(*lists):
        return [holding("int64_list", *own) for own in lists]

    others = [None, {}, *ints([], [3, 4]), holding("float_list", 3), holding("fid_v2_list", 3)]
    others += [{"int64_value": 3}, {"int64_lists": {"list": [{"value": [3]}]}}]
    for keeps in (False, True):
        assert (
            verdicts([*ints([3], [2]), *others], "gt", 2, "int64", keeps)
            == [True, False] + [keeps] * 8
        )
    assert verdicts(ints([2], [3]), "ge", 2.5, "int64") == [False, True]
    assert verdicts(ints([9, 1], [2], [1, 5, 9]), "all", [9, 1], "int64") == [True, False, True]
    assert verdicts(ints([9, 1], [2]), "diff", [5, 1], "int64") == [False, True]
    assert verdicts([holding("double_list", 0.1)], "eq", 0.1, "double") == [True]
    assert verdicts([holding("float_list", 0.1)], "in", [0.7, 0.1], "float") == [True]
    texts = [holding("bytes_list", text) for text in (b"ab", b"b", b"")]
    assert verdicts(texts, "between", ["", "b"], "bytes") == [True, False, True]
    assert verdicts(texts, "startswith", ["a"], "bytes") == [True, False, False]
    path = tmp_path / "values"
    path.write_bytes(FilterValues(int64_list={"value": [4, 2]}).SerializeToString())
    assert verdicts(ints([2], [3]), "not-in", None, "int64", False, path) == [False, True]
    with pytest.raises(tk.UsageError, match="holds a int64_list, but field_type is 'double'"):
        verdicts([], "in", None, "double", False, path)


def test_filter_by_feature_value_on_other_types(written):
    records = tk.PBDataset(written({"n": [1, 5, None, 7]}))
    kept = records.filter(lambda r: tk.filter_by_feature_value(r, "n", "gt", 2, "int64"))
    assert next(iter(kept.to_batches()))["n"].numpy().tolist() == [5, 7]
    instance = tk.Instance(feature=[{"name": "n", "int64_value": [3]}]).SerializeToString()
    assert fu.filter_by_feature_value(instance, "n", "gt", 2, "int64", variant_type="instance")


V1, V2 = holding("fid_v1_list", 5 << 54 | 2**53), holding("fid_v2_list", 2**63 | 5 << 48 | 77)
NEW_V1, NEW_V2 = holding("fid_v1_list", 9 << 54 | 2**53), holding("fid_v2_list", 9 << 48 | 77)
SWITCHES = {"c": (False, 9), "a": (True, 9), "b": (False, 9), "absent": (False, 1), "d": (True, 9)}


def test_switch_slot_batch_on_examples():
    number = holding("float_list", 1)
    changed = fu.switch_slot_batch(
        [[example(a=V1, b=V2, c=number, d=number, e=V1)]], SWITCHES, "example"
    )
    expected = example(a=NEW_V1, b=V2, c=number, d=number, e=V1, b_share=NEW_V2, c_share={})
    assert tk.Example.FromString(changed.numpy()[0, 0]) == tk.Example.FromString(expected)
    with pytest.raises(tf.errors.OpError, match="'a' has FIDs of version 1, whose slots end"):
        fu.switch_slot_batch(example(a=V1), {"a": (True, 1024)}, "example")


def test_switch_slot_batch_on_batches_and_instances():
    def batch(**lists):
        named = [{"name": n, "feature": f, "id": 3, "type": len(f) % 2} for n, f in lists.items()]
        return tk.ExampleBatch(named_feature_list=named, batch_size=2)

    changed = fu.switch_slot_batch(
        batch(a=[V1, {}], b=[V2]).SerializeToString(), SWITCHES, suffix="x"
    )
    assert tk.ExampleBatch.FromString(changed.numpy()) == batch(
        a=[NEW_V1, {}], b=[V2], b_x=[NEW_V2]
    )
    column = {"name": "b", "fid": [5 << 48 | 77]}
    changed = fu.switch_slot_batch(
        tk.Instance(feature=[column]).SerializeToString(), SWITCHES, "instance"
    )
    copy = {"name": "b_share", "fid": [9 << 48 | 77]}
    assert tk.Instance.FromString(changed.numpy()) == tk.Instance(feature=[column, copy])


def test_a_copy_can_be_parsed(record_file):
    records = tk.PBDataset(record_file([example(b=V2)]), input_pb_type="example")
    copied = records.map_blocks(lambda block: fu.switch_slot_batch(block, SWITCHES))
    assert next(iter(copied.to_batches()))["b_share"].numpy().ravel().tolist() == [9 << 48 | 77]


def test_tf_example_to_example():
    features = {"i": holding("int64_list", -1), "f": holding("float_list", 0.9, -3.0, 1000.0)}
    features |= {"t": holding("bytes_list", b"x", b""), "y": holding("int64_list", 1, 0)}
    features |= {"w": holding("int64_list", 2), "n": holding("float_list", math.nan)}
    record = tf_example(features).SerializeToString()
    made = fu.tf_example_to_example(record, {"i": 3, "absent": 1, "f": 4}, ["t", "gone"], "y", "w")
    named = [
        {"name": "i", "id": 3, "feature": holding("fid_v2_list", 0x0003FFFFFFFFFFFF)},
        {
            "name": "f",
            "id": 4,
            "feature": holding("fid_v2_list", *(4 << 48 | s for s in (0, 2, 9))),
        },
        {"name": "t", "feature": features["t"]},
    ]
    expected = tk.Example(named_feature=named, label=[1, 0], instance_weight=2)
    assert tk.Example.FromString(made.numpy()) == expected
    bare = tk.Example.FromString(fu.tf_example_to_example(record, None, ["i"], None).numpy())
    assert bare == tk.Example(
        named_feature=[{"name": "i", "feature": features["i"]}], instance_weight=1
    )
    for own, sparse, weight, reason in [
        (record, {"t": 1}, None, "'t' holds text"),
        (record, {"n": 1}, None, "not finite"),
        (record, {}, "f", "more than one weight"),
        (record[:-1], {}, None, "runs past the end"),
    ]:
        with pytest.raises(tf.errors.DataLossError, match=reason):
            fu.tf_example_to_example(own, sparse, [], None, weight)


def test_a_converted_dataset_knows_its_new_type(written, read_in_mode):
    path = written({"n": [1, 2, 3], "label": [0, 1, 1]})

    def converted(record):
        return fu.tf_example_to_example(record, {"n": 1}, [], "label")

    def build():
        kept = tk.PBDataset(path).filter(lambda r: fu.filter_by_label(converted(r), [1]))
        examples = kept.map(converted).map(lambda r: fu.label_normalization(r, ["scale"], [4]))
        assert (kept.record_type, examples.record_type) == (tk.PbType.TF_EXAMPLE, tk.PbType.EXAMPLE)
        return examples

    assert [tk.Example.FromString(r).label for r in read_in_mode(build)] == [[0.25]] * 2


def test_string_to_variant_with_transform():
    instance = tk.Instance(fid=[1 << 54 | 3], label=[1], line_id={"chnid": 5}).SerializeToString()
    framed = len(instance).to_bytes(8, "little") + instance
    mapping = {"has_header": True, "chnids": [5], "datasources": ["pc"]}
    made = fu.string_to_variant_with_transform([[framed, b""]], "instance", "example", **mapping)
    first = tk.Example.FromString(made.numpy()[0, 0])
    assert (made.shape, first.label, made.numpy()[0, 1]) == ([1, 2], [1], b"")
    assert first.data_source_key == tk.data_source_key("pc")

    labels = {"name": "__LABEL__", "feature": [holding("float_list", n) for n in (1, 2)]}
    raw = {"name": "raw", "raw_feature": [{}, {}]}
    batch = tk.ExampleBatch(named_feature_list=[labels], named_raw_feature_list=[raw], batch_size=2)
    strings = [[batch.SerializeToString()]] * 2
    for name, message in (("example", tk.Example), ("instance", tk.Instance)):
        for spelling in ("example_batch", "examplebatch"):
            rows = fu.string_to_variant_with_transform(strings, spelling, name).numpy()
            assert list(map(message.FromString, rows)) == [message(label=[n]) for n in (1, 2, 1, 2)]
    assert fu.string_to_variant_with_transform(strings, "examplebatch", "examplebatch").shape == [
        2,
        1,
    ]
    with pytest.raises(tf.errors.InvalidArgumentError, match="string 1"):
        fu.string_to_variant_with_transform([instance, instance[:-1]], "instance")


def test_operations_on_ids(read_in_mode):
    def build():
        fids = tf.ragged.constant([[1, 3], [], [4, -1]], tf.int64, row_splits_dtype=tf.int32)
        masks = fu.gen_fid_mask(fids, 3), fu.gen_fid_mask(tenosr=fids, fid=2**64 - 1)
        mapped = fu.map_id(tf.constant([[5, 0], [9, 7]]), {7: 70, 5: 50})
        return tf.data.Dataset.from_tensors((*masks, mapped, fu.variant_to_zeros([["a", ""]])))

    [got] = read_in_mode(build)
    assert [a.tolist() for a in got] == [[1, 0, 0], [0, 0, 1], [[50, -1], [-1, 70]], [[0, 0]]]
    assert [a.dtype for a in got] == [np.float32, np.float32, np.int32, np.int64]


@pytest.mark.parametrize(
    ("call", "reason"),
    [
        (lambda r: fu.label_upper_bound(r, []), "at least one number"),
        (lambda r: fu.label_normalization(r, ["sqrt"], [1]), "no normalization 'sqrt'"),
        (lambda r: fu.label_normalization(r, ["log"], [1, 2]), "of the same length"),
        (lambda r: fu.label_normalization(r, ["scale"], [0]), "cannot be 0"),
        (lambda r: fu.use_field_as_label(r, "actions"), "must be a single number"),
        (lambda r: fu.use_field_as_label(r, "user_id"), "must be a single number"),
        (lambda r: fu.fill_multi_rank_output(r), "one of its three"),
        (lambda r: fu.multi_label_gen(r, {1: -1}, pos_actions=[1]), "Each index"),
        (lambda r: fu.multi_label_gen(r, {1: 2}, pos_actions=[1], task_num=2), "task_num"),
        (lambda r: fu.multi_label_gen(r, {1: 0}), "needs pos_actions"),
        (lambda r: fu.multi_label_gen(r, {1: 0}, "sample_rate", [1]), "single integer or text"),
        (lambda r: fu.multi_label_gen(r, {1: 0}, "chnid", [1], use_origin_label=True), "leave out"),
        (lambda r: fu.filter_by_feature_value(r, "f", "any", [1.0], "float"), "cannot be tested"),
        (lambda r: fu.filter_by_feature_value(r, "f", "eq", "a", "int64"), "cannot be tested"),
        (lambda r: fu.filter_by_feature_value(r, "f", "eq", 1, "int"), "Did you mean 'int64'"),
        (lambda r: fu.switch_slot_batch(r, {"f": (True, 2**15)}), "A slot"),
        (lambda r: fu.tf_example_to_example(r, {"a": 1, "b": 1}, [], None), "slot of its own"),
        (lambda r: fu.tf_example_to_example(r, {"a": 0}, [], None), "The slot of 'a'"),
        (lambda r: fu.tf_example_to_example(r, {"a": 1}, ["b"], "b"), "no second role"),
        (
            lambda r: fu.string_to_variant_with_transform(r, "example", "example_batch"),
            "cannot become",
        ),
        (lambda r: fu.map_id([1], {}), "not empty"),
        (lambda r: fu.map_id([1], {1: 2**31}), "Each value"),
    ],
)
def test_mistakes(call, reason):
    with pytest.raises(tk.UsageError, match=reason):
        call(b"")


def pooled(samples):
    return {
        c.channel_id % 2**54: [i.gid for i in c.feature_datas] for c in samples.item_pool.channels()
    }


def test_cache_negative_actions():
    samples = [
        Sample(item_id=i, actions=own) for i, own in enumerate([(1,), (2, 7), (2,), (7, 1)], 1)
    ]
    options = {"item_features": ["item"], "positive_actions": [1], "start_num": 0}
    for more, expected in [
        ({}, [1]),
        ({"cache_negative_actions": [7]}, [1, 2, 4]),
        ({"cache_negative_actions": [7], "origin_neg_in_pool_proba": 0}, [1]),
        ({"cache_negative_actions": [7], "cache_only_pos": False}, [1, 2, 3, 4]),
    ]:
        listed(made := tk.NegativeGenDataset(dataset("example", samples), 1, **options, **more))
        assert pooled(made) == {3: expected}
    with pytest.raises(tk.UsageError, match=r"\[1\] cannot be both"):
        tk.NegativeGenDataset(dataset("example", samples), 1, cache_negative_actions=[1], **options)


def test_easy_hard_ratio(tmp_path):
    sizes = {1: 100, 2: 300, 4: 5}  # The last channel stays cold.
    items = [
        Sample((0,), item_id=1000 * c + i, channel=c) for c, n in sizes.items() for i in range(n)
    ]
    samples = items + [Sample(item_id=1000, channel=1)] * 100

    def build(ratio=0.8):
        options = {"per_channel": True, "channel_feature": "channel", "item_features": ["item"]}
        options |= {"start_num": 10, "throw_origin": True, "seed": 1}
        return dataset("example", samples).negative_gen(50, easy_hard_ratio=ratio, **options)

    drawn = np.array([sample.item_id // 1000 for sample in read("example", build())])
    assert (len(drawn), set(drawn)) == (5000, {1, 2})
    assert np.mean(drawn == 2) == pytest.approx(0.8 * 3 / 4, abs=0.03)
    next(iterator := iter(build().batch(700)))
    tk.Checkpoint(iterator).save(tmp_path)
    tk.Checkpoint(again := iter(build().batch(700))).restore(tmp_path)
    assert np.array_equal(np.hstack(list(again)), np.hstack(list(iterator)))
    with pytest.raises(tk.UsageError, match="easy_hard_ratio must be"):
        build(1.5)


def test_only_records_straight_from_an_operation_skip_validation(tmp_path):
    with tk.RecordWriter(tmp_path / "a.pb") as writer:
        writer.write(tk.Example(label=[3]))
    records = tk.PBDataset(str(tmp_path / "a.pb"), input_pb_type="example")

    def capped(block):
        return tk.label_upper_bound(block, [2])

    assert records.map_blocks(lambda block: capped(capped(block))).info.checked
    for damaging in (lambda block: capped(block) + b"\xff", lambda block: capped(block + b"\xff")):
        with pytest.raises((tf.errors.DataLossError, tf.errors.InvalidArgumentError)):
            list(records.map_blocks(damaging).to_batches(1))


def test_only_a_bound_may_be_infinite():
    record = tk.Example(label=[3, 3]).SerializeToString()
    capped = tk.label_upper_bound(record, [float("inf"), 1], "example")
    assert tk.Example.FromString(capped.numpy()).label == [3, 1]
    with pytest.raises(tk.UsageError, match="norm_values must be a number"):
        tk.label_normalization(record, ["scale"], [float("inf")], "example")
