"""Each way of saving one table gives that table, or a message that names the cause."""

import bz2
import csv
import gzip
import io
import lzma
import zipfile

import numpy as np
import pyarrow as pa
import pytest

import tfdata_kit as tk
from tests.support import stock_rows

HEADER = "city,people,share"
BODY = ["Zürich,1200,0.5", "Oslo,700,0.25", "Lima,9000,1.75", "Kyiv,2900,0.125"]
CLEAN = "\n".join([HEADER, *BODY]) + "\n"
ROWS = [
    {"city": city, "people": int(people), "share": float(share)}
    for city, people, share in (line.split(",") for line in BODY)
]


def lines(*rows):
    return "\n".join(rows) + "\n"


def zipped(**members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def all_quoted(separator):
    return lines(*(separator.join(f'"{c}"' for c in row.split(",")) for row in [HEADER, *BODY]))


SAME_TABLE = {
    "semicolon": CLEAN.replace(",", ";"),
    "tab": CLEAN.replace(",", "\t"),
    "pipe": CLEAN.replace(",", "|"),
    "space after separator": CLEAN.replace(",", ", "),
    "padded cells": CLEAN.replace(",", "  ,  ").replace("\n", " \n"),
    "all quoted": all_quoted(","),
    "space before quote": all_quoted(", "),
    "sep line": "sep=:\r\n" + CLEAN.replace(",", ":"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "mixed line ends": f"{HEADER}\r\n{BODY[0]}\n{BODY[1]}\r{BODY[2]}\r\n{BODY[3]}\n",
    "no final newline": CLEAN.rstrip(),
    "decimal comma": CLEAN.replace(",", ";").replace(".", ","),
    "thousands comma": CLEAN.replace("1200", '"1,200"').replace("9000", '"9,000"'),
    "thousands space": CLEAN.replace("1200", "1\u202f200").replace("9000", "9 000"),
    "exponent": CLEAN.replace("0.25", "2.5E-01").replace("0.5", "+.5"),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16 without a mark": CLEAN.encode("utf-16-be"),
    "utf-32": CLEAN.encode("utf-32"),
    "gzip": gzip.compress(CLEAN[:30].encode()) + gzip.compress(CLEAN[30:].encode()),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
    "zstd": pa.compress(CLEAN.encode(), "zstd", asbytes=True),
    "zip": zipped(**{"a.csv": CLEAN, "__MACOSX/._a.csv": "x"}),
    "blank rows": lines(
        "", HEADER, "", BODY[0], "   ", BODY[1], ",,", BODY[2], " , ,", BODY[3], ""
    ),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "trailing separator on rows": lines(HEADER, *(row + "," for row in BODY)),
    "trailing separator on header": lines(HEADER + ",", *BODY),
}
WITH_WARNING = {
    "windows-1252": (CLEAN.encode("cp1252"), "gives 'Zürich'. Confirm that with encoding='cp1252'"),
    "quoted decimal comma": (all_quoted(",").replace(".", ","), "could as well be a list"),
    "thousands point": (
        CLEAN.replace(",", ";").replace(".", ",").replace("1200", "1.200"),
        "thousands",
    ),
    "title": (lines("City report", "", HEADER, *BODY), "City report"),
    "padded title": (lines("City report,,", ",,", HEADER, *BODY), "City report"),
    "metadata": (lines("Exported, 5 Jan", "Rows,4", HEADER, *BODY), "2 lines above"),
    "comment": (lines("# a, b, c", HEADER, *BODY), "# a, b, c"),
    "title with another separator": (lines("A; B", HEADER, *BODY), "A; B"),
    "fence": (lines("```csv", HEADER, *BODY, "```"), "Markdown fence"),
    "units": (lines(HEADER, ",(count),[%]", *BODY), "units row"),
    "totals": (lines(HEADER, *BODY, "Total,13800,2.625"), "totals row"),
    "footer": (lines(HEADER, *BODY, "", "Source: census, 2020"), "footer"),
    "padded footer": (lines(HEADER, *BODY, ",,", "End of report,,"), "footer"),
    "row count": (lines(HEADER, *BODY, "(4 rows)"), "footer"),
    "repeated header": (lines(HEADER, *BODY[:2], HEADER, *BODY[2:]), "1 repeated header row"),
}
REFUSED = {
    "bare units": (lines(HEADER, ",count,percent", *BODY), "units row", {"header_rows": 2}),
    "two-row header": (lines("where,size,size", HEADER, *BODY), "second row", {"skip_rows": 1}),
    "unlabelled totals": (lines(HEADER, *BODY, ",13800,2.625"), "totals row", {"skip_footer": 1}),
    "doubtful totals": (lines(HEADER, *BODY, "Total,1,2"), "totals row", {"skip_footer": 1}),
    "doubtful footer": (lines(HEADER, *BODY, "Note: rounded,,"), "footer", {"skip_footer": 1}),
}


@pytest.mark.parametrize("name", SAME_TABLE)
def test_same_table(convert, name):
    report = convert(SAME_TABLE[name])
    assert stock_rows(report.output) == ROWS
    assert report.features == {"city": "string", "people": "int64", "share": "float32"}
    assert report.warnings == []


@pytest.mark.parametrize("name", WITH_WARNING)
def test_same_table_with_a_warning(convert, name):
    content, expected = WITH_WARNING[name]
    report = convert(content)
    assert stock_rows(report.output) == ROWS
    assert expected in " ".join(report.warnings)


@pytest.mark.parametrize("name", REFUSED)
def test_refused_by_name_until_the_flag_settles_it(convert, name):
    content, expected, options = REFUSED[name]
    ((option, value),) = options.items()
    with pytest.raises(tk.DataError, match=f"{expected}.*--{option.replace('_', '-')} {value}"):
        convert(content)
    assert stock_rows(convert(content, **options).output) == ROWS


def test_the_python_api_warns(write, tmp_path):
    with pytest.warns(tk.DataWarning, match="skipped 1 line"):
        tk.csv_to_tfrecord(write("Title\n" + CLEAN), tmp_path / "out")


def test_the_report_says_what_was_detected(convert):
    report = convert(gzip.compress(("x\n" + CLEAN.replace(",", ";")).encode("cp1252")))
    detected = {key: report.inputs[0][key] for key in ("separator", "encoding", "header_line")}
    assert detected == {"separator": ";", "encoding": "cp1252", "header_line": 2}


@pytest.mark.parametrize(
    ("content", "rows"),
    [
        ("name,n\nA,1\nB,2\nTotal Recall,9\n", 3),
        ("name,n\nTotal,1\nB,2\nTotal,9\n", 3),
        ("a,b\n1,1\n0,0\n0,0\n1,1\n", 4),
        ("name,n\nA,1\nB,2\nC,\n", 3),
        ("n\n1\n2\n3\n6\n", 4),
        ("name,age\r\r\nAnn,3\r\r\nBob,4\r\r\nCy B,\r\r\nDi C,\r\r\n", 4),
        ("item,profit\nA,(500)\nB,400\nC,300\nD,250\n", 4),
        ("name,age\nAnn,unknown\nBob,4\nCy,5\nDi,6\n", 4),
        ("0,1\n0,5\n1,2\n2,7\n", 4),
        ("Ann,1950,2010\nBob,1890,1960\nCy,1870,1940\n", 3),
        ("1,2,\n" * 300 + "1,2,3\n", 301),
        ("name\nAnn\nBob\n(2 rows)\n", 2),
    ],
)
def test_rows_that_only_resemble_headers_or_footers_are_data(convert, content, rows):
    assert convert(content).rows == rows


def test_a_cut_off_last_row_is_no_footer(convert):
    with pytest.raises(tk.DataError, match="line 6: 'Rome' has 1 cell"):
        convert(CLEAN + "Rome")


def test_a_total_is_found_at_the_end_of_a_long_file(convert, small_pieces):
    body = [f"r{i},{i},{i % 7}" for i in range(2000)]
    with pytest.raises(tk.DataError, match="line 2002.*totals row"):
        convert(lines("name,a,b", *body, ",1999000,5995"))


def test_no_header(convert):
    report = convert(lines(*BODY))
    assert list(report.features) == ["column_1", "column_2", "column_3"]
    assert report.rows == 4
    assert stock_rows(convert(lines(*BODY), names=HEADER).output) == ROWS
    assert convert("a,b\nc,d\n", header=False).rows == 2
    assert stock_rows(convert(CLEAN, names="x,y,z").output)[0]["y"] == 1200


@pytest.mark.parametrize(
    ("content", "names"),
    [
        (",a,b\n0,1,x\n1,2,y\n", ["column_1", "a", "b"]),
        ("a,a,a_2,A\n1,2,3,4\n", ["a", "a_3", "a_2", "A"]),
        ("land,2019,2020\nx,5,7\ny,8,1\n", ["land", "2019", "2020"]),
        ("0,1,2\n0.5,0.1,7\n0.2,0.3,9\n", ["0", "1", "2"]),
        (",0\n0,1.5\n1,2.5\n", ["column_1", "0"]),
        ("land,2021,2020\nx,1.5,2.5\ny,3.5,4.5\n", ["land", "2021", "2020"]),
        ('"a","b"\n"1",5,6\n"2",7,8\n', ["column_1", "a", "b"]),
        ("Sales report, March\nname,city,zone\nAnn,Rome,a\nBob,Oslo,b\n", ["name", "city", "zone"]),
        ("Report date,today\n\nname,city\nAnn,Rome\nBob,Oslo\n", ["name", "city"]),
        ("tags\na|b\nc\nd\n", ["tags"]),
        ("id,tags\n1,a|b\n2,c|d\n", ["id", "tags"]),
        ('text\n"a, b"\n"c, d"\n', ["text"]),
    ],
)
def test_column_names(convert, content, names):
    assert list(convert(content).features) == names


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("\n \n", "is empty"),
        ("a,b\n", "header but no rows"),
        ("a;b\n1.234;2\n5.678;3\n", "--decimal"),
        ("a\tb\n1,234\t2\n5,678\t3\n", "--decimal"),
        ("price\n1,5\n2,25\n", "--separator"),
        ("a,b;c\nd,e;f\n", "--separator"),
        ("cat.jpg,cat\ndog.jpg,dog\ncat2.jpg,cat\n", "--no-header"),
        ("sample,400,410\na,0.5,0.1\nb,0.7,0.2\n", "--no-header"),
        ("name\nSmith, John\nDoe, Jane\nRoe, Rick\n", "--separator"),
        ("genres\nWar\nAction|Comedy\nAction|Drama\nWar|Drama\n", "--separator"),
        ('id,lat,sizes\n1,48.137,"1,2"\n2,52.520,"3,4"\n', "'48.137'.*--decimal"),
        ("region,sales\nN,$120\nS,$340\nTotal,$460\n", "totals row"),
        ("region,sales\nN,120\nS,340\nE,95\nW,210\nAll,765\n", "totals row"),
        ("name,v\nx,2\ny,4\n\nSource: ONS, 2024\n", "footer"),
        ("land,GDP,GDP\n,2019,2020\nFR,1.5,2.5\nDE,3.5,4.5\nIT,1.5,1.5\n", "second row"),
        ("x,yes\ny,no\nx,no\ny,yes\n", "--no-header"),
        ("| a | b |\n|---|---|\n| x | y |\n", "Markdown table"),
        ('a,b\n1,"open\n2,x\n', "line 2.*never closed"),
        ("a,b\n1,日本語のテキスト\n".encode("shift_jis"), "--encoding"),
        ("a,b\n1,é\n2,è\n".encode() + b"3,\xff\n", "line 4.*not valid UTF-8"),
        (bytes(range(256)) + bytes(200), "binary data"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-12], "damaged or cut off"),
        (bz2.compress(CLEAN.encode())[:-12], "damaged or cut off"),
        (pa.compress(CLEAN.encode(), "zstd", asbytes=True)[:-5], "damaged or cut off"),
        (zipped(a=CLEAN, b=CLEAN), "holds 2 files"),
    ],
)
def test_refusals_name_the_cause(convert, content, message):
    with pytest.raises(tk.DataError, match=message):
        convert(content)


