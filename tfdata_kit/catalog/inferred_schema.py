"""Describes records that have no manifest: from what is seen in them, or what the user states."""

import dataclasses
import functools
import os
import re
from collections.abc import Mapping
from typing import Any

from tfdata_kit.catalog.description import Description
from tfdata_kit.catalog.manifest import read_manifest
from tfdata_kit.catalog.schema import TYPES, Feature
from tfdata_kit.catalog.statistics import FeatureStatistics, Statistics
from tfdata_kit.errors import UsageError
from tfdata_kit.formats.record_types import PbType
from tfdata_kit.io import filesystem
from tfdata_kit.native.feature_stats import FeatureStats, ObservedFeature
from tfdata_kit.native.locations import LINE_ID_FIELDS, Location, Section, ValueKind

_SPEC = re.compile(rf"({'|'.join(TYPES)})(?:(\[)([1-9]\d*)?\])?")
_SECTION_NAMES = {Section.LABEL: "label", Section.WEIGHT: "instance_weight"}


def observed_description(
    feature_stats: FeatureStats, record_type: PbType, is_sample: bool
) -> Description:
    """A feature that always has one length has that shape; any other is a list."""
    features, statistics, locations = {}, {}, {}
    for seen in feature_stats.features():
        name = (
            f"slot_{seen.name}"
            if seen.section is Section.FID_SLOT
            else _SECTION_NAMES.get(seen.section, seen.name)
        )
        # An Example's own feature named "label" takes the place of its labels.
        if name in features and seen.section is not Section.NAMED:
            continue
        length = seen.max_length
        fixed = seen.min_length == length and len(seen.moments) in (0, length)
        shape = (None,) if not fixed else () if length == 1 else (length,)
        features[name] = Feature(name, _type_of(seen.kinds), shape)
        statistics[name] = _statistics(seen, features[name], feature_stats.records)
        locations[name] = Location(
            seen.section, int(seen.name) if seen.section is Section.FID_SLOT else 0
        )
    # Writers order a map's entries as they like, and `stack=True` needs one order.
    names = sorted(features) if record_type is PbType.TF_EXAMPLE else list(features)
    sampled = feature_stats.records if is_sample else None
    return _described(
        [features[name] for name in names], statistics, locations, record_type, sampled
    )


def stated_description(
    schema: filesystem.PathLike | Mapping[str, str], record_type: PbType
) -> Description:
    borrowed = None
    if isinstance(schema, Mapping):
        features = [_stated_feature(name, spec) for name, spec in schema.items()]
    elif isinstance(schema, str | bytes | os.PathLike):
        borrowed = Description.of_manifest(read_manifest(schema))
        features = list(borrowed.schema.values())
    else:
        raise UsageError(f"schema= takes a converted dataset or a dict of types, not {schema!r}.")
    locations = {}
    for feature in features if record_type is PbType.INSTANCE else ():
        if (slot := re.fullmatch(r"slot_(\d{1,4})", feature.name)) and int(slot[1]) < 1024:
            locations[feature.name] = Location(Section.FID_SLOT, int(slot[1]))
    if record_type is not PbType.TF_EXAMPLE:
        locations |= {name: Location(section) for section, name in _SECTION_NAMES.items()}
    stated = dataclasses.replace(
        _described(features, {}, locations, record_type, None), is_stated=True
    )
    return _with_borrowed(stated, borrowed, record_type) if borrowed else stated


def _stated_feature(name: str, spec: str) -> Feature:
    if not (match := _SPEC.fullmatch(str(spec))):
        raise UsageError(
            f"schema= takes types such as 'int64', 'string[]' and 'float32[8]', not {spec!r}."
        )
    return Feature(name, match[1], (int(match[3]) if match[3] else None,) if match[2] else ())


def _with_borrowed(stated: Description, borrowed: Description, record_type: PbType) -> Description:
    statistics = {split: stated.overall | own for split, own in borrowed.statistics.items()}
    result = dataclasses.replace(stated, statistics=statistics, marks=borrowed.marks)
    if record_type is PbType.INSTANCE and "label" in result.schema:  # Whose labels are floats.
        return result.with_features([Feature("label", "float32")], on_request=False)
    return result


def _described(
    features: list[Feature],
    statistics: FeatureStatistics,
    locations: dict[str, Location],
    record_type: PbType,
    sampled: int | None,
) -> Description:
    schema = {feature.name: feature for feature in features}
    on_request = set()
    if record_type is not PbType.TF_EXAMPLE:
        # These describe the event, and its actions would give the label away.
        extras = {
            "instance_weight": (Feature("instance_weight", "float32"), Location(Section.WEIGHT))
        }
        for name, field in LINE_ID_FIELDS.items():
            feature = Feature(name, field.type, (None,) if field.is_list else ())
            extras[name] = feature, Location(Section.LINE_ID, field.number)
        for name, (feature, location) in extras.items():
            if name not in schema or locations.get(name) == location:
                schema[name], locations[name] = feature, location
                on_request.add(name)
    known = {name: statistics.get(name, [Statistics()] * f.width) for name, f in schema.items()}
    return Description(schema, {"all": known}, None, locations, frozenset(on_request), sampled)


def _type_of(kinds: ValueKind) -> str:
    if kinds & ValueKind.DOUBLE:
        return "float64"
    return (
        "float32" if kinds & ValueKind.FLOAT else "string" if kinds & ValueKind.BYTES else "int64"
    )


def _statistics(seen: ObservedFeature, feature: Feature, total: int) -> list[Statistics]:
    positions = [_position(moments, feature.type == "int64") for moments in seen.moments]
    gaps = Statistics(
        missing=total - seen.records, max_length=seen.max_length if feature.is_list else None
    )
    if feature.is_list:
        return [functools.reduce(Statistics.merge, positions, gaps)]
    return [gaps.merge(p) for p in positions or [Statistics(seen.records)] * feature.width]


def _position(moments: Any, is_integer: bool) -> Statistics:
    count, nans, infinite, low, high, origin, total, squares = moments.item()
    odd = Statistics(missing=int(nans), infinite=int(infinite))
    if not count:
        return odd
    shift = total / count
    low, high = (int(low), int(high)) if is_integer else (low, high)
    return odd.merge(
        Statistics.finite(
            int(count), low, high, origin + shift, max(squares / count - shift * shift, 0)
        )
    )
