import datetime
import decimal
import gzip
import json
import pathlib

import numpy as np
import pyarrow as pa
import pyarrow.dataset
import pyarrow.feather
import pyarrow.parquet as pq
import pytest

import tfdata_kit as tk
from tests.support import optional, snapshot
from tfdata_kit.tables.json.parsing import parse_lines

ROWS = [{"n": n, "s": f"v{n % 3}", "x": n / 2} for n in range(50)]
TABLE = pa.Table.from_pylist(ROWS)


def rows_of(path, split=None):
    return tk.read_table(path, split).to_pylist()


@pytest.mark.parametrize(
    "make",
    [
        TABLE.to_pydict,
        lambda: ROWS,
        lambda: iter(ROWS),
        lambda: TABLE.to_reader(7),
        lambda: (TABLE[i : i + 9] for i in range(0, 50, 9)),
        lambda: pyarrow.dataset.dataset(TABLE),
    ],
)
def test_every_form_of_a_table_gives_the_same_bytes(written, make):
    assert snapshot(written(make(), vocab="s")) == snapshot(written(TABLE, vocab="s"))


def test_late_rows_of_a_stream_count_for_its_columns_and_types(written):
    rows = rows_of(written(iter([{"a": 1}] * 20_000 + [{"a": 0.5, "b": {"c": "x"}}])))
    assert [rows[0], rows[-1]] == [{"a": 1, "b.c": None}, {"a": 0.5, "b.c": "x"}]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({"a": [1, 2, "x"]}, "[Rr]ow 3, column 'a'"),
        ([{"a": 1}] * 100 + [{"a": "x"}], "[Rr]ow 101, column 'a'"),
        ({"a": [[1], [2, None]]}, "row 2, column 'a'"),
        ({"a": [["x"], ["y", None]]}, "row 2, column 'a'"),
        ({"a": [None, [[1], [2, 3]]]}, "row 2: column 'a'"),
        ({"a": [1, 2**70]}, "[Rr]ow 2, column 'a'"),
    ],
)
def test_a_cell_that_cannot_be_stored_is_named(tmp_path, data, message):
    with pytest.raises(tk.DataError, match=message):
        tk.write(data, tmp_path / "out")
    assert not list(tmp_path.glob("out/*"))


def test_a_stream_that_fails_publishes_nothing(tmp_path):
    def rows():
        yield from ROWS
        raise KeyError("mine")

    with pytest.raises(KeyError, match="mine"):
        tk.write(rows(), tmp_path / "out")
    assert not list(tmp_path.glob("out/*"))


def test_ipc_and_json_lines(written, write, tmp_path):
    pyarrow.feather.write_feather(TABLE, tmp_path / "t.arrow", compression="zstd")
    with pa.ipc.new_stream(stream := pa.BufferOutputStream(), TABLE.schema) as writer:
        writer.write_table(TABLE)
    lines = "".join(json.dumps(row) + "\n" for row in ROWS).encode()
    contents = [stream.getvalue().to_pybytes(), (tmp_path / "t.arrow").read_bytes(), lines]
    for content in [*contents, *map(gzip.compress, contents)]:
        assert rows_of(written(write(content, "input"))) == ROWS


def test_a_key_that_json_lines_have_only_late(written, write):
    source = write('{"a": 1}\n' * 40_000 + '{"a": 2, "b": {"c": [1, 2]}}\n', "t.jsonl")
    assert rows_of(written(source))[-2:] == [{"a": 1, "b.c": None}, {"a": 2, "b.c": [1, 2]}]
    assert sorted(tk.vocabulary(written(source, vocab="b.c"), "b.c")) == [1, 2]


def test_bad_json_lines_are_named_or_set_aside(convert, write):
    source = write('{"a": 1}\n\n{"a": \n[3]\n{"a": 4}\n', "t.jsonl")
    with pytest.raises(tk.DataError, match="t.jsonl, line 3"):
        convert(source)
    report = convert(source, on_bad_row="skip")
    assert (report.rejected_rows, rows_of(report.output)) == (2, [{"a": 1}, {"a": 4}])
    assert report.blank_rows == 1


