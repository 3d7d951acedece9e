"""Several inputs read as one table."""

from collections.abc import Collection, Iterator, Sequence

from tfdata_kit.errors import DataError, listing
from tfdata_kit.options.declarations import Options, spell
from tfdata_kit.tables.batch import Notice
from tfdata_kit.tables.csv.source import CsvSource
from tfdata_kit.tables.names import match_names
from tfdata_kit.tables.paths import PARQUET_MAGIC, InputStream, is_replayable
from tfdata_kit.tables.source import Chunk, Source


def open_source(path: str, known: Sequence[str], options: Options) -> Source:
    stream = InputStream(path)
    try:
        if not stream.magic.startswith(PARQUET_MAGIC):
            return CsvSource(path, stream, known, options)
        if not is_replayable(path):
            raise DataError(f"{stream.name}: Parquet cannot be piped. Name the file instead.")
    finally:
        if is_replayable(path):
            stream.close()
    from tfdata_kit.tables.parquet import ParquetSource  # Slow to import.

    return ParquetSource(path, options.on_bad_row == "skip")


class InputSet:
    """The inputs of a run, with their columns lined up by name.

    Args:
        inputs: Paths, or sources that are no files.
        known: The input columns of an earlier conversion that this one must follow.
    """

    def __init__(
        self, inputs: Sequence[str | Source], known: Sequence[str], options: Options
    ) -> None:
        self._options = options
        self._reference = "the schema"
        self.columns = list(known)
        self.sources: list[Source] = []
        self.notices: list[Notice] = []
        for given in inputs:
            source = open_source(given, self.columns, options) if isinstance(given, str) else given
            self.notices += source.notices
            if source.columns:
                self.sources.append(source)
                self._add_columns(source, may_grow=not known)
            elif len(inputs) == 1:
                raise DataError(f"{source.name} is empty: it has no header and no rows.")
            else:
                self.notices.append(Notice(f"{source.name} is empty."))
        if not self.sources:
            names = [given if isinstance(given, str) else given.name for given in inputs]
            raise DataError(f"Every input is empty: {listing(names, 5)}.")
        self.replayable = all(source.replayable for source in self.sources)
        sizes = [source.size for source in self.sources]
        self.size = None if None in sizes else sum(filter(None, sizes))

    def _add_columns(self, source: Source, may_grow: bool) -> None:
        if not self.columns:
            self.columns, self._reference = list(source.columns), source.name
            return
        positions = match_names(self.columns, source.columns)
        matched = set(positions.values())
        extra = [name for position, name in enumerate(source.columns) if position not in matched]
        if self._options.columns or (may_grow and self._options.allow_missing_columns):
            self.columns += extra
        elif extra:
            missing = [name for name in self.columns if name not in positions]
            lacks = f", and lacks {listing(missing)}" if missing else ""
            union = f" keep all with {spell('allow_missing_columns')}," if may_grow else ""
            raise DataError(
                f"{source.name} has columns that {self._reference} does not: {listing(extra)}"
                f"{lacks}. Rename them,{union} or choose the columns to keep with "
                f"{spell('columns')}."
            )

    def source_names(self, source: Source) -> dict[str, str]:
        """What `source` calls each column that it has."""
        return {n: source.columns[i] for n, i in match_names(self.columns, source.columns).items()}

    def require(self, needed: Collection[str]) -> None:
        for source in self.sources:
            present = match_names(self.columns, source.columns)
            if not (missing := [name for name in needed if name not in present]):
                continue
            if not self._options.allow_missing_columns or len(missing) == len(needed):
                raise DataError(
                    f"{source.name} lacks these columns: {listing(missing)}. Add them, or read "
                    f"them as missing values with {spell('allow_missing_columns')}."
                )
            self.notices.append(Notice(f"{source.name} lacks {listing(missing)}: read as missing."))

    def chunks(self, needed: Collection[str]) -> Iterator[Chunk]:
        for source in self.sources:
            positions = match_names(self.columns, source.columns)
            yield from source.chunks(
                {name: positions[name] for name in needed if name in positions}
            )
