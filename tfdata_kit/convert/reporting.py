"""Puts together a run's `Report`."""

import os
import time
from collections import Counter
from typing import Any

from tfdata_kit.catalog import naming
from tfdata_kit.catalog.commits.output import Output
from tfdata_kit.catalog.commits.upkeep import kept_until
from tfdata_kit.catalog.manifest import Manifest
from tfdata_kit.convert.growth.change import Addition
from tfdata_kit.convert.growth.drift import drift
from tfdata_kit.convert.report import Report
from tfdata_kit.convert.writer import Written
from tfdata_kit.errors import counted, listing
from tfdata_kit.io import uris
from tfdata_kit.options.declarations import Options, spell
from tfdata_kit.tables.batch import Notice, Tally
from tfdata_kit.tables.names import fold
from tfdata_kit.tables.reader import TableReader


class Reporter:
    """Args:
        kept: The earlier splits that stand beside the run's own.

    Attributes:
        skipped: The inputs that had been taken before.
    """

    def __init__(self, output: Output, options: Options, kept: list[str]) -> None:
        self._started, self._path = time.perf_counter(), uris.untagged(output.path)
        self._existing, self._options, self._kept = output.existing, options, kept
        self.notices: list[Notice] = []
        self.skipped: list[str] = []

    def of_nothing(self) -> Report:
        assert self._existing
        nothing = Manifest(self._path, self._existing.schema, {})
        return self._report(nothing, self._existing, Tally(), None, bytes_in=0, inputs=[])

    def of(
        self,
        new: Manifest,
        result: Manifest,
        written: Written,
        reader: TableReader,
        addition: Addition | None,
    ) -> Report:
        tally, first = written.intake.tally, next(iter(new.splits.values()))
        rejects = os.path.join(self._path, first.side_files[-1]) if tally.rejected_rows else None
        self.notices += tally.summary(rejects)
        for name in new.splits:
            if not result.splits[name].records:
                self.notices.append(Notice(f"Split {name!r} has no rows.", True))
        if self._kept:
            text = f"Kept the earlier splits {listing(self._kept)}, and their schema."
            may_overlap = len(new.splits) > 1
            text += " Their rows may be in the new ones too." * may_overlap
            self.notices.append(Notice(text, may_overlap))
        more = self._of_growth(addition, result, written) if addition else {}
        more |= {"bytes_in": reader.size or tally.input_bytes, "inputs": reader.detected}
        return self._report(new, result, tally, rejects, **more)

    def _of_growth(self, addition: Addition, result: Manifest, written: Written) -> dict[str, Any]:
        replaced = sum(part.records for part in addition.replaced)
        if replaced:
            until = kept_until(result)
            files = f"stay until {until}" if until else "are deleted"
            self.notices.append(
                Notice(f"Replaced {counted(replaced, 'row')}, whose files {files}.")
            )
            self.notices += _of_replaced(addition) if self._options.grows else []
        if addition.filled:
            names = listing(list(map(naming.readable_partition, sorted(addition.filled))), 5)
            advice = f"{spell('replace_partitions')} replaces them."
            self.notices.append(Notice(f"{names} had rows already, which stay. {advice}"))
        earlier = self._existing.schema if self._existing and self._options.grows else result.schema
        if added := [name for name in result.schema if name not in earlier]:
            self.notices.append(Notice(f"Added {listing(added)}, which earlier rows lack."))
        column = fold(self._options.partition_by_time or "")
        time_column = next((name for name in result.schema if fold(name) == column), None)
        days = written.summary.days if addition.rest else {}
        entries = drift(days, addition.rest, result.schema, time_column)
        if odd := list(dict.fromkeys(entry["column"] for entry in entries if entry["stands_out"])):
            self.notices.append(Notice(f"The new rows drift from the rest in {listing(odd, 10)}."))
        return {"replaced_rows": replaced, "drift": entries}

    def _report(
        self, new: Manifest, result: Manifest, tally: Tally, rejects: str | None, **more: Any
    ) -> Report:
        notices = self.notices
        if self.skipped:
            text = (
                f"Skipped {counted(len(self.skipped), 'input')} whose rows {self._path} has "
                f"already taken: {listing(self.skipped, 5)}. "
                f"{spell('take_again')} appends them anyway, and "
                f"{spell('replace_partitions')} puts them in place of their days."
            )
            notices = [Notice(text, True), *notices]
        sizes = {
            name: {"rows": split.records, "shards": len(split.shards), "bytes": split.bytes}
            for name, split in new.splits.items()
        }
        partitions = {part.partition for split in new.splits.values() for part in split.parts}
        return Report(
            output=self._path,
            rows=tally.rows,
            shards=sum(size["shards"] for size in sizes.values()),
            bytes_out=sum(size["bytes"] for size in sizes.values()),
            seconds=time.perf_counter() - self._started,
            splits=sizes,
            features={name: feature.describe() for name, feature in new.schema.items()},
            blank_rows=tally.blank_rows,
            rejected_rows=tally.rejected_rows,
            padded_rows=tally.padded_rows,
            rejects_file=rejects,
            narrowed={column: count for (column, _), count in tally.narrowed.items()},
            warnings=[notice.text for notice in notices if notice.is_warning],
            notices=[notice.text for notice in notices if not notice.is_warning],
            version=result.version,
            partitions=list(map(naming.readable_partition, sorted(partitions - {""}))),
            skipped_inputs=self.skipped,
            **more,
        )


def _of_replaced(addition: Addition) -> list[Notice]:
    """A few late rows in a file would replace the whole of their day."""
    before, after = Counter[str](), Counter[str]()
    for part in addition.replaced:
        before[part.partition] += part.records
    for part in (part for split in addition.new.splits.values() for part in split.parts):
        after[part.partition] += part.records
    notices = []
    for name, rows in sorted(before.items()):
        day = naming.readable_partition(name)
        text = f"{day} had {counted(rows, 'row')}, and now has {after[name]:,}."
        has_shrunk = 2 * after[name] < rows
        advice = " If those are only late rows, replace it again with all of its input."
        notices.append(Notice(text + advice * has_shrunk, has_shrunk))
    return notices
