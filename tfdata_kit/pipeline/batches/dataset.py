"""Cuts blocks into batches, and `BatchDataset`, which holds them."""

from __future__ import annotations

import dataclasses
import functools
import itertools
from typing import Any, NamedTuple

import tensorflow as tf

from tfdata_kit.errors import warn_data
from tfdata_kit.formats.record_types import PbType
from tfdata_kit.pipeline.batches.layout import BatchLayout
from tfdata_kit.pipeline.blocks import BlockPipeline, with_length
from tfdata_kit.pipeline.external_state import ExternalState, with_state
from tfdata_kit.pipeline.info import RecordInfo
from tfdata_kit.pipeline.randomness import Shuffle, repeated
from tfdata_kit.pipeline.resuming.route import Route, Step
from tfdata_kit.pipeline.resuming.steps import Batched, Repeated
from tfdata_kit.pipeline.runtime.private_tf import graph_function, keeps_order, traced_function
from tfdata_kit.pipeline.scheduling import without_autotuning
from tfdata_kit.pipeline.tracked import TrackedDataset, external_state_of, ignoring_errors

_BATCHES_AHEAD = 8


class BatchDataset(TrackedDataset):
    """Batches of records, or whatever else was made of them.

    A stream's batches are never made ahead of time, whatever `map` and `prefetch` ask for.

    Attributes:
        layout: If the batches are still as `to_batches` made them.
    """

    def __init__(
        self,
        batches: tf.data.Dataset,
        info: RecordInfo,
        layout: BatchLayout | None = None,
        route: Route | None = None,
    ) -> None:
        self._info, self.layout = info, layout
        super().__init__(batches, info.counters, info.schedule, info.has_stock_steps, route)

    def __repr__(self) -> str:
        parts = self.element_spec if type(self.element_spec) is tuple else (self.element_spec,)
        features: dict[Any, str] = {}
        for role, part in zip(
            itertools.chain(("x", "y", "weight"), itertools.count(3)), parts, strict=False
        ):
            for name, spec in part.items() if isinstance(part, dict) else [(role, part)]:
                features[name if role in ("x", name) else f"{role}.{name}"] = _described(spec)
        return self._info.summary(self, "batches", features)

    def map(
        self, map_func: Any, num_parallel_calls: Any = None, *args: Any, **kwargs: Any
    ) -> BatchDataset:
        parallel = self._info.schedule.parallel_calls(num_parallel_calls)
        mapped = tf.data.Dataset.map(self, map_func, parallel, *args, **kwargs)
        route = self._route_through(lambda batches: batches.map(traced_function(mapped), parallel))
        info = dataclasses.replace(self._info, has_stock_steps=True)
        return BatchDataset(mapped, info, route=route if keeps_order(mapped) else None)

    def _route_through(self, step: Step) -> Route | None:
        return self.route and Route(self.route, step)

    def prefetch(self, buffer_size: Any, name: str | None = None) -> BatchDataset:
        step = functools.partial(self._info.schedule.prefetch, size=buffer_size, name=name)
        return BatchDataset(step(self), self._info, self.layout, self._route_through(step))

    def repeat(self, count: Any = None, name: str | None = None) -> BatchDataset:
        route = Repeated.of(self.route, self, count)
        return BatchDataset(repeated(self, count, name), self._info, self.layout, route)

    def ignore_errors(self, *args: Any, **kwargs: Any) -> tf.data.Dataset:
        batches = ignoring_errors(self, *args, **kwargs)
        warn_data(
            "With ignore_errors, one bad record can take many batches or a whole shuffle window "
            "with it, uncounted. on_corrupt='skip' loses less, and counts it."
        )
        return batches

    def take(self, count: Any, name: str | None = None) -> BatchDataset:
        return BatchDataset(super().take(count, name), self._info, self.layout)


def _described(spec: Any) -> str:
    if not isinstance(spec, tf.TensorSpec | tf.RaggedTensorSpec) or spec.shape.rank is None:
        return type(spec).__name__
    sizes = ", ".join(str(size or "") for size in spec.shape[1:])
    return spec.dtype.name + f"[{sizes}]" * (spec.shape.rank > 1)


class Cut(NamedTuple):
    """How to cut some number of `records` into batches. -1 is infinite, and None unknown."""

    size: int
    drop_remainder: bool
    records: int | None

    @property
    def batches(self) -> int | None:
        if (length := self.records) is None or length < 0:
            return length
        return length // self.size if self.drop_remainder else -(-length // self.size)

    def counted(self, batches: tf.data.Dataset) -> tf.data.Dataset:
        return with_length(batches, self.batches)

    def batched(self, rows: tf.data.Dataset) -> tf.data.Dataset:
        return rows.rebatch(self.size, self.drop_remainder)

    def route(self, source: Route | None, build: Step) -> Route | None:
        return source and Batched(source, build, self.size, self.drop_remainder)


class Batching(ExternalState):
    """How `to_batches` made a dataset's batches."""

    def __init__(self, layout: BatchLayout, settings: dict[str, Any]) -> None:
        super().__init__("to_batches", lambda: layout.facts() | settings)
        self.layout, self.shuffles = layout, bool(settings["shuffle"])

    @staticmethod
    def of(dataset: tf.data.Dataset) -> Batching | None:
        return next((s for s in external_state_of(dataset) if isinstance(s, Batching)), None)


def parsed_batches(
    pipeline: BlockPipeline, layout: BatchLayout, shuffle: Shuffle | None, cut: Cut
) -> tuple[tf.data.Dataset, Route | None]:
    info = pipeline.info
    are_rows = info.record_type is not PbType.EXAMPLEBATCH
    source = pipeline.read(shuffle, cut.size if are_rows and not layout.has_ragged else 0)
    parse = graph_function(lambda block: layout.parse(block, source.are_bundles, info.checked))

    def parsed(strings: tf.data.Dataset, is_cut: bool = False) -> tf.data.Dataset:
        blocks = info.schedule.before_cutting(strings, cut.size if are_rows else 0)
        # Parsing many records and cutting the tensors is the faster way round, unless they are
        # ragged: tf.data takes those apart row by row.
        if layout.has_ragged and are_rows:
            blocks, is_cut = cut.batched(blocks), True
        batches = info.schedule.map(blocks, parse)
        if layout.encoded:
            batches = with_state(batches, layout.encoded.counters)
        return batches if is_cut else cut.batched(batches)

    batches = parsed(source.strings, source.are_batches and not cut.drop_remainder)
    route = cut.route(source.route, lambda strings: made_ahead(parsed(strings), info))
    return made_ahead(cut.counted(batches) if are_rows else batches, info), route


def made_ahead(batches: tf.data.Dataset, info: RecordInfo) -> tf.data.Dataset:
    return without_autotuning(info.schedule.prefetch(batches, _BATCHES_AHEAD))
