"""Positions that are a few numbers: their size, their exactness, and other numbers of workers."""

import collections
import functools
import itertools
import json
import random
import warnings
import zipfile

import numpy as np
import pytest
import tensorflow as tf

import tfdata_kit as tk
from tests.support import FIXTURES, plain, quick_first
from tfdata_kit.catalog import shards
from tfdata_kit.pipeline.runtime.service_graph import for_service

ROWS = 1003
NEGATIVES = {"item_features": ["item_id"], "negative_label": 0, "start_num": 3, "seed": 1}
SHUFFLED = {"shuffle": True, "seed": 2, "shuffle_blocks": 3}


@pytest.fixture
def data(convert, small_pieces, monkeypatch):
    monkeypatch.setattr("tfdata_kit.pipeline.user_functions.RECORDS_PER_BLOCK", 50)
    monkeypatch.setattr("tfdata_kit.pipeline.scheduling.Schedule.records_per_block", 50)
    monkeypatch.setattr("tfdata_kit.pipeline.randomness._RECORDS_PER_WINDOW_BLOCK", 40)
    rows = "".join(f"{n},{n % 2},{n % 37},{n % 3}\n" for n in range(ROWS))
    return convert("n,label,item_id,actions\n" + rows, shards=3).output


def numbers(iterator, batches=None):
    return [n for batch in itertools.islice(iterator, batches) for n in batch["n"].numpy().tolist()]


def is_small(path):
    with zipfile.ZipFile(path) as archive:
        return "input/iterator" not in archive.namelist()


def restored(dataset, path):
    iterator = iter(dataset)
    tk.Checkpoint(iterator).restore(path)
    return iterator


def batched(records, **options):
    return records.to_batches(16, features="n", weight=False, **options)


def even(record):
    return tk.filter_by_value(record, "label", "eq", 0)


def sampled(record):
    return tk.negative_sample(record, 0.5, seed=3)


CARRIED = {
    "shuffled": lambda d: batched(tk.PBDataset(d), **SHUFFLED),
    "transforms": lambda d: batched(
        tk.PBDataset(d).instance_reweight("1", "1:3:1").downsample({0: 0.5}, seed=1), **SHUFFLED
    ),
    "filter": lambda d: batched(tk.PBDataset(d).filter(even)),
    "random filter": lambda d: batched(tk.PBDataset(d).filter(sampled), **SHUFFLED),
    "blocks": lambda d: batched(tk.PBDataset(d).map_blocks(tf.identity).filter_blocks(sampled)),
    "functions of whole blocks": lambda d: batched(
        tk.PBDataset(d)
        .map_blocks(lambda block: block[::-1])
        .filter(even)
        .filter_blocks(lambda block: tf.range(tf.size(block)) % 3 > 0)
    ),
    "repeated": lambda d: batched(tk.PBDataset(d), **SHUFFLED).repeat(3).prefetch(2),
    "repeated, then filtered": lambda d: batched(tk.PBDataset(d).repeat(3).filter(sampled)),
    "encoded": lambda d: tk.load(
        d,
        encode=tk.Encoder.fit(d, {"n": tk.features.Numeric()}),
        keep="n",
        batch_size=16,
        **SHUFFLED,
    ).map(lambda x: {"n": x["raw_n"]}),
    "ragged": lambda d: batched(tk.PBDataset(d), ragged="n", **SHUFFLED).map(
        lambda x: {"n": x["n"].flat_values}
    ),
    "cached": lambda d: batched(tk.PBDataset(d), cache=f"{d}.cache", **SHUFFLED),
}


@pytest.mark.parametrize("name", quick_first(list(CARRIED), 2))
def test_a_chain_of_small_checkpoints_gives_the_unbroken_order(data, tmp_path, name):
    unbroken = CARRIED[name](data)
    first, second = numbers(iter(unbroken)), numbers(iter(unbroken))
    path = tk.Checkpoint(iter(CARRIED[name](data))).save(tmp_path)
    read = []
    for steps in (7, 11, 1, 60):
        iterator = restored(CARRIED[name](data), path)
        read += numbers(iterator, steps)
        assert is_small(tk.Checkpoint(iterator).save(tmp_path))
    dataset = CARRIED[name](data)
    assert (read + numbers(restored(dataset, path)), numbers(iter(dataset))) == (first, second)


def test_the_size_does_not_depend_on_the_windows(written, tmp_path):
    path = written({"n": np.arange(200_000), "x": np.random.default_rng(0).random(200_000)})
    iterator = iter(tk.load(path, shuffle=True))
    next(iterator)
    tk.Checkpoint(iterator).save(tmp_path / "a.tdk")
    assert (tmp_path / "a.tdk").stat().st_size < 4000
    assert numbers(restored(tk.load(path, shuffle=True), tmp_path / "a.tdk")) == numbers(iterator)


def test_without_a_seed_each_pass_on_the_service_is_still_another(data):
    tf.random.set_seed(None)
    dataset = tk.load(data, shuffle=True)
    assert numbers(iter(for_service(dataset))) != numbers(iter(for_service(dataset)))


