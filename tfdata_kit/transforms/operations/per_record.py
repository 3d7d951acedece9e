"""Runs an op that gives one result for each record, on one record or a tensor of them."""

import dataclasses
import zlib
from typing import Any

import tensorflow as tf

from tfdata_kit.catalog.schema import Feature
from tfdata_kit.formats.record_types import PbType
from tfdata_kit.native import ops
from tfdata_kit.native.config import Config, pack
from tfdata_kit.pipeline.fields import Fields
from tfdata_kit.pipeline.info import RecordInfo, tracing
from tfdata_kit.transforms.samples import sample_info, sample_layout, with_features


def info_for(variant_type: Any, fields: Fields | None, default: PbType) -> RecordInfo:
    """Inside a `RecordDataset`'s `map` or `filter`, its type and fields are the defaults."""
    trace = tracing.get()
    known = trace.info if trace and trace.info.record_type is not PbType.PLAINTEXT else None
    return sample_info(known, variant_type or (None if known else default), fields)


def note_written(info: RecordInfo, *features: Feature) -> None:
    """Tells the dataset whose `map` is being traced of a change to its schema."""
    if trace := tracing.get():
        own = [f for f in features if info.record_type is PbType.TF_EXAMPLE or f.name == "label"]
        trace.info = with_features(trace.info, *own)


def note_converted(record_type: PbType) -> None:
    """Tells the dataset whose `map` is being traced that its records are now of another type."""
    if (trace := tracing.get()) and trace.info.record_type is not record_type:
        trace.valid.clear()
        unknown: dict[str, Any] = {"describe": None, "first_features": None, "correction": None}
        trace.info = dataclasses.replace(
            trace.info, record_type=record_type, has_manifest=False, **unknown
        )


def label_name(info: RecordInfo) -> str:
    return info.fields.label if info.record_type is PbType.TF_EXAMPLE else "label"


def note_longer(info: RecordInfo, name: str, type_name: str, more: int) -> None:
    trace = tracing.get()
    if (
        trace
        and (describe := trace.info.describe)
        and (info.record_type is PbType.TF_EXAMPLE or name == "label")
    ):
        trace.info = trace.info.described_by(lambda: describe().with_longer(name, type_name, more))


def run_op(
    op: str, records: Any, info: RecordInfo, settings: Config, position: Any = (0, 0)
) -> tf.Tensor:
    records = tf.convert_to_tensor(records, tf.string)
    layout = sample_layout(info, is_valid(records, info.record_type))
    results = getattr(ops.wrappers, op)(records, position, config=pack(layout=layout, **settings))
    results = shaped_like(records, results)
    note_valid(results, info.record_type)
    return results


def is_valid(records: tf.Tensor, record_type: PbType) -> bool:
    """Whether they come straight from a reader or an operation of ours."""
    trace = tracing.get()
    return trace is not None and trace.is_valid(records, record_type)


def note_valid(records: tf.Tensor, record_type: PbType) -> None:
    if trace := tracing.get():
        trace.valid.append((records, record_type))


def shaped_like(records: tf.Tensor, results: tf.Tensor) -> tf.Tensor:
    """Ops give flat vectors."""
    results = tf.reshape(results, tf.shape(records))
    results.set_shape(records.shape)
    return results


def random_position(seed: int | None) -> tf.Tensor:
    """A random key, and the first record's number. A dataset's own can be checkpointed."""
    trace = tracing.get()
    if trace:
        trace.seeds.append(seed)
    if trace and trace.position is not None:
        return trace.position + [zlib.crc32(repr(trace.seeds).encode()), 0]
    return tf.stack([tf.random.uniform([], 0, 2**62, tf.int64, seed), 0])
