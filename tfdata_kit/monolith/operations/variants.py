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
    """Checks that strings are records, and takes them out of their frames if they have any.

    An Example's reserved features, such as `__LABEL__`, move to its own fields.

    Args:
        tensor: Strings, in any shape.
        variant_type: By default the dataset's own type, or else "example".
        has_header: Whether each string is one frame.
        has_sort_id, lagrangex_header, kafka_dump_prefix, kafka_dump: What a frame's header holds,
            as in `FilePBDataset`.
        chnids, datasources: Channels, and the name of each one's data source. Unless a lagrangex
            header gives it, a record's data source becomes that of its `chnid`.
        default_datasource: The data source of all other channels.

    Returns:
        The serialized records, in the same shape.

    Example:
        >>> string = tk.Example(line_id=tk.LineId(chnid=5)).SerializeToString()
        >>> record = tk.string_to_variant(string, chnids=[5], datasources=["pc"])
        >>> tk.Example.FromString(record.numpy()).data_source_key == tk.data_source_key("pc")
        True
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
    """Does what `string_to_variant` does, and then converts the records to another type.

    Args:
        tensor, has_header, has_sort_id, lagrangex_header, kafka_dump_prefix, kafka_dump: As in
            `string_to_variant`.
        input_type: The `PbType` of the strings, or its name.
        output_type: The type to convert them to.
        chnids, datasources, default_datasource: As in `string_to_variant`.

    Returns:
        The serialized records. The shape stays, except that the rows of batches come as one vector,
        without raw features.

    Example:
        >>> string = tk.Instance(fid=[3 << 54 | 7]).SerializeToString()
        >>> record = tk.string_to_variant_with_transform(string, "instance", "example")
        >>> [feature.name for feature in tk.Example.FromString(record.numpy()).named_feature]
        ['fc_slot_3']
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
    """Returns int64 zeros in the shape of some records.

    Args:
        tensor: Serialized records, in any shape.

    Example:
        >>> tk.variant_to_zeros([[b"a", b"b"]]).numpy().tolist()
        [[0, 0]]
    """
    return tf.zeros_like(tensor, tf.int64)


@graph_function
def has_variant(input: Any, variant_type: str | PbType | None = None) -> tf.Tensor:
    """Tells which records are not empty.

    Args:
        input: One serialized record, or a tensor of them.
        variant_type: The records' `PbType`, or its name. It is checked, and has no other effect.

    Returns:
        True for each record that has at least one byte.

    Example:
        >>> tk.has_variant([tk.Example(label=[1]).SerializeToString(), b""]).numpy().tolist()
        [True, False]
    """
    record_type_of(variant_type, PbType.EXAMPLE)
    return tf.strings.length(input) > 0
