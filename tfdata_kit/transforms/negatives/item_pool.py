"""The pool that `negative_gen` draws from, as protobuf messages."""

from __future__ import annotations

import json
import struct
import weakref
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from tfdata_kit.errors import DataError, UsageError, check_int, listing, warn_data
from tfdata_kit.formats.messages import example_pb2, tf_example_pb2
from tfdata_kit.formats.messages.item_pool_pb2 import ChannelCache, FeatureData
from tfdata_kit.formats.record_types import PbType
from tfdata_kit.native import ops
from tfdata_kit.native.config import Config, pack
from tfdata_kit.native.ops import functions
from tfdata_kit.pipeline.counters import Counters
from tfdata_kit.pipeline.external_state import Pieces
from tfdata_kit.pipeline.runtime.private_tf import graph_function

POOL_KEY = "TF_ITEMPOOL"
FORMAT_VERSION = 1

_COUNT, _ITEM = struct.Struct("<q"), struct.Struct("<6q")
_shared: weakref.WeakValueDictionary[tuple[str, str], ItemPool] = weakref.WeakValueDictionary()


class PoolUse(NamedTuple):
    record_type: PbType
    item_features: frozenset[str | int]  # Names, or an Instance's slots.
    max_seen: int
    exponent: float


class ItemPool(Counters):
    """For each channel, up to `max_item_num` distinct items, first in, first out.

    Programs pass it to `negative_gen`, `save_item_pool` and `restore_item_pool`. Its methods are
    for those.
    """

    is_from_checkpoint = is_catalogue = False

    def __init__(self, start_num: int, max_item_num: int) -> None:
        self.start_num = check_int("start_num", start_num, 0)
        self.max_item_num = check_int("max_item_num", max_item_num, 1, 2**62)
        if start_num >= max_item_num:
            raise UsageError(
                f"A pool of max_item_num={max_item_num} never exceeds start_num={start_num}."
            )
        super().__init__("item_pool")
        self.facts = {"start_num": start_num, "max_item_num": max_item_num}.copy
        self._use: PoolUse | None = None
        self._waiting: list[ChannelCache] = []

    def attach(self, use: PoolUse) -> None:
        """Fixes how the pool is used. Until then, restored items wait as they are."""
        if self._use not in (None, use):
            raise UsageError(
                "Users of one pool must agree in type, item_features, sampling and max_seen."
            )
        if self._use is None:
            _add_to_collection(self)
        self._use = use
        waiting, self._waiting = self._waiting, []
        self.add(waiting)

    def config(self) -> Config:
        assert self._use
        return {
            "id": self.id,
            "max_items": self.max_item_num,
            "max_seen": self._use.max_seen,
            "exponent": self._use.exponent,
            "start_num": self.start_num,
        }

    def channels(self) -> list[ChannelCache]:
        """A copy of the contents, each channel's items oldest first."""
        if self._use is None:
            return list(self._waiting)
        saved = self._packed()
        caches: dict[int, ChannelCache] = {}

        def cache(channel: int) -> ChannelCache:
            if channel not in caches:
                caches[channel] = ChannelCache(channel_id=channel, format_version=FORMAT_VERSION)
            return caches[channel]

        at = 8
        for _ in range(int.from_bytes(saved[:8], "little")):
            channel, gid, own, stored, drawn, length = _ITEM.unpack_from(saved, at)
            at += _ITEM.size + length
            item = cache(channel).feature_datas.add(
                gid=gid, origin_cnt=stored, sample_cnt=drawn, own_channel=0 if channel else own
            )
            _put_features(item, self._use.record_type, saved[at - length : at])
        if seen := np.frombuffer(saved, np.int64, offset=at + 8).tolist():
            cache(0).seen.extend(seen)
        return [caches[channel] for channel in sorted(caches)]

    def add(self, caches: Sequence[ChannelCache]) -> None:
        """Stores the items as if they had just come by. The counts of known items add up."""
        for cache in caches:
            if cache.format_version > FORMAT_VERSION:
                raise DataError(
                    f"The item pool has newer format {cache.format_version}. Upgrade tfdata_kit."
                )
            if self._use is None:
                self._waiting.append(cache)
                continue
            self._unpack(_packed_cache(cache, self._use.record_type), replaces=False)
        if self._use:
            _warn_of_lacking_features(caches, self._use)

    def _packed(self) -> bytes:
        size = np.zeros(1, np.int64)
        string = functions.pool_save(self.handle, size)
        saved = None
        try:
            saved = bytearray(size[0])
        finally:
            functions.string_take(string, saved)
        return bytes(saved)

    def _unpack(self, saved: bytes, replaces: bool) -> None:
        limits = pack(**self.config())
        if functions.pool_restore(self.handle, limits, len(limits), saved, len(saved), replaces):
            raise DataError("The saved item pool is damaged.")

    def version(self) -> object:
        return functions.pool_version(self.handle)

    def save(self) -> Pieces:
        return {"items": self._packed(), "kind.json": self._kind()}

    def _kind(self) -> bytes:
        use = self._use
        return json.dumps(
            use and [use.record_type.name, sorted(map(str, use.item_features))]
        ).encode()

    def can_take(self, state: Pieces) -> bool:
        """Whether another pool's items are of the same records and features."""
        return state.get("kind.json", self._kind()) == self._kind()

    def restore(self, state: Pieces) -> None:
        self._unpack(state["items"], replaces=True)
        self.is_from_checkpoint = True

    def on_worker(self) -> Callable[[tf.Tensor], tf.Tensor]:
        items, config = tf.constant(self._packed()), pack(**self.config())
        return graph_function(lambda n: ops.wrappers.tdk_fill_pool(items, n, config=config))