@pytest.mark.parametrize(
    ("content", "separator"),
    [
        ("a::b\n1::2\n3::4\n", None),
        ("a||b\n1||2\n3||4\n", None),
        ("a b\n1 2\n3 4\n", None),
        ("a<>b\r\n1<>2\r\n3<>4", "<>"),
        ("  a    b\n  1 \t 2 \n3 4\n", "spaces"),
    ],
)
def test_long_separators(convert, content, separator):
    report = convert(gzip.compress(content.encode()), separator=separator)
    assert rows_of(report.output) == [{"a": 1, "b": 2}, {"a": 3, "b": 4}]


def test_globs_keep_the_inputs_order(convert):
    report = convert("y,p2,p10,id\n1,2,3,4\n", pack={"p": ["p*"]}, columns=["[y]"])
    assert rows_of(report.output) == [{"y": 1, "p": [2, 3]}]
    with pytest.raises(tk.UsageError, match=r"q\*"):
        convert("a,b\n1,2\n", columns=["q*"])


def test_embedded_files(write, tmp_path):
    write(b"\xff1", "photos/a.png"), write(b"2", "photos/b.png")
    options = {"embed": {"image": tmp_path / "photos"}}
    tk.write({"image": ["a.png", None, "b.png"]}, tmp_path / "out", **options)
    assert tk.read_table(tmp_path / "out")["image"].to_pylist() == [b"\xff1", None, b"2"]
    with pytest.raises(tk.DataError, match="row 2, column 'image'.*c.png"):
        tk.write({"image": ["a.png", "c.png"]}, tmp_path / "other", **options)


def test_parquets_vectors_stay_lists_unless_asked(written, tmp_path):
    vectors = pa.FixedSizeListArray.from_arrays(np.arange(6, dtype=np.float32), 3)
    pq.write_table(pa.table({"v": vectors}), source := tmp_path / "t.parquet")
    for types, described in ((None, "float32[]"), ({"v": "tensor"}, "float32[3]")):
        path = written(source, types=types)
        assert tk.read_manifest(path).schema["v"].describe() == described
        assert tk.read_table(path)["v"].to_pylist() == vectors.to_pylist()


def test_an_append_never_rounds_what_was_exact(tmp_path):
    tk.write({"x": [0.5]}, tmp_path)
    with pytest.raises(tk.DataError, match="'x' has values that the dataset's float32 would round"):
        tk.write({"x": [1 / 3]}, tmp_path, append=True)
    tk.write({"x": [1 / 3]}, tmp_path, append=True, types={"x": "float32"})
    assert tk.read_table(tmp_path)["x"].to_pylist() == [0.5, 0.33333334]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({"a": {0: 10}}, "'a' is a dict"),
        ({"a": np.array(1)}, "one value"),
        ({1: [1], "1": [2]}, "two columns"),
        ([{"a": {"b": 1}, "a.b": 2}], "two columns"),
        ({"a": [datetime.date(2020, 1, 1), 5]}, "Row 2"),
        ({"a": [1.5, True]}, "Row 2"),
        ([{"a": decimal.Decimal("0.1")}] * 16 + [{"a": 0.5}], "row 17"),
        ([{"a": np.eye(2)}] * 16 + [{"a": np.eye(3)}], "row 17"),
        (np.arange(3), "not ndarray"),
        ([], "is empty"),
    ],
)
def test_what_arrow_would_change_is_refused(written, data, message):
    with pytest.raises((tk.DataError, tk.UsageError), match=message):
        written(data)


def test_unusual_arrays_keep_their_values(written):
    data = {
        "s": np.array(["a\0b"]),
        "big": np.array([258], ">i4"),
        "at": np.array(["2024-01-02T03:04"], "M8[m]"),
        "path": [pathlib.Path("a/b")],
    }
    at = datetime.datetime(2024, 1, 2, 3, 4)
    assert rows_of(written(data)) == [{"s": "a\0b", "big": 258, "at": at, "path": "a/b"}]


