"""What transforms know of their input: the type, fields and features of its records."""

from __future__ import annotations

import dataclasses
from typing import Any

import tensorflow as tf

from tfdata_kit.catalog.description import Description
from tfdata_kit.catalog.schema import Feature
from tfdata_kit.errors import UsageError, unknown_name
from tfdata_kit.formats.record_types import PbType
from tfdata_kit.native.config import Config
from tfdata_kit.native.locations import LINE_ID_FIELDS, LineIdField, ValueKind
from tfdata_kit.pipeline.blocks import BlockPipeline, is_record_spec
from tfdata_kit.pipeline.dataset import RecordDataset
from tfdata_kit.pipeline.fields import Fields, checked_fields
from tfdata_kit.pipeline.info import Correction, RecordInfo, record_type_of

# The types that a tf.train.Example holds as bytes.
TEXT_TYPES = ("string", "float64")
_UNPARSED_FIELDS = {"is_draw": LineIdField(87, ValueKind.INT64)}  # A bool, which no parser gives.
_SAMPLE_TYPES = (PbType.INSTANCE, PbType.EXAMPLE, PbType.TF_EXAMPLE)


def sample_info(info: RecordInfo | None, variant_type: Any, fields: Fields | None) -> RecordInfo:
    """What is known of the records, with what the caller states."""
    known = info if info and info.record_type is not PbType.PLAINTEXT else None
    record_type = record_type_of(variant_type, known.record_type if known else PbType.EXAMPLE)
    if record_type not in _SAMPLE_TYPES:
        raise UsageError(
            "This works on single samples. Read batches with output_pb_type=PbType.EXAMPLE."
        )
    if known and known.record_type is not record_type:
        raise UsageError(
            f"variant_type is {record_type.name}, but the records are {known.record_type.name}."
        )
    replayable = not info or info.replayable
    base = known or RecordInfo(record_type, replayable=replayable, has_stock_steps=True)
    return dataclasses.replace(base, fields=checked_fields(fields) or base.fields)


def as_records(dataset: Any, variant_type: Any, fields: Fields | None) -> BlockPipeline:
    """Of any dataset of serialized records."""
    if not isinstance(dataset, tf.data.Dataset) or not is_record_spec(dataset.element_spec):
        spec = getattr(dataset, "element_spec", dataset)
        raise TypeError(f"Transforms take a dataset of single serialized records, not {spec!r}.")
    if isinstance(dataset, RecordDataset):
        return dataset.pipeline.with_info(sample_info(dataset.info, variant_type, fields))
    return BlockPipeline.of_records(dataset, sample_info(None, variant_type, fields))


def event_field(info: RecordInfo, name: str) -> Config:
    """The C++ `EventField` of a LineId field's name; for a tf.train.Example, of any feature's."""
    field = (LINE_ID_FIELDS | _UNPARSED_FIELDS).get(name)
    if info.record_type is PbType.TF_EXAMPLE:
        name = getattr(info.fields, name, name) if field else name
        return {"name": name, "number": 0, "kind": 0, "is_list": False}
    if field is None:
        raise unknown_name("LineId field", name, LINE_ID_FIELDS)
    kind = field.kind.bit_length() - 1
    return {"name": name, "number": field.number, "kind": kind, "is_list": field.is_list}


def sample_layout(info: RecordInfo, checked: bool) -> Config:
    """The C++ `SampleLayout`."""
    events = {name: event_field(info, name) for name in ("actions", "pre_actions", "item_id")}
    return {"type": info.record_type, "checked": checked, **vars(info.fields), **events}


def require_numbers(info: RecordInfo, *parts: str) -> None:
    """Where a manifest says so, refuses records that lack one of `Fields`' parts."""
    listed = info.listed
    for part in parts if info.record_type is PbType.TF_EXAMPLE else ():
        name = getattr(info.fields, part)
        if listed is None:
            info.expect_feature(name, f" Name it with fields=Fields({part}=...).")
        elif name not in listed.schema or listed.schema[name].type in TEXT_TYPES:
            problem = (
                f"is {listed.schema[name].type}" if name in listed.schema else "does not exist"
            )
            raise UsageError(
                f"The feature {name!r} {problem}. Name an int64 or float32 feature with "
                f"PBDataset(..., fields=Fields({part}=...))."
            )


def expect_if_renamed(info: RecordInfo, part: str) -> None:
    """For one of `Fields`' parts that records need not have."""
    if info.record_type is PbType.TF_EXAMPLE and (name := getattr(info.fields, part)) != part:
        info.expect_feature(name, f" Check Fields({part}=...).")


def with_features(info: RecordInfo, *features: Feature, on_request: bool = True) -> RecordInfo:
    """For features that a transform writes into some records, or all."""
    describe = info.describe
    if describe is None:
        return info
    first_features, names = info.first_features, [feature.name for feature in features]
    return dataclasses.replace(
        info,
        describe=lambda: describe().with_features(features, on_request),
        first_features=None
        if first_features is None
        else lambda: first_features() and [*first_features(), *names],
    )


def with_sampling_feature(info: RecordInfo, feature: Feature) -> RecordInfo:
    """It is in plain batches, but no encoder takes it unasked."""
    info = with_features(info, feature, on_request=False)
    if (describe := info.describe) is None:
        return info

    def marked() -> Description:
        known = describe()
        return dataclasses.replace(known, of_sampling=known.of_sampling | {feature.name})

    return dataclasses.replace(info, describe=marked)


def with_weight(info: RecordInfo, corrector: str | None) -> RecordInfo:
    """For a transform that writes weights. If they correct its sampling, it gives its name."""
    is_feature = info.record_type is PbType.TF_EXAMPLE
    name = info.fields.instance_weight if is_feature else "instance_weight"
    info = dataclasses.replace(info, correction=Correction(corrector, name) if corrector else None)
    return with_features(info, Feature(name, "float32")) if is_feature else info
