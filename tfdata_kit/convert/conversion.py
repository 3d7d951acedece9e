"""One run: from the inputs' typed Arrow to a published dataset and its report."""

import contextlib
import functools
import os
import time
from collections.abc import Callable, Sequence

from tfdata_kit.catalog.manifest import Manifest, Split, read_manifest
from tfdata_kit.catalog.schema import Schema
from tfdata_kit.convert.chunk_job import ChunkJob
from tfdata_kit.convert.output_directory import OutputDirectory
from tfdata_kit.convert.parallel import Workers, ordered_map
from tfdata_kit.convert.report import Progress, Report
from tfdata_kit.convert.unseen_values import commonest_in_train, unseen_values
from tfdata_kit.convert.writer import SplitsWriter
from tfdata_kit.errors import DataError, UsageError, listing
from tfdata_kit.options.declarations import Options, spell
from tfdata_kit.tables.batch import Notice
from tfdata_kit.tables.reader import TableReader, TypedTable, WrongGuess
from tfdata_kit.tables.source import Source


class Conversion:
    def __init__(
        self,
        inputs: Sequence[str | Source],
        output: OutputDirectory,
        options: Options,
        progress: Callable[[Progress], None],
        workers: Workers,
    ) -> None:
        self._started, self._map = (
            time.perf_counter(),
            functools.partial(ordered_map, workers=workers),
        )
        self._output, self._options, self._progress = output, options, progress
        self._kept = self._splits_to_keep()
        earlier = output.existing if self._kept else None
        if options.schema is not None:
            earlier = read_manifest(options.schema)
        finding_types = functools.partial(self._tell, "Finding types")
        self._reader = TableReader(inputs, earlier, options, self._map, finding_types)
        replaced = options.split_names if options.schema is None else []
        self._in_train = commonest_in_train(earlier, replaced)

    def _tell(self, stage: str, done: int) -> None:
        self._progress(Progress(stage, done, self._reader.size))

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
        with contextlib.suppress(WrongGuess):
            return self._convert(self._reader.guessed(), notices)
        return self._convert(self._reader.inferred(), notices)

    def _convert(self, table: TypedTable, notices: list[Notice]) -> Report:
        job = ChunkJob(table, self._options, list(self._in_train))
        schema = self._checked_schema(table.schema)
        self._output.reset_staging()
        with (
            contextlib.closing(SplitsWriter(self._output.staging, job, self._options)) as writer,
            contextlib.closing(self._map(job, table.chunks)) as results,
        ):
            for result in results:
                writer.add(result)
                self._tell("Converting", writer.tally.input_bytes)
            self._check_not_empty(writer)
            self._tell("Writing shards", writer.tally.input_bytes)
            splits = writer.finish()
        notes = (
            self._output.existing.inputs if self._kept and self._output.existing else table.notes
        )
        manifest = Manifest(self._output.path, schema, self._kept | splits, notes)
        self._output.publish(manifest, list(splits))
        notices = notices + table.notices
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
        names = [found["file"] for found in self._reader.detected]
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
            bytes_in=self._reader.size or tally.input_bytes,
            bytes_out=sum(size["bytes"] for size in sizes.values()),
            seconds=time.perf_counter() - self._started,
            splits=sizes,
            features={name: feature.describe() for name, feature in schema.items()},
            inputs=self._reader.detected,
            blank_rows=tally.blank_rows,
            rejected_rows=tally.rejected_rows,
            padded_rows=tally.padded_rows,
            rejects_file=rejects,
            narrowed={column: count for (column, _), count in tally.narrowed.items()},
            warnings=[notice.text for notice in notices if notice.is_warning],
            notices=[notice.text for notice in notices if not notice.is_warning],
        )
