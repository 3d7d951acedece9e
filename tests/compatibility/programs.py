"""Programs written against release 0.1.0, whose stored results `freeze.py` has kept.

They use public names only, and run in the fixtures' directory. Never edit one: add another.
"""

import functools

import keras
import numpy as np
import tensorflow as tf
from confluent_kafka import Producer

import tfdata_kit as tk
from tests.support import FIXTURES, plain

RELEASE = FIXTURES / "release_0_1_0"
SOURCES = ["pc", "mobile"]


def csv(header, rows):
    return "".join(",".join(map(str, row)) + "\n" for row in [header.split(), *rows])


def clicks(count=120):
    header = "n label item_id user actions data_source"
    rows = [(n, int(n % 3 == 0), n % 17 + 1, n % 5, n % 4, SOURCES[n % 2]) for n in range(count)]
    return csv(header, rows)


TYPES = csv(
    "whole single double truth text s ms us ns",
    [
        (-(2**63), 0.5, "16777217.0", "true", "Łódź", *["2024-01-31T12:00:00.123456789Z"] * 4),
        (2**63 - 1, -1e30, "1e-300", "FALSE", '"a ""b"",\nc"', *["1969-12-31 23:59:59"] * 4),
        (0, *[""] * 8),
    ],
)
TIMES = {"s": "timestamp", "ms": "timestamp_ms", "us": "timestamp_us", "ns": "timestamp_ns"}
LISTS = csv("n ids words x y", [(0, "1|2|3", "a;b", 0.5, 1), (1, "", "c", "", 2), (2, 7, "", 3, 4)])
HOURS = csv("n at", [(n, f"2024-03-0{n % 2 + 1}T0{n % 3}:30") for n in range(12)])

# The text and the options of each.
DATASETS = {
    "types": (TYPES, {"types": TIMES}),
    "lists": (LISTS, {"lists": {"ids": "|", "words": ";"}, "pack": {"xy": ["x", "y"]}}),
    "days": (HOURS, {"partition_by_time": "at", "types": {"at": "timestamp"}}),
    "hours": (HOURS, {"partition_by_time": "at", "hourly": True}),
    "splits": (clicks(20), {"split": {"train": 0.6, "test": 0.4}, "shuffle": True, "seed": 1}),
    "rejects": ("n;x\n1;1,5\n2;3;4\n3;-9\n4;2,25\n", {"on_bad_row": "skip", "na": "-9"}),
    "zlib": (clicks(10), {"compression": "zlib", "shards": 2}),
    "none": (clicks(10), {"compression": "none", "shards": 2}),
    "clicks": (clicks(), {"shards": 3, "vocab": ["item_id", "data_source"]}),
    # So many blocks that a checkpoint leaves most of them unread.
    "long": (csv("n filling", [(n, "x" * 200_000) for n in range(400)]), {"level": 9}),
}
RECORD_FILES = {
    "a.tfrecord": {},
    "b.tfrecord.gz": {},
    "c.tfrecord.zst": {},
    "a.pb": {"container": "framed"},
    "b.pb.snappy": {"container": "framed"},
    "c.pb.zlib": {"container": "framed"},
}


def instance(n):
    event = {"actions": [n % 4], "item_id": n % 17 + 1}
    key = tk.data_source_key(SOURCES[n % 2])
    fids = [1 << 54 | n, 2 << 54 | n % 17]
    return tk.Instance(fid=fids, label=[n % 3 == 0], line_id=event, data_source_key=key)


def write_record_files():
    examples = list(tk.PBDataset("datasets/clicks").as_numpy_iterator())
    for i, (name, options) in enumerate(RECORD_FILES.items()):
        with tk.RecordWriter(f"files/{name}", **options) as writer:
            for n in range(i % 3 * 40, i % 3 * 40 + 40):
                writer.write(instance(n) if options else examples[n])


def contents(name):
    """All that can be read of a dataset."""
    path = f"datasets/{name}"
    manifest, found = tk.read_manifest(path), {}
    for split, entry in manifest.splits.items():
        options = {"features": ["n"]} if name == "long" else {"ragged": True}
        found[split] = {
            "batches": list(map(plain, tk.load(path, split=split, **options))),
            "statistics": {n: [(p.count, p.mean) for p in s] for n, s in entry.statistics.items()},
        }
        for feature in DATASETS[name][1].get("vocab", ()):
            found[split][feature] = list(tk.value_counts(path, feature, split=split).items())
    return found | {"types": {n: feature.describe() for n, feature in manifest.schema.items()}}


