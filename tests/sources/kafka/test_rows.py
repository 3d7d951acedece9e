import json

import numpy as np
import pytest

import tfdata_kit as tk
from tests.support import data_warnings, listed, plain, shard_paths, stock_records

TYPES = {"n": "int64", "s": "string", "v": "float32[2]"}
CSV = 'id,n,x,y,at,tags,s\n1,5,0.5,,2024-01-02 03:04:05,a|b,"q,""r""\nz"\n2,,1,2,,,007\n'


def read(topic, value_format, schema=TYPES, **options):
    return topic.whole(value_format=value_format, schema=schema, has_header=None, **options)


@pytest.mark.parametrize("value_format", ["json", "csv"])
def test_produced_rows_give_the_datasets_records(topic, convert, cli, value_format):
    options = {"pack": {"xy": ["x", "y"]}, "lists": {"tags": "|"}, "types": {"at": "timestamp"}}
    path = convert(CSV, columns=["n", "at", "tags", "s"], **options).output
    place = ("--topic", topic.name, "--servers", topic.servers)
    assert cli("produce", path, *place, "--value-format", value_format)[0] == 0
    assert sorted(listed(read(topic, value_format, path))) == sorted(
        stock_records(shard_paths(path))
    )


def test_json_as_producers_write_it(fast_topic):
    rows = [{"n": 1, "a": {"b": "x"}, "v": [1, 2.5], "other": 0}, {"n": "2"}, {"n": 3.0, "a": None}]
    fast_topic.send([json.dumps(row, indent=2).encode() for row in rows], partition=0)
    types = {"n": "int64", "a.b": "string", "v": "float32[2]"}
    with pytest.warns(tk.DataWarning) as caught:
        [batch] = map(plain, read(fast_topic, "json", types).to_batches())
    assert "lacks 'other'" in data_warnings(caught)[0]
    assert batch == {"n": [1, 2, 3], "a.b": [b"x", b"", b""], "v": [[1, 2.5], [0, 0], [0, 0]]}


def test_tensors_in_json(fast_topic, written):
    fast_topic.send([b'{"a": [[1, 2], [3, 4]]}'])
    schema = written({"a": np.zeros((1, 2, 2), np.uint8)})
    assert list(map(plain, read(fast_topic, "json", schema).to_batches())) == [
        {"a": [[[1, 2], [3, 4]]]}
    ]


BAD = {
    "json": [
        b"null",
        b'{"n": 1} {"n": 2}',
        b'{"n": 3, "s":',
        b'"x"}',
        b'{"n": {"long": 5}}',
        b'{"n": 1',
        b'{"n": "x"}',
        b'{"n": 1.5}',
        b"[1]",
        b" ",
        b'{"n": 1}\n{"n": 2}',
        b'{"v": [1]}',
        b'{"n": [1]}',
        b'{"s": "\xff"}',
    ],
    "csv": [
        b"1,a",
        b"x,a,",
        b"n,s,v",
        b'1,"a,',
        b'b",\n1,c,',
        b"1,a,\n2,b,",
        b"1,a,3",
        b"\n",
        b"1,\xff,",
    ],
}


@pytest.mark.parametrize("value_format", BAD)
def test_bad_messages_are_named_or_counted(fast_topic, value_format):
    good = {"json": b'{"n": %d}', "csv": b"%d,,\r\n"}[value_format]
    bad = BAD[value_format]
    fast_topic.send([*(good % n for n in range(20)), *bad, good % 20], partition=0)
    with pytest.raises(Exception, match="offset 20: .*on_corrupt"):
        listed(read(fast_topic, value_format, group_id=None))
    dataset = read(fast_topic, value_format, group_id=None, on_corrupt="skip")
    with pytest.warns(tk.DataWarning, match="Skipped .*offset 20"):
        batches = listed(dataset.to_batches())
    assert [n for batch in batches for n in batch["n"]] == list(range(21))
    assert dataset.stats()[0]["corrupt"] == len(bad)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"schema": None}, "needs schema="),
        ({"value_format": "avro"}, "'json'"),
        ({"variant_type": "instance"}, "leave out"),
    ],
)
def test_settings_that_cannot_work(fast_topic, options, message):
    with pytest.raises(tk.UsageError, match=message):
        fast_topic.whole(**{"value_format": "json", "schema": TYPES} | options)


@pytest.mark.parametrize(
    ("value_format", "data"),
    [
        ("csv", {"n": [1, None], "s": ["a", None]}),
        ("json", {"t": np.float32([[1, np.inf]]), "l": [[1.0, np.nan, -np.inf]]}),
    ],
)
def test_rows_without_ordinary_values(fast_topic, written, cli, value_format, data):
    place = ("--topic", fast_topic.name, "--servers", fast_topic.servers)
    cli("produce", path := written(data), *place, "--value-format", value_format)
    records = listed(read(fast_topic, value_format, path))
    assert sorted(records) == sorted(stock_records(shard_paths(path)))
