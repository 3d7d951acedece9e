"""`FilePBDataset`, and its forms for TFRecord and Parquet files."""

import inspect
from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from tfdata_kit.catalog.finding import Found
from tfdata_kit.errors import (
    UsageError,
    check_bool,
    check_int,
    check_keywords,
    closest,
    suggests_keywords,
    warn_data,
)
from tfdata_kit.formats.interleave import Cycle
from tfdata_kit.formats.record_types import FeaturePruningType, PbType
from tfdata_kit.io.byte_stream import STDIN
from tfdata_kit.monolith.flags import read_flags
from tfdata_kit.monolith.sources.file_kinds import KIND_KEYWORDS, read_options
from tfdata_kit.native.library import available_cores
from tfdata_kit.pipeline.dataset import RecordDataset
from tfdata_kit.sources.files.matching import known_path, known_patterns
from tfdata_kit.sources.files.plan import plan_files, plan_unknown_file
from tfdata_kit.sources.files.steps import file_pipeline
from tfdata_kit.sources.opening import open_files
from tfdata_kit.sources.options import KEYWORDS


class FilePBDataset(RecordDataset):
    """Reads the records of a file, in order.

    Compression and TFRecord files are recognised by content. Damage raises `DataLossError`, with
    the file and byte offset, after the records before it. A checkpoint of the iterator resumes
    exactly; without an index, by reading the file again up to there.

    Args:
        file_name: A file, or "" for stdin; also a converted dataset, a directory or a glob. It may
            be a tensor, as inside `interleave`.
        buffer_size: The most bytes to read at a time. It does not limit a record's size.
        input_pb_type: The `PbType` of the records in the file, or its name. By default the
            `data_type` flag; else TF_EXAMPLE for TFRecord files, and INSTANCE for framed files,
            stdin and names that are not known yet.
        output_pb_type: The type to convert them to. By default the input's, except that a batch
            becomes its EXAMPLE rows.
        feature_pruning_type: A `FeaturePruningType`, which says what to drop from Examples and
            ExampleBatches.
        disable_iterator_save_restore: Accepted for Monolith's sake. It has no effect.
        use_snappy: True or False overrides the detection of Hadoop snappy.
        compression_type: A `CompressionType` or its name, if it is not to be detected.
        **keywords: `has_sort_id` (True by default), `kafka_dump`, `kafka_dump_prefix` and
            `lagrangex_header` say what each frame's header holds, as `docs/formats.md` describes,
            and default to their flags. `fields` is a `Fields`. `load` explains `on_corrupt`,
            `split`, `start`, `end`, `version`, `storage_options`, `shard_index`, `shard_num`,
            `input_context` and `remainder`, but here `TF_CONFIG` is not consulted.

    Example:
        >>> with tk.RecordWriter("events.snappy") as writer:
        ...     writer.write(tk.Instance(fid=[3 << 54 | 7], label=[1]))
        >>> [record] = tk.FilePBDataset("events.snappy", output_pb_type="example")
        >>> [feature.name for feature in tk.Example.FromString(record.numpy()).named_feature]
        ['fc_slot_3']
    """

    @suggests_keywords(*KEYWORDS, *KIND_KEYWORDS)
    def __init__(
        self,
        file_name: Any = STDIN,
        buffer_size: int | None = None,
        input_pb_type: PbType | str | None = None,
        output_pb_type: PbType | str | None = None,
        feature_pruning_type: int = FeaturePruningType.PRUNING_RAW_FEATURE,
        disable_iterator_save_restore: bool = True,
        use_snappy: bool | None = None,
        compression_type: Any = None,
        **keywords: Any,
    ) -> None:
        check_bool("disable_iterator_save_restore", disable_iterator_save_restore)
        options = read_options(
            read_flags(),
            keywords | {"compression_type": compression_type},
            buffer_size=buffer_size,
            input_pb_type=input_pb_type,
            output_pb_type=output_pb_type,
            feature_pruning_type=feature_pruning_type,
            use_snappy=use_snappy,
        )
        path = known_path(file_name, keywords.get("storage_options"))
        if path is None:
            pipeline = file_pipeline(plan_unknown_file(options), tf.reshape(file_name, [1]))
        elif path == STDIN:
            pipeline = file_pipeline(plan_files(Found([STDIN]), options, Cycle()))
        else:
            pipeline = open_files([path], options, Cycle())
        super().__init__(pipeline)


