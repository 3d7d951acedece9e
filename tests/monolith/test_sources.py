"""Parquet and TFRecord files through `PBDataset`, and the flags for its input."""

import datetime
import gzip

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import tensorflow as tf
from absl import flags

import tfdata_kit as tk
from tests.support import listed
from tfdata_kit.monolith.sources.input_patterns import expanded


@pytest.fixture
def parquet(tmp_path):
    def write(table, name="a.parquet", **options):
        pq.write_table(pa.table(table), tmp_path / name, **options)
        return str(tmp_path / name)

    return write


@pytest.fixture
def set_flags(monkeypatch):
    def set_them(**values):
        own = flags.FlagValues()
        for name, value in values.items():
            define = flags.DEFINE_bool if isinstance(value, bool) else flags.DEFINE_string
            define(name, value, "For a test.", flag_values=own)
        own.mark_as_parsed()
        monkeypatch.setattr(flags, "FLAGS", own)

    return set_them


def features_of(record):
    found = {}
    for named in tk.Example.FromString(record).named_feature:
        member = named.feature.WhichOneof("type")
        found[named.name] = (named.id, member, list(getattr(named.feature, member).value))
    return found


def test_each_type_of_column(parquet, read_in_mode):
    table = {
        "pair": [{"a": 1, "b": 2}, None],
        "small": pa.array([-1, None], pa.int32()),
        "doubles": [[0.1, 2.0], None],
        "fid": pa.array([2**64 - 1, 5], pa.uint64()),
        "fids": [[], [-1, 3]],
        "text": pa.array(["é", None]).dictionary_encode(),
        "words": [["x" * 200, ""], []],
        "day": [datetime.date(1970, 1, 3), None],
    }
    path = parquet(table)
    types = {"words": "bytes", "small": "int", "doubles": "float", "fid": "fid_v1"}
    types |= {"fids": "fid_v2", "text": "bytes", "day": "int"}
    records = read_in_mode(lambda: tk.ParquetDataset(path, "example", [*types], [*types.values()]))
    first, second = map(features_of, records)
    assert list(first.items()) == [
        ("words", (10_007, "bytes_list", [b"x" * 200, b""])),
        ("small", (10_002, "int64_list", [-1])),
        ("doubles", (10_003, "float_list", [np.float32(0.1), 2])),
        ("fid", (10_004, "fid_v1_list", [2**64 - 1])),
        ("fids", (10_005, "fid_v2_list", [])),
        ("text", (10_006, "bytes_list", ["é".encode()])),
        ("day", (10_008, "int64_list", [2])),
    ]
    assert [own[:2] for own in second.values()] == [own[:2] for own in first.values()]
    assert [own[2] for own in second.values()] == [[], [], [], [5], [2**64 - 1, 3], [], []]


def test_a_null_inside_a_list_shifts_nothing(parquet):
    path = parquet({"n": [[1, None, 2], None, [3]]})
    with pytest.warns(tk.DataWarning, match="left out 1 null inside the lists of 'n'"):
        records = listed(tk.ParquetDataset(path, "example", ["n"], ["int"]))
    assert [features_of(record)["n"][2] for record in records] == [[1, 2], [], [3]]


def numbered(parquet, first=0, count=5, name="a.parquet"):
    numbers = list(range(first, first + count))
    table = {"n": numbers, "__LABEL__": numbers, "__UID__": [-n for n in numbers]}
    table |= {"__USER_ID__": [f"u{n}" for n in numbers], "__RANK__": pa.array(numbers, pa.int32())}
    path = parquet(table, name, row_group_size=3)
    return path, {"select_columns": [*table], "select_columns_type": ["int"] * 3 + ["bytes", "int"]}


def test_rows_batches_and_strings_hold_the_same_samples(parquet):
    path, columns = numbered(parquet)

    def read(kind, **options):
        return listed(
            tk.PBDataset(
                path, use_parquet=True, output_pb_type=kind, batch_size=2, **columns, **options
            )
        )

    examples = list(map(tk.Example.FromString, read("example")))
    events = [tk.LineId(uid=-n % 2**64, user_id=f"u{n}", rank=n) for n in range(5)]
    assert [(e.label, e.line_id) for e in examples] == [([n], events[n]) for n in range(5)]
    assert {(e.instance_weight, *(f.name for f in e.named_feature)) for e in examples} == {(0, "n")}
    with pytest.warns(tk.DataWarning, match="drop_remainder leaves out its last 1 row"):
        whole = read("examplebatch")
    strings = read("plaintext")
    assert (strings[:2], strings) == (whole, read("examplebatch", drop_remainder=False))
    batches = list(map(tk.ExampleBatch.FromString, strings))
    assert [batch.batch_size for batch in batches] == [2, 2, 1]
    assert [(own.name, own.id) for own in batches[0].named_feature_list[:5]] == [
        (name, leaf) for leaf, name in enumerate(columns["select_columns"])
    ]
    rows = tk.string_to_variant_with_transform(strings, "example_batch").numpy()
    assert [(e.label, e.line_id) for e in map(tk.Example.FromString, rows)] == [
        (e.label, e.line_id) for e in examples
    ]


