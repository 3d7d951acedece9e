"""Files that only resemble a plain table are read rightly, or the doubt is stated."""

import io
import lzma
import re

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import tfdata_kit as tk
from tests.support import stock_rows

WEKA = "% iris\n@RELATION iris\n@ATTRIBUTE w REAL\n@ATTRIBUTE h REAL\n@DATA\n"


@pytest.mark.parametrize(
    ("content", "name"),
    [
        ("[1, 2]\n[3, 4]\n", "JSON lines"),
        ('[\n  {"a": 1,\n   "b": 2}\n]\n', "like JSON"),
        pytest.param("[" + '{"a": 1, "b": "x"},\n' * 9000 + "{}]", "like JSON", id="long JSON"),
        ("{'a': 1, 'b': 2}\n{'a': 3, 'b': 4}\n", "Python's dicts"),
        ("version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n", "git lfs pull"),
        ("\n<!DOCTYPE html>\n<title>404</title>\n", "HTML"),
        ("<rows>\n<row a='1'/>\n</rows>\n", "XML"),
        (WEKA + "{0 2.5, 1 3}\n{1 4}\n", "sparse ARFF"),
        (b"ARROW1\0\0\xff\xff\xff\xff", "Arrow IPC"),
        (b"SQLite format 3\0\x10\0", "SQLite"),
        ('"w" "h"\n"a" 1 2\n"b" 3 4\n', r"separator=' '"),
    ],
)
def test_other_formats_that_are_refused(convert, content, name):
    with pytest.raises(tk.DataError, match=name):
        convert(content)


@pytest.mark.parametrize(
    ("content", "options", "name"),
    [
        (WEKA + "1.5,2\n3.5,1\n2.5,7\n", {}, "ARFF"),
        ("-1 3:1 11:0.5\n+1 2:1\n-1 7:1 9:2\n", {}, "libsvm"),
        ("name town job\nAnn Rome cook\nBob Oslo vet", {}, "separator=' '"),
        ("NAME      AGE\nAnn Lee    31\nBob         4\n", {}, "fixed width"),
        ("a\x01b\n1\x012\n", {}, r"'\x01' between"),
        ('n town\n1 "New York"\n2 Rome\n', {}, "separator=' '"),
        ("0010023Ann\n0020045Bob\n", {}, "fixed width"),
        ("__label__a good film\n__label__b bad\n", {}, "fastText"),
        ("a,b\n1,2\n3,4\n", {"separator": ";"}, "separator=','"),
        ("the cat sat on the mat\nit was a dog\nno\n", {}, "lines of text"),
    ],
)
def test_other_formats_that_convert_with_a_warning(convert, content, options, name):
    assert name in " ".join(convert(content, **options).warnings)


@pytest.mark.parametrize(
    ("content", "options"),
    [
        ("text\nthe cat sat\non 1 mat\nall day long\n", {}),
        ("name\nAnn Lee\nBob Ray\n", {}),
        ("full name\nAnn Lee\nBob van Ray\n", {}),
        ("the cat sat on the mat\nit was a dog\nno\n", {"header": False}),
        ("index,a\n7,5\n3,6\n", {}),
        ("2024-01-01 10:00:00\n2024-01-02 11:00:00\n", {}),
        ("url\nhttp://a.org\nhttp://b.org\n", {}),
        ("name\nSmith, John\nDoe, Jane\n", {"separator": ";"}),
        ("<DATE>,<OPEN>\n20240101,1.5\n20240102,2.5\n", {}),
        ("[id],[n]\n1,2\n3,4\n", {}),
        ("id,path\n1,a::b\n2,c::d\n", {}),
        ("x y\n1 2\n3 4\n", {"separator": " "}),
        ("ids\n1 2 3\n4 5\n", {"lists": "ids= "}),
        ('{"a": 1}\n{"a": 2}\n', {"separator": "\t", "header": False, "types": "*=string"}),
        ("land,2019,2020\nx,5,7\ny,8,1\n", {}),
        ("2019,5,3\n2020,7,1\n2021,2,2\n", {}),
        ("1,2,3\n4,5,6\n7,8,9\n", {}),
        (b"a,b\nZ\xfcrich,1\n", {"encoding": "cp1252"}),
        (",a\n0,5\n1,6\n", {"columns": "a"}),
        (",a\n0,5\n1,6\n", {"types": "column_1=int64"}),
    ],
)
def test_clean_files_draw_no_warning(convert, content, options):
    assert convert(content, **options).warnings == []


