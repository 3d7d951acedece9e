import gzip
import json

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest

import tfdata_kit as tk
from tests.growth.logs import (
    DAILY,
    HEADER,
    assert_same_figures,
    assert_whole,
    files,
    ids,
    ids_of,
    log,
    rows,
    rows_of,
)
from tests.support import listed, run_python, snapshot, stock_rows
from tfdata_kit.io.filesystem import read_all


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"vocab": "device", "compression": "zlib"},
        DAILY | {"hourly": True},
        DAILY | {"split": "train=0.5,test=0.5"},
        DAILY | {"split": "b=0.3,a=0.7", "split_by": "item"},
        DAILY | {"split_at": "ts=2024-01-03"},
        {"name": "all", "pack": "v=price,item", "columns": "id,device", "na": "pc"},
    ],
    ids=str,
)
def test_appends_without_flags_give_what_one_conversion_gives(convert, place, options):
    whole = tk.read_manifest(convert(log(1, 2, 3, 4), **options).output)
    convert(log(1, 2), place, **options)
    assert [convert(log(day), place, append=True).version for day in (3, 4)] == [1, 2]
    grown = tk.read_manifest(place)
    assert grown.schema == whole.schema
    for name, split in whole.splits.items():
        assert rows(place, name) == rows(whole.directory, name)
        assert_same_figures(grown.splits[name].statistics, split.statistics)
        for feature in options["vocab"].split(",") if "vocab" in options else ():
            counts = (tk.value_counts(p, feature, split=name) for p in (place, whole.directory))
            assert list(next(counts).items()) == list(next(counts).items())
    assert_whole(place)


def test_one_command_serves_the_first_day_too(cli, write, place):
    for day in (1, 2):
        flags = (
            "--append",
            "--partition-by-time",
            "ts",
            "--vocab",
            "device",
            "--split",
            "train=0.5,test=0.5",
        )
        assert cli("csv2tfrecord", write(log(day)), "-o", place, *flags)[0] == 0
    assert sorted(ids(place) + ids(place, "test")) == ids_of(1, 2)


def test_a_dataset_that_never_grows_keeps_its_names_and_format(convert, place):
    convert(log(1, 2), place, **DAILY)
    shards = [f"2024010{day}/train_00000-of-00001.tfrecord.gz" for day in (1, 2)]
    assert files(place) == [*shards, "_manifest.json", "_vocabulary_train.json"]
    assert tk.read_manifest(place).to_json()["format_version"] == 1


def test_an_append_rewrites_nothing_and_reads_no_old_shard(convert, tmp_path):
    output = convert(log(1, 2), **DAILY).output
    before = snapshot(output)
    for path in tmp_path.rglob("*.gz"):
        path.unlink()
    convert(log(3), output, append=True)
    assert snapshot(output)["_vocabulary_train.json"] == before["_vocabulary_train.json"]
    for path in tmp_path.rglob("_[vi]*.json*"):
        path.unlink()
    assert convert(log(4), output, append=True).rows == 20


def test_stock_tensorflow_reads_appended_shards(convert):
    output = convert(log(1), **DAILY).output
    convert(log(2), output, append=True)
    assert [row["id"] for row in stock_rows(output)] == ids_of(1, 2)


def test_input_that_was_taken_is_recognised_in_any_form(convert, write, place, tmp_path):
    first, second = write(log(1)), write(log(2))
    convert(first, place, **DAILY)
    convert(second, place, append=True)
    lines = rows_of(2).splitlines(keepends=True)
    resaved = gzip.compress((HEADER + "".join(lines[::-1])).replace("\n", "\r\n").encode("utf-16"))
    before = files(place)
    for again in (first, second, write(resaved)):
        with pytest.warns(tk.DataWarning, match="already taken.*take_again"):
            report = tk.csv_to_tfrecord(again, place, append=True)
        assert (report.rows, report.skipped_inputs, files(place)) == (0, [str(again)], before)
    report = convert([first, write(log(3)), second], place, append=True)
    assert (report.rows, len(report.skipped_inputs), ids(place)) == (20, 2, ids_of(1, 2, 3))
    convert(second, place, append=True, take_again=True)
    assert ids(place) == ids_of(1, 2, 2, 3)


def test_a_file_that_was_taken_is_not_even_opened(convert, write, monkeypatch):
    source = write(log(1))
    output = convert(source, append=True).output
    monkeypatch.setattr("tfdata_kit.tables.input_set.open_source", None)
    assert convert(source, output, append=True).rows == 0


