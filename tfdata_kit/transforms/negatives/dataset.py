"""`negative_gen`."""

import inspect
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import tensorflow as tf

from tfdata_kit.catalog.schema import Feature
from tfdata_kit.errors import (
    UsageError,
    check_bool,
    check_int,
    check_number,
    suggests_keywords,
    unknown_name,
    warn_data,
)
from tfdata_kit.formats.record_types import PbType
from tfdata_kit.native.config import Config
from tfdata_kit.pipeline.blocks import BlockPipeline
from tfdata_kit.pipeline.dataset import RecordDataset
from tfdata_kit.pipeline.fields import Fields
from tfdata_kit.pipeline.info import RecordInfo
from tfdata_kit.pipeline.runtime.graph_mode import numpy_passes
from tfdata_kit.pipeline.runtime.private_tf import graph_function
from tfdata_kit.transforms.arguments import integers
from tfdata_kit.transforms.negatives.item_pool import ItemPool, PoolUse
from tfdata_kit.transforms.samples import (
    as_records,
    event_field,
    expect_if_renamed,
    require_numbers,
    with_features,
    with_sampling_feature,
    with_weight,
)
from tfdata_kit.transforms.transform import Transform

_NO_ACTION = -99999
_STORE_AND_DRAW, _STORE_ONLY, _DRAW_ONLY = range(3)
# The arguments that a checkpoint restores, or compares by other means.
_UNCOMPARED = ("input_dataset", "variant_type", "seed", "catalogue", "item_pool", "fields")


class _Default(int):
    """Tells a default from the same number passed on purpose."""


_MINUS_ONE = _Default(-1)
FeatureName = str | int


