"""Builds the tf.data steps of a `ShardPlan`, which read its blocks in parallel, in any order."""

from typing import Any

import tensorflow as tf

from tfdata_kit.pipeline.blocks import BlockPipeline, BlockRequest, Blocks
from tfdata_kit.pipeline.randomness import PassKeys, Shuffle
from tfdata_kit.pipeline.runtime.private_tf import graph_function
from tfdata_kit.pipeline.runtime.service_graph import safe_zip
from tfdata_kit.sources.shards import calls
from tfdata_kit.sources.shards.plan import ShardPlan
from tfdata_kit.sources.shards.route import ShardRoute
from tfdata_kit.sources.state import SourceState, record_info


def shard_pipeline(plan: ShardPlan) -> BlockPipeline:
    state = SourceState("converted_dataset", plan)
    # A skipped block would leave a short bundle, and move every later record's place.
    is_certain = not plan.options.format.skip_damage

    def steps(request: BlockRequest) -> Blocks:
        shuffle, size = request.shuffle, plan.bundle_size(request.batch_size)
        keys = PassKeys(shuffle.seed) if shuffle and len(plan.rows) else None
        route = ShardRoute(plan, request, keys) if is_certain else None
        strings = state.marked(_read(plan, shuffle, keys, size))
        if not size:
            return Blocks(strings, route=route)
        return Blocks(strings.unbatch(), True, size == request.batch_size, route)

    return BlockPipeline(steps, record_info(plan), plan.length, can_bundle=is_certain)


def _read(
    plan: ShardPlan, shuffle: Shuffle | None, keys: PassKeys | None, bundle_size: int
) -> tf.data.Dataset:
    if (count := len(plan.rows)) == 0:
        return calls.no_blocks()

    def calls_of(blocks: tf.Tensor, lasts: Any, key: tf.Tensor | None) -> tf.data.Dataset:
        counts = tf.gather(plan.counts, blocks)
        borders = calls.call_borders(counts, lasts, bundle_size or 1)
        spans = calls.call_spans(counts, borders[:-1], borders[1:])
        return calls.described(plan, blocks, (*spans, calls.call_seeds(key, spans[1])))

    if shuffle:
        deal = graph_function(
            lambda own, key: calls_of(*calls.dealt(plan, shuffle.window_blocks, own, key), key)
        )
        wanted = safe_zip(tf.data.Dataset.range(count).batch(count), keys).flat_map(deal)
    else:
        lasts = plan.call_ends(bundles=bundle_size > 1)
        wanted = calls_of(tf.range(count, dtype=tf.int64), lasts, None)
    return calls.made(plan, wanted, bundle_size, keys)
