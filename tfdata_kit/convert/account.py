"""Adds up all that a run learns besides its records, and writes the side files."""

import collections
import contextlib
import json
import shutil
import tempfile
from collections.abc import Sequence
from typing import IO, NamedTuple

from tfdata_kit.catalog import naming
from tfdata_kit.catalog.commits.output import Destination
from tfdata_kit.catalog.commits.side_files import Described, PartsWriter
from tfdata_kit.catalog.measuring import Measured, Measures
from tfdata_kit.catalog.statistics import FeatureStatistics
from tfdata_kit.catalog.vocabulary.seen import Seen
from tfdata_kit.convert.chunk_job import ChunkJob, ChunkResult
from tfdata_kit.convert.growth.drift import Day, DriftMeter
from tfdata_kit.convert.unseen_values import VALUES_JUDGED, Counts, unseen_values
from tfdata_kit.spelling import for_command_line
from tfdata_kit.tables.batch import BadRow, Notice, Tally


class Intake(NamedTuple):
    """What the inputs held. `fingerprints` are of those that had rows."""

    tally: Tally
    first_bad_row: BadRow | None
    fingerprints: dict[str, str]


class SplitAccount(NamedTuple):
    statistics: FeatureStatistics
    described: Described
    side_files: list[str]


class Summary(NamedTuple):
    splits: list[SplitAccount]
    notices: list[Notice]
    days: dict[str, Day]
    seen: Seen


class Yardstick(NamedTuple):
    """What the new rows are compared with.

    Attributes:
        in_train: For a further split, the commonest values of the one that trains.
        seen: For an append, the values so far.
    """

    in_train: dict[str, Counts]
    seen: Seen | None


class Account:
    """Takes the chunks' results in order, then any partitions' measures in order."""

    def __init__(self, destination: Destination, job: ChunkJob, yardstick: Yardstick) -> None:
        self._destination, self._job, self._in_train = destination, job, yardstick.in_train
        names = self._names = job.options.split_names
        self._totals = [Measures(job.counted) for _ in names]
        self._writers = [PartsWriter(destination, name, job.vocabulary) for name in names]
        self._drift = DriftMeter(yardstick.seen, job.vocabulary)
        self._tally = Tally()
        self._rejects: IO[bytes] | None = None
        self._first_bad_row: BadRow | None = None
        self._rows: collections.Counter[str] = collections.Counter()
        self._fingerprints: collections.Counter[str] = collections.Counter()

    def add(self, result: ChunkResult) -> None:
        self._tally.add(result.tally)
        for file, rows, fingerprint in result.files:
            self._rows[file] += rows
            self._fingerprints[file] += fingerprint
        for totals, (statistics, counts) in zip(self._totals, result.measured, strict=True):
            # What is not stored is only compared with train's, for which a part will do.
            wanted = {
                name: table
                for name, table in counts.items()
                if name in self._job.vocabulary or totals.counters[name].size < VALUES_JUDGED
            }
            totals.add(Measured(statistics, wanted))
        for row in result.bad_rows:
            self._reject(row)

    def _reject(self, row: BadRow) -> None:
        if self._rejects is None:
            self._first_bad_row, self._rejects = row, tempfile.TemporaryFile()  # noqa: SIM115
        fields = ("file", "line", "column", "value", "problem", "row")
        row = row._replace(problem=for_command_line(row.problem))
        self._rejects.write(json.dumps({n: getattr(row, n) for n in fields}).encode() + b"\n")

    @property
    def intake(self) -> Intake:
        fingerprints = {
            file: f"{rows}:{self._fingerprints[file] % 2**64:016x}"
            for file, rows in self._rows.items()
            if rows
        }
        return Intake(self._tally, self._first_bad_row, fingerprints)

    def add_partition(self, split: int, partition: str, measures: Measures) -> None:
        self._writers[split].add(partition, measures)
        self._drift.add(partition, measures)

    def finish(self, partitions: Sequence[Sequence[str]]) -> Summary:
        """Takes the names of each split's partitions."""
        splits, notices = [], []
        for totals, writer, own in zip(self._totals, self._writers, partitions, strict=True):
            if len(own) == 1:
                self._drift.add(own[0], totals)
            if self._destination.run:
                self._drift.see(totals)
            described = writer.finish(totals, *own[:1]) if own or not self._destination.run else {}
            # In format 2, a vocabulary belongs to its parts.
            files = {counts.file for _, counts in described.values() if counts}
            splits.append(
                SplitAccount(
                    totals.statistics, described, [] if self._destination.run else [*files]
                )
            )
            for name in filter(self._in_train.__contains__, totals.counters):
                notices += unseen_values(name, self._in_train[name], totals.counters[name])
        if self._rejects:
            splits[0].side_files.append(naming.rejects_name(self._names[0], self._destination.run))
            self._rejects.seek(0)
            with self._destination.writing(splits[0].side_files[-1]) as file:
                shutil.copyfileobj(self._rejects, file)
        return Summary(splits, notices, self._drift.days(), self._drift.new)

    def close(self) -> None:
        for writer in self._writers:
            writer.close()
        with contextlib.suppress(OSError):
            if self._rejects:
                self._rejects.close()
