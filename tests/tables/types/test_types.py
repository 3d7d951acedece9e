import datetime
import io
import json
import math
import sys

import numpy as np
import pytest

import tfdata_kit as tk
from tests.support import stock_rows


def column(*cells):
    return "key,x\n" + "".join(f'{i},"{cell}"\n' for i, cell in enumerate(cells))


def values(report):
    return [row.get("x") for row in stock_rows(report.output)]


MISSING = ["", "  ", "NA", "n/a", "NaN", "NULL", "?", "#N/A", "#div/0!"]


@pytest.mark.parametrize(
    ("cells", "type_name", "expected"),
    [
        (["1", "-2", "+3"], "int64", [1, -2, 3]),
        (["1", *MISSING], "int64", [1] + [None] * len(MISSING)),
        (["9007199254740993", ""], "int64", [9007199254740993, None]),
        ([str(2**63 - 1), str(-(2**63))], "int64", [2**63 - 1, -(2**63)]),
        (["1", str(2**63)], "string", ["1", str(2**63)]),
        (["10", "08123"], "string", ["10", "08123"]),
        (["+14155552671"], "string", ["+14155552671"]),
        (["1", "0x1F"], "string", ["1", "0x1F"]),
        (["1.0", "2.0"], "float32", [1.0, 2.0]),
        (["1.5", "inf", "-Infinity"], "float32", [1.5, math.inf, -math.inf]),
        (["1.5", "16777216"], "float32", [1.5, 16777216]),
        (["1.5", "16777217"], "float64", ["1.5", "16777217"]),
        (["1.5", "16777217.0"], "float64", ["1.5", "16777217"]),
        (["1.5", "1e300", "1e-300"], "float64", ["1.5", "1e+300", "1e-300"]),
        (["1.5", "9007199254740993"], "string", ["1.5", "9007199254740993"]),
        (["1.5", "1e999"], "string", ["1.5", "1e999"]),
        (["1,234", "12,345,678", "12,34,567"], "int64", [1234, 12345678, 1234567]),
        (["192.168.100.200", "100.100.100.100"], "string", ["192.168.100.200", "100.100.100.100"]),
        (["TRUE", "false", "True", "NA"], "bool", [1, 0, 1, None]),
        (["Oslo", "NA", "?", ""], "string", ["Oslo", "NA", "?", None]),
        (["2024-01-31", "2024-02-01"], "string", ["2024-01-31", "2024-02-01"]),
        (["", ""], "string", [None, None]),
    ],
)
def test_inferred_types(convert, cells, type_name, expected):
    report = convert(column(*cells))
    assert (report.features["x"], values(report)) == (type_name, expected)


def test_floats_round_as_python_does(convert):
    random = np.random.default_rng(0)
    numbers = (random.normal(size=3000) * 10.0 ** random.integers(-20, 20, 3000)).tolist()
    cells = [f"{x:.{i % 18}{'eg'[i % 2]}}" for i, x in enumerate(numbers)]
    cells += [f"{x % 1000:.{i % 14}f}" for i, x in enumerate(numbers)]
    report = convert(column(*cells), types={"x": "float64"})
    assert list(map(float, values(report))) == list(map(float, cells))
    report = convert(column(*cells), types={"x": "float32"})
    assert values(report) == np.array(list(map(float, cells)), np.float32).tolist()


def test_the_report_names_only_columns_that_float32_narrows(convert):
    report = convert("a,b\n0.1,0.123456789012\n1234.567,1.5\n")
    assert report.narrowed == {"b": 1}
    assert "'b'. types={'COL': 'float64'} (--type COL=float64)" in " ".join(report.notices)


def test_pack_refuses_to_change_a_whole_number_unless_told(convert):
    with pytest.raises(tk.DataError, match="line 3.*'16777217' would be changed.*--type x=float32"):
        convert(column("1", "16777217"), pack="v=x")
    report = convert(column("1", "16777217"), pack="v=x", types={"x": "float32"})
    assert report.narrowed == {"x": 1}


@pytest.mark.parametrize("cell", ["$1,200", "12%", "(3.5)", "3.5-"])
def test_decorated_numbers_stay_text_with_a_notice(convert, cell):
    report = convert(column(cell))
    assert values(report) == [cell]
    assert "no plain number" in report.notices[0]


def test_na_makes_text_missing(convert):
    assert values(convert(column("a", "NA", "-"), na=["NA", "-"])) == ["a", None, None]
    assert values(convert(column("1", "-999"), na="-999")) == [1, None]


