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
    """Reads the rows of a dataset, or of any record files, into an Arrow table.

    The rows come in stored order, and missing values are null. What `write` took from a frame comes
    back in its own types. Tensors are nested lists.

    Args:
        path: A dataset's directory; or record files, as paths, globs or directories.
        split: The split to read, or a list of several. By default the only split, or else "train".
        columns: The columns to read, as names or globs. By default all.
        **keywords: `start`, `end`, `version` and `storage_options`, as in `load`; and
            `record_type`, for files without a manifest whose type is not to be detected.

    Returns:
        A `pyarrow.Table`.

    Example:
        >>> tk.read_table("clicks", columns=["user", "p*"]).slice(2, 2).to_pydict()
        {'user': ['ann', 'bob'], 'price': [4.0, 1.0]}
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
    """Writes the rows of a dataset to a Parquet, CSV or JSON lines file.

    The rows are those that `read_table` would give. They are streamed, and the file appears whole.

    Args:
        path, split, columns, **keywords: As in `read_table`.
        output: The file to write. Its name ends in .parquet, .csv or .jsonl, and the last two may
            add .gz, .bz2 or .zst.
        format: "parquet", "csv" or "jsonl", if the name does not say.
        escape_formulas: Puts an apostrophe before CSV text that a spreadsheet would run.
        overwrite: Replaces the file if it exists.

    Returns:
        The number of rows written.

    Example:
        >>> tk.export_table("clicks", "clicks.csv", columns=["item", "click"])
        6
        >>> with open("clicks.csv") as file:
        ...     file.read().split()[:3]
        ['item,click', '7,0', '8,1']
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
    """Describes the features, statistics and typical values of a dataset or of record files.

    Args:
        path, **keywords: As in `read_table`.
        split: The split to describe, or a list of several. By default every split.

    Returns:
        An object that displays as tables, in a terminal or a notebook. It has the number of
        `records`, the `schema` by feature name, each feature's `statistics` as a list with an entry
        for each of its positions, and `to_json()`.

    Example:
        >>> found = tk.inspect("clicks")
        >>> found.records, found.statistics["price"][0].max
        (6, 4.0)
    """
    return Inspection.of(*_chosen(path, split, **keywords))


@suggests_keywords(*_KEYWORDS)
@errors_spelled(for_python)
def head(
    path: Paths, n: int = 5, *, split: SplitNames = None, columns: Columns = None, **keywords: Any
) -> Head:
    """Shows the first rows of a dataset or of record files.

    Args:
        path, split, columns, **keywords: As in `read_table`.
        n: How many rows to read.

    Returns:
        An object that displays as a table, with long cells cut. Its `table` is a `pyarrow.Table` of
        the whole rows, and iterating over it gives each row as a dict.

    Example:
        >>> list(tk.head("clicks", 2, columns=["user", "item"]))
        [{'user': 'ann', 'item': 7}, {'user': 'ann', 'item': 8}]
    """
    rows = Rows.first(check_int("n", n, 0), *_chosen(path, split, **keywords))
    return Head(TableScan(rows, columns).table())
