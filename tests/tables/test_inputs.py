import datetime
import decimal
import os
import threading

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import tfdata_kit as tk
from tests.support import snapshot, stock_rows


def ids(report):
    return [row["id"] for row in stock_rows(report.output)]


def test_files_globs_and_directories(convert, write, tmp_path):
    folder = tmp_path / "дані [1] x"
    first = write("id,v\n1,a\n", f"{folder.name}/a.CSV")
    write(" V ;ID\nb;2\n", f"{folder.name}/b.csv")
    write("id,v\n3,c\n", f"{folder.name}/sub/c.csv")
    for name in ("_SUCCESS", ".hidden.csv", "README.md"):
        write("not a table", f"{folder.name}/{name}")
    report = convert(folder)
    assert stock_rows(report.output) == [{"id": i + 1, "v": v} for i, v in enumerate("abc")]
    assert "README.md" in report.warnings[0]
    assert ids(convert([f"{folder}/**/c*.csv"])) == [3]
    assert ids(convert([f"file://{first}"])) == [1]
    report = convert([first, f"{folder}/?.*"])
    assert ids(report) == [1, 2]
    assert "named twice" in report.warnings[0]
    with pytest.raises(FileNotFoundError):
        convert([f"{folder}/*.tsv"])


def test_paths_that_only_tensorflow_opens(convert):
    import tensorflow as tf

    with tf.io.gfile.GFile("ram://tables/a.csv", "w") as file:
        file.write("id\n1\n2\n")
    assert ids(convert(["ram://tables/a.csv"])) == [1, 2]


def test_a_named_pipe(convert, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    writer = threading.Thread(target=pipe.write_text, args=("id\n1\n2\n",))
    writer.start()
    assert ids(convert(pipe)) == [1, 2]
    writer.join()


def test_differing_columns_are_named(convert, write):
    files = [write("id,a\n1,2\n"), write("id,b\n3,4\n")]
    with pytest.raises(tk.DataError, match="does not: 'b', and lacks 'a'"):
        convert(files)
    assert ids(convert(files, columns="id")) == [1, 3]
    output = convert(files, allow_missing_columns=True).output
    assert stock_rows(output) == [{"id": 1, "a": 2}, {"id": 3, "b": 4}]


def test_empty_and_headerless_parts(convert, write):
    parts = [write(text) for text in ("id,v\n1,a\n", "", "id,v\n", "2,b\n3,c\n")]
    assert ids(convert(parts)) == [1, 2, 3]


def test_parquet_gives_the_same_shards_as_its_csv(convert, tmp_path):
    table = pa.table({"id": [1, None, 3], "x": [0.1, 2.0, None], "t": ["a", "007", None]})
    pq.write_table(table, tmp_path / "a.parquet")
    from_csv = convert("id,x,t\n1,0.1,a\n,2.0,007\n3,,\n").output
    assert snapshot(convert(tmp_path / "a.parquet", decimal=",").output) == snapshot(from_csv)


def test_parquet_types(convert, tmp_path):
    table = pa.table(
        {
            "whole_float": [1.0],
            "big": pa.array([2**64 - 1], pa.uint64()),
            "flag": [True],
            "digits": pa.array(["12"]).dictionary_encode(),
            "empty": [""],
            "price": [decimal.Decimal("1.50")],
            "tags": [[1, 2]],
            "when": [datetime.datetime(1970, 1, 2)],
            "nested": [[[1], [2, 3]]],
        }
    )
    pq.write_table(table, path := tmp_path / "a.parquet")
    with pytest.raises(tk.DataError, match="'nested' has the type list.*--columns"):
        convert(path)
    report = convert(path, columns=table.column_names[:-1], types="when=timestamp")
    assert list(report.features.values()) == (
        ["float32", "string", "bool", "string", "string", "float32", "int64[]", "timestamp"]
    )
    expected = [1.0, str(2**64 - 1), 1, "12", "", 1.5, [1, 2], 86400]
    assert stock_rows(report.output) == [dict(zip(report.features, expected, strict=True))]
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(tk.DataError, match="not a readable Parquet file"):
        convert(path)


@pytest.mark.parametrize("start", [b"1,", b'1,"a\n'])
def test_row_limit(convert, start):
    with pytest.raises(tk.DataError, match="line 3.*64 MiB"):
        convert(b"a,b\n0,x\n" + start + b"x" * (65 << 20) + b"\n2,y\n", on_bad_row="skip")


def test_a_long_row_within_the_limit(convert):
    text = "x" * (9 << 20)
    assert stock_rows(convert(f"a,b\n1,{text}\n2,y\n").output)[0]["b"] == text


def test_column_limit(convert):
    header = ",".join(f"c{i}" for i in range(65_537))
    with pytest.raises(tk.DataError, match="more than 65,536 columns"):
        convert(header + "\n" + "1," * 65_536 + "1\n")


def test_record_limit(convert, monkeypatch):
    monkeypatch.setattr("tfdata_kit.convert.chunk_job.MAX_RECORD_BYTES", 100)
    with pytest.raises(tk.DataError, match="line 3.*256 MiB"):
        convert("a,b\n1,x\n2," + "y" * 100 + "\n")


def test_parquet_files_of_integers_and_floats_lose_nothing(convert, tmp_path):
    for day, column in enumerate([pa.array([16777217]), pa.array([0.5], pa.float32())]):
        (tmp_path / "in" / f"day={day}").mkdir(parents=True)
        pq.write_table(pa.table({"x": column}), tmp_path / "in" / f"day={day}" / "a.parquet")
    report = convert(tmp_path / "in")
    assert [float(row["x"]) for row in stock_rows(report.output)] == [16777217, 0.5]
    assert any("'day', which do not become columns" in text for text in report.warnings)
