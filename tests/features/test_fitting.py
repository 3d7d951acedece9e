import collections
import math
import random
import statistics

import numpy as np
import pyarrow as pa
import pytest

import tfdata_kit as tk
from tests.features.samples import OPTIONS, STEPS, assert_agree, clicks
from tests.support import run_python, tf_example
from tfdata_kit import features as ft
from tfdata_kit.catalog import shards
from tfdata_kit.features.fitting import key_counts, summary, training_rows


@pytest.fixture
def blocks_read(monkeypatch):
    read, original = collections.Counter(), shards.read_block

    def counting(path, compression, block, *data):
        read[path, block] += 1
        return original(path, compression, block, *data)

    monkeypatch.setattr(shards, "read_block", counting)
    return read


def steps_of(encoder):
    return {name: encoding.step for name, encoding in encoder.definition.encodings.items()}


def test_one_pass_and_none_where_the_manifest_has_enough(convert, small_pieces, blocks_read):
    path = convert(clicks(), vocab=["item", "seen", "site"], **OPTIONS).output
    listed = STEPS | {"price": ft.Numeric()}
    from_manifest = tk.Encoder.fit(path, listed, label="click")
    assert not blocks_read
    from_rows = tk.Encoder.fit(f"{path}/train_*", listed, label="click")
    assert len(blocks_read) > 5 and set(blocks_read.values()) == {1}
    table = [{"price": 3, "user": "u1", "item": 4, "seen": [1, 2], "site": "a"}]
    assert_agree(from_manifest(table), from_rows(table))
    assert str(from_manifest) == str(from_rows)
    assert from_manifest.class_weight == from_rows.class_weight == {0: 2 / 3, 1: 2}
    for name in ("item", "seen", "site"):
        assert from_manifest.counts(name).tolist() == from_rows.counts(name).tolist()


def test_statistics_are_of_the_filled_and_logged_training_rows(convert):
    path = convert("x,y\n1,0\n,0\n-20,1\n300,1\n").output
    convert("x,y\n1000000,0\n", path, name="valid")
    for missing, fill in ((None, 0), ("mean", 281 / 3), (-4, -4)):
        encoder = tk.Encoder.fit(path, {"x": ft.Numeric(log=True, missing=missing)})
        logs = [math.copysign(math.log1p(abs(x)), x) for x in (1, fill, -20, 300)]
        expected = [(x - statistics.mean(logs)) / statistics.pstdev(logs) for x in logs]
        assert encoder({"x": [1, None, -20, 300]})["x"] == pytest.approx(expected, abs=1e-6)
    plain = tk.Encoder.fit(path, {"x": ft.Numeric(normalize=False)})
    assert plain({"x": [math.inf, -math.inf, None]})["x"] == pytest.approx([300, -20, 281 / 3])
    clipped = tk.Encoder.fit(path, {"x": ft.Numeric(clip=0.5)})
    assert clipped({"x": [1e6, -1e6, None]})["x"] == pytest.approx([0.5, -0.5, 0])


