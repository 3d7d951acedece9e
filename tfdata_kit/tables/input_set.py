"""Several inputs read as one table."""

import re
from collections.abc import Collection, Sequence

from tfdata_kit.errors import DataError, listing
from tfdata_kit.io import filesystem
from tfdata_kit.options.declarations import Options, spell
from tfdata_kit.tables.batch import NoRows, Notice
from tfdata_kit.tables.csv.likeness import Likeness
from tfdata_kit.tables.csv.small_files import with_small_files_joined
from tfdata_kit.tables.csv.source import CsvSource
from tfdata_kit.tables.csv.text import LineText
from tfdata_kit.tables.embedding import EmbeddingSource
from tfdata_kit.tables.hive import KeyedSource, hive_keys
from tfdata_kit.tables.names import fold, match_names
from tfdata_kit.tables.paths import PARQUET_MAGIC, InputStream, is_replayable
from tfdata_kit.tables.ranges import Range
from tfdata_kit.tables.source import Source


def open_source(
    path: str, known: Sequence[str], options: Options, surveys: bool, before: Likeness | None = None
) -> Source:
    """The modules of formats other than CSV are slow to import."""
    stream = InputStream(path)
    try:
        if stream.is_ipc:
            from tfdata_kit.tables.arrow.ipc import ipc_source

            return ipc_source(path, stream)
        if not stream.magic.startswith(PARQUET_MAGIC):
            (text := LineText(stream, options.encoding)).fill(1)
            start = text.buffer[:4096]
            if b"{" in start and re.search(rb"(?m)^[ \t]*\{", start) and not options.separator:
                from tfdata_kit.tables.json.source import JsonSource, is_json_lines

                if is_json_lines(path, text):
                    return JsonSource(path, text, options, surveys)
            return CsvSource(path, text, known, options, before)
        if not is_replayable(path):
            raise DataError(f"{stream.name}: Parquet cannot be piped. Name the file instead.")
    finally:
        if is_replayable(path):
            stream.close()
    from tfdata_kit.tables.parquet import ParquetSource

    return ParquetSource(path, options.on_bad_row == "skip")


class InputSet:
    """The inputs of a run, with their columns lined up by name.

    Args:
        inputs: Paths, or sources that are no files.
        known: The input columns of an earlier conversion that this one must follow.
        embedded: Those of them that hold paths of files.
        surveys: Whether to look for columns in all rows, where the first need not show them.
    """

    def __init__(
        self,
        inputs: Sequence[str | Source],
        known: Sequence[str],
        options: Options,
        embedded: Collection[str] = (),
        surveys: bool = False,
    ) -> None:
        self._options, self._surveys = options, surveys
        self._folders = {
            fold(n): f for n, f in (dict.fromkeys(embedded, "") | options.embed).items()
        }
        self._reference = "the schema"
        self.columns = list(known)
        self.sources: list[Source] = []
        self.notices: list[Notice] = []
        self._unused_keys: set[str] = set()
        self._likeness: Likeness | None = None
        for given in inputs:
            source = self._open(given, known) if isinstance(given, str) else given
            self.notices += source.notices
            if source.columns:
                self.sources.append(source := self._embedding(source))
                self._add_columns(source, may_grow=not known)
            elif len(inputs) == 1:
                raise NoRows(f"{source.name} is empty: it has no header and no rows.")
            else:
                self.notices.append(Notice(f"{source.name} is empty."))
        if not self.sources:
            names = [given if isinstance(given, str) else given.name for given in inputs]
            raise NoRows(f"Every input is empty: {listing(names, 5)}.")
        if self._unused_keys:
            keys = listing(sorted(self._unused_keys))
            text = f"The directories' names hold {keys}, which do not become columns"
            self.notices.append(Notice(f"{text} without {spell('hive_columns')}.", True))
        self.replayable = all(source.replayable for source in self.sources)
        sizes = [source.size for source in self.sources]
        self.size = None if None in sizes else sum(filter(None, sizes))

    def _open(self, path: str, known: Sequence[str]) -> Source:
        """A directory's key that the dataset has as a column needs no asking for."""
        keys, wanted = hive_keys(path), set(map(fold, known))
        in_file = self.columns
        if keys:
            in_file = [name for name in in_file if fold(name) not in map(fold, keys)]
        source = open_source(path, in_file, self._options, self._surveys, self._likeness)
        if isinstance(source, CsvSource):
            self._likeness = source.likeness or self._likeness
        if not keys:
            return source
        own = set(map(fold, source.columns))
        keys = {key: value for key, value in keys.items() if fold(key) not in own}
        taken = {k: v for k, v in keys.items() if self._options.hive_columns or fold(k) in wanted}
        self._unused_keys |= keys.keys() - taken.keys()
        return KeyedSource(source, taken) if taken and source.columns else source

    def _embedding(self, source: Source) -> Source:
        """A column of bytes, as `read_table` gives it, has the files already."""
        if not self._folders:
            return source
        named = (
            c
            for c in source.columns
            if fold(c) in self._folders and source.arrow_types.get(c) != "binary"
        )
        folders = {
            column: filesystem.normalize(self._folders[fold(column)], self._options.storage_options)
            for column in named
        }
        return EmbeddingSource(source, folders, self._options.na_tokens) if folders else source

    def _add_columns(self, source: Source, may_grow: bool) -> None:
        if not self.columns:
            self.columns, self._reference = list(source.columns), source.name
            return
        positions = match_names(self.columns, source.columns)
        matched = set(positions.values())
        extra = [name for position, name in enumerate(source.columns) if position not in matched]
        options = self._options
        is_union = options.allow_missing_columns or all(own.is_sparse for own in self.sources)
        if options.columns or options.add_columns or (may_grow and is_union):
            self.columns += extra
        elif extra:
            missing = [name for name in self.columns if name not in positions]
            lacks = f", and lacks {listing(missing)}" if missing else ""
            union = f" keep all with {spell('allow_missing_columns')}," if may_grow else ""
            if options.grows and not may_grow:
                union = f" add them to it with {spell('add_columns')},"
            if source.detected.get("header_line", 1) is None:
                union = f" name them in order with {spell('names')},"
            raise DataError(
                f"{source.name} has columns that {self._reference} does not: {listing(extra)}"
                f"{lacks}. Rename them,{union} or choose the columns to keep with "
                f"{spell('columns')}."
            )

    def source_names(self, source: Source) -> dict[str, str]:
        """What `source` calls each column that it has."""
        return {n: source.columns[i] for n, i in match_names(self.columns, source.columns).items()}

    def require(self, needed: Collection[str], added: Collection[str]) -> None:
        """Any input may be from before the columns that were `added` to the dataset."""
        for source in self.sources:
            present = match_names(self.columns, source.columns)
            if not (missing := [name for name in needed if name not in present]):
                continue
            if source.is_sparse and len(missing) < len(needed):
                continue
            is_allowed = self._options.allow_missing_columns or set(missing) <= set(added)
            if not is_allowed or len(missing) == len(needed):
                raise DataError(
                    f"{source.name} lacks these columns: {listing(missing)}. Add them, or read "
                    f"them as missing values with {spell('allow_missing_columns')}."
                )
            text = f"{source.name} lacks {listing(missing)}: read as missing."
            self.notices.append(Notice(text, not self._options.allow_missing_columns))

    def ranges(self, needed: Collection[str]) -> list[Range]:
        """Each input, whole."""
        every = ((source, match_names(self.columns, source.columns)) for source in self.sources)
        wholes = (Range(s, {n: at[n] for n in needed if n in at}, None, None) for s, at in every)
        return with_small_files_joined(wholes)
