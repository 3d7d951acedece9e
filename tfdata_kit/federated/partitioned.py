"""`ClientData` of a table that a partitioner has divided."""

import copy
import dataclasses
import functools
import mmap
import tempfile
import zlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from tfdata_kit.catalog import shards
from tfdata_kit.catalog.description import Description
from tfdata_kit.catalog.manifest import Manifest, read_manifest
from tfdata_kit.errors import UsageError, check_number, counted, listing, unknown_name, warn_data
from tfdata_kit.federated.client_data import ClientData, class_labels
from tfdata_kit.federated.partitioners import Iid, Partitioner
from tfdata_kit.formats.record_types import PbType
from tfdata_kit.io import filesystem
from tfdata_kit.io.atomic import explaining_full_disk
from tfdata_kit.pipeline.batches.gaps import having, required_names
from tfdata_kit.pipeline.batches.layout import BatchLayout
from tfdata_kit.pipeline.batches.options import BatchOptions
from tfdata_kit.pipeline.runtime.private_tf import graph_function
from tfdata_kit.training.loading import load

_ROWS_IN_FINGERPRINT = 16
_ROWS_AT_ONCE = 4096

_Fetch = Callable[[np.ndarray], list[np.ndarray]]


class PartitionedData(ClientData):
    """Clients that each own some rows of one table.

    Args:
        fetch: Gives the arrays of some rows.
        finish: Makes a batch of those, in a graph too.
    """

    def __init__(
        self,
        rows: dict[str, np.ndarray],
        fetch: _Fetch,
        finish: Callable[..., Any],
        labels: Callable[[], np.ndarray],
    ) -> None:
        self._rows, self._fetch, self._finish = rows, fetch, finish
        self._labels = functools.cache(labels)
        total = sum(map(len, rows.values()))
        samples = fetch(np.linspace(0, total - 1, _ROWS_IN_FINGERPRINT, dtype=np.int64))
        content = zlib.crc32(repr([array.tolist() for array in samples]).encode())
        self.fingerprint = functools.reduce(
            lambda crc, own: zlib.crc32(own.data, crc + 1), rows.values(), content
        )
        super().__init__(list(rows), graph_function(self._dataset_of))

    def _batch(self, rows: np.ndarray) -> Any:
        return self._finish(*map(_tensor, self._fetch(rows)))

    def _dataset_of(self, client_id: Any) -> tf.data.Dataset:
        if not tf.is_tensor(client_id):
            return tf.data.Dataset.from_tensor_slices(self._batch(self._rows[client_id]))
        models = self._fetch(np.zeros(0, np.int64))
        types = [tf.as_dtype(model.dtype) for model in models]

        def fetch(name: bytes) -> list[np.ndarray]:
            return self._fetch(self._rows[name.decode(errors="surrogateescape")])

        arrays = tf.nest.flatten(tf.numpy_function(fetch, [client_id], types, stateful=False))
        shaped = [
            tf.ensure_shape(a, (None, *m.shape[1:])) for a, m in zip(arrays, models, strict=True)
        ]
        return tf.data.Dataset.from_tensor_slices(self._finish(*shaped))

    def tensors_for_client(self, client_id: str, max_rows: int) -> Any:
        rows = self._rows[self._known(client_id)]
        return self._batch(rows) if 0 < len(rows) <= max_rows else None

    def hold_out(self, share: float, seed: int = 0) -> tuple[ClientData, ClientData]:
        """Sets aside a random fraction of each client's rows, such as for testing.

        The results of `from_dataset` and `from_arrays` have this method, before any `preprocess`.

        Args:
            share: The fraction to set aside, from 0 to 1. It is rounded to whole rows.
            seed: The same seed chooses the same rows.

        Returns:
            The same clients twice: without those rows, and with only those.

        Example:
            >>> train, test = clients.hold_out(0.4)
            >>> train.counts(), test.counts()
            ({'ann': 2, 'bob': 1, 'cy': 1}, {'ann': 1, 'bob': 1, 'cy': 0})
        """
        share, random = check_number("share", share, 0, 1), np.random.default_rng(seed)
        sides = [copy.copy(self), copy.copy(self)]
        rows = {name: self._rows[name] for name in self.client_ids}
        is_held = {
            n: random.permutation(len(own)) < round(share * len(own)) for n, own in rows.items()
        }
        for side, holds in zip(sides, (False, True), strict=True):
            side._rows = {name: own[is_held[name] == holds] for name, own in rows.items()}
            side.serializable_dataset_fn = graph_function(side._dataset_of)
            side.fingerprint = zlib.crc32(repr((share, seed, holds)).encode(), self.fingerprint)
        return sides[0], sides[1]

    def num_examples(self, client_id: str) -> int:
        return len(self._rows[self._known(client_id)])

    def labels_for_client(self, client_id: str) -> np.ndarray:
        return self._labels()[self._rows[self._known(client_id)]]