def test_new_rows_under_an_old_name_are_taken(convert, write):
    output = convert(write(log(1), "today.csv"), append=True, **DAILY).output
    report = convert(write(log(1, batch=1), "today.csv"), output, append=True)
    assert (report.rows, "had rows already" in str(report.notices)) == (20, True)


def test_the_same_values_on_another_day_are_new(convert):
    output = convert("ts,n\n2024-01-01,1\n", partition_by_time="ts", columns="n").output
    assert convert("ts,n\n2024-01-02,1\n", output, append=True).rows == 1


def test_links_to_one_file_under_two_dates_are_two_inputs(convert, write, tmp_path):
    source = write("n\n1\n")
    for day in (1, 2):
        (link := tmp_path / f"date=2024-01-0{day}" / "a.csv").parent.mkdir()
        link.symlink_to(source)
        assert convert(link, tmp_path / "out", append=True, hive_columns=True).rows == 1


def test_a_pipe_is_recognised_too(convert):
    output = convert(log(1)).output
    command = ("-m", "tfdata_kit", "csv2tfrecord", "-", "-o", output, "--append")
    results = [run_python(*command, input=log(2).encode()) for _ in range(2)]
    assert [result.returncode for result in results] == [0, 0]
    assert b"already taken: '<stdin>'. --take-again" in results[1].stderr
    assert ids(output) == ids_of(1, 2)


def test_only_the_partitions_of_the_input_are_replaced(convert, place):
    options = DAILY | {"split": "train=0.5,test=0.5"}
    convert(log(1, 2, 3), place, **options)
    report = convert(log(2, count=1, batch=1), place, replace_partitions=True)
    assert (report.replaced_rows, report.partitions) == (20, ["2024-01-02"])
    wanted = tk.read_manifest(convert(log(1) + rows_of(2, 1, 1) + rows_of(3), **options).output)
    for name, split in wanted.splits.items():
        assert rows(place, name) == rows(wanted.directory, name)
        assert_same_figures(tk.read_manifest(place).splits[name].statistics, split.statistics)
        counts = [tk.value_counts(path, "device", split=name) for path in (place, wanted.directory)]
        assert counts[0] == counts[1]
    convert(log(2), place, replace_partitions=True)
    assert sorted(ids(place) + ids(place, "test")) == ids_of(1, 2, 3)
    assert_whole(place)


def test_splits_can_be_appended_to_added_and_overwritten(convert, place):
    convert(log(1), place, **DAILY)
    convert(log(2), place, name="test", append=True)
    convert(log(3), place, append=True)
    convert(log(4), place, name="test", append=True)
    convert(log(5), place, name="valid")
    assert [ids(place, n) for n in ("train", "test", "valid")] == [
        ids_of(1, 3),
        ids_of(2, 4),
        ids_of(5),
    ]
    assert tk.read_manifest(place).splits["test"].period == "day"
    convert(log(6), place, overwrite=True)
    convert(log(3), place, append=True)
    assert (ids(place), ids(place, "test")) == (ids_of(6, 3), ids_of(2, 4))
    assert_whole(place)


def test_naming_a_split_of_a_rule_sends_it_all_rows(convert):
    output = convert(log(1), split="train=0.5,test=0.5").output
    convert(log(2), output, append=True, name="train")
    assert ids(output)[-20:] == ids_of(2)
    assert convert(log(3), output, append=True).splits["test"]["rows"] > 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"partition_by_time": "id"}, "differs from the dataset's own.*partition-by-time ts"),
        ({"partition_by_time": "ts", "hourly": True}, "hourly.*differs"),
        ({"split": "train=0.9,test=0.1"}, "split.*differs"),
        ({"compression": "none"}, "made with compression='gzip'"),
        ({"vocab": "id"}, "were not counted"),
        ({"types": {"id": "string"}}, "'id' is int64 .* would be string"),
        ({"columns": "id,ts,device,item"}, "'price' is float32 .* would be absent"),
        ({"overwrite": True}, "cannot go with"),
    ],
    ids=str,
)
def test_options_against_the_datasets_own_are_refused(convert, options, message):
    output = convert(log(1), **DAILY).output
    before = snapshot(output)
    with pytest.raises(tk.UsageError, match=message):
        convert(log(2), output, append=True, **options)
    assert snapshot(output) == before


def test_replacing_needs_partitions(convert):
    with pytest.raises(tk.UsageError, match="needs days or hours"):
        convert(log(2), convert(log(1)).output, replace_partitions=True)


def test_a_type_conflict_changes_nothing(convert, place, small_pieces):
    convert(log(1), place, **DAILY)
    before = files(place)
    with pytest.raises(tk.DataError, match="line 202, column 'item': 'x7'"):
        convert(log(2, count=200) + "1,2024-01-02,1.5,pc,x7\n", place, append=True)
    assert (files(place), tk.read_manifest(place).version) == (before, 0)


