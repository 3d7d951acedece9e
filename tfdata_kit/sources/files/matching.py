"""`DynamicMatchingFilesDataset`."""

import glob
import itertools
import os
from typing import Any

import numpy as np
import tensorflow as tf

from tfdata_kit.catalog.patterns import expand_patterns
from tfdata_kit.catalog.selection import Selection
from tfdata_kit.catalog.snapshot import Snapshot
from tfdata_kit.errors import UsageError, warn_data
from tfdata_kit.io import filesystem, uris
from tfdata_kit.io.json_values import digest
from tfdata_kit.native.ops.python_callback import PythonCallback, Reply, Request
from tfdata_kit.native.records import Records
from tfdata_kit.pipeline.external_state import ExternalState
from tfdata_kit.pipeline.runtime.private_tf import WrappedDataset, graph_function
from tfdata_kit.pipeline.runtime.service_graph import all_at_once

# Each costs a listing of the pattern's directory.
_MOST_RANGES = 64


def known_path(value: Any, storage_options: filesystem.StorageOptions = None) -> str | None:
    """A path as text; None for a tensor whose value comes only when the graph runs."""
    if tf.is_tensor(value):
        if value.dtype != tf.string or value.shape.rank not in (0, None):
            raise UsageError(f"A file name must be one string, not {value!r}.")
        value = tf.get_static_value(value)
        if value is None:
            return None
        value = value.item() if hasattr(value, "item") else value
    if not isinstance(value, str | bytes | os.PathLike):
        raise UsageError(f"A file name must be a string or a path, not {value!r}.")
    return filesystem.normalize(os.fsdecode(value), storage_options)


def known_patterns(
    patterns: Any, storage_options: filesystem.StorageOptions = None
) -> list[str] | None:
    """One or many patterns as text; None for a tensor whose value is not known yet."""
    if tf.is_tensor(patterns):
        patterns = tf.get_static_value(patterns)
        if patterns is None:
            return None
    if isinstance(patterns, np.ndarray):
        patterns = patterns.ravel().tolist()
    every = patterns if isinstance(patterns, list | tuple) else [patterns]
    texts = [known_path(pattern, storage_options) for pattern in every]
    if "" in texts:
        raise UsageError("A pattern cannot be empty.")
    return None if None in texts else list(filter(None, texts))


def _match(request: Request) -> Reply:
    """The matches of a pattern from the name `low` up to `high`. An empty bound is open."""
    pattern, low, high = (uris.normalized(request.path(i)) for i in range(3))
    paths = _expand_from(request.settings["directory"], pattern, request.settings.get("version"))
    if not paths and not low:
        warn_data(f"No file matches {pattern!r}.")
    wanted = [path for path in paths if low <= path and (not high or path < high)]
    return Reply(Records.of(list(map(os.fsencode, wanted))))


def _expand_from(directory: str, pattern: str, version: int | None) -> list[str]:
    """A worker of the tf.data service has another working directory than the trainer."""
    snapshot = Snapshot(Selection(version=version))
    if directory == os.getcwd() or os.path.isabs(pattern) or filesystem.is_remote(pattern):
        return expand_patterns([pattern], None, snapshot)
    paths = expand_patterns([os.path.join(glob.escape(directory), pattern)], None, snapshot)
    return [path[len(directory) :].lstrip("/") for path in paths]


_MATCH = PythonCallback("match_files", _match)


def _ranges(pattern: str, version: int | None) -> list[list[bytes]]:
    """Divides all possible names at those that exist now, so the service can hand out files."""
    paths = _expand_from(os.getcwd(), pattern, version)
    # Names that come in another order, from nested directories, stay together.
    step = -(-len(paths) // _MOST_RANGES) if paths == sorted(paths) else len(paths)
    borders = ["", *(paths[step::step] if paths else ()), ""]
    return [list(map(os.fsencode, (pattern, *pair))) for pair in itertools.pairwise(borders)]


class DynamicMatchingFilesDataset(WrappedDataset):
    """A dataset of the names of the files that match each of some patterns in turn.

    Each pattern's files come in name order. A pattern is matched when its turn comes, so files that
    appear until then are found. One that matches nothing is skipped with a warning. The tf.data
    service gives each file to one worker.

    Args:
        patterns: A glob, or a list or tensor of globs.
        version, storage_options: As in `load`.

    Example:
        >>> names = tk.DynamicMatchingFilesDataset(["*.csv"])
        >>> rows = tk.export_table("clicks", "late.csv")
        >>> [name.numpy() for name in names]
        [b'late.csv']
    """

    def __init__(
        self,
        patterns: Any,
        *,
        version: int | None = None,
        storage_options: filesystem.StorageOptions = None,
    ) -> None:
        texts = known_patterns(patterns, storage_options)
        if texts is None:
            ranges = tf.pad(tf.reshape(patterns, [-1, 1]), [[0, 0], [0, 2]], constant_values="")
        else:
            rows = [row for text in texts for row in _ranges(text, version)]
            ranges = tf.reshape(tf.constant(rows, tf.string), [-1, 3])
        settings = {"directory": os.getcwd(), "version": version}

        @graph_function
        def match(names: tf.Tensor) -> tf.data.Dataset:
            matches = _MATCH(settings, names, tf.zeros([0], tf.int64))[0]
            return tf.data.Dataset.from_tensor_slices(matches)

        # As one element, the ranges are in a checkpoint, so it holds when more files have come.
        plan = all_at_once(tf.data.Dataset.from_tensor_slices(ranges))
        self.state = state = ExternalState(
            "file patterns", lambda: {"the checksum of the patterns": digest(texts)}
        )
        super().__init__(state.marked(plan.unbatch().flat_map(match)))
