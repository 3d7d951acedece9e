"""`cache=`: keeps a dataset's finished rows in a file, and gathers batches from that."""

import dataclasses
import os
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from tfdata_kit.errors import DataWarning, UsageError, listing, warn_data
from tfdata_kit.io import filesystem
from tfdata_kit.io.json_values import as_json, digest
from tfdata_kit.native import ops
from tfdata_kit.native.config import pack
from tfdata_kit.native.library import available_cores
from tfdata_kit.native.ops import functions
from tfdata_kit.native.outputs import RAGGED, tensor_config
from tfdata_kit.pipeline.batches.cache_file import CacheFile, CacheKey, Pieces, Trailer, open_cache
from tfdata_kit.pipeline.batches.dataset import Cut, made_ahead, parsed_batches
from tfdata_kit.pipeline.batches.layout import BatchLayout
from tfdata_kit.pipeline.blocks import BlockPipeline
from tfdata_kit.pipeline.counters import Counters
from tfdata_kit.pipeline.external_state import (
    SHARE_FACTS,
    STEPS_FACT,
    ExternalState,
    listed_state,
    versioned,
    with_state,
)
from tfdata_kit.pipeline.info import RecordInfo
from tfdata_kit.pipeline.randomness import PassKeys, Shuffle, keys_of_pass
from tfdata_kit.pipeline.resuming.route import Passes, Place, Route, Source, not_for_others
from tfdata_kit.pipeline.resuming.trail import Trail
from tfdata_kit.pipeline.runtime.private_tf import graph_function, upstream
from tfdata_kit.pipeline.runtime.service_graph import safe_zip

# A shuffle's order depends on these two, and so do checkpoints.
RUN_BYTES = 1 << 20
WINDOW_RUNS = 1024
_ROWS_AT_ONCE = 4096
_MOST_THREADS = 4


class MappedCache(Counters):
    """Its op finds the mapped rows by `id`. `stats` are those of the pass that wrote them."""

    undistributable = "its cache is on this machine. Leave out cache=, or use shard_index="

    def __init__(
        self, key: CacheKey, cache: CacheFile, layout: BatchLayout, sources: list[ExternalState]
    ) -> None:
        super().__init__("cache")
        self._sources = sources
        self.share = {name: [source.facts()[name] for source in sources] for name in SHARE_FACTS}
        own = self.share | {"the data": key.content, STEPS_FACT: key.recipe}
        self.facts = lambda: layout.facts() | own
        self._trailer = cache.trailer
        with cache.file:
            functions.cache_map(self.handle, cache.file.fileno(), max(cache.rows_size, 1))

    def versioned(self) -> list[ExternalState]:
        return self._sources

    def all_stats(self) -> list[dict[str, Any]]:
        return self._trailer["stats"]


def cached_batches(
    pipeline: BlockPipeline,
    layout: BatchLayout,
    info: RecordInfo,
    shuffle: Shuffle | None,
    cut: Cut,
    directory: Any,
) -> tuple[tf.data.Dataset, Route | None, RecordInfo]:
    """`info` has the counters of every step, the encoder included."""
    _check(pipeline, layout, directory)
    key = _key(pipeline, layout)
    finished, _ = parsed_batches(pipeline, layout, None, Cut(_ROWS_AT_ONCE, False, cut.records))
    path = filesystem.normalize(directory)
    cache = open_cache(path, key, lambda: _rows(finished, info))
    for text in cache.trailer["warnings"]:
        warn_data(text)
    state = MappedCache(key, cache, layout, versioned(listed_state(pipeline.blocks)))
    cut = cut._replace(records=cache.trailer["rows"])
    rows = _CachedRows(state, finished.element_spec, shuffle, cut)
    batches = cut.counted(rows.batches(rows.keys, 0))
    batches = made_ahead(batches.with_options(finished.options()), info)
    route = Route(rows, lambda rest: made_ahead(rest, info))
    return batches, route, dataclasses.replace(info, counters=(state,))


def _check(pipeline: BlockPipeline, layout: BatchLayout, directory: Any) -> None:
    if not directory or not isinstance(directory, str | os.PathLike):
        raise UsageError(f"cache= takes a directory, not {directory!r}.")
    path = filesystem.normalize(directory)
    if filesystem.is_remote(path) or os.path.isfile(path):
        raise UsageError(f"cache= takes a local directory, which {path} is not.")
    # The latest step's reason comes first, since it may be the cause of an earlier one's.
    reasons = [state.uncacheable for state in listed_state(pipeline.blocks) if state.uncacheable]
    if pipeline.info.is_repeated:
        reasons.append("it repeats. Repeat the batches instead")
    if pipeline.info.has_stock_steps:
        reasons.append("nothing tells whether its map, filter or other stock step stays the same")
    if not tf.executing_eagerly():
        reasons.append("it is built in a graph, where nothing runs yet")
    read = layout.outputs[: -len(layout.encoded.inputs)] if layout.encoded else layout.outputs
    if arrays := [o.name for o in read if layout.description.schema[o.name].tensor]:
        reasons.append(f"tensors are stored as they are used already: {listing(arrays)}")
    if uneven := [o.name for o in read if o.dtype == "string" or o.width == RAGGED]:
        reasons.append(f"text and ragged lists have no fixed size: {listing(uneven)}")
    if reasons:
        raise UsageError(f"This dataset cannot take cache=: {reasons[0]}.")


