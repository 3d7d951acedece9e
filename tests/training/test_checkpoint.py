import errno
import itertools
import shutil
import zipfile

import keras
import numpy as np
import pytest
import tensorflow as tf

import tfdata_kit as tk
from tests.support import FIXTURES, listed, plain
from tfdata_kit.catalog import shards

ROWS = 120
NEGATIVES = {"item_features": ["item_id"], "negative_label": 0, "start_num": 3, "seed": 1}


def table(rows=ROWS):
    lines = (f"{i},{i % 2},{i * 7 % 50},{i % 3},{'ab'[i % 5 > 2]}\n" for i in range(rows))
    return "n,label,item_id,actions,data_source\n" + "".join(lines)


@pytest.fixture
def data(convert, record_file, small_pieces, tmp_path):
    converted = convert(table(), shards=3).output
    records = listed(tk.PBDataset(converted))
    for i in range(3):
        record_file(records[i::3], f"files/{i}.tfrecord.gz")
    return converted, str(tmp_path / "files" / "*")


def flows(source):
    first, second = (source.split_flow(["a", "b"], i) for i in (0, 1))
    return first.merge_flow([second])


def shuffled(source, size):
    return source.to_batches(size, weight=False, shuffle=True, seed=2, shuffle_blocks=2)


def sampled(record):
    return tk.negative_sample(record, 0.5, seed=3)


WITHOUT_POOL = {
    "load": lambda d, f: tk.load(d, batch_size=25),
    "shuffled load": lambda d, f: tk.load(d, batch_size=25, shuffle=True, seed=1, shuffle_blocks=2),
    "repeated": lambda d, f: tk.load(d, batch_size=50, shuffle=True, seed=1).repeat(2),
    "a share": lambda d, f: tk.load(d, batch_size=20, shard_index=1, shard_num=2),
    "repeated records": lambda d, f: shuffled(tk.PBDataset(d).repeat(3), 70),
    "cached": lambda d, f: tk.load(
        d, features="n", batch_size=25, shuffle=True, seed=1, cache=f"{d}.cache"
    ),
    "mapped": lambda d, f: shuffled(tk.PBDataset(d).map(tf.identity), 25).map(lambda x: x["n"]),
    "shuffled transforms": lambda d, f: shuffled(
        tk.PBDataset(d).instance_reweight("1", "1:3:1").downsample({0: 0.5}, seed=1), 40
    ),
    "files": lambda d, f: tk.PBDataset([f], buffer_size=500).batch(25),
    "parsed files": lambda d, f: tk.PBDataset([f], buffer_size=500).to_batches(25),
    "shuffled files": lambda d, f: shuffled(tk.PBDataset([f]), 40),
    "files by record": lambda d, f: tk.PBDataset([f], shard_index=1, shard_num=5).batch(9),
    "dynamic": lambda d, f: tk.PBDataset([f], enable_dynamic_sharding=True).batch(25),
    "interleaved": lambda d, f: tk.PBDataset([f], use_data_service=True, cycle_length=2).batch(25),
    "stock shuffle": lambda d, f: tk.PBDataset(d).shuffle(30, seed=1).batch(35),
    "reweighted": lambda d, f: tk.PBDataset(d).instance_reweight("1", "1:3:1,2:0:0").batch(40),
    "downsampled": lambda d, f: tk.PBDataset(d).downsample({0: 0.5}, seed=1).repeat(2).batch(50),
    "flows": lambda d, f: flows(tk.PBDataset(d)).batch(35),
    "random filter": lambda d, f: tk.PBDataset(d).filter(sampled).batch(25),
    "shuffled filter": lambda d, f: shuffled(tk.PBDataset(d).filter(sampled), 25),
    "random block filter": lambda d, f: tk.PBDataset(d).filter_blocks(sampled).batch(25),
}
WITH_POOL = {
    "negatives": lambda d, f: tk.PBDataset(d).negative_gen(2, **NEGATIVES).batch(50).prefetch(2),
    "shuffled negatives": lambda d, f: shuffled(
        tk.PBDataset([f], buffer_size=500).negative_gen(
            2, sampling="frequency", exclude_seen_by="actions", max_item_num=30, **NEGATIVES
        ),
        80,
    ),
    "catalogue": lambda d, f: (
        tk.PBDataset(d).negative_gen(1, catalogue=tk.PBDataset(d), **NEGATIVES).batch(70)
    ),
}


