"""Shards to parsed batches of 1024, against tuned stock tf.data on the same files."""

import glob
import itertools
from collections.abc import Callable
from pathlib import Path
from typing import Any

from benchmarks.harness import Bench, python_call, run_process, steady_rate, warm_rate
from benchmarks.workloads import CATEGORIES, INTEGERS, WORKLOADS, convert_command, csv_file

BATCH = 1024


def converted(bench: Bench, workload: str, compression: str) -> Path:
    source, dataset = (
        csv_file(bench.work, workload, bench.megabytes),
        bench.work / f"read-{compression}",
    )
    run_process(
        convert_command(workload, source, dataset, "--compression", compression, "--shards", "8")
    )
    return dataset


def run(bench: Bench) -> None:
    for workload in WORKLOADS:
        datasets = {
            compression: converted(bench, workload, compression) for compression in ("none", "gzip")
        }
        for case, compression, shuffle, target in (
            ("uncompressed", "none", False, 3),
            ("GZIP", "gzip", False, 2.5),
            ("uncompressed, shuffled", "none", True, 4),
            ("GZIP, shuffled", "gzip", True, 4),
        ):
            dataset = datasets[compression]
            pattern = f"{glob.escape(str(dataset))}/train_*"
            baseline = python_call(stock, workload, pattern, shuffle)
            bench.compare_rates(
                f"read, {workload}, {case}", python_call(ours, dataset, shuffle), baseline, target
            )


def count_labels(batch: dict[str, Any]) -> int:
    return batch["label"].shape[0]


def ours(dataset: str, shuffle: bool) -> dict[str, float]:
    import tfdata_kit as tk

    return warm_rate(tk.load(dataset, batch_size=BATCH, shuffle=shuffle), count_labels)


def stock(workload: str, pattern: str, shuffle: bool) -> dict[str, float]:
    """Tries each way to tune the stock pipeline, and times a pass of the fastest."""
    ways = itertools.product((False, True), repeat=2)
    pipelines = [stock_pipeline(workload, pattern, shuffle, early, tuned) for early, tuned in ways]
    best = max(pipelines, key=lambda batches: steady_rate(batches, count_labels, 0.6)["rate"])
    return steady_rate(best, count_labels)


def stock_pipeline(
    workload: str,
    pattern: str,
    shuffle: bool,
    batch_early: bool,
    autotune: bool,
    size: int = BATCH,
    finish: Callable[[dict[str, Any]], Any] = dict,
) -> Any:
    import tensorflow as tf

    spec = {"label": tf.io.FixedLenFeature([], tf.int64)}
    if workload == "dense":
        spec["input_features"] = tf.io.FixedLenFeature([8], tf.float32)
    else:
        spec |= {name: tf.io.FixedLenFeature([], tf.int64, 0) for name in INTEGERS}
        spec |= {name: tf.io.FixedLenFeature([], tf.string, "") for name in CATEGORIES}
    files = sorted(glob.glob(pattern))
    compression = "GZIP" if files[0].endswith(".gz") else ""

    def read(path: tf.Tensor) -> tf.data.Dataset:
        records = tf.data.TFRecordDataset(path, compression, buffer_size=1 << 20)
        if not batch_early:
            return records
        return (records.shuffle(10_000) if shuffle else records).batch(size)

    auto = tf.data.AUTOTUNE
    dataset = tf.data.Dataset.from_tensor_slices(files).interleave(
        read, block_length=1 if batch_early else 256, num_parallel_calls=auto, deterministic=False
    )
    if not batch_early:
        dataset = (dataset.shuffle(10_000) if shuffle else dataset).batch(size)
    dataset = dataset.map(
        lambda batch: finish(tf.io.parse_example(batch, spec)), auto, deterministic=False
    )
    options = tf.data.Options()
    options.autotune.enabled = autotune
    return dataset.prefetch(auto).with_options(options)