class TFRecordDatasetWrapper(RecordDataset):
    """Reads the records of TFRecord files untouched, as `tf.data.TFRecordDataset` does.

    Args:
        file_name: One file, or a list of them.
        compression_type: "GZIP" or "ZLIB". By default it is detected.
        buffer_size: As in `FilePBDataset`.
        num_parallel_reads: Interleaves the records of so many files.
        **keywords: Those of `FilePBDataset`. Types and framing have no effect.

    Example:
        >>> with tf.io.TFRecordWriter("notes", "GZIP") as writer:
        ...     writer.write(b"hello")
        >>> [record.numpy() for record in tk.TFRecordDatasetWrapper("notes")]
        [b'hello']
    """

    def __init__(
        self,
        file_name: Any,
        compression_type: Any = None,
        buffer_size: int | None = None,
        num_parallel_reads: int | None = None,
        **keywords: Any,
    ) -> None:
        own: dict[str, Any] = _known(keywords) | {
            "use_tfrecord": True,
            "compression_type": compression_type,
        }
        if not isinstance(file_name, list | tuple):
            super().__init__(FilePBDataset(file_name, buffer_size or None, **own).pipeline)
            return
        if (paths := known_patterns(file_name, keywords.get("storage_options"))) is None:
            raise UsageError("A list of file names must be known beforehand. Pass one tensor.")
        for path in paths:  # As a pattern, it would only draw a warning.
            FilePBDataset(path, **own)
        reads = available_cores() if num_parallel_reads == tf.data.AUTOTUNE else num_parallel_reads
        count = check_int("num_parallel_reads", reads or 1, 1)
        options = read_options(read_flags(), own, buffer_size=buffer_size or None)
        super().__init__(open_files(paths, options, Cycle(count, 1, count), needs_cycle=count > 1))


class ParquetDataset(RecordDataset):
    """Reads the rows of a Parquet file, in order, as Monolith's records.

    A column holds a value or a list in each row, and a null is an empty list. `__LABEL__` fills the
    labels, and a column such as `__UID__` or `__REQ_TIME__` sets that field of the LineId.

    Args:
        file_name: The Parquet file.
        output_pb_type: EXAMPLE for each row; EXAMPLEBATCH for `batch_size` rows, across row groups
            but not across files; or PLAINTEXT for those batches, with the short last one too.
        select_columns: The names of the columns to read.
        select_columns_type: For each column: "int", "float", "bytes", "fid_v1" or "fid_v2".
        batch_size: The number of rows in an EXAMPLEBATCH.
        drop_remainder: Leaves out each file's short last EXAMPLEBATCH, and warns with its rows.
        **keywords: Those of `FilePBDataset` that concern no framing.

    Example:
        >>> tk.export_table("clicks", "clicks.parquet")
        6
        >>> batches = tk.ParquetDataset(
        ...     "clicks.parquet", "example_batch", ["item"], ["int"], batch_size=3
        ... )
        >>> [tk.ExampleBatch.FromString(batch.numpy()).batch_size for batch in batches]
        [3, 3]
    """

    def __init__(
        self,
        file_name: Any,
        output_pb_type: PbType | str | None,
        select_columns: Sequence[str],
        select_columns_type: Sequence[str],
        batch_size: int = 512,
        drop_remainder: bool = True,
        **keywords: Any,
    ) -> None:
        rows = FilePBDataset(
            file_name,
            output_pb_type=output_pb_type,
            use_parquet=True,
            select_columns=select_columns,
            select_columns_type=select_columns_type,
            batch_size=batch_size,
            drop_remainder=drop_remainder,
            **_known(keywords),
        )
        super().__init__(rows.pipeline)


def _known(keywords: dict[str, Any]) -> dict[str, Any]:
    """Monolith's two classes ignore all others, but a misspelt one must not pass unseen."""
    named = [*KEYWORDS, *KIND_KEYWORDS, *inspect.signature(FilePBDataset.__init__).parameters]
    for name in keywords.keys() - named:
        if closest(name, named):
            check_keywords([name], named)
        warn_data(f"The keyword {name!r} has no effect.")
    return {name: value for name, value in keywords.items() if name in KEYWORDS}