def test_text_is_kept_exactly(convert):
    values = [" padded ", "NA", "null", 'say "hi"', "a,b", "x\r\ny\nz\r", "\ttab", "007", "=1+1"]
    buffer = io.StringIO()
    csv.writer(buffer, quoting=csv.QUOTE_NONNUMERIC).writerows([["n", "t"], *enumerate(values)])
    output = convert(buffer.getvalue() + '9,  5" disk  \n').output
    assert [row["t"] for row in stock_rows(output)] == [*values, '5" disk']


def test_quoted_line_breaks_cross_chunk_borders(convert, small_pieces):
    texts = ['1,"x"\n' * (i % 40) + "end" for i in range(400)]
    buffer = io.StringIO()
    csv.writer(buffer).writerows([["n", "t"], *enumerate(texts)])
    assert [row["t"] for row in stock_rows(convert(buffer.getvalue()).output)] == texts
    line = buffer.getvalue().count("\n") + 1
    with pytest.raises(tk.DataError, match=f"line {line}: '1,2,3'"):
        convert(buffer.getvalue() + "1,2,3\n4,x\n")


def test_an_accent_far_into_the_file_decides_the_encoding(convert):
    content = "n,t\n" + "1,plain\n" * 300_000 + "2,café\n"
    report = convert(content.encode("cp1252"), shards=300)
    assert report.inputs[0]["encoding"] == "cp1252"
    assert "'café'" in report.warnings[0]
    assert next(iter(tk.load(report.output, shard_index=300_000, shard_num=300_001)))["t"] == "café"


