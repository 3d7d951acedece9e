import datetime
import decimal

import numpy as np
import pyarrow as pa
import pytest

import tfdata_kit as tk
from tests.features.samples import assert_agree
from tests.support import optional
from tfdata_kit import features as ft

TEXT = (
    "p,q,n,tags,on,at,c\n1,2,1.5,a|b,true,2024-01-02T00:00:00,x\n3,5,,,false,2024-01-04T00:00:00,\n"
)
TIMES = [datetime.datetime(2024, 1, 2), datetime.datetime(2024, 1, 4)]
PLAIN = {
    "xy": [[1, 2], [3, 5]],
    "n": [1.5, None],
    "tags": [["a", "b"], []],
    "on": [True, False],
    "at": TIMES,
    "c": ["x", None],
}
EXPECTED = {
    "xy": np.float32([[-1, -1], [1, 1]]),
    "n": np.float32([1.5, 0]),
    "tags": np.int32([[2, 3], [0, 0]]),
    "on": np.float32([1, -1]),
    "at": np.float32([-1, 1]),
    "c": np.int32([2, 0]),
}


@pytest.fixture
def encoder(convert):
    options = {"pack": {"xy": ["p", "q"]}, "lists": {"tags": "|"}}
    path = convert(TEXT, types={"at": "timestamp", "on": "bool"}, **options).output
    steps = {"n": ft.Numeric(missing=0, normalize=False), "at": ft.Numeric(), "*": "auto"}
    return tk.Encoder.fit(path, steps)


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"tags": ["['a', 'b']", "[]"], "at": ["2024-01-02 01:00:00+01:00", "2024-01-04T00:00:00Z"]},
        {"c": pa.array(["x", None], pa.string_view())},
        {"xy": np.array([[1.0, 2], [3, 5]])},
        {"xy": None, "p": [1, 3], "q": [2.0, 5.0]},
        {"n": [" 1.5", ""], "tags": ["a | b", None], "on": ["true", "False"]},
        {"n": [decimal.Decimal("1.5"), None], "on": [1, 0], "c": ["x", float("nan")]},
        {
            "at": ["2024-01-02", "2024-01-04 00:00:00"],
            "c": pa.array(["x", None]).dictionary_encode(),
        },
        {"at": [time.date() for time in TIMES], "c": pa.array(["x", ""], pa.large_string())},
        {"at": np.array(TIMES, "datetime64[ns]"), "c": np.array(["x", ""]), "unread": [{}, 1]},
    ],
)
def test_columns_as_users_have_them(changes, encoder):
    frame = {name: values for name, values in (PLAIN | changes).items() if values is not None}
    assert_agree(encoder(frame), EXPECTED)


def test_kinds_of_frame(encoder):
    table = pa.table(PLAIN)
    for frame in (table, table.to_pylist(), pa.concat_tables([table[:1], table[1:]]).to_reader()):
        assert_agree(encoder(frame), EXPECTED)
    assert_agree(encoder(table[:0]), {name: values[:0] for name, values in EXPECTED.items()})
    stacked = encoder(table, stack=True)
    assert stacked["dense"].tolist() == [[1.5, -1, 1, -1, -1], [0, 1, -1, 1, 1]]
    assert (stacked["ids"].tolist(), list(stacked)) == ([[2], [0]], ["dense", "ids", "tags"])


@pytest.mark.extras
def test_pandas(encoder):
    optional("pandas")
    import pandas as pd

    frame = pd.DataFrame(PLAIN, index=[9, 4]).astype({"c": "category", "on": "boolean"})
    assert_agree(encoder(frame), EXPECTED)
    assert tk.Encoder.fit(frame, ["c", "tags"]).sizes == {"c": 3, "tags": 4}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"n": ["1,5", "2"]}, "reads 'n' as float32, but: .*'1,5'"),
        ({"n": [1, "x"]}, "Row 2, column 'n'.*needs values of one type"),
        ({"n": [[1, 2], [3, 4]]}, "'n' has 2 values in a row, not 1"),
        ({"xy": [[1], [2]]}, "'xy' has 1 values in a row, not 2"),
        ({"c": [{"a": 1}, {"a": 2}]}, "reads 'c' as string, but"),
        ({"c": [1.5, 2.0]}, "reads 'c' as string, but: it has values such as 1.5"),
        ({"c": [True, False]}, "such as True"),
        ({"n": TIMES}, "reads 'n' as float32"),
        ({"at": ["soon", ""]}, "'soon' is no ISO 8601 time"),
        ({"c": ["x"]}, "one number of rows"),
        ({"c": "x"}, r"Pass a single row as \[row\]"),
        ({"c": None, "C": ["x", "x"]}, "no column 'c'"),
    ],
)
def test_columns_that_do_not_fit(changes, message, encoder):
    with pytest.raises((tk.DataError, tk.UsageError), match=message):
        encoder({name: values for name, values in (PLAIN | changes).items() if values is not None})


def test_many_unseen_values_and_cut_lists_warn(encoder):
    rows = pa.table(PLAIN).to_pylist()[:1]
    assert encoder(rows * 95 + [rows[0] | {"c": "new"}] * 5)["c"].tolist() == [2] * 95 + [1] * 5
    with pytest.warns(tk.DataWarning, match="Over 10% of the values of 'c' are not in"):
        encoder(rows * 60 + [rows[0] | {"c": "new"}] * 40)
    with pytest.warns(tk.DataWarning, match="'tags' has lists of more than 2 values"):
        assert encoder([rows[0] | {"tags": ["b", "b", "a"]}])["tags"].tolist() == [[3, 3]]


@pytest.mark.extras
def test_polars(encoder):
    optional("polars")
    import polars as pl

    frame = pl.DataFrame(PLAIN | {"unread": [2**100, 1]})
    for own in (frame, frame.with_columns(pl.col("c").cast(pl.Categorical))):
        assert_agree(encoder(own), EXPECTED)
        assert tk.Encoder.fit(own, ["c", "tags"]).sizes == {"c": 3, "tags": 4}
