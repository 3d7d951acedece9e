"""Writes a run's files on a Dask cluster. This process only plans and commits.

1. Each of a fixed number of tasks reads a stretch of the input, and stores its blocks in a spool
   beside the dataset. What else it finds stays on its worker.
2. One task adds that up, writes the side files and plans the shards.
3. Further tasks copy the blocks from the spools into shards.
"""

import contextlib
import dataclasses
import functools
import os
import pickle
import secrets
import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from tfdata_kit.catalog.commits.output import Destination
from tfdata_kit.catalog.manifest import Shard
from tfdata_kit.catalog.measuring import Measured, Measures
from tfdata_kit.convert.account import Account, Intake, Summary, Yardstick
from tfdata_kit.convert.chunk_job import ChunkJob, ChunkResult
from tfdata_kit.convert.collector import Collector
from tfdata_kit.convert.parallel import Workers
from tfdata_kit.convert.spool import Cutter, ShardJob, Spooled
from tfdata_kit.convert.writer import Writing, Written, cutters
from tfdata_kit.errors import UsageError
from tfdata_kit.io import filesystem, uris
from tfdata_kit.options.declarations import spell
from tfdata_kit.tables.batch import Batch, Tally
from tfdata_kit.tables.ranges import Stretch, chunks_of
from tfdata_kit.tables.source import Chunk, Source

TASKS_PER_THREAD = 4
_CONNECT_SECONDS = 15


class _Piece(NamedTuple):
    """What one stretch has become. The lists have an entry for each split.

    Attributes:
        results: Of each chunk, without its records. They are many, and smaller pickled.
    """

    results: list[bytes]
    input_bytes: int
    detected: list[dict[str, Any]]
    blocks: list[dict[str, list[Spooled]]]
    partitions: list[dict[str, Measured]]


class _Plan(NamedTuple):
    intake: Intake
    summary: Summary
    jobs: list[tuple[int, ShardJob]]


class Cluster:
    def __init__(self, client: Any, paths: Sequence[str]) -> None:
        self._client, self.access = client, uris.Access(*paths)
        self.threads = sum(client.nthreads().values())
        executor = client.get_executor(pure=False)
        submit = executor.submit
        executor.submit = lambda *call: submit(_with_access, self.access, *call)
        self.workers = Workers(self.threads, executor)

    def _submit(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """An argument that is a future is fetched by the worker."""
        call = functools.partial(_with_access, self.access, function)
        key = f"tfdata_kit-{secrets.token_hex(8)}"
        return self._client.submit(call, *arguments, key=key, pure=False)

    def shares_storage(self, inputs: Sequence[str], destination: Destination) -> bool:
        """Whether every worker finds these inputs, and can write beside the dataset."""
        ends = [filesystem.absolute(path) for path in (inputs[0], inputs[-1])]
        sizes = {path: filesystem.size(path) for path in ends}
        with filesystem.writing(probe := f"{destination.passing}/_{secrets.token_hex(8)}"):
            pass
        look = functools.partial(_with_access, self.access, _shares_storage, sizes, probe)
        return all(self._client.run(_call, look).values())

    def write(self, writing: Writing, stretches: Sequence[Stretch]) -> Written:
        table, job, destination, yardstick, check, tell = writing
        tasks: list[Any] = []

        def submit(function: Callable[..., Any], *arguments: Any) -> Any:
            tasks.append(self._submit(function, *arguments))
            return tasks[-1]

        with self._ending(tasks):
            convert = functools.partial(_convert, job, table.cast, destination)
            pieces = [submit(functools.partial(convert, stretch)) for stretch in stretches]
            done = 0
            for stretch, facts in zip(stretches, [submit(_facts, p) for p in pieces], strict=True):
                size, detected = facts.result()
                for source, found in zip(_finished(stretch), detected, strict=True):
                    source.detected |= found
                tell("Converting", done := done + size)
            plan = submit(functools.partial(_plan, job, destination, yardstick), *pieces)
            intake, summary, job_count = submit(_outline, plan).result()
            check(intake)
            tell("Writing shards", done)
            count = min(job_count, TASKS_PER_THREAD * self.threads)
            write = functools.partial(_write_shards, cutters(job, destination), count)
            groups = [submit(write, number, plan) for number in range(count)]
            shards = [pair for group in groups for pair in group.result()]
        splits = range(len(job.options.split_names))
        return Written(intake, summary, [[s for own, s in shards if own == i] for i in splits])

    @contextlib.contextmanager
    def _ending(self, tasks: list[Any]) -> Iterator[None]:
        """Dask cannot stop a task that has begun, and none may write after the run has tidied."""
        try:
            yield
        except Exception:
            for task in tasks:
                with contextlib.suppress(Exception):
                    task.exception()
            raise
        finally:
            self._client.cancel(tasks)


@contextlib.contextmanager
def connected(address: str, paths: Sequence[str]) -> Iterator[Cluster]:
    """The workers get the storage options of `paths`."""
    try:
        from distributed import Client
        from distributed import TimeoutError as DaskTimeout  # The built-in only from Python 3.11.
    except ImportError:
        raise UsageError(f'{spell("scheduler")} needs Dask: pip install ".[dask]"') from None
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, DaskTimeout) as error:
        raise OSError(f"No Dask scheduler answers at {address}: {error}") from None
    with client:
        try:
            client.wait_for_workers(1, _CONNECT_SECONDS)
        except DaskTimeout:
            raise OSError(f"The Dask scheduler at {address} has no workers.") from None
        cluster = Cluster(client, paths)
        try:
            yield cluster
        finally:
            with contextlib.suppress(Exception):  # A worker that is gone has forgotten too.
                client.run(_call, cluster.access.forget)