@pytest.mark.parametrize(
    ("content", "first_name"),
    [
        ("id,2000,2010\n1,1999,40\n2,700,1850\n", "id"),
        ("land,2020\nx,1600\ny,35\nz,9000\n", "column_1"),
        ("shop,202401,202402\nx,5,9\ny,7,3\n", "column_1"),
        ("age,10,20,30\nx,5,9,2\ny,7,3,8\n", "column_1"),
        ("400.5,401.0,401.5\n0.2,0.1,0.7\n0.3,0.9,0.4\n", "column_1"),
    ],
)
def test_a_first_row_of_numbers_that_may_be_names(convert, content, first_name):
    report = convert(content)
    assert next(iter(report.features)) == first_name
    assert "could be a header of numbers or data" in report.warnings[0]
    assert convert(content, header=True).warnings == []


def test_an_index_column_is_kept_with_a_warning(convert):
    pq.write_table(pa.table({"a": [5], "__index_level_0__": [9]}), parquet := io.BytesIO())
    for content, name in [
        (",a\n4,5\n2,6\n", "column_1"),
        ("index,a\n0,5\n1,6\n", "index"),
        ("a,b\n0,5,1\n1,6,1\n", "column_1"),
        ("Unnamed: 0,a\n0,5\n1,6\n", "Unnamed: 0"),
        (parquet.getvalue(), "__index_level_0__"),
    ]:
        report = convert(content)
        assert name in report.features
        assert f"{name!r} looks like the index" in report.warnings[0]


@pytest.mark.parametrize(
    ("content", "options", "row"),
    [
        ('"mpg","cyl"\n"Fiat 128",32,4\n"Valiant",18,6\n', {}, {"mpg": 32, "cyl": 4}),
        (
            '"mpg" "cyl"\n"Fiat 128" 32 4\n"Valiant" 18 6\n',
            {"separator": " "},
            {"mpg": 32, "cyl": 4},
        ),
        ("mpg\tcyl\nFiat 128\t32\t4\nValiant\t18\t6\n", {}, {"mpg": 32, "cyl": 4}),
        (
            '"made in","by"\n"Fiat 128","I","x"\n"Valiant","US","y"\n',
            {},
            {"made in": "I", "by": "x"},
        ),
        ('"mpg"\n"Fiat 128",32\n"Valiant",18\n', {}, {"mpg": 32}),
    ],
)
def test_row_names(convert, content, options, row):
    report = convert(content, **options)
    assert stock_rows(report.output)[0] == {"column_1": "Fiat 128", **row}
    assert "row names" in report.warnings[0]


def test_a_header_that_lacks_some_name_is_refused(convert):
    content = "name,age\nSmith, John,3\nDoe, Jane,4\n"
    with pytest.raises(tk.DataError, match="header lacks a name.*--names"):
        convert(content)
    assert convert(content, names="last,name,age").rows == 2


def test_short_rows_are_padded_on_request_and_counted(convert):
    content = "k,x,t\n1,2\n2\n3,4,z\n4,5\n"
    with pytest.raises(tk.DataError, match=r"pad_short_rows=True \(--pad-short-rows\)"):
        convert(content)
    report = convert(content, pad_short_rows=True)
    rows = [{"k": 1, "x": 2}, {"k": 2}, {"k": 3, "x": 4, "t": "z"}, {"k": 4, "x": 5}]
    assert (stock_rows(report.output), report.padded_rows, report.warnings) == (rows, 3, [])
    assert stock_rows(convert(content[6:], pad_short_rows=True, names="k,x,t").output) == rows
    assert len(convert(content[6:], pad_short_rows=True).features) == 3
    assert "not cut off" in convert(content[:-1], pad_short_rows=True).warnings[0]


@pytest.mark.parametrize(
    ("cells", "texts"),
    [
        ([r'"a \"b\", c"', r'"5\""', r'"C:\\"', r"D:\x"], ['a "b", c', '5"', "C:\\", "D:\\x"]),
        ([r"a\,b", "c\\\nd", r"e\\f", r"g\th"], ["a,b", "c\nd", "e\\f", "g\th"]),
        (['"C:\\"', "D:\\", r'"a\""b"'], ["C:\\", "D:\\", 'a\\"b']),
    ],
    ids=["spark", "mysql", "none"],
)
def test_backslashes(convert, small_pieces, cells, texts):
    content = "t,n\n" + "".join(f"{cell},\\N\n" for cell in cells) * 200
    assert (
        stock_rows(convert(content, header=True).output)
        == [{"t": t, "n": "\\N"} for t in texts] * 200
    )
    with pytest.raises(tk.DataError, match=f"line {content.count(chr(10)) + 1}: '1,2,3'"):
        convert(content + "1,2,3\n", header=True)