def _key(pipeline: BlockPipeline, layout: BatchLayout) -> CacheKey:
    states = listed_state(pipeline.blocks)
    inputs = [stored for state in states if (stored := state.stored_input())]
    # The steps' order and kinds tell how the sources are joined.
    steps = [type(step).__name__ for step in upstream(pipeline.blocks)]
    recipe = [steps, [(state.name, state.facts()) for state in states], layout.recipe()]
    places, contents = zip(*inputs, strict=True)
    return CacheKey(*(digest(as_json(part)) for part in (places, contents, recipe)))


def _rows(batches: tf.data.Dataset, info: RecordInfo) -> tuple[Pieces, Callable[[], Trailer]]:
    trailer: Trailer = {"rows": 0}

    def pieces() -> Pieces:
        # Runs that find the cache must hear of these too.
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", DataWarning)
            for batch in batches:
                arrays = [np.asarray(tensor) for tensor in tf.nest.flatten(batch)]
                trailer["rows"] += len(arrays[0])
                columns = [a if a.ndim > 1 else a[:, None] for a in arrays if a.size]
                yield np.hstack([column.view(np.uint32) for column in columns])
        texts = (str(warning.message) for warning in caught if warning.category is DataWarning)
        trailer["warnings"] = list(dict.fromkeys(texts))

    return pieces(), lambda: trailer | {"stats": [own.stats() for own in info.counters]}


class _CachedRows(Source):
    """A batch follows from its number and the pass's key, so a place is just those."""

    name = "cache"

    def __init__(self, state: MappedCache, spec: Any, shuffle: Shuffle | None, cut: Cut) -> None:
        self._state, self._spec, self._cut = state, spec, cut
        self.keys = PassKeys(shuffle.seed) if shuffle else None

    def batches(self, keys: tf.data.Dataset | None, first: int) -> tf.data.Dataset:
        specs, cut = tf.nest.flatten(self._spec), self._cut
        row_size = sum(own.dtype.size * own.shape[1:].num_elements() for own in specs)
        config = pack(
            id=self._state.id,
            tensors=[tensor_config(s.dtype.name, *s.shape[1:]) for s in specs],
            rows=cut.records or 0,
            batch_size=cut.size,
            shuffle=keys is not None,
            run_rows=max(RUN_BYTES // row_size, 1),
            window_runs=WINDOW_RUNS,
        )

        @graph_function
        def gather(number: tf.Tensor, key: tf.Tensor) -> Any:
            types = [own.dtype for own in specs]
            tensors = ops.wrappers.tdk_cached_batch(number, key, types=types, config=config)
            for tensor, own in zip(tensors, specs, strict=True):
                tensor.set_shape([cut.size if cut.drop_remainder else None, *own.shape[1:]])
            return tf.nest.pack_sequence_as(self._spec, tensors)

        @graph_function
        def one_pass(_: tf.Tensor, key: tf.Tensor) -> tf.data.Dataset:
            numbers = tf.data.Dataset.range(first, cut.batches)
            return tf.data.Dataset.zip(numbers, tf.data.Dataset.from_tensors(key).repeat())

        keys = tf.data.Dataset.from_tensors(np.zeros(2, np.int64)) if keys is None else keys
        numbered = safe_zip(tf.data.Dataset.range(1), keys).flat_map(one_pass)
        batches = numbered.map(gather, min(available_cores(), _MOST_THREADS), deterministic=True)
        return with_state(batches, self._state)

    def start(self, passes: Passes) -> Place:
        return self._own_start(passes, share=self._state.share, taken=0)

    def after(self, place: Place, count: int, trail: Trail) -> Place:
        return place | {"taken": place["taken"] + count}

    def left(self, place: Place) -> int:
        return max((self._cut.batches or 0) - place["taken"], 0)

    def open(self, place: Place, trail: Trail) -> tf.data.Dataset:
        return self.batches(place["key"] and keys_of_pass(place["key"]), place["taken"])

    def is_own(self, place: Place) -> bool:
        return place["share"] == self._state.share

    def is_even(self, place: Place) -> bool:
        return False  # It knows no other worker's rows.

    def handed_over(self, place: Place) -> Place:
        if place["taken"]:
            raise not_for_others("in mid-epoch, a cache holds only its own worker's rows")
        return self._with_own_seeds(place) | {"share": self._state.share}
