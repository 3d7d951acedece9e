"""One run: plan from the first rows, convert, and start over if a later row proves the plan wrong.

So types come from all rows, yet a file whose first rows are typical is read only once.
"""

import contextlib
import functools
import itertools
import os
import time
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from tfdata_kit.catalog.manifest import Inputs, Manifest, Split, read_manifest
from tfdata_kit.catalog.schema import Schema
from tfdata_kit.convert.chunk_job import ChunkJob, WrongGuess
from tfdata_kit.convert.output_directory import OutputDirectory
from tfdata_kit.convert.parallel import Workers, ordered_map
from tfdata_kit.convert.report import Progress, Report
from tfdata_kit.convert.unseen_values import commonest_in_train, unseen_values
from tfdata_kit.convert.writer import SplitsWriter
from tfdata_kit.errors import DataError, UsageError, listing
from tfdata_kit.options.declarations import Options, spell
from tfdata_kit.tables.batch import Chunk, Notice, Table
from tfdata_kit.tables.idle_options import idle_options
from tfdata_kit.tables.input_set import InputSet
from tfdata_kit.tables.types.evidence import Ambiguous, TypeEvidence
from tfdata_kit.tables.types.inference import TypePlan, TypePlanner
from tfdata_kit.tables.types.requests import Projection

# A pipe cannot be read again, so more of it is looked at before its types are fixed.
_PIPE_HEAD_CHUNKS = 8


class _Typing(NamedTuple):
    """Finds the columns' types. It holds no open file, so it can be sent to other processes."""

    projection: Projection
    separators: set[str]
    options: Options

    def _survey(self, table: Table) -> TypeEvidence:
        return TypeEvidence.of(table, self.projection.requests, self.options.na_tokens)

    def look(self, chunk: Chunk) -> tuple[int, TypeEvidence]:
        return chunk.input_bytes, self._survey(self.projection.table(chunk))

    def plan(self, survey: TypeEvidence) -> TypePlan:
        return TypePlanner(self.projection.requests, survey, self.separators, self.options).plan()

    def changes(self, plan: TypePlan, survey: TypeEvidence, table: Table) -> bool:
        return self.plan(survey.merge(self._survey(table))) != plan


