import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import tfdata_kit as tk
from tests.support import snapshot, stock_rows
from tfdata_kit.native.stored_numbers import StoredNumbers
from tfdata_kit.tables.arrow.source import ArrowSource
from tfdata_kit.tables.parquet import ParquetSource


class InMemory(ArrowSource):
    """A whole format."""

    format = "Memory"

    def __init__(self, table):
        super().__init__("the table", table.schema)
        self.table = table

    def batches(self, names):
        return self.table.to_batches()


TABLE = pa.table(
    {
        "id": pa.array([1, None, 3, -999, 5], pa.int16()),
        "x": [0.1, float("nan"), None, 1 / 3, 16777217.0],
        "y": pa.array([0.1, 2, None, 4, -999], pa.float32()),
        "flag": [True, None, False, True, False],
        "word": ["a", "", None, "b", "a"],
        "items": [[1, 2], None, [], [3], [4, 5]],
    }
)


@pytest.mark.parametrize(
    "options",
    [{}, {"na": "-999", "vocab": "word,items"}, {"split": "a=0.5,b=0.5", "pack": "v=id,y"}],
)
def test_a_format_needs_only_its_batches(convert, monkeypatch, tmp_path, options):
    # The last chunk widens x, so the source is also read again.
    monkeypatch.setattr("tfdata_kit.tables.arrow.source._CELLS_PER_CHUNK", 12)
    pq.write_table(TABLE, path := tmp_path / "a.parquet")
    report = convert(InMemory(TABLE), **options)
    assert (report.rows, report.features["x"]) == (5, "float64")
    assert report.inputs == [{"file": "the table", "format": "memory"}]
    assert snapshot(report.output) == snapshot(convert(path, **options).output)


def test_messages_name_the_source_and_its_rows(convert, monkeypatch):
    monkeypatch.setattr("tfdata_kit.tables.arrow.source._CELLS_PER_CHUNK", 2)
    source = InMemory(pa.table({"x": [1, 2, 3.5, 4]}))
    with pytest.raises(tk.DataError, match="the table, row 3, column 'x': '3.5' would be changed"):
        convert(source, types="x=int64")
    report = convert(source, types="x=int64", on_bad_row="skip", separator=";")
    assert stock_rows(report.output) == [{"x": 1}, {"x": 2}, {"x": 4}]
    assert "no effect on Memory" in report.warnings[0]


def test_numbers_are_not_printed(convert, monkeypatch):
    printed, as_text = [], StoredNumbers.as_text
    monkeypatch.setattr(StoredNumbers, "as_text", lambda s: printed.append(len(s)) or as_text(s))
    table = pa.concat_tables([TABLE[:4]] * 100).combine_chunks()
    assert convert(InMemory(table), na="-999").narrowed == {"x": 100}
    assert set(printed) == {1}  # An example of each kind of value, for messages.


def test_lists_of_no_type_are_missing_where_one_value_is_wanted(convert):
    source = InMemory(pa.table({"x": [[], [None, None], None], "n": [1, 2, 3]}))
    for kind in ("int64", "float32", "timestamp"):
        assert stock_rows(convert(source, types={"x": kind}).output) == [
            {"n": n} for n in (1, 2, 3)
        ]
    assert convert(source, pack="v=x,n").features == {"v": "float32[2]"}
    with pytest.raises(tk.DataError, match=r"row 1, column 'x'.* is missing"):
        convert(source, partition_by_time="x")


@pytest.mark.parametrize("decoded_bytes", [500, 1 << 26])
def test_parquet_text_is_the_same_from_its_dictionaries(
    tmp_path, convert, monkeypatch, decoded_bytes
):
    monkeypatch.setattr("tfdata_kit.tables.parquet._SMALL_FILE_BYTES", 0)
    monkeypatch.setattr("tfdata_kit.tables.parquet._MOST_DECODED_BYTES", decoded_bytes)
    words = [None if row % 7 == 0 else "é" * (row % 23) for row in range(300)]
    table = pa.table({"word": words, "late": [None] * 299 + ["x"], "n": range(300)})
    pq.write_table(table, path := tmp_path / "words.parquet", row_group_size=100)
    assert ParquetSource(str(path), False)._encoded == ["word", "late"]
    assert tk.read_table(convert(path).output).to_pylist() == table.to_pylist()


@pytest.mark.parametrize(("group_rows", "sizes"), [(101, [34, 34, 33] * 2), (30, [50] * 4 + [2])])
def test_a_row_group_is_cut_evenly(tmp_path, monkeypatch, group_rows, sizes):
    monkeypatch.setattr("tfdata_kit.tables.arrow.source._CELLS_PER_CHUNK", 50)
    pq.write_table(pa.table({"word": ["a"] * 202}), path := tmp_path / "t.parquet", group_rows)
    encoded = ["word"] if group_rows > 50 else None
    batches = ParquetSource(str(path), False).batches(["word"], encoded=encoded)
    assert list(map(len, batches)) == sizes
