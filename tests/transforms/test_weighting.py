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