def rest(iterator):
    return [plain(batch) for batch in iterator]


@pytest.mark.parametrize("name", [*WITHOUT_POOL, *WITH_POOL])
@pytest.mark.slow
def test_every_pipeline_resumes_at_every_step(data, tmp_path, name):
    build = (WITHOUT_POOL | WITH_POOL)[name]
    unbroken = build(*data)
    first_epoch, second_epoch = rest(unbroken), rest(unbroken)
    assert len(first_epoch) > 2

    iterator = iter(build(*data))
    own, stock = tk.Checkpoint(iterator), tf.train.Checkpoint(iterator=iterator)
    steps = range(len(first_epoch) + 2)  # The last save is of an iterator that has ended.
    for step in steps:
        own.save(tmp_path / f"own{step}")
        if name in WITHOUT_POOL:
            stock.write(tmp_path / f"stock{step}")
        next(iterator, None)

    dataset = build(*data)
    for step in reversed(steps):
        iterator = iter(dataset)
        tk.Checkpoint(iterator).restore(tmp_path / f"own{step}")
        assert (rest(iterator), rest(dataset)) == (first_epoch[step:], second_epoch), step
        if name in WITHOUT_POOL:
            iterator = iter(dataset)
            tf.train.Checkpoint(iterator=iterator).read(str(tmp_path / f"stock{step}"))
            assert rest(iterator) == first_epoch[step:], step


@pytest.mark.parametrize("name", WITH_POOL)
def test_a_stock_checkpoint_refuses_pools(data, tmp_path, name):
    iterator = iter(WITH_POOL[name](*data))
    with pytest.raises(tf.errors.FailedPreconditionError, match="TdkNegatives"):
        tf.train.Checkpoint(iterator=iterator).write(tmp_path / "stock")


def test_indexed_data_is_not_read_again(convert, small_pieces, tmp_path, monkeypatch):
    path = convert(table(20_000)).output
    iterator = tk.load(path, batch_size=100).as_numpy_iterator()
    list(itertools.islice(iterator, 180))
    tk.Checkpoint(iterator).save(tmp_path)
    iterator = tk.load(path, batch_size=100).as_numpy_iterator()
    inflated, read_block = [], shards.read_block
    monkeypatch.setattr(shards, "read_block", lambda *a: inflated.append(a[2]) or read_block(*a))
    tk.Checkpoint(iterator).restore(tmp_path)
    assert np.concatenate([batch["n"] for batch in iterator]).tolist() == list(range(18000, 20000))
    assert sum(block.records for block in set(inflated)) <= 2100


def test_files_that_come_later_do_not_move_the_position(data, record_file, tmp_path):
    iterator = iter(WITHOUT_POOL["dynamic"](*data))
    read = [*next(iterator).numpy(), *next(iterator).numpy()]
    tk.Checkpoint(iterator).save(tmp_path)
    everything = listed(tk.PBDataset(data[1]))
    record_file(everything[:3], "files/00.tfrecord")
    record_file(everything[:5], "files/9.tfrecord")
    iterator = iter(WITHOUT_POOL["dynamic"](*data))
    tk.Checkpoint(iterator).restore(tmp_path)
    assert read + [r for batch in iterator for r in batch.numpy()] == everything + everything[:5]


