"""`DynamicMatchingFilesDataset`."""

import os
import warnings
from typing import Any

import numpy as np
import tensorflow as tf

from tfdata_kit.errors import DataWarning, UsageError
from tfdata_kit.native.host import HostFunction, Reply, Request
from tfdata_kit.native.records import Records
from tfdata_kit.records.private_tf import WrappedDataset, graph_function
from tfdata_kit.sources.files import known_path
from tfdata_kit.storage.patterns import expand_patterns


def known_patterns(patterns: Any) -> list[str] | None:
    """One or many patterns as text; None for a tensor whose value is not known yet."""
    if tf.is_tensor(patterns):
        patterns = tf.get_static_value(patterns)
        if patterns is None:
            return None
    if isinstance(patterns, np.ndarray):
        patterns = patterns.ravel().tolist()
    texts = list(map(known_path, patterns if isinstance(patterns, list | tuple) else [patterns]))
    if "" in texts:
        raise UsageError("A pattern cannot be empty.")
    return None if None in texts else list(filter(None, texts))


def _match(request: Request) -> Reply:
    names = [os.fsencode(path) for path in expand_patterns([request.path(0)])]
    if not names:
        warnings.warn(f"No file matches {request.path(0)!r}.", DataWarning, stacklevel=1)
    return Reply(Records.of(names))


_MATCH = HostFunction("match_files", _match)


class DynamicMatchingFilesDataset(WrappedDataset):
    """The names of the files that match each pattern in turn, each pattern's in name order.

    A pattern is matched only when its turn comes, so files that appear until then are found. One
    that matches nothing is skipped with a warning.
    """

    def __init__(self, patterns: Any) -> None:
        texts = known_patterns(patterns)
        vector = (
            tf.reshape(patterns, [-1])
            if texts is None
            else tf.constant(list(map(os.fsencode, texts)), tf.string)
        )

        @graph_function
        def match(pattern: tf.Tensor) -> tf.data.Dataset:
            names = _MATCH({}, pattern[None], tf.zeros([0], tf.int64))[0]
            return tf.data.Dataset.from_tensor_slices(names)

        super().__init__(tf.data.Dataset.from_tensor_slices(vector).flat_map(match))
