"""`write` and `csv_to_tfrecord`."""

import contextlib
import functools
import itertools
import os
import re
import secrets
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from tfdata_kit.catalog.commits.opening import with_output
from tfdata_kit.convert import cluster
from tfdata_kit.convert.conversion import Conversion
from tfdata_kit.convert.parallel import Workers
from tfdata_kit.convert.report import Progress, Report
from tfdata_kit.errors import UsageError, warn_data
from tfdata_kit.io.filesystem import PathLike, normalize
from tfdata_kit.io.store_settings import NONCE, s3_options
from tfdata_kit.io.uris import untagged
from tfdata_kit.native.library import available_cores
from tfdata_kit.options.declarations import Options
from tfdata_kit.options.signature import with_keywords_of
from tfdata_kit.spelling import errors_spelled, for_python
from tfdata_kit.tables.batch import Notice
from tfdata_kit.tables.paths import expand_inputs
from tfdata_kit.tables.source import Source


@with_keywords_of(Options)
def csv_to_tfrecord(
    inputs: PathLike | Iterable[PathLike], output: PathLike, **keywords: Any
) -> Report:
    """Converts CSV, JSON lines, Parquet or Arrow files to TFRecord shards of `tf.train.Example`s.

    Every row is written once, in input order unless shuffled. The same input and options give the
    same bytes at any number of workers. Memory does not grow with the input, except for the
    distinct values of `vocab` columns. The output appears whole or not at all.

    The options are the flags of `tfdata-kit csv2tfrecord`; those left at None are detected.

    Args:
        inputs: Files, globs, directories, URIs, or "-" for stdin.
        output: The dataset's directory, on a disk or in an object store.
        {options}

    Returns:
        A `Report` of what was written, detected and dropped.

    Raises:
        DataError: The input is bad or ambiguous. The message says where, and what to do.
        UsageError: An option cannot be used as it is.

    Example:
        >>> with open("sales.csv", "w") as file:
        ...     for line in ["city;amount", "Oslo;3", "Lima;5"]:
        ...         print(line, file=file)
        >>> report = tk.csv_to_tfrecord("sales.csv", "sales")
        >>> report.rows, report.features
        (2, {'city': 'string', 'amount': 'int64'})
    """
    if not (isinstance(inputs, Source) or _are_paths(inputs := _settled(inputs))):
        other = next(itertools.filterfalse(_is_path, inputs)) if type(inputs) is list else inputs
        raise UsageError(
            f"inputs= takes paths, not {type(other).__name__}. For a table that is in memory, use "
            "tfdata_kit.write, or save it as Parquet or CSV."
        )
    return _reported(inputs, output, keywords)


@with_keywords_of(Options)
def write(data: Any, output: PathLike, **keywords: Any) -> Report:
    """Writes any table as a dataset, with the options and guarantees of `csv_to_tfrecord`.

    A frame keeps its values exactly, and `read_table` gives them back in their types. An array of
    two or more dimensions is a column of tensors.

    Args:
        data: A pandas or polars frame; an Arrow table, dataset or stream, such as a DuckDB result;
            a dict of arrays; an iterable of dicts, or of frames; or paths. What can be read only
            once waits in `TMPDIR`, not in memory.
        output: The dataset's directory, on a disk or in an object store.
        {options}

    Returns:
        A `Report` of what was written.

    Example:
        >>> tk.write({"image": np.zeros((10, 28, 28), np.uint8)}, "digits").features
        {'image': 'uint8[28, 28]'}
        >>> report = tk.write(table, "folded", folds=3, stratify="click")
        >>> tk.read_table("folded", split="fold0")["click"].to_pylist()
        [0, 1]
    """
    is_empty = type(data := _settled(data)) is list and not data
    return _reported({} if is_empty else data, output, keywords)


def _reported(data: Any, output: PathLike, keywords: dict[str, Any]) -> Report:
    with errors_spelled(for_python):
        report = convert(data, output, Options.of(keywords))
    report = report.spelled(for_python)
    for text in report.warnings:
        warn_data(text)
    return report


def convert(inputs: Any, output: PathLike, options: Options) -> Report:
    if not isinstance(output, str | bytes | os.PathLike):
        raise UsageError(f"output= takes the path of a directory, not {output!r}.")
    locate = functools.partial(_located, options=options, nonce=secrets.token_hex(8))
    (found, notices), path = _expand(inputs, locate, options), locate(output)
    if options.schema is not None:
        options.schema = normalize(options.schema, options.storage_options)
    notify = options.progress or (lambda _: None)
    waiting = Progress("Waiting for another run on this directory")
    own = contextlib.nullcontext(Workers(options.workers or available_cores(), options.executor))
    paths = [path, *(given for given in found if isinstance(given, str))]
    with cluster.connected(options.scheduler, paths) if options.scheduler else own as workers:
        return with_output(
            path,
            lambda opened: Conversion(opened, options, notify, workers).run(found, notices),
            lambda: notify(waiting),
        )


def _located(path: PathLike, options: Options, nonce: str) -> str:
    """Dask's workers may lack the `AWS_*` variables, so for them those become options too.

    They may serve others at the same time, so each run has a `nonce` of its own.
    """
    text = normalize(path, options.storage_options)
    if options.scheduler and re.match(r"s3a?://[^/?@]*(/|$)", untagged(text)):
        return normalize(text, s3_options(options.storage_options or {}) | {NONCE: nonce})
    return text


def _expand(
    inputs: Any, locate: Callable[[PathLike], str], options: Options
) -> tuple[Sequence[str | Source], list[Notice]]:
    if isinstance(inputs, Source):
        return [inputs], []
    if _are_paths(inputs := _settled(inputs)):
        return expand_inputs(map(locate, inputs if isinstance(inputs, list) else [inputs]))
    from tfdata_kit.tables.arrow.memory import memory_source  # Slow to import.

    return [memory_source(inputs, options)], []


def _is_path(value: Any) -> bool:
    return isinstance(value, str | bytes | os.PathLike)


def _are_paths(inputs: Any) -> bool:
    return all(map(_is_path, inputs)) if isinstance(inputs, list) else _is_path(inputs)


def _settled(data: Any) -> Any:
    """Any iterable of paths as a list. Of an iterator, only the first item may be looked at."""
    # Iterating over a table, a dict or an open file would make paths of its names or lines.
    marks = ("columns", "read", "schema")
    is_content = isinstance(data, Mapping) or any(hasattr(data, name) for name in marks)
    if (
        is_content
        or _is_path(data)
        or not isinstance(data, Iterable)
        or getattr(data, "ndim", 1) > 1
    ):
        return data
    first = list(itertools.islice(items := iter(data), 1))
    if all(map(_is_path, first)):
        return [*first, *items]
    return itertools.chain(first, items) if items is data else data
