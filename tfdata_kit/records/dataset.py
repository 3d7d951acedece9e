"""`RecordDataset`: single records to its users, blocks of records inside."""

from __future__ import annotations

import contextlib
import contextvars
import dataclasses
import functools
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import tensorflow as tf

from tfdata_kit.errors import UsageError, check_int
from tfdata_kit.records.batch_layout import BatchLayout, BatchOptions
from tfdata_kit.records.fields import Fields
from tfdata_kit.records.private_tf import graph_function
from tfdata_kit.records.stages import CountedDataset, Stage
from tfdata_kit.storage.description import Description
from tfdata_kit.storage.filesystem import PathLike
from tfdata_kit.storage.inferred_schema import stated_description
from tfdata_kit.storage.record_types import PbType

# For records that a stock method has taken out of their blocks.
RECORDS_PER_BLOCK = 1024
_BATCHES_AHEAD = 8
# Where no index gives the size of records, a shuffle's window is counted in these.
_RECORDS_PER_WINDOW_BLOCK = 2048


@dataclass(frozen=True)
class RecordInfo:
    """What is known of a dataset's records.

    Attributes:
        describe: May have to read some records, unless `has_manifest`.
        checked: They come from our own reader or transforms, so ops need not validate them.
        replayable: False for a stream, which can be read only once and may wait.
    """

    record_type: PbType
    describe: Callable[[], Description] | None = None
    checked: bool = False
    has_manifest: bool = False
    replayable: bool = True
    fields: Fields = Fields()
    stages: tuple[Stage, ...] = ()

    def described_by(self, describe: Callable[[], Description]) -> RecordInfo:
        return dataclasses.replace(self, describe=describe)


@dataclass
class Trace:
    """Lets the record operations inside a `map` or `filter` talk to its dataset.

    Attributes:
        rewrites: In a filter, edits to make to the records that it keeps.
    """

    info: RecordInfo
    rewrites: list[Callable[[tf.Tensor], tf.Tensor]] | None = None


tracing: contextvars.ContextVar[Trace | None] = contextvars.ContextVar("tracing", default=None)


@contextlib.contextmanager
def _traced(trace: Trace) -> Iterator[Trace]:
    token = tracing.set(trace)
    try:
        yield trace
    finally:
        tracing.reset(token)


class Shuffle(NamedTuple):
    seed: int | None
    window_blocks: int


# Gives a dataset's blocks with the records shuffled.
Shuffler = Callable[[Shuffle], tf.data.Dataset]
# Gives a dataset's records, perhaps shuffled, in bundles of one size but for a short last one.
Bundler = Callable[[int, Shuffle | None], tf.data.Dataset]


