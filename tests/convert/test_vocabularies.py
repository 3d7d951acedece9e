import json
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

import tfdata_kit as tk


def column(cells):
    return "v,n\n" + "".join(f'"{cell}",1\n' for cell in cells)


@pytest.mark.parametrize("spell", [int, "w{}], é".format], ids=["numbers", "text"])
def test_counts_and_order_across_many_batches(convert, small_pieces, monkeypatch, spell):
    monkeypatch.setattr("tfdata_kit.catalog.vocabulary.counter._BATCH_VALUES", 300)
    cells = list(map(spell, np.random.default_rng(0).integers(0, 2000, 4000).tolist()))
    output = convert(column(cells), vocab="v,n", header=True).output
    pairs = sorted(Counter(cells).items(), key=lambda pair: (-pair[1], pair[0]))
    document = {"format_version": 1, "features": {"v": pairs, "n": [[1, 4000]]}}
    path = Path(output, "_vocabulary_train.json")
    assert path.read_text() == json.dumps(document)
    for text in (path.read_text(), json.dumps(document, indent=2, sort_keys=True)):
        path.write_text(text)
        assert list(tk.value_counts(output, "v").items()) == pairs
        assert tk.value_counts(output, "n") == {1: 4000}
    assert tk.vocabulary(output, "v", min_count=3) == [v for v, count in pairs if count >= 3]
    assert tk.vocabulary(output, "v", max_tokens=7) == [v for v, _ in pairs[:7]]
    for damaged in (text[:-999], text.replace("]", "}", 9), '{"format_version": 2}'):
        path.write_text(damaged)
        with pytest.raises(tk.DataError, match="Cannot read .*_vocabulary_train.json"):
            tk.value_counts(output, "v")


def test_a_split_without_values_has_an_empty_vocabulary(convert):
    output = convert(column(["a"]), vocab="v,n", split_at="n=5").output
    assert tk.value_counts(output, "v", split="test") == {}
    assert tk.value_counts(output, "n", split="test") == {}


def test_whole_floats_are_ids(convert, small_pieces):
    report = convert(column(["7"] * 999 + ["7.0", "", "33554433.0"]), vocab="v")
    assert report.features["v"] == "int64"
    assert tk.value_counts(report.output, "v") == {7: 1000, 33554433: 1}
    for cells, options in [(["7.0||7"], {"lists": "v=|"}), ([7.0, 7], {"types": "v=float32"})]:
        assert tk.value_counts(convert(column(cells), vocab="v", **options).output, "v") == {7: 2}
    with pytest.raises(tk.UsageError, match="holds floats.*--type v=string"):
        convert(column(["7.0"] * 999 + ["7.5"]), vocab="v")


@pytest.mark.parametrize("vocab", ["v", None])
@pytest.mark.parametrize(
    ("train", "test", "example"),
    [
        (["yes", "no"] * 3, ["Y", "N"], "'N'"),
        (["cat", "dog"] * 3, ["cat", "cat", "Dog"], "'Dog'"),
        ([0, 1] * 3, [-1, 1], "-1"),
        ([f"u{i}" for i in range(99)], ["U1", "U2"], "'U1'"),
        ([f"u{i}" for i in range(99)], ["user_1", "user_2"], "'user_1'"),
        (["cat", "dog"] * 3, ["cat", "dog", "emu"], None),
        ([f"u{i % 9}" for i in range(99)], ["u10", "u11"] * 9, None),
        (range(99), range(99, 120), None),
        (["Ann", "Bob", "Cy"], ["Di", "Ed"], None),
    ],
)
def test_values_that_train_lacks(convert, train, test, example, vocab):
    output = convert(column(train), vocab="v").output
    warnings = convert(column(test), output, name="test", vocab=vocab).warnings
    assert f"such as {example}" in warnings[0] if example else not warnings


def test_a_glob_names_columns_in_an_append_too(convert):
    output = convert("c1,c2,n\na,b,1\n", vocab="c*", header=True).output
    convert("c1,c2,n\na,c,2\n", output, vocab="c*", append=True)
    assert [tk.value_counts(output, name) for name in ("c1", "c2")] == [{"a": 2}, {"b": 1, "c": 1}]
    with pytest.raises(tk.UsageError, match="vocab.*n.*were not counted"):
        convert("c1,c2,n\na,d,3\n", output, vocab="*", append=True)


def test_new_ids_do_not_make_the_mean_drift(convert):
    def ids(*values):
        return "v,w\n" + "".join(f"{value},{value}\n" for value in values)

    output = convert(ids(*range(100)), vocab="v").output
    report = convert(ids(*range(50, 103)), output, append=True)
    assert [entry["stands_out"] for entry in report.drift] == [[], ["mean"]]