@pytest.mark.parametrize(
    "options", [{"cycle_length": 1}, {"enable_dynamic_sharding": True}], ids=str
)
def test_patterns_of_parquet_files_resume(parquet, tmp_path, options):
    numbered(parquet, 0, 5000)
    _, columns = numbered(parquet, 5000, 3, "b.parquet")

    def build():
        records = tk.PBDataset([f"{tmp_path}/*.parquet"], use_parquet=True, **columns, **options)
        return iter(records.to_batches(2300, features="n", label="label"))

    next(iterator := build())
    tk.Checkpoint(iterator).save(tmp_path / "run")
    tk.Checkpoint(again := build()).restore(tmp_path / "run")
    assert np.hstack([y for _, y in again]).tolist() == list(range(2300, 5003))


@pytest.mark.parametrize(
    ("names", "types", "reason"),
    [
        (["m"], ["int"], "no column 'm'"),
        (["n", "n"], ["int", "int"], "names 'n' twice"),
        (["n"], [], "lists of one length"),
        (["n"], ["integer"], "no column type 'integer'"),
        (["n"], ["float"], "stored as INT32, which cannot be read as 'float'"),
        (["n"], ["fid_v1"], "stored as INT32"),
        (["pair"], ["int"], "'pair' holds struct"),
        (["deep"], ["int"], "'deep' holds list"),
        (["__UID__"], ["int"], "stored as INT32, which cannot be read as the field uid"),
    ],
)
def test_columns_that_do_not_fit(parquet, names, types, reason):
    small = pa.array([1], pa.int32())
    path = parquet({"n": small, "pair": [{"a": 1}], "deep": [[[1]]], "__UID__": small})
    with pytest.raises(ValueError, match=reason):
        tk.ParquetDataset(path, tk.PbType.EXAMPLE, names, types)


def test_other_parquet_mistakes(parquet, write):
    path = parquet({"__UID__": [1, None], "__CHNID__": [[1], [2, 3]]})
    for name, count in (("__UID__", 0), ("__CHNID__", 2)):
        with pytest.raises(
            tf.errors.DataLossError, match=f"row 2: {name} needs exactly one value, but has {count}"
        ):
            listed(tk.ParquetDataset(path, "example", [name], ["int"]))
    with pytest.raises(tk.UsageError, match="output_pb_type for Parquet 'INSTANCE'"):
        tk.ParquetDataset(path, "instance", ["__UID__"], ["int"])
    with pytest.raises(tk.DataError, match="not a readable Parquet file"):
        tk.ParquetDataset(write("n\n1\n"), "example", ["n"], ["int"])
    for where in (path, [path]):
        with pytest.raises(tk.UsageError, match="exclude each other"):
            tk.PBDataset(where, use_parquet=True, use_tfrecord=True)


@pytest.fixture
def payloads(tmp_path):
    for name in "ab":
        with tf.io.TFRecordWriter(str(tmp_path / f"{name}.data"), "GZIP") as writer:
            for number in "12":
                writer.write(b"\xff" + (name + number).encode())
    return [str(tmp_path / f"{name}.data") for name in "ab"]


def test_tfrecords_stay_untouched(payloads, read_in_mode):
    for reads in (None, 2):
        stock = listed(tf.data.TFRecordDataset(payloads, "GZIP", None, reads))
        assert (
            read_in_mode(
                lambda n=reads: tk.TFRecordDatasetWrapper(
                    payloads, "GZIP", None, n, use_snappy=False
                )
            )
            == stock
        )
    ignored = {"use_tfrecord": True, "output_pb_type": tk.PbType.INSTANCE, "has_sort_id": True}
    one = tk.PBDataset(payloads[0], 1024, **ignored)
    assert (type(one), listed(one)) == (tk.TFRecordDatasetWrapper, [b"\xffa1", b"\xffa2"])
    assert sorted(listed(tk.PBDataset(payloads, compression_type="GZIP", **ignored))) == sorted(
        stock
    )


def test_flags_replace_the_kind_of_file(payloads, set_flags, record_file):
    set_flags(dataset_input_use_tfrecord=True)
    assert len(listed(tk.PBDataset(payloads[0], use_tfrecord=False))) == 2
    with pytest.raises(tk.UsageError, match="exclude each other"):
        tk.PBDataset(payloads[0], use_parquet=True)
    set_flags(dataset_input_use_parquet=False)
    framed = record_file([tk.Instance(fid=[1])], "a.pb")
    assert type(tk.PBDataset(framed, use_parquet=True, select_columns=["a"])) is tk.FilePBDataset