class RecordDataset(CountedDataset):
    """A `tf.data.Dataset` of serialized records that knows their type and schema.

    tf.data spends about a microsecond on each element, so `batch`, `to_batches` and this package's
    transforms work on `blocks`, which are vectors of records. Stock methods that keep the elements
    return a `RecordDataset` too.
    """

    def __init__(
        self,
        blocks: tf.data.Dataset,
        info: RecordInfo,
        *,
        length: int | None = None,
        shuffler: Shuffler | None = None,
        bundler: Bundler | None = None,
        records: tf.data.Dataset | None = None,
    ) -> None:
        self.blocks, self.info = blocks, info
        self._length, self._bundler = length, bundler
        self._shuffler = shuffler or functools.partial(shuffle_windows, blocks)
        super().__init__(
            _with_length(blocks.unbatch(), length) if records is None else records, info.stages
        )

    def _become(self, other: RecordDataset) -> None:
        """For a subclass's constructor, which builds its records with a function."""
        RecordDataset.__init__(
            self,
            other.blocks,
            other.info,
            length=other._length,
            shuffler=other._shuffler,
            bundler=other._bundler,
            records=other,
        )

    def with_info(self, info: RecordInfo) -> RecordDataset:
        hooks: dict[str, Any] = {"shuffler": self._shuffler, "bundler": self._bundler}
        return RecordDataset(self.blocks, info, length=self._length, records=self, **hooks)

    def shuffled_blocks(self, how: Shuffle) -> tf.data.Dataset:
        return self._shuffler(how)

    @property
    def record_type(self) -> PbType:
        return self.info.record_type

    def to_batches(
        self,
        batch_size: int = 256,
        *,
        shuffle: bool = False,
        seed: int | None = None,
        shuffle_blocks: int = 32,
        drop_remainder: bool = False,
        schema: PathLike | Mapping[str, str] | None = None,
        **layout: Any,
    ) -> tf.data.Dataset:
        """Parses the records into batches for Keras. `tfdata_kit.load` documents the options.

        Records without a manifest get their schema from `schema`, which is a converted dataset or
        a dict such as `{"age": "int64", "tags": "string[]", "xy": "float32[2]"}`. Without it, the
        schema is inferred from up to 256 MB of them.
        """
        batch_size = check_int("batch_size", batch_size, 1)
        if seed is not None:
            seed = check_int("seed", seed, -(2**63), 2**63 - 1)
        options = BatchOptions.of(layout)
        if self.record_type is PbType.PLAINTEXT:
            raise UsageError("PLAINTEXT records cannot be parsed. Choose another output_pb_type.")
        if schema is not None:
            description = stated_description(schema, self.record_type)
        elif self.info.describe:
            description = self.info.describe()
        else:
            raise UsageError("The schema of these records cannot be inferred. Pass schema=.")
        batch_layout = BatchLayout(self.record_type, description, options)
        how = Shuffle(seed, check_int("shuffle_blocks", shuffle_blocks, 1)) if shuffle else None
        # Parsing many records and cutting the tensors is the faster way round, unless they are
        # ragged: tf.data takes those apart row by row.
        has_rows = self.record_type is not PbType.EXAMPLEBATCH
        cut_first = batch_layout.has_ragged and has_rows
        bundler = None if cut_first else self._bundler
        bundle_size = batch_size * max(1, RECORDS_PER_BLOCK // batch_size)
        if bundler:
            blocks = bundler(bundle_size, how)
        else:
            blocks = self._shuffler(how) if how else self.blocks
        if cut_first:
            blocks = blocks.rebatch(batch_size, drop_remainder)
        parse = graph_function(
            lambda block: batch_layout.parse(block, bool(bundler), self.info.checked)
        )
        batches = blocks.map(parse, tf.data.AUTOTUNE, deterministic=True)
        if not cut_first and (not bundler or bundle_size != batch_size or drop_remainder):
            batches = batches.rebatch(batch_size, drop_remainder)
        if has_rows:
            batches = self._counted(batches, batch_size, drop_remainder)
        return CountedDataset(without_autotuning(batches.prefetch(_BATCHES_AHEAD)), self.stages)

    def _counted(
        self, batches: tf.data.Dataset, size: int, drop_remainder: bool
    ) -> tf.data.Dataset:
        length = self._length
        if length is not None and length >= 0:
            length = length // size if drop_remainder else -(-length // size)
        return _with_length(batches, length)

    def batch(
        self,
        batch_size: Any,
        drop_remainder: Any = False,
        num_parallel_calls: Any = None,
        deterministic: bool | None = None,
        name: str | None = None,
    ) -> tf.data.Dataset:
        if isinstance(batch_size, int) and batch_size > 0 and isinstance(drop_remainder, bool):
            batches = self.blocks.rebatch(batch_size, drop_remainder)
            return self._counted(batches, batch_size, drop_remainder)
        return super().batch(batch_size, drop_remainder, num_parallel_calls, deterministic, name)

    def map_blocks(self, function: Callable[[tf.Tensor], tf.Tensor]) -> RecordDataset:
        """A fast `map`, for a function from a vector of records to a vector of as many."""
        with _traced(Trace(self.info)) as trace:
            blocks = self.blocks.map(function)
        return RecordDataset(
            blocks, dataclasses.replace(trace.info, checked=False), length=self._length
        )

    def filter_blocks(self, predicate: Callable[[tf.Tensor], tf.Tensor]) -> RecordDataset:
        """A fast `filter`, for a function from a vector of records to a vector of verdicts."""
        stage = Stage("filter")
        with _traced(Trace(self.info, [])) as trace:
            blocks = self.blocks.map(lambda block: block[stage.count_verdicts(predicate(block))])
        return _after_filter(RecordDataset(blocks, _with_stage(trace.info, stage)), trace)

    # Stock methods that need single records.

    def _stock(self, method: str, *args: Any, **kwargs: Any) -> RecordDataset:
        return from_records(getattr(super(), method)(*args, **kwargs), self.info)

    def map(self, *args: Any, **kwargs: Any) -> Any:
        with _traced(Trace(self.info)) as trace:
            mapped = super().map(*args, **kwargs)
        if not is_record_spec(mapped.element_spec):
            return mapped
        return from_records(mapped, dataclasses.replace(trace.info, checked=False))

    def filter(
        self, predicate: Callable[[tf.Tensor], Any], name: str | None = None
    ) -> RecordDataset:
        stage = Stage("filter")
        with _traced(Trace(self.info, [])) as trace:
            kept = super().filter(
                lambda r: tf.reshape(stage.count_verdicts(predicate(r)), []), name
            )
        return _after_filter(from_records(kept, _with_stage(trace.info, stage)), trace)

    def shuffle(self, *args: Any, **kwargs: Any) -> RecordDataset:
        return self._stock("shuffle", *args, **kwargs)

    def take(self, *args: Any, **kwargs: Any) -> RecordDataset:
        return self._stock("take", *args, **kwargs)

    def skip(self, *args: Any, **kwargs: Any) -> RecordDataset:
        return self._stock("skip", *args, **kwargs)

    def shard(self, *args: Any, **kwargs: Any) -> RecordDataset:
        return self._stock("shard", *args, **kwargs)

    # Stock methods that work as well on blocks.

    def _on_blocks(
        self, change: Callable[[tf.data.Dataset], tf.data.Dataset], length: int | None
    ) -> RecordDataset:
        inner = self._shuffler
        return RecordDataset(
            change(self.blocks), self.info, length=length, shuffler=lambda how: change(inner(how))
        )

    def repeat(self, count: Any = None, name: str | None = None) -> RecordDataset:
        times = -1 if count is None else tf.get_static_value(count)
        length = None
        if times is not None and self._length is not None:
            length = 0 if 0 in (times, self._length) else max(-1, int(times) * abs(self._length))
            length = -1 if length and self._length < 0 else length
        return self._on_blocks(lambda blocks: blocks.repeat(count, name), length)

    def with_options(self, options: tf.data.Options, name: str | None = None) -> RecordDataset:
        return self._on_blocks(lambda blocks: blocks.with_options(options, name), self._length)

    def prefetch(self, buffer_size: Any, name: str | None = None) -> RecordDataset:
        """`buffer_size` counts records, and is rounded up to whole blocks."""
        size = tf.get_static_value(buffer_size)
        size = tf.data.AUTOTUNE if size is None or size < 0 else -(-int(size) // RECORDS_PER_BLOCK)
        return self._on_blocks(lambda blocks: blocks.prefetch(size, name), self._length)

    def cache(self, filename: Any = "", name: str | None = None) -> RecordDataset:
        info = dataclasses.replace(self.info, replayable=True)
        return RecordDataset(self.blocks.cache(filename, name), info, length=self._length)


def _with_stage(info: RecordInfo, stage: Stage) -> RecordInfo:
    return dataclasses.replace(info, stages=(*info.stages, stage))


def _after_filter(records: RecordDataset, trace: Trace) -> RecordDataset:
    for rewrite in trace.rewrites or ():
        records = records.map_blocks(graph_function(rewrite))
    return records


def shuffle_windows(blocks: tf.data.Dataset, how: Shuffle) -> tf.data.Dataset:
    """Shuffles the records within each stretch of `blocks`, anew each epoch."""

    @graph_function
    def mix(window: tf.Tensor, key: tf.Tensor) -> tf.Tensor:
        draws = tf.random.stateless_uniform(tf.shape(window), key, dtype=tf.float64)
        return tf.gather(window, tf.argsort(draws))

    keys = tf.data.Dataset.random(how.seed, rerandomize_each_iteration=True).batch(2, True)
    windows = blocks.rebatch(how.window_blocks * _RECORDS_PER_WINDOW_BLOCK)
    return tf.data.Dataset.zip(windows, keys).map(mix).prefetch(1)


def without_autotuning(dataset: tf.data.Dataset) -> tf.data.Dataset:
    """`AUTOTUNE` then means one thread a core.

    The tuner walks every string at every stage to weigh it, which is a third of the work for
    records with many text features. A later `with_options` can turn it back on.
    """
    options = tf.data.Options()
    options.autotune.enabled = False
    return dataset.with_options(options)


def is_record_spec(spec: Any) -> bool:
    return isinstance(spec, tf.TensorSpec) and spec.dtype == tf.string and spec.shape.rank == 0


def from_records(records: tf.data.Dataset, info: RecordInfo) -> RecordDataset:
    length = tf.get_static_value(records.cardinality())
    known = length is not None and length != tf.data.UNKNOWN_CARDINALITY
    # On a stream, a record must not wait for its block to fill.
    blocks = records.batch(RECORDS_PER_BLOCK if info.replayable else 1)
    return RecordDataset(blocks, info, length=int(length) if known else None, records=records)


def _with_length(dataset: tf.data.Dataset, length: int | None) -> tf.data.Dataset:
    """A length of -1 is infinite."""
    return (
        dataset
        if length is None
        else dataset.apply(tf.data.experimental.assert_cardinality(length))
    )
