import operator
import random
from dataclasses import replace

import numpy as np
import pytest
import tensorflow as tf

import tfdata_kit as tk
from tests.support import plain
from tests.transforms.samples import TYPES, Sample, dataset, encode, read
from tfdata_kit.proto import FilterValues

BAD = tk.INVALID_LABEL
RNG = random.Random(0)
SAMPLES = [
    Sample(
        tuple(RNG.choice([-1, 0, 0.5, 1]) for _ in range(RNG.randrange(1, 3))),
        tuple(RNG.sample(range(-2, 4), RNG.randrange(4))),
        item_id=i,
        user=RNG.randrange(4),
        item=RNG.randrange(4),
        chnid=RNG.randrange(4),
        special_strategies=tuple(RNG.sample(range(4), RNG.randrange(3))),
    )
    for i in range(150)
]


def user(n):
    return 1 << 54 | n


def by_value(*arguments, **options):
    return lambda r: tk.filter_by_value(r, *arguments, **options)


PREDICATES = [
    (
        lambda r: tk.filter_by_fids(r, [user(0)], [user(1), user(2)], None, [3, -2]),
        lambda s: s.user in (1, 2) and {3, -2} & set(s.actions),
    ),
    (
        lambda r: tk.filter_by_fids(r, select_fids=[user(1), 2 << 54 | 2]),
        lambda s: (s.user, s.item) == (1, 2),
    ),
    *(
        (by_value("chnid", name, 2), lambda s, name=name: getattr(operator, name[:2])(s.chnid, 2))
        for name in ("gt", "ge", "eq", "lt", "le", "neq")
    ),
    (by_value("chnid", "between", [1, 3]), lambda s: 1 <= s.chnid < 3),
    (by_value("item_id", "in", [9, 3]), lambda s: s.item_id in (3, 9)),
    (by_value("chnid", "not-in", [3, 0]), lambda s: s.chnid in (1, 2)),
    (by_value("actions", "any", [3, -1]), lambda s: {3, -1} & set(s.actions)),
    (
        by_value("actions", "all", [3, -1], keep_empty=True),
        lambda s: not s.actions or {3, -1} <= set(s.actions),
    ),
    (by_value("actions", "diff", [3, -1]), lambda s: s.actions and not {3, -1} & set(s.actions)),
    (
        lambda r: tk.filter_by_label(r, [1, 0.5]),
        lambda s: len(s.labels) > 1 and (s.labels[0] >= 1 or s.labels[1] >= 0.5),
    ),
    (lambda r: tk.filter_by_label(r, [0.5], True), lambda s: s.labels[0] > 0.5),
    (lambda r: tk.negative_sample(r, 1), lambda s: s.labels[0] >= 0),
    (
        lambda r: tk.negative_sample(r, 1, 0, 0.5, None, "2,-1", "-1:0,2:1"),
        lambda s: s.labels[0] >= 0.5 or (-1 in s.actions and 2 not in s.actions),
    ),
    (
        lambda r: tk.special_strategy(r, [2, 1], "2:0", keep_empty_strategy=False),
        lambda s: 1 in s.special_strategies and 2 not in s.special_strategies,
    ),
]


@pytest.mark.parametrize("kind", TYPES)
def test_predicates_match_their_references(kind):
    records = dataset(kind, SAMPLES)
    for index, (predicate, keeps) in enumerate(PREDICATES):
        expected = list(filter(keeps, SAMPLES))
        assert 0 < len(expected) < len(SAMPLES)
        kept = records.filter(predicate) if index % 2 else records.filter_blocks(predicate)
        assert read(kind, kept) == expected, index
        assert kept.stats()[0]["dropped"] == len(SAMPLES) - len(expected)


def added_labels(s):
    first = 1 if {1, 2} & set(s.actions) else -0.5 if 3 in s.actions else BAD
    old = (BAD if s.labels[0] <= 0 else s.labels[0], *s.labels[1:])
    return replace(s, labels=(*old, first, 1 if 0 in s.actions else BAD))


REWRITES = [
    (
        lambda r: tk.add_action(r, "chnid", "in", [0, 2], 7),
        lambda s: replace(s, actions=s.actions + (7,) * (s.chnid in (0, 2))),
    ),
    (lambda r: tk.add_label(r, "1,2:3:1.0;0::0", -0.5, 0.25), added_labels),
    (
        lambda r: tk.scatter_label(r, "1:2,3:0"),
        lambda s: replace(
            s, labels=tuple(s.labels[0] if s.chnid == c else BAD for c in (3, None, 1))
        ),
    ),
]