def create_item_pool(
    start_num: int, max_item_num_per_channel: int, container: str = "", shared_name: str = ""
) -> ItemPool:
    """Makes a pool of items, for `negative_gen(item_pool=...)`.

    Args:
        start_num: Negatives are drawn once a channel has more items than this.
        max_item_num_per_channel: The most items of a channel. The oldest go first.
        container: A namespace for `shared_name`.
        shared_name: Calls with the same one give the same pool, which keeps its first limits.

    Returns:
        The pool, which `save_item_pool` and `restore_item_pool` take too.

    Example:
        >>> pool = tk.create_item_pool(1, 1000, shared_name="items")
        >>> pool is tk.create_item_pool(1, 1000, shared_name="items")
        True
        >>> pool is tk.create_item_pool(1, 1000)
        False
    """
    pool = ItemPool(start_num, max_item_num_per_channel)
    known = _shared.setdefault((container, shared_name), pool) if shared_name else pool
    if known.facts() != pool.facts():
        warn_data(f"The pool {shared_name!r} exists already, and keeps {known.facts()}.")
    return known


def _warn_of_lacking_features(caches: Sequence[ChannelCache], use: PoolUse) -> None:
    items = [item for cache in caches for item in cache.feature_datas]
    saved: set[str | int] = {column.name for item in items for column in item.feature_columns}
    saved |= {fid % 2**64 >> 54 for item in items for fid in item.fids}
    if items and (lacking := sorted(map(str, use.item_features - saved))):
        warn_data(f"No restored item has {listing(lacking)}. Negatives get only what was saved.")


def _add_to_collection(pool: ItemPool) -> None:
    """By a weak reference: the default graph lasts for good, and pools are large."""
    collection, proxy = tf.compat.v1.get_collection_ref(POOL_KEY), weakref.proxy(pool)
    collection.append(proxy)

    def remove() -> None:
        collection[:] = [entry for entry in collection if entry is not proxy]

    weakref.finalize(pool, remove)


def _packed_cache(cache: ChannelCache, record_type: PbType) -> bytes:
    """As `ItemPool::Save` would write it."""
    channel, pieces = cache.channel_id, [_COUNT.pack(len(cache.feature_datas))]
    for item in cache.feature_datas:
        features = _features(item, record_type)
        numbers = (channel, item.gid, channel or item.own_channel, item.origin_cnt, item.sample_cnt)
        pieces += [_ITEM.pack(*numbers, len(features)), features]
    pairs = len(cache.seen) // 2
    seen = np.array(cache.seen[: 2 * pairs], np.int64)
    return b"".join([*pieces, _COUNT.pack(pairs), seen.tobytes()])


def _put_features(item: FeatureData, record_type: PbType, stored: bytes) -> None:
    if record_type is PbType.INSTANCE:
        item.fids.extend(np.frombuffer(stored, np.int64).tolist())
    elif record_type is PbType.EXAMPLE:
        item.feature_columns.extend(example_pb2.Example.FromString(stored).named_feature)
    else:
        for name, feature in sorted(tf_example_pb2.Features.FromString(stored).feature.items()):
            _copy_list(
                feature, feature.WhichOneof("kind"), item.feature_columns.add(name=name).feature
            )


def _features(item: FeatureData, record_type: PbType) -> bytes:
    kinds = [column.feature.WhichOneof("type") for column in item.feature_columns]
    is_foreign = item.feature_columns if record_type is PbType.INSTANCE else item.fids
    if is_foreign or (
        record_type is PbType.TF_EXAMPLE
        and set(kinds) - {None, "bytes_list", "float_list", "int64_list"}
    ):
        raise DataError(f"This item pool was not saved from {record_type.name} records.")
    if record_type is PbType.INSTANCE:
        return np.array(item.fids, np.int64).tobytes()
    if record_type is PbType.EXAMPLE:
        return example_pb2.Example(named_feature=item.feature_columns).SerializeToString()
    features = tf_example_pb2.Features()
    for column, kind in zip(item.feature_columns, kinds, strict=True):
        _copy_list(column.feature, kind, features.feature[column.name])
    return features.SerializeToString(deterministic=True)


def _copy_list(source: Any, kind: str | None, target: Any) -> None:
    if kind:
        getattr(target, kind).SetInParent()
        getattr(target, kind).value.extend(getattr(source, kind).value)


# For the API reference, since these names cannot carry docstrings of their own.
_DOCSTRINGS = {
    "POOL_KEY": """
        The name of the graph collection that lists the item pools in use.

        Example:
            >>> pool = tk.create_item_pool(1, 1000)
            >>> records = tk.PBDataset("clicks", fields=tk.Fields(label="click"))
            >>> samples = records.negative_gen(
            ...     1, item_features=["item"], negative_label=0, item_pool=pool
            ... )
            >>> tf.compat.v1.get_collection(tk.POOL_KEY)[-1] == pool
            True
        """,
}
