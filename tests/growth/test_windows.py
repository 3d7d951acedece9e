import datetime
import json
import random
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import tfdata_kit as tk
from tests.growth.logs import DAILY, assert_same_figures, ids_of, log
from tests.support import listed
from tfdata_kit.catalog.selection import Selection

WINDOW = {"start": "2024-01-02", "end": "2024-01-04"}


def read_ids(batches):
    return [i for batch in listed(batches) for i in batch["id"].tolist()]


@pytest.fixture(params=["converted", "grown"])
def clicks(request, convert, place):
    days = [[1, 2, 3, 4]] if request.param == "converted" else [[1, 2], [3], [4]]
    for number, some in enumerate(days):
        convert(log(*some), place, append=number > 0, **DAILY)
    return place


def test_a_window_is_as_if_only_its_days_had_been_converted(clicks, convert, cli):
    alone = convert(log(2, 3), **DAILY).output
    options = {"batch_size": 16, "normalize": "price", "missing": {"price": "mean"}}
    batches, wanted = tk.load(clicks, **WINDOW, **options), tk.load(alone, **options)
    assert (len(batches), read_ids(batches)) == (3, ids_of(2, 3))
    for batch, other in zip(listed(batches), listed(wanted), strict=True):
        np.testing.assert_allclose(batch["price"], other["price"], atol=1e-6)
    assert len(tk.PBDataset(clicks, **WINDOW)) == 40
    assert tk.vocabulary(clicks, "device", **WINDOW) == tk.vocabulary(alone, "device")
    printed = cli("inspect", clicks, "--start", WINDOW["start"], "--end", WINDOW["end"], "--json")[
        1
    ]
    assert json.loads(printed)["partitions"] == {"2024-01-02": 20, "2024-01-03": 20}


def test_figures_and_encoders_of_a_window_take_no_pass(clicks, convert, monkeypatch):
    steps = {"price": "auto", "device": "auto", "item": "auto"}
    wanted = tk.Encoder.fit(convert(log(2, 3), **DAILY).output, steps)
    monkeypatch.setattr("tfdata_kit.catalog.shards.fetch_block", None)
    encoder = tk.Encoder.fit(clicks, steps, **WINDOW)
    frame = {"price": [1.0, 4.0], "device": ["d1", "d2"], "item": [3, 4]}
    for name, values in encoder(frame).items():
        np.testing.assert_allclose(values, wanted(frame)[name], rtol=1e-6)


