"""`ClientData`."""

from __future__ import annotations

import copy
import functools
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from tfdata_kit.errors import UsageError, check_int, unknown_name

_PIECE_ROWS = 1024
DatasetFunction = Callable[[Any], tf.data.Dataset]


class ClientData:
    """A dataset for each client, under TensorFlow Federated's names. Elements are single rows.

    `from_arrays` and `from_dataset` make one from a table.

    Attributes:
        fingerprint: Tells ways of dividing the rows apart, where that is known.
    """

    fingerprint = 0

    def __init__(self, client_ids: Sequence[str], serializable_dataset_fn: DatasetFunction) -> None:
        self._ids = dict.fromkeys(client_ids)
        if not self._ids or len(self._ids) < len(client_ids):
            raise UsageError("There must be at least one client, and no id twice.")
        self.serializable_dataset_fn = serializable_dataset_fn

    @classmethod
    def from_clients_and_tf_fn(
        cls, client_ids: Sequence[str], serializable_dataset_fn: DatasetFunction
    ) -> ClientData:
        """The function gets an id, perhaps as a tensor, and must be traceable."""
        return ClientData(client_ids, serializable_dataset_fn)

    @property
    def client_ids(self) -> list[str]:
        return list(self._ids)

    @functools.cached_property
    def element_type_structure(self) -> Any:
        return self.create_tf_dataset_for_client(next(iter(self._ids))).element_spec

    def _known(self, client_id: str) -> str:
        if client_id not in self._ids:
            raise unknown_name("client", client_id, self._ids)
        return client_id

    def create_tf_dataset_for_client(self, client_id: str) -> tf.data.Dataset:
        return self.serializable_dataset_fn(self._known(client_id))

    def tensors_for_client(self, client_id: str, max_rows: int) -> Any:
        """All the client's rows as one batch. None if there are none, or more than `max_rows`."""
        # In pieces: tf.data sets room aside for a whole batch.
        pieces, rows = [], 0
        for piece in self.create_tf_dataset_for_client(client_id).batch(_PIECE_ROWS):
            pieces.append(piece)
            if (rows := rows + row_count(piece)) > max_rows:
                return None
        return tf.nest.map_structure(lambda *parts: tf.concat(parts, 0), *pieces) if rows else None

    def _shuffled_ids(self, seed: int | None) -> list[str]:
        ids = self.client_ids
        return [ids[i] for i in np.random.default_rng(seed).permutation(len(ids))]

    def create_tf_dataset_from_all_clients(self, seed: int | None = None) -> tf.data.Dataset:
        """Client after client, in a random order."""
        ids = [name.encode(errors="surrogateescape") for name in self._shuffled_ids(seed)]
        return tf.data.Dataset.from_tensor_slices(ids).flat_map(self.serializable_dataset_fn)

    def datasets(
        self, limit_count: int | None = None, seed: int | None = None
    ) -> Iterator[tf.data.Dataset]:
        """Of the clients in a random order."""
        return map(self.create_tf_dataset_for_client, self._shuffled_ids(seed)[:limit_count])

    def preprocess(self, preprocess_fn: Callable[[tf.data.Dataset], tf.data.Dataset]) -> ClientData:
        def dataset_of(client_id: Any) -> tf.data.Dataset:
            if tf.is_tensor(client_id):
                return preprocess_fn(self.serializable_dataset_fn(client_id))
            return preprocess_fn(self.create_tf_dataset_for_client(client_id))

        result = ClientData(self.client_ids, dataset_of)
        result.fingerprint = self.fingerprint
        return result

    def subset(self, client_ids: Sequence[str]) -> ClientData:
        part = copy.copy(self)
        ClientData.__init__(part, list(map(self._known, client_ids)), self.serializable_dataset_fn)
        return part

    @classmethod
    def train_test_client_split(
        cls, client_data: ClientData, num_test_clients: int, seed: int | None = None
    ) -> tuple[ClientData, ClientData]:
        """Both sides keep the clients' order. No test client is empty, nor all training ones."""
        candidates = filter(client_data.num_examples, client_data._shuffled_ids(seed))
        wanted = check_int("num_test_clients", num_test_clients, 1)
        chosen = [name for _, name in zip(range(wanted + 1), candidates, strict=False)]
        if len(chosen) <= wanted:
            raise UsageError(
                f"Only {len(chosen)} clients have rows, so {wanted} cannot be held out."
            )
        held_out, ids = set(chosen[:-1]), client_data.client_ids
        train = client_data.subset([name for name in ids if name not in held_out])
        return train, client_data.subset([name for name in ids if name in held_out])

    def num_examples(self, client_id: str) -> int:
        dataset = self.create_tf_dataset_for_client(client_id)
        known = int(dataset.cardinality())
        if known == tf.data.INFINITE_CARDINALITY:
            raise UsageError("A client's dataset must end. Use local_epochs instead of repeat().")
        return known if known >= 0 else int(dataset.reduce(0, lambda count, _: count + 1))

    def counts(self) -> dict[str, int]:
        return {name: self.num_examples(name) for name in self._ids}

    def labels_for_client(self, client_id: str) -> np.ndarray:
        spec = self.element_type_structure
        if not isinstance(spec, tuple):
            raise UsageError("These clients have no labels. Their elements must be (x, y).")
        labels = (
            self.create_tf_dataset_for_client(client_id).map(lambda _, y, *__: y).batch(_PIECE_ROWS)
        )
        return np.concatenate(
            [class_labels(y) for y in labels.as_numpy_iterator()] or [np.zeros(0)]
        )

    def label_counts(self) -> dict[str, Counter]:
        """For each client, its number of rows by label."""
        return {name: Counter(self.labels_for_client(name).tolist()) for name in self._ids}


def row_count(batch: Any) -> int:
    return int(tf.nest.flatten(batch)[0].shape[0])


def class_labels(y: Any) -> np.ndarray:
    """One for each row, also of a column or of one-hot rows."""
    labels = np.asarray(y)
    if labels.ndim not in (1, 2):
        raise UsageError("This needs one label a row, or one-hot rows.")
    return (
        labels if labels.ndim == 1 else labels[:, 0] if labels.shape[1] == 1 else labels.argmax(1)
    )
