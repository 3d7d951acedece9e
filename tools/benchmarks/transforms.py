"""Read, reweight, `negative_gen(4)` from a full pool, batch and parse, on framed Examples."""

import random
import statistics
from collections.abc import Iterator
from typing import Any

from benchmarks import record_files
from benchmarks.harness import Bench, python_call, steady_rate
from benchmarks.reading import BATCH, count_labels
from benchmarks.record_files import SPARSE, framed_file

POOL = 100_000
ITEM_FEATURES = SPARSE[:6]
SECONDS = 3


def run(bench: Bench) -> None:
    path = framed_file(bench.work, "example", 2 * POOL)
    runs = bench.in_turn(
        python_call(ours, path, POOL, 1),
        python_call(record_files.ours, "example", path, 3),
        python_call(generator, path),
        python_call(ours, path, POOL // 100, 1),
        python_call(ours, path, POOL, 4),
    )
    full, plain, python, small, _ = (
        statistics.median(run.result["rate"] for run in side) / 1000 for side in runs
    )
    unit = "k records/s"
    bench.report("transforms against reading and parsing alone", full, plain, unit, at_least=0.5)
    bench.report("transforms against a Python generator", full, python, unit, at_least=20)
    bench.report("a pool of 100,000 against one of 1,000", full, small, unit, at_least=0.8)
    longer, shorter = (statistics.median(run.peak_megabytes for run in runs[i]) for i in (4, 0))
    bench.report("peak memory over 5 passes against 2", longer, shorter, "MB", at_most=1.1)


def ours(path: str, pool: int, passes: int) -> dict[str, float]:
    import tfdata_kit as tk

    records = tk.PBDataset(path, input_pb_type="example").instance_reweight("2,1", "2:2:1,1:1:0")
    samples = records.negative_gen(
        4, item_features=ITEM_FEATURES, max_item_num=pool, negative_label=0
    )
    batches = samples.to_batches(BATCH, weight=False)
    steady_rate(batches, count_labels)
    if len(samples.item_pool.channels()[0].feature_datas) != pool:
        raise RuntimeError("The first pass did not fill the pool.")
    return steady_rate(batches.repeat(passes), count_labels)


def generator(path: str) -> dict[str, float]:
    """Timed while its pool is still filling, which spares it the evictions."""
    batches = record_files.python_batches("example", _python_samples(path))
    return steady_rate(batches, count_labels, SECONDS)


def _python_samples(path: str) -> Iterator[Any]:
    items: list[tuple[int, list[Any]]] = []
    known: set[int] = set()
    names = set(ITEM_FEATURES)
    for record in record_files.python_records("example", path):
        is_click = 2 in record.line_id.actions
        record.label[0], record.instance_weight = is_click, 1
        positions = [i for i, entry in enumerate(record.named_feature) if entry.name in names]
        if record.line_id.item_id not in known and len(items) < POOL:
            known.add(record.line_id.item_id)
            items.append((record.line_id.item_id, [record.named_feature[i] for i in positions]))
        for _ in range(2 if is_click else 1):
            for item_id, features in (
                random.choices(items, k=4) if is_click and len(items) > 500 else ()
            ):
                negative = type(record)()
                negative.CopyFrom(record)
                for position, feature in zip(positions, features, strict=True):
                    negative.named_feature[position].CopyFrom(feature)
                negative.label[0], negative.line_id.item_id = 0, item_id
                yield negative
            yield record
