import json
import random
from collections import Counter
from dataclasses import replace

import keras
import pytest
import tensorflow as tf

import tfdata_kit as tk
from tests.support import FIXTURES, plain
from tests.transforms.samples import TYPES, Sample, dataset, feature, read


def positives(items, **parts):
    return [Sample(item_id=item, item=item, **parts) for item in items]


def generate(kind, samples, neg_num, block=7, **options):
    named = {
        k: feature(kind, v)
        for k, v in options.items()
        if k in ("channel_feature", "index_feature", "exclude_seen_by")
    }
    options = (
        {"item_features": [feature(kind, "item")], "start_num": 0, "seed": 0} | options | named
    )
    return dataset(kind, samples, block).negative_gen(neg_num, **options)


def negatives(samples):
    return [s for s in samples if s.labels[0] == -1]


def pool_ids(pool):
    return [item.gid for cache in pool.channels() for item in cache.feature_datas]


@pytest.mark.parametrize("kind", TYPES)
def test_worked_examples(kind):
    def letters(records):
        return "".join("n" if s.labels == (-1,) else chr(s.item_id) for s in read(kind, records))

    stream = positives(b"ABBCD")
    assert letters(generate(kind, stream, 3, start_num=2)) == "ABBnnnCnnnD"
    assert letters(generate(kind, stream, 3, start_num=2, throw_origin=True)) == "nnnnnn"
    assert [s.weight for s in read(kind, generate(kind, positives(b"A"), 2))] == [3, 2, 1]
    records = generate(kind, positives(b"ABAC"), 1, max_item_num=2)
    read(kind, records)
    assert bytes(pool_ids(records.item_pool)) == b"BC"


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("kind", TYPES)
def test_against_a_reference_that_follows_the_draws(kind, seed):
    rng = random.Random(seed)
    samples = [
        Sample(
            (5, rng.randrange(2)),
            tuple(rng.sample(range(4), rng.randrange(3))),
            item_id=rng.randrange(12),
            user=i,
            item=rng.randrange(99),
            channel=rng.randrange(3),
            weight=7,
            source="pc",
        )
        for i in range(300)
    ]
    by_action, only_positives = seed % 2, seed > 1
    options = {
        "per_channel": True,
        "channel_feature": "channel",
        "start_num": 2,
        "max_item_num": 5,
        "label_index": 1,
    }
    options |= {
        "cache_only_pos": only_positives,
        "throw_origin_neg": only_positives,
        "real_neg_instance_weight": 0.5,
        "neg_sample_declay_factor": 2,
    }
    if by_action:
        options |= {"positive_actions": [1, 2], "action_priority": "3,2", "negative_action": 9}
    found = iter(read(kind, generate(kind, samples, 3, **options)))

    pools = {}
    for sample in samples:
        leading = min(sample.actions, key=lambda a: {3: 0, 2: 1}.get(a, 2), default=None)
        positive = leading in (1, 2) if by_action else sample.labels[1] == 1
        pool = pools.setdefault(sample.channel, {})
        if positive or not only_positives:
            pool.setdefault(sample.item_id, [sample.item, 0])
            if len(pool) > 5:
                del pool[next(iter(pool))]
        for _ in range(3 * (positive and len(pool) > 2)):
            negative = next(found)
            entry = pool[negative.item_id]
            entry[1] += 1
            weight = 1 + 3 * ((list(pool).index(negative.item_id) + 1) / len(pool)) ** 2 / entry[1]
            actions = (9,) if by_action else sample.actions
            assert negative.weight == pytest.approx(weight)
            assert negative == replace(
                sample,
                labels=(5, -1),
                actions=actions,
                item_id=negative.item_id,
                item=entry[0],
                weight=negative.weight,
            )
        if positive or not only_positives:
            assert next(found) == replace(sample, weight=1 if positive else 0.5)
    assert next(found, None) is None


def test_seeded_at_any_block_size_and_fresh_each_epoch():
    def epochs(block, seed):
        records = generate("example", positives(range(200)), 2, block, seed=seed)
        return read("example", records), read("example", records)

    first, second = epochs(3, 1)
    assert (first, second) == epochs(150, 1) != epochs(150, 2)
    assert negatives(first)[-50:] != negatives(second)[-50:]


