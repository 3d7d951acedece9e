import collections

import pytest
import tensorflow as tf

import tfdata_kit as tk
from tests.support import shard_paths, stock_records


@pytest.fixture
def output(convert, small_pieces):
    return convert("id\n" + "".join(f"{i}\n" for i in range(500)), shards=2).output


def ids(records, **options):
    return [i for batch in records.to_batches(64, **options) for i in batch["id"].numpy().tolist()]


def test_it_is_a_dataset_of_single_records(output):
    records, stock = tk.PBDataset(output), stock_records(shard_paths(output))
    assert isinstance(records, tf.data.Dataset)
    assert records.element_spec == tf.TensorSpec([], tf.string)
    assert (len(records), list(records.as_numpy_iterator())) == (500, stock)
    assert [batch.numpy().tolist() for batch in records.batch(300)] == [stock[:300], stock[300:]]
    assert tf.function(lambda d: d.reduce(0, lambda n, _: n + 1))(records) == 500


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (lambda d: d.take(7), range(7)),
        (lambda d: d.skip(490), range(490, 500)),
        (lambda d: d.shard(5, 1), range(1, 500, 5)),
        (lambda d: d.repeat(2), [*range(500)] * 2),
        (lambda d: d.repeat().take(501), [*range(500), 0]),
        (lambda d: d.cache().prefetch(10).with_options(tf.data.Options()), range(500)),
        (lambda d: d.map(tf.identity).shuffle(1), range(500)),
    ],
)
def test_stock_methods_keep_the_schema_and_length(output, change, expected):
    records = change(tk.PBDataset(output))
    assert ids(records) == list(expected)
    assert len(records) == len(expected)
    shuffled = ids(records, shuffle=True, seed=1)
    assert shuffled != list(expected)
    assert sorted(shuffled) == sorted(expected)


def test_lengths_that_are_not_known_are_not_claimed(output):
    records = tk.PBDataset(output)
    assert records.filter(lambda _: True).to_batches(8).cardinality() == tf.data.UNKNOWN_CARDINALITY
    assert records.repeat().to_batches(8).cardinality() == tf.data.INFINITE_CARDINALITY
    assert not isinstance(records.map(tf.strings.length), tk.RecordDataset)


def test_a_misspelt_option_raises(output):
    with pytest.raises(TypeError, match="Did you mean 'label'"):
        tk.PBDataset(output).to_batches(8, lable="id")


def test_batches_keep_their_structure_in_python_and_in_a_function(convert):
    batches = tk.load(convert("b,a,y\n1,x,0\n2,z,1\n").output, label=["y"], batch_size=1)
    Pair = collections.namedtuple("Pair", "x y")
    for dataset in (batches, batches.map(lambda x, y: Pair(x, y))):
        stock = list(tf.data.Dataset.skip(dataset, 0))
        assert repr(list(dataset)) == repr(stock)
        assert repr(tf.function(lambda iterator: next(iterator)[1])(iter(dataset))) == repr(
            stock[0][1]
        )
