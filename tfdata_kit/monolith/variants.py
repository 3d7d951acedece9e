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
    chnids, datasources = list(chnids or ()), list(datasources or ())
    if len(chnids) != len(datasources):
        raise UsageError(f"There are {len(chnids)} chnids but {len(datasources)} datasources.")
    framing = Framing.of(
        has_sort_id=has_sort_id,
        kafka_dump=kafka_dump,
        kafka_dump_prefix=kafka_dump_prefix,
        lagrangex_header=lagrangex_header,
    )
    config = pack(
        channels=list(map(int, chnids)),
        channel_keys=list(map(data_source_key, datasources)),
        default_key=data_source_key(default_datasource),
        type=record_type_of(variant_type, PbType.EXAMPLE),
        has_header=bool(has_header),
        framing=framing,
    )
    strings = tf.convert_to_tensor(tensor, tf.string)
    records = tf.reshape(ops.wrappers.tdk_decode(strings, config=config), tf.shape(strings))
    records.set_shape(strings.shape)
    return records


@graph_function
def has_variant(input: Any, variant_type: str | PbType | None = None) -> tf.Tensor:
    """For each record, whether it has at least one byte."""
    record_type_of(variant_type, PbType.EXAMPLE)
    return tf.strings.length(input) > 0
