"""Wrote `fixtures/release_0_1_0`, as `python -m tests.compatibility.freeze` on commit 096ee27."""

import json
import lzma
import os
import pickle
import tempfile
import warnings
from pathlib import Path

import tensorflow as tf

import tfdata_kit as tk
from tests.compatibility import objects, programs, surface

STEPS_TAKEN = 2


def write_json(name, entries):
    """One line an entry."""
    lines = (f"{json.dumps(k)}: {json.dumps(v, default=bytes.hex)}" for k, v in entries.items())
    Path(name).write_text("{\n" + ",\n".join(lines) + "\n}\n")


def freeze_dataset(name):
    text, options = programs.DATASETS[name]
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)  # A rejects file names its input.
        Path("input.csv").write_text(text)
        tk.csv_to_tfrecord("input.csv", programs.RELEASE / "datasets" / name, **options)
        os.chdir(programs.RELEASE)
    return programs.contents(name)


def advanced(dataset):
    iterator = iter(dataset)
    for _ in range(STEPS_TAKEN):
        next(iterator)
    return iterator


def freeze_pipeline(name):
    dataset = programs.PIPELINES[name]()
    iterator = advanced(dataset)
    path = Path(tk.Checkpoint(iterator).save(f"checkpoints/{name}.tdk"))
    path.with_suffix(".tdk.xz").write_bytes(lzma.compress(path.read_bytes()))
    path.unlink()
    passes = [iterator] if name in programs.ONLY_THIS_PASS else [iterator, dataset]
    return list(map(programs.elements, passes))


def freeze_stock_checkpoint(name):
    iterator = advanced(programs.PIPELINES[name]())
    tf.train.Checkpoint(iterator=iterator).write(f"stock/{name}")
    return programs.elements(iterator)


def freeze_pool(name):
    dataset = programs.pool_user(name)
    list(dataset)
    tk.save_item_pool(dataset.item_pool, 7, f"pools/{name}", nshards=2)
    return programs.first_after_restoring(name)


def freeze_run(name):
    programs.RUNS[name](f"runs/{name}", True)
    return programs.RUNS[name](None, False)


def freeze_graph(name):
    variant = tf.data.experimental.to_variant(objects.GRAPHS[name]())
    graph = tf.raw_ops.DatasetToGraphV2(input_dataset=variant, external_state_policy=1).numpy()
    Path(f"graph_{name}.pb.xz").write_bytes(lzma.compress(graph))
    return objects.elements_of_graph(name, graph)


def freeze_objects():
    write_json("graphs.json", {name: freeze_graph(name) for name in objects.GRAPHS})
    Path("objects.pickle").write_bytes(pickle.dumps(objects.picklable()))
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        Path("input.csv").write_text(programs.DATASETS["rejects"][0])
        report = tk.csv_to_tfrecord("input.csv", "out", on_bad_row="skip")
        os.chdir(programs.RELEASE)
    Path("report.pickle").write_bytes(pickle.dumps(report))


def main():
    programs.RELEASE.mkdir()
    os.chdir(programs.RELEASE)
    warnings.simplefilter("ignore", tk.DataWarning)
    write_json("names.json", {name: surface.describe(name) for name in surface.public_names()})
    write_json("flags.json", surface.flags())
    write_json("datasets.json", {name: freeze_dataset(name) for name in programs.DATASETS})
    programs.write_record_files()
    write_json("checkpoints.json", {name: freeze_pipeline(name) for name in programs.PIPELINES})
    write_json("stock.json", {n: freeze_stock_checkpoint(n) for n in ("shuffled", "files")})
    write_json("pools.json", {name: freeze_pool(name) for name in programs.POOLS})
    write_json("runs.json", {name: freeze_run(name) for name in programs.RUNS})
    freeze_objects()


if __name__ == "__main__":
    main()
