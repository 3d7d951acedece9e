"""The seeded CSV workloads.

dense: a label and 8 floats, packed into one feature.
wide:  Criteo's shape: a label, 13 integers (20% blank) and 26 hex categories (10% blank).
plain: like a census: a label, 6 small integers and 8 words of few values. Only `peers` has it.
"""

import sys
from pathlib import Path
from typing import Any

from benchmarks.harness import python_call, run_process

WORKLOADS = ("dense", "wide")
FLOATS = [f"x{i}" for i in range(8)]
INTEGERS = [f"I{i}" for i in range(1, 14)]
CATEGORIES = [f"C{i}" for i in range(1, 27)]


def csv_file(work: Path, workload: str, megabytes: float) -> Path:
    path = work / f"{workload}-{megabytes:g}MB.csv"
    if not path.exists():
        # In a child: a process inherits its parent's peak memory, and later ones are measured.
        run_process(python_call(generate, workload, path, megabytes))
    return path


def convert_command(workload: str, source: Path, output: Path, *flags: str) -> list[str]:
    pack = ["--pack", "input_features=" + ",".join(FLOATS)] if workload == "dense" else []
    arguments = [str(source), "-o", str(output), "--overwrite", "--json", *pack, *flags]
    return [sys.executable, "-m", "tfdata_kit", "csv2tfrecord", *arguments]


def generate(workload: str, path: str, megabytes: float) -> None:
    import numpy as np
    import pyarrow as pa
    import pyarrow.csv

    random = np.random.default_rng(0)
    rows = min(50_000, int(megabytes * 1000))
    # From a handful of values to a million, each drawn with a long tail, as in real click logs.
    sizes = np.geomspace(4, 1e6, len(CATEGORIES)).astype(int)
    words = pa.array([f"{word:08x}" for word in random.integers(0, 2**32, 1_000_000)])

    def columns() -> dict[str, Any]:
        table = {"label": pa.array((random.random(rows) < 0.25).astype(int))}
        if workload == "dense":
            return table | {name: random.normal(size=rows).round(6) for name in FLOATS}
        if workload == "plain":
            table |= {name: random.poisson(4**i / 8, rows) for i, name in enumerate(INTEGERS[:6])}
            for offset, name in enumerate(CATEGORIES[:8]):
                table[name] = words.take(np.minimum(random.geometric(0.5, rows), 20) + 20 * offset)
            return table
        for name in INTEGERS:
            table[name] = pa.array(
                random.lognormal(2, 2, rows).astype(int), mask=random.random(rows) < 0.2
            )
        for offset, (name, size) in enumerate(zip(CATEGORIES, sizes, strict=True)):
            ranks = ((size ** random.random(rows)).astype(int) + 30_000 * offset) % len(words)
            table[name] = words.take(pa.array(ranks, mask=random.random(rows) < 0.1))
        return table

    options = pyarrow.csv.WriteOptions(include_header=False, quoting_style="none")
    with open(path + ".partial", "wb") as file:
        file.write(",".join(columns()).encode() + b"\n")
        while file.tell() < megabytes * 1e6:
            pyarrow.csv.write_csv(pa.table(columns()), file, options)
    Path(path + ".partial").rename(path)
