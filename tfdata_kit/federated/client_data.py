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
    """A dataset for each client, with the method names of TensorFlow Federated.

    Elements are single rows. `from_arrays` and `from_dataset` make one from a table.

    Args:
        client_ids: The clients' ids, which are distinct strings.
        serializable_dataset_fn: Takes an id, perhaps as a tensor, and returns that client's
            `tf.data.Dataset`. It must be traceable.

    Attributes:
        fingerprint: Tells ways of dividing the rows apart, where that is known.

    Example:
        >>> federated.ClientData(["ann", "cy"], lambda name: tf.data.Dataset.range(3)).counts()
        {'ann': 3, 'cy': 3}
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
        """Makes a `ClientData` of a function, under TensorFlow Federated's name for that.

        Args:
            client_ids, serializable_dataset_fn: As in `ClientData`.

        Example:
            >>> def letters(name):
            ...     return tf.data.Dataset.from_tensor_slices(tf.strings.bytes_split(name))
            >>> federated.ClientData.from_clients_and_tf_fn(["ann", "cy"], letters).counts()
            {'ann': 3, 'cy': 2}
        """
        return ClientData(client_ids, serializable_dataset_fn)

    @property
    def client_ids(self) -> list[str]:
        """The list of the clients' ids.

        Example:
            >>> clients.client_ids
            ['ann', 'bob', 'cy']
        """
        return list(self._ids)

    @functools.cached_property
    def element_type_structure(self) -> Any:
        """The `element_spec` of each client's dataset.

        Example:
            >>> x, y = clients.element_type_structure
            >>> x.shape.as_list(), x.dtype.name, y.dtype.name
            ([1], 'float32', 'int64')
        """
        return self.create_tf_dataset_for_client(next(iter(self._ids))).element_spec

    def _known(self, client_id: str) -> str:
        if client_id not in self._ids:
            raise unknown_name("client", client_id, self._ids)
        return client_id

    def create_tf_dataset_for_client(self, client_id: str) -> tf.data.Dataset:
        """Returns one client's rows as a `tf.data.Dataset`.

        Args:
            client_id: One of `client_ids`.

        Example:
            >>> rows = clients.create_tf_dataset_for_client("bob")
            >>> [(x.numpy().tolist(), int(y)) for x, y in rows]
            [([1.0], 0), ([2.0], 1)]
        """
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
        """Returns the rows of all clients as one `tf.data.Dataset`, client after client.

        Args:
            seed: Decides the clients' order, which is random.

        Example:
            >>> [int(x[0]) for x, y in clients.create_tf_dataset_from_all_clients(seed=0)]
            [1, 1, 2, 4, 1, 2]
        """
        ids = [name.encode(errors="surrogateescape") for name in self._shuffled_ids(seed)]
        return tf.data.Dataset.from_tensor_slices(ids).flat_map(self.serializable_dataset_fn)

    def datasets(
        self, limit_count: int | None = None, seed: int | None = None
    ) -> Iterator[tf.data.Dataset]:
        """Iterates over the clients' datasets, in a random order.

        Args:
            limit_count: The most clients to give. By default all.
            seed: Decides the order.

        Example:
            >>> sorted(len(dataset) for dataset in clients.datasets())
            [1, 2, 3]
        """
        return map(self.create_tf_dataset_for_client, self._shuffled_ids(seed)[:limit_count])

    def preprocess(self, preprocess_fn: Callable[[tf.data.Dataset], tf.data.Dataset]) -> ClientData:
        """Applies a function to each client's dataset.

        Args:
            preprocess_fn: Takes a `tf.data.Dataset`, and returns another.

        Returns:
            A new `ClientData`, with the same ids.

        Example:
            >>> clients.preprocess(lambda rows: rows.take(2)).counts()
            {'ann': 2, 'bob': 2, 'cy': 1}
        """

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
        """Sets some whole clients aside for testing, at random.

        Args:
            client_data: The clients to divide.
            num_test_clients: How many to set aside.
            seed: The same seed chooses the same clients.

        Returns:
            A `ClientData` for training and one for testing. Both keep the clients' order. No test
            client is empty, and at least one training client has rows.

        Example:
            >>> train, test = federated.ClientData.train_test_client_split(clients, 1, seed=0)
            >>> train.client_ids, test.client_ids
            (['ann', 'bob'], ['cy'])
        """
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
        """Returns each client's number of rows, by its id.

        Example:
            >>> clients.counts()
            {'ann': 3, 'bob': 2, 'cy': 1}
        """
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
        """Returns a `Counter` of each client's labels, by its id.

        Example:
            >>> clients.label_counts()["ann"]
            Counter({1: 2, 0: 1})
        """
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
