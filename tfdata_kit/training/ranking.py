"""`ranking_candidates`: each test row among fixed negatives, for hit rate and NDCG."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tfdata_kit.catalog.description import Description
from tfdata_kit.catalog.manifest import read_manifest
from tfdata_kit.catalog.schema import FLOAT_TYPES, TIME_UNITS, Feature
from tfdata_kit.errors import (
    DataError,
    UsageError,
    check_int,
    counted,
    suggests_keywords,
    unknown_name,
    warn_data,
)
from tfdata_kit.features.encoder import Encoder
from tfdata_kit.io.filesystem import PathLike, StorageOptions
from tfdata_kit.native import arrays
from tfdata_kit.readback.api import read_table
from tfdata_kit.tables.arrow.values import is_list, list_lengths

_ROWS_AT_ONCE = 1 << 16
_DTYPES = {name: name for name in ("float32", "float64", "string")}


class Candidates:
    """A group for each test row: its own item first, and then the negatives.

    Attributes:
        users: Each group's.
        items: `[groups, 1 + negatives]`.
    """

    def __init__(
        self,
        rows: pa.Table,
        user: str,
        catalogue: pa.Table,
        chosen: np.ndarray,
        description: Description,
    ) -> None:
        self._description = description
        self._rows, self._user, self._catalogue, self._chosen = rows, user, catalogue, chosen

    def __len__(self) -> int:
        return len(self._chosen)

    def __repr__(self) -> str:
        return f"<Candidates: {counted(len(self), 'group')} of {self._chosen.shape[1]:,}>"

    @property
    def users(self) -> np.ndarray:
        return self._rows[self._user].to_numpy()

    @property
    def items(self) -> np.ndarray:
        return self._catalogue.column(0).to_numpy()[self._chosen]

    def tables(self) -> Iterator[pa.Table]:
        """Whole groups, with a row for each candidate: the test row, with that item's columns."""
        size = self._chosen.shape[1]
        for start in range(0, len(self), step := max(_ROWS_AT_ONCE // size, 1)):
            chosen = self._chosen[start : start + step]
            rows = self._rows.take(np.repeat(np.arange(start, start + len(chosen)), size))
            items = self._catalogue.take(chosen.ravel())
            yield pa.table(
                {n: (items if n in items.column_names else rows)[n] for n in rows.column_names}
            )

    def evaluate(
        self,
        model: Callable[[Any], Any],
        k: int = 10,
        *,
        encode: Encoder | None = None,
        stack: bool = False,
    ) -> dict[str, float]:
        """Scores every candidate with a model, and measures how well the true items rank.

        Args:
            model: A Keras model, or any function from a dict of arrays to a score for each row.
            k: The lowest rank that counts as a hit.
            encode, stack: As in `load`. Without an encoder, the model gets the columns as `load`
                gives them by default.

        Returns:
            The result of `metrics`.

        Example:
            >>> report = tk.write({"user": [1, 2], "item": [7, 8]}, "events", name="test")
            >>> candidates = tk.ranking_candidates("events", "user", "item", negatives=1)
            >>> candidates.evaluate(lambda x: x["item"], k=1)  # Right for user 2 only.
            {'hit_rate': 0.5, 'ndcg': 0.5}
        """
        if stack and not encode:
            raise UsageError("stack= needs encode= here. Without one, stack x in a function.")
        scores = []
        for table in self.tables():
            x = encode(table, stack=stack) if encode else self._as_loaded(table)
            scores.append(np.asarray(_scores(model, x), np.float64).ravel())
        return self.metrics(np.concatenate(scores), k)

    def _as_loaded(self, table: pa.Table) -> dict[str, np.ndarray]:
        schema, statistics = self._description.schema, self._description.overall
        return {
            name: _filled(
                schema[name], table[name].combine_chunks(), statistics[name][0].max_length
            )
            for name in table.column_names
        }

    def metrics(self, scores: Any, k: int = 10) -> dict[str, float]:
        """Measures how well the true items rank by scores of your own.

        Args:
            scores: A score for each of `items`, in its shape or flat. The highest ranks first, and
                a tie counts against the true item.
            k: The lowest rank that counts as a hit.

        Returns:
            A dict of the mean `hit_rate` and `ndcg` at `k`.

        Example:
            >>> report = tk.write({"user": [1, 2], "item": [7, 8]}, "events", name="test")
            >>> candidates = tk.ranking_candidates("events", "user", "item", negatives=1)
            >>> candidates.metrics([[0.9, 0.1], [0.5, 0.5]], k=1)
            {'hit_rate': 0.5, 'ndcg': 0.5}
        """
        k, scores = check_int("k", k, 1), np.asarray(scores, np.float64)
        if scores.shape not in (self._chosen.shape, (size := self._chosen.size,), (size, 1)):
            raise UsageError(
                f"Each candidate needs one score, in the shape {self._chosen.shape} or flat; these "
                f"have the shape {scores.shape}."
            )
        if count := int(np.isnan(scores).sum()):
            raise DataError(f"{count:,} of the scores are NaN, which has no rank.")
        scores = scores.reshape(self._chosen.shape)
        ranks = (scores >= scores[:, :1]).sum(axis=1)
        gains = (ranks <= k) / np.log2(ranks + 1)
        return {"hit_rate": float((ranks <= k).mean()), "ndcg": float(gains.mean())}


def _filled(feature: Feature, column: pa.Array, longest: int | None) -> np.ndarray:
    """Gaps and padding are 0, or empty text."""
    shape = [size or longest or 1 for size in (feature.tensor or feature).shape]
    width = math.prod(shape)
    lengths = list_lengths(column) if feature.is_list else arrays.presence(column) * width
    while is_list(column.type):
        column = column.flatten()
    if feature.type in TIME_UNITS:
        column = column.cast(pa.timestamp(TIME_UNITS[feature.type]))
    if not feature.tensor and column.type != pa.binary():
        column = column.cast(_DTYPES.get(feature.type, "int64"), safe=False)
    values = column.drop_null().to_numpy(zero_copy_only=False)
    if feature.type in FLOAT_TYPES:
        values = np.where(np.isnan(values), 0, values)
    result = np.full((len(lengths), width), 0 if feature.has_numbers else "", values.dtype)
    result[np.arange(width) < lengths[:, None]] = values
    return result.reshape(-1, *shape)


def _scores(model: Any, x: dict[str, np.ndarray]) -> Any:
    if not hasattr(model, "predict_on_batch"):
        return model(x)
    import tensorflow as tf

    from tfdata_kit.training.backends import for_model
    from tfdata_kit.training.model_io import input_names, model_inputs

    names = set(input_names(model) or ())
    wanted = names if names and names <= x.keys() else x
    inputs = model_inputs(model, {n: tf.constant(x[n]) for n in x if n in wanted})
    return model.predict_on_batch(for_model(inputs))


@suggests_keywords()
def ranking_candidates(
    path: PathLike,
    user: str,
    item: str,
    *,
    split: str = "test",
    negatives: int = 100,
    seed: int = 0,
    label: str | None = None,
    item_features: Sequence[str] = (),
    storage_options: StorageOptions = None,
) -> Candidates:
    """Puts each test row's item among random negatives, to measure hit rate and NDCG.

    Each positive row of the split gets distinct negatives. They are drawn evenly from the dataset's
    items, outside the user's positives in every split. The split's rows, and these columns of all
    rows, are held in memory.

    Args:
        path: A converted dataset's directory.
        user, item: The columns that identify the user and the item.
        split: The split whose rows are ranked.
        negatives: How many negatives each row gets.
        seed: The same seed draws the same negatives.
        label: Rows in which it is above 0 are positives. By default all are.
        item_features: Columns that belong to the item, and so change with it. They are taken from
            its first row. The others stay those of the test row.
        storage_options: As in `load`.

    Returns:
        `Candidates`, with a group for each row: its own item first, and then the negatives. Its
        `users` has each group's user, and its `items` has the shape `[groups, 1 + negatives]`.

    Example:
        >>> row = {"user": "bob", "item": 7, "price": 1, "click": 1}
        >>> report = tk.write([row], "clicks", name="test")
        >>> candidates = tk.ranking_candidates("clicks", "user", "item", negatives=1)
        >>> candidates.users.tolist(), candidates.items.tolist()  # Bob has had all items but 9.
        (['bob'], [[7, 9]])
    """
    negatives, seed = check_int("negatives", negatives, 1), check_int("seed", seed, 0, 2**32 - 1)
    manifest = read_manifest(path, storage_options=storage_options)
    keywords: dict[str, Any] = {"version": manifest.version, "storage_options": storage_options}
    own = [item, *([item_features] if isinstance(item_features, str) else item_features or ())]
    for given in (name for name in (user, *own, label or user) if name not in manifest.schema):
        raise unknown_name("column", given, manifest.schema)
    if user in own:
        raise UsageError(f"{user!r} cannot be both the user and of the item.")
    every = read_table(
        path, sorted(manifest.splits), [user, *own, *filter(None, [label])], **keywords
    )
    for name in (user, item, label):
        if name and pa.types.is_nested(every[name].type):
            raise UsageError(f"{name!r} must have one value a row.")
    every = every.filter(every[item].is_valid())
    users, items = (pc.unique(every[name]).drop_null().sort() for name in (user, item))
    rows = _positives(read_table(path, split, **keywords), label)
    if lacking := len(rows) - len(rows := _complete(rows, user, item)):
        warn_data(f"Left out {counted(lacking, 'row')} of {split!r} without a user or an item.")
    if not len(rows):
        raise DataError(f"The split {split!r} has no positive row to rank.")

    def numbered(table: pa.Table) -> list[np.ndarray]:
        pairs = ((user, users), (item, items))
        return [pc.index_in(table[n], known).to_numpy().astype(np.int64) for n, known in pairs]

    liked_by, liked = numbered(_complete(_positives(every, label), user, item))
    pairs, (tested, truth) = np.unique(liked_by * len(items) + liked), numbered(rows)
    starts = np.searchsorted(pairs, np.arange(len(users) + 1) * len(items))
    free = len(items) - np.diff(starts)[tested]
    if free.min() < negatives:
        raise DataError(
            f"The user {users[tested[free.argmin()]].as_py()!r} has only {free.min():,} of "
            f"{len(items):,} items outside their positives. Pass negatives= with no more than that."
        )
    # Less its place among its user's, a positive counts the free items before it.
    skips = pairs - (np.arange(len(pairs)) - starts[pairs // len(items)])
    chosen, random = np.empty((len(rows), 1 + negatives), np.int32), np.random.RandomState(seed)
    chosen[:, 0] = truth
    for start in range(0, len(rows), step := max(_ROWS_AT_ONCE // negatives, 1)):
        some = slice(start, start + step)
        ranks, owners = _distinct(free[some], negatives, random), tested[some, None]
        passed = np.searchsorted(skips, owners * len(items) + ranks, "right") - starts[owners]
        chosen[some, 1:] = ranks + passed
    catalogue = every.select(list(dict.fromkeys(own))).take(
        pc.index_in(items, every[item].combine_chunks())
    )
    return Candidates(
        rows.drop_columns([label] if label else []),
        user,
        catalogue,
        chosen,
        Description.of_manifest(manifest),
    )


def _positives(rows: pa.Table, label: str | None) -> pa.Table:
    if label is None:
        return rows
    if rows[label].type in (pa.string(), pa.binary()):
        raise UsageError(f"The label {label!r} must be a number.")
    return rows.filter(pc.greater(rows[label].cast(pa.float64(), safe=False), 0))


def _complete(rows: pa.Table, user: str, item: str) -> pa.Table:
    return rows.filter(pc.and_(rows[user].is_valid(), rows[item].is_valid()))


def _distinct(limits: np.ndarray, count: int, random: np.random.RandomState) -> np.ndarray:
    """For each limit, so many numbers below it. NumPy never changes `RandomState`'s draws."""
    drawn = (random.random_sample((len(limits), count)) * limits[:, None]).astype(np.int64)
    for row in np.flatnonzero(limits < 2 * count):  # Redrawing would take long.
        drawn[row] = random.permutation(limits[row])[:count]
    while True:
        drawn.sort(axis=1)
        rows, places = np.nonzero(drawn[:, 1:] == drawn[:, :-1])
        if not len(rows):
            return drawn
        drawn[rows, places] = random.random_sample(len(rows)) * limits[rows]
