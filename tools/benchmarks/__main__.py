"""Runs tfdata_kit and its baselines in turn, as separate processes, and prints ratios."""

import argparse
from pathlib import Path

from benchmarks import (
    conversion,
    encoding,
    federated,
    growth,
    inputs,
    operations,
    peers,
    reading,
    record_files,
    serial,
    streams,
    tables,
    training,
    transforms,
    workers,
)
from benchmarks.harness import Bench

SUITES = {
    "peers": peers.run,
    "convert": conversion.run,
    "inputs": inputs.run,
    "serial": serial.run,
    "read": reading.run,
    "encode": encoding.run,
    "grow": growth.run,
    "tables": tables.run,
    "files": record_files.run,
    "transforms": transforms.run,
    "operations": operations.run,
    "workers": workers.run,
    "training": training.run,
    "kafka": streams.run,
    "federated": federated.run,
}

parser = argparse.ArgumentParser(prog="tools/bench", description=__doc__)
parser.add_argument(
    "suites", nargs="*", metavar="SUITE", help=f"{', '.join(SUITES)} (default: all)"
)
parser.add_argument("--megabytes", type=float, default=500, help="of CSV in each workload")
parser.add_argument("--repeats", type=int, default=3, help="runs of each side; the median counts")
parser.add_argument("--cores", type=int, default=2, help="that every process is confined to")
parser.add_argument("--work", type=Path, default=Path("build/bench"), help="for generated files")
arguments = parser.parse_args()
if unknown := set(arguments.suites) - set(SUITES):
    parser.error(f"no such suite: {', '.join(unknown)}")

bench = Bench(arguments.work, arguments.megabytes, arguments.repeats, arguments.cores)
for name in arguments.suites or SUITES:
    SUITES[name](bench)
