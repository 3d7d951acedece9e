"""Turns strings into records, and tells which records are empty."""

from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from tfdata_kit.errors import UsageError
from tfdata_kit.formats.record_types import PbType, data_source_key
from tfdata_kit.native import ops
from tfdata_kit.native.config import pack
from tfdata_kit.native.framing import Framing
from tfdata_kit.pipeline.info import record_type_of
from tfdata_kit.pipeline.runtime.private_tf import graph_function
from tfdata_kit.sources.options import check_pair
from tfdata_kit.transforms.operations.per_record import note_converted, shaped_like


@graph_function
def string_to_variant(
    tensor: Any,
    variant_type: str | PbType | None = None,
    has_header: bool = False,
    has_sort_id: bool = False,
    lagrangex_header: bool = False,
    kafka_dump_prefix: bool = False,
    kafka_dump: bool = False,
    chnids: Sequence[int] | None = None,
    datasources: Sequence[str] | None = None,
    default_datasource: str = "",
) -> tf.Tensor:
    """Checks strings of any shape as records, and lifts an Example's reserved features.

    Args:
        variant_type: By default the dataset's own type, or else "example".
        has_header: Whether each string is one frame, laid out as the next four flags say.
        chnids: Unless a lagrangex header gives it, a record's data source becomes the one of
            `datasources` that stands where its `chnid` does here, or else `default_datasource`.
    """
    record_type = record_type_of(variant_type, PbType.EXAMPLE)
    framing = (has_header, has_sort_id, lagrangex_header, kafka_dump_prefix, kafka_dump)
    config = _config(record_type, record_type, *framing, chnids, datasources, default_datasource)
    strings = tf.convert_to_tensor(tensor, tf.string)
    return shaped_like(strings, ops.wrappers.tdk_decode(strings, config=config))


@graph_function
def string_to_variant_with_transform(
    tensor: Any,
    input_type: str | PbType = "example",
    output_type: str | PbType = "example",
    has_header: bool = False,
    has_sort_id: bool = False,
    lagrangex_header: bool = False,
    kafka_dump_prefix: bool = False,
    kafka_dump: bool = False,
    chnids: Sequence[int] | None = None,
    datasources: Sequence[str] | None = None,
    default_datasource: str = "",
) -> tf.Tensor:
    """`string_to_variant`, and then a conversion to another type.

    The shape stays, except that the rows of batches come as one vector, without raw features.
    """
    source, target = (record_type_of(kind, PbType.EXAMPLE) for kind in (input_type, output_type))
    check_pair(source, target)
    framing = (has_header, has_sort_id, lagrangex_header, kafka_dump_prefix, kafka_dump)
    config = _config(source, target, *framing, chnids, datasources, default_datasource)
    strings = tf.convert_to_tensor(tensor, tf.string)
    records = ops.wrappers.tdk_decode(strings, config=config)
    note_converted(target)
    is_to_rows = source is PbType.EXAMPLEBATCH and target is not source
    return tf.reshape(records, [-1]) if is_to_rows else shaped_like(strings, records)


def _config(
    source: PbType,
    target: PbType,
    has_header: bool,
    has_sort_id: bool,
    lagrangex_header: bool,
    kafka_dump_prefix: bool,
    kafka_dump: bool,
    chnids: Sequence[int] | None,
    datasources: Sequence[str] | None,
    default_datasource: str,
) -> bytes:
    chnids, datasources = list(chnids or ()), list(datasources or ())
    if len(chnids) != len(datasources):
        raise UsageError(f"There are {len(chnids)} chnids but {len(datasources)} datasources.")
    framing = Framing.of(
        has_sort_id=has_sort_id,
        kafka_dump=kafka_dump,
        kafka_dump_prefix=kafka_dump_prefix,
        lagrangex_header=lagrangex_header,
    )
    return pack(
        channels=list(map(int, chnids)),
        channel_keys=list(map(data_source_key, datasources)),
        default_key=data_source_key(default_datasource),
        type=source,
        output_type=target,
        has_header=bool(has_header),
        framing=framing,
    )


@graph_function
def variant_to_zeros(tensor: Any) -> tf.Tensor:
    """int64 zeros, in the shape of these records."""
    return tf.zeros_like(tensor, tf.int64)


@graph_function
def has_variant(input: Any, variant_type: str | PbType | None = None) -> tf.Tensor:
    """For each record, whether it has at least one byte."""
    record_type_of(variant_type, PbType.EXAMPLE)
    return tf.strings.length(input) > 0
