"""Made-up click logs, and ways to look at a dataset of them."""

import datetime
import random

import pytest

import tfdata_kit as tk
from tfdata_kit.catalog.readable import record_as_dict
from tfdata_kit.catalog.shards import iter_split
from tfdata_kit.catalog.verification import verify_dataset
from tfdata_kit.io import filesystem

DAILY = {"partition_by_time": "ts", "vocab": "device,item"}
HEADER = "id,ts,price,device,item\n"


def rows_of(day, count=20, batch=0):
    """Of a day in January 2024. The ids tell the day, the batch and the row."""
    draw = random.Random(f"{day} {batch}")
    start = datetime.datetime(2024, 1, 1) + datetime.timedelta(day - 1)
    return "".join(
        f"{day * 10**6 + batch * 10**4 + i},{start + datetime.timedelta(hours=i % 24):%F %T},"
        f"{draw.choice(['', day + draw.randrange(8) / 4 + 0.125])},"
        f"{draw.choice(['phone', 'pc', f'd{day}'])},"
        f"{draw.randrange(10)}\n"
        for i in range(count)
    )


def log(*days, count=20, batch=0):
    return HEADER + "".join(rows_of(day, count, batch) for day in days)


def ids_of(*days, count=20, batch=0):
    return [day * 10**6 + batch * 10**4 + i for day in days for i in range(count)]


def rows(path, split=None):
    manifest = tk.read_manifest(path)
    blocks = iter_split(manifest, manifest.choose_split(split))
    return [record_as_dict(r, tk.PbType.TF_EXAMPLE, manifest.schema) for b in blocks for r in b]


def ids(path, split=None):
    return [row["id"] for row in rows(path, split)]


def files(path):
    return sorted(filesystem.all_files(str(path)))


def assert_whole(path):
    assert verify_dataset(tk.read_manifest(path)).problems == []


def assert_same_figures(first, second):
    assert first.keys() == second.keys()
    for name in first:
        for one, other in zip(first[name], second[name], strict=True):
            assert vars(one) == pytest.approx(vars(other)), name
