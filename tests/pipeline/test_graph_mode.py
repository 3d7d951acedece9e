"""A `tf.compat.v1.Session` gets what eager mode gets, from every source, transform and seed."""

import functools

import numpy as np
import pytest
import tensorflow as tf

import tfdata_kit as tk
from tests.compatibility import programs
from tests.compatibility.programs import files, instances, negatives, records
from tests.support import ROOT, listed, run_python

pytestmark = pytest.mark.filterwarnings(
    "ignore:remainder='drop'", "ignore:.* corrects its sampling"
)
v1 = tf.compat.v1


def plain_instances(start=0):
    serialized = [programs.instance(n).SerializeToString() for n in range(start, start + 30)]
    return tf.data.Dataset.from_tensor_slices(serialized)


def from_generator():
    once = (programs.instance(n).SerializeToString() for n in range(30))
    source = tf.data.Dataset.from_generator(
        lambda: once, output_signature=tf.TensorSpec([], tf.string)
    )
    first, second = (
        source.split_flow(programs.SOURCES, i, variant_type="instance") for i in (0, 1)
    )
    return first.merge_flow([second])


def with_exclude_fn():
    wanted = tf.constant(".*[ab].pb.*")
    return files("*.pb*", exclude_fn=lambda name: tf.strings.regex_full_match(name, wanted))


LEFT_OUT = ("long", "long_shuffled", "ragged", "kafka_group", "kafka_python", "files_share")
PIPELINES = {name: make for name, make in programs.PIPELINES.items() if name not in LEFT_OUT} | {
    "another_seed": lambda: records().downsample({0: 0.5}, seed=2).repeat(2),
    "stock_shuffle": lambda: PIPELINES["another_seed"]().shuffle(9, seed=1).repeat(2),
    "in_flat_map": lambda: tf.data.Dataset.range(2).flat_map(lambda _: PIPELINES["shuffled"]()),
    "repeated_shuffle": lambda: programs.PIPELINES["shuffled"]().repeat(2),
    "catalogue": lambda: negatives(records(), catalogue=tk.PBDataset("datasets/none")),
    "exclude_fn": with_exclude_fn,
    "generator": from_generator,
    "plain_merged": lambda: plain_instances().merge_flow([plain_instances(30)], 9, "instance"),
    "ignore_errors": lambda: records().ignore_errors(),
    "names_as_tensors": lambda: tk.DynamicMatchingFilesDataset(["files/*.pb*"]).flat_map(
        tk.FilePBDataset
    ),
    "parser": lambda: (
        files("a.pb")
        .batch(8)
        .map(
            lambda block: tk.parse_instances(
                block, dense_features=["label"], dense_feature_shapes=[1]
            )
        )
    ),
    "add_label": lambda: instances(
        files("a.pb").map(lambda r: tk.add_label(r, "1::0.5", 0, 1, seed=3)),
        list_length={"label": 2},
    ),
}


@functools.cache
def in_eager_mode(name):
    return listed(PIPELINES[name]())


@pytest.fixture(autouse=True)
def in_release(monkeypatch):
    monkeypatch.chdir(programs.RELEASE)
    programs.forget_global_seed()


@pytest.mark.parametrize("name", PIPELINES)
def test_the_same_elements(name, read_in_mode):
    found = read_in_mode(PIPELINES[name])
    assert found
    np.testing.assert_equal(found, in_eager_mode(name))


def test_each_run_of_the_initializer_is_the_next_pass():
    def make():
        return programs.batches(records().downsample({0: 0.5}, seed=1), shuffle=True, seed=1)

    eager = make().unbatch().batch(1000)
    with tf.Graph().as_default(), v1.Session() as session:
        iterator = v1.data.make_initializable_iterator(make().unbatch().batch(1000))
        element, passes = iterator.get_next(), []
        for _ in range(3):
            session.run(iterator.initializer)
            passes.append(session.run(element)["n"].tolist())
    assert passes == [listed(eager)[0]["n"].tolist() for _ in range(3)]
    assert passes[0] != passes[1]


def test_item_pools_are_saved_and_restored_by_ops(tmp_path):
    with tf.Graph().as_default(), v1.Session() as session:
        step, dataset = v1.train.get_or_create_global_step(), negatives(records())
        iterator = v1.data.make_initializable_iterator(dataset.batch(1000))
        saving = tk.save_item_pool(dataset.item_pool, step, tmp_path)
        restoring = tk.restore_item_pool(negatives(records()).item_pool, step, tmp_path)
        session.run([iterator.initializer, step.assign(7)])
        session.run(iterator.get_next())
        assert not list(tmp_path.iterdir())
        session.run(saving)
        assert [path.name for path in tmp_path.iterdir()] == ["model.ckpt-7_item_pool_0_0_1"]
        assert session.run(restoring) == 17


@pytest.mark.slow
def test_a_program_that_turns_tensorflow_2_off():
    code = """
import tensorflow as tf
tf.compat.v1.disable_v2_behavior()
from tests.pipeline.test_graph_mode import PIPELINES, programs
import os
os.chdir(programs.RELEASE)
iterator_of = tf.compat.v1.data.make_one_shot_iterator
elements = {name: iterator_of(make()).get_next() for name, make in PIPELINES.items()}
tf.compat.v1.get_default_graph().finalize()
with tf.compat.v1.Session() as session:
    for name, element in elements.items():
        count = 0
        try:
            while session.run(element) is not None:
                count += 1
        except tf.errors.OutOfRangeError:
            print(name, count)
"""
    result = run_python("-c", code, cwd=ROOT, text=True)
    expected = [f"{name} {len(in_eager_mode(name))}" for name in PIPELINES]
    assert result.stdout.splitlines() == expected, result.stderr[-3000:]
