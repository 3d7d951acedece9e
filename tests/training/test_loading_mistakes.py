"""Ways of naming or describing data that would otherwise change it without a word."""

import functools
import os
import threading
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

import tfdata_kit as tk
from tests.support import listed, shard_paths, stock_records, tf_example


@pytest.fixture
def days(convert):
    rows = "".join(f"{n},2024-01-0{1 + n % 2}T0{n % 3}:00\n" for n in range(60))
    return convert("n,t\n" + rows, partition_by_time="t", hourly=True, shards=2).output


def numbers(batches):
    return np.concatenate([batch["n"] for batch in listed(batches)]).tolist()


@pytest.mark.parametrize("pattern", ["**", "**/*", "*/**"])
def test_one_pattern_reads_a_shard_once(days, pattern):
    assert sorted(numbers(tk.load(f"{days}/{pattern}"))) == list(range(60))


def test_a_pattern_notices_a_deleted_shard(days):
    assert len(numbers(tk.load(shard_paths(days)[0]))) == 5
    os.remove(shard_paths(days)[1])
    with pytest.warns(tk.DataWarning, match="1 shard cannot be found.*00001-of-00002"):
        tk.load(f"{days}/20240101/*")
    assert len(numbers(tk.load(f"{days}/20240102/*"))) == 30


def test_datasets_of_different_schemas_are_not_mixed(convert, tmp_path, cli):
    convert("n\n1\n", tmp_path / "runs" / "a")
    convert("n\n1.5\n", tmp_path / "runs" / "b")
    with pytest.raises(tk.DataError, match="'n' is int64 in .*a, but float32 in .*--schema"):
        tk.load(tmp_path / "runs" / "*")
    assert cli("verify", tmp_path / "runs" / "*")[0] == 0


def test_dynamic_modes_warn_of_mixed_splits(convert):
    path = convert("n\n1\n").output
    convert("n\n2\n", path, name="valid")
    with pytest.warns(tk.DataWarning, match="mix the splits"):
        tk.PBDataset([f"{path}/*"], enable_dynamic_sharding=True)


def test_a_pipe_is_not_used_up_by_a_first_look(record_file, tmp_path, cli):
    content = Path(record_file(tk.Instance(label=[n]) for n in range(9))).read_bytes()
    os.mkfifo(pipe := tmp_path / "pipe")
    for first_look in (tk.load, lambda path: tk.PBDataset(path).to_batches()):
        with pytest.raises(tk.UsageError, match="is a pipe"):
            first_look(pipe)
    assert cli("head", pipe)[0] == 2
    threading.Thread(target=pipe.write_bytes, args=[content], daemon=True).start()
    (batch,) = listed(tk.PBDataset(pipe).to_batches(schema={"label": "float32"}))
    assert batch["label"].tolist() == list(range(9))


def test_a_stated_schema_has_no_statistics(convert):
    path = convert("n,tags\n16777217,a|b\n,c\n", lists={"tags": "|"}).output
    records, schema = tk.PBDataset(path), {"n": "int64"}
    for options in ({"normalize": True}, {"missing": "mean"}):
        with pytest.raises(tk.UsageError, match="statistics_from="):
            records.to_batches(schema=schema, **options)
    filled = records.to_batches(schema=schema, missing="mean", statistics_from=path)
    assert numbers(filled) == [16777217, 16777217]
    assert np.isnan(numbers(records.to_batches(schema=schema, missing="nan"))[1])
    with pytest.raises(tk.UsageError, match="list_length= or ragged="):
        records.to_batches(schema={"tags": "string[]"})


@pytest.mark.parametrize("step", ["map", "filter", "map_blocks", "filter_blocks"])
def test_a_shuffle_after_a_step_still_mixes_the_whole_dataset(convert, small_pieces, step):
    records = tk.PBDataset(convert("n\n" + "".join(f"{n}\n" for n in range(4000))).output)
    function = tk.has_variant if "filter" in step else lambda record: record
    options = {"shuffle": True, "seed": 1, "shuffle_blocks": 1}
    first = numbers(getattr(records, step)(function).to_batches(**options))
    assert sorted(first) == list(range(4000))
    assert max(first[:2000]) > 3000


