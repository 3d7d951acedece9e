"""Plans which indexed blocks each call of the reader takes, and makes those calls."""

import os
from collections.abc import Iterable
from typing import Any

import numpy as np
import tensorflow as tf

from tfdata_kit.catalog import shards
from tfdata_kit.catalog.indexed_files import IndexedFile, check_still_listed
from tfdata_kit.catalog.manifest import COMPRESSIONS, Block
from tfdata_kit.errors import DamagedData, counted, warn_data
from tfdata_kit.formats.block_codec import BLOCK_BYTES
from tfdata_kit.io import filesystem, uris
from tfdata_kit.native.library import available_cores
from tfdata_kit.native.ops.python_callback import PythonCallback, Reply, Request
from tfdata_kit.native.records import Records
from tfdata_kit.pipeline.randomness import PassKeys, Shuffle, permuted
from tfdata_kit.pipeline.runtime.private_tf import graph_function
from tfdata_kit.pipeline.runtime.service_graph import safe_zip

_ROW_WIDTH = len(Block._fields) + 3
# A call that makes whole bundles shares a block with the next, which is so read twice.
_BLOCKS_PER_BUNDLING_CALL = 8
# Each holds a window in memory, and this many keep any consumer busy.
_MOST_CALLS_AT_ONCE = 8


def _read_blocks(request: Request) -> Reply:
    """Takes a path and a table row for each block, a range of their records, and any seed."""
    count = request.path_count
    rows = request.numbers[: _ROW_WIDTH * count].reshape(count, _ROW_WIDTH).tolist()
    start, end, *seed = request.numbers[_ROW_WIDTH * count :].tolist()
    parts = []
    for index, (*block, compression, low, high) in enumerate(rows):
        wanted = slice(low + max(start, 0), min(high, low + end))
        start, end = start - (high - low), end - (high - low)
        path = uris.normalized(request.path(index))
        try:
            records = shards.read_block(path, COMPRESSIONS[compression], Block(*block))
        except DamagedData as damage:
            check_still_listed(path, Block(*block))
            if not request.settings["skip"]:
                raise
            lost = counted(wanted.stop - wanted.start, "record")
            place = f"the block at byte {block[0]}"
            warn_data(f"Skipped {lost} in {place}. {damage}")
        else:
            parts.append(records.take(wanted))
    records = Records.join(parts)
    if seed:
        records = records.take(np.random.default_rng(seed).permutation(len(records)))
    return Reply(records, bundle_size=request.settings["bundle_size"])


_READ_BLOCKS = PythonCallback("read_blocks", _read_blocks)