def test_a_late_escape_is_named(convert):
    content = "n,t\n" + "1,plain\n" * 20_000 + '2,"a \\"b\\""\n'
    with pytest.raises(tk.DataError, match="line 20002.*--escapes spark"):
        convert(content)
    assert convert(content, escapes="spark").rows == 20_001


@pytest.mark.parametrize(
    ("content", "options", "expected"),
    [
        ("part,n\n1200,1\n3E10,2\n", {}, "'3E10'"),
        ("part,n\n10e2,1\n", {"pack": "v=part"}, "'10e2'"),
        ('n,seen\n1,"4,5"\n2,6\n', {}, "lists={'seen': ','}"),
        ("n\tids\n1\t4,5\n2\t6\n", {}, "lists={'ids': ','}"),
        ("size,n\n1e5,1\n200,2\n", {}, None),
        ("size,n\n12E3,1\n2.5E-1,2\n", {}, None),
        ("part,n\n12E3,1\n", {"types": "part=float32"}, None),
        ('n,seen\n1,"4,5"\n2,6\n', {"decimal": ","}, None),
    ],
)
def test_numbers_that_may_be_codes_or_lists(convert, content, options, expected):
    warnings = convert(content, **options).warnings
    assert expected in warnings[0] if expected else not warnings


def test_paths_are_not_taken_for_escapes(convert):
    assert stock_rows(convert("# in C:\\temp\\\nid,p\n1,2\n").output) == [{"id": 1, "p": 2}]
    content = "id,p,n\n" + "1,C:\\temp\\new,3\n" * 9 + "2,D:\\x\\,y,5\n"
    report = convert(content, on_bad_row="skip")
    assert ({row["p"] for row in stock_rows(report.output)}, report.rows) == ({"C:\\temp\\new"}, 9)


def test_what_only_resembles_row_names(convert):
    titled = '"Export"\n"name","city"\n"ann","Rome"\n"bo","Oslo"\n'
    assert list(convert(titled).features) == ["name", "city"]
    assert convert('"a",1\n"b",2,3\n"c",4,5\n"d",6,7\n', pad_short_rows=True).rows == 4
    with pytest.raises(tk.DataError):
        convert("name,price\napple,1,50\npear,2,25\nfig,3,75\n")


@pytest.mark.parametrize(
    ("content", "options", "warning"),
    [
        ('"a,b"\n"1,2"\n"3,x"\n', {}, "rows are quoted whole"),
        ("ip;n\n192.168.100.200;1\n172.116.254.101;2\n", {}, "makes one number of '192.168"),
        ("appVersion,n\n1.10,1\n1.1,2\n", {}, "makes one value of '1.10' and '1.1'"),
        ("time\n" + "".join(f"500.0000{i}\n" for i in range(9)), {}, "makes one value"),
        ("index,n\n2,5\n0,6\n1,7\n", {}, "'index' looks like the index"),
        ('n,v\n1,"c(1, 2)"\n', {"lists": "v=,"}, r"'c\(1' keeps a bracket"),
        ('n,v\n1,"a,b"\n2,[deleted]\n', {"lists": "v=,"}, "loses its brackets"),
    ],
)
def test_further_doubts(convert, content, options, warning):
    assert re.search(warning, " ".join(convert(content, **options).warnings))


def test_further_readings(convert):
    assert "2019.0" in convert("c,2019.0,2020.0\nA,1500,720\nB,830,910\n").features
    assert stock_rows(convert("a,b\n-999.0,-999\n1.5,2\n", na=-999).output)[0] == {}
    assert stock_rows(convert("a,t\n1,\\N\n2,x\n", escapes="mysql").output)[0] == {"a": 1}
    assert stock_rows(convert("a\1b\n1\0012\n", separator="\\x01").output) == [{"a": 1, "b": 2}]
    assert convert("cap\n1234567890.55\n2234567890.25\n5500000.5\n").features == {"cap": "float32"}
    with pytest.raises(tk.UsageError, match="holds floats"):
        convert("id,n\n1.23457E+15,1\n1.23457E+15,2\n", vocab="id")
    with pytest.raises(tk.DataError, match="packed with lzma. Unpack it"):
        convert(lzma.compress(b"a,b\n1,2\n", lzma.FORMAT_ALONE))