@pytest.mark.parametrize("step", ["filter", "filter_blocks"])
@pytest.mark.parametrize("is_random", [False, True])
def test_a_later_shuffle_keeps_the_values_that_a_function_saw(convert, step, is_random):
    records = tk.PBDataset(convert("n,label\n" + "".join(f"{n},1\n" for n in range(30))).output)
    limit = 10

    def is_low(record):
        verdict = tk.filter_by_value(record, "n", "lt", limit)
        return verdict & tk.negative_sample(record, 0.5, seed=1) if is_random else verdict

    kept, limit = getattr(records, step)(is_low), 20
    assert sorted(numbers(kept.to_batches(shuffle=True))) == list(range(10))


def test_ignore_errors_ends_on_a_damaged_dataset_of_known_length(convert, small_pieces):
    path = convert("n\n" + "".join(f"{n}\n" for n in range(4000)), compression="none").output
    shard = Path(shard_paths(path)[0])
    shard.write_bytes(shard.read_bytes()[:-9] + b"x" * 9)
    assert 3000 < len(listed(tk.PBDataset(path).ignore_errors())) < 4000
    with pytest.warns(tk.DataWarning, match="on_corrupt='skip' loses less"):
        batches = tk.load(path, batch_size=10).ignore_errors()
    assert 2000 < len(numbers(batches)) < 4000


def test_a_writer_does_not_frame_tf_examples_unasked(record_file):
    example = tf_example({"n": {"int64_list": {"value": [1]}}})
    assert stock_records([record_file([example], "a.tfrec")]) == [example.SerializeToString()]
    with pytest.raises(tk.UsageError, match="container="):
        record_file([example], "part-0.gz")


def test_a_scheme_that_nothing_opens():
    with pytest.raises(tk.UsageError, match="opens nosuch://"):
        tk.load("nosuch://bucket/data")


@pytest.mark.parametrize("on_corrupt", ["error", "skip"])
def test_a_dataset_that_was_converted_again_is_not_called_damaged(convert, on_corrupt):
    path = convert("n\n1\n2\n").output
    batches = tk.load(path, on_corrupt=on_corrupt)
    for shards in (1, 2):
        convert("n\n3\n4\n", path, overwrite=True, shards=shards)
        with pytest.raises(
            tf.errors.DataLossError, match="converted again.*Load the dataset again"
        ):
            listed(batches)


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        ({"stack": ["n"]}, "stack must be True or False.*features="),
        ({"shuffle": "no"}, "shuffle must be True or False"),
        ({"split": {"train": 0.8}}, "split= takes one name"),
        ({"label": 0}, "label= takes a feature's name"),
        ({"features": "t", "missing": "unknown"}, "missing= takes.*'unknown'"),
        ({"normalize": True, "clip": (-3, 3)}, "clip= takes a positive number"),
        ({"normalize": True, "statistics_from": "trian"}, "Did you mean 'train'"),
        ({"normalize": True, "statistics_from": {"n": 1}}, "statistics_from= takes"),
    ],
    ids=str,
)
def test_arguments_of_another_kind_are_refused(days, options, problem):
    with pytest.raises(tk.UsageError, match=problem):
        tk.load(days, **options)


def test_misspelt_keywords_get_the_one_meant(days):
    records = tk.PBDataset(days)
    for call, typed, meant in [
        (functools.partial(tk.load, days), "batchsize", "batch_size"),
        (functools.partial(tk.load, days), "has_sortid", "has_sort_id"),
        (functools.partial(tk.PBDataset, [days]), "cycle_lenght", "cycle_length"),
        (functools.partial(tk.PBDataset, days), "input_type", "input_pb_type"),
        (records.to_batches, "shufle", "shuffle"),
        (functools.partial(records.negative_gen, 1), "item_feature", "item_features"),
        (functools.partial(records.downsample, {0: 0.5}), "sed", "seed"),
    ]:
        with pytest.raises(TypeError, match=f"Did you mean '{meant}'"):
            call(**{typed: 1})
