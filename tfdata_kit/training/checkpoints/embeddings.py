"""Finds the rows of a model's embeddings that belong to each column's ids, and where they were."""

import collections
import contextlib
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf

from tfdata_kit.errors import DataError, listing
from tfdata_kit.features.definition import Tensor
from tfdata_kit.features.encodings import Encoding
from tfdata_kit.features.id_changes import NEW, IdChange
from tfdata_kit.pipeline.runtime.private_tf import layers_of
from tfdata_kit.training import backends
from tfdata_kit.training.model_io import model_inputs


class Table(NamedTuple):
    """Attributes:
    starts: The columns whose id 0 is each of these rows.
    """

    layer: keras.layers.Embedding
    starts: dict[int, list[str]]

    @property
    def columns(self) -> set[str]:
        return {name for names in self.starts.values() for name in names}

    def earlier_rows(self, changes: Mapping[str, IdChange], earlier_count: int) -> np.ndarray:
        """For each row, the one that its value had in a table of `earlier_count`, or `NEW`."""
        count, starts = self.layer.input_dim, sorted(self.starts)
        own = [self._one_change(self.starts[start], changes) for start in starts]
        ends = np.add(starts, [len(change.earlier) for change in own])
        if (ends[:-1] > starts[1:]).any() or ends[-1] > count:
            raise self._refusal("is too small for their ids")
        growth = np.cumsum([0, *(len(c.earlier) - c.earlier_size for c in own)])
        is_packed = (ends[:-1] == starts[1:]).all()
        if count - earlier_count != growth[-1] or not (is_packed or growth[-1]):
            if count != earlier_count and len(own) > 1:
                raise self._refusal("has not grown by as many rows as they have ids")
            growth[:] = 0  # Each column has a fixed room.
        rows = np.full(count, NEW)
        rows[: starts[0]] = np.arange(starts[0])
        for start, end, grown, change in zip(starts, ends, growth, own, strict=False):
            rows[start:end] = np.where(change.earlier == NEW, NEW, change.earlier + start - grown)
        if count - earlier_count == growth[-1] != 0:  # Spare rows of the model's own follow.
            rows[ends[-1] :] = np.arange(ends[-1], count) - growth[-1]
        return np.where(rows < earlier_count, rows, NEW)

    def _one_change(self, columns: list[str], changes: Mapping[str, IdChange]) -> IdChange:
        first, *others = (changes[name] for name in columns)
        if not all(np.array_equal(first.earlier, other.earlier) for other in others):
            raise self._refusal("has the same rows for ids that have changed in different ways")
        return first

    def _refusal(self, problem: str) -> DataError:
        columns = [name for names in self.starts.values() for name in names]
        return DataError(
            f"the encoder has been refitted, and the embedding {self.layer.name!r} of "
            f"{listing(columns)} {problem}. Give each column its own Embedding, or add its offset "
            "inside the model; or keep the earlier encoder."
        )


def find_tables(model: keras.Model, tensors: Mapping[str, Tensor], x_spec: Any) -> list[Table]:
    """By calling the model on made-up ids, so it may be of any kind, and slice or shift them."""
    if not isinstance(x_spec, Mapping):
        return []
    columns, calls, _ = _probe(model, tensors, x_spec)
    count = 1 + 3 * len(columns)
    tables: dict[int, Table] = {}
    for layer, ids in calls:
        if ids.size % count == 0:
            zero, *others = ids.reshape(count, -1).astype(np.int64)
            for encoding, one, last in zip(columns, others[::3], others[2::3], strict=True):
                is_own = (one - zero == 1) & (last - zero == (encoding.size or 0) - 1)
                for start in set(zero[is_own].tolist()):
                    table = tables.setdefault(
                        id(layer), Table(layer, collections.defaultdict(list))
                    )
                    table.starts[start].append(encoding.name)
    return list(tables.values())


def used_otherwise(model: keras.Model, tensors: Mapping[str, Tensor], x_spec: Any) -> set[str]:
    """The columns whose ids change the output even when no embedding tells them apart."""
    columns, _, outputs = _probe(model, tensors, x_spec)
    arrays = map(keras.ops.convert_to_numpy, keras.tree.flatten(outputs))
    by_row = [a.astype(float) for a in arrays if a.shape[:1] == (1 + 3 * len(columns),)]
    return {
        encoding.name
        for at, encoding in enumerate(columns)
        for rows in (array[1 + 3 * at : 4 + 3 * at] for array in by_row)
        if not np.allclose(rows, rows[0], atol=1e-6, equal_nan=True)
    }


def _probe(
    model: keras.Model, tensors: Mapping[str, Tensor], x_spec: Any
) -> tuple[list[Encoding], list[tuple[Any, np.ndarray]], Any]:
    """The columns of ids, the calls of embeddings, and the outputs.

    Row 0 is all 0. Each column then has three: with its id 1, its commonest id, and its last.
    """
    columns = [e for tensor in tensors.values() for e in tensor.encodings if e.size]
    count = 1 + 3 * len(columns)
    x = {name: tf.gather(zeros, [0] * count) for name, zeros in backends.made_up(x_spec).items()}
    for name in tensors.keys() & x.keys():
        values, at = np.zeros((count, tensors[name].length or 1), x[name].dtype.as_numpy_dtype), 0
        for encoding in tensors[name].encodings:
            if encoding.size:
                row, last = 1 + 3 * columns.index(encoding), encoding.size - 1
                values[row : row + 3, at : at + encoding.width] = [[1], [min(2, last)], [last]]
            at += encoding.width
        if values.size == x[name].shape.num_elements():
            x[name] = tf.constant(values.reshape(x[name].shape))
    with _recording(model) as calls:
        inputs = backends.as_tensors(backends.for_model(model_inputs(model, x)))
        return columns, calls, model(inputs, training=False)


@contextlib.contextmanager
def _recording(model: keras.Model) -> Iterator[list[tuple[Any, np.ndarray]]]:
    """Each embedding that is called, with its ids. It looks up zeros, which any table has."""
    calls: list[tuple[Any, np.ndarray]] = []

    def recorder(layer: Any) -> Any:
        def call(ids: Any, *args: Any, **kwargs: Any) -> Any:
            calls.append((layer, keras.ops.convert_to_numpy(ids)))
            return type(layer).call(layer, keras.ops.zeros_like(ids), *args, **kwargs)

        return call

    layers = embeddings_of(model)
    for layer in layers:
        vars(layer)["call"] = recorder(layer)
    try:
        yield calls
    finally:
        for layer in layers:
            del vars(layer)["call"]


def embeddings_of(model: keras.Model) -> list[keras.layers.Embedding]:
    return [layer for layer in layers_of(model) if isinstance(layer, keras.layers.Embedding)]


def is_slot_of(slot: Any, weight: keras.Variable) -> bool:
    """An optimizer names its slots after their weight. Those that matter have a row for each."""
    is_named = slot.name.startswith(weight.path.replace("/", "_") + "_")
    return is_named and tuple(slot.shape[:1]) == tuple(weight.shape[:1])