def with_columns(text, header, cells):
    first, *lines = text.splitlines()
    return f"{first},{header}\n" + "".join(f"{line},{cells}\n" for line in lines)


def test_new_columns_are_taken_on_request_and_missing_before(convert, place):
    options = DAILY | {"split": "train=0.5,test=0.5"}
    convert(log(1), place, **options)
    wider = with_columns(log(2), "os,tags,x,y", "ios,1|2,1,2")
    with pytest.raises(tk.DataError, match="'os'.*add_columns"):
        convert(wider, place, append=True)
    more = {"vocab": "os", "lists": {"tags": "|"}, "pack": "xy=x,y"}
    assert "Added 'os', 'tags', 'xy'" in str(
        convert(wider, place, append=True, add_columns=True, **more).notices
    )
    convert(with_columns(log(3), "os,tags,x,y", "web,3,3,4"), place, append=True)
    assert "lacks 'os'" in str(convert(log(4), place, append=True).warnings)
    assert ids(place) == ids(convert(log(1, 2, 3, 4), **options).output)
    by_day = {day: sum(i // 10**6 == day for i in ids(place)) for day in (1, 2, 3, 4)}
    (batch,) = listed(tk.load(place))
    assert batch["os"].tolist() == [
        v for d, v in zip(by_day, (b"", b"ios", b"web", b""), strict=True) for _ in range(by_day[d])
    ]
    assert (batch["xy"][0].tolist(), batch["tags"][0].tolist()) == ([0, 0], [0, 0])
    assert (
        tk.read_manifest(place).splits["train"].statistics["os"][0].missing == by_day[1] + by_day[4]
    )
    assert tk.value_counts(place, "os") == {"ios": by_day[2], "web": by_day[3]}
    assert tk.value_counts(place, "os", end="2024-01-02") == {}
    assert "os" not in listed(tk.load(place, version=0))[0]
    assert_whole(place)


def test_bad_rows_of_each_append_are_kept(convert, place):
    reports = [
        convert(
            log(day) + f"bad{day}\n" + rows_of(day, 3, 1), place, append=True, on_bad_row="skip"
        )
        for day in (1, 2)
    ]
    assert [json.loads(read_all(report.rejects_file))["row"] for report in reports] == [
        "bad1",
        "bad2",
    ]


def test_drift_is_reported_for_each_day(convert, cli, write):
    def day(number, price, devices):
        cells = (
            f"2024-01-0{number} {i % 24:02d}:00,{price(i)},{devices[i % len(devices)]}\n"
            for i in range(400)
        )
        return "".join(cells)

    header, usual = "ts,price,device\n", lambda i: i % 5
    options = {"partition_by_time": "ts", "hourly": True, "vocab": "device"}
    output = convert(header + day(1, usual, "ab"), **options).output
    odd = day(3, lambda i: "" if i % 2 else 10, "abcc")
    report = convert(header + day(2, usual, "ba") + odd, output, append=True)
    found = {(entry.pop("day"), entry.pop("column")): entry for entry in report.drift}
    assert [key for key, entry in found.items() if entry["stands_out"]] == [
        ("2024-01-03", "price"),
        ("2024-01-03", "device"),
    ]
    assert found["2024-01-03", "price"] == {
        "missing": 0.5,
        "rest_missing": 0,
        "mean": 10,
        "rest_mean": pytest.approx(2),
        "unseen": None,
        "stands_out": ["missing", "mean"],
    }
    assert found["2024-01-03", "device"]["unseen"] == {
        "values": 1,
        "share": 1 / 3,
        "examples": ["c"],
        "is_estimate": False,
    }
    printed = cli("csv2tfrecord", write(header + day(4, usual, "cd")), "-o", output, "--append")[1]
    assert "1 (50%): 'd'" in printed


def test_unseen_values_are_estimated_among_very_many(convert):
    def users(numbers):
        return "user\n" + "".join(f"u{i}\n" for i in numbers)

    output = convert(users(range(60_000)), vocab="user").output
    (entry,) = convert(users(range(40_000, 70_000)), output, append=True).drift
    assert entry["unseen"]["is_estimate"]
    assert entry["unseen"]["values"] == pytest.approx(10_000, rel=0.1)
    assert all(int(user[1:]) >= 60_000 for user in entry["unseen"]["examples"])


@pytest.mark.parametrize("kind", ["csv", "parquet"])
def test_hive_directories_become_columns(convert, tmp_path, kind):
    def save(folder, numbers):
        (path := tmp_path / "in" / folder / f"part-0.{kind}").parent.mkdir(parents=True)
        (pq.write_table if kind == "parquet" else pyarrow.csv.write_csv)(
            pa.table({"n": numbers}), path
        )
        return path

    (
        save("date=2024-01-01/city=New%20York", [1, 2]),
        save("date=2024-01-02/city=__HIVE_DEFAULT_PARTITION__", [3]),
    )
    assert "hive_columns" in str(convert([tmp_path / "in"]).warnings)
    report = convert([tmp_path / "in"], hive_columns=True, partition_by_time="date")
    assert (report.warnings, report.partitions) == ([], ["2024-01-01", "2024-01-02"])
    convert([save("date=2024-01-03/city=Rome", [3]).parent], report.output, append=True)
    found = [(row["n"], row["city"]) for row in rows(report.output)]
    assert found == [(1, "New York"), (2, "New York"), (3, None), (3, "Rome")]
    only = convert([tmp_path / "in"], hive_columns=True, columns="city")
    assert [row["city"] for row in rows(only.output)] == ["New York", "New York", None, "Rome"]


@pytest.fixture
def of_the_release(convert):
    """Takes out of a dataset what release 0.1.0 did not write."""

    def strip(*arguments, **options):
        output = convert(*arguments, **options).output
        with open(path := f"{output}/_manifest.json") as file:
            document = json.load(file)
        for split in document["splits"].values():
            for key in ("recipe", "taken", "partitions"):
                split.pop(key, None)
        with open(path, "w") as file:
            json.dump(document, file)
        return output

    return strip


def test_a_dataset_of_the_release_needs_its_recipe_once(of_the_release, convert):
    options = DAILY | {"hourly": True, "split": "train=0.5,test=0.5"}
    output, whole = of_the_release(log(1, 2), **options), convert(log(1, 2, 3, 4), **options).output
    window = {"start": "2024-01-02", "end": "2024-01-02T12"}
    counts = tk.value_counts(whole, "device", **window)
    assert tk.value_counts(output, "device", **window) == counts
    with pytest.raises(tk.UsageError, match="did not note how they were divided"):
        convert(log(3), output, append=True)
    with pytest.raises(tk.UsageError, match="which column has the time"):
        convert(log(3), output, append=True, split=options["split"])
    convert(log(3), output, append=True, split=options["split"], partition_by_time="ts")
    convert(log(4), output, append=True)
    assert [rows(output, name) for name in ("train", "test")] == [
        rows(whole, name) for name in ("train", "test")
    ]
    assert tk.value_counts(output, "device", **window) == counts
    assert tk.value_counts(output, "item") == tk.value_counts(whole, "item")
    assert_whole(output)


def test_a_dataset_of_the_release_stays_partitioned_when_all_has_expired(of_the_release, convert):
    output = of_the_release(log(1, 2), **DAILY)
    tk.expire(output, "2024-02-01")
    with pytest.raises(tk.UsageError, match="which column has the time"):
        convert(log(3), output, append=True)
    assert convert(log(3), output, append=True, partition_by_time="ts").partitions == ["2024-01-03"]
    assert sum(tk.value_counts(output, "item").values()) == 20


@pytest.mark.parametrize("nothing", [HEADER, ""])
def test_a_day_without_rows_is_no_failure(convert, write, nothing):
    output = convert(log(1), **DAILY).output
    for inputs in ([write(nothing)], [write(log(1)), write(nothing)]):
        report = convert(inputs, output, append=True)
        assert (report.rows, report.version, "no rows in" in str(report.warnings)) == (0, 0, True)


def test_a_copy_in_the_same_run_is_taken_once(convert, write):
    copies = [write(log(1)), write(gzip.compress(log(1).encode()))]
    report = convert(copies, append=True)
    assert (report.rows, report.skipped_inputs) == (20, [str(copies[1])])


def test_late_rows_that_replace_their_day_draw_a_warning(convert):
    output = convert(log(1, 2), **DAILY).output
    report = convert(log(2) + rows_of(1, 2, 1), output, replace_partitions=True)
    (warning,) = report.warnings
    assert warning.startswith("2024-01-01 had 20 rows, and now has 2.")
    assert "2024-01-02 had 20 rows, and now has 20." in report.notices


def test_the_calendar_does_not_drift(convert):
    def days(*numbers):
        return "day_of_week,stuck\n" + "".join(f"{n},{n}\n" for n in numbers * 20)

    report = convert(days(6), convert(days(0, 1, 2)).output, append=True)
    assert [entry["stands_out"] for entry in report.drift] == [[], ["mean"]]
