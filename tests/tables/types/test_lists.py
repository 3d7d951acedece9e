import csv
import io

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import tfdata_kit as tk
from tests.support import stock_rows


def table(*cells):
    csv.writer(text := io.StringIO()).writerows([("n", "v"), *enumerate(cells)])
    return text.getvalue()


@pytest.mark.parametrize("separator", [",", " ", ", "])
@pytest.mark.parametrize(
    ("cells", "lists"),
    [
        (["[1, 2]", "[]", "", "[3]"], [[1, 2], [], None, 3]),
        (["[ 1  20\n 300]", "{4,5}", "(6, 7)", "(8,)"], [[1, 20, 300], [4, 5], [6, 7], 8]),
        (["[1.  2.5]", "[np.float64(0.5), np.float64(1e3)]"], [[1, 2.5], [0.5, 1000]]),
        (["['a, b', \"it's\", 'x\\ny']", "['c' 'd e']"], [["a, b", "it's", "x\ny"], ["c", "d e"]]),
        (
            ['["\\u00e9","\\""]', '{a,"b c"}', "[d, e]", "{f}"],
            [["é", '"'], ["a", "b c"], ["d", "e"], "f"],
        ),
    ],
)
def test_brackets(convert, cells, lists, separator):
    report = convert(table(*cells), lists={"v": separator})
    assert ([row.get("v") for row in stock_rows(report.output)], report.warnings) == (lists, [])


def test_brackets_that_belong_to_an_item_stay(convert):
    report = convert(table("a|b", "(no genre)", "[deleted]", "[x]|[y]"), lists="v=|")
    lists = [["a", "b"], "(no genre)", "[deleted]", ["[x]", "[y]"]]
    assert ([row["v"] for row in stock_rows(report.output)], report.warnings) == (lists, [])


@pytest.mark.parametrize("cell", ["[[1, 2], [3]]", "[1, 2, 3", '{"a": 1, "b": 2}', "[1 2 ... 8 9]"])
def test_lists_that_are_not_flat_and_whole_draw_a_warning(convert, cell):
    assert convert(table(cell), lists="v=,").warnings


def test_too_many_items_make_a_bad_row(convert, monkeypatch):
    for module in ("types.requests", "arrow.chunk", "parquet"):
        monkeypatch.setattr(f"tfdata_kit.tables.{module}.MAX_ITEMS", 5)

    def parquet(columns, **options):
        pq.write_table(pa.table(columns), file := io.BytesIO(), **options)
        return file.getvalue()

    lists = [[1, 2], [1] * 4, [3]]
    for content, options in [
        ("v,w\n1|2,1|2\n|||,|||\n3,3\n", {"lists": ["v=|", "w=|"]}),
        (parquet({"v": lists, "w": lists}), {}),
        (parquet({"v": lists, "w": lists}, row_group_size=1), {}),
        (parquet({"v": ["1|2", "||||||", "3"], "w": lists}), {"lists": "v=|", "types": "v=int"}),
    ]:
        with pytest.raises(tk.DataError, match="(line 3|rows? 2).* list items, the limit"):
            convert(content, **options)
        report = convert(content, on_bad_row="skip", **options)
        assert stock_rows(report.output) == [{"v": [1, 2], "w": [1, 2]}, {"v": 3, "w": 3}]


def test_a_cell_reads_alike_whatever_its_neighbours(convert, small_pieces):
    report = convert(table("a|b", *["[deleted]"] * 500), lists="v=|", vocab="v")
    assert tk.value_counts(report.output, "v") == {"[deleted]": 500, "a": 1, "b": 1}
