"""A stable sort of records by a 64-bit key, in bounded memory."""

import contextlib
import os
from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa

RUN_BYTES = 32 << 20
PAGE_BYTES = 1 << 18
FAN_IN = 64

_SCHEMA = pa.schema([("key", pa.uint64()), ("record", pa.large_binary())])


def _sorted(batches: list[pa.RecordBatch]) -> pa.RecordBatch:
    keys, records = (pa.concat_arrays([batch.column(i) for batch in batches]) for i in (0, 1))
    order = np.argsort(keys.to_numpy(), kind="stable")
    return pa.record_batch([keys.take(order), records.take(order)], schema=_SCHEMA)


class ExternalSort:
    """Sorts what fits in `RUN_BYTES`, spills it as a run, and merges the runs at the end."""

    def __init__(self, directory: str) -> None:
        self._directory = directory
        self._held: list[pa.RecordBatch] = []
        self._held_bytes = 0
        self._runs: list[str] = []
        self._runs_made = 0

    def add(self, keys: np.ndarray, records: pa.Array) -> None:
        if len(keys):
            self._held.append(pa.record_batch([pa.array(keys), records], schema=_SCHEMA))
            self._held_bytes += self._held[-1].nbytes
        if self._held_bytes >= RUN_BYTES:
            self._spill()

    def batches(self) -> Iterator[pa.RecordBatch]:
        """Everything added, in order, as batches with a `key` and a `record` column."""
        if not self._runs:
            yield from [_sorted(self._held)] if self._held else []
            return
        self._spill()
        while len(self._runs) > FAN_IN:
            groups = [self._runs[i : i + FAN_IN] for i in range(0, len(self._runs), FAN_IN)]
            self._runs = [self._write_run(_merge(group)) for group in groups]
        yield from _merge(self._runs)

    def _spill(self) -> None:
        if self._held:
            self._runs.append(self._write_run([_sorted(self._held)]))
        self._held, self._held_bytes = [], 0

    def _write_run(self, batches: Iterable[pa.RecordBatch]) -> str:
        self._runs_made += 1
        path = os.path.join(self._directory, f"_run{self._runs_made}")
        options = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
        with open(path, "wb") as file, pa.ipc.new_stream(file, _SCHEMA, options=options) as writer:
            for batch in batches:
                rows = max(1, batch.num_rows * PAGE_BYTES // batch.nbytes)
                for start in range(0, batch.num_rows, rows):
                    writer.write_batch(batch.slice(start, rows))
        return path


class _Run:
    """The records of one run that have been read and not yet merged."""

    def __init__(self, pages: Iterator[pa.RecordBatch]) -> None:
        self._pages = pages
        self.held: list[pa.RecordBatch] = []

    def top_up(self) -> bool:
        # With two pages in hand, each step of the merge moves about a page from every run.
        while len(self.held) < 2 and (page := next(self._pages, None)) is not None:
            self.held.append(page)
        return bool(self.held)

    def last_key(self) -> int:
        return self.held[-1].column(0)[-1].as_py()

    def take(self, bound: int, inclusive: bool) -> Iterator[pa.RecordBatch]:
        while self.held:
            page = self.held[0]
            count = int(
                np.searchsorted(
                    page.column(0).to_numpy(), np.uint64(bound), "right" if inclusive else "left"
                )
            )
            if count:
                yield page.slice(0, count)
            if count < page.num_rows:
                self.held[0] = page.slice(count)
                return
            del self.held[0]


def _merge(paths: list[str]) -> Iterator[pa.RecordBatch]:
    with contextlib.ExitStack() as stack:
        runs = [_Run(iter(pa.ipc.open_stream(stack.enter_context(open(p, "rb"))))) for p in paths]
        while runs := [run for run in runs if run.top_up()]:
            # Nothing unread comes before the lowest last key. Of equal keys, earlier runs go first.
            bound, limiting = min((run.last_key(), i) for i, run in enumerate(runs))
            yield _sorted([b for i, run in enumerate(runs) for b in run.take(bound, i <= limiting)])
    for path in paths:
        os.remove(path)