def _finished(stretch: Stretch) -> list[Source]:
    """The inputs that it reads to their end."""
    return [source for own in stretch if own.end is None for source in own.source.members]


def _call(function: Callable[[], Any]) -> Any:
    return function()


def _with_access(access: uris.Access, function: Callable[..., Any], *arguments: Any) -> Any:
    access.adopt()
    return function(*arguments)


def _shares_storage(sizes: dict[str, int], probe: str) -> bool:
    try:
        if filesystem.exists(probe) and all(filesystem.size(p) == n for p, n in sizes.items()):
            with filesystem.writing(f"{probe}.{secrets.token_hex(8)}"):
                return True
    except (OSError, UsageError):
        pass
    return False


def _convert(
    job: ChunkJob, cast: Callable[[Chunk], Batch], destination: Destination, stretch: Stretch
) -> _Piece:
    names, results, size = job.options.split_names, [], 0
    totals = [Measures(job.counted) for _ in names]
    partitions: list[dict[str, Measured]] = [{} for _ in names]

    def note(split: int, partition: str, measures: Measures) -> None:
        partitions[split][partition] = measures.total()

    with (
        tempfile.TemporaryDirectory(prefix="tfdata_kit_") as scratch,
        contextlib.closing(Collector(scratch, job)) as collector,
    ):
        for chunk in chunks_of(stretch):
            collector.add(result := job(functools.partial(cast, chunk)))
            for own, measured in zip(totals, result.measured, strict=True):
                own.add(measured)
            size += result.tally.input_bytes
            # Statistics stay by chunk, since their sum's last digits depend on its order.
            bare = [Measured(measured.statistics, {}) for measured in result.measured]
            result = dataclasses.replace(result, measured=bare, blocks=[], unsorted=None)
            results.append(pickle.dumps(result))
        collector.finish(1, note)
        blocks = []
        for spool in collector.spools:
            path = os.path.join(destination.passing, f"_{secrets.token_hex(8)}.spool")
            with open(spool.path, "rb") as local, filesystem.writing(path) as shared:
                shutil.copyfileobj(local, shared, 1 << 20)
            blocks.append(
                {n: [s._replace(path=path) for s in own] for n, own in spool.partitions.items()}
            )
    sums = [own.total() for own in totals]
    for known, own_blocks, (statistics, counts) in zip(partitions, blocks, sums, strict=True):
        if len(own_blocks) == 1:
            stored = {name: table for name, table in counts.items() if name in job.vocabulary}
            known[next(iter(own_blocks))] = Measured(statistics, stored)
    counted = [Measured({}, own.value_counts) for own in sums]
    results.append(pickle.dumps(ChunkResult(Tally(), [], counted)))
    return _Piece(results, size, [own.detected for own in _finished(stretch)], blocks, partitions)


def _facts(piece: _Piece) -> tuple[int, list[dict[str, Any]]]:
    return piece.input_bytes, piece.detected


def _plan(job: ChunkJob, destination: Destination, yardstick: Yardstick, *pieces: _Piece) -> _Plan:
    jobs, names = [], []
    with contextlib.closing(Account(destination, job, yardstick)) as account:
        for result in (result for piece in pieces for result in piece.results):
            account.add(pickle.loads(result))
        for split, cutter in enumerate(cutters(job, destination)):
            names.append(sorted({name for piece in pieces for name in piece.blocks[split]}))
            blocks = {n: [s for p in pieces for s in p.blocks[split].get(n, ())] for n in names[-1]}
            jobs += [(split, own) for own in cutter.plan(blocks)]
            for name in names[-1] if names[-1][1:] else ():
                measures = Measures(job.vocabulary)
                for piece in pieces:
                    measures.add(piece.partitions[split].get(name, Measured({}, {})))
                account.add_partition(split, name, measures)
        return _Plan(account.intake, account.finish(names), jobs)


def _outline(plan: _Plan) -> tuple[Intake, Summary, int]:
    return plan.intake, plan.summary, len(plan.jobs)


def _write_shards(
    by_split: list[Cutter], count: int, number: int, plan: _Plan
) -> list[tuple[int, Shard]]:
    start, end = (len(plan.jobs) * i // count for i in (number, number + 1))
    return [(split, by_split[split].write(job)) for split, job in plan.jobs[start:end]]
