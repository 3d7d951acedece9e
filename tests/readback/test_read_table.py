import datetime
import decimal
import random

import numpy as np
import pyarrow as pa
import pytest

import tfdata_kit as tk
from tests.support import ROOT, optional, shard_paths, tf_example

TEXTS = ["", " a ", "NA", "null", "007", "1.0", 'é\n"x",', "\0", "=1+1", "2024-01-01", "[1]"]
FLOATS = [0.0, 0.1, -2.5, 1e300, 5e-324, 1 / 3, 2.0**53, float("inf"), 16777217.0]


def ints(*values):
    return {"int64_list": {"value": values}}


def whole(bits, signed=True):
    low, high = (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1) if signed else (0, 2**bits - 1)
    return lambda r: r.choice([low, high, 0, 1, r.randint(low, high)])


def decimals(digits, scale):
    return lambda r: decimal.Decimal(f"{r.randrange(-(10**digits), 10**digits)}e-{scale}")


KINDS = {
    **{pa.type_for_alias(f"int{bits}"): whole(bits) for bits in (8, 16, 32, 64)},
    **{pa.type_for_alias(f"uint{bits}"): whole(bits, False) for bits in (8, 32, 64)},
    pa.bool_(): lambda r: r.random() < 0.5,
    pa.float32(): lambda r: r.choice([0.1, 1e-45, 3e38, float("-inf"), r.random()]),
    pa.float64(): lambda r: r.choice(FLOATS),
    pa.string(): lambda r: r.choice(TEXTS),
    pa.binary(): lambda r: r.randbytes(r.randrange(4)),
    pa.decimal128(6, 2): decimals(5, 2),
    pa.decimal128(38, 10): decimals(30, 10),
    pa.date32(): lambda r: r.randrange(-100_000, 100_000),
    pa.time64("us"): lambda r: r.randrange(86_400 * 10**6),
    pa.duration("ms"): whole(50),
    pa.timestamp("s"): whole(34),
    pa.timestamp("us", "Europe/Berlin"): whole(53),
    pa.timestamp("s", "Africa/Monrovia"): whole(31),
    pa.timestamp("ns", "UTC"): whole(62),
}


def random_table(seed):
    r = random.Random(seed)
    rows, columns = r.choice([1, 2, 40]), {}
    for number, (kind, draw) in enumerate(KINDS.items()):
        gaps, size = r.choice([0, 0.3]), r.choice([None, None, "any", 2])
        is_tensor = size == 2 and (pa.types.is_integer(kind) or pa.types.is_floating(kind))
        if is_tensor:
            kind, cell = pa.list_(kind, 2), lambda: [draw(r), draw(r)]  # noqa: B023
        elif size:
            kind, cell = pa.list_(kind), lambda: [draw(r) for _ in range(r.randrange(3))]  # noqa: B023
        else:
            cell = lambda: draw(r)  # noqa: B023, E731
        cells = [None if r.random() < gaps else cell() for _ in range(rows)]
        columns[f"c{number}"] = pa.array(cells, kind)
    return pa.table(columns)


@pytest.mark.parametrize("seed", range(25))
def test_write_then_read_is_the_identity(written, seed):
    table = random_table(seed)
    back = tk.read_table(written(table))
    assert back.column_names == table.column_names
    for name in table.column_names:
        assert back[name].equals(table[name]), (table[name].type, back[name].type)


@pytest.mark.extras
def test_a_pandas_frame_keeps_its_values(written):
    optional("pandas")
    import pandas as pd

    frame = pd.DataFrame(
        {
            "kind": pd.Categorical(["a", None, "b"]),
            "count": pd.array([2**60 + 1, None, 3], "Int64"),
            "at": pd.to_datetime(["2024-03-31 01:30", None, "2024-03-31 03:30"]).tz_localize("CET"),
            "day": [datetime.date(2024, 1, 2)] * 3,
            "price": [decimal.Decimal("0.10"), decimal.Decimal("19.99"), None],
        },
        index=pd.Index([7, 8, 9], name="id"),
    )
    expected = pa.Table.from_pandas(frame.reset_index())
    assert tk.read_table(written(frame)).to_pylist() == expected.to_pylist()


