"""Randomness that differs in each pass, repeats with a seed, and survives a checkpoint."""

import collections
import secrets
import threading
import weakref
from typing import Any, NamedTuple

import tensorflow as tf

from tfdata_kit.errors import check_int
from tfdata_kit.pipeline.external_state import ExternalState, Pieces
from tfdata_kit.pipeline.runtime import graph_mode, private_iterators, private_tf
from tfdata_kit.pipeline.runtime.cluster import current_cluster
from tfdata_kit.pipeline.runtime.private_tf import graph_function
from tfdata_kit.pipeline.runtime.service_graph import BY_CHANCE, safe_zip
from tfdata_kit.pipeline.scheduling import Schedule

# Where no index gives the size of records, a shuffle's window is counted in these.
_RECORDS_PER_WINDOW_BLOCK = 2048

# The two seeds of a series of passes, and the number of one of them.
PassKey = list[int]


class Shuffle(NamedTuple):
    seed: int | None
    window_blocks: int
    schedule: Schedule

    @property
    def window_records(self) -> int:
        return self.window_blocks * _RECORDS_PER_WINDOW_BLOCK


class PassCount(ExternalState):
    """How many passes a reshuffling dataset has begun.

    TensorFlow saves that only through a live iterator of it, and in a pass's last batches there
    is none. So this keeps one, which is never read.
    """

    uncacheable = "a step before it is random in each epoch, and a cache would repeat one"

    def __init__(self, dataset: tf.data.Dataset) -> None:
        super().__init__("random_order")
        self._keeper = iter(dataset) if tf.executing_eagerly() else None

    def version(self) -> object:
        return self.save()

    def save(self) -> Pieces:
        if self._keeper is None:
            return {}
        return {"passes": private_iterators.save_iterator(self._keeper)}

    def restore(self, state: Pieces) -> None:
        if self._keeper is not None:
            private_iterators.restore_iterator(self._keeper, state["passes"])


class KeyedPassCount(PassCount):
    """Of a `Dataset.random`, for which it is a plain number."""

    _known = (b"", 0)  # Taking the number out of a state is slower than getting that.

    def __init__(self, dataset: tf.data.Dataset) -> None:
        super().__init__(dataset)
        self.passes_read = 0
        self._read_keys: collections.deque[object] = collections.deque(maxlen=64)
        self._lock = threading.Lock()

    def on_read(self, key: object) -> None:
        """A source tells this of each read with a pass's key, if it can."""
        with self._lock:
            if key not in self._read_keys:
                self._read_keys.append(key)
                self.passes_read += 1

    def version(self) -> bytes:
        return super().save().get("passes", b"")

    @property
    def passes(self) -> int:
        if (state := self.version()) != self._known[0]:
            self._known = state, private_iterators.passes_begun(state)
        return self._known[1]

    @passes.setter
    def passes(self, passes: int) -> None:
        private_iterators.set_passes_begun(self._keeper, passes)
        self._read_keys.clear()

    def save(self) -> Pieces:
        return {} if self._keeper is None else {"count": b"%d" % self.passes}

    def restore(self, state: Pieces) -> None:
        if "count" not in state:  # Format 1
            super().restore(state)
        elif self._keeper is not None:
            self.passes = int(state["count"])


class PassKeys(private_tf.WrappedDataset):
    """An endless series of pairs of random numbers, and another in each pass.

    Attributes:
        seeds: In eager mode, those of all passes.
        is_from_cluster: Whether the second of them is made of the trainers' addresses.
        readers: How many iterators this package has seen made of it.
        repeaters: The tallies of those that repeat.
    """

    def __init__(self, seed: int | None) -> None:
        self.is_from_cluster, self.readers = False, 0
        self.repeaters: weakref.WeakSet[private_iterators.Tally] = weakref.WeakSet()
        if seed is not None:
            seed = check_int("seed", seed, -(2**63), 2**63 - 1)
        elif (cluster := current_cluster()).trainers > 1:
            # Auto-sharding deals out batches by number, so all workers must make the same ones.
            seed, self.is_from_cluster = cluster.seed, True
        draws = _draws_for_session(seed) if graph_mode.is_at_top() else _draws(seed)
        if tf.executing_eagerly():
            if not any(private_tf.seeds_of(draws)):  # TensorFlow would not tell what it chose.
                draws = _draws(secrets.randbits(31), BY_CHANCE)
            self.seeds = private_tf.seeds_of(draws)
        self.count = KeyedPassCount(draws)
        super().__init__(self.count.marked(draws).batch(2, True))

    def key(self, number: int) -> PassKey:
        return [*self.seeds, number]


