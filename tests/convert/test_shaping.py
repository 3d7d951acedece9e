import datetime
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

import tfdata_kit as tk
from tests.support import (
    decode_example,
    run_python,
    shard_paths,
    snapshot,
    stock_records,
    stock_rows,
)

SHARES = "train=0.8,valid=0.1,test=0.1"


def table(rows, header="id,user"):
    return header + "\n" + "".join(",".join(map(str, row)) + "\n" for row in rows)


def column_by_split(report, name="id"):
    return {s: [row[name] for row in stock_rows(report.output, s)] for s in report.splits}


def test_hash_split_is_complete_proportional_and_stable(convert, small_pieces):
    rows = [(i, i % 300) for i in range(6000)]
    report = convert(table(rows), split=SHARES)
    splits = column_by_split(report)
    assert sorted(sum(splits.values(), [])) == list(range(6000))
    assert [len(ids) / 6000 for ids in splits.values()] == pytest.approx([0.8, 0.1, 0.1], abs=0.02)
    figures = tk.read_manifest(report.output).splits["test"].statistics["id"][0]
    assert figures.mean == pytest.approx(np.mean(splits["test"]))
    # Fewer rows, in another order, with the columns swapped.
    again = convert(table([row[::-1] for row in rows[:999:-1]], "user,id"), split=SHARES)
    assert set(column_by_split(again)["test"]) == {i for i in splits["test"] if i >= 1000}


def test_the_hash_never_changes(convert):
    rows = [(i, f"user{i}", i / 4) for i in range(12)]
    report = convert(table(rows, "id,user,x"), split="a=0.5,b=0.5")
    assert column_by_split(report)["a"] == [0, 1, 9, 10]


def test_split_by_keeps_a_user_on_one_side_whatever_the_type(convert):
    content = table((i, i % 200) for i in range(2000))
    sides = [
        column_by_split(
            convert(content, split=SHARES, split_by="user", types={"user": kind}), "user"
        )
        for kind in ("int64", "string", "float32")
    ]
    users = [{split: set(map(int, values)) for split, values in side.items()} for side in sides]
    assert users[0] == users[1] == users[2]
    assert sum(map(len, users[0].values())) == 200
    assert all(users[0].values())


@pytest.mark.parametrize(
    ("times", "cuts"),
    [
        (["2024-01-01", "2024-01-02", "2024-01-02 23:59", "2024-01-03"], "2024-01-02,2024-01-03"),
        ([86399, 86400, 172799, 172800], "1970-01-02,1970-01-03"),
        ([1, 2, 2.5, 3], "2,3"),
    ],
)
def test_split_at(convert, times, cuts):
    report = convert(table(enumerate(times), "id,t"), split_at=f"t={cuts}")
    assert column_by_split(report) == {"train": [0], "valid": [1, 2], "test": [3]}


def test_a_row_without_a_time_cannot_be_placed(convert):
    with pytest.raises(tk.DataError, match=r"line 3.*--split-at\) needs a value"):
        convert("id,t\n1,5\n2,\n", split_at="t=3")


def test_shuffle_is_a_seeded_uniform_permutation(convert, write, small_pieces):
    source = write(table((i, 0) for i in range(4000)))
    first, again, other = (convert(source, shuffle=True, seed=seed) for seed in (1, 1, 2))
    order = np.array(column_by_split(first)["train"])
    assert sorted(order) == list(range(4000))
    assert snapshot(first.output) == snapshot(again.output) != snapshot(other.output)
    # Each tenth of the input is spread over each tenth of the output: chi-squared, 81 degrees.
    counts = np.histogram2d(order, np.arange(4000), 10)[0]
    assert 50 < ((counts - 40) ** 2 / 40).sum() < 125


@pytest.mark.parametrize("hourly", [False, True])
def test_partitions_hold_their_rows_in_input_order(convert, small_pieces, hourly):
    times = np.random.default_rng(0).integers(1_700_000_000, 1_700_200_000, 3000).tolist()
    report = convert(table(enumerate(times), "id,t"), partition_by_time="t", hourly=hourly)
    expected = {}
    for i, seconds in enumerate(times):
        moment = datetime.datetime.fromtimestamp(seconds, datetime.timezone.utc)
        expected.setdefault(moment.strftime("%Y%m%d/%H" if hourly else "%Y%m%d"), []).append(i)
    found = {
        str(Path(path).parent.relative_to(report.output)): [
            decode_example(record)["id"][0] for record in stock_records([path])
        ]
        for path in shard_paths(report.output)
    }
    assert found == expected
    assert len(tk.PBDataset(report.output)) == 3000


def test_many_partitions_need_few_file_handles(write, tmp_path):
    source = write(table(((i, 10**9 + i * 7 % 400 * 86400) for i in range(2000)), "id,t"))
    script = (
        "import resource, sys, tfdata_kit as tk;"
        "resource.setrlimit(resource.RLIMIT_NOFILE, (40, 40));"
        "print(tk.csv_to_tfrecord(*sys.argv[1:], partition_by_time='t', workers=2).shards)"
    )
    assert run_python("-c", script, source, tmp_path / "out").stdout == b"400\n"


def test_vocabulary_feeds_keras_lookups(convert):
    import keras

    rows = [("b", 7, "x|y"), ("a", -1, "y"), ("b", 7, ""), ("[UNK]", 3, "y"), ("", 7, "z")]
    output = convert(table(rows, "word,n,tags"), vocab="word,n,tags", lists="tags=|").output
    assert tk.value_counts(output, "tags") == Counter("xyyyz")
    assert tk.vocabulary(output, "word") == ["b", "a"]
    assert tk.vocabulary(output, "tags", min_count=2) == ["y"]
    batch = next(iter(tk.load(output)))
    words = keras.layers.StringLookup(vocabulary=tk.vocabulary(output, "word"))
    numbers = keras.layers.IntegerLookup(vocabulary=tk.vocabulary(output, "n"))
    assert words(batch["word"]).numpy().tolist() == [1, 2, 1, 0, 0]
    assert numbers(batch["n"]).numpy().tolist() == [1, 0, 1, 2, 1]
    with pytest.raises(tk.UsageError, match="--vocab n"):
        tk.vocabulary(convert("n\n1\n").output, "n")