def test_which_inputs_are_pooled():
    samples = positives(range(1, 401), labels=(0,)) + positives([999])
    sizes = []
    for records in (
        tk.NegativeGenDataset(dataset("example", samples), 1, item_features=["item"], start_num=0),
        *(generate("example", samples, 1, origin_neg_in_pool_proba=p) for p in (0, 0.5, 1, -1)),
    ):
        read("example", records)
        sizes.append(len(pool_ids(records.item_pool)))
    assert sizes == [1, 1, pytest.approx(200, abs=35), 401, 401]


CATALOGUE = positives([1, 2, 2, 2, 2], channel=1) + positives([3] * 9 + [4], channel=2)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, [0.25, 0.25, 0.25, 0.25]),
        ({"sampling": "frequency"}, [1 / 15, 4 / 15, 9 / 15, 1 / 15]),
        (
            {"sampling": "frequency", "exponent": 0.5, "exclude_own_item": True},
            [0, 2 / 6, 3 / 6, 1 / 6],
        ),
        ({"exclude_seen_by": "user"}, [0, 1 / 3, 1 / 3, 1 / 3]),
        ({"per_channel": True, "channel_feature": "channel"}, [0.5, 0.5, 0, 0]),
        (
            {
                "per_channel": True,
                "channel_feature": "channel",
                "hard_ratio": 0.3,
                "sampling": "frequency",
            },
            [0.06, 0.24, 0.63, 0.07],
        ),
    ],
)
@pytest.mark.parametrize("kind", TYPES)
def test_draws_match_the_distribution_and_the_emitted_probabilities(kind, options, expected):
    records = generate(
        kind,
        positives([1] * 101),
        40,
        catalogue=dataset(kind, CATALOGUE),
        probability_feature="q",
        **options,
    )
    found = read(kind, records)
    drawn = negatives(found)[40:]
    counts = Counter(s.item for s in drawn)
    assert [counts[item] / 4000 for item in (1, 2, 3, 4)] == pytest.approx(expected, abs=0.03)
    for item, probability in {(s.item, s.probability) for s in drawn}:
        assert probability == pytest.approx(expected[item - 1], rel=1e-3)
    assert found[-1].probability > 0


def test_frequencies_follow_a_pool_that_evicts():
    stream = positives([1] * 50 + [2, 3, 3, 3, 4, 4], labels=(0,)) + positives([4])
    records = generate("example", stream, 3000, max_item_num=3, sampling="frequency")
    counts = Counter(s.item for s in negatives(read("example", records)))
    assert [counts[i] / 3000 for i in (1, 2, 3, 4)] == pytest.approx(
        [0, 1 / 7, 3 / 7, 3 / 7], abs=0.03
    )


def test_exclusions_that_leave_little_or_nothing():
    catalogue = dataset("example", positives(range(300)))
    options = {"catalogue": catalogue, "exclude_seen_by": "user", "exclude_own_item": True}
    records = generate("example", positives(range(300)), 2, **options)
    with pytest.warns(tk.DataWarning, match="every item was excluded"):
        drawn = negatives(read("example", records))
    assert len(drawn) == 598
    assert all(s.item > i // 2 for i, s in enumerate(drawn))
    assert records.stats()[0]["undrawn"] == 2
    forgetful = generate("example", positives(range(300)), 2, max_seen=10, **options)
    assert (len(read("example", forgetful)), forgetful.stats()[0]["forgotten"]) == (900, 290)


def test_converted_data_and_its_warnings(convert):
    output = convert("user,movie,genre,label\nu,a,x,1\nv,b,,1\n").output
    records = tk.PBDataset(output)
    with pytest.warns(tk.DataWarning, match="negative_label=0"):
        cold = records.negative_gen(1, item_features=["movie"])
    with pytest.warns(tk.DataWarning, match="start_num=500"):
        assert len(list(cold)) == 2
    warm = records.negative_gen(
        1,
        item_features=["movie", "genre"],
        negative_label=0,
        catalogue=records,
        exclude_own_item=True,
        probability_feature="q",
    )
    assert plain(next(iter(warm.to_batches(9, label="label", weight=False)))) == (
        {
            "user": [b"u", b"u", b"v", b"v"],
            "movie": [b"b", b"a", b"a", b"b"],
            "genre": [b"", b"x", b"x", b""],
            "q": [1, 0.5, 1, 0.5],
        },
        [0, 1, 0, 1],
    )
    with pytest.raises(ValueError, match="Did you mean 'movie'"):
        records.negative_gen(1, item_features=["movi"], negative_label=0)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"start_num": 5, "max_item_num": 5}, "never exceeds"),
        ({"item_features": []}, "item_features"),
        ({"item_features": ["genre"]}, "which is a slot"),
        ({"action_priority": "1,1"}, "twice"),
        ({"hard_ratio": 0.5}, "per_channel"),
        ({"exponent": 0.5}, "frequency"),
    ],
)
def test_arguments_are_checked_when_built(options, message):
    with pytest.raises(ValueError, match=message):
        generate("instance", positives([1]), 1, **options)


