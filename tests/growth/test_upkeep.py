import json
import random
import time
from pathlib import Path

import pytest
import tensorflow as tf

import tfdata_kit as tk
from tests.growth.logs import (
    DAILY,
    assert_same_figures,
    assert_whole,
    files,
    ids,
    ids_of,
    log,
    rows,
)
from tests.support import listed
from tfdata_kit.catalog.selection import Selection
from tfdata_kit.catalog.shards import iter_split
from tfdata_kit.catalog.verification import verify_dataset


def shards(path):
    return [name for name in files(path) if name.endswith(".gz")]


@pytest.fixture
def days_later(monkeypatch):
    now = time.time

    def go(days):
        monkeypatch.setattr("time.time", lambda: now() + days * 86_400)
        monkeypatch.setattr("tfdata_kit.catalog.naming.started_at", lambda _: time.time())

    return go


def test_expire(convert, cli, place):
    convert(log(1, 2, 3), place, **DAILY)
    before = files(place)
    status, printed, _ = cli("expire", place, "--before", "2024-01-03", "--dry-run")
    assert (status, files(place)) == (0, before)
    assert "Would remove 40 rows" in printed and "2024-01-01, 2024-01-02" in printed
    result = json.loads(cli("expire", place, "--before", "2024-01-03", "--json")[1])
    assert (result["rows"], result["version"], bool(result["kept_until"])) == (40, 1, True)
    alone = convert(log(3), **DAILY).output
    assert rows(place) == rows(alone)
    assert_same_figures(*(tk.read_manifest(p).splits["train"].statistics for p in (place, alone)))
    assert tk.value_counts(place, "device") == tk.value_counts(alone, "device")
    assert tk.expire(place, "2024-01-03").version == 1
    assert_whole(place)


def test_a_dataset_that_has_expired_whole_can_grow_again(convert, place):
    convert(log(1), place, **DAILY)
    tk.expire(place, "2030-01-01", keep_days=0)
    assert (len(tk.PBDataset(place)), shards(place)) == (0, [])
    assert convert(log(1), place, append=True).rows == 0
    convert(log(2), place, append=True)
    assert ids(place) == ids_of(2)


def test_what_cannot_expire(convert, cli, tmp_path):
    assert cli("expire", convert(log(1)).output, "--before", "2024-01-02")[0] == 2
    assert (
        "whole days"
        in cli("expire", convert(log(1), **DAILY).output, "--before", "2024-01-02T05")[2]
    )
    assert cli("expire", tmp_path / "none", "--before", "2024-01-02")[0] == 2
    assert not (tmp_path / "none").exists()


def test_dropped_files_stay_for_their_time(convert, place, days_later):
    convert(log(1, 2), place, **DAILY)
    reader = tk.PBDataset(place)
    convert(log(2, batch=1), place, replace_partitions=True)
    tk.expire(place, "2024-01-02", keep_days=30)
    days_later(6.9)
    convert(log(3), place, append=True)
    assert (len(listed(reader)), len(shards(place))) == (40, 4)
    days_later(7.1)
    convert(log(4), place, append=True)
    assert len(shards(place)) == 4
    with pytest.raises(tf.errors.DataLossError, match="has now been cleaned up"):
        listed(reader)
    with pytest.raises(tk.DataError, match="no version 0. It has only 1 to 4"):
        tk.load(place, version=0)
    assert len(listed(tk.PBDataset(place, version=1))) == 40
    due = tk.expire(place, "2024-01-02", keep_days=0, dry_run=True).deleted_files
    assert tk.expire(place, "2024-01-02", keep_days=0).deleted_files == due > 0
    assert len(shards(place)) == 3
    assert_whole(place)


@pytest.mark.parametrize(
    "options",
    [{"vocab": "device", "compression": "zlib"}, DAILY | {"split": "train=0.5,test=0.5"}],
    ids=str,
)
def test_compact_keeps_the_records_and_their_order(convert, cli, place, options):
    for batch in range(4):
        convert(log(1, 2, batch=batch), place, append=batch > 0, **options)
    before = tk.read_manifest(place)
    held = {n: (rows(place, n), tk.value_counts(place, "device", split=n)) for n in before.splits}
    sets = 4 if "split" in options else 1
    assert f"Would join {4 * sets} shards into {sets}" in cli("compact", place, "--dry-run")[1]
    assert tk.compact(place, keep_days=0).new_shards == sets
    for name, split in tk.read_manifest(place).splits.items():
        assert (rows(place, name), tk.value_counts(place, "device", split=name)) == held[name]
        assert split.statistics == before.splits[name].statistics
        assert all(len(shard.blocks) == 1 for shard in split.shards)
    assert len([name for name in files(place) if "tfrecord" in name]) == sets
    assert len([name for name in files(place) if name.startswith("_index")]) == len(held)
    assert tk.compact(place).shards == 0
    assert convert(log(1, 2, batch=2), place, append=True).rows == 0
    assert_whole(place)