def test_a_single_column_counts_blank_lines_and_keeps_quoted_blanks(convert):
    report = convert('a\n1\n\n""\n2\n')
    assert (stock_rows(report.output), report.blank_rows) == ([{"a": 1}, {}, {"a": 2}], 1)


def test_stray_quotes_that_swallow_rows_draw_a_warning(convert):
    report = convert('id\ttext\n1\t"Hello\n2\tfine\n3\tbye"\n4\tok\n')
    assert "line 2: one quoted value spans 3 lines" in report.warnings[0]


def test_addresses_prove_no_decimal_comma(convert):
    output = convert("ip\tx\n192.168.100.200\t1.125\n172.217.169.110\t2.250\n").output
    assert stock_rows(output)[0] == {"ip": "192.168.100.200", "x": 1.125}


def test_a_decimal_comma_does_not_reach_into_a_comma_separated_file(convert, write):
    with pytest.raises(tk.DataError, match="'1.250'.*--decimal"):
        convert([write("a;b\n1,5;2\n"), write("a,b\n1.250,3\n")])


def test_other_quote_characters(convert):
    assert stock_rows(convert("a,b\n1,'x,y'\n", quote="'").output) == [{"a": 1, "b": "x,y"}]
    assert stock_rows(convert('a,b\n1,"x\n', quote=None).output) == [{"a": 1, "b": '"x'}]


