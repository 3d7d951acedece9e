import json
import re

import numpy as np

import tfdata_kit as tk
from tests.readback.test_read_table import ints
from tests.support import tf_example

HOSTILE = "<script>\x1b[2J"


def test_inspect_shows_how_values_are_spread(written, cli):
    path = written({"n": [*range(10), 0, 0, 0], "kind": ["a"] * 10 + ["b"] * 3})
    shown = repr(tk.inspect(path))
    assert "█▂▂▂▂▂▂▂▂▂" in shown and "a 77%, b 23%" in shown
    assert cli("inspect", path)[1] == shown + "\n"


def test_users_text_is_escaped(written):
    path = written({HOSTILE: [HOSTILE]})
    for shown in (tk.inspect(path), tk.head(path)):
        page = shown._repr_html_()
        assert "<table>" in page and page.count("&lt;script&gt;") == 2
        assert "<script" not in page and "\x1b" not in page + repr(shown)
    assert "\x1b" not in repr(tk.load(path))


def test_head(written, record_file, cli):
    path = written({"n": range(9), "image": np.zeros((9, 28, 28), np.uint8)})
    head = tk.head(path, 2)
    assert [row["n"] for row in head] == [0, 1] and len(tk.head(path, 0)) == 0
    assert max(map(len, repr(head).splitlines())) < 60
    assert cli("head", path, "-n", 2, "--table")[1] == f"{head}\n"
    records = record_file([tf_example({"n": ints(n)}) for n in range(9)], container="tfrecord")
    assert list(tk.head(records, 1)) == [{"n": 0}]


def test_json_has_one_shape(written, record_file, cli):
    targets = (
        written({"n": [1, 2]}),
        record_file([tf_example({"n": ints(n)}) for n in (1, 2)], container="tfrecord"),
    )
    dataset, files = (json.loads(cli("inspect", target, "--json")[1]) for target in targets)
    for key in ("records", "features", "record_type", "partitions"):
        assert dataset[key] == files[key]
    assert dataset["files"][0].keys() == files["files"][0].keys()
    assert {"compression", "container", "framing"} <= dataset.keys() & files.keys()


def test_a_dataset_says_what_it_is(written):
    path = written({"y": range(5), "image": np.zeros((5, 2, 3), np.uint8)})
    source = f"from {path!r} (train)"
    assert repr(tk.load(path, label="y", batch_size=2)) == (
        f"<BatchDataset {source}: 3 batches; image: uint8[2, 3], y: int64>"
    )
    assert repr(tk.PBDataset(path)).endswith(
        f"{source}: 5 tf_example records; y: int64, image: uint8[2, 3]>"
    )


def test_the_range_of_times_is_shown_as_times(convert):
    report = convert("at,n\n2024-01-02 03:04:05,1\n2024-03-01,2\n", types="at=timestamp")
    assert "2024-01-02 03:04:05  2024-03-01 00:00:00" in str(tk.inspect(report.output))


def test_the_sample_is_from_all_over_a_year(written):
    days = [day for day in range(364) for _ in range(2)]
    path = written(
        {"at": [day * 86400 + 10**9 for day in days], "weekday": [f"d{day % 7}" for day in days]},
        partition_by_time="at",
    )
    shares = re.findall(r"d\d (\d+)%", str(tk.inspect(path)))
    assert len(shares) == 3 and max(map(int, shares)) < 25