def test_what_does_not_fit_is_refused(data, convert, tmp_path):
    def build(path=data[0], neg_num=2, size=8, layout=(), **options):
        return (
            tk.PBDataset(path, **options)
            .negative_gen(neg_num, **NEGATIVES)
            .to_batches(size, weight=False, **dict(layout))
        )

    next(iterator := iter(build()))
    path = tk.Checkpoint(iterator, weights=tf.Variable([1.0, 2])).save(tmp_path / "a")
    for dataset, weights, reason in [
        (build(convert(table(ROWS + 1)).output), [0.0, 0], "record_count was 120"),
        (build(convert(table().replace("b", "c").replace("lac", "lab")).output), [0.0, 0], "sum"),
        (build(size=9), [0.0, 0], "batch_size was 8, and is now 9"),
        (build(layout={"missing": 1}), [0.0, 0], "missing was"),
        (build(layout={"schema": {"n": "int64"}}), [0.0, 0], "schema was"),
        (build(neg_num=3), [0.0, 0], "negative_gen: neg_num was 2, and is now 3"),
        (build(fields=tk.Fields(label="actions")), [0.0, 0], "fields was"),
        (build(shard_num=2), [0.0, 0], "shard_num was 1"),
        (tk.load(data[0]), [0.0, 0], "its pipeline had .*'negative_gen'"),
        (build().skip(1).batch(2), [0.0, 0], "other steps or options"),
        (build(), [0.0], r"float32\[2\], and is float32\[1\]"),
    ]:
        variable = tf.Variable(weights)
        with pytest.raises(tk.DataError, match=f"does not fit: .*{reason}"):
            tk.Checkpoint(iter(dataset), weights=variable).restore(path)
        assert variable.numpy().tolist() == weights
    moved = shutil.move(data[0], tmp_path / "moved")
    variable = tf.Variable([0.0, 0])
    tk.Checkpoint(iter(build(moved)), weights=variable).restore(path)
    assert variable.numpy().tolist() == [1, 2]


@pytest.mark.parametrize(
    ("method", "version"), [(zipfile.ZIP_STORED, "Infinity"), (zipfile.ZIP_LZMA, 2)]
)
def test_an_odd_archive_is_refused(method, version, tmp_path):
    with zipfile.ZipFile(tmp_path / "a.tdk", "w", method) as archive:
        archive.writestr("checkpoint.json", f'{{"format_version": {version}}}')
    with pytest.raises(tk.DataError, match="is damaged"):
        tk.Checkpoint(iter(tf.data.Dataset.range(3))).restore(tmp_path / "a.tdk")


def test_a_damaged_or_newer_file_is_refused(tmp_path):
    checkpoint = tk.Checkpoint(iter(tf.data.Dataset.range(3)), x=tf.Variable(b"abcdefgh"))
    checkpoint.save(tmp_path / "a.tdk")
    content = (tmp_path / "a.tdk").read_bytes()
    for damaged in (content[:-30], content.replace(b"abcdefgh", b"abcdefgi")):
        (tmp_path / "a.tdk").write_bytes(damaged)
        with pytest.raises(tk.DataError, match="is damaged"):
            checkpoint.restore(tmp_path / "a.tdk")
    with zipfile.ZipFile(tmp_path / "a.tdk", "w") as archive:
        archive.writestr("checkpoint.json", '{"format_version": 99}')
    with pytest.raises(tk.DataError, match="Upgrade"):
        checkpoint.restore(tmp_path / "a.tdk")