def test_defaults(convert):
    draw = random.Random(0)
    columns = {
        "n": lambda i: i + 5,
        "uuid": lambda i: f"{draw.getrandbits(64):x}x",
        "same": lambda i: 7,
        "place": lambda i: "here",
        "empty": lambda i: "",
        "review": lambda i: " ".join(draw.choices(["it", "is", "very", "good", "bad"], k=9)),
        "day": lambda i: f"2024-01-{i % 28 + 1:02}",
        "due": lambda i: f"{i % 28 + 1} Jan 2024" if i % 2 else "March 3 2024",
        "created_at": lambda i: 1_700_000_000 + draw.randrange(9999),
        "userId": lambda i: "" if i % 10 == 0 else f"{i % 7}.0",
        "adgroupid": lambda i: i % 4,
        "total_time_ns": lambda i: 10**7 * (1 + i % 50),
        "C7": lambda i: i % 5,
        "fid": lambda i: 2**60 + i % 3,
        "city": lambda i: f"c{i % 150}",
        "age": lambda i: 20 + i % 40,
        "paid": lambda i: i % 30,
        "wait_time": lambda i: i % 90,
        "views": lambda i: 10**6 if i == 9 else i % 9,
        "flag": lambda i: "" if i % 2 else 1,
        "y": lambda i: ["no", "yes"][i % 5 == 0],
    }
    lines = [
        ",".join(columns),
        *(",".join(str(f(i)) for f in columns.values()) for i in range(200)),
    ]
    with pytest.warns(tk.DataWarning, match="Left out, as constant: 'same', 'place'"):
        encoder = tk.Encoder.fit(convert("\n".join(lines)).output, label="y")
    assert steps_of(encoder) == {
        **dict.fromkeys(["userId", "adgroupid", "C7", "fid"], "Lookup()"),
        "city": "Lookup(min_count=2)",
        **dict.fromkeys(["age", "paid", "wait_time", "total_time_ns"], "Numeric()"),
        "views": "Numeric(log=True)",
        "flag": "Numeric(missing=0.0)",
    }
    assert [note.rpartition(": ")[2] for note in encoder.notes] == [
        "'n', 'uuid'.",
        "'same', 'place'.",
        "'empty'.",
        "'review'.",
        "'day', 'due', 'created_at'.",
    ]
    assert (encoder.classes, encoder.class_weight) == (["no", "yes"], {0: 0.625, 1: 2.5})
    assert sorted(encoder.vocabulary("userId")) == list("0123456")
    rows = [line.split() for line in str(encoder).splitlines()]
    assert ["city", "Lookup(min_count=2)", "52", "0", "50"] in rows
    assert ["userId", "Lookup()", "9", "10", "0"] in rows


@pytest.mark.parametrize("training", [[3, 0, None], [3.0, 0.0, math.nan], ["3.0", "0", ""]])
def test_an_id_is_the_same_however_it_is_written(training):
    encoder = tk.Encoder.fit({"id": training}, {"id": ft.Lookup()})
    for values in (
        [0, 3, None],
        [0.0, 3.0, math.nan],
        ["0.00", "3", ""],
        np.array([-0.0, 3, np.nan]),
    ):
        assert encoder({"id": values})["id"].tolist() == [2, 3, 0]


def test_vocabularies_that_are_shared_or_given():
    rows = {"item": [7, 7, 9, None, 10], "seen": [[9, 9, 10], [], None, [9, 8, 2], [7]]}
    encoder = tk.Encoder.fit(rows, {"*": ft.Lookup(shared="items", min_count=2)})
    assert encoder.vocabulary("item") == encoder.vocabulary("seen") == ["9", "7", "10"]
    assert encoder.sizes == {"item": 5, "seen": 5}
    assert encoder.counts("item").tolist() == [1, 0, 1, 2, 1]
    assert encoder.counts("seen").tolist() == [2, 2, 3, 1, 1]
    seen = encoder(rows)["seen"]
    assert seen.tolist() == [[2, 2, 4], [0, 0, 0], [0, 0, 0], [2, 1, 1], [3, 0, 0]]
    assert encoder.decode("seen", seen[[0, 3]]).tolist() == [[9, 9, 10], [9, None, None]]

    given = tk.Encoder.fit(rows, {"item": ft.Lookup(vocabulary=["", "[UNK]", "10", "5", "7"])})
    assert given(rows)["item"].tolist() == [4, 4, 1, 0, 2]
    assert given.counts("item").tolist() == [1, 1, 1, 0, 2]


def test_ids_are_by_count_and_then_by_value():
    rows = {"text": ["b", "a", "é", "Z", "é", "[UNK]"], "number": [10, 9, -1, 100, 100, 2]}
    encoder = tk.Encoder.fit(rows, {"text": ft.Lookup(), "number": ft.Lookup(max_size=6)})
    assert encoder.vocabulary("text") == ["é", "Z", "a", "b"]
    assert encoder.vocabulary("number") == ["100", "-1", "2", "9"]
    assert encoder.counts("text").sum() == encoder.counts("number").sum() == 6