def _tensor(array: np.ndarray) -> tf.Tensor:
    return tf.convert_to_tensor(array, tf.as_dtype(array.dtype))


def _check_scalar(column: str, is_scalar: bool) -> None:
    if not is_scalar:
        raise UsageError(f"{column!r} has several values a row, so it cannot name a client.")


def from_arrays(x: Any, y: Any = None, partitioner: Partitioner | None = None) -> PartitionedData:
    """Divides the rows of arrays among clients.

    The arrays are not copied, and may be memory-mapped.

    Args:
        x: An array with an entry for each row; or a dict of such arrays, as `ByColumn` needs.
        y: The labels. With them, a client's rows are `(x, y)`.
        partitioner: A `Partitioner`, which gives each row to a client. Without one, there is one
            client.

    Returns:
        A `ClientData`, which has the method `hold_out` too.

    Example:
        >>> x, y = np.array([0.5, 1.5, 2.5]), np.array([0, 1, 1])
        >>> by_label = federated.from_arrays(x, y, federated.OneLabel())
        >>> [(float(x), int(y)) for x, y in by_label.create_tf_dataset_for_client("1")]
        [(1.5, 1), (2.5, 1)]
    """
    partitioner = partitioner or Iid(1)
    x = dict(x) if isinstance(x, Mapping) else x if isinstance(x, tuple) else np.asarray(x)
    table = x if y is None else (x, y if isinstance(y, dict) else np.asarray(y))
    if isinstance(x, dict):
        x.update({name: np.asarray(column) for name, column in x.items()})
    arrays = [np.asarray(array) for array in tf.nest.flatten(table)]
    arrays = [array.astype(object) if array.dtype.kind in "SU" else array for array in arrays]
    if len(sizes := {len(array) for array in arrays}) > 1 or sizes == {0}:
        raise UsageError(f"The arrays need one number of rows above 0, but have {sorted(sizes)}.")

    def labels() -> np.ndarray:
        if y is None:
            raise UsageError("This needs the labels, y.")
        return class_labels(y)

    if (column := partitioner.column) is None:
        keys = labels() if partitioner.needs_keys else np.arange(len(arrays[0]))
    elif isinstance(x, dict) and column in x:
        _check_scalar(column, x[column].size == len(x[column]))
        keys = class_labels(x[column])
    else:
        raise unknown_name("column of x", column, x if isinstance(x, dict) else [])
    return PartitionedData(
        partitioner.partition(keys),
        lambda rows: [array[rows] for array in arrays],
        lambda *tensors: tf.nest.pack_sequence_as(table, tensors),
        labels,
    )