class NegativeGenDataset(RecordDataset):
    """Emits negatives before each positive record: copies of it with another item.

    `dataset.negative_gen(...)` makes one. Items come from a pool of those seen so far, which lasts
    across epochs. `docs/transforms.md` has the rules in order. Features are names, or for Instances
    version 1 slots. Each input's weight is overwritten. Memory is bounded by `max_item_num` a
    channel and `max_seen`.

    Args:
        input_dataset, variant_type, fields: As in `DownsampleDataset`.
        neg_num: How many negatives each positive gets. They are drawn with replacement.
        per_channel: Keeps a pool for each channel, which is a value of `channel_feature`.
        channel_feature: The feature that names a record's channel; for Instances, slot 3 by
            default. Channel 0 has no pool.
        item_features: The features that make up an item, which a negative takes from the pool.
        start_num: Negatives are drawn once a pool has more items than this. It is then "warm".
        max_item_num: The most items in a pool. The oldest go first.
        positive_label: The label of a positive record.
        negative_label: The label that negatives get.
        negative_action: An action that negatives get. By default they get none.
        positive_actions: If given, a record is positive when its best-ranked action is among these,
            whatever its label.
        label_index: Which of a record's labels is read and set.
        action_priority: The ranking of actions, best first, as "2,7,1" or a list.
        index_feature: The feature that identifies an item. By default `item_id` does; in a
            `tf.train.Example` without one, the values of `item_features` do.
        throw_origin: Drops all input records, so that only negatives come out.
        throw_origin_neg: Drops the input records that are not positive.
        cache_only_pos: Puts only the items of positives into the pool.
        real_neg_instance_weight: The weight of input records that are not positive. A positive's is
            1.
        sampled_neg_instance_weight: If it is above 0, the weight of every negative.
        unbias_sampled_neg: Otherwise, gives a negative the weight
            `1 + neg_num * recency ** neg_sample_declay_factor / times drawn` instead of 1.
        origin_neg_in_pool_proba: The chance that a record which is not positive puts its item into
            the pool, where `cache_only_pos` allows that.
        neg_sample_declay_factor: The power of an item's recency, which runs up to 1 for the newest
            item. The misspelling is Monolith's.
        cache_negative_actions: With `cache_only_pos`, a non-positive that has any of these is
            pooled too.
        easy_hard_ratio: With `per_channel`, the fraction of draws that first pick any warm channel,
            the record's own included, in proportion to its items.
        seed: Makes the series of epochs repeatable, at any block size or thread count.
        exclude_own_item: Never draws the positive's own item.
        exclude_seen_by: A feature that identifies the user, whose earlier positives are not drawn.
        max_seen: How many pairs of a user and an item are remembered; the oldest go first.
        sampling: "uniform", or "frequency" to weigh items by how often they were stored.
        exponent: The power of that frequency.
        hard_ratio: With `per_channel`, the fraction drawn from the record's own channel. The rest
            come from the other channels.
        probability_feature: A float feature to add: the chance that one draw gives the record's
            item. For an input record, that is without the exclusions.
        catalogue: A dataset of records whose items make the whole pool, warm from the start.
        item_pool: A pool from `create_item_pool`, whose limits then apply.

    Attributes:
        item_pool: The pool, for `save_item_pool` and `restore_item_pool`.

    Example:
        >>> records = tk.PBDataset("clicks", fields=tk.Fields(label="click", item_id="item"))
        >>> first, last = records.take(1), records.skip(4)
        >>> samples = tk.NegativeGenDataset(
        ...     last, 2, item_features=["item"], negative_label=0, catalogue=first
        ... )
        >>> [x] = samples.to_batches(weight=False)
        >>> print(x["item"].numpy(), x["click"].numpy())  # The catalogue has only item 7.
        [7 7 8 7] [0 0 1 0]
    """

    @suggests_keywords()
    def __init__(
        self,
        input_dataset: tf.data.Dataset,
        neg_num: int,
        per_channel: bool = False,
        channel_feature: FeatureName = "",
        item_features: Sequence[FeatureName] = (),
        start_num: int = 500,
        max_item_num: int = 100_000,
        positive_label: float = 1,
        negative_label: float = _MINUS_ONE,
        negative_action: int = _NO_ACTION,
        positive_actions: Sequence[int] = (),
        label_index: int = 0,
        action_priority: Any = "",
        index_feature: FeatureName = "",
        throw_origin: bool = False,
        throw_origin_neg: bool = False,
        cache_only_pos: bool = True,
        real_neg_instance_weight: float = 1.0,
        sampled_neg_instance_weight: float = -1.0,
        unbias_sampled_neg: bool = True,
        origin_neg_in_pool_proba: float = 1.0,
        neg_sample_declay_factor: float = 1.0,
        variant_type: Any = None,
        *,
        cache_negative_actions: Sequence[int] = (),
        easy_hard_ratio: float = 0.0,
        seed: int | None = None,
        exclude_own_item: bool = False,
        exclude_seen_by: FeatureName | None = None,
        max_seen: int = 2_000_000,
        sampling: str = "uniform",
        exponent: float | None = None,
        hard_ratio: float = 1.0,
        probability_feature: str | None = None,
        catalogue: tf.data.Dataset | None = None,
        item_pool: ItemPool | None = None,
        fields: Fields | None = None,
    ) -> None:
        given, parameters = locals(), inspect.signature(NegativeGenDataset).parameters
        arguments = {name: given[name] for name in parameters if name not in _UNCOMPARED}
        source = as_records(input_dataset, variant_type, fields)
        info = source.info
        by_action = integers("positive_actions", positive_actions)
        require_numbers(info, "actions" if by_action else "label")
        expect_if_renamed(info, "item_id")
        if negative_label is _MINUS_ONE:
            _warn_about_minus_one(info)
        if negative_label == positive_label and not by_action:
            raise UsageError("negative_label and positive_label must differ.")
        switches = (per_channel, throw_origin, throw_origin_neg, cache_only_pos, unbias_sampled_neg)
        for switch in (*switches, exclude_own_item):
            check_bool("Each of negative_gen's switches", switch)
        if info.listed and probability_feature in info.listed.schema:
            raise UsageError(f"probability_feature would overwrite {probability_feature!r}.")
        priority = integers("action_priority", action_priority)
        if len(set(priority)) < len(priority):
            raise UsageError(f"action_priority names an action twice: {action_priority!r}.")
        if check_number("hard_ratio", hard_ratio, 0, 1) < 1 and not per_channel:
            raise UsageError("hard_ratio needs per_channel=True and a channel_feature.")
        easy_ratio = check_number("easy_hard_ratio", easy_hard_ratio, 0, 1) * bool(per_channel)
        if easy_ratio and (hard_ratio < 1 or probability_feature):
            raise UsageError("With hard_ratio or probability_feature, leave out easy_hard_ratio.")
        pooled_actions = _pooled_actions(info, cache_negative_actions, by_action, cache_only_pos)
        if per_channel and channel_feature == "":
            channel_feature = _default_channel(info)

        if catalogue is not None:
            if item_pool is not None:
                raise UsageError("catalogue and item_pool exclude each other.")
            start_num, max_item_num = 0, 2**62
        pool = self.item_pool = item_pool or ItemPool(start_num, max_item_num)
        pool.is_catalogue |= catalogue is not None
        names, slots = _items(info, item_features)
        pool.attach(
            PoolUse(
                info.record_type,
                frozenset([*names, *slots]),
                check_int("max_seen", max_seen, 1),
                _exponent(sampling, exponent),
            )
        )

        pool_chance = check_number("origin_neg_in_pool_proba", origin_neg_in_pool_proba)
        pool_chance = pool_chance if 0 <= pool_chance < 1 else 1.0
        pool_chance = 0.0 if cache_only_pos and not pooled_actions else pool_chance
        real_weight = check_number("real_neg_instance_weight", real_neg_instance_weight)
        sampled_weight = check_number("sampled_neg_instance_weight", sampled_neg_instance_weight)
        actions = (
            []
            if negative_action == _NO_ACTION
            else [check_int("negative_action", negative_action, -(2**31), 2**31 - 1)]
        )
        settings = {
            "pool": pool.config(),
            "mode": _STORE_AND_DRAW if catalogue is None else _DRAW_ONLY,
            "neg_num": check_int("neg_num", neg_num, 1, 2**16),
            "channel": _key(info, channel_feature if per_channel else "")._asdict(),
            "index": _key(info, index_feature)._asdict(),
            "user": _key(info, "" if exclude_seen_by is None else exclude_seen_by)._asdict(),
            "item_names": names,
            "item_slots": slots,
            "label_index": check_int("label_index", label_index, 0),
            "positive_label": check_number("positive_label", positive_label),
            "negative_label": check_number("negative_label", negative_label),
            "negative_actions": actions,
            "positive_actions": by_action,
            "action_priority": priority,
            "throw_origin": bool(throw_origin),
            "throw_origin_neg": bool(throw_origin_neg),
            "pool_chance": pool_chance,
            "real_weight": real_weight if real_weight > 1e-5 else 1.0,
            "sampled_weight": sampled_weight
            if sampled_weight > 1e-5
            else float(not unbias_sampled_neg),
            "decay": check_number("neg_sample_declay_factor", neg_sample_declay_factor),
            "exclude_own_item": bool(exclude_own_item),
            "hard_ratio": float(hard_ratio),
            "probability_feature": probability_feature or "",
            "pooled_actions": pooled_actions,
            "easy_ratio": easy_ratio,
        }
        if catalogue is not None:
            storing = settings | {"mode": _STORE_ONLY, "pool_chance": 1.0, "pooled_actions": []}
            _load_catalogue(as_records(catalogue, info.record_type, info.fields), storing)
        _warn_about_overwritten_weights(info)
        is_unweighted = settings["real_weight"] == settings["sampled_weight"] == 1
        info = with_weight(info, None if is_unweighted else "negative_gen")
        if probability_feature:
            info = with_sampling_feature(info, Feature(probability_feature, "float32"))
        if info.record_type is PbType.TF_EXAMPLE and actions:
            info = with_features(info, Feature(event_field(info, "actions")["name"], "int64"))
        if info.record_type is PbType.TF_EXAMPLE and negative_label % 1:
            info = with_features(info, Feature(info.fields.label, "float32"))
        super().__init__(
            _step(pool).apply(
                source,
                settings,
                info,
                arguments,
                seed=seed,
                is_random=True,
                pool=pool,
            )
        )


