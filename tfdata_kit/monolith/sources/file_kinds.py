"""`use_tfrecord` and `use_parquet`, which make a file source read another kind of file."""

import dataclasses
from typing import Any

from tfdata_kit.errors import UsageError, check_bool, check_int, listing, unknown_name
from tfdata_kit.formats.record_file import TABLE_READERS, BlockReader, FileFormat
from tfdata_kit.formats.record_types import PbType, member_of
from tfdata_kit.monolith.flags import Flags
from tfdata_kit.sources.options import FRAMING_KEYWORDS, ReadOptions

PARQUET_KEYWORDS = ("select_columns", "select_columns_type", "batch_size", "drop_remainder")
KIND_KEYWORDS = ("use_parquet", "use_tfrecord", *PARQUET_KEYWORDS)
_PARQUET_OUTPUTS = (PbType.EXAMPLE, PbType.EXAMPLEBATCH, PbType.PLAINTEXT)


def read_options(flags: Flags, keywords: dict[str, Any], **settings: Any) -> ReadOptions:
    """`Flags.read_options`, for keywords that may hold `KIND_KEYWORDS`."""
    is_parquet, is_tfrecord = (check_bool(n, keywords.get(n) or False) for n in KIND_KEYWORDS[:2])
    if is_parquet and is_tfrecord:
        raise UsageError("use_parquet and use_tfrecord exclude each other.")
    if not is_parquet and (idle := [n for n in PARQUET_KEYWORDS if keywords.get(n) is not None]):
        raise TypeError(f"{listing(idle)} can be given only with use_parquet=True.")
    if not (is_parquet or is_tfrecord):
        return flags.read_options(keywords, **settings)
    keywords = keywords | dict.fromkeys(FRAMING_KEYWORDS)
    if is_tfrecord:
        flags = dataclasses.replace(flags, dataset_input_use_snappy=None)
        if keywords.get("compression_type") == "":  # TensorFlow's word for none.
            flags = dataclasses.replace(flags, dataset_input_compression_type=None)
        types = {"input_pb_type": PbType.TF_EXAMPLE, "output_pb_type": PbType.PLAINTEXT}
        return flags.read_options(keywords, **settings | types)
    output = member_of(PbType, "output_pb_type", settings["output_pb_type"] or PbType.EXAMPLE)
    if output not in _PARQUET_OUTPUTS:
        names = [kind.name for kind in _PARQUET_OUTPUTS]
        raise unknown_name("output_pb_type for Parquet", output.name, names)
    types = {"input_pb_type": PbType.EXAMPLEBATCH, "output_pb_type": output}
    options = flags.read_options(keywords, **settings | types)
    if options.format.skip_damage:
        raise UsageError("Parquet files cannot be read with on_corrupt='skip'.")
    file_format = dataclasses.replace(options.format, table=_selection(keywords))
    return dataclasses.replace(options, format=file_format)


def _selection(keywords: dict[str, Any]) -> dict[str, Any]:
    from tfdata_kit.monolith.sources.parquet_columns import LINE_ID, TYPES  # Needs Arrow.

    names, types, size, drops = map(keywords.get, PARQUET_KEYWORDS)
    are_lists = isinstance(names, list | tuple) and isinstance(types, list | tuple)
    if not (are_lists and names and types and len(names) == len(types)):
        raise UsageError("select_columns and select_columns_type must be lists of one length.")
    if twice := {name for name in names if names.count(name) > 1}:
        raise UsageError(f"select_columns names {listing(twice)} twice.")
    for unknown in set(types) - TYPES.keys():
        raise unknown_name("column type", unknown, TYPES)
    if LINE_ID in names and sum(n.startswith("__") and n != "__LABEL__" for n in names) > 1:
        raise UsageError(f"Select {LINE_ID}, or the columns of its fields, not both.")
    return {
        "select_columns": list(names),
        "select_columns_type": list(types),
        "batch_size": check_int("batch_size", 512 if size is None else size, 1, 2**22),
        "drop_remainder": drops is None or check_bool("drop_remainder", drops),
    }


def _open_parquet(path: str, file_format: FileFormat) -> BlockReader:
    from tfdata_kit.monolith.sources.parquet_file import ParquetFile

    return ParquetFile(path, file_format)


TABLE_READERS["parquet"] = _open_parquet
