"""Wide shards to shuffled batches of 4,096 rows of ids and scaled numbers."""

import collections
import concurrent.futures
import glob
import itertools
import re
import shutil
import statistics
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks.harness import Bench, python_call, run_process, steady_rate, warm_rate
from benchmarks.reading import converted, stock_pipeline
from benchmarks.workloads import CATEGORIES, INTEGERS, convert_command, csv_file

BATCH = 4096
PASSES = 8  # Over ready ids, where one takes a fraction of a second.
PARQUET_WAYS = list(itertools.product(("none", "snappy"), (8 * BATCH, 64 * BATCH)))


def run(bench: Bench) -> None:
    dataset, work = converted(bench, "wide", "gzip"), bench.work / "encoded"
    shutil.rmtree(work, ignore_errors=True)
    run_process(python_call(prepare, dataset, work))
    from_shards = python_call(ours, dataset, work, False, False)
    by_name, stacked = (python_call(ours, dataset, work, True, stack) for stack in (False, True))
    for case, own, baseline, target in (
        ("encoded against our strings", from_shards, python_call(strings, dataset), 1.2),
        ("encoded against stock StringLookup", from_shards, python_call(stock, dataset, work), 8),
        ("cached against Parquet of ready ids", by_name, python_call(parquet, work), 2),
        ("cached and stacked against that", stacked, python_call(parquet, work), 2),
        ("cached and stacked against a memmap", stacked, python_call(memmap, work), 0.7),
    ):
        bench.compare_rates(case, own, baseline, target)
    tenth = bench.work / "encoded-tenth"
    run_process(convert_command("wide", csv_file(bench.work, "wide", bench.megabytes / 10), tenth))
    for job in (fitting, caching):
        runs = bench.in_turn(
            *(python_call(peak_of, job.__name__, d, work) for d in (dataset, tenth))
        )
        peaks = [statistics.median(run.result for run in side) for side in runs]
        case = f"peak memory against a tenth of the rows, {job.__name__}"
        bench.report(case, peaks[0], peaks[1], "MB", at_most=1.25)


def fitting(dataset: str, _: str = "") -> Any:
    import tfdata_kit as tk
    from tfdata_kit import features as ft

    steps = {"I*": ft.Numeric(log=True), "C*": ft.Lookup(min_count=2, max_size=100_000)}
    return tk.Encoder.fit(dataset, steps, label="label")


def caching(dataset: str, work: str) -> None:
    shutil.rmtree(Path(work, "cache"), ignore_errors=True)
    for is_cached in (False, True):
        collections.deque(_batches(dataset, work, is_cached, False), 0)


def peak_of(job: str, *arguments: str) -> float:
    """In megabytes, without the pages of mapped files."""
    peak = 0

    def watch() -> None:
        nonlocal peak
        while True:
            (own,) = re.findall(r"RssAnon:\s*(\d+)", Path("/proc/self/status").read_text())
            peak = max(peak, int(own))
            time.sleep(0.005)

    threading.Thread(target=watch, daemon=True).start()
    globals()[job](*arguments)
    return peak * 1024 / 1e6


def prepare(dataset: str, work: str) -> None:
    """Fits the encoder, and writes its results as the baselines read them."""
    import numpy as np
    import pyarrow as pa
    import pyarrow.parquet

    import tfdata_kit as tk

    (encoder := fitting(dataset)).save(work)
    batches = tk.load(dataset, encode=encoder, batch_size=1 << 16).as_numpy_iterator()
    table = pa.concat_tables(pa.table(x | {"label": y.astype(np.int32)}) for x, y in batches)
    for way, (compression, rows) in enumerate(PARQUET_WAYS):
        options = {"compression": compression, "use_dictionary": False}
        pyarrow.parquet.write_table(table, f"{work}/{way}.parquet", rows, **options)
    np.save(f"{work}/rows.npy", np.stack([c.to_numpy().view(np.int32) for c in table.columns], 1))


def _count(batch: Any) -> int:
    return batch[1].shape[0]


