"""The options that a split was made with, which every append to it follows."""

import copy
from fnmatch import fnmatchcase
from typing import Any

from tfdata_kit.catalog.manifest import Manifest, Split
from tfdata_kit.catalog.vocabulary.merging import counted_features
from tfdata_kit.errors import UsageError, listing
from tfdata_kit.formats.block_codec import DEFAULT_LEVEL
from tfdata_kit.options.declarations import Options, spell
from tfdata_kit.tables.names import fold

_RULE = ("split", "split_by", "split_at", "stratify", "split_last")
_PARTITIONING = ("partition_by_time", "hourly")
# A run may choose otherwise in these.
_DEFAULTS = ("shuffle", "seed", "level")


def recipe_of(options: Options, counted: list[str]) -> dict[str, Any]:
    recipe = {name: getattr(options, name) for name in (*_RULE, *_PARTITIONING, *_DEFAULTS)}
    recipe |= {name: dict([recipe[name]]) for name in ("split_at", "split_last") if recipe[name]}
    recipe["level"] = options.level != DEFAULT_LEVEL and options.level
    return {name: value for name, value in (recipe | {"vocab": counted}).items() if value}


def following(dataset: Manifest, given: Options) -> Options:
    """`given`, with what the dataset says in place of what they leave out."""
    options, is_named = copy.copy(given), "name" in given.given or given.name != "train"
    model = _model(dataset, options, is_named)
    split, own = dataset.splits[model], recipe_of(given, [])
    recipe = (split.recipe or {}) if split.has_recipe else _stated(dataset, split, own)
    is_new = not any(name in dataset.splits for name in given.split_names) and (
        is_named or given.split or given.split_at
    )
    if "split_last" in recipe | own and not is_named:
        raise UsageError(
            f"New rows change which are each user's last, so {spell('split_last')} cannot be "
            f"appended to. Convert all rows again, or choose one split with {spell('name')}."
        )
    followed = (*_PARTITIONING, *(() if is_named or is_new else _RULE))
    for name in followed:
        if name in own and not is_new and _folded(own[name]) != _folded(recipe.get(name)):
            has = f"with {spell(name, _shown(recipe[name]))}" if name in recipe else "without it"
            raise UsageError(
                f"{spell(name)} differs from the dataset's own: {dataset.directory} was made "
                f"{has}. Leave it out, or convert all rows into a new directory."
            )
    for name in (*followed, *_DEFAULTS):
        is_left = name not in own and (name in followed or name not in given.given)
        if name in recipe and is_left:
            setattr(options, name, recipe[name])
    if not (is_named or options.split or options.split_at):
        options.name = model
    if not is_new:
        _follow_compression(dataset, split, options)
    elif "compression" not in given.given:
        options.compression = split.compression
    options.vocab = _vocabulary(dataset, model, options, bool(is_new)) or None
    if options.replace_partitions and not options.partition_by_time:
        raise UsageError(
            f"{spell('replace_partitions')} needs days or hours, and {dataset.directory} has none. "
            f"{spell('overwrite')} replaces a whole split."
        )
    return options


def _model(dataset: Manifest, options: Options, is_named: bool) -> str:
    """The split whose recipe holds."""
    has_rule = options.split or options.split_at
    asked = options.split_names if is_named or has_rule else []
    if known := [name for name in asked if name in dataset.splits]:
        return known[0]
    names = list(dataset.splits)
    first = dataset.splits[model := "train" if "train" in names else names[0]]
    rule = {name: value for name, value in (first.recipe or {}).items() if name in _RULE}
    is_clear = not names[1:] or (first.has_recipe and (model == "train" or rule))
    if not (asked or is_clear):
        cause = ", and the release that wrote it did not note how they were divided"
        raise UsageError(
            f"{dataset.directory} has the splits {listing(names)}{cause * (not first.has_recipe)}. "
            f"Name one with {spell('name')}, or give their {spell('split')}, with any "
            f"{spell('split_by')}, or their {spell('split_at')} once more."
        )
    return model


def _stated(dataset: Manifest, split: Split, own: dict[str, Any]) -> dict[str, Any]:
    """For a split of release 0.1.0, which kept no recipe."""
    recipe = {name: value for name, value in own.items() if name in _RULE}
    if split.period and "partition_by_time" not in own:
        raise UsageError(
            f"The release that wrote {dataset.directory} did not note which column has the time. "
            f"Pass {spell('partition_by_time')} this once."
        )
    if split.period:
        recipe["partition_by_time"] = own["partition_by_time"]
    return recipe | ({"hourly": True} if split.period == "hour" else {})


def _follow_compression(dataset: Manifest, split: Split, options: Options) -> None:
    if "compression" in options.given and options.compression != split.compression:
        raise UsageError(
            f"{dataset.directory} was made with {spell('compression', split.compression)}. Leave "
            "that option out."
        )
    options.compression = split.compression


def _vocabulary(dataset: Manifest, model: str, options: Options, is_new: bool) -> list[str]:
    counted = counted_features(dataset, model)
    more = [name for name in options.vocab or () if fold(name) not in map(fold, counted)]
    for name in dataset.schema:
        is_named = any(fold(own) == fold(name) or fnmatchcase(name, own) for own in more)
        if is_named and name not in counted and not is_new:
            raise UsageError(
                f"{spell('vocab', name)}: the earlier rows of {dataset.directory} were not "
                "counted. Leave it out, or convert all rows again."
            )
    return counted + more


def check_alike(dataset: Manifest, options: Options, counted: list[str]) -> None:
    """Each split that gets rows must have been made as the one that was followed."""
    period = ("hour" if options.hourly else "day") if options.partition_by_time else None
    earlier = set(counted) & dataset.schema.keys()
    for name in filter(dataset.splits.__contains__, options.split_names):
        split = dataset.splits[name]
        is_alike = split.compression == options.compression and (
            not split.records
            or (split.period == period and set(counted_features(dataset, name)) == earlier)
        )
        if not is_alike:
            raise UsageError(
                f"Split {name!r} of {dataset.directory} has other partitions, vocabularies or "
                f"compression than the rest. Append to each split by itself, with {spell('name')}."
            )


def _folded(value: Any) -> Any:
    if isinstance(value, dict):
        return [(fold(key), item) for key, item in value.items()]
    if isinstance(value, list):
        return sorted(map(fold, value))
    return fold(value) if isinstance(value, str) else value


def _shown(value: Any) -> Any:
    if isinstance(value, dict):
        return ",".join(f"{key}={_shown(item)}" for key, item in value.items())
    return ",".join(map(str, value)) if isinstance(value, list) else value
