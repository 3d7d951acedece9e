"""An argument is honoured, refused or warned of, under the name by which it was given."""

import io
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import tfdata_kit as tk
from tests.support import stock_rows

TABLE = "day,n\n02/01/2024,1\n13/01/2024,2\n"


@pytest.fixture
def parquet(tmp_path):
    table = pa.table({"x": pa.array([3.125], pa.float32()), "ids": [[1, 2]], "price": ["1,5"]})
    pq.write_table(table, path := tmp_path / "a.parquet")
    return path


@pytest.mark.parametrize(
    "options",
    [
        {"separator": ";"},
        {"quote": None},
        {"encoding": "cp1250"},
        {"decimal": ","},
        {"header": False},
        {"names": "a,b,c"},
        {"skip_rows": 1},
        {"header_rows": 2},
        {"skip_footer": 1},
        {"lists": {"ids": "|"}},
    ],
    ids=str,
)
def test_options_that_parquet_cannot_use(convert, parquet, options):
    (warning,) = convert(parquet, **options).warnings
    assert warning.startswith(f"{next(iter(options))}=") and "no effect" in warning


def test_the_decimal_mark_is_for_text_and_not_for_parquets_numbers(convert, write, parquet):
    report = convert(parquet, decimal=",", types={"price": "float32"})
    assert stock_rows(report.output) == [{"x": 3.125, "ids": [1, 2], "price": 1.5}]
    assert report.warnings == []
    for text, options in [("1,750;1\n", {"decimal": ","}), ("1,750;1\n2,5;1\n", {})]:
        report = convert([parquet, write("x;n\n" + text)], columns="x", **options)
        assert stock_rows(report.output)[:2] == [{"x": 3.125}, {"x": 1.75}]
    with pytest.raises(tk.DataError, match="'1,750'.*may have a decimal mark"):
        convert([parquet, write("x;n\n1,750;1\n")], columns="x")


def test_parquets_float32_does_not_round_a_csv_beside_it(convert, write, parquet):
    report = convert([parquet, write("x\n16777217\n")], columns="x")
    assert stock_rows(report.output) == [{"x": "3.125"}, {"x": "16777217"}]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"time_format": "day-first"}, "without a column of times"),
        ({"time_format": {"n": "unix-s"}}, "types={'n': 'timestamp'} (--type n=timestamp)"),
        ({"columns": "n", "types": {"day": "timestamp"}}, "left out"),
        ({"columns": "n", "lists": {"day": "/"}}, "left out"),
        ({"header": 0}, "read as header=False"),
    ],
)
def test_options_that_do_not_do_what_was_meant(convert, options, expected):
    assert expected in convert(TABLE, **options).warnings[0]


def test_a_time_format_serves_partitions_without_a_warning(convert):
    assert convert(TABLE, partition_by_time="day", time_format="day-first").warnings == []


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("progress", True),
        ("separator", [",", ";"]),
        ("encoding", 8),
        ("partition_by_time", ["day"]),
        ("schema", {"n": "int64"}),
        ("na", {"n": ["-1"]}),
        ("columns", 1),
        ("names", {"a", "b"}),
        ("names", {"day": "date", "n": "count"}),
        ("vocab", True),
        ("types", [str, int]),
        ("types", {0: "string"}),
        ("types", {"n": "int64", "N": "string"}),
        ("pack", {"v": None}),
        ("lists", {"day": ""}),
        ("split", 0.8),
        ("split", [0.8, 0.2]),
        ("split_at", 5),
    ],
)
def test_values_of_the_wrong_kind(convert, name, value):
    with pytest.raises(tk.UsageError, match=f"^{name}="):
        convert(TABLE, **{name: value})


@pytest.mark.parametrize(
    "table", [pa.table({"a": [1]}), [pa.table({"a": [1]})], {"a": [1]}, io.StringIO(TABLE), None]
)
def test_inputs_are_paths(table, tmp_path):
    with pytest.raises(tk.UsageError, match="inputs= takes paths.*write.*Parquet or CSV"):
        tk.csv_to_tfrecord(table, tmp_path)


def test_each_caller_reads_its_own_spelling_and_its_own_text(convert, write, cli, tmp_path):
    source = write("a,b\n1,2\n3,4, --quote none\n5,6\n", "x --header y.csv")
    with pytest.raises(tk.DataError) as caught:
        convert(source)
    errors = cli("csv2tfrecord", source, "-o", tmp_path / "o")[2]
    for text in (str(caught.value), errors):
        assert f"{source}, line 3: '3,4, --quote none' has" in text
    assert str(caught.value).endswith("with on_bad_row='skip' (--on-bad-row skip).")
    assert errors.endswith("with --on-bad-row skip.\n")

    source = write("Title\n" + TABLE)
    assert convert(source).warnings[0].endswith(". skip_rows=N (--skip-rows N) sets how many.")
    report = json.loads(cli("csv2tfrecord", source, "-o", tmp_path / "o", "--json")[1])
    assert report["warnings"][0].endswith(". --skip-rows N sets how many.")