def test_a_late_word_widens_the_column_and_gives_its_line(convert):
    report = convert("x,y\n" + "1.50,2\n" * 999_999 + "9a,3\n")
    assert report.features == {"x": "string", "y": "int64"}
    assert "'9a'" in report.warnings[0]
    assert "line 1000001" in report.warnings[0]
    assert next(iter(tk.load(report.output)))["x"][0] == "1.50"


@pytest.mark.parametrize(
    ("early", "late", "type_name", "first", "last"),
    [
        ("1", "2.5", "float32", 1.0, 2.5),
        ("1", "02", "string", "1", "02"),
        ("0.5", "16777217", "float64", "0.5", "16777217"),
        ("", "7", "int64", None, 7),
        ("NA", "seven", "string", "NA", "seven"),
        ("true", "2", "string", "true", "2"),
        ("1.500", "2,5", "float32", 1500, 2.5),
        ("1.500", "2.5", "float32", 1.5, 2.5),
    ],
)
def test_types_come_from_all_rows(convert, small_pieces, early, late, type_name, first, last):
    report = convert("k;x\n" + f"a;{early}\n" * 5000 + f"b;{late}\n")
    assert (report.features["x"], values(report)[0], values(report)[-1]) == (type_name, first, last)


def test_a_late_ambiguous_number_is_refused(convert, small_pieces):
    with pytest.raises(tk.DataError, match="'1,234'.*line 5002.*--decimal"):
        convert("k;x\n" + "a;1\n" * 5000 + "b;1,234\n")


def test_from_stdin_a_late_word_is_a_bad_row(tmp_path, small_pieces, monkeypatch):
    content = b"k,x\n" + b"a,1\n" * 20_000 + b"b,9a\n"
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content)))
    with pytest.raises(
        tk.DataError, match="<stdin>, line 20002, column 'x': '9a'.*--type x=string"
    ):
        tk.csv_to_tfrecord("-", tmp_path / "out")


def test_bad_rows_stop_the_run_or_are_kept_aside(convert):
    content = 'k,x\na,1\nb,9a\nc,2,extra\nd\n"e"f,3\ng,4\n'
    with pytest.raises(tk.DataError, match=r"csv, line 3, column 'x': '9a'.*--on-bad-row skip"):
        convert(content, types="x=int64")
    report = convert(content, types="x=int64", on_bad_row="skip")
    assert (values(report), report.rejected_rows) == ([1, 4], 4)
    with open(report.rejects_file) as file:
        rejects = [(entry["line"], entry["row"]) for entry in map(json.loads, file)]
    assert rejects == [(3, "b,9a"), (4, "c,2,extra"), (5, "d"), (6, '"e"f,3')]
    assert tk.read_manifest(report.output).splits["train"].statistics["x"][0].mean == 2.5


def test_declared_types_accept_other_spellings(convert):
    assert values(convert(column("007", "3.0", "1e3", "true"), types="x=int")) == [7, 3, 1000, 1]
    assert values(convert(column("1", "0", "TRUE"), types="x=bool")) == [1, 0, 1]
    assert values(convert(column("1", "NA"), types="*=string")) == ["1", "NA"]


def utc(*parts):
    return int(datetime.datetime(*parts, tzinfo=datetime.timezone.utc).timestamp())


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["2024-02-29", "2024-02-29 12:30:05"], [utc(2024, 2, 29), utc(2024, 2, 29, 12, 30, 5)]),
        (
            ["2024-01-01T01:00:00+02:00", "2024-01-01T01:00Z"],
            [utc(2023, 12, 31, 23), utc(2024, 1, 1, 1)],
        ),
        (["2024/1/5 1:02 PM", "1500-01-01", "NA"], [utc(2024, 1, 5, 13, 2), utc(1500, 1, 1), None]),
        (["01/02/2024", "13/02/2024"], [utc(2024, 2, 1), utc(2024, 2, 13)]),
        (["01/02/24 12:00 am", "02/13/2024"], [utc(2024, 1, 2), utc(2024, 2, 13)]),
        (["5 Jan 2024", "March 7, 2024"], [utc(2024, 1, 5), utc(2024, 3, 7)]),
        (["20240105", "2024010513"], [utc(2024, 1, 5), utc(2024, 1, 5, 13)]),
        (["1700000000", "0"], [1700000000, 0]),
        (["1700000000000", "1700000001000"], [1700000000, 1700000001]),
    ],
)
def test_timestamps(convert, cells, expected):
    assert values(convert(column(*cells), types="x=timestamp")) == expected


