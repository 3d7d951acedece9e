import gzip
import math
import zlib

import numpy as np
import pytest

import tfdata_kit as tk
from tests.support import shard_paths, snapshot, stock_records, stock_rows


def numbered(count):
    return "id,word\n" + "".join(f"{i},w{i * 7919 % 1000}\n" for i in range(count))


@pytest.mark.parametrize("compression", ["gzip", "zlib", "none"])
@pytest.mark.parametrize(("rows", "shards"), [(1, 1), (3, 5), (100, 7), (3000, 1), (3000, 11)])
def test_every_row_once_in_order_in_equal_shards(convert, small_pieces, compression, rows, shards):
    report = convert(numbered(rows), shards=shards, compression=compression)
    sizes = [len(stock_records([path])) for path in shard_paths(report.output)]
    assert len(sizes) == shards
    assert max(sizes) - min(sizes) <= 1
    assert [row["id"] for row in stock_rows(report.output)] == list(range(rows))


@pytest.mark.parametrize("level", [1, 3, 4, 9])
def test_shards_are_ordinary_compressed_files(convert, small_pieces, level):
    def contents(compression, inflate, **options):
        output = convert(numbered(2000), shards=3, compression=compression, **options).output
        return [inflate(data) for name, data in sorted(snapshot(output).items()) if name[0] != "_"]

    plain = contents("none", bytes)
    assert contents("gzip", gzip.decompress, level=level) == plain
    assert contents("zlib", zlib.decompress, level=level) == plain


@pytest.mark.parametrize("options", [{}, {"shuffle": True}, {"split": "a=0.5,b=0.5"}])
def test_same_bytes_at_any_worker_count(convert, write, small_pieces, options):
    source = write(numbered(5000))
    results = [snapshot(convert(source, shards=4, workers=n, **options).output) for n in (1, 2, 7)]
    assert results[0] == results[1] == results[2]


def test_default_shard_count_follows_the_size(convert, small_pieces, monkeypatch):
    assert convert(numbered(3000)).shards == 1
    monkeypatch.setattr("tfdata_kit.convert.spool.SHARD_BYTES", 10_000)
    report = convert(numbered(3000), compression="none")
    assert report.shards == math.ceil(report.bytes_out / 10_000) > 5


def test_pack_makes_a_vector_with_nan_for_blanks(convert):
    report = convert("a,b,c,y\n1,2.5,,1\n4,NA,6,0\n", pack={"v": ["c", "a", "b"]})
    assert report.features == {"y": "int64", "v": "float32[3]"}
    vectors = [row["v"] for row in stock_rows(report.output)]
    np.testing.assert_array_equal(vectors, [[np.nan, 1, 2.5], [6, 4, np.nan]])
    figures = tk.read_manifest(report.output).splits["train"].statistics["v"]
    assert [(f.missing, f.mean) for f in figures] == [(1, 6), (0, 2.5), (1, 2.5)]


def test_columns_selects_and_may_keep_a_packed_column(convert):
    report = convert("a,b,c\n1,2,x\n", columns="c,a", pack="v=a,b")
    assert stock_rows(report.output) == [{"a": 1, "c": "x", "v": [1, 2]}]


def test_statistics_match_numpy(convert, small_pieces):
    random = np.random.default_rng(0)
    floats = random.normal(1e4, 3, 2000).astype(np.float32)
    integers = random.integers(-(2**62), 2**62, 2000)
    lines = [f"{x},{n}\n" for x, n in zip(floats, integers, strict=True)]
    output = convert("x,n\n" + "".join(lines) + ",1\ninf,\n" + lines[0]).output
    (x,), (n,) = tk.read_manifest(output).splits["train"].statistics.values()
    floats = np.append(floats, floats[0]).astype(np.float64)
    assert (x.count, x.missing, x.infinite, x.min, x.max) == (2001, 1, 1, min(floats), max(floats))
    assert (x.mean, x.variance) == pytest.approx((floats.mean(), floats.var()), rel=1e-9)
    assert (n.missing, n.min, n.max) == (1, integers.min(), integers.max())


def test_later_splits_follow_the_first_ones_schema(convert):
    output = convert("a,b,c,unused\n1.5,x,3,0\n", columns="a,b", pack="v=c").output
    report = convert("C, b ,A,unused\n4,7,2,0\n", output, name="valid", compression="none")
    assert report.features == {"a": "float32", "b": "string", "v": "float32[1]"}
    assert stock_rows(output, "valid") == [{"a": 2.0, "b": "7", "v": 4.0}]
    assert stock_rows(output) == [{"a": 1.5, "b": "x", "v": 3.0}]


def test_a_later_split_cannot_change_the_schema(convert):
    output = convert("a,b\n1,2\n").output
    before = snapshot(output)
    with pytest.raises(tk.DataError, match=r"line 2, column 'a': '1.5'.*--type a=float32"):
        convert("a,b\n1.5,2\n", output, name="test")
    with pytest.raises(tk.DataError, match="'007' would be changed"):
        convert("a,b\n007,2\n", output, name="test")
    with pytest.raises(tk.UsageError, match="'a' is int64 in 'train' and would be string"):
        convert("a,b\n1,2\n", output, name="test", types={"a": str})
    with pytest.raises(tk.DataError, match="columns that the schema does not: 'c'"):
        convert("a,b,c\n1,2,3\n", output, name="test")
    with pytest.raises(tk.DataError, match="lacks these columns: 'b'"):
        convert("a\n1\n", output, name="test")
    assert snapshot(output) == before
    convert("a\n1\n", output, name="test", allow_missing_columns=True)
    assert stock_rows(output, "test") == [{"a": 1}]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"shards": 0}, r"shards= \(--shards\) must be"),
        ({"level": 10}, r"level= \(--level\) must be"),
        ({"compression": "lz4"}, "Choose from: 'gzip'"),
        ({"name": "../up"}, "cannot name a split"),
        ({"name": "_hidden"}, "cannot name a split"),
        ({"types": {"a": "complex"}}, "no type 'complex'"),
        ({"types": {"wrod": "int"}}, "Did you mean 'word'"),
        ({"pack": {"word": ["id"]}}, "name of another column"),
        ({"split": "a=0.5,b=0.6"}, "add up to 1"),
        ({"split_by": "id"}, r"needs split= \(--split\)"),
        ({"hourly": True}, r"needs partition_by_time= \(--partition-by-time\)"),
        ({"encoding": "klingon"}, "no encoding"),
        ({"time_format": "%m %m"}, "valid strptime pattern"),
        ({"names": "only"}, "gives 1 name"),
    ],
)
def test_bad_options(convert, tmp_path, options, message):
    with pytest.raises(tk.UsageError, match=message):
        convert(numbered(3), tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()
