"""Files without an index: Monolith's frames, and another tool's GZIP TFRecords."""

import glob
import statistics
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks import reading
from benchmarks.harness import Bench, python_call, run_process, steady_rate, warm_rate
from benchmarks.reading import BATCH, count_labels
from benchmarks.workloads import WORKLOADS

# 40 features a record: a label, 13 floats, and 26 lists of one to three FIDs.
DENSE = [f"d{i}" for i in range(13)]
SLOTS = list(range(1, 27))
SPARSE = [f"s{slot}" for slot in SLOTS]
PASSES = 10


def run(bench: Bench) -> None:
    records = int(bench.megabytes * 200)
    for kind in ("instance", "example"):
        path, tenfold = (framed_file(bench.work, kind, n * records) for n in (1, 10))
        case = f"framed {kind.capitalize()}s to batches"
        bench.compare_rates(
            case, python_call(ours, kind, path, PASSES), python_call(generator, kind, path), 20
        )
        runs = bench.in_turn(python_call(ours, kind, tenfold, 1), python_call(ours, kind, path, 1))
        peaks = (statistics.median(run.peak_megabytes for run in side) for side in runs)
        bench.report(
            f"peak memory against a tenth of that file, {kind}",
            next(peaks),
            next(peaks),
            "MB",
            at_most=1.1,
        )
    for workload in WORKLOADS:
        folder = bench.work / f"foreign-{workload}-{bench.megabytes:g}MB"
        if not folder.exists():
            run_process(
                python_call(rewrite_with_stock, reading.converted(bench, workload, "none"), folder)
            )
        pattern = f"{glob.escape(str(folder))}/*"
        baseline = python_call(reading.stock, workload, pattern, False)
        bench.compare_rates(
            f"another tool's GZIP TFRecords, {workload}", python_call(foreign, pattern), baseline, 2
        )


def framed_file(work: Path, kind: str, records: int) -> Path:
    path = work / f"{kind}-{records}.pb"
    if not path.exists():
        run_process(python_call(write_framed, kind, path, records))
    return path


def write_framed(kind: str, path: str, records: int) -> None:
    import random

    import tfdata_kit as tk

    rng = random.Random(0)

    def sample() -> Any:
        fids = [
            [slot << 54 | rng.getrandbits(20) for _ in range(rng.randint(1, 3))] for slot in SLOTS
        ]
        floats = [[rng.random()] for _ in DENSE]
        line_id = {
            "uid": rng.getrandbits(40),
            "actions": [rng.randint(1, 2)],
        }
        parts: dict[str, Any] = {"label": [rng.randrange(2)], "line_id": line_id}
        if kind == "instance":
            parts["feature"] = [
                {"name": n, "float_value": v} for n, v in zip(DENSE, floats, strict=True)
            ]
            return tk.Instance(fid=sum(fids, []), **parts)
        members = [{"fid_v1_list": {"value": v}} for v in fids] + [
            {"float_list": {"value": v}} for v in floats
        ]
        parts["named_feature"] = [
            {"name": n, "feature": m} for n, m in zip(SPARSE + DENSE, members, strict=True)
        ]
        return tk.Example(**parts)

    distinct = [sample() for _ in range(min(records, 20_000))]
    with tk.RecordWriter(path) as writer:
        for i in range(records):
            record = distinct[i % len(distinct)]
            record.line_id.item_id = i
            writer.write(record)


def ours(kind: str, path: str, passes: int) -> dict[str, float]:
    import tfdata_kit as tk

    records = tk.PBDataset(path, input_pb_type=kind).repeat(passes)
    result = warm_rate(records.to_batches(BATCH), count_labels)
    return result | {"rows": result["rows"] // passes}


def generator(kind: str, path: str) -> dict[str, float]:
    return steady_rate(python_batches(kind, python_records(kind, path)), count_labels)


def python_records(kind: str, path: str) -> Iterator[Any]:
    import tfdata_kit as tk

    parse = (tk.Instance if kind == "instance" else tk.Example).FromString
    with open(path, "rb", buffering=1 << 20) as file:
        while word := file.read(8):
            file.read(struct.unpack("<Q", word)[0])
            yield parse(file.read(struct.unpack("<Q", file.read(8))[0]))


def python_batches(kind: str, records: Iterator[Any]) -> Iterator[dict[str, Any]]:
    """NumPy arrays, with row splits for the lists. It is spared the hand-over to TensorFlow."""
    import itertools

    import numpy as np

    while batch := list(itertools.islice(records, BATCH)):
        keys: list[Any] = SLOTS if kind == "instance" else SPARSE
        fids: dict[Any, list[int]] = {key: [] for key in keys}
        splits = {key: [0] for key in keys}
        floats = {name: [0.0] * len(batch) for name in DENSE}
        for row, record in enumerate(batch):
            if kind == "instance":
                for fid in record.fid:
                    fids[fid >> 54].append(fid)
                for column in record.feature:
                    floats[column.name][row] = column.float_value[0]
            else:
                for entry in record.named_feature:
                    if (name := entry.name) in fids:
                        fids[name] += entry.feature.fid_v1_list.value
                    else:
                        floats[name][row] = entry.feature.float_list.value[0]
            for key in keys:
                splits[key].append(len(fids[key]))
        yield {
            "label": np.array([record.label[0] for record in batch], np.float32),
            **{name: np.array(values, np.float32) for name, values in floats.items()},
            **{key: (np.array(fids[key], np.uint64), np.array(splits[key])) for key in keys},
        }


def rewrite_with_stock(dataset: str, folder: str) -> None:
    import tensorflow as tf

    partial = Path(folder + ".partial")
    partial.mkdir(exist_ok=True)
    for index, shard in enumerate(sorted(Path(dataset).glob("train_*"))):
        writer = tf.data.experimental.TFRecordWriter(str(partial / f"part-{index}.gz"), "GZIP")
        writer.write(tf.data.TFRecordDataset(str(shard)))
    partial.rename(folder)


def foreign(pattern: str) -> dict[str, float]:
    import tfdata_kit as tk

    return warm_rate(tk.PBDataset([pattern]).to_batches(BATCH), count_labels)
