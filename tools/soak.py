"""Runs pipelines for a long time and drops iterators half-read, and fails if anything leaks."""

import argparse
import ctypes
import gc
import itertools
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import tfdata_kit as tk
from tfdata_kit.sources.kafka.clients.embedded import EmbeddedBroker
from tfdata_kit.sources.kafka.clients.producing import produce
from tfdata_kit.sources.kafka.clients.settings import Connection


class Usage(NamedTuple):
    megabytes: float
    threads: float
    files: float


def usage() -> Usage:
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)  # Freed memory that glibc keeps for later is no leak.
    pages = int(Path("/proc/self/statm").read_text().split()[1])
    counts = (len(os.listdir(f"/proc/self/{name}")) for name in ("task", "fd"))
    return Usage(round(pages * os.sysconf("SC_PAGE_SIZE") / 1e6), *counts)


def pipelines(work: Path, broker: EmbeddedBroker) -> list[Any]:
    rows = "".join(f"{i % 2},{i % 5000},{i * 0.37:.2f},{'ab'[i % 3 > 0]}\n" for i in range(200_000))
    (work / "a.csv").write_text("label,item_id,price,data_source\n" + rows)
    converted = tk.csv_to_tfrecord(work / "a.csv", work / "data", shards=4).output
    records = list(tk.PBDataset(converted).as_numpy_iterator())
    for part in range(4):
        with tk.RecordWriter(work / "files" / f"{part}.tfrecord.gz") as writer:
            for record in records[part::4]:
                writer.write(record)
    broker.create_topic("soak")
    produce(records[:20_000], "soak", Connection(broker.servers, None, None))
    files = tk.PBDataset([f"{work}/files/*"])
    negatives: dict[str, Any] = {
        "item_features": ["price"],
        "negative_label": 0,
        "max_item_num": 1000,
    }
    flows = [files.split_flow(["a", "b"], index) for index in (0, 1)]
    topic = tk.KafkaDataset(
        "soak", None, broker.servers, schema=converted, start="earliest", end="latest"
    )
    return [
        tk.load(converted, batch_size=1024, shuffle=True, shuffle_blocks=2),
        files.negative_gen(2, **negatives).downsample({0: 0.5}).to_batches(1024, weight=False),
        flows[0].merge_flow(flows[1]).to_batches(1024),
        topic.to_batches(1024),
    ]


def leaks(name: str, step: Callable[[], object], is_done: Callable[[int], bool]) -> bool:
    """Compares the second quarter with the last; in the first, allocators and caches still grow."""
    samples: list[Usage] = []
    while not is_done(len(samples)):
        step()
        samples.append(usage())
    quarter = max(len(samples) // 4, 1)
    early, late = (
        Usage(*map(statistics.median, zip(*part, strict=True)))
        for part in (samples[quarter : 2 * quarter], samples[-quarter:])
    )
    print(f"{name}, {len(samples):,} rounds: {early} to {late}", flush=True)
    grew = late.megabytes > 1.05 * early.megabytes
    return grew or late.threads > early.threads + 2 or late.files > early.files + 2


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=20)
    parser.add_argument("--iterators", type=int, default=1000)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as work:
        broker = EmbeddedBroker()
        datasets = pipelines(Path(work), broker)
        has_leaked = leaks(
            f"{arguments.iterators:,} iterators dropped half-read",
            lambda: [list(itertools.islice(dataset, 3)) for dataset in datasets],
            lambda rounds: rounds * len(datasets) >= arguments.iterators,
        )
        end = time.monotonic() + 60 * arguments.minutes
        return has_leaked | leaks(
            f"{arguments.minutes:g} minutes of whole passes",
            lambda: [sum(1 for _ in dataset) for dataset in datasets],
            lambda rounds: rounds >= 4 and time.monotonic() > end,
        )


if __name__ == "__main__":
    sys.exit("Something leaks." if main() else 0)
