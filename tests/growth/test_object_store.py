import os
import random
import threading
import traceback

import keras
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import tensorflow as tf

import tfdata_kit as tk
from tests.growth.logs import DAILY, HEADER, files, ids, ids_of, log
from tests.support import listed, run_python, snapshot
from tfdata_kit.io import filesystem, requests
from tfdata_kit.io.store_settings import settings_of
from tfdata_kit.pipeline.runtime.private_tf import dataset_graph
from tools.s3_server import KEY, SECRET, options_for

s3 = pytest.mark.s3


def upload(path, content):
    with filesystem.writing(path) as file:
        file.write(content.encode() if isinstance(content, str) else content)


def download(path):
    return {name: filesystem.read_all(f"{path}/{name}") for name in files(path)}


@s3
def test_a_conversion_from_and_to_a_store_gives_the_bytes_of_one_on_a_disk(convert, bucket, cli):
    upload(f"{bucket}/in/a b%20é#.csv", log(1, 2))
    assert (
        cli(
            "csv2tfrecord",
            f"{bucket}/in",
            "-o",
            f"{bucket}/out/",
            "--partition-by-time",
            "ts",
            "--vocab",
            "device,item",
        )[0]
        == 0
    )
    assert download(f"{bucket}/out") == snapshot(convert(log(1, 2), **DAILY).output)
    assert cli("verify", f"{bucket}/out")[:2] == (0, "OK: 40 records in 2 files\n")
    assert cli("head", f"{bucket}/out")[1].count("\n") == 5


@s3
def test_large_inputs_are_read_in_ranges(convert, bucket, tmp_path):
    draw = random.Random(0)
    table = pa.table(
        {"id": range(12_000), "text": [f"x{draw.randbytes(300).hex()}" for _ in range(12_000)]}
    )
    pq.write_table(table, tmp_path / "a.parquet", row_group_size=5000)
    upload(f"{bucket}/a.parquet", (tmp_path / "a.parquet").read_bytes())
    upload(
        f"{bucket}/a.csv",
        "id,text\n" + "".join(f"{r['id']},{r['text']}\n" for r in table.to_pylist()),
    )
    for name in ("a.parquet", "a.csv"):
        assert ids(convert([f"{bucket}/{name}"]).output) == list(range(12_000))


@s3
def test_more_than_a_thousand_keys(convert, bucket):
    names = [f"{bucket}/in/{number:04d}.csv" for number in range(1100)]
    list(requests.pool().map(lambda name: upload(name, f"id\n{int(name[-8:-4])}\n"), names))
    assert (list(filesystem.walk(f"{bucket}/in")), filesystem.glob(f"{bucket}/in/*.csv")) == (
        names,
        names,
    )
    path = f"{bucket}/out"
    convert(
        "id,ts\n" + "".join(f"{i},{1_700_006_400 + 3600 * i}\n" for i in range(1100)),
        path,
        partition_by_time="ts",
        hourly=True,
    )
    assert len(tk.PBDataset(f"{path}/2023*")) == len(tk.PBDataset(path)) == 1100
    assert tk.expire(path, "2023-12-30", keep_days=0).deleted_files == 1080
    assert len([name for name in files(path) if name.endswith(".gz")]) == 20


@s3
def test_reads_are_parallel_ranges_of_whole_blocks(convert, bucket, proxy, small_pieces):
    convert(log(1, count=400), bucket)
    (shard,) = tk.read_manifest(bucket).splits["train"].shards
    batches, crowd = (
        tk.load(bucket, shuffle=True, seed=0, shuffle_blocks=8),
        threading.Barrier(8, timeout=20),
    )
    arrivals = iter(range(10**6))

    def wait_for_others(request):
        if next(arrivals) < 8:
            crowd.wait()

    proxy.log.clear()
    proxy.before = wait_for_others
    assert sorted(i for batch in listed(batches) for i in batch["id"]) == ids_of(1, count=400)
    assert not crowd.broken
    wanted = {("GET", f"bytes={b.offset}-{b.offset + b.size - 1}") for b in shard.blocks}
    assert {(method, span) for method, _, span in proxy.log} == wanted


