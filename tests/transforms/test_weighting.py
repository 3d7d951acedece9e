import gc
import math
import random
from dataclasses import replace

import numpy as np
import pytest
import tensorflow as tf

import tfdata_kit as tk
from tests.transforms.samples import TYPES, Sample, dataset, encode, read

PRIORITY, REWEIGHT = "2,7,1", "2:3:1,7:2:1,1:1:-1,9:4:1,5:0:-1"
WORKED = [
    ((1,), (), 1, -1), ((1, 2), (), 3, 1), ((2, 2), (), 9, 1), ((7, 9), (), 8, 1), ((9,), (), 4, 0),
    ((8,), (), 1, 0), ((2, 5), (), 0, 0), ((), (), 1, 0), ((2,), (1,), 4, 1), ((2,), (7,), 1, 1),
    ((2,), (7, 9), 5, -1), ((1,), (2,), 0, 0),
]  # fmt: skip


@pytest.mark.parametrize("kind", TYPES)
def test_worked_examples_on_a_plain_dataset(kind):
    samples = [Sample((0,), actions, before) for actions, before, _, _ in WORKED]
    plain = tf.data.Dataset.from_tensor_slices([encode(kind, sample) for sample in samples])
    reweighted = tk.InstanceReweightDataset(plain, PRIORITY, REWEIGHT, kind)
    expected = [Sample((label,), a, p) for a, p, copies, label in WORKED for _ in range(copies)]
    assert read(kind, reweighted) == expected
    counts = {"in": 12, "out": 37, "dropped": 2, "generated": 27, "unlabelled": 0}
    assert reweighted.stats() == [{"stage": "instance_reweight", **counts}]
    assert reweighted.cardinality() == tf.data.UNKNOWN_CARDINALITY
    assert read(kind, plain.instance_reweight(PRIORITY, REWEIGHT, variant_type=kind)) == expected


def reference(sample, priority, table):
    ranks = {action: rank for rank, action in enumerate(priority, 1)}

    def summary(actions):
        top = min((a for a in actions if a in ranks), key=ranks.get, default=None)
        count = math.prod(table.get(a, [1])[0] for a in actions if a == top or a not in ranks)
        return ranks.get(top, 1000 if actions else 2000), table.get(top, [0, None])[1], count

    (rank, label, count), (old_rank, old_label, old_count) = (
        summary(sample.actions),
        summary(sample.pre_actions),
    )
    if not sample.labels:
        return []
    if not sample.actions and not sample.pre_actions:
        return [sample]
    if old_rank <= rank:
        return []
    label = sample.labels[0] if label is None else label
    if old_label is not None:
        count += old_count if old_label != int(label) else -old_count
    return [replace(sample, labels=(label if count >= 0 else -label, *sample.labels[1:]))] * abs(
        count
    )


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("kind", TYPES)
def test_reweight_matches_the_reference(kind, seed):
    rng = random.Random(seed)

    def some(most):
        return tuple(rng.randrange(-2, 5) for _ in range(rng.randrange(most + 1)))

    priority = [rng.randrange(-2, 5) for _ in range(5)]
    triples = [(rng.randrange(-2, 5), rng.randrange(4), rng.randrange(-1, 2)) for _ in range(6)]
    samples = [
        Sample(tuple(x / 2 for x in some(3)), some(3), some(2), i, weight=2) for i in range(400)
    ]
    records = dataset(kind, samples).instance_reweight(
        ",".join(map(str, priority)), ",".join(":".join(map(str, t)) for t in triples)
    )
    with pytest.warns(tk.DataWarning, match="without a label"):
        found = read(kind, records)
    assert found == [
        r for s in samples for r in reference(s, priority, {a: rest for a, *rest in triples})
    ]
    assert records.stats()[0]["unlabelled"] == sum(not s.labels for s in samples)


@pytest.mark.parametrize("kind", TYPES)
def test_downsample_by_action_is_seeded_and_fresh_each_epoch(kind):
    samples = [
        Sample(actions=[(1,), (1, 2), ()][i % 3], item_id=i, weight=[None, 3][i % 2])
        for i in range(900)
    ]

    def epochs(block):
        records = dataset(kind, samples, block).downsample(
            {1: 0.25}, by="action", action_priority="2,1", seed=5
        )
        return read(kind, records), read(kind, records)

    first, second = epochs(7)
    assert (first, second) == epochs(500)
    assert first != second
    assert [s for s in first if s.actions != (1,)] == [s for s in samples if s.actions != (1,)]
    kept = [s for s in first if s.actions == (1,)]
    assert 50 < len(kept) < 100
    assert kept == [
        replace(samples[s.item_id], weight=4 * (samples[s.item_id].weight or 1)) for s in kept
    ]


def test_downsampling_preserves_the_weighted_click_rate(convert):
    clicks = np.random.default_rng(0).random(1_000_000) < 0.03
    output = convert("x,click\n" + "".join(np.where(clicks, "1,1\n", "1,0\n"))).output
    records = tk.PBDataset(output, fields=tk.Fields(label="click")).downsample({0: 0.1}, seed=0)
    x, y, weight = next(iter(records.to_batches(10**6, label="click", weight="instance_weight")))
    assert list(x) == ["x"]
    assert len(y) == pytest.approx(127_000, rel=0.02)
    assert np.average(y, weights=weight) == pytest.approx(clicks.mean(), rel=0.02)


