"""Builds the tf.data steps of a `ShardPlan`, which read its blocks in parallel, in any order."""

import os
from typing import Any

import tensorflow as tf

from tfdata_kit.native.library import available_cores
from tfdata_kit.pipeline.blocks import BlockPipeline, BlockRequest, Blocks
from tfdata_kit.pipeline.randomness import PassKeys, Shuffle, permuted
from tfdata_kit.pipeline.runtime.private_tf import graph_function
from tfdata_kit.pipeline.runtime.service_graph import safe_zip
from tfdata_kit.pipeline.scheduling import RECORDS_PER_BLOCK
from tfdata_kit.sources.shards import fetching
from tfdata_kit.sources.shards.plan import ShardPlan
from tfdata_kit.sources.shards.reader import READ_BLOCKS
from tfdata_kit.sources.state import SourceState, record_info

# Each holds a window in memory, and this many keep any consumer busy.
_MOST_CALLS_AT_ONCE = 8


def shard_pipeline(plan: ShardPlan) -> BlockPipeline:
    state = SourceState("converted_dataset", plan)

    def steps(request: BlockRequest) -> Blocks:
        if not request.batch_size:
            return Blocks(state.marked(_read(plan, request.shuffle)))
        batches = max(1, min(RECORDS_PER_BLOCK, plan.records_per_block) // request.batch_size)
        bundles = state.marked(_read(plan, request.shuffle, batches * request.batch_size)).unbatch()
        return Blocks(bundles, are_bundles=True, are_batches=batches == 1)

    # A skipped block would leave a short bundle.
    can_bundle = not plan.options.format.skip_damage
    return BlockPipeline(steps, record_info(plan), plan.length, can_bundle=can_bundle)


def _read(plan: ShardPlan, shuffle: Shuffle | None, bundle_size: int = 0) -> tf.data.Dataset:
    """Vectors of records; with `bundle_size`, vectors of bundles."""
    if len(plan.rows) == 0:
        return tf.data.Dataset.from_tensor_slices(tf.zeros([0], tf.string)).batch(2)
    settings: dict[str, Any] = {"skip": plan.options.format.skip_damage, "bundle_size": bundle_size}
    settings |= {"process": fetching.PROCESS} if plan.is_remote else {}
    paths = tf.constant(list(map(os.fsencode, plan.paths)), tf.string)
    rows, owners = tf.constant(plan.rows), tf.constant(plan.owners)

    @graph_function
    def call(blocks: tf.Tensor, span: tf.Tensor, seed: tf.Tensor) -> tf.Tensor:
        numbers = tf.concat([tf.reshape(tf.gather(rows, blocks), [-1]), span, seed], 0)
        return READ_BLOCKS(settings, tf.gather(paths, tf.gather(owners, blocks)), numbers)[0]

    unit = bundle_size or 1
    if shuffle:
        calls = _shuffled(plan, shuffle, unit)
    else:
        in_order = tf.range(len(plan.rows), dtype=tf.int64)
        calls = _calls(plan, in_order, plan.call_ends(bundles=unit > 1), unit, None)
    return calls.map(call, min(available_cores(), _MOST_CALLS_AT_ONCE), deterministic=True)


def _shuffled(plan: ShardPlan, shuffle: Shuffle, unit: int) -> tf.data.Dataset:
    """Deals the blocks into windows, anew each epoch.

    The blocks are divided into as many stretches as a window holds, and each window takes one
    at random from every stretch. So every window samples the whole dataset, even a sorted one.
    """
    count = len(plan.rows)
    most = plan.window_count(shuffle.window_blocks)

    @graph_function
    def deal(blocks: tf.Tensor, key: tf.Tensor) -> tf.data.Dataset:
        # A worker of the tf.data service gets only some of the blocks.
        ranks = tf.range(tf.size(blocks, tf.int64))
        windows = -(-most * tf.size(blocks, tf.int64) // count)
        mixed = permuted(ranks, key)
        by_stretch = tf.gather(mixed, tf.argsort(mixed // windows, stable=True))
        window_of = ranks % windows
        dealt = tf.gather(by_stretch, tf.argsort(window_of, stable=True))
        lasts = tf.searchsorted(tf.sort(window_of), tf.range(windows), "right") - 1
        return _calls(plan, tf.gather(blocks, dealt), lasts, unit, key)

    blocks = tf.data.Dataset.range(count).batch(count)
    return safe_zip(blocks, PassKeys(shuffle.seed)).flat_map(deal)


def _calls(
    plan: ShardPlan, blocks: tf.Tensor, lasts: Any, unit: int, key: tf.Tensor | None
) -> tf.data.Dataset:
    """Cuts `blocks` after each of `lasts`, moved back to a multiple of `unit` records."""
    counts = tf.gather(plan.counts, blocks)
    block_ends = tf.cumsum(counts)
    cuts = tf.gather(block_ends, lasts[:-1]) // unit * unit
    borders = tf.unique(tf.concat([[0], cuts, block_ends[-1:]], 0))[0]
    starts, ends = borders[:-1], borders[1:]
    first = tf.searchsorted(block_ends, starts, "right", out_type=tf.int64)
    last = tf.searchsorted(block_ends, ends, "left", out_type=tf.int64)
    spans = tf.stack([starts, ends], 1) - tf.gather(block_ends - counts, first)[:, None]
    reach = 1 + fetching.BLOCKS_AHEAD * plan.is_remote

    @graph_function
    def describe(first: tf.Tensor, last: tf.Tensor, span: tf.Tensor) -> tuple[tf.Tensor, ...]:
        seed = tf.zeros([0], tf.int64) if key is None else tf.concat([key, [last]], 0)
        return blocks[first : last + reach], span, seed

    return tf.data.Dataset.from_tensor_slices((first, last, spans)).map(describe)
