"""One run: from the inputs' typed Arrow to a committed dataset."""

import contextlib
import copy
import functools
from collections.abc import Callable, Sequence

from tfdata_kit.catalog.commits.output import Outdated, Output
from tfdata_kit.catalog.commits.side_files import parts_of
from tfdata_kit.catalog.manifest import Manifest, Split, read_manifest
from tfdata_kit.catalog.schema import Schema
from tfdata_kit.catalog.vocabulary.seen import read_seen
from tfdata_kit.convert.account import Intake, Yardstick
from tfdata_kit.convert.chunk_job import ChunkJob
from tfdata_kit.convert.cluster import TASKS_PER_THREAD, Cluster
from tfdata_kit.convert.dealing import deal
from tfdata_kit.convert.growth import recipe
from tfdata_kit.convert.growth.change import Addition, recognises_input
from tfdata_kit.convert.growth.taken import AlreadyTaken, stamp, taken_by
from tfdata_kit.convert.parallel import Workers, ordered_map
from tfdata_kit.convert.report import Progress, Report
from tfdata_kit.convert.reporting import Reporter
from tfdata_kit.convert.unseen_values import commonest_in_train
from tfdata_kit.convert.writer import Writing, Written, write_here
from tfdata_kit.errors import DataError, UsageError, listing
from tfdata_kit.io import filesystem, uris
from tfdata_kit.options.declarations import Options, spell
from tfdata_kit.tables.batch import NoRows, Notice
from tfdata_kit.tables.paths import input_name, is_replayable
from tfdata_kit.tables.reader import TableReader, TypedTable, WrongGuess
from tfdata_kit.tables.source import MoreColumns, Source

Input = str | Source


