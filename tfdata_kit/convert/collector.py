"""Gathers the records of chunks, in order, into a spool for each split."""

import contextlib
import itertools
import os
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from tfdata_kit.catalog.measuring import Measured, Measures, measure
from tfdata_kit.convert.chunk_job import ChunkJob, ChunkResult
from tfdata_kit.convert.parallel import Workers, ordered_map
from tfdata_kit.convert.reordering import Reordering
from tfdata_kit.convert.spool import Spool
from tfdata_kit.formats.block_codec import PackedBlock
from tfdata_kit.native.framing import encoded_records
from tfdata_kit.native.records import Records

# Measuring costs some calls for each feature, which only many rows make up for.
_BLOCKS_MEASURED_TOGETHER = 4

_Group = tuple[int, int, list[tuple[np.ndarray, int]]]
_Packed = tuple[int, str, list[tuple[PackedBlock, Any]], Measured | None]


class Collector:
    def __init__(self, scratch: str, job: ChunkJob) -> None:
        self._job, names = job, job.options.split_names
        self.spools = [Spool(os.path.join(scratch, f"_{name}.spool")) for name in names]
        self._reordering = Reordering(scratch, job.options) if job.reorders else None
        self._hours: list[set[int]] = [set() for _ in names]  # The first and last of each chunk.

    def add(self, result: ChunkResult) -> None:
        for spool, blocks in zip(self.spools, result.blocks, strict=True):
            for block, data in blocks:
                spool.append("", block, data)
        if self._reordering and result.unsorted:
            self._reordering.add(*result.unsorted)
            splits, hours, _ = result.unsorted
            for index, known in enumerate(self._hours):
                if len(own := hours[splits == index]) and len(known) < 2:
                    known |= {int(own.min()), int(own.max())}

    def finish(self, threads: int, on_partition: Callable[[int, str, Measures], None]) -> None:
        """Reports each partition of those splits that have several.

        They are measured here, once sorted: a chunk may hold a few rows of thousands of them.
        """
        if self._reordering:
            packed = ordered_map(self._pack, self._groups(self._reordering), Workers(threads))
            with contextlib.closing(packed):
                for (split, partition), groups in itertools.groupby(packed, lambda p: p[:2]):
                    measures = Measures(self._job.vocabulary)
                    for _, _, blocks, measured in groups:
                        for block, data in blocks:
                            self.spools[split].append(partition, block, data)
                        if measured:
                            measures.add(measured)
                    if measures.statistics:
                        on_partition(split, partition, measures)
        for spool in self.spools:
            spool.flush()

    def _groups(self, reordering: Reordering) -> Iterator[_Group]:
        for (split, hour), blocks in itertools.groupby(reordering.blocks(), lambda b: b[:2]):
            count = _BLOCKS_MEASURED_TOGETHER if len(self._hours[split]) > 1 else 1
            while some := list(itertools.islice(blocks, count)):
                yield split, hour, [block[2:] for block in some]

    def _pack(self, group: _Group) -> _Packed:
        (split, hour, blocks), job, measured = group, self._job, None
        if len(self._hours[split]) > 1:
            records = Records.join([encoded_records(*block) for block in blocks])
            measured = measure(records, job.schema, job.vocabulary)
        packed = [job.codec.pack(*block) for block in blocks]
        return split, job.router.partition_name(hour), packed, measured

    def close(self) -> None:
        for spool in self.spools:
            spool.close()