class Conversion:
    def __init__(
        self,
        paths: list[str],
        output: OutputDirectory,
        options: Options,
        progress: Callable[[Progress], None],
        workers: Workers,
    ) -> None:
        self._started, self._workers = time.perf_counter(), workers
        self._output, self._options, self._progress = output, options, progress
        self._kept = self._splits_to_keep()
        earlier = output.existing if self._kept else None
        if options.schema is not None:
            earlier = read_manifest(options.schema)
        if earlier:
            options.na = list(dict.fromkeys([*earlier.inputs.na, *options.na]))
        self._inputs = InputSet(paths, list(earlier.inputs.columns) if earlier else [], options)
        self._projection = Projection(self._inputs, earlier, options)
        self._inputs.require(self._projection.columns)
        replaced = options.split_names if options.schema is None else []
        self._in_train = commonest_in_train(earlier, replaced)

    def _splits_to_keep(self) -> dict[str, Split]:
        existing = self._output.existing.splits if self._output.existing else {}
        replaced = [name for name in self._options.split_names if name in existing]
        if replaced and not self._options.overwrite:
            raise UsageError(
                f"{self._output.path} already has the split {listing(replaced)}. Replace it with "
                f"{spell('overwrite')}, or add another split with {spell('name')}."
            )
        return {name: split for name, split in existing.items() if name not in replaced}

    def run(self, notices: list[Notice]) -> Report:
        notices = notices + [Notice(text, True) for text in self._options.warnings]
        notices += self._projection.notices
        notices += idle_options(self._options, self._inputs, self._projection)
        chunks = self._chunks()
        head = list(itertools.islice(chunks, 1 if self._inputs.replayable else _PIPE_HEAD_CHUNKS))
        survey = self._survey(head)
        everything = itertools.chain(_drain(head), chunks)
        if not self._inputs.replayable:
            return self._convert(everything, self._plan(survey), None, notices)
        try:
            plan = self._plan(survey)
            if not plan.needs_all_rows:
                changes = functools.partial(self._typing().changes, plan, survey)
                return self._convert(everything, plan, changes, notices)
        except (Ambiguous, WrongGuess):
            pass
        survey = self._survey(self._chunks())
        return self._convert(self._chunks(), self._plan(survey), None, notices)

    def _chunks(self) -> Iterator[Chunk]:
        return self._inputs.chunks(self._projection.columns)

    def _survey(self, chunks: Iterable[Chunk]) -> TypeEvidence:
        survey, done, look = TypeEvidence(), 0, self._typing().look
        with contextlib.closing(ordered_map(look, chunks, self._workers)) as results:
            for size, part in results:
                survey, done = survey.merge(part), done + size
                self._progress(Progress("Finding types", done, self._inputs.size))
        return survey

    def _typing(self) -> _Typing:
        separators = {
            s.detected["separator"] for s in self._inputs.sources if "separator" in s.detected
        }
        return _Typing(self._projection, separators, self._options)

    def _plan(self, survey: TypeEvidence) -> TypePlan:
        return self._typing().plan(survey)

    def _convert(
        self,
        chunks: Iterable[Chunk],
        plan: TypePlan,
        changes_plan: Callable[[Table], bool] | None,
        notices: list[Notice],
    ) -> Report:
        job = ChunkJob(self._projection, plan, self._options, changes_plan, list(self._in_train))
        schema = self._checked_schema(job.schema)
        self._output.reset_staging()
        with (
            contextlib.closing(SplitsWriter(self._output.staging, job, self._options)) as writer,
            contextlib.closing(ordered_map(job, chunks, self._workers)) as results,
        ):
            for result in results:
                writer.add(result)
                self._progress(Progress("Converting", writer.tally.input_bytes, self._inputs.size))
            self._check_not_empty(writer)
            self._progress(Progress("Writing shards", writer.tally.input_bytes, self._inputs.size))
            splits = writer.finish()
        inputs = Inputs(
            plan.column_notes(self._inputs.columns, self._projection.duration_units),
            self._options.na,
        )
        if self._kept and self._output.existing:
            inputs = self._output.existing.inputs
        manifest = Manifest(self._output.path, schema, self._kept | splits, inputs)
        self._output.publish(manifest, list(splits))
        notices = notices + self._inputs.notices + plan.notices
        for counters in writer.counters:
            for name in filter(self._in_train.__contains__, counters):
                notices += unseen_values(name, self._in_train[name], counters[name])
        return self._report(schema, splits, writer, notices)

    def _checked_schema(self, schema: Schema) -> Schema:
        if not (self._kept and self._output.existing):
            return schema
        existing = self._output.existing.schema
        for name in existing | schema:
            before, now = (
                s[name].describe() if name in s else "absent" for s in (existing, schema)
            )
            if before == now and existing[name].columns != schema[name].columns:
                before, now = (listing(s[name].columns) for s in (existing, schema))
            if before != now:
                raise UsageError(
                    f"All splits in {self._output.path} share one schema, but {name!r} is {before} "
                    f"in {listing(self._kept)} and would be {now} here. Drop the option that "
                    "changes it, or convert every split into a new directory."
                )
        return existing

    def _check_not_empty(self, writer: SplitsWriter) -> None:
        if writer.tally.rows:
            return
        if writer.first_bad_row:
            raise DataError(f"Every row is bad. The first: {writer.first_bad_row.describe()}.")
        names = [source.name for source in self._inputs.sources]
        raise DataError(
            f"{listing(names, 5)} has a header but no rows. If that line is data, pass "
            f"{spell('header', False)}."
        )

    def _report(
        self, schema: Schema, splits: dict[str, Split], writer: SplitsWriter, notices: list[Notice]
    ) -> Report:
        tally, path = writer.tally, self._output.path
        rejects = os.path.join(path, writer.rejects_name) if tally.rejected_rows else None
        notices = notices + tally.summary(rejects)
        notices += [
            Notice(f"Split {n!r} has no rows.", True) for n in splits if not splits[n].records
        ]
        if self._kept:
            text = f"Kept the earlier splits {listing(self._kept)}, and their schema."
            may_overlap = len(splits) > 1
            notices.append(
                Notice(text + " Their rows may be in the new ones too." * may_overlap, may_overlap)
            )
        sizes = {
            name: {
                "rows": s.records,
                "shards": len(s.shards),
                "bytes": sum(x.bytes for x in s.shards),
            }
            for name, s in splits.items()
        }
        return Report(
            output=path,
            rows=tally.rows,
            shards=sum(size["shards"] for size in sizes.values()),
            bytes_in=self._inputs.size or tally.input_bytes,
            bytes_out=sum(size["bytes"] for size in sizes.values()),
            seconds=time.perf_counter() - self._started,
            splits=sizes,
            features={name: feature.describe() for name, feature in schema.items()},
            inputs=[{"file": source.name, **source.detected} for source in self._inputs.sources],
            blank_rows=tally.blank_rows,
            rejected_rows=tally.rejected_rows,
            padded_rows=tally.padded_rows,
            rejects_file=rejects,
            narrowed={column: count for (column, _), count in tally.narrowed.items()},
            warnings=[notice.text for notice in notices if notice.is_warning],
            notices=[notice.text for notice in notices if not notice.is_warning],
        )


def _drain(items: list[Chunk]) -> Iterator[Chunk]:
    """Yields the items and lets go of each."""
    while items:
        yield items.pop(0)