@s3
@pytest.mark.parametrize(
    "options", [{}, {"shuffle": True, "seed": 3, "shuffle_blocks": 4}], ids=str
)
def test_a_run_can_move_between_a_disk_and_a_store(
    convert, bucket, small_pieces, tmp_path, options
):
    local = convert(log(1, count=400)).output
    convert(log(1, count=400), bucket)
    for first, second in ((local, bucket), (bucket, local)):
        iterator, resumed = (
            iter(tk.load(p, batch_size=7, features=["id"], **options)) for p in (first, second)
        )
        next(iterator), next(iterator)
        tk.Checkpoint(iterator).save(tmp_path / "run")
        tk.Checkpoint(resumed).restore(tmp_path / "run")
        assert [b["id"].numpy().tolist() for b in resumed] == [
            b["id"].numpy().tolist() for b in iterator
        ]


@s3
@pytest.mark.parametrize(
    ("change", "message"),
    [(lambda data: data[:5], "cut off"), (lambda data: data[::-1], "checksum")],
)
def test_damage_is_named(convert, bucket, cli, small_pieces, change, message):
    convert(log(1, count=100), bucket)
    shard = f"{bucket}/train_00000-of-00001.tfrecord.gz"
    upload(shard, change(filesystem.read_all(shard)))
    with pytest.raises(tf.errors.DataLossError, match=message):
        listed(tk.load(bucket, shard_index=1, shard_num=2))
    assert cli("verify", bucket)[0] == 1


@s3
def test_the_whole_job_with_storage_options_shows_no_secret(
    convert, bucket, s3_endpoint, monkeypatch, caplog, tmp_path
):
    upload(f"{bucket}/in/a.csv", log(1) + "bad\n" + log(2)[len(HEADER) :])
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"):
        monkeypatch.setenv(name, "another-account")
    monkeypatch.setenv("AWS_ENDPOINT_URL", s3_endpoint + "/elsewhere")
    as_in_pandas = {"key": KEY, "secret": SECRET, "client_kwargs": {"endpoint_url": s3_endpoint}}
    access, path = {"storage_options": as_in_pandas}, f"{bucket}/clicks"
    report = convert([f"{bucket}/in"], path, **DAILY, on_bad_row="skip", **access)
    assert (report.output, report.inputs[0]["file"]) == (path, f"{bucket}/in/a.csv")
    convert(log(2, batch=1), path, append=True, **access)
    assert (tk.compact(path, **access).shards, tk.expire(path, 20240102, **access).rows) == (2, 20)
    assert len(tk.PBDataset([f"{path}/2024*"], **access)) == 40
    assert "phone" in tk.vocabulary(path, "device", **access)

    encoder = tk.Encoder.fit(path, {"price": "auto"}, label="item", **access)
    encoder.save(f"{bucket}/encoder", **access)
    batches = tk.load(path, encode=tk.Encoder.load(f"{bucket}/encoder", **access), **access)
    inputs = encoder.keras_inputs()
    model = keras.Model(inputs, keras.layers.Dense(1)(keras.layers.Reshape([1])(inputs["price"])))
    model.compile("sgd", "mse")
    for epochs in (1, 2):
        history = tk.fit(
            model, batches, checkpoint_dir=f"{bucket}/run", epochs=epochs, verbose=0, **access
        )
    assert history.epoch == [0, 1]
    for _ in range(2):
        tk.export(model, encoder, f"{bucket}/serving/1", **access)
    with pytest.raises(tk.UsageError, match="something else"):
        tk.export(model, encoder, path, **access)

    stored = download(filesystem.normalize(bucket, as_in_pandas))
    for name in filter(lambda name: name.startswith("serving/"), stored):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(stored[name])
    served = tf.saved_model.load(tmp_path / "serving/1")
    price = tf.constant([2.5], served.signatures["serving_default"].inputs[0].dtype)
    (result,) = served.signatures["serving_default"](price=price).values()
    np.testing.assert_allclose(result, model(encoder({"price": [2.5]})), rtol=1e-5)
    everything = b"".join(
        [*stored.values(), dataset_graph(batches), repr([report, caplog.text]).encode()]
    )
    assert SECRET.encode() not in everything and KEY.encode() not in everything


@s3
def test_item_pools_and_record_files(bucket):
    with tk.RecordWriter(f"{bucket}/a.tfrecord.gz") as writer:
        writer.write(b"")
    assert listed(tk.PBDataset(f"{bucket}/a.tfrecord.gz")) == [b""]
    for shards in (2, 1):
        tk.save_item_pool(tk.create_item_pool(1, 5), 3, f"{bucket}/model", shards)
    assert files(f"{bucket}/model") == ["model.ckpt-3_item_pool_0_0_1"]
    assert tk.restore_item_pool(tk.create_item_pool(1, 5), 3, f"{bucket}/model") == 0