def test_day_order_comes_from_the_whole_column_or_is_refused(convert, small_pieces):
    unclear = ["01/02/2024"] * 2000
    assert values(convert(column(*unclear, "02/13/2024"), types="x=timestamp"))[0] == utc(
        2024, 1, 2
    )
    with pytest.raises(tk.DataError, match="nothing shows.*--time-format day-first"):
        convert(column(*unclear), types="x=timestamp")
    with pytest.raises(tk.DataError, match="both day-first"):
        convert(column("13/01/2024", *unclear, "01/13/2024"), types="x=timestamp")
    report = convert(column("01/02/2024"), types="x=timestamp", time_format="day-first")
    assert values(report) == [utc(2024, 2, 1)]


def test_impossible_dates_and_fractions(convert):
    with pytest.raises(tk.DataError, match="'2023-02-29' is not a valid time"):
        convert(column("2023-02-28", "2023-02-29"), types="x=timestamp")
    precise = column("1970-01-01 00:00:01.25")
    assert "Fractions of a second" in convert(precise, types="x=timestamp").warnings[0]
    assert values(convert(precise, types="x=timestamp_ms")) == [1250]
    report = convert(column("14102100"), types="x=timestamp", time_format="%y%m%d%H")
    assert values(report) == [utc(2014, 10, 21)]


def test_small_numbers_as_times_draw_a_warning(convert):
    assert "before 1974" in convert(column("14102100"), types="x=timestamp").warnings[0]


def test_later_splits_are_read_as_the_first_was(convert):
    options = {"na": "-999", "types": {"day": "timestamp", "zip": "int64"}}
    output = convert("x\tn\tday\tzip\n1,5\t1\t25/01/2024\t01\n", **options).output
    convert("x\tn\tday\tzip\n1,250\t-999\t02/03/2024\t02\n", output, name="test")
    assert stock_rows(output, "test") == [{"x": 1.25, "day": utc(2024, 3, 2), "zip": 2}]


def test_lists(convert):
    report = convert(column("a|b c| d", "", "e"), lists={"x": "|"})
    assert (report.features["x"], values(report)) == ("string[]", [["a", "b c", "d"], None, "e"])
    report = convert(column("1;2", "3"), lists="x=;")
    assert (report.features["x"], values(report)) == ("int64[]", [[1, 2], 3])
    report = convert(column("1;;2"), lists="x=;")
    np.testing.assert_array_equal(values(report), [[1, np.nan, 2]])


def test_schema_keeps_an_all_blank_columns_type(convert):
    today = convert("a,b,c\n1.5,x,1|2\n", lists="c=|").output
    report = convert("a,b,c\n,1,3|4\n", schema=today)
    assert report.features == {"a": "float32", "b": "string", "c": "int64[]"}


def test_whole_numbers_of_every_length(convert):
    numbers = [n for k in range(18) for n in (10**k - 1, 10**k, 123456789123456789 // 10**k)]
    assert values(convert(column(*numbers))) == numbers
    for odd in ("07", "1:", "/1", "1é", "1234567a"):
        assert values(convert(column(1, 2, 3, odd))) == ["1", "2", "3", odd]


def test_cells_around_the_size_where_lengths_take_two_bytes(convert):
    texts = ["t" * size for size in range(100, 140)]
    assert values(convert(column(*texts))) == texts
    lists = convert(column(*("|".join("1" * len(t)) for t in texts)), lists={"x": "|"})
    assert values(lists) == [[1] * len(text) for text in texts]


def test_one_bad_cell_does_not_change_a_columns_time_style(convert):
    with pytest.raises(tk.DataError, match="'2024013124'.*compact"):
        convert(column(2024013109, 2024013110, 2024013124), types={"x": "timestamp"})
    mixed = column(1706691600000, 1706691601000, 1706691602000, 0, 1706691603)
    with pytest.raises(tk.DataError, match="'1706691603'.*unix-ms"):
        convert(mixed, types={"x": "timestamp_ms"})
    stated = convert(mixed, types={"x": "timestamp_ms"}, time_format="unix-ms")
    assert values(stated)[-2:] == [0, 1706691603]


def test_time_formats_by_column(convert):
    options = {"types": {"*": "timestamp"}, "time_format": ["a=%y%m%d%H", "day-first"]}
    report = convert("a,b\n70010201,02/01/1970\n", header=True, **options)
    assert stock_rows(report.output) == [{"a": 90_000, "b": 86_400}]


def test_na_marks_add_up_and_reach_list_items(convert):
    path = convert("x,y\n-999,1.5|-999\n1,2\n", na=-999, lists={"y": "|"}).output
    assert str(stock_rows(path)[0]) == "{'y': [1.5, nan]}"
    convert("x,y\n-999,1\nunknown,2\n", path, name="valid", na="unknown")
    assert stock_rows(path, "valid") == [{"y": 1}, {"y": 2}]
    with pytest.raises(tk.UsageError, match="overwrite must be True or False"):
        convert("x,y\n1,1\n", path, overwrite="no")
