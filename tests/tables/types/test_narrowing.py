"""Different times and identifiers stay different, and nothing wraps around."""

import datetime
import decimal
import io

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import tfdata_kit as tk
from tests.support import stock_rows

MOMENTS = [1712345678.25, 1712345679.5, 1712345690.75]


def column(cells, name="t"):
    return f"{name},n\n" + "".join(f'"{cell}",{n}\n' for n, cell in enumerate(cells))


def parquet(values, **options):
    pq.write_table(pa.table({"t": values}), file := io.BytesIO(), **options)
    return file.getvalue()


def values(report, split="train", name="t"):
    return [row.get(name) for row in stock_rows(report.output, split)]


@pytest.mark.parametrize("scale", [1, 1000.001, 1e9])
def test_unix_times_with_a_fraction_are_float64(convert, scale):
    times = [moment * scale for moment in MOMENTS] + [0, 0, -1]
    for report in (convert(column(times)), convert(parquet(times))):
        assert (list(map(float, values(report))), report.warnings) == (times, [])
    for report in (
        convert(column(["|".join(map(str, times))]), lists="t=|"),
        convert(parquet([times])),
    ):
        assert list(map(float, values(report)[0])) == times


def test_such_rows_keep_the_split_that_float32_gave_them(convert):
    content = column(1712345678.25 + 1000 * i for i in range(40))
    now, then = (convert(content, split="a=0.5,b=0.5", types=t) for t in (None, "t=float32"))
    assert values(now, "a", "n") == values(then, "a", "n")


@pytest.mark.parametrize(
    ("cells", "options", "expected"),
    [
        (MOMENTS, {"pack": "v=t"}, "like a Unix time.*without pack="),
        (MOMENTS, {"types": "*=float32"}, "like a Unix time"),
        ([2460310.51, 2460310.52], {}, "'2460310.51' and '2460310.52'.*--type t=float64"),
        ([45321.50001, 45321.50002], {}, "makes one value"),
        ([3.1234567890123e18, 3.1234567890124e18, 9.5e18, 9.6e18, 9.7e18], {}, "makes one value"),
        (["1712345678.000000001", "1712345678.000000002"], {}, "float64 makes.*--type t=string"),
    ],
)
def test_merges_draw_a_warning(write, tmp_path, cells, options, expected):
    with pytest.warns(tk.DataWarning, match=expected):
        tk.csv_to_tfrecord(write(column(cells)), tmp_path / "out", **options)


def test_an_inherited_float32_warns_too(convert):
    output = convert(parquet(pa.array([0.5], pa.float32()))).output
    for name, cells in [("times", MOMENTS), ("ids", [20000000, 20000001])]:
        assert "float32" in convert(parquet(cells), output, name=name).warnings[0]


def test_codes_by_their_name(convert):
    assert "'1.1' and '1.10'" in convert(column(["1.1", "1.10"], "app_version")).warnings[0]
    assert "'101,102'" in convert(column(["101,102", "7"], "item_ids")).warnings[0]
    assert "last digits" in convert(column([1.2345678901234568e17], "user_id")).warnings[0]
    assert convert(column(["3", "3.0", "4.0"], "id")).warnings == []


def test_measurements_are_rounded_without_a_warning(convert):
    amounts = np.random.default_rng(0).lognormal(12, 3, 3000) + 0.001
    for cells in (amounts, [12345.6, 12345.600000000002, 1234.56789], [48.13712345, 48.13712346]):
        report = convert(column(cells))
        assert (report.features["t"], report.warnings) == ("float32", [])
    assert convert(column(MOMENTS), types="t=float32").warnings == []
    assert convert(parquet(pa.array(MOMENTS, pa.float32()))).warnings == []


def test_int96_keeps_every_year_and_nanosecond(convert, monkeypatch):
    monkeypatch.setattr("tfdata_kit.tables.arrow.source._CELLS_PER_CHUNK", 2)
    spark = {"use_deprecated_int96_timestamps": True, "store_schema": False}
    days = [datetime.datetime(1, 1, 1), None, datetime.datetime(9999, 12, 31, 1, 2, 3, 4)]
    texts = ["0001-01-01 00:00:00.000000000", None, "9999-12-31 01:02:03.000004000"]
    assert values(convert(parquet(days, **spark))) == texts
    assert values(convert(parquet([days[::2]], **spark))) == [texts[::2]]
    fine = parquet(pa.array([-1, 1712345678123456789], pa.timestamp("ns")), **spark)
    assert values(convert(fine, types="t=timestamp_ns")) == [-1, 1712345678123456789]
    with pytest.raises(tk.DataError, match="row 1.*outside the range.*--type t=timestamp_us"):
        convert(parquet(days, **spark), types="t=timestamp_ns")


def test_times_at_the_ends_of_parquets_range(convert):
    last = parquet(pa.array([2**63 - 1], pa.timestamp("ns", "+09:00")))
    assert values(convert(last))[0].startswith("2262-04-11 23:47")
    never = parquet(pa.array([0, 2**63 - 1], pa.timestamp("us")))
    assert "times that are no date" in convert(never).warnings[0]
    with pytest.raises(tk.DataError, match="row 2.*not a valid time"):
        convert(never, types="t=timestamp")


def test_wide_integers_and_decimals_of_parquet(convert):
    ids = [2**64 - 2, 2**64 - 1]
    assert values(convert(parquet(pa.array(ids, pa.uint64())))) == list(map(str, ids))
    assert values(convert(parquet(list(map(decimal.Decimal, ids))))) == list(map(str, ids))
    with pytest.raises(tk.DataError, match="would be changed"):
        convert(parquet(pa.array(ids, pa.uint64())), types="t=int64")


def test_durations_in_different_units_draw_a_warning(convert, write):
    files = [write(parquet(pa.array([5], pa.duration(unit)))) for unit in ("us", "ns")]
    assert "in ns, but earlier input counts them in us" in convert(files).warnings[0]
    assert "in ns" in convert(files[1], convert(files[0]).output, name="test").warnings[0]


def test_unix_counts_are_exact_and_never_wrap(convert):
    cells = ["1712345678.000000001", "1712345678.1234567", "-1.5"]
    report = convert(column(cells), types="t=timestamp_ns")
    assert values(report) == [1712345678000000001, 1712345678123456700, -1500000000]
    assert "were cut" in convert(column(cells[:1]), types="t=timestamp_us").warnings[0]
    with pytest.raises(tk.DataError, match="not a valid time"):
        convert(column([-(2**63)]), types="t=timestamp_ms", time_format="unix-s")


@pytest.mark.parametrize(
    ("cells", "cut", "options"),
    [
        ([2**60, 2**60 + 1], f"{2**60}.5", {}),
        (["2024-01-01T00:00:00.000000001", "2024-01-01T00:00:00.000000002"], None, {}),
        ([1712345678000000001, 1712345678000000002], None, {"types": "t=timestamp_ns"}),
        ([1712345678001, 1712345678002], None, {"types": "t=timestamp_ms"}),
        (["01/02/2024", "02/02/2024"], None, {"time_format": "day-first"}),
    ],
)
def test_a_cut_falls_between_neighbours(convert, cells, cut, options):
    report = convert(column(cells), split_at={"t": cut or cells[1]}, **options)
    assert (values(report, "train", "n"), values(report, "test", "n")) == ([0], [1])


def test_a_parquet_page_that_fails_its_checksum(convert):
    content = parquet(["first", "second"], write_page_checksum=True, compression="none")
    with pytest.raises(tk.DataError, match="checksum"):
        convert(content.replace(b"second", b"sekond", 1))