class BlockTable:
    """The blocks that hold a range of records.

    A row is a `Block`, its compression, and the range of its records that is wanted.
    """

    def __init__(
        self, files: Iterable[IndexedFile], start: int, end: int, skip_damage: bool
    ) -> None:
        self._skip_damage = skip_damage
        self._paths: list[bytes] = []
        rows, owners, first = [], [], 0
        for file in files:
            for block in file.shard.blocks:
                low, high = max(start - first, 0), min(end - first, block.records)
                if low < high:
                    rows.append((*block, COMPRESSIONS.index(file.compression), low, high))
                    owners.append(len(self._paths))
                first += block.records
            if owners and owners[-1] == len(self._paths):
                self._paths.append(os.fsencode(filesystem.absolute(file.path)))
                # Fail now rather than hours into an epoch. Remote look-ups would be too slow.
                if not skip_damage and not filesystem.is_remote(file.path):
                    shards.check_size(file.path, file.shard)
        self._rows = np.array(rows, np.int64).reshape(-1, _ROW_WIDTH)
        self._owners = np.array(owners, np.int64)
        *block_columns, _, lows, highs = self._rows.T
        columns = dict(zip(Block._fields, block_columns, strict=True))
        self._raw_sizes, self._counts = columns["raw_size"], highs - lows
        self.records_per_block = (
            BLOCK_BYTES * int(columns["records"].sum()) // max(int(self._raw_sizes.sum()), 1)
        )

    def read(self, shuffle: Shuffle | None = None, bundle_size: int = 0) -> tf.data.Dataset:
        """Vectors of records; with `bundle_size`, vectors of bundles."""
        settings = {"skip": self._skip_damage, "bundle_size": bundle_size}
        paths = tf.constant(self._paths, tf.string)
        rows, owners = tf.constant(self._rows), tf.constant(self._owners)

        @graph_function
        def call(blocks: tf.Tensor, span: tf.Tensor, seed: tf.Tensor) -> tf.Tensor:
            numbers = tf.concat([tf.reshape(tf.gather(rows, blocks), [-1]), span, seed], 0)
            return _READ_BLOCKS(settings, tf.gather(paths, tf.gather(owners, blocks)), numbers)[0]

        if len(self._rows) == 0:
            return tf.data.Dataset.from_tensor_slices(tf.zeros([0], tf.string)).batch(2)
        unit = bundle_size or 1
        calls = self._shuffled(shuffle, unit) if shuffle else self._in_order(unit)
        return calls.map(call, min(available_cores(), _MOST_CALLS_AT_ONCE), deterministic=True)

    def _in_order(self, unit: int) -> tf.data.Dataset:
        # Small blocks, as in hourly partitions, are read several to a call.
        call_bytes = BLOCK_BYTES * (_BLOCKS_PER_BUNDLING_CALL if unit > 1 else 1)
        groups = (np.cumsum(self._raw_sizes) - self._raw_sizes // 2) // call_bytes
        lasts = np.flatnonzero(np.diff(groups, append=-1))
        return self._calls(tf.range(len(groups), dtype=tf.int64), lasts, unit, None)

    def _shuffled(self, shuffle: Shuffle, unit: int) -> tf.data.Dataset:
        """Deals the blocks into windows, anew each epoch.

        The blocks are divided into as many stretches as a window holds, and each window takes one
        at random from every stretch. So every window samples the whole dataset, even a sorted one.
        """
        count = len(self._rows)
        most = min(-(-int(self._raw_sizes.sum()) // (shuffle.window_blocks * BLOCK_BYTES)), count)

        @graph_function
        def deal(blocks: tf.Tensor, key: tf.Tensor) -> tf.data.Dataset:
            # A worker of the tf.data service gets only some of the blocks.
            places = tf.range(tf.size(blocks, tf.int64))
            windows = -(-most * tf.size(blocks, tf.int64) // count)
            mixed = permuted(places, key)
            by_stretch = tf.gather(mixed, tf.argsort(mixed // windows, stable=True))
            window_of = places % windows
            dealt = tf.gather(by_stretch, tf.argsort(window_of, stable=True))
            lasts = tf.searchsorted(tf.sort(window_of), tf.range(windows), "right") - 1
            return self._calls(tf.gather(blocks, dealt), lasts, unit, key)

        blocks = tf.data.Dataset.range(count).batch(count)
        return safe_zip(blocks, PassKeys(shuffle.seed)).flat_map(deal)

    def _calls(
        self, blocks: tf.Tensor, lasts: Any, unit: int, key: tf.Tensor | None
    ) -> tf.data.Dataset:
        """Cuts `blocks` after each of `lasts`, moved back to a multiple of `unit` records."""
        counts = tf.gather(self._counts, blocks)
        block_ends = tf.cumsum(counts)
        cuts = tf.gather(block_ends, lasts[:-1]) // unit * unit
        borders = tf.unique(tf.concat([[0], cuts, block_ends[-1:]], 0))[0]
        starts, ends = borders[:-1], borders[1:]
        first = tf.searchsorted(block_ends, starts, "right", out_type=tf.int64)
        last = tf.searchsorted(block_ends, ends, "left", out_type=tf.int64)
        spans = tf.stack([starts, ends], 1) - tf.gather(block_ends - counts, first)[:, None]

        @graph_function
        def describe(first: tf.Tensor, last: tf.Tensor, span: tf.Tensor) -> tuple[tf.Tensor, ...]:
            seed = tf.zeros([0], tf.int64) if key is None else tf.concat([key, [last]], 0)
            return blocks[first : last + 1], span, seed

        return tf.data.Dataset.from_tensor_slices((first, last, spans)).map(describe)
