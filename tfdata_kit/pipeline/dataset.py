"""`RecordDataset`: single records to its users, blocks of records inside."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable, Mapping
from typing import Any

import tensorflow as tf

from tfdata_kit.catalog.inferred_schema import stated_description
from tfdata_kit.catalog.schema import Feature
from tfdata_kit.errors import UsageError, check_int, check_switch, suggests_keywords
from tfdata_kit.formats.record_types import PbType
from tfdata_kit.io.filesystem import PathLike
from tfdata_kit.pipeline.batches.dataset import (
    BatchDataset,
    Bundles,
    Cut,
    parsed_batches,
    takes_bundles,
    whole_batches,
    with_length,
    without_autotuning,
)
from tfdata_kit.pipeline.batches.layout import BatchLayout
from tfdata_kit.pipeline.batches.options import BATCH_KEYWORDS, BatchOptions
from tfdata_kit.pipeline.counters import CountedDataset, Counters, ignoring_errors
from tfdata_kit.pipeline.external_state import ExternalState
from tfdata_kit.pipeline.info import RecordInfo, Trace
from tfdata_kit.pipeline.randomness import (
    Shuffle,
    numbered,
    repeated,
    shuffle_windows,
    stock_shuffle,
)
from tfdata_kit.pipeline.runtime.interrupts import interruptible
from tfdata_kit.pipeline.runtime.private_tf import graph_function, traced_function

# For records that a stock method has taken out of their blocks.
RECORDS_PER_BLOCK = 1024


# Gives a dataset's blocks with the records shuffled.
Shuffler = Callable[[Shuffle], tf.data.Dataset]
# Gives a dataset's records, perhaps shuffled, in bundles that suit a batch size, if it can.
Bundler = Callable[[int, Shuffle | None], Bundles | None]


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
        if not info.replayable:  # The tuner would add a prefetch.
            blocks = without_autotuning(blocks)
        self.blocks, self.info = blocks, info
        self._length, self._bundler = length, bundler
        self._shuffler = shuffler or functools.partial(shuffle_windows, blocks)
        if records is None:
            records = (blocks if info.replayable else interruptible(blocks)).unbatch()
            records = with_length(records, length)
        super().__init__(records, info.counters, not info.replayable)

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

    @suggests_keywords(*BATCH_KEYWORDS)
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
        shuffle = check_switch("shuffle", shuffle)
        drop_remainder = check_switch("drop_remainder", drop_remainder)
        options = BatchOptions(**layout)
        if self.record_type is PbType.PLAINTEXT:
            raise UsageError("PLAINTEXT records cannot be parsed. Choose another output_pb_type.")
        if schema is not None:
            description = stated_description(schema, self.record_type)
        elif self.info.describe:
            description = self.info.describe()
        else:
            raise UsageError("The schema of these records cannot be inferred. Pass schema=.")
        if (correction := self.info.correction) and correction.feature not in description.schema:
            description = description.with_features([Feature(correction.feature, "float32")], True)
        batch_layout = BatchLayout(self.record_type, description, options, self.info.correction)
        for stage in self.counters:
            stage.on_batches(self.info, description.schema, batch_layout.outputs)
        window = check_int("shuffle_blocks", shuffle_blocks, 1)
        how = Shuffle(seed, window, self.info.replayable) if shuffle else None
        if shuffle:
            self._note_buffer()
        can_bundle = takes_bundles(batch_layout, self.info)
        bundles = self._bundler(batch_size, how) if self._bundler and can_bundle else None
        source = bundles or (self._shuffler(how) if how else self.blocks)
        cut = Cut(batch_size, drop_remainder, self._length)
        batches = parsed_batches(source, batch_layout, self.info, cut)
        facts = batch_layout.facts()
        facts |= {"batch_size": batch_size, "shuffle": shuffle and window}
        facts |= {"drop_remainder": drop_remainder}
        return BatchDataset(ExternalState("to_batches", facts.copy).marked(batches), self.info)

    def _note_buffer(self) -> None:
        for stage in self.counters:
            stage.feeds_buffer = True

    def batch(
        self,
        batch_size: Any,
        drop_remainder: Any = False,
        num_parallel_calls: Any = None,
        deterministic: bool | None = None,
        name: str | None = None,
    ) -> tf.data.Dataset:
        if not (
            isinstance(batch_size, int) and batch_size > 0 and isinstance(drop_remainder, bool)
        ):
            return super().batch(
                batch_size, drop_remainder, num_parallel_calls, deterministic, name
            )
        blocks = self.blocks if self.info.replayable else whole_batches(self.blocks, batch_size)
        cut = Cut(batch_size, drop_remainder, self._length)
        batches = cut.counted(blocks.rebatch(batch_size, drop_remainder))
        facts = {"batch_size": batch_size, "drop_remainder": drop_remainder}
        return BatchDataset(ExternalState("batch", facts.copy).marked(batches), self.info)

    def map_blocks(self, function: Callable[[tf.Tensor], tf.Tensor]) -> RecordDataset:
        """A fast `map`, for a function from a vector of records to a vector of as many."""
        blocks, trace, shuffler = self._apply(tf.data.Dataset.map, function, on_blocks=True)
        info = dataclasses.replace(trace.info, checked=False)
        return RecordDataset(blocks, info, length=self._length, shuffler=shuffler)

    def filter_blocks(self, predicate: Callable[[tf.Tensor], tf.Tensor]) -> RecordDataset:
        """A fast `filter`, for a function from a vector of records to a vector of verdicts."""
        stage = Counters("filter")
        blocks, trace, shuffler = self._apply(
            tf.data.Dataset.map,
            lambda block: block[stage.count_verdicts(predicate(block))],
            on_blocks=True,
            is_filter=True,
        )
        kept = RecordDataset(blocks, trace.info.with_counters(stage), shuffler=shuffler)
        return _after_filter(kept, trace)

    def _apply(
        self,
        method: Callable[[tf.data.Dataset, Callable[..., Any]], tf.data.Dataset],
        function: Callable[[tf.Tensor], Any],
        *,
        on_blocks: bool = False,
        is_filter: bool = False,
    ) -> tuple[tf.data.Dataset, Trace, Shuffler | None]:
        """Traces `function`; if it turns out to be random, again with each element's position.

        The shuffler shuffles before the step, where it can mix the whole source.
        """
        seeds: list[int | None] = []

        def elements_of(source: RecordDataset) -> tf.data.Dataset:
            if not seeds:
                return source.blocks if on_blocks else source
            pairs = numbered(
                source.blocks, None if None in seeds else seeds[0], self.info.first_number
            )
            if on_blocks:
                return pairs
            return with_length(pairs.map(_position_of_each).unbatch(), self._length)

        def positioned(element: tf.Tensor, position: tf.Tensor) -> Any:
            trace.position = position
            return function(element)

        def finished(elements: tf.data.Dataset) -> tf.data.Dataset:
            has_positions = seeds and is_filter and not on_blocks
            return (
                elements.map(graph_function(lambda record, _: record))
                if has_positions
                else elements
            )

        with Trace(self.info, [] if is_filter else None).active() as trace:
            result = method(elements_of(self), function)
        if seeds := trace.seeds:
            elements = elements_of(self)
            with Trace(self.info, [] if is_filter else None).active() as trace:
                result = method(elements, positioned)

        def shuffler(how: Shuffle) -> tf.data.Dataset:
            source = RecordDataset(self._shuffler(how), self.info, length=self._length)
            # Not `function`: the variables that it closes over may have changed by now.
            elements = finished(method(elements_of(source), traced_function(result)))
            return elements if on_blocks else elements.batch(RECORDS_PER_BLOCK)

        return finished(result), trace, shuffler if self.info.replayable else None

    # Stock methods that need single records.

    def _stock(self, method: str, *args: Any, **kwargs: Any) -> RecordDataset:
        return from_records(getattr(super(), method)(*args, **kwargs), self.info)

    def map(
        self,
        map_func: Callable[[tf.Tensor], Any],
        num_parallel_calls: Any = None,
        *args: Any,
        **kwargs: Any,
    ) -> Any:
        parallel = num_parallel_calls if self.info.replayable else None
        mapped, trace, shuffler = self._apply(
            lambda records, function: tf.data.Dataset.map(
                records, function, parallel, *args, **kwargs
            ),
            map_func,
        )
        if not is_record_spec(mapped.element_spec):
            return BatchDataset(mapped, self.info)
        return from_records(mapped, dataclasses.replace(trace.info, checked=False), shuffler)

    def filter(
        self, predicate: Callable[[tf.Tensor], Any], name: str | None = None
    ) -> RecordDataset:
        stage = Counters("filter")
        kept, trace, shuffler = self._apply(
            functools.partial(tf.data.Dataset.filter, name=name),
            lambda record: tf.reshape(stage.count_verdicts(predicate(record)), []),
            is_filter=True,
        )
        return _after_filter(from_records(kept, trace.info.with_counters(stage), shuffler), trace)

    def shuffle(self, *args: Any, **kwargs: Any) -> RecordDataset:
        self._note_buffer()
        return from_records(stock_shuffle(self, *args, **kwargs), self.info)

    def take(self, *args: Any, **kwargs: Any) -> RecordDataset:
        return self._stock("take", *args, **kwargs)

    def skip(self, *args: Any, **kwargs: Any) -> RecordDataset:
        return self._stock("skip", *args, **kwargs)

    def shard(self, *args: Any, **kwargs: Any) -> RecordDataset:
        return self._stock("shard", *args, **kwargs)

    def take_while(self, *args: Any, **kwargs: Any) -> RecordDataset:
        with Trace(self.info).active():
            return self._stock("take_while", *args, **kwargs)

    def ignore_errors(self, *args: Any, **kwargs: Any) -> RecordDataset:
        """What fails is left out uncounted, often a whole block. Prefer `on_corrupt="skip"`."""
        return from_records(ignoring_errors(self, *args, **kwargs), self.info)

    # Stock methods that work as well on blocks.

    def concatenate(self, dataset: tf.data.Dataset, name: str | None = None) -> tf.data.Dataset:
        if not isinstance(dataset, RecordDataset):
            return super().concatenate(dataset, name)
        lengths = [self._length, dataset._length]
        known = [length for length in lengths if length is not None and length >= 0]
        return RecordDataset(
            self.blocks.concatenate(dataset.blocks, name),
            RecordInfo.merged([self.info, dataset.info]),
            length=sum(known) if known == lengths else None,
        )

    def _on_blocks(
        self, change: Callable[[tf.data.Dataset], tf.data.Dataset], length: int | None
    ) -> RecordDataset:
        def bundler(batch_size: int, how: Shuffle | None) -> Bundles | None:
            bundles = self._bundler(batch_size, how) if self._bundler else None
            return Bundles(change(bundles.strings), False) if bundles else None

        return RecordDataset(
            change(self.blocks),
            self.info,
            length=length,
            shuffler=lambda how: change(self._shuffler(how)),
            bundler=bundler,
        )

    def repeat(self, count: Any = None, name: str | None = None) -> RecordDataset:
        times = -1 if count is None else tf.get_static_value(count)
        length = None
        if times is not None and self._length is not None:
            length = 0 if 0 in (times, self._length) else max(-1, int(times) * abs(self._length))
            length = -1 if length and self._length < 0 else length
        return self._on_blocks(lambda blocks: repeated(blocks, count, name), length)

    def with_options(self, options: tf.data.Options, name: str | None = None) -> RecordDataset:
        return self._on_blocks(lambda blocks: blocks.with_options(options, name), self._length)

    def prefetch(self, buffer_size: Any, name: str | None = None) -> RecordDataset:
        """`buffer_size` counts records, and is rounded up to whole blocks.

        A stream's source reads ahead already, so there this does nothing.
        """
        if not self.info.replayable:
            return self
        size = tf.get_static_value(buffer_size)
        size = tf.data.AUTOTUNE if size is None or size < 0 else -(-int(size) // RECORDS_PER_BLOCK)
        return self._on_blocks(lambda blocks: blocks.prefetch(size, name), self._length)

    def cache(self, filename: Any = "", name: str | None = None) -> RecordDataset:
        info = dataclasses.replace(self.info, replayable=True)
        return RecordDataset(self.blocks.cache(filename, name), info, length=self._length)


def _after_filter(records: RecordDataset, trace: Trace) -> RecordDataset:
    for rewrite in trace.rewrites or ():
        records = records.map_blocks(graph_function(rewrite))
    return records


def is_record_spec(spec: Any) -> bool:
    return isinstance(spec, tf.TensorSpec) and spec.dtype == tf.string and spec.shape.rank == 0


def from_records(
    records: tf.data.Dataset, info: RecordInfo, shuffler: Shuffler | None = None
) -> RecordDataset:
    length = tf.get_static_value(records.cardinality())
    known = length is not None and length != tf.data.UNKNOWN_CARDINALITY
    # On a stream, a record must not wait for its block to fill.
    blocks = records.batch(RECORDS_PER_BLOCK if info.replayable else 1)
    return RecordDataset(
        blocks, info, length=int(length) if known else None, shuffler=shuffler, records=records
    )


@graph_function
def _position_of_each(block: tf.Tensor, position: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    steps = tf.range(tf.size(block, tf.int64))[:, None] * tf.constant([0, 1], tf.int64)
    return block, position + steps
