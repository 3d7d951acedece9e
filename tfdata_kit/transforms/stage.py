"""What all transforms share: their input, the layout of its records, and the run over blocks."""

from __future__ import annotations

import dataclasses
import warnings
from collections.abc import Callable
from typing import Any

import tensorflow as tf

from tfdata_kit.errors import DataWarning, UsageError, unknown_name
from tfdata_kit.native import ops
from tfdata_kit.native.config import pack
from tfdata_kit.native.host import HostFunction, Reply, Request
from tfdata_kit.native.places import LINE_ID_FIELDS
from tfdata_kit.native.records import Records
from tfdata_kit.records.dataset import RecordDataset, from_records, is_record_spec, parallel_map
from tfdata_kit.records.decoding import record_type_of
from tfdata_kit.records.fields import Fields, checked_fields
from tfdata_kit.records.info import RecordInfo
from tfdata_kit.records.parts import Part, digest
from tfdata_kit.records.private_tf import graph_function
from tfdata_kit.records.randomness import numbered, shuffle_windows
from tfdata_kit.records.stages import Stage
from tfdata_kit.storage.record_types import PbType
from tfdata_kit.storage.schema import Feature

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
    base = known or RecordInfo(record_type, replayable=info.replayable if info else True)
    return dataclasses.replace(base, fields=checked_fields(fields) or base.fields)


def as_records(dataset: Any, variant_type: Any, fields: Fields | None) -> RecordDataset:
    """Any dataset of serialized records as a `RecordDataset`."""
    if not isinstance(dataset, tf.data.Dataset) or not is_record_spec(dataset.element_spec):
        spec = getattr(dataset, "element_spec", dataset)
        raise TypeError(f"Transforms take a dataset of single serialized records, not {spec!r}.")
    if isinstance(dataset, RecordDataset):
        return dataset.with_info(sample_info(dataset.info, variant_type, fields))
    return from_records(dataset, sample_info(None, variant_type, fields))


def event_field(info: RecordInfo, name: str) -> tuple[Any, ...]:
    """The C++ `EventField` of a LineId field's name; for a tf.train.Example, of any feature's."""
    field = LINE_ID_FIELDS.get(name)
    if info.record_type is PbType.TF_EXAMPLE:
        return getattr(info.fields, name, name) if field else name, 0, 0, False
    if field is None:
        raise unknown_name("LineId field", name, LINE_ID_FIELDS)
    return name, field.number, field.kind.bit_length() - 1, field.is_list


def layout_settings(info: RecordInfo) -> tuple[Any, ...]:
    """The C++ `SampleLayout`."""
    names = (info.fields.label, info.fields.instance_weight, info.fields.data_source)
    events = (event_field(info, name) for name in ("actions", "pre_actions", "item_id"))
    return info.record_type, info.checked, *names, *events


def require_numbers(info: RecordInfo, *parts: str) -> None:
    """Where a manifest says so, refuses records that lack one of `Fields`' parts."""
    for part in parts if info.record_type is PbType.TF_EXAMPLE and not info.has_manifest else ():
        info.expect_feature(getattr(info.fields, part), f" Name it with fields=Fields({part}=...).")
    for part in parts if info.has_manifest and info.describe else ():
        assert info.describe
        schema, name = info.describe().schema, getattr(info.fields, part)
        if name not in schema or schema[name].type in ("string", "float64"):
            problem = f"is {schema[name].type}" if name in schema else "does not exist"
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
    glimpse, names = info.glimpse, [feature.name for feature in features]
    return dataclasses.replace(
        info,
        describe=lambda: describe().with_features(features, on_request),
        glimpse=None if glimpse is None else lambda: glimpse() and [*glimpse(), *names],
    )


def with_weight(info: RecordInfo) -> RecordInfo:
    is_feature = info.record_type is PbType.TF_EXAMPLE
    return (
        with_features(info, Feature(info.fields.instance_weight, "float32")) if is_feature else info
    )


class Transform(Stage):
    """A stage that a native op runs on each block.

    Attributes:
        notice: The warning for the first time that the op counts something as noticed.
        at_end: Gives any warning for the end of a pass.
    """

    def __init__(self, name: str, op: str | None, extras: dict[str, str] | None = None) -> None:
        super().__init__(name, extras)
        self._op: Any = op and getattr(ops.wrappers, op)
        self.notice: str | None = None
        self.at_end: Callable[[dict[str, int]], str | None] | None = None
        self.keeps_alive: object = None

    def run(
        self, info: RecordInfo, settings: tuple[Any, ...], block: tf.Tensor, position: Any = (0, 0)
    ) -> tf.Tensor:
        config = pack(self.id, layout_settings(info), settings)
        records, noticed = self._op(block, position, config=config)
        if self.notice:
            warned = tf.cond(
                tf.reshape(noticed, []),
                lambda: self._warn(False, records),
                lambda: tf.zeros([0], tf.string),
            )
            # The op is kept only if its output is used, and reshaping copies nothing.
            records = tf.reshape(records, [tf.size(warned) - 1])
        records.set_shape([None])
        return records

    def _warn(self, at_end: bool, varying: tf.Tensor) -> tf.Tensor:
        # With only constant inputs, the call would be folded and so made at once.
        first = varying if at_end else tf.size(varying, tf.int64)
        numbers = tf.stack([first, tf.constant(self.id, tf.int64), int(at_end)])
        return _WARN({"name": self.name, "notice": self.notice}, tf.zeros([0], tf.string), numbers)[
            0
        ]

    def then_warn(self, elements: tf.data.Dataset) -> tf.data.Dataset:
        """Issues `at_end`'s warning after the last element."""
        nothing = graph_function(
            lambda _: tf.experimental.Optional.empty(elements.element_spec).get_value()
        )
        warned = graph_function(lambda one: tf.size(self._warn(True, one)) > 0)
        return elements.concatenate(tf.data.Dataset.range(1).filter(warned).map(nothing))

    def apply(
        self,
        source: RecordDataset,
        settings: tuple[Any, ...],
        info: RecordInfo,
        *,
        seed: int | None = None,
        is_random: bool = False,
        uses_pool: bool = False,
    ) -> RecordDataset:
        """The transformed records, of which `info` is known. They claim no length."""
        # A pool's id differs in each run, and the pool has facts of its own.
        stable = settings[1:] if uses_pool else settings
        self.facts = {"the checksum of the arguments": digest(stable)}.copy
        run = graph_function(lambda *arguments: self.run(source.info, settings, *arguments))

        def transform(blocks: tf.data.Dataset) -> tf.data.Dataset:
            blocks = numbered(blocks, seed) if is_random else blocks
            if uses_pool and info.replayable:
                blocks = blocks.map(run).prefetch(1)
            else:
                blocks = parallel_map(blocks, run, info)
            return self.then_warn(blocks) if self.at_end else blocks

        return RecordDataset(
            transform(source.blocks),
            dataclasses.replace(info, checked=True, stages=(*info.stages, self)),
            # Twice: the source mixes widely, and then a record's copies must be parted.
            shuffler=lambda how: shuffle_windows(transform(source.shuffled_blocks(how)), how),
        )


def _issue_warning(request: Request) -> Reply:
    _, identifier, at_end = request.numbers.tolist()
    stage = Part.find(identifier)  # None on a worker of the tf.data service.
    text = stage and stage.at_end(stage.counts()) if at_end else request.settings["notice"]
    if text:
        warnings.warn(f"{request.settings['name']}: {text}", DataWarning, stacklevel=1)
    return Reply(Records.join([]))


_WARN = HostFunction("warn", _issue_warning)