@s3
@pytest.mark.parametrize("status", [None, 400, 403, 500])
def test_errors_show_no_secret(convert, bucket, proxy, status):
    keys = {"access_key_id": "hush-1", "secret_access_key": "hush-2", "session_token": "hush-3"}
    proxy.before = lambda request: status
    access = {"storage_options": options_for(proxy.url) | keys | {"max_retries": 0}}
    for call in (lambda: convert(log(1), bucket, **access), lambda: tk.load(bucket, **access)):
        with pytest.raises(
            PermissionError if status in (None, 403) else OSError, match=bucket
        ) as raised:
            call()
        assert "hush-" not in "".join(traceback.format_exception(raised.value))
        assert "hush-" not in str(raised.value.__context__)


@s3
@pytest.mark.parametrize("how", ["If-None-Match", "If-Match", 501])
def test_a_store_without_conditional_puts_is_only_read(convert, bucket, proxy, how):
    convert(log(1), bucket)
    before = files(bucket)

    def lacking(request):
        if request.command != "PUT":
            return None
        if how == 501:
            return 501 if request.headers["If-None-Match"] or request.headers["If-Match"] else None
        return 200 if request.headers[how] and "probe" in request.path and has_probe() else None

    def has_probe():
        return sum(method == "PUT" and "probe" in path for method, path, _ in proxy.log) > 1

    proxy.log.clear()
    proxy.before = lacking
    with pytest.raises(tk.UsageError, match="has no conditional puts"):
        convert(log(2), bucket, append=True)
    assert (ids(bucket), files(bucket)) == (ids_of(1), before)


@s3
def test_an_unfinished_conversion_is_not_read_as_loose_files(convert, bucket):
    convert(log(1), bucket, append=True)
    filesystem.remove(bucket, ["_manifest.json"])
    with pytest.raises(tk.DataError, match="has not finished"):
        tk.load(bucket)


@s3
def test_without_obstore_arrow_still_reads(convert, bucket):
    convert(log(1), bucket, append=True)
    code = "import sys; sys.modules['obstore'] = None; "
    code += "from tfdata_kit.cli.main import main; sys.exit(main())"
    environment = os.environ | {"AWS_EC2_METADATA_DISABLED": "true"}
    assert run_python("-c", code, "verify", bucket, env=environment).returncode == 0
    result = run_python("-c", code, "compact", bucket, env=environment)
    assert (result.returncode, b'".[s3]"' in result.stderr) == (2, True)


def test_options_win_over_the_environment(monkeypatch):
    variables = {"ACCESS_KEY_ID": "a", "SESSION_TOKEN": "t", "REGION": "r", "ENDPOINT_URL": "e"}
    for name, value in variables.items():
        monkeypatch.setenv(f"AWS_{name}", value)
    settings = settings_of(True, {"AWS_ACCESS_KEY_ID": "b", "endpoint_url": "http://127.0.0.1:1"})
    assert settings.config == {
        "access_key_id": "b",
        "region": "r",
        "endpoint": "http://127.0.0.1:1",
    }
    assert settings.client_options == {"allow_http": True}


@pytest.mark.parametrize(
    "path", ["hdfs://127.0.0.1/a", "s3://ann:sesame@bucket/a", "s3://bucket/a?region=x"]
)
def test_stores_that_cannot_be_written(convert, path):
    with pytest.raises(tk.UsageError, match="can only be read") as raised:
        convert(log(1), path)
    assert "sesame" not in str(raised.value)


def test_a_file_of_range_requests():
    draw = random.Random(0)
    data = draw.randbytes(5 << 20)
    with requests.RangeReader(lambda at, size: data[at : at + size], len(data)) as file:
        for _ in range(60):
            start = file.seek(draw.choice([draw.randrange(len(data)), file.tell() + 9, 0]))
            size = draw.choice([1, 999, 3 << 20])
            assert file.read(size) == data[start : start + size]


@s3
def test_keys_that_were_read_with_their_line_break(convert, bucket, monkeypatch):
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", KEY + "\n")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", SECRET + "\r\n")
    assert ids(convert(log(1), bucket).output) == ids_of(1)
