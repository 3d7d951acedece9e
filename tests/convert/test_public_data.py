import csv
import json
import subprocess
from collections import Counter

import numpy as np
import pytest
import tensorflow as tf

from tests.support import public, shard_paths, stock_rows


def read_csv(path):
    with open(path, newline="") as file:
        return list(csv.DictReader(file))


def test_housing_through_stock_tensorflow(convert):
    source = public("data/housing/housing.csv")
    files = shard_paths(convert(source, shards=20).output)
    assert len(files) == 20
    subprocess.run(["gzip", "-t", *files], check=True)
    rows = read_csv(source)
    spec = {name: tf.io.FixedLenFeature([], tf.float32, np.nan) for name in rows[0]}
    spec["ocean_proximity"] = tf.io.FixedLenFeature([], tf.string)
    records = next(iter(tf.data.TFRecordDataset(files, "GZIP").batch(10**5)))
    assert len(records) == 20_640
    for name, values in tf.io.parse_example(records, spec).items():
        cells = [row[name] for row in rows]
        if values.dtype == tf.string:
            assert [value.decode() for value in values.numpy()] == cells
        else:
            np.testing.assert_array_equal(values, np.float32([float(c or "nan") for c in cells]))


@pytest.mark.parametrize(
    ("name", "rows", "types"),
    [
        ("adult/adult.data", 32_561, {"int64": 6, "string": 9}),
        ("adult/adult.test", 16_281, {"int64": 6, "string": 9}),
        ("bank/bank-additional.csv", 4_119, {"int64": 5, "float32": 5, "string": 11}),
        ("titanic/train.csv", 891, {"int64": 5, "float32": 2, "string": 5}),
        ("movielens/movies.csv", 9_742, {"int64": 1, "string": 2}),
        ("movielens/tags.csv", 3_683, {"int64": 3, "string": 1}),
        ("ctr/criteo_sample.csv", 200, {"int64": 2, "float32": 12, "string": 26}),
    ],
)
def test_shapes_with_no_flags(convert, name, rows, types):
    report = convert(public(f"data/{name}"))
    assert (report.rows, Counter(report.features.values())) == (rows, types)


def test_avazu_ids_are_exact(convert):
    source = public("data/ctr/avazu_sample.csv")
    assert [r["id"] for r in stock_rows(convert(source).output)] == [
        r["id"] for r in read_csv(source)
    ]


@pytest.mark.slow
def test_movielens_days(convert):
    report = convert(public("data/movielens/ratings.csv"), partition_by_time="timestamp")
    assert (report.rows, report.shards) == (100_836, 4_110)


@pytest.mark.parametrize("types", [None, "*=string"])
def test_public_csv_suites(convert, types):
    sources = sorted(public("csv-public").glob("*/*.csv"))
    assert len(sources) == 10
    for source in sources:
        expected = json.loads(source.with_suffix(".json").read_text())
        if "tables" in expected:
            expected = [row["describes"][0] for row in expected["tables"][0]["row"]]
        rows = stock_rows(convert(source, types=types).output)
        assert [{n: str(v) for n, v in row.items()} for row in rows] == [
            {name: value for name, value in row.items() if value} for row in expected
        ], source.name
