import datetime
import json
import random

import pytest
import tensorflow as tf

import tfdata_kit as tk
from tests.support import listed
from tfdata_kit import PBDataset, PbType
from tfdata_kit.monolith.sources.dispatch import choose_source


def labels(dataset):
    return [int(tk.Instance.FromString(record).label[0]) for record in listed(dataset)]


@pytest.fixture
def files(record_file, tmp_path):
    """File p<i> holds the labels 10i and 10i + 1."""
    for i, codec in enumerate(["none", "snappy", "gzip", "zlib", "zstd"]):
        record_file(
            [tk.Instance(label=[10 * i + j]) for j in range(2)], f"d/p{i}", compression=codec
        )
    (tmp_path / "d" / "p9").mkdir()
    (tmp_path / "d" / "_SUCCESS").write_text("not records")
    return f"{tmp_path}/d"


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ((20220228, None, 20220302), ["/d/20220228/*", "/d/20220301/*"]),
        (("20240228", 5, "20240301", 2), ["/d/20240228/*", "/d/20240229/*"]),
        ((20220228, 0, 20220228), []),
        ((20220228, 0, 20220101), []),
        ((20211231, 23, 20220101, 1, True), ["/d/20211231/23*", "/d/20220101/00*"]),
        ((20211231, 23, 20220101, 1, True, "/*"), ["/d/20211231/23/*", "/d/20220101/00/*"]),
        ((None,), []),
    ],
)
def test_gen_patterns(arguments, expected):
    assert PBDataset.gen_patterns("/d", *arguments) == expected


def test_gen_patterns_defaults_and_errors(flags):
    assert len(PBDataset.gen_patterns("/d", datetime.date.today() - datetime.timedelta(3))) == 3
    for arguments in ((20230229,), (2023011,), (20230101, 24), (20230101, 0, "soon")):
        with pytest.raises(ValueError, match="date|hour"):
            PBDataset.gen_patterns("/d", *arguments)
    flags(
        "--input_path=/f",
        "--start_date=20220101",
        "--end_date=20220101",
        "--start_hour=1",
        "--end_hour=2",
        "--is_hourly",
    )
    assert PBDataset.gen_patterns(is_hourly=None) == ["/f/20220101/01*"]
    assert PBDataset.gen_patterns(start_hour=0, is_hourly=None) == [
        "/f/20220101/00*",
        "/f/20220101/01*",
    ]


def test_static_sharding_after_exclude_fn(files):
    def shard(index):
        keep = lambda name: not tf.strings.regex_full_match(name, ".*p1")  # noqa: E731
        return labels(PBDataset([f"{files}/*"], exclude_fn=keep, shard_num=2, shard_index=index))

    assert (shard(0), shard(1)) == ([0, 30, 1, 31], [20, 40, 21, 41])
    parts = [labels(PBDataset([f"{files}/p0"], shard_num=3, shard_index=i)) for i in range(3)]
    assert parts == [[0], [1], []]


def test_patterns_are_sorted_untouched_and_may_overlap_or_miss(files):
    patterns = [f"{files}/p[34]", f"{files}/p3", f"{files}/absent/*"]
    with pytest.warns(tk.DataWarning, match="absent"):
        assert labels(PBDataset(patterns, cycle_length=1)) == [30, 31, 30, 31, 40, 41]
    assert patterns[0].endswith("]")
    for nothing in (patterns[2:], []):
        with pytest.raises(tf.errors.NotFoundError):
            PBDataset(nothing)


@pytest.mark.parametrize("seed", range(12))
def test_interleaving_matches_tf_data_at_any_block_size(record_file, seed):
    rng = random.Random(seed)
    contents = [
        [1000 * f + i for i in range(rng.choice([0, 1, 4, 6, 50]))]
        for f in range(rng.randrange(1, 9))
    ]
    paths = [record_file(tk.Instance(label=[n]) for n in numbers) for numbers in contents]
    cycle, block = rng.randrange(1, 5), rng.choice([1, 2, 3, 64])
    stock = tf.data.Dataset.from_tensor_slices(tf.ragged.constant(contents, tf.int64))
    expected = listed(stock.interleave(tf.data.Dataset.from_tensor_slices, cycle, block))
    for options in ({"buffer_size": 70}, {"num_parallel_calls": 1}, {"use_data_service": True}):
        assert (
            labels(PBDataset(paths, cycle_length=cycle, block_length=block, **options)) == expected
        )


def test_dynamic_modes_match_late(files, record_file):
    patterns = [f"{files}/p[01]", f"{files}/q*"]
    names = tk.DynamicMatchingFilesDataset(patterns)
    one_by_one = PBDataset(patterns, enable_dynamic_sharding=True)
    served = PBDataset(
        patterns, use_data_service=True, exclude_fn=lambda name: name != f"{files}/p0"
    )
    with pytest.warns(tk.DataWarning, match="No file matches"):
        assert labels(one_by_one) == [0, 1, 10, 11]
    record_file([tk.Instance(label=[7])], "d/q")
    assert listed(names) == [f"{files}/{name}".encode() for name in ("p0", "p1", "q")]
    assert labels(one_by_one) == [0, 1, 10, 11, 7]
    assert sorted(labels(served)) == [7, 10, 11]
    assert sorted(next(iter(served.to_batches(9)))["label"].numpy()) == [7, 10, 11]