def from_dataset(
    path: filesystem.PathLike,
    partitioner: Partitioner,
    *,
    split: str | None = None,
    require: str | Sequence[str] | None = None,
    **layout: Any,
) -> PartitionedData:
    """Divides the rows of a converted dataset among clients.

    The records are decompressed once, into one temporary file; memory holds 32 bytes a row.
    `TMPDIR` chooses the disk.

    Args:
        path: The dataset's directory.
        partitioner: A `Partitioner`, which gives each row to a client.
        split: By default the only split, or else "train".
        require: Gives no client the rows in which one of these features is missing, as in
            `tfdata_kit.load`. A warning counts them.
        **layout: What a row holds, as `tfdata_kit.load` takes it: `label`, `features`, `stack` and
            so on. With `encode=`, text columns become ids.

    Returns:
        A `ClientData`, which has the method `hold_out` too.

    Example:
        >>> federated.from_dataset("clicks", federated.ByColumn("item"), label="click").counts()
        {'7': 3, '8': 2, '9': 1}
    """
    manifest, options = read_manifest(path), BatchOptions.of(layout)
    split, required = manifest.choose_split(split), required_names(require)
    description = Description.of_manifest(manifest, split)
    description = dataclasses.replace(description, is_filtered=bool(required))
    batch_layout = BatchLayout(PbType.TF_EXAMPLE, description, options)
    label = batch_layout.options.label
    if not (total := manifest.splits[split].records):
        raise UsageError(f"The split {split!r} has no rows.")

    def column(name: Any) -> np.ndarray:
        if not isinstance(name, str):
            raise UsageError("This needs label=, with one feature's name.")
        same_rows: dict[str, Any] = {"split": split, "version": manifest.version, "shard_num": 1}
        batches = load(path, features=[name], batch_size=2**16, **same_rows)
        return np.concatenate([class_labels(b[name]) for b in batches.as_numpy_iterator()])[kept]

    key = partitioner.column or label
    if partitioner.column in description.schema:
        _check_scalar(str(key), not description.schema[str(key)].shape)
        if key not in required and (gaps := description.own[str(key)][0].missing):
            raise UsageError(
                f"{key!r} is missing in {counted(gaps, 'row')}, which no client would own. "
                f"Leave them out with require={key!r}."
            )
    fetch = _record_store(manifest, split)
    kept = _rows_having(required, description, fetch, total) if required else np.arange(total)
    rows = partitioner.partition(column(key) if partitioner.needs_keys else np.arange(len(kept)))
    finish = tf.function(
        graph_function(lambda records: batch_layout.parse(records, False, True)),
        input_signature=[tf.TensorSpec([None], tf.string)],
    )
    return PartitionedData(rows, lambda own: fetch(kept[own]), finish, lambda: column(label))


def _rows_having(
    names: list[str], description: Description, fetch: _Fetch, total: int
) -> np.ndarray:
    has_all = having(names, description, PbType.TF_EXAMPLE, True)
    parts = np.split(np.arange(total), range(_ROWS_AT_ONCE, total, _ROWS_AT_ONCE))
    kept = np.flatnonzero(np.concatenate([has_all(tf.constant(*fetch(own))) for own in parts]))
    if not len(kept):
        raise UsageError(f"No row has {listing(names)}.")
    if lacking := total - len(kept):
        warn_data(f"Left out {counted(lacking, 'row')} without {listing(names)}.")
    return kept


def _record_store(manifest: Manifest, split: str) -> _Fetch:
    sizes = [np.zeros(1, np.int64)]
    elsewhere = explaining_full_disk(tempfile.gettempdir(), lambda: "TMPDIR chooses another disk.")
    with elsewhere, tempfile.TemporaryFile() as file:
        for records in shards.iter_split(manifest, split):
            file.write(b"".join(records))
            sizes.append(records.sizes.copy())
        file.write(b"\0")  # An empty file cannot be mapped.
        file.flush()
        data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    borders = np.cumsum(np.concatenate(sizes))

    def fetch(rows: np.ndarray) -> list[np.ndarray]:
        spans = map(slice, borders[rows].tolist(), borders[rows + 1].tolist())
        return [np.array([data[span] for span in spans], object)]

    return fetch