def test_past_the_limit_of_distinct_values(monkeypatch):
    monkeypatch.setattr(summary, "MOST_DISTINCT", 1000)
    monkeypatch.setattr("tfdata_kit.features.frames._PIECE_ROWS", 500)
    sizes, original = [], key_counts.ValueCounter.add
    monkeypatch.setattr(
        key_counts.ValueCounter, "add", lambda self, t: (original(self, t), sizes.append(self.size))
    )
    numbers = np.arange(20_000)
    rows = {"user": numbers % 9000, "key": numbers * 3, "item": np.where(numbers % 4, numbers, -5)}
    with pytest.warns(tk.DataWarning, match="Hashed, as past 1,000 distinct values: 'user'"):
        encoder = tk.Encoder.fit(rows, {"item": ft.Lookup(max_size=10), "*": "auto"})
    assert steps_of(encoder) == {"item": "Lookup(max_size=10)", "user": "Hash(1048576)"}
    assert max(sizes) <= 2500
    assert (encoder.vocabulary("item")[0], encoder.counts("item")[2]) == ("-5", 5000)
    assert encoder.counts("item").sum() == 20_000


def test_quantiles_are_within_their_stated_error():
    values = np.sort(np.random.default_rng(0).lognormal(0, 3, 400_000))
    encoder = tk.Encoder.fit({"x": values}, {"x": ft.Buckets(20)})
    shares = np.cumsum(np.bincount(encoder({"x": values})["x"]))[1:] / len(values)
    assert shares == pytest.approx(np.arange(1, 21) / 20, abs=0.006)
    sparse = tk.Encoder.fit({"x": [0] * 97 + [1, 2, None]}, {"x": ft.Buckets(4)})
    assert sparse({"x": [None, 0, 1, 2]})["x"].tolist() == [0, 1, 2, 2]


def test_keys_choose_columns_and_their_order():
    rows = {name: [1.5, 2.5] for name in ("a1", "b", "a2", "a[3]", "a4", "unread", "y")}
    steps = {"b": "auto", "a*": ft.Buckets(2), "a2": ft.Numeric(log=True), "a4": None}
    encoder = tk.Encoder.fit(rows, steps | {"a[3]": ft.Numeric(), "?1": ft.Hash(9)}, label="y")
    assert list(steps_of(encoder).items()) == [
        ("b", "Numeric()"),
        ("a1", "Buckets(2)"),
        ("a2", "Numeric(log=True)"),
        ("a[3]", "Numeric()"),
    ]
    assert (encoder.dense, encoder.ids) == (["b", "a2", "a[3]"], ["a1"])
    assert (encoder.classes, encoder.class_weight) == (None, None)


@pytest.mark.parametrize(
    ("labels", "classes"),
    [
        ("1,3,3,2", [1, 2, 3]),
        ("0.0,1.0,1.0", [0, 1]),
        ("0.0,2.0,1.0", [0, 1, 2]),
        ("0,0.5,1", None),
        ("1,500", None),
    ],
)
def test_numbered_classes(labels, classes, convert):
    text = "x,y\n" + "".join(f"{i},{y}\n" for i, y in enumerate(labels.split(",")))
    assert tk.Encoder.fit(convert(text).output, label="y").classes == classes


def test_records_without_a_manifest_are_read_once(record_file, monkeypatch):
    monkeypatch.setattr(training_rows, "SCHEMA_BYTES", 1)
    names, original = [], training_rows.iter_blocks
    monkeypatch.setattr(
        training_rows, "iter_blocks", lambda *own: names.append(own[0]) or original(*own)
    )
    rows = [{"c": {"bytes_list": {"value": [value]}}} for value in (b"\xff", b"b", b"\xff", b"")]
    rows[-1]["late"] = {"float_list": {"value": [1]}}
    records = [tf_example(row).SerializeToString() for row in rows]
    paths = [record_file(records[:2], "a.tfrecord"), record_file(records[2:], "b.tfrecord")]
    with pytest.warns(tk.DataWarning, match="first records lack them: 'late'. Pass schema="):
        encoder = tk.Encoder.fit(paths)
    assert (names, encoder.counts("c").tolist()) == (paths, [1, 0, 2, 1])
    assert encoder({"c": [b"\xff"]})["c"].tolist() == [2]


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        ({"prise": ft.Numeric()}, "no column 'prise'. Did you mean 'price'"),
        ({"z*": ft.Numeric()}, r"no column 'z\*'"),
        ({"price": ft.Numeric}, "must be Numeric()"),
        ({"site": ft.Numeric()}, "'site' is text, and Numeric needs numbers"),
        ({"price": ft.Lookup()}, "'price' has values such as .* Give it Buckets"),
        ({"price": ft.Hash(9)}, "'price' has values such as"),
        ({"click": ft.Numeric()}, "'click' is the label"),
        ({"x": ft.Cross(["site", "click"], 9)}, "'click' is the label"),
        ({"x": ft.Cross(["site", "seen"], 9)}, "one value a row, unlike 'seen'"),
        ({"site": ft.Lookup(length=3)}, "length= is for lists"),
        ({"site": ft.Lookup(vocabulary=["a", "b", "a"])}, "has 'a' twice"),
        ({"site": ft.Lookup(vocabulary=["a", ""])}, "neither '' nor"),
        ({"site": None}, "No column is left"),
        (["row"], "No column is left to encode. Left out, as an identifier of rows: 'row'"),
        (
            {
                "item": ft.Lookup(shared="s", min_count=2),
                "seen": ft.Lookup(shared="s", min_count=3),
            },
            "'seen' shares 's' with a step that has another min_count",
        ),
    ],
)
def test_mistaken_steps(steps, message, convert):
    with pytest.raises(tk.UsageError, match=message):
        tk.Encoder.fit(convert(clicks(40), **OPTIONS).output, steps, label="click")


