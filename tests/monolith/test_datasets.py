"""`Transform` objects, windows, and the modules that programs import from."""

import importlib

import pytest
import tensorflow as tf

import tfdata_kit as tk
from tests.support import listed, plain
from tests.transforms.samples import TYPES, Sample, dataset, decode, read
from tfdata_kit.monolith.transform import transforms as t

SAMPLES = [Sample((n % 2,), actions=(n % 3,), item=n, chnid=n) for n in range(12)]


def fids(*items):
    return [2 << 54 | item for item in items]


@pytest.mark.parametrize("kind", TYPES)
@pytest.mark.parametrize(
    ("transform", "kept"),
    [
        (t.FilterByFid(fids(1, 2, 3), fids(2)), [1, 3]),
        (t.FilterByAction([0]), [0, 3, 6, 9]),
        (t.FilterByValue("chnid", "between", [9, 11]), [9, 10]),
        (t.Compose([]), list(range(12))),
        (t.Compose([t.FilterByLabel([1]), t.Compose([t.FilterByAction([0, 1])])]), [1, 3, 7, 9]),
        (t.LogicalOr(t.FilterByAction([0]), t.FilterByFid(select_fids=fids(3))), [0, 3, 6, 9]),
        (t.LogicalOr(t.FilterByFid(fids(1)), t.FilterByFid(fids(2))), [1, 2]),
    ],
    ids=repr,
)
def test_what_transforms_keep(kind, transform, kept):
    transformed = dataset(kind, SAMPLES).transform(transform)
    assert [sample.item for sample in read(kind, transformed)] == kept
    assert transformed.stats()[0]["dropped"] == 12 - len(kept)


def test_add_label_always_acts_and_later_transforms_see_it(read_in_mode):
    either = t.LogicalOr(t.FilterByAction([0]), t.AddLabel("1::1.0", -1, 0.5))
    both = t.Compose([either, t.FilterByLabel([9, 1])])
    records = read_in_mode(
        lambda: tk.TransformDataset(dataset("instance", SAMPLES), both, "instance")
    )
    assert [decode("instance", record).item for record in records] == [1, 4, 7, 10]
    with pytest.raises(tk.UsageError, match="neither a Compose nor"):
        t.LogicalOr(both, either)
    with pytest.raises(tk.UsageError, match="takes a Transform"):
        dataset("instance", SAMPLES).transform([both])


def test_draws_do_not_depend_on_blocks():
    random = t.Compose([t.FilterByLabel([1]), t.AddLabel("9::0.5", 0, 1, seed=1)])
    first, second = (
        listed(dataset("example", SAMPLES * 5, size).transform(random)) for size in (3, 50)
    )
    assert first == second
    assert {decode("example", record).labels[1] for record in first} == {0, tk.INVALID_LABEL}


def ragged(n):
    return tf.RaggedTensor.from_row_lengths(tf.range(n + 1), [n, 1])


def counting(count, function):
    return tf.data.Dataset.range(count).map(function)


def test_cache_one(read_in_mode):
    assert read_in_mode(lambda: tk.CacheOneDataset(tf.data.Dataset.range(1, 3))) == [
        (1, False),
        (2, True),
    ]
    assert read_in_mode(lambda: tk.CacheOneDataset(tf.data.Dataset.range(0))) == []


def test_cache_one_takes_any_structure():
    elements = counting(2, lambda n: ({"a": n, "b": ragged(n)}, tf.zeros([n])))
    cached = tk.CacheOneDataset(elements)
    assert list(map(plain, cached)) == list(zip(map(plain, elements), [False, True], strict=True))
    assert (len(cached), cached.element_spec[0]) == (2, elements.element_spec)


def test_merged_window(read_in_mode):
    [joined] = read_in_mode(lambda: counting(3, lambda n: tf.fill([4, 3], n)).merged_window())
    assert joined.tolist() == [[0] * 3] * 4 + [[1] * 3] * 4
    uneven = read_in_mode(lambda: counting(5, lambda n: tf.range(n // 2)).merged_window(2, False))
    assert [own.tolist() for own in uneven] == [[], [0, 0], [0, 1]]


def test_merged_window_of_structures():
    assert counting(2, lambda n: tf.zeros([4, 3])).merged_window().element_spec.shape == [8, 3]
    assert list(map(plain, counting(2, ragged).merged_window())) == [[[], [0], [0], [1]]]
    pairs = counting(2, lambda n: (n[None], {"r": ragged(n)})).merged_window()
    assert list(map(plain, pairs)) == [([0, 1], {"r": [[], [0], [0], [1]]})]
    with pytest.raises(tk.UsageError, match="joins dense or ragged batches"):
        tf.data.Dataset.range(2).merged_window()


RANDOM = t.Compose([t.AddLabel("9::0.5", 0, 1, seed=1), t.FilterByLabel([9, 0])])


@pytest.mark.parametrize(
    "build",
    [
        lambda records: records.transform(RANDOM).batch(4),
        lambda records: tk.CacheOneDataset(records.to_batches(9, ragged="label")),
        lambda records: records.to_batches(4, ragged="label", shuffle=True, seed=1).merged_window(
            3
        ),
    ],
)
def test_each_resumes_exactly(build, written, tmp_path):
    path = written({"n": range(40), "label": [1] * 40})
    everything = list(map(plain, build(tk.PBDataset(path))))
    checkpoint = tk.Checkpoint(iter(build(tk.PBDataset(path))))
    for taken in range(len(everything) + 1):
        checkpoint.save(tmp_path)
        tk.Checkpoint(again := iter(build(tk.PBDataset(path)))).restore(tmp_path)
        assert list(map(plain, again)) == everything[taken:]
        next(checkpoint.iterator, None)
    assert len(everything) > 2


@pytest.mark.parametrize("module", ["datasets", "feature_utils"])
def test_monoliths_modules_have_the_same_things(module):
    own = importlib.import_module(f"tfdata_kit.monolith.{module}")
    assert getattr(tk.monolith, module) is own
    for name in set(own.__all__) - {"distribute", "merged_window"}:
        assert getattr(own, name) is getattr(tk, name) is getattr(tk.monolith, name)


def test_cache_one_keeps_its_element_when_the_next_one_fails():
    numbers = tf.data.Dataset.from_tensor_slices([1, 2, float("nan"), 4])
    checked = numbers.map(lambda x: tf.debugging.check_numerics(x, "x"))
    pairs = tk.CacheOneDataset(checked).ignore_errors()
    assert list(pairs.as_numpy_iterator()) == [(1, False), (2, False), (4, True)]