def negative_gen(dataset: tf.data.Dataset, *args: Any, **kwargs: Any) -> NegativeGenDataset:
    """Emits negatives before each positive record, as `NegativeGenDataset` does.

    Here `cache_only_pos` is False by default, as in Monolith.

    Args:
        *args, **kwargs: Those of `NegativeGenDataset`, from `neg_num` on.

    Returns:
        A `NegativeGenDataset`.

    Example:
        >>> records = tk.PBDataset("clicks", fields=tk.Fields(label="click", item_id="item"))
        >>> samples = records.take(2).negative_gen(
        ...     3, item_features=["item"], negative_label=0, start_num=1, exclude_own_item=True
        ... )
        >>> [x] = samples.to_batches(weight=False)
        >>> print(x["item"].numpy(), x["click"].numpy())
        [7 7 7 7 8] [0 0 0 0 1]
    """
    if (
        "cache_only_pos"
        not in inspect.signature(NegativeGenDataset).bind_partial(dataset, *args).arguments
    ):
        kwargs.setdefault("cache_only_pos", False)
    return NegativeGenDataset(dataset, *args, **kwargs)


def _pooled_actions(info: RecordInfo, given: Any, positives: list[int], is_used: bool) -> list[int]:
    actions = integers("cache_negative_actions", given)
    if both := sorted(set(actions) & set(positives)):
        raise UsageError(f"{both} cannot be both in positive_actions and cache_negative_actions.")
    if actions and is_used:
        require_numbers(info, "actions")
    return actions if is_used else []