@pytest.mark.extras
def test_polars_and_duckdb(written):
    optional("polars"), optional("duckdb")
    import duckdb
    import polars

    rows = [{"a": 1, "s": {"t": "x"}}, {"a": None, "s": {"t": None}}]
    flat = [{"a": 1, "s.t": "x"}, {"a": None, "s.t": None}]
    assert tk.read_table(written(polars.DataFrame(rows))).to_pylist() == flat
    result = duckdb.from_arrow(pa.Table.from_pylist(rows))
    assert tk.read_table(written(result)).to_pylist() == flat


def test_converted_text_comes_back_typed(convert):
    source = "n,x,y,ok,at,tags\n1,0.5,1,true,2024-01-02,a|b\n,,2,,,\n"
    report = convert(
        source,
        pack={"xy": ["x", "y"]},
        lists={"tags": "|"},
        types={"at": "timestamp", "ok": "bool"},
    )
    first, second = tk.read_table(report.output).to_pylist()
    at = datetime.datetime(2024, 1, 2)
    assert first == {"n": 1, "ok": True, "at": at, "tags": ["a", "b"], "xy": [0.5, 1]}
    assert np.isnan(second.pop("xy")[0]) and set(second.values()) == {None}


def test_splits_columns_and_windows(written, tmp_path):
    days = [datetime.date(2024, 1, 1 + i % 3) for i in range(30)]
    data = {"day": days, "p1": range(30), "p2": range(30)}
    path = written(data, folds=3, partition_by_time="day")
    every = tk.read_table(
        path, ["fold0", "fold1", "fold2"], "p*", start="2024-01-02", end="2024-01-03"
    )
    assert every.column_names == ["p1", "p2"]
    assert sorted(every["p1"].to_pylist()) == list(range(1, 30, 3))
    with pytest.raises(tk.UsageError, match="Name one"):
        tk.read_table(path)
    with pytest.raises(tk.UsageError, match="'p3'"):
        tk.read_table(path, "fold0", ["p3"])
    plain = written(data)
    assert tk.read_table(shard_paths(plain))["day"].to_pylist() == days


def test_records_of_other_tools(record_file):
    first = {"n": ints(1), "v": {"float_list": {"value": [0.5, 1]}}, "l": ints(1, 2)}
    rows = [
        row | {"b": {"bytes_list": {"value": [b]}}}
        for row, b in ((first, b"ok"), ({"l": ints(3)}, b"\xff"))
    ]
    path = record_file([tf_example(row) for row in rows], container="tfrecord")
    assert tk.read_table(path).to_pydict() == {
        "b": [b"ok", b"\xff"],
        "l": [[1, 2], [3]],
        "n": [1, None],
        "v": [[0.5, 1.0], None],
    }


def test_an_append_that_outgrows_the_first_type_loses_nothing(tmp_path):
    tk.write({"n": np.array([1], np.int8)}, tmp_path)
    tk.write({"n": [1000]}, tmp_path, append=True)
    with pytest.warns(tk.DataWarning, match="'n' do not fit"):
        assert tk.read_table(tmp_path)["n"].to_pylist() == [1, 1000]


def test_a_damaged_shard_is_an_error(written):
    path = written({"n": range(100)})
    with open(shard_paths(path)[0], "r+b") as shard:
        shard.seek(40)
        shard.write(b"damage")
    with pytest.raises(tk.DataError, match="checksum"):
        tk.read_table(path)
    assert "No values are shown" in repr(tk.inspect(path))


def test_the_stored_keys_of_frames():
    path = ROOT / "tests/fixtures/frame_v1"
    table = tk.read_table(path)
    assert table["a"].to_pylist() == [[[0, 1], [2, 3]], [[4, 5], [6, 258]]]
    assert table["at"].equals(pa.chunked_array([[1, None]], pa.timestamp("ms", "Asia/Tokyo")))
    assert table["price"].to_pylist() == [decimal.Decimal("0.10"), decimal.Decimal("2.50")]
    assert table["file"].to_pylist() == [b"text", None]
    assert next(iter(tk.load(path, features="a")))["a"].numpy().tolist() == table["a"].to_pylist()


def test_monoliths_line_ids_are_not_left_out(record_file):
    record = tk.Instance(fid=[1], label=[1], line_id={"uid": 7}, instance_weight=2)
    [row] = tk.read_table(
        record_file([record.SerializeToString()]), record_type="instance"
    ).to_pylist()
    assert (row["uid"], row["instance_weight"], row["label"]) == (7, 2, 1)