def test_flags_for_compression_are_fallbacks(set_flags, record_file, tmp_path):
    plain = record_file([tk.Instance(fid=[1])], "a.pb")
    with open(plain, "rb") as file:
        (tmp_path / "b.pb").write_bytes(gzip.compress(file.read()))
    set_flags(dataset_input_compression_type="gzip")
    assert len(listed(tk.PBDataset(tmp_path / "b.pb"))) == 1
    assert (
        len(listed(tk.FilePBDataset(plain, None, None, None, 2, True, None, tk.CompressType.NO)))
        == 1
    )
    with pytest.raises(tf.errors.DataLossError, match="compression is NO"):
        listed(tk.PBDataset(plain))
    set_flags(dataset_input_use_snappy=True)
    assert len(listed(tk.PBDataset(plain, use_snappy=False))) == 1
    with pytest.raises(tf.errors.DataLossError):
        listed(tk.PBDataset(plain))


def test_ranges_in_patterns():
    days = [f"/d/{day}/p{n}" for day in ("20220228", "20220301") for n in (9, 10)]
    assert expanded("/d/{DATE(20220228, 20220301)}/p{INT(9,10)}") == days
    assert expanded("{DATE(2021123123,2022010100)}*") == ["2021123123*", "2022010100*"]
    for bad in (
        "INT(2,1)",
        "INT(a,1)",
        "DATE(20220101,2022010200)",
        "DATE(20220230,20220301)",
        "INT(1)",
    ):
        with pytest.raises(tk.UsageError, match="A range is"):
            expanded("{" + bad + "}")
    with pytest.raises(tk.UsageError, match="the most is 1,000,000"):
        expanded("{INT(0,9999)}{INT(0,9999)}")


def test_the_patterns_flag_replaces_any_spelling(set_flags, record_file, tmp_path):
    for n in (1, 2):
        record_file([tk.Instance(fid=[n])], f"p{n}")
    set_flags(dataset_input_patterns=f"{tmp_path}/p{{INT(1,3)}}")
    for call in (
        lambda: tk.PBDataset("x"),
        lambda: tk.PBDataset(file_name="x"),
        lambda: tk.PBDataset(["x"]),
    ):
        with pytest.warns(tk.DataWarning, match="No file matches .*p3"):
            assert len(listed(call())) == 2
    set_flags(dataset_input_patterns=f"{tmp_path}/q{{INT(1,3)}}")
    with pytest.raises(FileNotFoundError):
        tk.PBDataset("x")


@pytest.mark.parametrize(
    ("column", "kind", "expected"),
    [
        (pa.array([None, None]), "bytes", [[], []]),
        (pa.array([[], []]), "fid_v2", [[], []]),
        (pa.array(["a", None], pa.string_view()), "bytes", [[b"a"], []]),
        (pa.array([[1], [2, 3]], pa.list_view(pa.int64())), "int", [[1], [2, 3]]),
        (pa.FixedShapeTensorArray.from_numpy_ndarray(np.eye(2)), "float", [[1, 0], [0, 1]]),
        (
            pa.array([["a"], ["b"]], pa.list_(pa.dictionary(pa.int8(), pa.string()))),
            "bytes",
            [[b"a"], [b"b"]],
        ),
    ],
)
def test_other_ways_to_store_a_column(parquet, column, kind, expected):
    path = parquet({"x": column, "__LABEL__": [True, False]}, row_group_size=1)
    records = listed(tk.ParquetDataset(path, "example", ["x", "__LABEL__"], [kind, "int"]))
    assert [features_of(record)["x"][2] for record in records] == expected
    assert [list(tk.Example.FromString(record).label) for record in records] == [[1], [0]]


def test_nothing_is_passed_over_in_silence(parquet, tmp_path, set_flags):
    path, columns = numbered(parquet)
    with pytest.raises(TypeError, match="Did you mean 'shard_index'"):
        tk.PBDataset(path, use_parquet=True, shard_indx=1, **columns)
    with pytest.warns(tk.DataWarning, match="'colour' has no effect"):
        tk.ParquetDataset(path, "example", colour=1, **columns)
    with tf.io.TFRecordWriter(plain := str(tmp_path / "plain")) as writer:
        writer.write(b"a")
    with pytest.raises(FileNotFoundError, match="absent"):
        tk.TFRecordDatasetWrapper([plain, str(tmp_path / "absent")])
    set_flags(dataset_input_compression_type="gzip", dataset_input_use_snappy=True)
    assert listed(tk.TFRecordDatasetWrapper(plain, "")) == [b"a"]
