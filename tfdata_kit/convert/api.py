"""`csv_to_tfrecord`."""

import contextlib
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import Executor
from typing import Any

from tfdata_kit.convert.conversion import Conversion
from tfdata_kit.convert.output_directory import locked_output
from tfdata_kit.convert.parallel import Workers, dask_workers
from tfdata_kit.convert.report import Progress, Report
from tfdata_kit.errors import UsageError, suggests_keywords, warn_data
from tfdata_kit.io.filesystem import PathLike, normalize
from tfdata_kit.options.declarations import Options
from tfdata_kit.spelling import errors_spelled, for_python
from tfdata_kit.tables.files import expand_inputs

Names = Sequence[str] | str


@suggests_keywords()
def csv_to_tfrecord(
    inputs: PathLike | Iterable[PathLike],
    output: PathLike,
    *,
    name: str = "train",
    shards: int | None = None,
    compression: str = "gzip",
    level: int | None = None,
    workers: int | None = None,
    overwrite: bool = False,
    columns: Names | None = None,
    types: Mapping[str, Any] | Names | None = None,
    pack: Mapping[str, Names] | Names | None = None,
    lists: Mapping[str, str] | Names | None = None,
    vocab: Names | None = None,
    schema: PathLike | None = None,
    allow_missing_columns: bool = False,
    separator: str | None = None,
    quote: str | None = '"',
    escapes: str | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
    time_format: Mapping[str, str] | str | None = None,
    na: Names | None = None,
    header: bool | None = None,
    names: Names | None = None,
    skip_rows: int | None = None,
    header_rows: int | None = None,
    skip_footer: int | None = None,
    pad_short_rows: bool = False,
    on_bad_row: str = "error",
    split: Mapping[str, float] | str | None = None,
    split_by: Names | None = None,
    split_at: Mapping[str, Any] | str | None = None,
    shuffle: bool = False,
    seed: int | None = None,
    partition_by_time: str | None = None,
    hourly: bool = False,
    progress: Callable[[Progress], None] | None = None,
    executor: Executor | None = None,
    scheduler: str | None = None,
) -> Report:
    """Converts CSV or Parquet files into TFRecord shards of `tf.train.Example`s.

    Every row is written once, in input order unless shuffled. The same input and options give the
    same bytes at any number of workers. Memory does not grow with the input, except for the
    distinct values of `vocab` columns. The output appears whole or not at all.

    The options are the flags of `tfdata-kit csv2tfrecord`; those left at None are detected.

    Args:
        inputs: Files, globs, directories, URIs, or "-" for stdin.
        output: The dataset's directory.
        name: The split to write. A new name adds a split under the directory's schema.
        shards: Shards for each split and partition. By default each has about 128 MB.
        compression: "gzip", "zlib" or "none".
        level: From 1, the fastest and the default, to 9, the smallest.
        workers: Threads. By default one for each core.
        overwrite: Whether a split that exists may be replaced.
        columns: The columns to keep, besides packed ones.
        types: Types by column, such as `{"zip": "string"}`. The key "*" covers all others.
        pack: Float vectors to make, such as `{"input_features": ["a", "b"]}`.
        lists: Columns that hold lists, with their separators, such as `{"genres": "|"}`.
        vocab: Columns whose values are counted, for `vocabulary`.
        schema: An earlier dataset whose features and types to use.
        allow_missing_columns: Whether a file may lack columns, whose values are then missing.
        separator: The character between cells.
        quote: The quote character; None if quotes are plain text.
        escapes: Where a backslash escapes the next character: "spark" for inside quotes, "mysql"
            for everywhere, or "none".
        encoding: Any text encoding that Python knows.
        decimal: The decimal mark, "." or ",".
        time_format: "day-first", "month-first", "compact", "unix-s", "unix-ms", "unix-us",
            "unix-ns" or a strptime pattern; or those by column.
        na: Further texts that mean a missing value, in text columns too.
        header: Whether the first row names the columns.
        names: Names for the columns, in order.
        skip_rows: Lines above the table.
        header_rows: Rows that the header takes. The first gives the names.
        skip_footer: Rows to drop from the end of each file.
        pad_short_rows: Whether a row may lack its last cells, which are then missing.
        on_bad_row: "error", or "skip" to keep such rows in a rejects file.
        split: Shares by split, such as `{"train": 0.8, "test": 0.2}`, dealt by a stable hash.
        split_by: The columns to hash instead of the whole row.
        split_at: A time column and its one or two cuts, such as `{"day": ["2024-06-01"]}`.
        shuffle: Whether to shuffle all rows, through the disk.
        seed: Of the shuffle; 0 by default.
        partition_by_time: A time column by which rows go into `YYYYMMDD/` directories.
        hourly: Whether those have an `HH/` directory for each hour.
        progress: Called now and then with the stage and the input bytes done.
        executor: Parses, encodes and compresses the chunks, `2 * workers` at a time. This process
            still reads the input and writes the output.
        scheduler: The address of a Dask cluster to use as the executor.

    Raises:
        DataError: The input is bad or ambiguous. The message says where, and what to do.
        UsageError: An option is.
    """
    arguments = locals()
    with errors_spelled(for_python):
        options = Options(**{field: arguments[field] for field in Options.__dataclass_fields__})
        report = convert(inputs, output, options, progress, executor=executor, scheduler=scheduler)
    report = report.spelled(for_python)
    for text in report.warnings:
        warn_data(text)
    return report


def convert(
    inputs: PathLike | Iterable[PathLike],
    output: PathLike,
    options: Options,
    progress: Callable[[Progress], None] | None,
    *,
    executor: Executor | None = None,
    scheduler: str | None = None,
) -> Report:
    if executor is not None and (scheduler or not isinstance(executor, Executor)):
        raise UsageError("executor= takes a concurrent.futures.Executor, and excludes scheduler=.")
    if progress and not callable(progress):
        raise UsageError(f"progress= takes a function, such as print, not {progress!r}.")
    if not isinstance(output, str | bytes | os.PathLike):
        raise UsageError(f"output= takes the path of a directory, not {output!r}.")
    paths, notices = expand_inputs(_paths(inputs))
    notify = progress or (lambda _: None)
    waiting = Progress("Waiting for another run on this directory")
    own = contextlib.nullcontext(Workers(options.worker_count, executor))
    with (
        dask_workers(scheduler) if scheduler else own as workers,
        locked_output(normalize(output), lambda: notify(waiting)) as directory,
    ):
        return Conversion(paths, directory, options, notify, workers).run(notices)


def _paths(inputs: Any) -> list[PathLike]:
    # Iterating over a table, a dict or an open file would make paths of its names or lines.
    is_content = isinstance(inputs, Mapping) or any(hasattr(inputs, a) for a in ("columns", "read"))
    is_many = isinstance(inputs, Iterable) and not isinstance(inputs, str | os.PathLike)
    paths = list(inputs) if is_many and not is_content else [inputs]
    for path in paths:
        if not isinstance(path, str | bytes | os.PathLike):
            raise UsageError(
                f"inputs= takes paths, not {type(path).__name__}. Save a table that is in memory "
                "as a Parquet or CSV file, and name that."
            )
    return paths