@pytest.mark.parametrize("kind", TYPES)
def test_rewrites_match_their_references(kind):
    records = dataset(kind, SAMPLES)
    for rewrite, reference in REWRITES:
        expected = list(map(reference, SAMPLES))
        assert (
            read(kind, records.map(rewrite)) == read(kind, records.map_blocks(rewrite)) == expected
        )
    relabelled = records.filter(lambda r: tk.special_strategy(r, [3], "3:1:9"))
    assert read(kind, relabelled) == [
        replace(s, labels=(9, *s.labels[1:])) if s.special_strategies else s
        for s in SAMPLES
        if not s.special_strategies or 3 in s.special_strategies
    ]


def test_rates_are_exact():
    records = [encode("instance", Sample((-1,), special_strategies=(1,)))] * 200_000
    assert np.mean(tk.negative_sample(records, 0.9995, seed=1)) == pytest.approx(0.0005, abs=0.0002)
    assert np.mean(tk.special_strategy(records, [1], "1:0.3", seed=1)) == pytest.approx(
        0.3, abs=0.005
    )
    labelled = tk.add_label(records, "1::0.2", 0, 0.5, "instance", seed=1)
    parsed = tk.parse_instances(labelled, None, None, ["label"], [2], None, ["sample_rate"], [1])
    assert np.mean(parsed["label"][:, 1] == 0) == pytest.approx(0.2, abs=0.005)
    assert np.all(parsed["sample_rate"] == 0.5)


def test_text_floats_and_64_bits(write):
    event = {"uid": 2**63 + 1, "req_time": 2**40, "cid": "abc", "sample_rate": 0.1}
    records = [
        tk.Instance(line_id=event, fid=[5 << 54], feature=[{"fid": [900 << 48]}]),
        tk.Instance(label=[1]),
    ]
    records = [record.SerializeToString() for record in records]
    operands = write(FilterValues(bytes_list={"value": [b"x", b"abc"]}).SerializeToString())
    for predicate in (
        by_value("uid", "gt", 2**63),
        by_value("uid", "eq", 1 - 2**63),
        by_value("cid", "startswith", ["x", "ab"]),
        by_value("cid", "endswith", "bc"),
        by_value("cid", "in", None, operand_filepath=operands),
        by_value("sample_rate", "in", [0.1]),
        by_value("sample_rate", "neq", 1),
        lambda r: tk.filter_by_fids(r, req_time_min=2**40),
        lambda r: tk.filter_by_fids(r, select_slots=[5, 900]),
    ):
        assert plain(predicate(records)) == [True, False]
        assert plain(predicate(records[0])) is True
    for arguments in (
        ("actions", "gt", 1),
        ("cid", "eq", 1),
        ("uid", "between", [1]),
        ("nope", "eq", 1),
    ):
        with pytest.raises(ValueError):
            tk.filter_by_value(records, *arguments)


def test_rewrites_update_a_converted_datasets_schema(convert):
    records = tk.PBDataset(convert("city,stars\nOslo,5\nOsaka,2\nLima,4\n").output)
    records = records.filter(by_value("city", "startswith", "Os"))
    records = records.map(
        lambda r: tk.add_label(tk.add_action(r, "stars", "ge", 4, 1), "1::1;2::1", 0, 1)
    )
    assert plain(next(iter(records.to_batches(9, label="label")))) == (
        {"city": [b"Oslo", b"Osaka"], "stars": [5, 2]},
        [[1, 0], [0, 0]],
    )


def test_fid_operations():
    rng = random.Random(0)
    left, right = (
        [[rng.randrange(-(2**63), 2**63) for _ in range(rng.randrange(4))] for _ in range(40)]
        for _ in "ab"
    )
    ragged = [tf.ragged.constant(rows, tf.int64) for rows in (left, right)]
    assert plain(tk.switch_slot(ragged[0], 6)) == [
        [6 << 48 | x % 2**48 for x in row] for row in left
    ]
    assert plain(tk.feature_combine(*ragged, 6)) == [
        [6 << 48 | (a * b >> 64 ^ a * b) % 2**48 for a in one for b in two]
        for one, two in zip(left, right, strict=True)
    ]