def test_a_missing_mark_in_the_first_row_is_not_taken_for_a_name(convert):
    with pytest.raises(tk.DataError, match="could be a header or data"):
        convert("alice,NA\nbob,30\ncarol,41\n")


def test_rows_that_stray_quotes_join_are_reported(convert):
    good = "".join(f"{i},fine\n" for i in range(30))
    report = convert(f'n,text\n{good}1,"5 inch\n{good}2,"ok"\n{good}', on_bad_row="skip")
    assert any("line 32: this bad row takes 32 lines" in text for text in report.warnings)
    report = convert(f'n,text\n{good}1,"x\n2,y\n3,z"\n')
    assert any("spans 3 lines" in text for text in report.warnings)


@pytest.mark.parametrize("rows", range(1500, 1900, 50))
def test_totals_are_noticed_however_large_the_last_chunk(convert, monkeypatch, rows):
    monkeypatch.setattr("tfdata_kit.tables.csv.source.CHUNK_BYTES", 1 << 15)
    table = np.random.default_rng(0).integers(10**6, 10**7, (rows, 32))
    table[-150] *= -1  # A refund, farther from the end than a usual chunk reaches.
    lines = [",".join(map(str, row)) for row in [*table.tolist(), table.sum(axis=0).tolist()]]
    with pytest.raises(tk.DataError, match="looks like a totals row"):
        convert("\n".join(lines), header=False)
