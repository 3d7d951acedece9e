"""Writes a run's files from this process. The work on each chunk may still be done elsewhere."""

import contextlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from tfdata_kit.catalog.commits.output import Destination
from tfdata_kit.catalog.manifest import Shard
from tfdata_kit.convert.account import Account, Intake, Summary, Yardstick
from tfdata_kit.convert.chunk_job import ChunkJob
from tfdata_kit.convert.collector import Collector
from tfdata_kit.convert.parallel import Workers, ordered_map
from tfdata_kit.convert.spool import Cutter
from tfdata_kit.native.library import available_cores
from tfdata_kit.tables.reader import TypedTable


class Writing(NamedTuple):
    """What to write.

    Attributes:
        check: Is called once all input has been read, and may stop the run.
        tell: Takes a stage, and how many of the input's bytes it has covered.
    """

    table: TypedTable
    job: ChunkJob
    destination: Destination
    yardstick: Yardstick
    check: Callable[[Intake], None]
    tell: Callable[[str, int], None]


class Written(NamedTuple):
    intake: Intake
    summary: Summary
    shards: list[list[Shard]]  # By split.


def cutters(job: ChunkJob, destination: Destination) -> list[Cutter]:
    options = job.options
    return [Cutter(destination, name, job.codec, options.shards) for name in options.split_names]


def _keep_freed_memory() -> None:
    """Once glibc has freed so large a buffer, it keeps smaller ones for reuse.

    Otherwise each chunk gets its memory from the system, which clears it page by page.
    """
    np.empty(30 << 20, np.uint8)


def write_here(writing: Writing, workers: Workers, scratch: str) -> Written:
    table, job, destination, yardstick, check, tell = writing
    threads, done = job.options.workers or available_cores(), 0
    _keep_freed_memory()
    with (
        contextlib.closing(Collector(scratch, job)) as collector,
        contextlib.closing(Account(destination, job, yardstick)) as account,
        contextlib.closing(ordered_map(job, table.chunks, workers)) as results,
    ):
        for result in results:
            collector.add(result)
            account.add(result)
            tell("Converting", done := done + result.tally.input_bytes)
        check(intake := account.intake)
        tell("Writing shards", done)
        collector.finish(threads, account.add_partition)
        pairs = zip(collector.spools, cutters(job, destination), strict=True)
        with ThreadPoolExecutor(1, "tfdata_kit") as beside:  # Sorting a vocabulary takes as long.
            partitions = [list(spool.partitions) for spool in collector.spools]
            summary = beside.submit(account.finish, partitions)
            shards = [spool.write_shards(cutter, threads) for spool, cutter in pairs]
    return Written(intake, summary.result(), shards)