def keys_of_pass(key: PassKey) -> tf.data.Dataset:
    """What `PassKeys` gives in that pass, whose own seeds are the pair of its number."""
    *seeds, number = key
    return _pairs(*_pairs(*seeds).skip(number).take(1).get_single_element())


def _pairs(seed: Any, seed2: Any) -> tf.data.Dataset:
    spec = tf.TensorSpec([], tf.int64)
    draws = tf.raw_ops.RandomDataset(
        seed=seed, seed2=seed2, output_types=[spec.dtype], output_shapes=[spec.shape]
    )
    return tf.data.experimental.from_variant(draws, spec).batch(2, True)


def pass_keys_of(dataset: tf.data.Dataset) -> list[PassKeys]:
    return [step for step in private_tf.upstream(dataset) if isinstance(step, PassKeys)]


def _draws(seed: int | None, name: str | None = None) -> tf.data.Dataset:
    return tf.data.Dataset.random(seed, rerandomize_each_iteration=True, name=name)


def _draws_for_session(seed: int | None) -> tf.data.Dataset:
    # In a function, the graph's seed would give every dataset the same one.
    own_seed = tf.compat.v1.get_seed(None)[1] if seed is None else seed
    spec = tf.TensorSpec([], tf.int64)
    return graph_mode.once_a_session(lambda: _as_if_counted(_draws(own_seed)), spec)


def _as_if_counted(dataset: tf.data.Dataset) -> tf.data.Dataset:
    """Begins the pass that `PassCount` takes for itself in eager mode."""
    iter(dataset)
    return dataset


def stock_shuffle(dataset: tf.data.Dataset, *args: Any, **kwargs: Any) -> tf.data.Dataset:
    def shuffle() -> tf.data.Dataset:
        return tf.data.Dataset.shuffle(dataset, *args, **kwargs)

    shuffled = shuffle()
    if graph_mode.is_at_top():  # Only inside a function does it take the op that eager mode has.
        same = graph_mode.when_run(lambda _: _as_if_counted(shuffle()))
        shuffled = private_tf.WrappedDataset(same, made_from=shuffled)
    return PassCount(shuffled).marked(shuffled)


def repeated(dataset: tf.data.Dataset, count: Any, name: str | None) -> tf.data.Dataset:
    """`repeat`, with live iterators of the pass keys for a stock checkpoint. See `PassCount`."""
    if keys := pass_keys_of(dataset):
        with_keys = safe_zip(dataset, *keys)
        dataset = with_keys.map(graph_function(lambda element, *_: element))
    return tf.data.Dataset.repeat(dataset, count, name)


def numbered(blocks: tf.data.Dataset, keys: tf.data.Dataset, first: int) -> tf.data.Dataset:
    """Pairs each block with a position: the pass's random key, and its first record's number."""

    @graph_function
    def step(position: tf.Tensor, pair: tuple[tf.Tensor, tf.Tensor]) -> Any:
        block, draws = pair
        key = tf.where(tf.equal(position[0], 0), tf.bitwise.bitwise_or(draws[0], 1), position[0])
        following = tf.stack([key, position[1] + tf.size(block, tf.int64)])
        return following, (block, tf.stack([key, position[1]]))

    return private_tf.scan(safe_zip(blocks, keys), tf.constant([0, first], tf.int64), step)


@graph_function
def permuted(values: tf.Tensor, key: tf.Tensor) -> tf.Tensor:
    draws = tf.random.stateless_uniform(tf.shape(values), key, dtype=tf.float64)
    return tf.gather(values, tf.argsort(draws))


def permuted_windows(
    blocks: tf.data.Dataset, keys: tf.data.Dataset, how: Shuffle
) -> tf.data.Dataset:
    """Shuffles the records within each stretch of `blocks`, by the next of the keys."""
    mixed = safe_zip(blocks.rebatch(how.window_records), keys).map(permuted)
    return how.schedule.prefetch(mixed, 1)