def test_any_window_has_the_figures_of_its_own_rows(convert, tmp_path, small_pieces):
    draw = random.Random(0)

    def sometimes(make):
        return [draw.choice([None, make(), make()]) for _ in range(300)]

    table = pa.table(
        {
            "ts": [
                86_400 * (19_723 + draw.randrange(4)) + draw.randrange(86_400) for _ in range(300)
            ],
            "big": sometimes(lambda: 2**62 + draw.randrange(9)),
            "exact": sometimes(lambda: draw.choice([1e200 * draw.random(), float("nan"), 0.1])),
            "small": pa.array(sometimes(lambda: draw.choice([0.5, float("inf"), 3])), pa.float32()),
            "flag": sometimes(lambda: draw.random() < 0.5),
            "word": sometimes(lambda: draw.choice(["", "a", "é"])),
            "words": sometimes(lambda: draw.choices("abc", k=draw.randrange(3))),
            "numbers": sometimes(lambda: [draw.randrange(5) for _ in range(draw.randrange(3))]),
            "floats": sometimes(lambda: [0.25] * draw.randrange(3)),
            "x": sometimes(lambda: 0.5),
            "y": sometimes(lambda: draw.randrange(4) / 2),
        }
    )
    options = {"partition_by_time": "ts", "pack": "xy=x,y", "vocab": "word,words,numbers,flag"}
    options["types"] = {"exact": "float64", "floats": "float32"}

    def converted(rows):
        pq.write_table(rows, tmp_path / "rows.parquet")
        return convert([tmp_path / "rows.parquet"], **options).output

    whole = converted(table)
    for day in range(4):
        alone = converted(table.filter(table["ts"].to_numpy() // 86_400 == 19_723 + day))
        window = {"start": f"2024-01-0{day + 1}", "end": f"2024-01-0{day + 2}"}
        own = Selection.of(**window).apply(tk.read_manifest(whole)).splits["train"]
        assert_same_figures(own.statistics, tk.read_manifest(alone).splits["train"].statistics)
        for name in options["vocab"].split(","):
            assert tk.value_counts(whole, name, **window) == tk.value_counts(alone, name)


@pytest.mark.parametrize(
    "start",
    [
        "2024-01-02T05",
        "2024-01-02 05:00:00",
        "20240102/05",
        "2024-01-02T06:00+01:00",
        "2024-01-02T05:00:00Z",
        datetime.datetime(2024, 1, 2, 5),
        np.datetime64("2024-01-02T05:00:00.000"),
    ],
)
def test_hours_in_any_spelling(start):
    assert Selection.of(start).start == "20240102/05"


@pytest.mark.parametrize("end", ["2024-01-02", 20240102, "2024/01/02", datetime.date(2024, 1, 2)])
def test_days_in_any_spelling(end):
    assert Selection.of(end=end).end == "20240102/00"


def test_missing_days_and_hours_are_named(convert):
    daily = convert(log(2, 4, 8), **DAILY).output
    gaps = "7 days in the window: 2024-01-01, 2024-01-03, "
    gaps += "2024-01-05 to 2024-01-07, 2024-01-09 and 2024-01-10"
    with pytest.warns(tk.DataWarning, match=gaps):
        assert len(tk.PBDataset(daily, start="2024-01-01", end="2024-01-11")) == 60
    assert len(tk.PBDataset(daily, start="2024-01-08")) == 20
    hourly = convert(log(1, 2), **DAILY, hourly=True).output
    with pytest.warns(
        tk.DataWarning, match="4 hours in the window: 2024-01-01T20 to 2024-01-01T23"
    ):
        assert len(tk.PBDataset(hourly, start="2024-01-01T18", end="2024-01-02T01")) == 3


@pytest.mark.parametrize(
    ("window", "error", "message"),
    [
        ({"start": "2024-01-01T05"}, tk.UsageError, "whole days"),
        ({"start": "2024-01-01T05:30"}, tk.UsageError, "whole hour"),
        ({"end": "yesterday"}, tk.UsageError, "write a day as"),
        ({"end": "2024-02-30"}, tk.UsageError, "out of range"),
        ({"start": "2024-01-02", "end": "2024-01-02"}, tk.UsageError, "end is excluded"),
        (
            {"start": "2025-01-01"},
            tk.DataError,
            "no rows from 2025-01-01. It has 2024-01-01 to 2024-01-02",
        ),
        ({"version": 3}, tk.DataError, "no version 3"),
    ],
    ids=str,
)
def test_windows_that_cannot_be_met(convert, window, error, message):
    with pytest.raises(error, match=message):
        tk.load(convert(log(1, 2), **DAILY).output, **window)


def test_a_window_is_never_ignored(convert, record_file):
    output = convert(log(1, 2), **DAILY).output
    for path in (convert(log(1)).output, record_file([b""], "a.tfrecord"), f"{output}/2024*/*"):
        for read in (
            tk.load,
            tk.PBDataset,
            tk.Encoder.fit,
            lambda p, **w: tk.PBDataset([p], use_data_service=True, **w),
        ):
            with pytest.raises(tk.UsageError, match="start"):
                read(path, start="2024-01-02")


@pytest.mark.parametrize(
    "how", [{}, {"cycle_length": 1}, {"enable_dynamic_sharding": True}], ids=str
)
def test_patterns_and_windows_read_only_what_the_manifest_lists(convert, place, how):
    convert(log(1, 2, 3), place, **DAILY)
    convert(log(2, batch=1), place, replace_partitions=True)
    patterns = tk.PBDataset.gen_patterns(place, 20240102, end_date=20240104)
    wanted = ids_of(2, batch=1) + ids_of(3)
    for paths, window in ((patterns, {}), ([place], WINDOW), ([f"{place}/2024010[23]/*.gz"], {})):
        assert read_ids(tk.PBDataset(paths, **how, **window).to_batches()) == wanted
    assert read_ids(tk.PBDataset(patterns, version=0, **how).to_batches()) == ids_of(2, 3)


def test_a_worker_reads_only_its_own_block_indexes(convert):
    output = convert(log(1, 2, 3, 4), append=True, **DAILY).output
    (index,) = Path(output).glob("_index_*")
    index.write_bytes(b"x" + index.read_bytes()[1:])  # In the blocks of the first day.
    assert read_ids(tk.load(output, shard_index=1, shard_num=2)) == ids_of(3, 4)
    with pytest.raises(tk.DataError, match="_index_train.* fails its checksum"):
        tk.load(output)


def test_a_window_without_training_rows_has_nothing_to_scale_by(convert):
    output = convert(log(1, 2), **DAILY, split_at="ts=2024-01-02").output
    options = {"split": "test", "start": "2024-01-02", "normalize": "price"}
    with pytest.raises(tk.UsageError, match="no rows of 'train'.*statistics_from"):
        tk.load(output, **options)
    assert len(tk.load(output, statistics_from=output, **options)) == 1
