"""`RecordDataset`: single records to its users, blocks of records inside."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import tensorflow as tf

from tfdata_kit.catalog.description import Description
from tfdata_kit.catalog.inferred_schema import stated_description
from tfdata_kit.catalog.schema import Feature
from tfdata_kit.errors import UsageError, check_int, check_switch, suggests_keywords
from tfdata_kit.formats.record_types import PbType
from tfdata_kit.io.filesystem import PathLike
from tfdata_kit.pipeline.batches.cache import cached_batches
from tfdata_kit.pipeline.batches.dataset import BatchDataset, Batching, Cut, parsed_batches
from tfdata_kit.pipeline.batches.gaps import having, required_names
from tfdata_kit.pipeline.batches.layout import BatchLayout
from tfdata_kit.pipeline.batches.options import BATCH_KEYWORDS, BatchOptions
from tfdata_kit.pipeline.blocks import BlockPipeline, Blocks, is_record_spec
from tfdata_kit.pipeline.counters import Counters
from tfdata_kit.pipeline.external_state import ExternalState
from tfdata_kit.pipeline.info import RecordInfo, Trace
from tfdata_kit.pipeline.randomness import Shuffle, repeated, stock_shuffle
from tfdata_kit.pipeline.resuming.route import Route
from tfdata_kit.pipeline.resuming.steps import Repeated
from tfdata_kit.pipeline.scheduling import RECORDS_PER_BLOCK
from tfdata_kit.pipeline.tracked import TrackedDataset, ignoring_errors
from tfdata_kit.pipeline.user_functions import UserStep, map_blocks


class RecordDataset(TrackedDataset):
    """A `tf.data.Dataset` of serialized records that knows their type and schema.

    tf.data spends about a microsecond on each element, so `batch`, `to_batches` and this package's
    transforms work on `blocks`, which are vectors of records. Stock methods that keep the elements
    return a `RecordDataset` too. Sources and transforms make these; the constructor is not public.

    Once this package has made a dataset, every `tf.data.Dataset` has the methods `downsample`,
    `instance_reweight`, `negative_gen`, `split_flow`, `merge_flow`, `transform`, `merged_window`
    and `distribute`.

    Attributes:
        record_type: The `PbType` of the records.
        blocks: The same records as a dataset of vectors, each of about 1 MB.

    Example:
        >>> records = tk.PBDataset("clicks").skip(4)
        >>> records.record_type.name, [x["item"].numpy().tolist() for x in records.to_batches()]
        ('TF_EXAMPLE', [[8, 7]])
    """

    def __init__(self, pipeline: BlockPipeline) -> None:
        self.pipeline, self.blocks, self.info = pipeline, pipeline.blocks, pipeline.info
        info, route = self.info, pipeline.route and Route(pipeline.route, tf.data.Dataset.unbatch)
        super().__init__(
            pipeline.records, info.counters, info.schedule, info.has_stock_steps, route
        )

    def __repr__(self) -> str:
        schema = listed.schema if (listed := self.info.listed) else {}
        features = {name: feature.describe() for name, feature in schema.items()}
        return self.info.summary(self, f"{self.record_type.to_name()} records", features)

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
        cache: PathLike | None = None,
        require: str | Sequence[str] | None = None,
        **layout: Any,
    ) -> tf.data.Dataset:
        """Parses the records into batches for Keras.

        Args:
            batch_size, shuffle, seed, shuffle_blocks, drop_remainder, cache, require: As in
                `tfdata_kit.load`.
            schema: The types of records without a manifest: a converted dataset, or a dict such as
                `{"age": "int64", "tags": "string[]", "xy": "float32[2]"}`. Without it, the schema
                is inferred from up to 256 MB of the records; a stream takes that of `encode`.
            **layout: `label`, `features`, `weight`, `missing`, `normalize`, `clip`,
                `statistics_from`, `stack`, `list_length`, `ragged`, `encode` and `keep`, as in
                `tfdata_kit.load`.

        Returns:
            A `tf.data.Dataset` of batches, as `tfdata_kit.load` gives them.

        Example:
            >>> for x, y in tk.PBDataset("clicks").to_batches(4, label="click"):
            ...     print(x["item"].numpy(), y.numpy())
            [7 8 9 7] [0 1 1 0]
            [8 7] [1 0]
        """
        if required := required_names(require):
            how_batched: dict[str, Any] = {
                "shuffle": shuffle,
                "seed": seed,
                "shuffle_blocks": shuffle_blocks,
            }
            return self._having(
                required, self._description(BatchOptions(**layout), schema)
            ).to_batches(
                batch_size,
                drop_remainder=drop_remainder,
                schema=schema,
                cache=cache,
                **how_batched,
                **layout,
            )
        batch_size = check_int("batch_size", batch_size, 1)
        if seed is not None:
            seed = check_int("seed", seed, -(2**63), 2**63 - 1)
        shuffle = check_switch("shuffle", shuffle)
        drop_remainder = check_switch("drop_remainder", drop_remainder)
        batch_layout, info = self._layout(BatchOptions(**layout), schema), self.info
        for counters in self.counters:
            counters.on_batches(info, batch_layout.description.schema, batch_layout.outputs)
        if batch_layout.encoded:
            info = info.with_counters(batch_layout.encoded.counters)
        window = check_int("shuffle_blocks", shuffle_blocks, 1)
        how = Shuffle(seed, window, info.schedule) if shuffle else None
        cut = Cut(batch_size, drop_remainder, self.pipeline.length)
        if cache is not None:
            batches, route, info = cached_batches(
                self.pipeline, batch_layout, info, how, cut, cache
            )
        else:
            if shuffle:
                self._note_buffer()
            batches, route = parsed_batches(self.pipeline, batch_layout, how, cut)
        facts = {"batch_size": batch_size, "shuffle": shuffle and window}
        state = Batching(batch_layout, facts | {"drop_remainder": drop_remainder})
        return BatchDataset(state.marked(batches), info, batch_layout, route)

    def _having(self, names: list[str], description: Description) -> RecordDataset:
        predicate = having(names, description, self.record_type, self.info.checked)
        kept = self.filter_blocks(predicate).pipeline
        kept = kept.then(ExternalState("require", {"require": names}.copy).marked, None)
        # Unlike a user's function, this one is known from its facts, so it can be cached.
        info = dataclasses.replace(kept.info, has_stock_steps=self.info.has_stock_steps)
        return RecordDataset(kept.with_info(info))

    def _description(self, options: BatchOptions, schema: Any) -> Description:
        if self.record_type is PbType.PLAINTEXT:
            raise UsageError("PLAINTEXT records cannot be parsed. Choose another output_pb_type.")
        if schema is None and not self.info.describe and options.encode:
            schema = {name: f.describe() for name, f in options.encode.definition.schema.items()}
        if schema is not None:
            description = stated_description(schema, self.record_type)
        elif self.info.describe:
            description = self.info.describe()
        else:
            raise UsageError("The schema of these records cannot be inferred. Pass schema=.")
        is_filtered = any(stage.kind == "filter" for stage in self.counters)
        return dataclasses.replace(description, is_filtered=is_filtered)

    def _layout(self, options: BatchOptions, schema: Any) -> BatchLayout:
        description = self._description(options, schema)
        if (correction := self.info.correction) and correction.feature not in description.schema:
            description = description.with_features([Feature(correction.feature, "float32")], True)
        return BatchLayout(self.record_type, description, options, correction)

    def _note_buffer(self) -> None:
        for counters in self.counters:
            counters.feeds_buffer = True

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
        blocks = self.info.schedule.before_cutting(self.blocks, batch_size)
        cut = Cut(batch_size, drop_remainder, self.pipeline.length)
        batches, route = (
            cut.counted(cut.batched(blocks)),
            cut.route(self.pipeline.route, cut.batched),
        )
        facts = {"batch_size": batch_size, "drop_remainder": drop_remainder}
        state = ExternalState("batch", facts.copy)
        return BatchDataset(state.marked(batches), self.info, route=route)

    def map_blocks(self, function: Callable[[tf.Tensor], tf.Tensor]) -> RecordDataset:
        """Changes the records as `map` does, but a block at a time, which is faster.

        Args:
            function: Takes a vector of serialized records, and returns a vector of as many.

        Returns:
            A `RecordDataset` of the results.

        Example:
            >>> records = tk.PBDataset("clicks", fields=tk.Fields(label="price"))
            >>> capped = records.map_blocks(lambda block: tk.label_upper_bound(block, [1.5]))
            >>> [x["price"].numpy().tolist() for x in capped.to_batches()]
            [[1.0, 1.5, 1.5, 1.0, 1.5, 1.0]]
        """
        return RecordDataset(map_blocks(self.pipeline, function))

    def filter_blocks(self, predicate: Callable[[tf.Tensor], tf.Tensor]) -> RecordDataset:
        """Keeps some records as `filter` does, but tests a block at a time, which is faster.

        Args:
            predicate: Takes a vector of serialized records, and returns a vector that is True for
                those to keep.

        Returns:
            A `RecordDataset` of the records that are kept.

        Example:
            >>> kept = tk.PBDataset("clicks").filter_blocks(
            ...     lambda block: tk.filter_by_value(block, "user", "eq", "bob")
            ... )
            >>> [x["item"].numpy().tolist() for x in kept.to_batches()]
            [[7, 8]]
        """
        counters = Counters("filter")
        step = UserStep(
            self.pipeline,
            tf.data.Dataset.map,
            lambda block: block[counters.count_verdicts(predicate(block))],
            on_blocks=True,
            counters=counters,
        )
        return RecordDataset(step.pipeline())

    # Stock methods that need single records.

    def _with_records(self, records: tf.data.Dataset) -> RecordDataset:
        return RecordDataset(BlockPipeline.of_records(records, self.info))

    def map(
        self,
        map_func: Callable[[tf.Tensor], Any],
        num_parallel_calls: Any = None,
        *args: Any,
        **kwargs: Any,
    ) -> Any:
        parallel = self.info.schedule.parallel_calls(num_parallel_calls)

        def method(records: tf.data.Dataset, function: Any) -> tf.data.Dataset:
            return tf.data.Dataset.map(records, function, parallel, *args, **kwargs)

        step = UserStep(self.pipeline, method, map_func, on_blocks=False)
        if is_record_spec(step.elements.element_spec):
            return RecordDataset(step.pipeline())
        info = dataclasses.replace(self.info, has_stock_steps=True)
        return BatchDataset(step.elements, info, route=step.route_of_elements())

    def filter(
        self, predicate: Callable[[tf.Tensor], Any], name: str | None = None
    ) -> RecordDataset:
        counters = Counters("filter")
        step = UserStep(
            self.pipeline,
            functools.partial(tf.data.Dataset.filter, name=name),
            lambda record: tf.reshape(counters.count_verdicts(predicate(record)), []),
            on_blocks=False,
            counters=counters,
        )
        return RecordDataset(step.pipeline())

    def shuffle(self, *args: Any, **kwargs: Any) -> RecordDataset:
        self._note_buffer()
        return self._with_records(stock_shuffle(self, *args, **kwargs))

    def take(self, *args: Any, **kwargs: Any) -> RecordDataset:
        return self._with_records(super().take(*args, **kwargs))

    def skip(self, *args: Any, **kwargs: Any) -> RecordDataset:
        return self._with_records(super().skip(*args, **kwargs))

    def shard(self, *args: Any, **kwargs: Any) -> RecordDataset:
        return self._with_records(super().shard(*args, **kwargs))

    def take_while(self, *args: Any, **kwargs: Any) -> RecordDataset:
        with Trace(self.info).active():
            return self._with_records(super().take_while(*args, **kwargs))

    def ignore_errors(self, *args: Any, **kwargs: Any) -> RecordDataset:
        """What fails is left out uncounted, often a whole block. Prefer `on_corrupt="skip"`."""
        return self._with_records(ignoring_errors(self, *args, **kwargs))

    # Stock methods that work as well on blocks.

    def concatenate(self, dataset: tf.data.Dataset, name: str | None = None) -> tf.data.Dataset:
        if not isinstance(dataset, RecordDataset):
            return super().concatenate(dataset, name)
        lengths = [self.pipeline.length, dataset.pipeline.length]
        known = [length for length in lengths if length is not None and length >= 0]
        blocks = self.blocks.concatenate(dataset.blocks, name)
        info = RecordInfo.merged([self.info, dataset.info])
        length = sum(known) if known == lengths else None
        return RecordDataset(BlockPipeline.of_blocks(blocks, info, length))

    def repeat(self, count: Any = None, name: str | None = None) -> RecordDataset:
        times = -1 if count is None else tf.get_static_value(count)
        once, length = self.pipeline.length, None
        if times is not None and once is not None:
            length = 0 if 0 in (times, once) else -1 if min(times, once) < 0 else int(times) * once

        def route(blocks: Blocks) -> Route | None:
            return Repeated.of(blocks.route, blocks.strings, count)

        again = self.pipeline.then(lambda blocks: repeated(blocks, count, name), length, route)
        return RecordDataset(again.with_info(dataclasses.replace(self.info, is_repeated=True)))

    def _then(self, step: Callable[[tf.data.Dataset], tf.data.Dataset]) -> RecordDataset:
        return RecordDataset(self.pipeline.then(step, self.pipeline.length))

    def with_options(self, options: tf.data.Options, name: str | None = None) -> RecordDataset:
        return self._then(lambda blocks: blocks.with_options(options, name))

    def prefetch(self, buffer_size: Any, name: str | None = None) -> RecordDataset:
        """`buffer_size` counts records, and is rounded up to whole blocks.

        A stream's source reads ahead already, so there this does nothing.
        """
        if not self.info.replayable:
            return self
        size = tf.get_static_value(buffer_size)
        size = tf.data.AUTOTUNE if size is None or size < 0 else -(-int(size) // RECORDS_PER_BLOCK)
        return self._then(lambda blocks: blocks.prefetch(size, name))

    def cache(self, filename: Any = "", name: str | None = None) -> RecordDataset:
        info = dataclasses.replace(self.info, replayable=True)
        blocks = self.blocks.cache(filename, name)
        return RecordDataset(BlockPipeline.of_blocks(blocks, info, self.pipeline.length))