def _step(pool: ItemPool) -> Transform:
    step = Transform(
        "negative_gen", "tdk_negatives", {"noticed": "undrawn", "forgotten": "forgotten"}
    )
    step.notice = (
        "every item was excluded for some positives. stats() counts their negatives as 'undrawn'."
    )
    cold = (
        "the stream ended without any negatives, because no positive met a channel of more than "
        f"start_num={pool.start_num} items. Lower start_num, or check what counts as positive."
    )
    step.at_end = lambda counts: cold if counts["in"] and not counts["warm"] else None
    return step


def _load_catalogue(catalogue: BlockPipeline, settings: Config) -> None:
    loader = Transform("catalogue", "tdk_negatives")
    with tf.init_scope():
        store = graph_function(lambda block: tf.size(loader.run(catalogue.info, settings, block)))
        list(numpy_passes(catalogue.blocks.map(store))())
    if not loader.counts()["in"]:
        raise UsageError("The catalogue is empty.")


def _exponent(sampling: str, exponent: float | None) -> float:
    if sampling not in ("uniform", "frequency"):
        raise unknown_name("sampling", sampling, ("uniform", "frequency"))
    if sampling == "uniform" and exponent is not None:
        raise UsageError("exponent needs sampling='frequency'.")
    return (
        0.0
        if sampling == "uniform"
        else check_number("exponent", 1 if exponent is None else exponent, 0, 2)
    )


def _default_channel(info: RecordInfo) -> int:
    if info.record_type is not PbType.INSTANCE:
        raise UsageError("per_channel=True needs a channel_feature.")
    return 3


class _Key(NamedTuple):
    """A name, or else a slot."""

    name: str = ""
    slot: int = -1


def _key(info: RecordInfo, feature: FeatureName) -> _Key:
    if feature == "":
        return _Key()
    if info.record_type is PbType.INSTANCE:
        slot = int(feature) if isinstance(feature, str) and feature.isdecimal() else feature
        slot = check_int("An Instance's feature, which is a slot,", slot, 0, 1023)
        info.expect_feature(f"slot_{slot}")
        return _Key(slot=slot)
    if not isinstance(feature, str):
        raise UsageError(
            f"The features of {info.record_type.name} records are names, not {feature!r}."
        )
    info.expect_feature(feature)
    return _Key(feature)


def _items(info: RecordInfo, features: Sequence[FeatureName]) -> tuple[list[str], list[int]]:
    is_list = isinstance(features, Collection) and not isinstance(features, str)
    if not is_list or not len(features) or "" in features:
        raise UsageError("item_features must list the features that make up an item.")
    keys = [_key(info, feature) for feature in features]
    return [name for name, _ in keys if name], [slot for _, slot in keys if slot >= 0]


def _warn_about_overwritten_weights(info: RecordInfo) -> None:
    name = info.fields.instance_weight
    if info.correction:
        warn_data(
            f"negative_gen overwrites the weights of {info.correction.transform}, which then no "
            "longer correct its sampling. Apply that afterwards."
        )
    elif (listed := info.listed) and name in listed.schema and listed.knows(name):
        warn_data(
            f"negative_gen overwrites the weights in {name!r}. To keep them, name another feature "
            "with Fields(instance_weight=...)."
        )


def _warn_about_minus_one(info: RecordInfo) -> None:
    figures = info.listed.overall.get(info.fields.label) if info.listed else None
    if figures and figures[0].min in (0, 1) and figures[0].max == 1:
        warn_data("The labels are 0 and 1, but negatives get -1 by default. Pass negative_label=0.")