@pytest.mark.extras
def test_what_pandas_and_polars_have_besides(written, write):
    optional("pandas"), optional("polars")
    import pandas as pd
    import polars as pl

    at, span = pd.Timestamp("2024-01-01 00:00:00.123456789"), pd.Timedelta(1234)
    assert rows_of(written([{"at": at, "span": span}])) == [{"at": at, "span": span}]
    frame = pd.DataFrame(
        {"bin": pd.cut([1, 9], [0, 5]), "month": pd.period_range("2024-01", periods=2, freq="M")}
    )
    assert rows_of(written(frame)) == [
        {"bin": "(0, 5]", "month": "2024-01"},
        {"bin": None, "month": "2024-02"},
    ]
    assert rows_of(written(pd.read_csv(write("a\n1\n2\n3\n"), chunksize=2))) == [
        {"a": n} for n in (1, 2, 3)
    ]
    assert rows_of(written(pl.DataFrame([pl.Series("a", ["x"], pl.Object)]))) == [{"a": "x"}]
    assert rows_of(written({"x": pd.DataFrame({"a": [1], "b": [2]})})) == [{"x": [1, 2]}]
    frame = pd.DataFrame({"a": [1, 2]})
    assert rows_of(written(frame.set_index("a", drop=False))) == [{"a": 1}, {"a": 2}]
    with pytest.raises(tk.DataError, match="two columns named 'a'"):
        written(frame.rename_axis("a"))
    with pytest.raises(tk.UsageError, match="not Series"):
        written(frame["a"])


@pytest.mark.parametrize("is_stream", [False, True])
def test_options_get_past_a_mixed_column(written, is_stream):
    columns = {"a": [*range(16), "x"], "b": range(17)}
    data = (
        [{"a": a, "b": b} for a, b in zip(*columns.values(), strict=True)] if is_stream else columns
    )
    assert rows_of(written(data, columns=["b"]))[-1] == {"b": 16}
    assert rows_of(written(data, types={"a": "string"}))[-2:] == [
        {"a": "15", "b": 15},
        {"a": "x", "b": 16},
    ]
    with pytest.warns(tk.DataWarning, match="1 bad row"):
        assert len(rows_of(written(data, types={"a": "int64"}, on_bad_row="skip"))) == 16


@pytest.mark.parametrize("gap", ["", "\n"])
def test_both_json_readers_agree(written, write, gap):
    lists = write(f'{{"a": [{{"x": 1}}], "": 1}}\n{gap}{{"a": []}}\n', "a.jsonl")
    assert rows_of(written(lists)) == [{"a.x": [1], "column_2": 1}, {"a.x": [], "column_2": None}]
    for odd in ("null", '{"a": 1}{"a": 5}', '{"b": [[1], [2]]}'):
        with pytest.raises(tk.DataError, match="line 2"):
            written(write(f'{{"a": 1}}\n{odd}\n{gap}{{"a": 2}}\n', "b.jsonl"))
    with pytest.raises(tk.DataError, match="line 1: '// note' is no JSON"):
        written(write(f'// note\n{gap}{{"a": 2}}\n', "c.jsonl"))


@pytest.mark.parametrize("odd", ['"a": [[null], {"x": 2}]', '"a": [[]]', '"": []'])
def test_json_lists_without_values_make_no_column(written, write, odd):
    source = write(f'{{"a": [{{"x": 1}}], "n": 1}}\n{{{odd}, "n": 2}}\n', "a.jsonl")
    assert [list(row) for row in rows_of(written(source))] == [["a.x", "n"]] * 2


@pytest.mark.parametrize(
    "value",
    [
        b'{"\xf3": 1}',
        b"[" * 200_000 + b"]" * 200_000,
        b'{"}\\"}\\\\": ' * 900 + b"1" + b"}" * 900,
    ],
    ids=["key", "lists", "objects"],
)
def test_a_json_line_that_arrow_cannot_take_is_a_bad_row(value):
    parsed = parse_lines(b'{"a": 1}\n{"b": %s}\n' % value, None, ())
    assert (len(parsed.batch), [row.line for row in parsed.bad_rows]) == (1, [1])


def test_many_brackets_are_not_depth():
    line = json.dumps({"a": [{"b": 1}] * 200, "text": '"' + "[" * 200}).encode()
    assert parse_lines(line + b"\n", None, ()).hint  # Only Arrow's reader gives one.


def test_doubts_about_long_separators(convert):
    assert "two columns" in convert("555 1234\n555 9876\n020 1111\n").warnings[0]
    with pytest.raises(tk.UsageError, match="one character"):
        convert('a::b\n"x\\"::y"::1\n', separator="::", escapes="spark")