class Conversion:
    def __init__(
        self,
        output: Output,
        options: Options,
        progress: Callable[[Progress], None],
        workers: Workers | Cluster,
    ) -> None:
        self._output, self._existing, self._progress = output, output.existing, progress
        self._cluster = workers if isinstance(workers, Cluster) else None
        self._workers = workers.workers if isinstance(workers, Cluster) else workers
        self._map = functools.partial(ordered_map, workers=self._workers)
        existing, self._shown = output.existing, uris.untagged(output.path)
        options = (
            recipe.following(existing, options)
            if existing and options.grows
            else copy.copy(options)
        )
        if options.replace_partitions and not options.partition_by_time:
            raise UsageError(f"{spell('replace_partitions')} needs {spell('partition_by_time')}.")
        self._options, self._kept = options, self._splits_to_keep(options)
        self._earlier = existing if self._kept else None
        if options.schema is not None and not (existing and options.grows):
            self._earlier = read_manifest(options.schema)
        self._taken = (
            taken_by(existing, options.split_names) if recognises_input(options) else set()
        )
        self._reporter = Reporter(output, options, [] if options.grows else list(self._kept))
        self._stamps: list[str] = []

    def _splits_to_keep(self, options: Options) -> dict[str, Split]:
        existing = self._existing.splits if self._existing else {}
        replaced = [name for name in options.split_names if name in existing and not options.grows]
        if replaced and not options.overwrite:
            raise UsageError(
                f"{self._shown} already has the split {listing(replaced)}. Add to it with "
                f"{spell('append')}, replace it with {spell('overwrite')}, or add another split "
                f"with {spell('name')}."
            )
        return {name: split for name, split in existing.items() if name not in replaced}

    def run(self, inputs: Sequence[Input], notices: list[Notice]) -> Report:
        reporter = self._reporter
        reporter.notices = notices + [Notice(text, True) for text in self._options.warnings]
        paths = [path for path in inputs if isinstance(path, str)] if self._options.grows else []
        stamps = list(filesystem.each(stamp, paths, next(iter(paths), "")))
        self._stamps = list(filter(None, stamps))
        reporter.skipped = [
            _name(p) for p, own in zip(paths, stamps, strict=True) if own in self._taken
        ]
        while left := _without(inputs, set(reporter.skipped)):
            try:
                return self._read(left)
            except NoRows:
                if not (self._existing and self._options.grows):
                    raise
                names = listing(list(map(_name, left)), 5)
                reporter.notices.append(Notice(f"There are no rows in {names}.", True))
                break
            except (AlreadyTaken, Outdated) as reason:
                known = reason.args[0] if reason.args else []
                pipes = [g for g in left if isinstance(g, str) and not is_replayable(g)]
                if lost := [name for name in map(_name, pipes) if name not in known]:
                    cause = (
                        f"has taken {listing(known, 5)} before"
                        if known
                        else "has changed meanwhile"
                    )
                    raise DataError(
                        f"{self._shown} {cause}, and {lost[0]} cannot be read again. Nothing was "
                        "added. Run again."
                    ) from None
                if not known:
                    raise
                reporter.skipped += known
        return reporter.of_nothing()

    def _read(self, inputs: Sequence[Input]) -> Report:
        try:
            return self._read_as(inputs, surveys=False)
        except MoreColumns as where:
            if not self._reader.replayable:
                raise DataError(
                    f"{where}, and a pipe cannot be read again for it. Name a file instead, or "
                    f"choose the columns with {spell('columns')}."
                ) from None
        return self._read_as(inputs, surveys=True)

    def _read_as(self, inputs: Sequence[Input], surveys: bool) -> Report:
        finding_types = functools.partial(self._tell, "Finding types")
        self._reader = TableReader(
            inputs, self._earlier, self._options, self._map, finding_types, surveys
        )
        notices = self._divide(inputs, self._cluster) if self._cluster else []
        with contextlib.suppress(WrongGuess):
            return self._convert(self._reader.guessed(), notices)
        return self._convert(self._reader.inferred(), notices)

    def _tell(self, stage: str, done: int) -> None:
        self._progress(Progress(stage, done, self._reader.size))

    def _divide(self, inputs: Sequence[Input], cluster: Cluster) -> list[Notice]:
        paths = [path for path in inputs if isinstance(path, str)]
        if self._options.shuffle:
            cause = f"{spell('shuffle')} sorts all rows in one place"
        elif self._options.stratify or self._options.split_last:
            cause = "each row's split depends on the others"
        elif not (self._reader.replayable and self._reader.is_portable):
            cause = "only this process can read the input"
        elif not cluster.shares_storage(paths, self._output.begin(self._options.grows)):
            cause = "some worker cannot reach the input or the output"
        else:
            self._reader.divide(TASKS_PER_THREAD * cluster.threads)
            return []
        return [Notice(f"All rows passed through this process, since {cause}.")]

    def _convert(self, table: TypedTable, notices: list[Notice]) -> Report:
        options, existing = self._options, self._existing
        schema, yardstick = self._checked_schema(table.schema), self._yardstick()
        job = ChunkJob(table, options, list(yardstick.in_train))
        if existing and options.grows:
            recipe.check_alike(existing, options, table.counted)
        if options.stratify or options.split_last:
            table = self._dealt(table)
        destination = self._output.begin(options.grows)
        writing = Writing(table, job, destination, yardstick, self._check, self._tell)
        if self._cluster and self._reader.stretches:
            written = self._cluster.write(writing, self._reader.stretches)
        else:
            written = write_here(writing, self._workers, self._output.scratch)
        new = Manifest(self._output.path, schema, self._splits(written, table), table.notes)
        addition = None
        if destination.run:
            addition = Addition(
                existing, yardstick.seen, new, written.summary.seen, options, destination
            )
            result = self._output.commit(addition) or new
        else:
            notes = existing.inputs if self._kept and existing else table.notes
            result = Manifest(new.directory, schema, self._kept | new.splits, notes)
            self._output.publish(result, list(new.splits))
        self._reporter.notices += notices + table.notices + written.summary.notices
        return self._reporter.of(new, result, written, self._reader, addition)

    def _dealt(self, table: TypedTable) -> TypedTable:
        if not self._reader.replayable:
            option = spell("stratify" if self._options.stratify else "split_last")
            raise UsageError(f"{option} reads the input twice, which a pipe forbids. Name a file.")
        dealt = deal(table.chunks, self._options, self._map)
        chunks = dealt.apply(self._reader.again(table))
        return table._replace(chunks=chunks, notices=table.notices + dealt.notices)

    def _yardstick(self) -> Yardstick:
        options = self._options
        if options.grows:
            return Yardstick({}, read_seen(self._existing) if self._existing else None)
        replaced = options.split_names if options.schema is None else []
        return Yardstick(commonest_in_train(self._earlier, replaced), None)

    def _splits(self, written: Written, table: TypedTable) -> dict[str, Split]:
        options = self._options
        splits: dict[str, Split] = {}
        taken = list(dict.fromkeys([*written.intake.fingerprints.values(), *self._stamps]))
        every = zip(options.split_names, written.summary.splits, written.shards, strict=True)
        for name, (statistics, described, side_files), shards in every:
            splits[name] = Split(
                options.compression,
                shards,
                statistics,
                side_files,
                parts_of(shards, described),
                recipe.recipe_of(options, table.counted),
                [] if splits else taken,
            )
        return splits

    def _checked_schema(self, schema: Schema) -> Schema:
        if not (self._kept and self._existing):
            return schema
        existing = self._existing.schema
        for name in existing if self._options.add_columns else existing | schema:
            before, now = (
                s[name].describe() if name in s else "absent" for s in (existing, schema)
            )
            if before == now and existing[name].columns != schema[name].columns:
                before, now = (listing(s[name].columns) for s in (existing, schema))
            if before != now:
                is_new = self._options.grows and name not in existing
                raise UsageError(
                    f"All splits in {self._shown} share one schema, but {name!r} is {before} in "
                    f"{listing(self._kept)} and would be {now} here. "
                    + (f"Add it with {spell('add_columns')}, drop" if is_new else "Drop")
                    + " the option that changes it, or convert every split into a new directory."
                )
        return existing | {name: f for name, f in schema.items() if name not in existing}

    def _check(self, intake: Intake) -> None:
        firsts = {own: name for name, own in reversed(intake.fingerprints.items())}
        new = {name for own, name in firsts.items() if own not in self._taken}
        known = [name for name in intake.fingerprints if name not in new]
        if known and recognises_input(self._options):
            raise AlreadyTaken(known)
        if intake.tally.rows:
            return
        if intake.first_bad_row:
            raise DataError(f"Every row is bad. The first: {intake.first_bad_row.describe()}.")
        names = [found["file"] for found in self._reader.detected]
        if all(found["format"] != "csv" for found in self._reader.detected):
            raise NoRows(f"{listing(names, 5)} has no rows.")
        raise NoRows(
            f"{listing(names, 5)} has a header but no rows. If that line is data, pass "
            f"{spell('header', False)}."
        )


def _name(given: Input) -> str:
    return input_name(given) if isinstance(given, str) else given.name


def _without(inputs: Sequence[Input], names: set[str]) -> list[Input]:
    return [given for given in inputs if _name(given) not in names]
