"""No label, fill or statistic is made up or rounded without a word."""

import math

import numpy as np
import pytest

import tfdata_kit as tk
from tests.support import listed, tf_example

KINDS = {int: "int64_list", float: "float_list", bytes: "bytes_list"}


@pytest.fixture
def records(record_file):
    def records(*rows):
        lists = [{n: np.ravel(v).tolist() for n, v in row.items()} for row in rows]
        features = [{n: {KINDS[type(v[0])]: {"value": v}} for n, v in r.items()} for r in lists]
        return tk.PBDataset(record_file(map(tf_example, features), container="tfrecord"))

    return records


def only(batches):
    (batch,) = listed(batches)
    return batch


@pytest.mark.parametrize("label", [1, 0.5, b"yes"], ids=repr)
def test_a_missing_label_is_met_under_any_schema(records, convert, label):
    borrowed = convert(f"a,y\n1,{label.decode() if isinstance(label, bytes) else label}\n").output
    stated = {name: feature.type for name, feature in tk.read_manifest(borrowed).schema.items()}
    whole, gapped = records({"a": 1, "y": label}), records({"a": 1, "y": label}, {"a": 2})
    for schema in (borrowed, stated):
        assert only(whole.to_batches(label="y", schema=schema))[1].tolist() == [label]
        only(gapped.to_batches(label="y", schema=schema, missing={"y": label}))
        with pytest.warns(tk.DataWarning, match="The label 'y' has missing values"):
            only(gapped.to_batches(label="y", schema=schema))


def test_gaps_in_a_borrowed_schema_are_not_those_of_the_records(records, convert):
    schema = convert("a,y\n1,0.5\n2,\n").output
    only(records({"a": 1, "y": 1.0}).to_batches(label="y", schema=schema))
    with pytest.warns(tk.DataWarning, match="The label 'y' has missing values"):
        only(records({"a": 1, "y": math.nan}).to_batches(label="y", schema=schema))


@pytest.mark.parametrize("label", ["1", "0.5"])
def test_instances_keep_their_labels_and_slots_under_a_borrowed_schema(record_file, convert, label):
    schema = convert(f"slot_2,label\n3,{label}\n").output
    instances = tk.PBDataset(record_file([tk.Instance(fid=[2 << 54 | 7], label=[1])]))
    x, y = only(instances.to_batches(label="label", schema=schema))
    assert (x["slot_2"].tolist(), y.tolist()) == ([2 << 54 | 7], [1])


def test_a_gap_that_the_borrowed_schema_never_had(records, convert):
    schema, gapped = convert("a,b\n10,1\n30,2\n").output, records({"a": 5, "b": 5}, {"c": 1})
    options = {"schema": schema, "missing": "mean"}
    assert only(gapped.to_batches(features="a", **options))["a"].tolist() == [5, 20]
    assert only(gapped.to_batches(stack=True, **options))[1].tolist() == [20, 1.5]
    assert only(gapped.to_batches(stack=True, normalize=True, **options))[1].tolist() == [0, 0]
    with pytest.warns(tk.DataWarning, match="'b' has missing values.*read as 2"):
        assert only(gapped.to_batches(**options))["b"].dtype == np.int64


@pytest.mark.parametrize("fills", [[7, 9], [7, 9.5]], ids=str)
def test_each_position_has_its_own_fill(records, fills):
    batch = only(records({"v": [1, 2]}, {"n": 1}).to_batches(features="v", missing=fills))
    assert batch["v"].tolist() == [[1, 2], fills]


def test_statistics_of_joined_datasets(convert):
    paths = [convert(f"x\n{low}\n{low + 2}\n").output for low in (0.5, 100.5)]
    low, high = map(tk.PBDataset, paths)
    for joined in (low.merge_flow([high]), low.concatenate(high)):
        with pytest.warns(tk.DataWarning, match="statistics of 'x' are those of the first"):
            joined.to_batches(normalize=True)
        x = only(joined.to_batches(normalize=True, statistics_from=paths))["x"]
        assert (x.mean(), x.std()) == pytest.approx((0, 1), abs=1e-6)
    low.concatenate(low).to_batches(normalize=True)


@pytest.mark.parametrize("unit", ["e200", "e-200"])
def test_a_variance_beyond_float64_is_refused(convert, unit):
    with pytest.raises(tk.UsageError, match="variance of 'x' is beyond float64"):
        tk.load(convert(f"x\n1{unit}\n3{unit}\n").output, normalize=True)


def test_statistics_of_no_values(convert):
    path = convert("x,n\n,1\n", types={"x": "float32"}).output
    with pytest.warns(tk.DataWarning, match="no mean of 'x'"):
        tk.load(path, missing="mean")
    with pytest.warns(tk.DataWarning, match="'x' are of no values"):
        tk.load(path, normalize=True)