@pytest.mark.parametrize("name", quick_first(["transforms", "filter", "random filter"]))
def test_a_long_pass_is_not_read_again(data, tmp_path, monkeypatch, name):
    monkeypatch.setattr("tfdata_kit.pipeline.resuming.cursor.MOST_BYTES_READ_AGAIN", 0)
    everything = numbers(iter(CARRIED[name](data)))
    steps = len(everything) * 9 // 10 // 16
    iterator = iter(CARRIED[name](data))
    start = tk.Checkpoint(iterator).save(tmp_path / "start")
    numbers(iterator, steps)
    # Nothing has noted how far the source is, so this holds TensorFlow's state.
    assert not is_small(tk.Checkpoint(iterator).save(tmp_path / "own"))
    iterator = restored(CARRIED[name](data), start)
    numbers(iterator, steps)
    assert is_small(path := tk.Checkpoint(iterator).save(tmp_path / "late"))
    numbers(iterator)

    inflated, read_block = [], shards.read_block
    monkeypatch.setattr(shards, "read_block", lambda *a: inflated.append(a) or read_block(*a))
    assert numbers(restored(CARRIED[name](data), path)) == everything[16 * steps :]
    assert sum(block.records for _, _, block, _ in set(inflated)) < ROWS / 2


def test_reading_in_a_function_is_noticed(data, tmp_path):
    everything = numbers(iter(CARRIED["shuffled"](data)))
    iterator = iter(CARRIED["shuffled"](data))
    iterator.get_next_as_optional().get_value()
    assert is_small(first := tk.Checkpoint(iterator).save(tmp_path / "first"))
    for is_captured in (False, True):
        iterator = restored(CARRIED["shuffled"](data), first)
        step = tf.function(
            lambda given, own=iterator.get_next: own() if given is None else next(given)
        )
        step(None if is_captured else iterator), step(None if is_captured else iterator)
        assert not is_small(path := tk.Checkpoint(iterator).save(tmp_path / "second"))
        assert numbers(restored(CARRIED["shuffled"](data), path)) == everything[48:]


@pytest.mark.parametrize(
    "reader",
    quick_first(
        [
            lambda once: lambda: [once.reduce(0, lambda n, _: n) for _ in range(2)],
            lambda once: lambda: once.reduce(0, lambda n, _: n),
            lambda once: lambda: [iter(once), iter(once)],
            lambda once: lambda: list(tf.data.Dataset.zip(once, once)),
            lambda once: functools.partial(numbers, iter(once.repeat()), 130),
        ]
    ),
)
def test_another_reader_between_rounds_is_noticed(data, tmp_path, reader):
    once = CARRIED["shuffled"](data)
    read = reader(once)
    iterator = iter(once.repeat(4))
    numbers(iterator, 3), read(), numbers(iterator, 140)
    path = tk.Checkpoint(iterator).save(tmp_path)
    again = restored(CARRIED["shuffled"](data).repeat(4), path)
    assert numbers(again, 40) == numbers(iterator, 40)


def test_a_map_that_may_change_the_order_keeps_tensorflows_state(data, tmp_path):
    options = tf.data.Options()
    options.deterministic = False
    for dataset in (
        batched(tk.PBDataset(data).with_options(options)).map(lambda x: x, 4),
        batched(tk.PBDataset(data)).map(lambda x: x, 4, deterministic=False),
    ):
        next(iterator := iter(dataset))
        assert not is_small(tk.Checkpoint(iterator).save(tmp_path))


def test_a_filter_that_may_decide_otherwise_keeps_tensorflows_state(data, tmp_path):
    limit = tf.Variable(0)
    iterator = iter(batched(tk.PBDataset(data).filter(lambda r: tf.strings.length(r) > limit)))
    next(iterator)
    assert not is_small(tk.Checkpoint(iterator).save(tmp_path))


def team(data, workers, **options):
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "remainder=")
        shares = [{"shard_index": i, "shard_num": workers} for i in range(workers)]
        return [tk.load(data, features="n", **share, **options) for share in shares]