def records(**options):
    return tk.PBDataset("datasets/clicks", **options)


def files(pattern, **options):
    return tk.PBDataset([f"files/{pattern}"], buffer_size=300, **options)


def batches(dataset, *more, **options):
    return dataset.to_batches(8, features=["n", *more], **options)


def instances(dataset, **options):
    schema = {"slot_1": "int64", "slot_2": "int64", "label": "float32"}
    return dataset.to_batches(8, schema=schema, **options)


def negatives(dataset, **options):
    usual = {"item_features": ["item_id"], "start_num": 3, "negative_label": 0, "seed": 1}
    return dataset.negative_gen(2, **usual | options)


def flows(dataset):
    first, second = (dataset.split_flow(SOURCES, index) for index in (0, 1))
    return first.merge_flow([second])


@functools.cache
def broker():
    broker = tk.EmbeddedBroker()
    broker.create_topic("events")
    producer = Producer({"bootstrap.servers": broker.servers})
    for n in range(120):
        producer.produce("events", instance(n).SerializeToString(), partition=0)
    assert producer.flush(30) == 0
    return broker


def topic(kind="KafkaDataset", group=None, **options):
    usual = {"has_header": False, "start": "earliest", "end": "latest", "poll_batch_size": 10}
    return getattr(tk, kind)(["events"], group, broker().servers, **usual | options)


SHUFFLED = {"shuffle": True, "seed": 2}
SHARE = {"shard_index": 1, "shard_num": 2}
WEIGHTED = {"label": "label", "weight": "instance_weight"}
LONG = {"features": ["n"], "batch_size": 8, "shuffle_blocks": 2}
UNTIL_QUIET = {"end": None, "stream_timeout": 500, "message_poll_timeout": 500}

PIPELINES = {
    "records": lambda: tk.PBDataset("datasets/zlib"),
    "stock_steps": lambda: batches(records().skip(3).shuffle(20, seed=1).repeat(2)),
    "plain": lambda: tk.load("datasets/clicks", label="label", batch_size=8),
    "scaled": lambda: batches(records(), "user", normalize=True, stack=True, label="label"),
    "ragged": lambda: tk.load("datasets/lists", batch_size=1, ragged=True),
    "shuffled": lambda: batches(records(), **SHUFFLED),
    "long": lambda: tk.load("datasets/long", **LONG),
    "long_shuffled": lambda: tk.load("datasets/long", **LONG, **SHUFFLED),
    "partitions": lambda: tk.load("datasets/hours/*/*", features=["n"], batch_size=2),
    "share": lambda: batches(records(**SHARE)),
    "share_shuffled": lambda: batches(records(**SHARE), **SHUFFLED),
    "share_downsampled": lambda: batches(records(**SHARE).downsample({0: 0.5}, seed=1), **WEIGHTED),
    "files": lambda: batches(files("*.tfrecord*")),
    "files_loaded": lambda: tk.load("files/*.tfrecord*", features=["n"], batch_size=8),
    "files_shuffled": lambda: batches(files("*.tfrecord*"), **SHUFFLED),
    "files_share": lambda: batches(files("*.tfrecord*", shard_index=0, shard_num=2)),
    "files_even_share": lambda: batches(files("*.tfrecord*", remainder="drop", **SHARE)),
    "files_framed": lambda: instances(files("*.pb*", block_length=3)),
    "files_dynamic": lambda: instances(files("*.pb*", enable_dynamic_sharding=True)),
    "reweight": lambda: instances(files("*.pb*").instance_reweight("2,1", "2:3:1,1:2:0")),
    "downsample": lambda: batches(records().downsample({0: 0.5}, seed=1), **WEIGHTED),
    "downsample_unweighted": lambda: batches(records().downsample({0: 0.5}, seed=1), label="label"),
    "negatives": lambda: batches(negatives(records(), exclude_seen_by="user"), "item_id"),
    "negatives_shuffled": lambda: batches(negatives(records()), "item_id", **WEIGHTED, **SHUFFLED),
    "negatives_instances": lambda: instances(negatives(files("*.pb*"), item_features=[2])),
    "filter": lambda: batches(
        records().filter(lambda r: tk.negative_sample(r, 0.5, threshold=0.5, seed=1))
    ),
    "block_steps": lambda: batches(
        records()
        .filter_blocks(lambda b: tk.filter_by_value(b, "user", "gt", 0))
        .map_blocks(lambda b: tk.add_action(b, "user", "eq", 2, 9)),
        "actions",
    ),
    "flows": lambda: batches(flows(records()), "data_source_name"),
    "merged": lambda: batches(records().merge_flow([tk.PBDataset("datasets/zlib")]), **SHUFFLED),
    "kafka_range": lambda: instances(topic()),
    "kafka_group": lambda: instances(topic(group="trainers", **UNTIL_QUIET)),
    "kafka_python": lambda: instances(topic("PyKafkaDataset", configuration=["api_version=2.3"])),
    "kafka_flow": lambda: instances(topic(default_datasource="pc").split_flow(["pc"], 0)),
}
# Their next pass is empty, or draws other random numbers in a later release.
ONLY_THIS_PASS = ("kafka_group", "share_downsampled")