def test_compact_leaves_large_shards_alone(convert, monkeypatch, tmp_path):
    for batch, count in enumerate([5, 5, 2000, 5, 5, 5]):
        convert(log(1, count=count, batch=batch), tmp_path / "out", append=True)
    before = tk.read_manifest(tmp_path / "out").splits["train"].shards
    held = ids(tmp_path / "out")
    monkeypatch.setattr("tfdata_kit.convert.spool.SHARD_BYTES", before[2].bytes)
    assert tk.compact(tmp_path / "out").shards == 5
    after = tk.read_manifest(tmp_path / "out").splits["train"].shards
    assert ([s.records for s in after], after[1].name) == ([10, 2000, 15], before[2].name)
    assert ids(tmp_path / "out") == held


def test_every_version_stays_what_it_was(convert, tmp_path):
    """Against a plain model, over random commits."""
    draw, path, model, history = random.Random(5), tmp_path / "out", {}, {}
    for batch in range(25):
        days, action = sorted(draw.sample(range(1, 6), 2)), draw.choice("aaarec") if model else "a"
        if action in "ar":
            convert(
                log(*days, count=3, batch=batch),
                path,
                append=True,
                replace_partitions=action == "r",
                **DAILY,
            )
            for day in days:
                model[day] = model.get(day, []) * (action == "a") + ids_of(
                    day, count=3, batch=batch
                )
        elif action == "e":
            tk.expire(path, f"2024-01-0{days[0]}")
            model = {day: own for day, own in model.items() if day >= days[0]}
        else:
            tk.compact(path)
        assert ids(path) == [i for day in sorted(model) for i in model[day]]
        manifest = tk.read_manifest(path)
        records = [record for block in iter_split(manifest, "train") for record in block]
        history[manifest.version] = (
            records,
            manifest.splits["train"].statistics,
            tk.value_counts(path, "item"),
        )
    assert len(history) > 15
    for version, (records, statistics, counts) in history.items():
        old = Selection.of(version=version).apply(tk.read_manifest(path))
        assert [record for block in iter_split(old, "train") for record in block] == records
        assert_same_figures(old.splits["train"].statistics, statistics)
        assert tk.value_counts(path, "item", version=version) == counts


@pytest.mark.parametrize("pattern", ["_index*", "_vocabulary*", "_seen*", "20240102/*"])
@pytest.mark.parametrize("how", ["lost", "cut"])
def test_verify_finds_damage_in_any_file(convert, pattern, how):
    output = convert(log(1, 2), append=True, **DAILY).output
    (path,) = Path(output).glob(pattern)
    path.unlink() if how == "lost" else path.write_bytes(path.read_bytes()[:-30])
    assert {problem.path for problem in verify_dataset(tk.read_manifest(output)).problems} == {
        str(path)
    }


@pytest.mark.parametrize(
    "change",
    [
        lambda d: d["splits"]["train"]["parts"][0].__setitem__(0, "../x"),
        lambda d: d["splits"]["train"]["parts"][0].__setitem__(6, "../../x"),
        lambda d: d["splits"]["train"]["parts"].pop(),
        lambda d: d["splits"]["train"]["parts"].append(7),
        lambda d: d.update(obsolete=["../x"]),
        lambda d: d.update(
            dropped=[{"version": 1, "at": 0, "until": 0, "files": ["a"], "parts": {}}]
        ),
    ],
)
def test_a_bad_manifest_is_refused(convert, change):
    path = Path(convert(log(1, 2), append=True, **DAILY).output, "_manifest.json")
    change(document := json.loads(path.read_text()))
    path.write_text(json.dumps(document))
    with pytest.raises(tk.DataError, match="is damaged"):
        tk.read_manifest(path.parent)


def test_a_newer_writers_dataset_is_only_read(convert):
    path = Path(convert(log(1), append=True).output, "_manifest.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | {"writer_version": 3}))
    with pytest.raises(tk.DataError, match="Only a newer"):
        convert(log(2), path.parent, append=True)
    assert ids(path.parent) == ids_of(1)


def test_an_earlier_version_keeps_its_recipe(convert):
    output = convert(log(1, 2), append=True, **DAILY).output
    counts = tk.value_counts(output, "device", start="2024-01-02")
    convert("other\n1\n", output, overwrite=True)
    assert tk.value_counts(output, "device", start="2024-01-02", version=1) == counts