def rich_pool(kind, samples, **options):
    return generate(
        kind,
        samples,
        2,
        per_channel=True,
        channel_feature="channel",
        hard_ratio=0.5,
        exclude_seen_by="user",
        **options,
    )


STREAM = [Sample(item_id=i % 23, item=i % 23, channel=i % 3, user=i) for i in range(60)]


@pytest.mark.parametrize("kind", TYPES)
def test_a_restored_pool_goes_on_like_the_saved_one(kind, tmp_path):
    first = rich_pool(kind, STREAM, max_item_num=9)
    read(kind, first)
    tk.save_item_pool(first.item_pool, 5, tmp_path, nshards=3)
    tk.save_item_pool(tk.create_item_pool(0, 1), 9, tmp_path)
    assert sorted(p.name for p in tmp_path.iterdir())[:3] == [
        f"model.ckpt-5_item_pool_0_{i}_1" for i in range(3)
    ]
    restored = tk.create_item_pool(0, 9)
    assert tk.restore_item_pool(restored, 5, tmp_path) == 27
    following = [
        read(kind, rich_pool(kind, STREAM, item_pool=pool)) for pool in (first.item_pool, restored)
    ]
    assert following[0] == following[1] != read(kind, rich_pool(kind, STREAM, max_item_num=9))
    assert any(entry == restored for entry in tf.compat.v1.get_collection(tk.POOL_KEY))


def test_workers_steps_and_several_pools(tmp_path, monkeypatch):
    def as_worker(task, index, workers):
        cluster = {"chief": ["c"], "worker": ["w"] * workers}
        monkeypatch.setenv(
            "TF_CONFIG", json.dumps({"cluster": cluster, "task": {"type": task, "index": index}})
        )

    def filled(item):
        read("example", records := generate("example", positives([item]), 1))
        return records.item_pool

    as_worker("chief", 0, 1)
    tk.save_item_pool(filled(1), 10, tmp_path)
    as_worker("worker", 0, 1)
    tk.save_item_pool([filled(2), filled(3)], 8, tmp_path)
    tk.save_item_pool(filled(4), 12, tmp_path)
    as_worker("worker", 2, 3)
    pools = [filled(2), tk.create_item_pool(0, 5)]
    tk.restore_item_pool(pools, 10, tmp_path)
    assert [pool_ids(pool) for pool in pools] == [[2], [3]]
    assert pools[0].channels()[0].feature_datas[0].origin_cnt == 2
    with pytest.warns(tk.DataWarning, match="no item pool of step 11"):
        assert tk.restore_item_pool(pools, 11, tmp_path) == 0


def test_pool_format_1_still_opens():
    records = rich_pool("tf_example", positives([50], channel=0, user=0), cache_only_pos=True)
    assert tk.restore_item_pool(records.item_pool, 1, FIXTURES / "item_pool_v1") == 3
    assert sorted(pool_ids(records.item_pool)) == [0, 0, 1, 1, 2, 2]
    assert {s.item for s in negatives(read("tf_example", records))} <= {1, 2, 50}


def test_the_keras_callback(convert, tmp_path):
    output = convert("item_id,label\n" + "".join(f"{i},1\n" for i in range(20))).output
    model = keras.Sequential([keras.Input((1,)), keras.layers.Dense(1)])
    model.compile("adam", "mse")
    for run in (1, 2):
        records = tk.PBDataset(output).negative_gen(
            1, item_features=["item_id"], start_num=0, negative_label=0
        )
        callback = tk.ItemPoolCheckpoint(records.item_pool, tmp_path / "pools", save_steps=3)
        tk.fit(
            model,
            records.to_batches(10, label="label", stack=True, weight=False),
            callbacks=[callback],
            verbose=0,
        )
        assert records.item_pool.channels()[0].feature_datas[0].origin_cnt == run
    assert sorted(p.name.split("_")[0][-1] for p in (tmp_path / "pools").iterdir()) == list("3468")