@pytest.mark.parametrize(
    "make",
    [
        lambda: ft.Hash(1),
        lambda: ft.Hash(2**31),
        lambda: ft.Buckets([2, 1]),
        lambda: ft.Buckets(1),
        lambda: ft.Cross("ab", 9),
        lambda: ft.Lookup(vocabulary="words.txt"),
        lambda: ft.Lookup(vocabulary=["a"], max_size=9),
        lambda: ft.Numeric(missing="median"),
        lambda: ft.Numeric(clip=3, normalize=False),
        lambda: tk.Encoder.fit(7),
        lambda: tk.Encoder.fit({"a": [1, 2]}, split="train"),
    ],
)
def test_mistaken_arguments(make):
    with pytest.raises(tk.UsageError):
        make()


def test_a_frames_types_choose_steps():
    frame = {
        "shelf": pa.array([7, 9, 7]).dictionary_encode(),
        "xy": [np.array([0.0, 10]), None, np.array([2.0, 30])],
        "big": np.array([2**64 - 1, 1, 1], np.uint64),
        "mixed": [1, "a", None],
        "y": ["a", None, "b"],
    }
    with pytest.warns(
        tk.DataWarning, match="nor times: 'mixed'. The label 'y' is missing in 1 row"
    ):
        encoder = tk.Encoder.fit(frame, label="y")
    assert (
        pytest.approx(1.5**0.5 * np.array([[-1, 0, 1]] * 2))
        == encoder(frame, stack=True)["dense"].T
    )
    assert encoder.vocabulary("big") == ["1", str(2**64 - 1)] and encoder.ids == ["shelf", "big"]
    assert tk.Encoder.fit(frame, ["shelf"]).notes == []


def test_a_given_vocabulary_of_whole_numbers_is_read_like_them():
    for values, given in ((["1.0", "2.0"], [2, 1]), ([1, 2], ["2.0", "1.0"])):
        encoder = tk.Encoder.fit({"c": values}, {"c": ft.Lookup(vocabulary=given)})
        assert encoder({"c": values})["c"].tolist() == [3, 2]


def test_no_rows():
    with pytest.raises(tk.DataError, match="no rows"):
        tk.Encoder.fit(pa.table({"a": pa.array([], pa.int64())}))


def test_text_in_the_table_stays_text():
    encoder = tk.Encoder.fit({"a\x1b[2J\n": [1, 2], "y\x07": ["p", "q"]}, label="y\x07")
    assert len(str(encoder).splitlines()) == 4 and str(encoder).replace("\n", "").isprintable()


def test_needs_no_tensorflow(convert, tmp_path):
    code = """
import sys, tfdata_kit as tk
tk.Encoder.fit(sys.argv[1], ["site"]).save(sys.argv[2])
print(tk.Encoder.load(sys.argv[2])({"site": ["a"]})["site"], "tensorflow" in sys.modules)
"""
    result = run_python("-c", code, convert(clicks()).output, tmp_path / "encoder")
    assert result.stdout == b"[2] False\n", result.stderr.decode()
