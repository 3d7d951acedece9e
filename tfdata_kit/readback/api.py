"""`read_table`, `export_table`, `inspect` and `head`."""

from collections.abc import Sequence
from typing import Any

import pyarrow as pa

from tfdata_kit.catalog.selection import Selection, SplitNames
from tfdata_kit.errors import check_bool, check_int, suggests_keywords
from tfdata_kit.io.filesystem import PathLike, StorageOptions, normalize
from tfdata_kit.readback.exporting import Export
from tfdata_kit.readback.first_rows import Head
from tfdata_kit.readback.inspection import Inspection
from tfdata_kit.readback.rows import Rows
from tfdata_kit.readback.scan import TableScan
from tfdata_kit.readback.targets import Paths, Target, find_target
from tfdata_kit.spelling import errors_spelled, for_python

Columns = str | Sequence[str] | None


def _chosen(
    path: Paths,
    split: SplitNames,
    *,
    start: Any = None,
    end: Any = None,
    version: int | None = None,
    record_type: Any = None,
    storage_options: StorageOptions = None,
) -> tuple[Target, SplitNames, Selection]:
    selection = Selection.of(start, end, version)
    return find_target(path, split, selection, record_type, None, storage_options), split, selection


_KEYWORDS = tuple(_chosen.__kwdefaults__ or ())


@suggests_keywords(*_KEYWORDS)
@errors_spelled(for_python)
def read_table(
    path: Paths, split: SplitNames = None, columns: Columns = None, **keywords: Any
) -> pa.Table:
    """The rows of a dataset or of any record files, in stored order. Missing values are null.

    What `write` took from a frame comes back in its own types. Tensors are nested lists.

    Args:
        split: As in `load`: by default the only split, or else "train"; or a list of several.
        columns: Names or globs. By default all.
        **keywords: `start`, `end`, `version` and `storage_options`, as in `load`; and
            `record_type`, for files without a manifest whose type is not to be detected.
    """
    return TableScan(Rows.of(*_chosen(path, split, **keywords)), columns).table()


@suggests_keywords(*_KEYWORDS)
@errors_spelled(for_python)
def export_table(
    path: Paths,
    output: PathLike,
    split: SplitNames = None,
    columns: Columns = None,
    *,
    format: str | None = None,
    escape_formulas: bool = False,
    overwrite: bool = False,
    **keywords: Any,
) -> int:
    """Streams what `read_table` would give into a file that appears whole, and counts the rows.

    Args:
        output: Ends in .parquet, .csv or .jsonl. The last two may add .gz, .bz2 or .zst.
        format: "parquet", "csv" or "jsonl", if the name does not say.
        escape_formulas: Puts an apostrophe before CSV text that a spreadsheet would run.
    """
    export = Export(
        normalize(output, keywords.get("storage_options")),
        format,
        check_bool("escape_formulas", escape_formulas),
        check_bool("overwrite", overwrite),
    )
    return export.run(Rows.of(*_chosen(path, split, **keywords)), columns)


@suggests_keywords(*_KEYWORDS)
@errors_spelled(for_python)
def inspect(path: Paths, split: SplitNames = None, **keywords: Any) -> Inspection:
    """The features, statistics and typical values of every split. Arguments are `read_table`'s."""
    return Inspection.of(*_chosen(path, split, **keywords))


@suggests_keywords(*_KEYWORDS)
@errors_spelled(for_python)
def head(
    path: Paths, n: int = 5, *, split: SplitNames = None, columns: Columns = None, **keywords: Any
) -> Head:
    """The first `n` rows, to look at. The other arguments are `read_table`'s."""
    rows = Rows.first(check_int("n", n, 0), *_chosen(path, split, **keywords))
    return Head(TableScan(rows, columns).table())