def _batches(dataset: str, work: str, is_cached: bool, stack: bool) -> Any:
    import tfdata_kit as tk

    encoder, cache = tk.Encoder.load(work), f"{work}/cache" if is_cached else None
    return tk.load(
        dataset, batch_size=BATCH, shuffle=True, encode=encoder, stack=stack, cache=cache
    )


def ours(dataset: str, work: str, is_cached: bool, stack: bool) -> dict[str, float]:
    batches = _batches(dataset, work, is_cached, stack)
    return warm_rate(batches.repeat(PASSES) if is_cached else batches, _count)


def strings(dataset: str) -> dict[str, float]:
    import tfdata_kit as tk

    return warm_rate(tk.load(dataset, label="label", batch_size=BATCH, shuffle=True), _count)


def stock(dataset: str, work: str) -> dict[str, float]:
    """The fastest tuning of the stock pipeline, with the same vocabularies."""
    import keras
    import tensorflow as tf

    import tfdata_kit as tk

    encoder = tk.Encoder.load(work)
    layers = {
        name: keras.layers.StringLookup(vocabulary=encoder.vocabulary(name), mask_token="")
        for name in CATEGORIES
    }

    def finish(batch: dict[str, Any]) -> Any:
        x = {name: layer(batch[name]) for name, layer in layers.items()}
        for name in INTEGERS:
            scale = encoder.definition.encodings[name].settings()
            logged = tf.math.log1p(tf.cast(batch[name], tf.float32))
            x[name] = (logged - scale["means"][0]) * scale["factors"][0]
        return x, batch["label"]

    pattern = f"{glob.escape(dataset)}/train_*"
    ways = itertools.product((False, True), repeat=2)
    pipelines = [
        stock_pipeline("wide", pattern, True, early, tuned, BATCH, finish) for early, tuned in ways
    ]
    best = max(pipelines, key=lambda batches: steady_rate(batches, _count, 1.5)["rate"])
    return steady_rate(best, _count)


def parquet(work: str) -> dict[str, float]:
    """The fastest of several codecs and sizes of row group. Two threads read and permute ahead."""
    import numpy as np
    import pyarrow.parquet

    def batches(way: int) -> Iterator[Any]:
        path, random = f"{work}/{way}.parquet", np.random.default_rng()
        metadata = pyarrow.parquet.read_metadata(path)

        def group(number: int) -> dict[str, np.ndarray]:
            file = pyarrow.parquet.ParquetFile(path, metadata=metadata, memory_map=True)
            table = file.read_row_group(number, use_threads=False)
            order = np.random.default_rng().permutation(len(table))
            return {name: table[name].to_numpy().take(order) for name in table.column_names}

        numbers = [n for _ in range(PASSES) for n in random.permutation(metadata.num_row_groups)]
        with concurrent.futures.ThreadPoolExecutor(2) as pool:
            ahead = collections.deque(pool.submit(group, number) for number in numbers[:2])
            for number in [*numbers[2:], None, None]:
                ahead.extend([] if number is None else [pool.submit(group, number)])
                columns = ahead.popleft().result()
                labels = columns.pop("label")
                for start in range(0, len(labels), BATCH):
                    rows = slice(start, start + BATCH)
                    yield {name: column[rows] for name, column in columns.items()}, labels[rows]

    ways = range(len(PARQUET_WAYS))
    best = max(ways, key=lambda way: steady_rate(batches(way), _count, 1)["rate"])
    return steady_rate(batches(best), _count)


def memmap(work: str) -> dict[str, float]:
    import numpy as np

    rows, random = np.asarray(np.load(f"{work}/rows.npy", "r")), np.random.default_rng()

    def batches() -> Iterator[Any]:
        for _ in range(PASSES):
            order = random.permutation(len(rows))
            for start in range(0, len(rows), BATCH):
                batch = rows.take(order[start : start + BATCH], 0)
                yield batch[:, :-1], batch[:, -1]

    steady_rate(batches(), _count, 0.5)
    return steady_rate(batches(), _count)