@pytest.mark.filterwarnings("ignore:remainder=")
@pytest.mark.parametrize("seed", quick_first(list(range(40)), 4))
def test_the_rest_of_an_epoch_is_what_no_worker_has_taken(data, tmp_path, seed):
    draw = random.Random(seed)
    remainder = ("keep", "pad", "drop", "keep")[seed % 4]
    options = {"remainder": remainder} | (SHUFFLED if seed % 3 else {})
    counts = [draw.randint(1, 5) for _ in range(3)]
    sizes = {workers: draw.choice([1, 7, 16, 50]) for workers in counts}
    left, path = set(range(ROWS)), None
    for stage, workers in enumerate(counts):
        datasets = team(data, workers, batch_size=sizes[workers], **options)
        if not stage:  # The second pass, whose key is not the first one.
            list(map(iter, datasets))
        iterators = [restored(d, path) if path else iter(d) for d in datasets]
        most = -(-len(left) // workers // sizes[workers])
        steps = draw.choice([0, most, *draw.choices(range(most + 1), k=4)]) if stage < 2 else None
        each = [numbers(iterator, steps) for iterator in iterators]
        path = tk.Checkpoint(draw.choice(iterators)).save(tmp_path / str(stage))
        read = collections.Counter(itertools.chain(*each))
        repeats = read.total() - len(left & read.keys())
        is_same_team = stage and workers == counts[stage - 1]
        assert repeats < (workers if remainder == "pad" else 1), stage
        assert read.keys() <= left or (remainder == "pad" and workers in counts[:stage]), stage
        assert remainder == "keep" or len(set(map(len, each))) == 1 or is_same_team
        left -= read.keys()
    assert len(left) < (counts[-1] if remainder == "drop" else 1)
    # The next epoch is an ordinary one.
    ordinary = team(data, counts[-1], batch_size=sizes[counts[-1]], **options)[0]
    iter(ordinary), iter(ordinary)
    assert numbers(iter(datasets[0])) == numbers(iter(ordinary))


def test_one_checkpoint_serves_the_same_workers_exactly(data, tmp_path):
    iterators = list(map(iter, team(data, 3, batch_size=16, **SHUFFLED)))
    for iterator in iterators:
        numbers(iterator, 5)
    path = tk.Checkpoint(iterators[1]).save(tmp_path)
    again = [restored(dataset, path) for dataset in team(data, 3, batch_size=16, **SHUFFLED)]
    assert list(map(numbers, again)) == list(map(numbers, iterators))


def test_other_workers_under_repeat(data, tmp_path):
    def repeating(workers, remainder):
        return [
            d.repeat() for d in team(data, workers, batch_size=16, remainder=remainder, **SHUFFLED)
        ]

    iterators = list(map(iter, repeating(2, "pad")))
    taken = [numbers(iterator, 32 + 10)[502:] for iterator in iterators]
    path = tk.Checkpoint(iterators[0]).save(tmp_path)
    left = set(range(ROWS)).difference(*taken)
    with pytest.warns(tk.DataWarning, match=f"repeats . records? of {len(left)}"):
        iterators = [restored(dataset, path) for dataset in repeating(3, "pad")]
    assert {n for iterator in iterators for n in numbers(iterator, 15)} == left
    assert {n for iterator in iterators for n in numbers(iterator, 21)} == set(range(ROWS))

    numbers(iterator := iter(repeating(2, "keep")[0]), 40)
    with pytest.raises(tk.DataError, match="repeat has left each elsewhere"):
        restored(repeating(3, "keep")[0], tk.Checkpoint(iterator).save(tmp_path))


@pytest.mark.parametrize(
    ("build", "reason"),
    [
        (lambda records: batched(records, shuffle=True), "it had another seed"),
        (lambda records: batched(records.filter(even)), "hides how far the others had read"),
        (lambda records: batched(records.negative_gen(1, **NEGATIVES)), "that worker's own state"),
    ],
)
def test_what_hides_the_others_is_refused_but_for_an_epochs_end(data, tmp_path, build, reason):
    def worker(index, count):
        return build(tk.PBDataset(data, shard_index=index, shard_num=count))

    tf.random.set_seed(None)
    old = worker(0, 2)
    next(iterator := iter(old))
    with pytest.raises(tk.DataError, match=f"another number of workers, and .*{reason}"):
        restored(worker(2, 3), tk.Checkpoint(iterator).save(tmp_path))
    numbers(iterator)
    rest = numbers(restored(worker(2, 3), tk.Checkpoint(iter(old)).save(tmp_path)))
    assert set(rest) == set(numbers(iter(worker(2, 3))))


def test_every_new_worker_starts_with_the_saved_pool(data, tmp_path):
    def worker(index, count):
        return tk.PBDataset(data, shard_index=index, shard_num=count).negative_gen(1, **NEGATIVES)

    old, new = worker(0, 2), worker(2, 3)
    numbers(iter(batched(old)))
    restored(batched(new), tk.Checkpoint(iter(batched(old))).save(tmp_path))
    assert new.item_pool.channels() == old.item_pool.channels() != []


def fixture_pipeline(index, count):
    share = {"shard_index": index, "shard_num": count}
    records = tk.PBDataset(FIXTURES / "release_0_1_0/datasets/clicks", **share)
    return records.to_batches(4, features="n", shuffle=True, seed=2)


def test_format_2_still_opens():
    """It is of the second of three workers, who had taken over from two."""
    tf.random.set_seed(None)
    expected = json.loads((FIXTURES / "checkpoint_v2" / "rest.json").read_text())
    for count, rests in expected.items():
        datasets = [fixture_pipeline(index, int(count)) for index in range(int(count))]
        again = [restored(dataset, FIXTURES / "checkpoint_v2") for dataset in datasets]
        assert [[plain(batch["n"]) for batch in iterator] for iterator in again] == rests