def elements(iterable):
    return [plain(e[None] if tf.is_tensor(e) and not e.shape.rank else e) for e in iterable]


def model(optimizer, resumes):
    keras.utils.set_random_seed(0)
    layers = [keras.Input((2,)), keras.layers.Dropout(0.2), keras.layers.Dense(1)]
    compiled = keras.Sequential(layers)
    compiled.compile(optimizer, "mse")
    if resumes:  # So that starting afresh cannot pass for resuming.
        compiled.set_weights([weight + 9 for weight in compiled.get_weights()])
    return compiled


def outcome(trained, losses):
    return [*np.concatenate([w.ravel() for w in trained.get_weights()]).tolist(), *losses]


def fit(directory, is_cut_short):
    trained = model("adam", directory and not is_cut_short)

    def stop(batch, logs):
        trained.stop_training = is_cut_short and int(trained.optimizer.iterations) == 20

    callbacks = [
        keras.callbacks.LambdaCallback(on_train_batch_end=stop),
        keras.callbacks.EarlyStopping("loss", patience=9, restore_best_weights=True),
    ]
    data = batches(records(), "user", label="label", normalize=True, stack=True, **SHUFFLED)
    options = {"epochs": 3, "verbose": 0, "callbacks": callbacks}
    history = tk.fit(trained, data, checkpoint_dir=directory, **options)
    return outcome(trained, history.history["loss"])


def fedavg(directory, is_cut_short):
    x = np.linspace(-1, 1, 48, dtype=np.float32).reshape(24, 2)
    clients = tk.federated.from_arrays(x, x.sum(1, keepdims=True), tk.federated.Iid(4, seed=0))
    shared = model("sgd", directory and not is_cut_short)
    run = tk.federated.FedAvg(shared, clients, fraction=0.5, server_optimizer="adam")
    history = run.fit(2 if is_cut_short else 4, checkpoint_dir=directory, verbose=False)
    return outcome(run.model, [entry["train_loss"] for entry in history])


RUNS = {"fit": fit, "fedavg": fedavg}


def example_records():
    return files("*.pb*", output_pb_type="example")


# The records and the item's features.
POOLS = {
    "tf_example": (records, {"per_channel": True, "channel_feature": "user", "start_num": 1}),
    "instance": (lambda: files("*.pb*"), {"item_features": [2]}),
    "example": (example_records, {"item_features": ["fc_slot_2"]}),
}


def pool_user(name):
    source, options = POOLS[name]
    return negatives(source(), **options)


def first_after_restoring(name):
    """The first positive gets negatives only if the pool is warm."""
    dataset = pool_user(name)
    tk.restore_item_pool(dataset.item_pool, 7, f"pools/{name}")
    return [record.hex() for record in dataset.take(12).as_numpy_iterator()]


def forget_global_seed():
    tf.random.set_seed(None)