def test_infinities_under_normalize(records, convert):
    path = convert("x\n1.5\ninf\n2.5\n").output
    with pytest.warns(tk.DataWarning, match="'x' has 1 infinite value"):
        tk.load(path, normalize=True)
    assert only(tk.load(path, normalize=True, clip=3))["x"].tolist() == [-1, 3, 1]
    only(records({"x": 1.0}).to_batches(schema=path, normalize=True))
    with pytest.warns(tk.DataWarning, match="'x' has infinite values"):
        only(records({"x": -math.inf}).to_batches(schema=path, normalize=True))


@pytest.mark.parametrize(
    ("options", "large", "text"),
    [
        ({"stack": True}, 2**24 + 1, "stack=True rounds the large values of 'id'"),
        ({"missing": "nan"}, 2**53 + 1, "Filling 'id' with a mean or NaN rounds"),
    ],
    ids=["stack", "fill"],
)
def test_ids_that_no_statistics_foretell_are_not_rounded_silently(records, options, large, text):
    only(records({"id": 7}).to_batches(schema={"id": "int64"}, **options))
    with pytest.warns(tk.DataWarning, match=text):
        only(records({"id": large}).to_batches(schema={"id": "int64"}, **options))


def test_ids_that_are_merged_with_floats(convert):
    floats, ids = (tk.PBDataset(convert(f"id\n{n}\n").output) for n in (0.5, 2**24 + 1))
    with pytest.warns(tk.DataWarning, match="'id' holds both integers and floats"):
        only(floats.concatenate(ids).to_batches())


def test_labels_of_some_tasks_only(record_file):
    path = record_file([tk.Instance(fid=[1], label=labels) for labels in ([1, 1], [1])])
    with pytest.warns(tk.DataWarning, match="missing values in shorter lists"):
        tk.load(path, label="label")
    tk.load(path, label="label", ragged="label")


UNLABELLED = "n,x,t,y\n1,0.5,a,1\n2,,b,0\n3,1.5,c,\n4,2.5,,0\n"


@pytest.mark.parametrize(("require", "kept"), [("y", [1, 2, 4]), (["y", "x", "t"], [1])])
def test_rows_that_lack_a_required_value_are_left_out(convert, require, kept, read_in_mode):
    path = convert(UNLABELLED).output
    ((x, _),) = read_in_mode(lambda: tk.load(path, label="y", require=require))
    assert x["n"].tolist() == kept


def test_required_values_are_counted_cached_and_resumed(convert, tmp_path):
    path, options = convert(UNLABELLED).output, {"label": "y", "features": "n", "batch_size": 1}
    listed(batches := tk.load(path, require="y", **options))
    assert [stage["dropped"] for stage in batches.stats()] == [1]
    cached = [tk.load(path, require=r, cache=tmp_path / "c", **options) for r in ("y", ["y", "x"])]
    assert list(map(len, cached)) == [3, 2]

    def start():
        return iter(tk.load(path, require="y", shuffle=True, seed=1, **options))

    next(first := start())
    saved = tk.Checkpoint(first).save(tmp_path / "run")
    tk.Checkpoint(second := start()).restore(saved)
    assert [x["n"].numpy() for x, _ in second] == [x["n"].numpy() for x, _ in first] != []
    with pytest.raises(tk.UsageError, match="no feature 'z'"):
        tk.load(path, require="z")
    with pytest.raises(tk.UsageError, match="a list of them"):
        tk.load(path, require=np.array(["x", "y"]))
    with pytest.raises(tk.UsageError, match="undo what remainder"):
        tk.load(path, require="y", shard_index=0, shard_num=2, remainder="drop")


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
def test_a_required_tensor_has_no_nan(written, dtype, read_in_mode):
    values = np.array([[[1, 2]], [[np.nan, 1]], [[np.inf, -np.inf]]], dtype)
    path = written({"n": np.arange(3), "v": values})
    (x,) = read_in_mode(lambda: tk.load(path, require="v"))
    assert x["n"].tolist() == [0, 2]


def test_after_a_filter_only_a_label_that_is_met_draws_a_warning(convert):
    def batches(op):
        kept = records.filter_blocks(lambda block: tk.filter_by_value(block, "n", op, 3))
        return kept.to_batches(label="y")

    records = tk.PBDataset(convert(UNLABELLED).output)
    assert only(batches("neq"))[1].tolist() == [1, 0, 0]
    with pytest.warns(tk.DataWarning, match="missing values.*require='y'"):
        only(batches("ge"))