def test_converted_integer_columns_go_straight_through(convert):
    output = convert("label,actions,instance_weight\n0,2,3\n0,1,5\n").output
    records = (
        tk.PBDataset(output).instance_reweight("2,1", "2:2:1").downsample({1: 0.999999}, seed=0)
    )
    _, y, weight = next(iter(records.to_batches(9, label="label", weight="instance_weight")))
    assert (y.dtype, y.numpy().tolist()) == (tf.int64, [1, 1, 0])
    assert weight.numpy().tolist() == pytest.approx([3, 3, 5], rel=1e-5)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda d: d.instance_reweight("1", "1:-2:1"), "weight of action 1"),
        (lambda d: d.instance_reweight("1", "1:2"), "action:weight:label"),
        (lambda d: d.instance_reweight("1", "1:2:1", "instance"), "records are TF_EXAMPLE"),
        (lambda d: d.downsample({0: 1.5}), "from 0 to 1"),
        (lambda d: d.downsample({0: 0.5}, fields=tk.Fields(label="y")), "'y' does not exist"),
        (lambda d: d.batch(2).downsample({0: 0.5}), "single serialized records"),
    ],
)
def test_arguments_are_checked_when_built(convert, build, message):
    with pytest.raises((ValueError, TypeError), match=message):
        build(tk.PBDataset(convert("label,actions\n1,2\n").output))


@pytest.fixture
def clicks(convert):
    rows = "".join(f"{n},{n % 20 + 1},{int(n % 5 == 0)}\n" for n in range(200))
    return convert("n,item_id,label\n" + rows, shards=3).output


def columns(batches):
    (batch,) = batches.rebatch(10_000).as_numpy_iterator()
    return batch


NEGATIVES = {"item_features": ["item_id"], "negative_label": 0, "start_num": 2}


def test_correcting_weights_are_used_or_missed(clicks):
    sampled = tk.PBDataset(clicks).downsample({0: 0.25}, seed=1)
    negatives = tk.PBDataset(clicks).negative_gen(2, **NEGATIVES)
    for records, name in [
        (sampled, "downsample"),
        (tk.PBDataset(clicks).merge_flow([sampled.filter(tk.has_variant)]), "downsample"),
        (negatives, "negative_gen"),
    ]:
        among_features = {"label": "label", "features": ["n", "instance_weight"]}
        for options in ({}, {"label": "label"}, {"label": "label", "weight": "n"}, among_features):
            with pytest.warns(tk.DataWarning, match=f"{name} corrects.*weight='instance_weight'"):
                records.to_batches(**options)
        assert len(records.to_batches(label="label", weight=False).element_spec) == 2
    for schema in (None, clicks, {"n": "int64", "label": "int64"}):
        _, y, w = columns(
            sampled.to_batches(label="label", weight="instance_weight", schema=schema)
        )
        assert w.tolist() == [1 if label else 4 for label in y]
    assert set(columns(sampled.to_batches(features="instance_weight"))["instance_weight"]) == {1, 4}
    tk.PBDataset(clicks).negative_gen(2, unbias_sampled_neg=False, **NEGATIVES).to_batches()


def test_negative_gen_says_which_weights_it_overwrites(clicks, convert):
    with pytest.warns(tk.DataWarning, match="overwrites the weights of downsample"):
        tk.PBDataset(clicks).downsample({0: 0.5}).negative_gen(1, **NEGATIVES)
    own = convert("item_id,label,instance_weight\n1,1,0.5\n").output
    with pytest.warns(tk.DataWarning, match="overwrites the weights in 'instance_weight'"):
        tk.PBDataset(own).negative_gen(1, **NEGATIVES)


@pytest.mark.parametrize(
    "sample",
    [
        lambda records: records.downsample({0: 0.5}, seed=1),
        lambda records: records.filter(lambda r: tk.negative_sample(r, 0.5, threshold=1, seed=1)),
    ],
    ids=["downsample", "negative_sample"],
)
def test_workers_together_keep_what_one_would(clicks, sample):
    def kept(**share):
        batches = sample(tk.PBDataset(clicks, **share)).to_batches(features="n", weight=False)
        return columns(batches)["n"].tolist()

    assert sum((kept(shard_index=i, shard_num=3) for i in range(3)), []) == kept()


def test_counts_outlast_stock_steps(clicks):
    records = tk.PBDataset(clicks).apply(lambda dataset: dataset.downsample({0: 0.5}))
    batches = records.to_batches(9, weight=False)
    later = batches.skip(1).shuffle(3).unbatch().batch(5).concatenate(batches.take(0)).cache()
    list(later)
    assert [(stage["stage"], stage["in"]) for stage in later.stats()] == [("downsample", 200)]


def test_a_dropped_pipeline_leaves_no_graph_behind(clicks):
    def graphs_after_one():
        list(tk.PBDataset(clicks).negative_gen(2, **NEGATIVES).take(1))
        gc.collect(), gc.collect()
        return sum(issubclass(type(value), tf.Graph) for value in gc.get_objects())

    first = graphs_after_one()
    graphs_after_one()
    assert graphs_after_one() <= first