def test_a_failed_save_keeps_the_last_one(tmp_path, monkeypatch):
    checkpoint = tk.Checkpoint(iter(tf.data.Dataset.range(3)))
    checkpoint.values["epoch"] = 1
    checkpoint.save(tmp_path)
    checkpoint.values["epoch"] = 2
    monkeypatch.setattr("os.fsync", lambda _: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        checkpoint.save(tmp_path)
    checkpoint.restore(tmp_path)
    assert (checkpoint.values, len(list(tmp_path.iterdir()))) == ({"epoch": 1}, 1)


def test_an_optimizer_is_built_for_its_state(tmp_path):
    def parts():
        model = keras.Sequential([keras.Input((1,)), keras.layers.Dense(1)])
        return {"model": model, "optimizer": keras.optimizers.Adam()}

    old, new = parts(), parts()
    old["optimizer"].apply([tf.ones([1, 1]), tf.ones([1])], old["model"].trainable_variables)
    tk.Checkpoint(iter(tf.data.Dataset.range(3)), **old).save(tmp_path)
    tk.Checkpoint(iter(tf.data.Dataset.range(3)), **new).restore(tmp_path)
    for name in old:
        assert plain(new[name].variables) == plain(old[name].variables)


def test_stateful_random_ops_draw_a_warning():
    noisy = tf.data.Dataset.range(3).map(lambda _: tf.random.uniform([]))
    with pytest.warns(tk.DataWarning, match="RandomUniform"):
        tk.Checkpoint(iter(noisy))


def fixture_pipeline():
    records = tk.PBDataset(FIXTURES / "checkpoint_v1" / "dataset").negative_gen(2, **NEGATIVES)
    return records.to_batches(16, features=["n", "item_id"], weight=False, shuffle=True, seed=2)


def test_format_1_still_opens():
    tf.random.set_seed(None)
    unbroken, dataset, step = fixture_pipeline(), fixture_pipeline(), tf.Variable(0)
    iterator = iter(dataset)
    tk.Checkpoint(iterator, step=step).restore(FIXTURES / "checkpoint_v1")
    assert int(step) == 2
    assert (rest(iterator), rest(dataset)) == (rest(unbroken)[2:], rest(unbroken))


@pytest.mark.parametrize("options", [{}, {"enable_dynamic_sharding": True}], ids=str)
def test_a_rewritten_file_of_the_same_size_is_noticed(record_file, tmp_path, options):
    records = [tk.Instance(fid=[n]) for n in range(1000)]
    path = record_file(records)
    iterator = iter(tk.PBDataset([path], buffer_size=500, **options))
    next(iterator)
    saved = tk.Checkpoint(iterator).save(tmp_path)
    record_file(records[::-1], path)
    iterator = iter(tk.PBDataset([path], buffer_size=500, **options))
    tk.Checkpoint(iterator).restore(saved)
    with pytest.raises(tf.errors.DataLossError, match="has changed since"):
        list(iterator)


def test_the_same_options_in_another_form_fit(data, tmp_path):
    def checkpoint(path, features):
        options = {"normalize": True, "missing": {"n": float("nan")}, "statistics_from": path}
        return tk.Checkpoint(iter(tk.load(path, features=features, **options)))

    saving = checkpoint(data[0], ["n"])
    saving.values["loss"] = np.float32(0.5)
    assert saving.save(tmp_path / "new") == str(tmp_path / "new" / "checkpoint.tdk")
    (tmp_path / "elsewhere").mkdir()
    restoring = checkpoint(shutil.move(data[0], tmp_path / "elsewhere"), ("n",))
    restoring.restore(tmp_path / "new")
    assert restoring.values == {"loss": 0.5}


def test_a_failed_write_names_the_file_and_keeps_the_earlier_one(tmp_path, monkeypatch):
    def no_room(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    checkpoint = tk.Checkpoint(iter(tf.data.Dataset.range(3)))
    saved = checkpoint.save(tmp_path)
    monkeypatch.setattr("os.fsync", no_room)
    with pytest.raises(OSError, match=f"Cannot write {saved}: No space.*earlier file.* is whole"):
        checkpoint.save(tmp_path)
    with pytest.raises(OSError, match="Cannot write .*a.pb: No space"):
        tk.RecordWriter(tmp_path / "a.pb").close()
    checkpoint.restore(saved)
    assert [path.name for path in tmp_path.iterdir()] == ["checkpoint.tdk"]