@pytest.mark.parametrize("wildcard", ["*", "/*"])
def test_converted_partitions_are_read_by_date(convert, cli, wildcard):
    rows = "".join(
        f"{i},2024-03-0{1 + i // 48} {i // 2 % 24:02d}:30\n" for i in range(96) if i // 2 != 25
    )
    output = convert("id,t\n" + rows, partition_by_time="t", hourly=True).output
    with pytest.warns(tk.DataWarning, match="20240302/01"):
        hours = PBDataset(PBDataset.gen_patterns(output, 20240301, 23, 20240302, 3, True, wildcard))
    assert next(iter(hours.to_batches(99)))["id"].numpy().tolist() == [46, 47, 48, 49, 52, 53]
    assert len(hours) == 6
    assert len(PBDataset(PBDataset.gen_patterns(output, 20240301, None, 20240302))) == 48

    arguments = (
        "patterns",
        output,
        "--start-date",
        20240302,
        "--end-date",
        20240302,
        "--end-hour",
        2,
        "--hourly",
    )
    result = json.loads(cli(*arguments, "--json")[1])
    assert ([p["files"] for p in result["partitions"]], result["missing"]) == (
        [1, 0],
        [f"{output}/20240302/01*"],
    )
    assert (cli(*arguments)[0], cli(*arguments, "--check")[0]) == (0, 1)
    assert cli("patterns", output, "--start-date", 20240230)[0] == 2


def test_a_pattern_that_mixes_splits_warns(convert):
    output = convert("id\n1\n2\n").output
    convert("id\n3\n", output, name="test")
    with pytest.warns(tk.DataWarning, match="mix the splits"):
        assert len(PBDataset([f"{output}/*"])) == 3
    for options in ({}, {"cycle_length": 2}, {"use_data_service": True}):
        assert len(listed(PBDataset([f"{output}/*"], split="test", **options))) == 1


KAFKA = {"topics": ["t"], "group_id": "g", "servers": "s"}


@pytest.mark.parametrize(
    ("args", "kwargs", "source", "keywords"),
    [
        ((), {}, "file", {}),
        ((), {"has_sort_id": False}, "file", {"has_sort_id": False}),
        (
            ("f", 64, PbType.EXAMPLE),
            {},
            "file",
            {"file_name": "f", "buffer_size": 64, "input_pb_type": PbType.EXAMPLE},
        ),
        ((), {"topics_or_files": "a", "file_name": "b"}, "file", {"file_name": "b"}),
        ((["p"], 1024), {}, "patterns", {"patterns": ["p"], "buffer_size": 1024}),
        (
            (("p",),),
            {"buffer_size_or_group_id": 1, "buffer_size": 2},
            "patterns",
            {"patterns": ("p",), "buffer_size": 2},
        ),
        ((), {"patterns": "p"}, "patterns", {"patterns": "p"}),
        ((["t"], "g", "s"), {}, "kafka", KAFKA),
        ((["t"],), {"group_id": "g", "servers": "s"}, "kafka", KAFKA),
        ((), KAFKA, "kafka", KAFKA),
    ],
)
def test_dispatch(args, kwargs, source, keywords):
    assert choose_source(args, kwargs) == (source, keywords)


def test_kafka_flags_win_over_files_and_lose_to_keywords(flags):
    flags("--kafka_topics=t")
    with pytest.raises(ValueError, match="group_id and servers"):
        choose_source(("file",), {})
    flags("--kafka_group_id=other", "--kafka_servers=s")
    assert choose_source(("file",), {"group_id": "g"}) == ("kafka", KAFKA)


def test_flags_are_defaults(flags, record_file):
    paths = [
        record_file([tk.Example(label=[i])] * 2, has_sort_id=False, kafka_dump=True) for i in (1, 2)
    ]
    flags("--data_type=Example", "--nosort_id", "--kafka_dump", "--block_length=2")
    dataset = PBDataset(paths)
    assert isinstance(dataset, tk.DistributedFilePBDataset)
    assert [tk.Example.FromString(r).label[0] for r in listed(dataset)] == [1, 1, 2, 2]
    explicit = {"input_pb_type": PbType.INSTANCE, "has_sort_id": True, "kafka_dump": False}
    assert labels(PBDataset(record_file([tk.Instance(label=[3])]), **explicit)) == [3]
    flags("--data_type=exampel")
    with pytest.raises(ValueError, match="exampel"):
        PBDataset(paths)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"has_sortid": True}, "Did you mean 'has_sort_id'"),
        ({"cycle_length": 2}, "no keyword 'cycle_length'"),
        ({"has_sort_id": "no"}, "True or False"),
        ({"input_pb_type": PbType.PLAINTEXT}, "output_pb_type=PbType.PLAINTEXT"),
        ({"output_pb_type": PbType.EXAMPLEBATCH}, "INSTANCE records cannot become"),
        ({"feature_pruning_type": 3}, "feature_pruning_type"),
        ({"buffer_size": 0}, "buffer_size"),
        ({"split": "train"}, "no manifest"),
        ({"group_id": "g"}, "list of topics"),
    ],
)
def test_unusable_arguments_raise_at_once(files, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        PBDataset(f"{files}/p0", **options)
