"""Gathers the results of chunks, in order, into the staged files of each split."""

import contextlib
import json
import os
from typing import Any, TextIO

import numpy as np

from tfdata_kit.catalog import naming
from tfdata_kit.catalog.manifest import Split
from tfdata_kit.catalog.statistics import FeatureStatistics, merge_features
from tfdata_kit.catalog.vocabulary import write_vocabulary
from tfdata_kit.convert.chunk_job import ChunkJob, ChunkResult
from tfdata_kit.convert.parallel import Workers, ordered_map
from tfdata_kit.convert.reordering import Reordering
from tfdata_kit.convert.spool import Spool
from tfdata_kit.convert.unseen_values import VALUES_JUDGED
from tfdata_kit.convert.value_counter import ValueCounter
from tfdata_kit.formats.block_codec import PackedBlock
from tfdata_kit.io.atomic import durable_file, sync_file
from tfdata_kit.native.library import available_cores
from tfdata_kit.options.declarations import Options
from tfdata_kit.spelling import for_command_line
from tfdata_kit.tables.batch import BadRow, Tally


class SplitsWriter:
    def __init__(self, staging: str, job: ChunkJob, options: Options) -> None:
        self._staging, self._job, self._options = staging, job, options
        names = options.split_names
        self._spools = [Spool(staging, name, job.codec) for name in names]
        self._statistics: list[FeatureStatistics] = [{} for _ in names]
        self.counters = [{feature: ValueCounter() for feature in job.counted} for _ in names]
        self._reordering = Reordering(staging, options) if job.reorders else None
        self._rejects: TextIO | None = None
        self.rejects_name = naming.rejects_name(names[0])
        self.first_bad_row: BadRow | None = None
        self.tally = Tally()

    def add(self, result: ChunkResult) -> None:
        self.tally.add(result.tally)
        for index, part in enumerate(result.parts):
            self._statistics[index] = merge_features(self._statistics[index], part.statistics)
            for name, counts in part.value_counts.items():
                counter = self.counters[index][name]
                # What is not stored is only compared with train's, for which a part will do.
                if name in self._job.vocabulary or counter.size < VALUES_JUDGED:
                    counter.add(counts)
            for block, data in part.blocks:
                self._spools[index].append("", block, data)
        if self._reordering and result.unsorted:
            self._reordering.add(*result.unsorted)
        for row in result.bad_rows:
            self._reject(row)

    def _reject(self, row: BadRow) -> None:
        if self._rejects is None:
            self.first_bad_row = row
            path = os.path.join(self._staging, self.rejects_name)
            self._rejects = open(path, "w", encoding="ascii")  # noqa: SIM115
        fields = ("file", "line", "column", "value", "problem", "row")
        row = row._replace(problem=for_command_line(row.problem))
        self._rejects.write(json.dumps({name: getattr(row, name) for name in fields}) + "\n")

    def finish(self) -> dict[str, Split]:
        options = self._options
        threads = options.workers or available_cores()
        if self._reordering:
            packed = ordered_map(self._pack, self._reordering.blocks(), Workers(threads))
            with contextlib.closing(packed):
                for split, partition, block, data in packed:
                    self._spools[split].append(partition, block, data)
        splits = {}
        for index, name in enumerate(options.split_names):
            shards = self._spools[index].write_shards(options.shards, threads)
            splits[name] = Split(
                options.compression, shards, self._statistics[index], self._side_files(index, name)
            )
        return splits

    def _pack(self, block: tuple[int, int, np.ndarray, int]) -> tuple[int, str, PackedBlock, Any]:
        split, hour, frames, records = block
        return split, self._job.router.partition_name(hour), *self._job.codec.pack(frames, records)

    def _side_files(self, index: int, split: str) -> list[str]:
        names = []
        if features := {n: self.counters[index][n].most_common() for n in self._job.vocabulary}:
            names.append(naming.vocabulary_name(split))
            with durable_file(os.path.join(self._staging, names[-1])) as file:
                write_vocabulary(file, features)
        if self._rejects and index == 0:
            names.append(self.rejects_name)
            sync_file(self._rejects)
        return names

    def close(self) -> None:
        for spool in self._spools:
            spool.close()
        if self._rejects:
            with contextlib.suppress(OSError):
                self._rejects.close()
