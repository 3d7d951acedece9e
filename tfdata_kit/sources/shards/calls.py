"""Divides a pass over a `ShardPlan` into calls of the reader, and makes them.

The order of the records follows from these, so it is the same in a graph and in eager mode.
"""

import os
from typing import Any

import tensorflow as tf

from tfdata_kit.native.library import available_cores
from tfdata_kit.pipeline.randomness import PassKeys, permuted
from tfdata_kit.pipeline.runtime.private_tf import graph_function
from tfdata_kit.sources.shards import fetching
from tfdata_kit.sources.shards.plan import ShardPlan
from tfdata_kit.sources.shards.reader import READ_BLOCKS

# Each holds a window in memory, and this many keep any consumer busy.
_MOST_CALLS_AT_ONCE = 8


def dealt(
    plan: ShardPlan, window_blocks: int, blocks: tf.Tensor, key: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    """The blocks, window after window, and the place of each window's last one.

    The blocks are divided into as many stretches as a window holds, and each window takes one
    at random from every stretch. So every window samples the whole dataset, even a sorted one.
    """
    # A worker of the tf.data service gets only some of the blocks.
    ranks = tf.range(tf.size(blocks, tf.int64))
    windows = -(-plan.window_count(window_blocks) * tf.size(blocks, tf.int64) // len(plan.rows))
    mixed = permuted(ranks, key)
    by_stretch = tf.gather(mixed, tf.argsort(mixed // windows, stable=True))
    window_of = ranks % windows
    order = tf.gather(by_stretch, tf.argsort(window_of, stable=True))
    lasts = tf.searchsorted(tf.sort(window_of), tf.range(windows), "right") - 1
    return tf.gather(blocks, order), lasts


def call_borders(counts: tf.Tensor, lasts: Any, unit: int) -> tf.Tensor:
    """Cuts blocks of so many records after each of `lasts`, moved back to a multiple of `unit`."""
    block_ends = tf.cumsum(counts)
    cuts = tf.gather(block_ends, lasts[:-1]) // unit * unit
    return tf.unique(tf.concat([[0], cuts, block_ends[-1:]], 0))[0]


def call_spans(counts: tf.Tensor, starts: Any, ends: Any) -> tuple[tf.Tensor, ...]:
    """For each call: its first and last block, and its records, counted from that first block."""
    block_ends = tf.cumsum(counts)
    first = tf.searchsorted(block_ends, starts, "right", out_type=tf.int64)
    last = tf.searchsorted(block_ends, ends, "left", out_type=tf.int64)
    return first, last, tf.stack([starts, ends], 1) - tf.gather(block_ends - counts, first)[:, None]


def call_seeds(key: tf.Tensor | None, last: tf.Tensor) -> tf.Tensor:
    """Of the calls that end in these blocks. Without a key they are empty, and nothing is mixed."""
    if key is None:
        return last[:, None][:, :0]
    return tf.concat([tf.tile(key[None], [tf.size(last), 1]), last[:, None]], 1)


def described(plan: ShardPlan, blocks: tf.Tensor, calls: tuple[Any, ...]) -> tf.data.Dataset:
    """Takes `call_spans` and `call_seeds`, and gives what `made` takes."""
    reach = 1 + fetching.BLOCKS_AHEAD * plan.is_remote

    @graph_function
    def describe(first: tf.Tensor, last: tf.Tensor, *rest: tf.Tensor) -> tuple[tf.Tensor, ...]:
        return blocks[first : last + reach], *rest

    return tf.data.Dataset.from_tensor_slices(calls).map(describe)


def made(
    plan: ShardPlan, calls: tf.data.Dataset, bundle_size: int, keys: PassKeys | None = None
) -> tf.data.Dataset:
    """Vectors of records; with `bundle_size`, vectors of bundles. `keys` hear of their use."""
    settings: dict[str, Any] = {"skip": plan.options.format.skip_damage, "bundle_size": bundle_size}
    settings |= {"process": fetching.PROCESS} if plan.is_remote else {}
    settings |= {} if keys is None else {"keys": keys.count.id}
    paths = tf.constant(list(map(os.fsencode, plan.paths)), tf.string)
    rows, owners = tf.constant(plan.rows), tf.constant(plan.owners)

    @graph_function
    def call(blocks: tf.Tensor, span: tf.Tensor, seed: tf.Tensor) -> tf.Tensor:
        numbers = tf.concat([tf.reshape(tf.gather(rows, blocks), [-1]), span, seed], 0)
        return READ_BLOCKS(settings, tf.gather(paths, tf.gather(owners, blocks)), numbers)[0]

    return calls.map(call, min(available_cores(), _MOST_CALLS_AT_ONCE), deterministic=True)


def no_blocks() -> tf.data.Dataset:
    return tf.data.Dataset.from_tensor_slices(tf.zeros([0], tf.string)).batch(2)
